// The stand-in's streams, events and copies.
#include "simulators/cuda/context.hpp"

#include <chrono>
#include <cstring>
#include <memory>

#undef cuEventElapsedTime

using namespace lathe::simulator;

struct CUevent_st {
    bool timed;
    CUstream stream = nullptr;
    cuuint64_t capture_id = 0; ///< Of the capture that it was recorded in.
    std::size_t position = 0;
    std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

namespace {

/// Runs a stream's work, and no more of it than is asked for.
void run_until(CUstream stream, std::size_t position) {
    try {
        while (stream->done < position) {
            const std::function<void()> work = std::move(stream->work.front());
            stream->work.pop_front();
            ++stream->done;
            work();
        }
    } catch (const Fault& fault) {
        std::fprintf(stderr, "simulator: %s\n", fault.what());
        require(false, primary().sticky = CUDA_ERROR_ILLEGAL_ADDRESS);
    }
}

void synchronize(CUstream stream) {
    break_capture(*stream);
    run_until(stream, stream->end());
}

void follow(CUstream stream, CUstream other) {
    if (!other->work.empty())
        stream->work.emplace_back([other, end = other->end()] { run_until(other, end); });
}

/// The null stream waits for every blocking stream, and each of those for it.
void join_null_stream(CUstream stream) {
    CUctx_st& context = primary();
    if (stream->is_blocking) follow(stream, &context.legacy_stream);
    if (stream != &context.legacy_stream) return;
    for (CUstream_st& other : context.streams) {
        if (!other.is_blocking) continue;
        break_capture(other, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        follow(stream, &other);
    }
}

bool is_on_host(CUdeviceptr address) { return address < Memory::first_window; }

bool is_reached(CUevent event) { return !event->stream || event->stream->done >= event->position; }

} // namespace

CUstream lathe::simulator::valid(CUstream stream) {
    thread_local CUstream own = nullptr;
    if (!stream || stream == CU_STREAM_LEGACY) stream = &primary().legacy_stream;
    if (stream == CU_STREAM_PER_THREAD) {
        if (!own) own = &primary().streams.emplace_back(CUstream_st{&primary(), true});
        stream = own;
    }
    require(stream->context == current[depth - 1], CUDA_ERROR_INVALID_HANDLE);
    return stream;
}

void lathe::simulator::enqueue(CUstream handle, std::function<void()> work) {
    CUstream stream = valid(handle);
    if (stream->capture) {
        require(!stream->capture_is_broken, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        std::list<CUgraphNode_st>& nodes = stream->capture->nodes;
        nodes.push_back({nodes.empty() ? nullptr : &nodes.back(), std::move(work)});
        return;
    }
    join_null_stream(stream);
    stream->work.push_back(std::move(work));
}

void lathe::simulator::finish_all_work() {
    for (CUstream_st& stream : primary().streams) run_until(&stream, stream.end());
    run_until(&primary().legacy_stream, primary().legacy_stream.end());
}

/// The host's memory is treated as if it were pinned: it is read or written only when the copy runs.
std::function<void()> lathe::simulator::copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
    require(to + bytes <= from || from + bytes <= to);
    for (const CUdeviceptr address : {to, from}) {
        if (!is_on_host(address) || primary().memory.is_mapped(address, bytes)) continue;
        require(!primary().memory.is_mapped(address, 1));
        note_call("pageable");
    }
    const auto at = [bytes](CUdeviceptr address) {
        return is_on_host(address) ? reinterpret_cast<std::byte*>(address)
                                   : primary().memory.at(address, bytes);
    };
    return [=] { std::memcpy(at(to), at(from), bytes); };
}

// A stream's handle is never reused, so a stale one is always noticed, and its events stay valid.
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    LATHE_SIM_CALL(context, require(flags <= 1),
                   *stream = counted(&primary().streams.emplace_back(
                       CUstream_st{current[depth - 1], flags == CU_STREAM_DEFAULT})));
}
CUresult cuStreamSynchronize(CUstream stream) { LATHE_SIM_CALL(wait, synchronize(valid(stream))); }
CUresult cuStreamDestroy(CUstream stream) {
    LATHE_SIM_CALL(context, synchronize(valid(stream)), stream->context = nullptr, --primary().objects);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, std::size_t bytes, CUstream stream) {
    LATHE_SIM_CALL(context,
                   enqueue(stream, [=] { std::memset(primary().memory.at(to, bytes), value, bytes); }));
}
CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
    LATHE_SIM_CALL(context, {
        enqueue(stream, copy(to, from, bytes));
        // A copy between two places on the host is made by the calling thread.
        if (is_on_host(to) && is_on_host(from) && !valid(stream)->capture) synchronize(valid(stream));
    });
}

// It returns once the bytes are staged, which is before they have reached the device.
CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
    LATHE_SIM_CALL(no_capture, {
        enqueue(nullptr, [] {});
        synchronize(valid(nullptr));
        const auto staged = std::make_shared<std::string>(static_cast<const char*>(from), bytes);
        enqueue(nullptr,
                [staged, work = copy(to, reinterpret_cast<CUdeviceptr>(staged->data()), bytes)] { work(); });
    });
}
CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
    LATHE_SIM_CALL(wait, {
        enqueue(nullptr, copy(reinterpret_cast<CUdeviceptr>(to), from, bytes));
        synchronize(valid(nullptr));
    });
}

// It may block for as long as it likes, so other threads' calls are let in meanwhile.
CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
    const auto work = [=] {
        primary().mutex.unlock();
        function(data);
        primary().mutex.lock();
    };
    LATHE_SIM_CALL(context, enqueue(stream, work));
}

CUresult cuCtxSynchronize() {
    LATHE_SIM_CALL(wait, {
        for (CUstream_st& stream : primary().streams) break_capture(stream);
        finish_all_work();
    });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
    LATHE_SIM_CALL(context, *event = counted(new CUevent_st{!(flags & CU_EVENT_DISABLE_TIMING)}));
}
CUresult cuEventDestroy(CUevent event) { LATHE_SIM_CALL(context, delete event, --primary().objects); }
CUresult cuEventRecord(CUevent event, CUstream stream) {
    LATHE_SIM_CALL(context, {
        event->time = std::make_shared<std::chrono::steady_clock::time_point>();
        enqueue(stream, [time = event->time] { *time = std::chrono::steady_clock::now(); });
        event->stream = valid(stream);
        event->capture_id = event->stream->capture ? event->stream->capture_id : 0;
        event->position = event->stream->end();
    });
}
CUresult cuEventSynchronize(CUevent event) {
    LATHE_SIM_CALL(wait, run_until(event->stream, event->position));
}
// The work runs just after the first question, so that polling ends.
CUresult cuEventQuery(CUevent event) {
    LATHE_SIM_CALL(no_capture, if (!is_reached(event)) run_until(event->stream, event->position),
                   require(false, CUDA_ERROR_NOT_READY));
}
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
    LATHE_SIM_CALL(context, {
        require(start->timed && end->timed && start->stream && end->stream, CUDA_ERROR_INVALID_HANDLE);
        require(is_reached(start) && is_reached(end), CUDA_ERROR_NOT_READY);
        *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
    });
}
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    LATHE_SIM_CALL(context, {
        require(flags == 0 && event->stream);
        if (event->capture_id) stop("a capture of several streams");
        break_capture(*valid(stream), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        enqueue(stream, [point = *event] { run_until(point.stream, point.position); });
    });
}
