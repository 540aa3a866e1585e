// Tensors shared through DLPack. It needs DLPack's own header, so lathe.hpp leaves it out.
#pragma once

#include <lathe/runtime/host_memory.hpp>

#include <dlpack/dlpack.h>

#include <algorithm>

namespace lathe {
namespace detail {

template <ScalarElement T>
constexpr DLDataType dlpack_type() {
    constexpr int boolean = 6; // kDLBool, which is new in DLPack 0.8.
    constexpr int code = std::same_as<T, bool>       ? boolean
                         : std::same_as<T, BFloat16> ? int{kDLBfloat}
                         : FloatingElement<T>        ? int{kDLFloat}
                         : std::is_signed_v<T>       ? int{kDLInt}
                                                     : int{kDLUInt};
    return {code, 8 * sizeof(T), 1};
}

/// A Level Zero GPU's place among all of SYCL's devices.
LATHE_API int sycl_number(const Device& device);

/// The type, as a number, and the ordinal.
inline std::pair<int, int> dlpack_device(const Device& device) {
    constexpr int one_api = 14; // kDLOneAPI, which is new in DLPack 0.7.
    const std::string& id = device.info().id;
    if (id == "cpu") return {kDLCPU, 0};
    if (id.starts_with("opencl"))
        throw Error("DLPack's OpenCL tensors are cl_mem objects, which " + id + " does not use");
    if (id.starts_with("level_zero")) return {one_api, sycl_number(device)};
    return {kDLCUDA, std::stoi(id.substr(id.find(':') + 1))};
}

inline constexpr int cuda_host = 3;     // kDLCUDAHost
inline constexpr int cuda_managed = 13; // kDLCUDAManaged, which is new in DLPack 0.6.
inline constexpr std::uint64_t read_only_flag = 1;

/// Pinned and managed memory belong to no one GPU, so their ordinal is 0.
inline std::pair<int, int> dlpack_place(const Device& device, Location location) {
    const std::pair<int, int> own = dlpack_device(device);
    if (own.first != kDLCUDA || location == Location::device) return own;
    return {location == Location::host ? cuda_host : cuda_managed, 0};
}

inline bool reaches_tensor(const Device& device, std::pair<int, int> place) {
    const std::pair<int, int> own = dlpack_device(device);
    const bool is_shared_with_host = place.first == cuda_host || place.first == cuda_managed;
    return place == own || (is_shared_with_host && (own.first == kDLCUDA || own.first == kDLCPU));
}

template <class Tensor>
concept ManagedTensor = requires(Tensor& tensor) { tensor.deleter(&tensor), tensor.dl_tensor; };

} // namespace detail

/// Waits for the work that uses the buffer, and gives a tensor that keeps its memory until its deleter is
/// called. `Tensor` may also be `DLManagedTensorVersioned`, which alone can say that a const buffer is
/// read-only.
template <detail::ManagedTensor Tensor = DLManagedTensor, AnyBuffer A>
    requires ScalarElement<detail::ElementOf<A>>
Tensor* to_dlpack(A&& view) {
    constexpr bool is_versioned = requires(Tensor tensor) { tensor.version; };
    static_assert(WritableBuffer<A> || is_versioned,
                  "lathe: a DLManagedTensor is always writable; pass a buffer that is not const, or write "
                  "to_dlpack<DLManagedTensorVersioned>(buffer)");
    using T = detail::ElementOf<A>;
    constexpr int rank = std::remove_cvref_t<A>::rank;
    struct Export {
        detail::Region region;
        std::array<std::int64_t, max_rank> shape = {}, strides = {};
        Tensor tensor = {};
    };
    void* data = detail::region::await(view.lathe_region(), WritableBuffer<A>, "to_dlpack");
    const auto [type, ordinal] =
        detail::dlpack_place(view.device(), detail::region::lend(view.lathe_region()));
    auto* made = new Export{view.lathe_region()};
    std::ranges::copy_n(made->region.extents.begin(), rank, made->shape.begin());
    std::ranges::copy_n(made->region.strides.begin(), rank, made->strides.begin());
    made->tensor.dl_tensor = {data,
                              {static_cast<DLDeviceType>(type), ordinal},
                              rank,
                              detail::dlpack_type<T>(),
                              made->shape.data(),
                              made->strides.data(),
                              0};
    made->tensor.manager_ctx = made;
    made->tensor.deleter = [](Tensor* self) { delete static_cast<Export*>(self->manager_ctx); };
    if constexpr (is_versioned) {
        made->tensor.version = {1, 0};
        made->tensor.flags = WritableBuffer<A> ? 0 : detail::read_only_flag;
    }
    return &made->tensor;
}

/// Takes the tensor over, and calls its deleter when the last view is dropped. The work that writes it must
/// have run. If this throws, the tensor is still the caller's.
template <MaybeConstElement T, int Rank = 1, detail::ManagedTensor Tensor>
    requires ScalarElement<std::remove_const_t<T>>
BufferView<T, Rank> from_dlpack(const Device& device, Tensor* managed) {
    const auto require = [](bool condition, const std::string& problem) {
        if (!condition) throw Error("cannot take this DLPack tensor: " + problem);
    };
    require(managed, "it is null");
    if constexpr (requires { managed->version; }) {
        require(managed->version.major == 1, "its major version is not 1");
        require(std::is_const_v<T> || (managed->flags & detail::read_only_flag) == 0,
                "it is read-only; ask for const elements");
    }
    const DLTensor& tensor = managed->dl_tensor;
    const detail::TypeInfo& element = detail::ElementTraits<std::remove_const_t<T>>::info;
    constexpr DLDataType type = detail::dlpack_type<std::remove_const_t<T>>();
    require(tensor.dtype.code == type.code && tensor.dtype.bits == type.bits && tensor.dtype.lanes == 1,
            std::string("its elements are not of type ").append(element.name));
    require(tensor.ndim == Rank,
            "it has rank " + std::to_string(tensor.ndim) + ", not " + std::to_string(Rank));
    require(detail::reaches_tensor(device, {tensor.device.device_type, tensor.device.device_id}),
            "it is not on " + device.info().id);
    const std::vector<Size> extents(tensor.shape, tensor.shape + Rank);
    const std::vector<Size> strides(tensor.strides, tensor.strides + (tensor.strides ? Rank : 0));

    const auto owner = std::make_shared<std::shared_ptr<Tensor>>();
    BufferView<T, Rank> view{detail::region::wrap(device, element, extents, strides,
                                                  static_cast<char*>(tensor.data) + tensor.byte_offset,
                                                  detail::region::Wrapped::on_device, owner)};
    owner->reset(managed, [](Tensor* self) {
        if (self->deleter) self->deleter(self);
    });
    return view;
}

} // namespace lathe
