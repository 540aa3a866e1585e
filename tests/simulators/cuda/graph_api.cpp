// The stand-in's graphs, and the capture of a stream into one.
#include "simulators/cuda/context.hpp"

#undef cuStreamGetCaptureInfo

using namespace lathe::simulator;

struct CUgraphExec_st {
    std::vector<std::pair<CUgraphNode, std::function<void()>>> steps;
    std::vector<std::shared_ptr<void>> user_objects;
};

struct CUuserObject_st {
    std::shared_ptr<void> object;
};

namespace {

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

CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec ready = counted(new CUgraphExec_st{.user_objects = graph->user_objects});
    order(graph, nullptr, ready);
    return ready;
}

CUstream capture_info(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id) {
    CUstream stream = valid(handle);
    *status = !stream->capture            ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->capture_is_broken ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                          : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    if (id) *id = stream->capture_id;
    return stream;
}

} // namespace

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
    LATHE_SIM_CALL(context, require(flags == 0), *ready = instantiate(graph));
}
CUresult cuGraphExecDestroy(CUgraphExec ready) { LATHE_SIM_CALL(context, delete ready, --primary().objects); }
CUresult cuGraphExecKernelNodeSetParams(CUgraphExec ready, CUgraphNode which,
                                        const CUDA_KERNEL_NODE_PARAMS* node) {
    LATHE_SIM_CALL(context,
                   for (auto& [own, work] : ready->steps) if (own == which) work = kernel_node(*node));
}
CUresult cuGraphLaunch(CUgraphExec ready, CUstream stream) {
    LATHE_SIM_CALL(context, {
        break_capture(*valid(stream));
        for (const auto& [node, work] : ready->steps) enqueue(stream, work);
        enqueue(stream, [kept = ready->user_objects] {});
    });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
    LATHE_SIM_CALL(initialisation, std::swap(*mode, capture_mode));
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    LATHE_SIM_CALL(context, {
        static cuuint64_t captures = 0;
        CUstream stream = valid(handle);
        require(mode == CU_STREAM_CAPTURE_MODE_GLOBAL && !stream->capture &&
                stream != &primary().legacy_stream);
        stream->capture = counted(new CUgraph_st);
        stream->capture_id = ++captures;
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
    LATHE_SIM_CALL(context, {
        CUstream stream = valid(handle);
        *graph = std::exchange(stream->capture, nullptr);
        require(*graph);
        if (!std::exchange(stream->capture_is_broken, false)) return;
        delete std::exchange(*graph, nullptr);
        --primary().objects;
        require(false, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    });
}

extern "C" CUresult cuStreamGetCaptureInfo(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id) {
    LATHE_SIM_CALL(context, capture_info(stream, status, id));
}

extern "C" CUresult cuStreamGetCaptureInfo_v2(CUstream stream, CUstreamCaptureStatus* status, cuuint64_t* id,
                                              CUgraph* graph, const CUgraphNode** last, std::size_t* count) {
    LATHE_SIM_CALL(context, {
        require(!last && !count);
        *graph = capture_info(stream, status, id)->capture;
    });
}

CUresult cuUserObjectCreate(CUuserObject* made, void* pointer, CUhostFn destroy, unsigned references,
                            unsigned flags) {
    LATHE_SIM_CALL(context, {
        require(references == 1 && flags == CU_USER_OBJECT_NO_DESTRUCTOR_SYNC);
        *made = new CUuserObject_st{{pointer, destroy}};
    });
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned references, unsigned flags) {
    LATHE_SIM_CALL(context, {
        require(references == 1 && flags == CU_GRAPH_USER_OBJECT_MOVE);
        graph->user_objects.push_back(object->object);
        delete object;
    });
}
