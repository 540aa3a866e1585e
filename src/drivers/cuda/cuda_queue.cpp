// CUDA's streams and events.
#include "drivers/cuda/cuda_context.hpp"

namespace lathe::detail::cuda {
namespace {

struct CudaMarker final : Marker {
    explicit CudaMarker(CUctx_st* context) : event{context, Api::get().cuEventDestroy_v2} {}

    bool reached() override {
        const BesideCaptures current(event.context);
        const Result result = Api::get().cuEventQuery(event.handle);
        if (result != not_ready) Api::get().check(result, "cuEventQuery");
        return result == success;
    }

    void wait(DriverLock& lock) override {
        const Unlocked unlocked(lock);
        const BesideCaptures current(event.context);
        LATHE_CUDA(cuEventSynchronize, event.handle);
    }

    double seconds_after(Marker& earlier) override {
        const BesideCaptures current(event.context);
        float milliseconds = 0;
        LATHE_CUDA(cuEventElapsedTime, &milliseconds, static_cast<CudaMarker&>(earlier).event.handle,
                   event.handle);
        return milliseconds / 1000.0;
    }

    InContext<CUevent_st*> event;
};

/// The driver refuses a copy that starts in registered memory of the host's, and runs past the end of that.
/// It does not say where that end is, so each half is tried in turn.
void queue_copy(DeviceAddress to, DeviceAddress from, std::size_t bytes, CUstream_st* stream) {
    const Result result = Api::get().cuMemcpyAsync(to, from, bytes, stream);
    if (result != invalid_value || bytes == 1) return Api::get().check(result, "cuMemcpyAsync");
    const std::size_t half = bytes / 2;
    queue_copy(to, from, half, stream);
    queue_copy(to + half, from + half, bytes - half, stream);
}

class CudaQueue final : public Queue {
public:
    CudaQueue(CUctx_st* context, std::optional<void*> adopted) : context_{context} {
        constexpr DeviceAddress per_thread_stream = 2;
        if (adopted && address_of(*adopted) == per_thread_stream)
            throw DeviceError(
                "cannot adopt cudaStreamPerThread, which is another stream on each thread; adopt "
                "one from cudaStreamCreate");
        const BesideCaptures current(context_);
        // As with a stream from cudaStreamCreate, its work and that of the null stream wait for each other.
        if (!adopted) LATHE_CUDA(cuStreamCreate, &owned_.handle, stream_blocking);
        stream_ = static_cast<CUstream_st*>(adopted.value_or(owned_.handle));
    }

    void zero(DeviceAddress to, std::size_t bytes) override {
        const Current current(context_);
        LATHE_CUDA(cuMemsetD8Async, to, 0, bytes, stream_);
    }

    void copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) override {
        const Current current(context_);
        queue_copy(to, from, bytes, stream_);
    }

    void upload(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock& lock) override {
        const Unlocked unlocked(lock);
        copy(to, from, bytes);
    }

    void dispatch(const std::shared_ptr<Program>& program, const Dispatch& dispatch,
                  const std::byte* arguments) override {
        auto& code = static_cast<CudaProgram&>(*program);
        const Current current(context_);
        code.with_arguments(arguments, [&](void** each, void** extra) {
            LATHE_CUDA(cuLaunchKernel, code.function, dispatch.groups[0], dispatch.groups[1],
                       dispatch.groups[2], dispatch.group_size[0], dispatch.group_size[1],
                       dispatch.group_size[2], static_cast<unsigned>(dispatch.shared_block_bytes), stream_,
                       each, extra);
        });
    }

    std::shared_ptr<Marker> mark(bool timed) override {
        const Current current(context_);
        auto marker = std::make_shared<CudaMarker>(context_);
        LATHE_CUDA(cuEventCreate, &marker->event.handle, timed ? 0 : event_without_timing);
        LATHE_CUDA(cuEventRecord, marker->event.handle, stream_);
        return marker;
    }

    void follow(Marker& marker) override {
        const Current current(context_);
        LATHE_CUDA(cuStreamWaitEvent, stream_, static_cast<CudaMarker&>(marker).event.handle, 0);
    }

    void wait(DriverLock& lock) override {
        const Unlocked unlocked(lock);
        const BesideCaptures current(context_);
        LATHE_CUDA(cuStreamSynchronize, stream_);
    }

    void copy_and_wait(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock& lock) override {
        // With memory that is not pinned, it is the copy that blocks.
        const Unlocked unlocked(lock);
        const BesideCaptures current(context_);
        queue_copy(to, from, bytes, stream_);
        LATHE_CUDA(cuStreamSynchronize, stream_);
    }

    void* share() override { return stream_; }

    std::optional<std::uint64_t> capture_id() override {
        // The null stream cannot be captured, and asking about it would break the capture of another.
        constexpr DeviceAddress legacy_stream = 1;
        if (address_of(stream_) <= legacy_stream) return {};
        const Current current(context_);
        int status = not_capturing;
        std::uint64_t id = 0;
        LATHE_CUDA(cuStreamGetCaptureInfo, stream_, &status, &id);
        return status == not_capturing ? std::nullopt : std::optional(id);
    }

    void keep_with_capture(const std::shared_ptr<void>& object) override {
        if (!Api::get().cuUserObjectCreate) return abandon(object);
        const Current current(context_);
        int status = not_capturing;
        CUgraph_st* graph = nullptr;
        LATHE_CUDA(cuStreamGetCaptureInfo_v2, stream_, &status, nullptr, &graph, nullptr, nullptr);
        auto kept = std::make_unique<std::shared_ptr<void>>(object);
        const auto destroy = [](void* pointer) { delete static_cast<std::shared_ptr<void>*>(pointer); };
        CUuserObject_st* owner = nullptr;
        LATHE_CUDA(cuUserObjectCreate, &owner, kept.get(), destroy, 1, no_destructor_sync);
        static_cast<void>(kept.release()); // NOLINT(bugprone-unused-return-value): the driver has it
        LATHE_CUDA(cuGraphRetainUserObject, graph, owner, 1, move_to_graph);
    }

private:
    CUctx_st* context_;
    InContext<CUstream_st*> owned_{context_, Api::get().cuStreamDestroy_v2};
    CUstream_st* stream_ = nullptr;
};

} // namespace

std::unique_ptr<Queue> make_queue(CUctx_st* context, std::optional<void*> adopted) {
    return std::make_unique<CudaQueue>(context, adopted);
}

} // namespace lathe::detail::cuda
