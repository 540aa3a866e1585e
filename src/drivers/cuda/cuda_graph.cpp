// Commands as a CUDA graph, in which each node follows the last.
#include "drivers/cuda/cuda_context.hpp"

namespace lathe::detail::cuda {
namespace {

/// Calls `use` with the description of a dispatch.
template <std::invocable<const CUDA_KERNEL_NODE_PARAMS_v2_st*> Use>
void with_kernel_node(const Command& command, Use use) {
    auto& code = static_cast<CudaProgram&>(*command.program);
    code.with_arguments(command.arguments.data(), [&](void** each, void** extra) {
        const KernelNode node{code.function,
                              command.dispatch.groups,
                              command.dispatch.group_size,
                              static_cast<unsigned>(command.dispatch.shared_block_bytes),
                              each,
                              extra};
        use(reinterpret_cast<const CUDA_KERNEL_NODE_PARAMS_v2_st*>(&node));
    });
}

class CudaGraph final : public Recording {
public:
    CudaGraph(CUctx_st* context, std::span<const Command> commands) : context_{context} {
        const BesideCaptures current(context_);
        LATHE_CUDA(cuGraphCreate, &graph_.handle, 0);
        for (const Command& command : commands) nodes_.push_back(add(command));
        LATHE_CUDA(cuGraphInstantiateWithFlags, &ready_.handle, graph_.handle, 0);
    }

    void update(std::size_t index, const Command& command) override {
        const Current current(context_);
        with_kernel_node(command, [&](const auto* node) {
            LATHE_CUDA(cuGraphExecKernelNodeSetParams_v2, ready_.handle, nodes_[index], node);
        });
    }

    void replay(Queue& queue) override {
        const Current current(context_);
        LATHE_CUDA(cuGraphLaunch, ready_.handle, static_cast<CUstream_st*>(queue.share()));
    }

private:
    CUgraphNode_st* add(const Command& command) {
        CUgraphNode_st* added = nullptr;
        const std::size_t count = nodes_.empty() ? 0 : 1;
        CUgraphNode_st* const* last = count ? &nodes_.back() : nullptr;
        if (command.program) {
            with_kernel_node(command, [&](const auto* node) {
                LATHE_CUDA(cuGraphAddKernelNode_v2, &added, graph_.handle, last, count, node);
            });
        } else {
            const CopyNode node{{.address = command.from}, {.address = command.to}, command.bytes};
            LATHE_CUDA(cuGraphAddMemcpyNode, &added, graph_.handle, last, count,
                       reinterpret_cast<const CUDA_MEMCPY3D_st*>(&node), context_);
        }
        return added;
    }

    CUctx_st* context_;
    InContext<CUgraph_st*> graph_{context_, Api::get().cuGraphDestroy}; ///< An update names its nodes.
    InContext<CUgraphExec_st*> ready_{context_, Api::get().cuGraphExecDestroy};
    std::vector<CUgraphNode_st*> nodes_;
};

} // namespace

std::shared_ptr<Recording> record_graph(CUctx_st* context, std::span<const Command> commands) {
    if (!Api::get().cuGraphAddKernelNode_v2) return nullptr;
    return std::make_shared<CudaGraph>(context, commands);
}

} // namespace lathe::detail::cuda
