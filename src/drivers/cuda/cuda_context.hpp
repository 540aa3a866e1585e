// Calls in a CUDA context, and the objects that the driver's parts share.
#pragma once

#include "drivers/cuda/cuda_api.hpp"
#include "drivers/driver.hpp"

#include <llvm/ADT/SmallVector.h>

namespace lathe::detail::cuda {

#define LATHE_CUDA(function, ...) Api::get().check(Api::get().function(__VA_ARGS__), #function)

/// Makes a context current for a while, and then restores the caller's own.
class Current {
public:
    explicit Current(CUctx_st* context) {
        api_.check(api_.cuCtxPushCurrent_v2(context), "cuCtxPushCurrent_v2");
    }
    ~Current() {
        CUctx_st* ours = nullptr;
        api_.cuCtxPopCurrent_v2(&ours);
    }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;

private:
    const Api& api_ = Api::get();
};

/// The same, for a call that allocates, frees or waits. While the application captures any stream, CUDA
/// refuses those and breaks the capture, unless the thread says that they have nothing to do with it.
class BesideCaptures {
public:
    explicit BesideCaptures(CUctx_st* context) : current_{context} {
        Api::get().cuThreadExchangeStreamCaptureMode(&mode_);
    }
    ~BesideCaptures() { Api::get().cuThreadExchangeStreamCaptureMode(&mode_); }
    BesideCaptures(const BesideCaptures&) = delete;
    BesideCaptures& operator=(const BesideCaptures&) = delete;

private:
    Current current_;
    int mode_ = capture_relaxed;
};

/// For a destructor, which may run after the driver has shut down, and has no one to tell.
template <std::invocable<const Api&> Release>
void release_in(CUctx_st* context, Release release) noexcept {
    try {
        const BesideCaptures current(context);
        release(Api::get());
    } catch (const std::exception&) { // NOLINT(bugprone-empty-catch)
    }
}

/// A handle that is destroyed in its context.
template <class Handle>
    requires std::is_pointer_v<Handle>
class InContext {
public:
    InContext(CUctx_st* owner, Result (*destroy)(Handle)) : context{owner}, destroy_{destroy} {}
    ~InContext() {
        if (handle) release_in(context, [&](const Api&) { destroy_(handle); });
    }
    InContext(const InContext&) = delete;
    InContext& operator=(const InContext&) = delete;

    CUctx_st* const context;
    Handle handle = nullptr;

private:
    Result (*destroy_)(Handle);
};

struct CudaProgram final : Program {
    explicit CudaProgram(CUctx_st* context) : module{context, Api::get().cuModuleUnload} {}

    [[nodiscard]] Index max_group_size() const override { return max_threads; }
    void describe(Resources& resources, int group_size, std::size_t shared_block_bytes) const override;

    /// Calls `use` with a launch's `kernelParams` and `extra`, of which one is null.
    void with_arguments(const std::byte* arguments, const std::invocable<void**, void**> auto& use) {
        auto* bytes = const_cast<std::byte*>(arguments);
        if (argument_offsets.empty()) {
            std::array<void*, 5> extra{reinterpret_cast<void*>(launch_buffer_pointer), bytes,
                                       reinterpret_cast<void*>(launch_buffer_size), &argument_bytes, nullptr};
            return use(nullptr, extra.data());
        }
        llvm::SmallVector<void*, 64> each;
        for (const std::size_t offset : argument_offsets) each.push_back(bytes + offset);
        use(each.data(), nullptr);
    }

    InContext<CUmod_st*> module;
    CUfunc_st* function = nullptr;
    int max_threads = 0;
    int threads_per_unit = 0;
    std::size_t argument_bytes = 0;
    std::vector<std::size_t> argument_offsets; ///< Only if the driver must lay the arguments out itself.
};

/// Whether the current context's kernels can use the address.
bool is_reached(DeviceAddress address);
/// Registers the host's memory, unless it is registered already.
Mapping map_host_memory(CUctx_st* context, DeviceAddress address, std::size_t bytes, bool writable);

std::unique_ptr<Queue> make_queue(CUctx_st* context, std::optional<void*> adopted);

/// Null before CUDA 12.0.
std::shared_ptr<Recording> record_graph(CUctx_st* context, std::span<const Command> commands);

} // namespace lathe::detail::cuda
