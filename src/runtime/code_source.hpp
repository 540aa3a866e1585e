// Where a kernel's code comes from: its trace, or the file that it was loaded from.
#pragma once

#include "drivers/driver.hpp"

namespace lathe::detail {

struct Plan;

/// Immutable, and safe to call from many threads.
class CodeSource {
public:
    explicit CodeSource(std::shared_ptr<const TracedKernel> of) : kernel{std::move(of)} {}
    virtual ~CodeSource() = default;

    /// Leaves in the plan's variant only what the source can have code for. Refuses the launch, with a
    /// `LaunchError`, if it can have none.
    virtual void fit(Plan& plan) const = 0;
    /// Whether a variant can have `fixed` arguments.
    [[nodiscard]] virtual bool can_fix_arguments() const = 0;

    /// The entry and the argument table of `code`, at little cost, for loading what a driver once made of it.
    [[nodiscard]] virtual Code outline(const Driver& driver, const Variant& variant) const = 0;
    /// Gives code for a variant that it has fitted, or throws a `CompileError`.
    [[nodiscard]] virtual Code code(const Driver& driver, const Variant& variant) const = 0;
    /// Whatever decides its code and is not in `kernel`, for the keys of caches.
    [[nodiscard]] virtual std::string identity() const = 0;

    /// `kernel`, for a generator. If that has no module, it throws a `CompileError` that ends with `so`.
    [[nodiscard]] virtual const TracedKernel& with_module(std::string_view so) const = 0;

    const std::shared_ptr<const TracedKernel> kernel;
};

/// Generates each variant from the kernel's module.
std::shared_ptr<const CodeSource> traced_source(std::shared_ptr<const TracedKernel> kernel);

/// Runs the generator, and writes its results to the folder that LATHE_DUMP names, if there is one.
Code generate(const Generator& generator, const TracedKernel& kernel, const Variant& variant,
              bool keep_llvm_ir);

} // namespace lathe::detail
