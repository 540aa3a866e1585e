// From the call of an adjoint to the call of the kernel that it is traced as.
#pragma once

#include "model/adjoint.hpp"
#include "support/fork_and_exit.hpp"

#include <lathe/runtime/call.hpp>

#include <llvm/ADT/STLFunctionalExtras.h>

#include <map>
#include <optional>

namespace lathe::detail {

struct AdjointKernel {
    AnyKernel kernel;
    std::vector<ParameterUse> uses;
    AdjointRequest request;
};

/// The adjoints of one kernel, each of which is traced once.
class Adjoints {
public:
    /// They must not outlive the kernel, which keeps them.
    const AdjointKernel& find(const KernelState& primal, const AdjointRequest& request);
    const std::vector<bool>& written_by(const KernelState& primal);

private:
    std::mutex& mutex_ = fork_safe_mutex();
    std::map<AdjointRequest, AdjointKernel> kernels_;
    std::optional<std::vector<bool>> written_;
};

/// For a call whose arguments have their gradients. It refuses arguments that overlap where that would give a
/// wrong derivative.
const AdjointKernel& adjoint_for(const Call& call);

/// The elements in new memory, under the same layout.
Region copy_with_layout(const Region& region);

/// Gives `use` the call, with its gradients as arguments of their own.
void with_adjoint_call(const Call& call, llvm::function_ref<void(const Call&)> use);

} // namespace lathe::detail
