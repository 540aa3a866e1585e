// The stand-in's streams, events, copies and graphs.
#include "simulators/cuda/context.hpp"

#include <chrono>
#include <cstring>
#include <memory>

#undef cuEventElapsedTime

using namespace lathe::simulator;

struct CUevent_st {
    bool timed;
    CUstream stream = nullptr;
    std::size_t position = 0;
    std::shared_ptr<std::chrono::steady_clock::time_point> time;
};

struct CUgraphNode_st {
    CUgraphNode after;
    std::function<void()> work;
};
struct CUgraph_st {
    std::list<CUgraphNode_st> nodes;
};
struct CUgraphExec_st {
    std::vector<std::pair<CUgraphNode, std::function<void()>>> steps;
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

void synchronize(CUstream stream) { run_until(stream, stream->end()); }

bool is_reached(CUevent event) { return !event->stream || event->stream->done >= event->position; }

/// The host's memory is treated as if it were pinned: it is read or written only when the copy runs.
std::function<void()> copy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
    require(to + bytes <= from || from + bytes <= to);
    for (const CUdeviceptr address : {to, from})
        if (address < Memory::first_window && !primary().memory.is_mapped(address, bytes))
            note_call("pageable");
    const auto at = [bytes](CUdeviceptr address) {
        return address < Memory::first_window ? reinterpret_cast<std::byte*>(address)
                                              : primary().memory.at(address, bytes);
    };
    return [=] { std::memcpy(at(to), at(from), bytes); };
}

std::function<void()> kernel_node(const CUDA_KERNEL_NODE_PARAMS& node) {
    return launch(node.func, {node.gridDimX, node.gridDimY, node.gridDimZ},
                  {node.blockDimX, node.blockDimY, node.blockDimZ}, node.sharedMemBytes, node.kernelParams,
                  node.extra);
}

CUgraphNode add_node(CUgraph graph, const CUgraphNode* after, std::size_t count, std::function<void()> work) {
    if (count > 1) stop("a node with several dependencies");
    return &graph->nodes.emplace_back(CUgraphNode_st{count ? *after : nullptr, std::move(work)});
}

/// Only dependencies order nodes, so those that are free run backwards.
void order(CUgraph graph, CUgraphNode after, CUgraphExec into) {
    for (auto node = graph->nodes.rbegin(); node != graph->nodes.rend(); ++node)
        if (node->after == after) into->steps.emplace_back(&*node, node->work), order(graph, &*node, into);
}

template <class Object>
    requires std::is_class_v<Object>
Object* counted(Object* object) {
    return ++primary().objects, object;
}

} // namespace

// A stream's handle is never reused, so a stale one is always noticed, and its events stay valid.
CUresult cuStreamCreate(CUstream* stream, unsigned flags) {
    LATHE_SIM_CALL(context, require(flags <= 1),
                   *stream = counted(&primary().streams.emplace_back(CUstream_st{current[depth - 1]})));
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
    LATHE_SIM_CALL(context, enqueue(stream, copy(to, from, bytes)));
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
        event->position = event->stream->end();
    });
}
CUresult cuEventSynchronize(CUevent event) {
    LATHE_SIM_CALL(wait, run_until(event->stream, event->position));
}
// The work runs just after the first question, so that polling ends.
CUresult cuEventQuery(CUevent event) {
    LATHE_SIM_CALL(context, if (!is_reached(event)) run_until(event->stream, event->position),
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
    LATHE_SIM_CALL(context, require(flags == 0 && event->stream),
                   enqueue(stream, [point = *event] { run_until(point.stream, point.position); }));
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
    LATHE_SIM_CALL(context, require(flags == 0), *graph = counted(new CUgraph_st));
}
CUresult cuGraphDestroy(CUgraph graph) { LATHE_SIM_CALL(context, delete graph, --primary().objects); }
CUresult cuGraphAddKernelNode(CUgraphNode* added, CUgraph graph, const CUgraphNode* after, std::size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* node) {
    LATHE_SIM_CALL(context, *added = add_node(graph, after, count, kernel_node(*node)));
}
CUresult cuGraphAddMemcpyNode(CUgraphNode* added, CUgraph graph, const CUgraphNode* after, std::size_t count,
                              const CUDA_MEMCPY3D* node, CUcontext context) {
    LATHE_SIM_CALL(context, {
        require(context == current[depth - 1] && node->Height == 1 && node->Depth == 1 &&
                node->WidthInBytes <= INT32_MAX);
        require(node->srcMemoryType == CU_MEMORYTYPE_UNIFIED && node->dstMemoryType == CU_MEMORYTYPE_UNIFIED);
        *added = add_node(graph, after, count, copy(node->dstDevice, node->srcDevice, node->WidthInBytes));
    });
}
CUresult cuGraphInstantiate(CUgraphExec* ready, CUgraph graph, unsigned long long flags) {
    LATHE_SIM_CALL(context, require(flags == 0), order(graph, nullptr, *ready = counted(new CUgraphExec_st)));
}
CUresult cuGraphExecDestroy(CUgraphExec ready) { LATHE_SIM_CALL(context, delete ready, --primary().objects); }
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec ready, CUgraphNode which,
                                        const CUDA_KERNEL_NODE_PARAMS* node) {
    LATHE_SIM_CALL(context,
                   for (auto& [own, work] : ready->steps) if (own == which) work = kernel_node(*node));
}
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
    LATHE_SIM_CALL(context, for (const auto& [node, work] : ready->steps) enqueue(stream, work));
}
