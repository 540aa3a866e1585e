// A traced kernel whose parameter types are known only at run time.
#pragma once

#include <lathe/argument_info.hpp>
#include <lathe/export.hpp>
#include <lathe/options.hpp>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace lathe {

namespace detail {
struct TracedKernel;
class CodeSource;
class KernelState;
} // namespace detail

/// A cheap shared handle. Every `Kernel` is one; its launches are checked at run time.
class LATHE_API AnyKernel {
public:
    explicit AnyKernel(std::shared_ptr<const detail::TracedKernel> traced);
    explicit AnyKernel(std::shared_ptr<const detail::CodeSource> source);

    // There is no move, so a handle is never empty.
    AnyKernel(const AnyKernel&) = default;
    AnyKernel& operator=(const AnyKernel&) = default;

    [[nodiscard]] const std::string& name() const;
    [[nodiscard]] const Options& options() const;

    /// One row for each lowered parameter, laid out for an LLVM target triple.
    [[nodiscard]] std::vector<ArgumentInfo> arguments(std::string_view triple) const;

    [[nodiscard]] detail::KernelState& state() const { return *state_; }

private:
    std::shared_ptr<detail::KernelState> state_;
};

} // namespace lathe
