// The algorithms' kernels, which a device keeps so that each is traced once.
#pragma once

#include <lathe/any_kernel.hpp>

#include <llvm/ADT/SmallVector.h>

#include <algorithm>
#include <map>
#include <optional>

namespace lathe::detail {

/// All that decides what a kernel's trace would be.
using KernelKey = llvm::SmallVector<std::uint64_t, 32>;

/// It holds the latest. A lambda that reads a changing value makes a new kernel each time.
class KeptKernels {
public:
    std::optional<AnyKernel> find(const KernelKey& key) {
        const auto found = kernels_.find(key);
        if (found == kernels_.end()) return {};
        found->second.last_use = ++uses_;
        return found->second.kernel;
    }

    /// Gives the one that has made room, if any.
    std::optional<AnyKernel> add(const KernelKey& key, const AnyKernel& kernel) {
        constexpr std::size_t most_kernels = 512;
        kernels_.emplace(key, Kept{kernel, ++uses_});
        if (kernels_.size() <= most_kernels) return {};
        const auto oldest =
            std::ranges::min_element(kernels_, {}, [](const auto& entry) { return entry.second.last_use; });
        return kernels_.extract(oldest).mapped().kernel;
    }

    void clear() { kernels_.clear(); }

private:
    struct Kept {
        AnyKernel kernel;
        std::uint64_t last_use;
    };
    std::map<KernelKey, Kept> kernels_;
    std::uint64_t uses_ = 0;
};

} // namespace lathe::detail
