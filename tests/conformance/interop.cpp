// Memory, streams and contexts that the application shares, and several devices.
#include "support/kernels.hpp"

#include <lathe/dlpack.hpp>

#include <optional>

using namespace lathe;
using namespace lathe::test;

namespace {

auto increment() {
    return Kernel{"increment(a)", [](Span<int> a) { a[global_id()] += 1; }};
}

} // namespace

TEST_CASE("a wrapped address is the same memory, for ordering and for overlap") {
    auto own = std::make_shared<Buffer<int>>(device(), std::vector{1, 2, 3, 4, 5, 6});
    {
        BufferView<int> view = wrap(device(), own->native() + 1, 4, own);
        const Stream stream{device()};
        stream.launch(increment(), Range{4}, view);
        const Kernel reread{"k(a, b)", [](Span<int> a, Span<const int> b) {
            const auto before = b[0];
            a[1] = 20;
            a[0] = before + b[0];
        }};
        device().launch(reread, Range{1}, *own, view);
        CHECK(wrap<2>(device(), own->native(), {2, 3}).row(1).to_vector() == std::vector{5, 6, 6});
        CHECK(own.use_count() == 2);
    }
    CHECK(own.use_count() == 1);
    CHECK(own->to_vector() == std::vector{23, 20, 4, 5, 6, 6});

    CHECK_THAT(message_of<DeviceError>([] { wrap(device(), static_cast<int*>(nullptr), 1); }),
               contains("null"));
    if (int on_host = 0;
        device().info().id.starts_with("cuda") || device().info().id.starts_with("level_zero"))
        CHECK_THAT(message_of<DeviceError>([&] { wrap(device(), &on_host, 1); }), contains("wrap_host"));
}

TEST_CASE("the host's memory is used in place, or refused with the remedy") {
    std::vector<int> values(5000, 1);
    try {
        std::optional whole{wrap_host(device(), values)};
        auto again = wrap_host(device(), values);
        whole.reset();
        device().launch(increment(), Range{5000}, again);
    } catch (const DeviceError& error) {
        CHECK((device().info().id.starts_with("level_zero") || device().info().id.starts_with("opencl")));
        CHECK_THAT(error.what(), contains("PinnedBuffer"));
        return;
    }
    CHECK(values == std::vector(5000, 2));
}

TEST_CASE("host memory that is partly wrapped works, or is refused with the remedy") {
    std::vector<int> values(3000, 1);
    std::span low = std::span{values}.first(1000), high = std::span{values}.last(1000);
    try {
        std::optional ends{std::pair{wrap_host(device(), low), wrap_host(device(), high)}};
        auto whole = wrap_host(device(), values);
        ends.reset();
        device().launch(increment(), Range{3000}, whole);
    } catch (const DeviceError& error) {
        CHECK_THAT(error.what(),
                   contains(device().info().id.starts_with("cuda") ? "the whole first" : "PinnedBuffer"));
        return;
    }
    CHECK(values == std::vector(3000, 2));
}

TEST_CASE("a context and a stream can be adopted") {
    const Stream own{device()};
    Buffer a{device(), std::vector{1, 2}};
    const Device guest{device().info().id, std::shared_ptr<void>(device().native().context, [](void*) {})};
    CHECK(guest.native().context == device().native().context);
    const Stream adopted = Stream::adopt(guest, own.native());
    own.launch(increment(), Range{2}, a);
    adopted.launch(increment(), Range{2}, wrap(guest, own.use(a), 2));
    CHECK(a.to_vector() == std::vector{3, 4});
}

TEST_CASE("elements are copied between any two devices, and a launch takes only its own") {
    const Buffer source{device(), tabulate(3000, [](int i) { return i; })};
    for (const Device& other : {Device{"cpu"}, Device{"cpu"} == device() ? device() : devices().back()}) {
        Buffer<int> there{other, 3000};
        Buffer<int> back{device(), 3000};
        there = source;
        other.launch(increment(), Range{3000}, there);
        back = there;
        CHECK(back.to_vector() == tabulate(3000, [](int i) { return i + 1; }));
        if (other == device()) continue;
        const auto names_it = contains("on " + other.info().id);
        CHECK_THAT(message_of<LaunchError>([&] { device().launch(increment(), Range{1}, there); }), names_it);
        CHECK_THAT(message_of<LaunchError>([&] { Stream{device()}.copy(back, there); }), names_it);
    }
}

TEST_CASE("a DLPack tensor shares its memory, and keeps it alive") {
    DLManagedTensor* tensor = nullptr;
    const int* address = nullptr;
    {
        Buffer<int, 2> m{device(), {2, 3}, {1, 2, 3, 4, 5, 6}};
        if (device().info().id.starts_with("opencl")) {
            CHECK_THAT(message_of<Error>([&] { to_dlpack(m); }), contains("OpenCL"));
            return;
        }
        device().launch(increment(), Range{6}, m.reshape(6));
        address = m.native();
        tensor = to_dlpack(m);
    }
    CHECK((tensor->dl_tensor.dtype.code == kDLInt && tensor->dl_tensor.dtype.bits == 32));
    CHECK((tensor->dl_tensor.ndim == 2 && tensor->dl_tensor.shape[1] == 3 &&
           tensor->dl_tensor.strides[0] == 3));
    CHECK_THAT(message_of<Error>([&] { from_dlpack<float, 2>(device(), tensor); }), contains("float"));
    CHECK_THAT(message_of<Error>([&] { from_dlpack<int>(device(), tensor); }), contains("rank 2"));

    const auto view = from_dlpack<int, 2>(device(), tensor);
    CHECK(view.native() == address);
    CHECK(view.to_vector() == std::vector{2, 3, 4, 5, 6, 7});
}
