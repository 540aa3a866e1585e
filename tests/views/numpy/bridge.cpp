// C functions through which check.py passes NumPy's tensors to Lathe, and takes Lathe's.
#include <lathe/dlpack.hpp>
#include <lathe/lathe.hpp>

using namespace lathe;

/// DLPack 1.0's DLManagedTensorVersioned, which older headers lack.
struct Tensor {
    struct {
        std::uint32_t major, minor;
    } version;
    void* manager_ctx;
    void (*deleter)(Tensor*);
    std::uint64_t flags;
    DLTensor dl_tensor;
};

namespace {

const Device& cpu() {
    static const Device device{"cpu"};
    return device;
}

/// The message of the error, or null.
template <std::invocable F>
const char* attempt(F action) {
    static std::string message;
    try {
        action();
        return nullptr;
    } catch (const Error& error) {
        message = error.what();
        return message.c_str();
    }
}

/// A tensor of rank 0 to 3, with leading axes of extent 1 for those that it lacks.
template <MaybeConstElement T>
BufferView<T, 3> imported(Tensor* tensor) {
    switch (tensor->dl_tensor.ndim) {
    case 0: return from_dlpack<T, 0>(cpu(), tensor).with_axis(0).with_axis(0).with_axis(0);
    case 1: return from_dlpack<T, 1>(cpu(), tensor).with_axis(0).with_axis(0);
    case 2: return from_dlpack<T, 2>(cpu(), tensor).with_axis(0);
    default: return from_dlpack<T, 3>(cpu(), tensor);
    }
}

} // namespace

extern "C" const char* read_elements(Tensor* in, float* out, std::size_t count) {
    return attempt([&] { imported<const float>(in).copy_to(std::span{out, count}); });
}

extern "C" const char* subtract(Tensor* a, Tensor* b, Tensor* out) {
    return attempt([&] { imported<float>(out) = imported<const float>(a) - imported<const float>(b); });
}

/// The view of that name, of a tensor of rank 3.
extern "C" const char* view_of(Tensor* in, const char* name, Tensor** out) {
    return attempt([&] {
        auto m = from_dlpack<float, 3>(cpu(), in);
        const std::string_view wanted = name;
        if (wanted == "transposed") *out = to_dlpack<Tensor>(m.transposed());
        if (wanted == "permuted") *out = to_dlpack<Tensor>(m.permuted(2, 0, 1));
        if (wanted == "stepped") *out = to_dlpack<Tensor>(m.slice(2, 1, 5, 2));
        if (wanted == "flipped") *out = to_dlpack<Tensor>(m.flipped(1));
        if (wanted == "column") *out = to_dlpack<Tensor>(m.row(1).column(2));
        if (wanted == "element") *out = to_dlpack<Tensor>(m.row(1).row(2).pick(0, 3));
        if (wanted == "broadcast") *out = to_dlpack<Tensor>(m.row(0).row(1).broadcast_to(2, m.extent(2)));
        if (wanted == "sum") *out = to_dlpack<Tensor>(sum(m, all_axes));
        if (wanted == "sums") *out = to_dlpack<Tensor>(sum(m, Axis{1}).transposed());
    });
}
