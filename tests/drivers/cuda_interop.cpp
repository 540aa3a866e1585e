// Lathe beside an application that calls CUDA itself. It runs on the stand-in, and on a GPU.
#include "support/kernels.hpp"

#include <lathe/dlpack.hpp>

#include <cuda.h>

#include <future>
#include <latch>
#include <thread>

using namespace lathe;
using namespace lathe::test;

#define CUDA(call) REQUIRE((call) == CUDA_SUCCESS)

namespace {

constexpr int count = 1 << 14;
constexpr std::size_t bytes = count * sizeof(int);

/// The application's side: Lathe's context is current, and it has a stream that waits for no other.
struct Application {
    Application() {
        CUDA(cuCtxPushCurrent(static_cast<CUcontext>(device().native().context)));
        CUDA(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    }
    ~Application() {
        cuStreamDestroy(own);
        CUcontext context = nullptr;
        cuCtxPopCurrent(&context);
    }
    Application(const Application&) = delete;
    Application& operator=(const Application&) = delete;

    CUstream own = nullptr;
};

/// A graph that is captured from a stream.
class Captured {
public:
    template <std::invocable Work>
    Captured(CUstream stream, Work work) : stream_{stream} {
        CUDA(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        CHECK_NOTHROW(work());
        CUDA(cuStreamEndCapture(stream, &graph_));
        CUDA(cuGraphInstantiate(&ready_, graph_, 0));
    }
    ~Captured() {
        cuGraphExecDestroy(ready_);
        cuGraphDestroy(graph_);
    }
    Captured(const Captured&) = delete;
    Captured& operator=(const Captured&) = delete;

    void run() const {
        CUDA(cuGraphLaunch(ready_, stream_));
        CUDA(cuStreamSynchronize(stream_));
    }

private:
    CUstream stream_;
    CUgraph graph_ = nullptr;
    CUgraphExec ready_ = nullptr;
};

CUdeviceptr address_of(const void* pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

/// A GPU takes a while over work that follows this.
void delay(CUstream stream) {
    CUDA(cuLaunchHostFunc(stream, [](void*) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); },
                          nullptr));
}

const auto& add() {
    static const Kernel kernel{
        "add(to, from)", [](Span<int> to, Span<const int> from) { to[global_id()] += from[global_id()]; }};
    return kernel;
}

const auto& follow() {
    static const Kernel kernel{"follow(a, places)",
                               [](Span<int> a, Span<const int> places) { a[places[0]] += 1; }};
    return kernel;
}

std::vector<int> all(int value) { return std::vector(count, value); }

std::size_t free_bytes() {
    std::size_t left = 0;
    std::size_t total = 0;
    CUDA(cuMemGetInfo(&left, &total));
    return left;
}

} // namespace

TEST_CASE_METHOD(Application, "work on the null stream is ordered with every stream of Lathe's") {
    CUdeviceptr memory = 0;
    CUDA(cuMemAlloc(&memory, bytes));
    for (const Stream& stream : {Stream::default_of(device()), Stream{device()}}) {
        const BufferView<int> wrapped = wrap(device(), reinterpret_cast<int*>(memory), count);
        Buffer<int> total{device(), count};
        stream.launch(add(), Range{count}, total, total);
        delay(nullptr);
        CUDA(cuMemsetD8Async(memory, 0, bytes, nullptr));
        CUDA(cuMemcpyHtoD(memory, all(5).data(), bytes));
        stream.launch(add(), Range{count}, total, wrapped);
        CHECK(total.to_vector() == all(5));

        std::vector<int> read(count);
        delay(static_cast<CUstream>(stream.native()));
        stream.launch(add(), Range{count}, BufferView{wrapped}, total);
        CUDA(cuMemcpyDtoH(read.data(), memory, bytes));
        CHECK(read == all(10));
    }
    CUDA(cuMemFree(memory));
}

TEST_CASE_METHOD(Application, "what is written through a new buffer's address is not zeroed afterwards") {
    for (CUstream stream : {CUstream{}, own}) {
        delay(static_cast<CUstream>(Stream::default_of(device()).native()));
        Buffer<std::uint8_t> fresh{device(), count};
        CUDA(cuMemsetD8Async(address_of(fresh.native()), 7, count, stream));
        CUDA(cuStreamSynchronize(stream));
        CHECK(fresh.to_vector() == std::vector<std::uint8_t>(count, 7));
    }
}

TEST_CASE_METHOD(Application, "exported memory is not reused while its consumer's work is queued") {
    PinnedBuffer<int> consumed{device(), count};
    const CUdeviceptr result = address_of(consumed.native());
    DLManagedTensor* tensor = to_dlpack(upload(all(3)));
    delay(own);
    CUDA(cuMemcpyAsync(result, address_of(tensor->dl_tensor.data), bytes, own));
    tensor->deleter(tensor);
    CHECK(upload(all(4)).to_vector() == all(4));
    device().trim();
    CUDA(cuStreamSynchronize(own));
    CHECK(std::ranges::equal(consumed.host(), all(3)));
}

TEST_CASE_METHOD(Application, "DLPack's tags tell pinned and managed memory from the device's") {
    constexpr auto managed_tag = static_cast<DLDeviceType>(13);
    CUdeviceptr memory = 0;
    CUDA(cuMemAllocManaged(&memory, bytes, CU_MEM_ATTACH_GLOBAL));
    std::vector<int> on_host(count);
    const auto round_trip = [](BufferView<int> view, DLDeviceType tag) {
        view.copy_from(all(2));
        DLManagedTensor* tensor = to_dlpack(view);
        CHECK(tensor->dl_tensor.device.device_type == tag);
        tensor->dl_tensor.device.device_type = tag;
        BufferView<int> back = from_dlpack<int>(device(), tensor);
        device().launch(add(), Range{count}, back, back);
        tensor = to_dlpack(back);
        CHECK(tensor->dl_tensor.device.device_type == tag);
        if (tag == kDLCUDA)
            CHECK_THAT(message_of<Error>([&] { from_dlpack<int>(Device{"cpu"}, tensor); }),
                       contains("not on cpu"));
        CHECK(from_dlpack<int>(tag == kDLCUDA ? device() : Device{"cpu"}, tensor).to_vector() == all(4));
    };
    round_trip(Buffer<int>{device(), count}, kDLCUDA);
    round_trip(PinnedBuffer<int>{device(), count}, kDLCUDAHost);
    round_trip(wrap_host(device(), on_host), kDLCUDAHost);
    round_trip(wrap(device(), reinterpret_cast<int*>(memory), count), managed_tag);
    CUDA(cuMemFree(memory));
}

TEST_CASE("the stream that differs on each thread is refused") {
    CHECK_THAT(message_of<DeviceError>([] { Stream::adopt(device(), CU_STREAM_PER_THREAD); }),
               contains("cudaStreamPerThread"));
    CHECK(Stream::adopt(device(), CU_STREAM_LEGACY).native() == CU_STREAM_LEGACY);
}

TEST_CASE("constant memory can be wrapped, and memory that is partly wrapped can be copied") {
    static const std::array<int, count> table{1, 2, 3};
    for (const char* driver_can_register_it : {"1", "0"}) {
        setenv("LATHE_SIM_READ_ONLY", driver_can_register_it, 1);
        CHECK(sum(wrap_host(device(), table)) == 6);
    }
    for (const std::size_t size : {std::size_t{10'000}, std::size_t{500'000}})
        for (const std::size_t start : {std::size_t{0}, size / 4, size / 2}) {
            std::vector<int> values = tabulate(static_cast<Index>(size), [](int i) { return i; });
            std::span part = std::span{values}.subspan(start, size / 2);
            BufferView<int> wrapped = wrap_host(device(), part);
            const Stream other{device()};
            other.launch(add(), Range{1}, wrapped.subspan(7, 1), wrapped.subspan(8, 1));
            std::vector<int> expected = tabulate(static_cast<Index>(size), [](int i) { return i; });
            expected[start + 7] += expected[start + 8];
            const Buffer whole{device(), values};
            std::ranges::fill(values, 0);
            whole.copy_to(values);
            CHECK(values == expected);
        }
}

TEST_CASE_METHOD(Application, "launches on an adopted stream can be captured, with views made and dropped") {
    Buffer total = upload(all(0));
    Buffer places = upload(std::vector{5});
    int* address = total.native();
    device().launch(follow(), Range{1}, Buffer<int>{device(), count}, places);
    const Captured graph(own, [&] {
        const Stream stream = Stream::adopt(device(), own);
        stream.launch(follow(), Range{1}, wrap(device(), address, count), places);
        stream.launch(add(), Range{count}, total, upload(all(10)));
        CHECK_THAT(message_of<DeviceError>([&] { stream.synchronize(); }), contains("being captured"));
    });
    CHECK(sum(total) == 0);
    const Buffer next = upload(all(99));
    graph.run();
    graph.run();
    CHECK(total.subspan(4, 2).to_vector() == std::vector{20, 22});

    places.copy_from({count});
    device().synchronize();
    graph.run();
    graph.run();
    CHECK_THAT(message_of<KernelError>([&] { sum(total); }), contains("index 16384"));
    CHECK(total.subspan(4, 2).to_vector() == std::vector{20, 22});
    places.copy_from({4});
    device().synchronize();
    graph.run();
    CHECK(total.subspan(4, 2).to_vector() == std::vector{31, 32});
}

TEST_CASE_METHOD(Application,
                 "a captured failure reaches the thread that captured, and none is captured unseen") {
    const Stream stream = Stream::adopt(device(), own);
    Buffer a = upload(all(0));
    const Buffer bad = upload(std::vector{count});
    const Buffer other = upload(all(1));
    {
        const Captured graph(own, [&] { stream.launch(follow(), Range{1}, a, bad); });
        graph.run();
        CHECK(std::async(std::launch::async, [&] { return sum(other); }).get() == count);
    }
    CHECK_THROWS_AS(stream.synchronize(), KernelError);

    stream.launch(follow(), Range{1}, a, bad);
    CUDA(cuStreamSynchronize(own));
    const Captured empty(own,
                         [&] { CHECK_THROWS_AS(stream.launch(add(), Range{count}, a, other), KernelError); });
    CHECK_NOTHROW(device().synchronize());
}

TEST_CASE_METHOD(Application, "algorithms, copies and graphs can be captured, and keep their temporaries") {
    const std::vector<int> descending = tabulate(count, [](int i) { return count - i; });
    const Buffer source = upload(descending);
    Buffer<int> keys{device(), count};
    Buffer<int> sums{device(), count};
    Graph steps{device()};
    steps.launch(add(), Range{count}, sums, keys);
    const auto work = [&] {
        keys = source;
        sort(keys);
        inclusive_scan(keys, sums);
        steps.replay();
    };
    work();
    const Captured graph(static_cast<CUstream>(Stream::default_of(device()).native()), work);
    fill(sums, 0);
    std::vector<Buffer<int>> others;
    for (const int size : {count, count, count / 64, 256, 16}) others.push_back(upload(std::vector(size, 1)));
    graph.run();
    CHECK(sums.to_vector() == tabulate(count, [](int i) { return (i + 1) * (i + 4) / 2; }));
    for (const Buffer<int>& other : others) CHECK(std::cmp_equal(sum(other), other.size()));
}

TEST_CASE_METHOD(Application, "dropped streams and graphs give their memory back") {
    const Kernel prints{"prints(a)", [](Span<int> a) { if_(a[a[0]] == 1, [] { print("never\n"); }); }};
    Buffer<int> a{device(), 1};
    device().launch(prints, Range{1}, a);
    device().synchronize();
    const std::size_t before = free_bytes();
    {
        std::vector<Stream> streams;
        for (int i = 0; i < 40; ++i) streams.emplace_back(device()).launch(prints, Range{1}, a);
        Buffer<int> large{device(), 1 << 24};
        device().synchronize();
        const Captured graph(own, [&] { Stream::adopt(device(), own).launch(follow(), Range{1}, large, a); });
    }
    // A driver lets go of what a graph owns on a thread of its own.
    constexpr std::size_t slack = 32 << 20;
    for (int tries = 0; tries < 100 && free_bytes() + slack < before; ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(tries));
        device().trim();
    }
    CHECK(free_bytes() + slack >= before);
}

TEST_CASE_METHOD(Application, "a call that waits for one stream's work does not hold up other threads") {
    struct Blocker {
        std::latch has_started{1};
        std::promise<void> may_end;
    } blocker;
    const bool drops = GENERATE(true, false);
    std::optional<PinnedBuffer<int>> first{std::in_place, device(), count};
    PinnedBuffer<int> second{device(), count};
    const Stream blocked{device()};
    device().synchronize();
    const auto block = [](void* data) {
        auto& self = *static_cast<Blocker*>(data);
        self.has_started.count_down();
        self.may_end.get_future().wait();
    };
    blocked.copy(second, *first);
    blocked.synchronize();
    CUDA(cuLaunchHostFunc(static_cast<CUstream>(blocked.native()), block, &blocker));
    const std::jthread caller([&] {
        if (drops)
            first.reset();
        else
            blocked.copy(second, *first);
        blocked.synchronize();
    });
    blocker.has_started.wait();
    // A GPU starts the blocker at once, before the caller is in the driver.
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    auto other = std::async(std::launch::async, [] { return device().native().context; });
    CHECK(other.wait_for(std::chrono::seconds(10)) == std::future_status::ready);
    blocker.may_end.set_value();
}
