// Compiles a kernel for any launch, with no device.
#include "runtime/compile.hpp"
#include "runtime/plan.hpp"

#include <lathe/compile.hpp>
#include <lathe/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace lathe::detail {

Variant variant_for_any_launch(const AnyKernel& kernel, std::span<const Argument> constants) {
    const TracedKernel& traced = kernel.state().source->with_module("and cannot be compiled again");
    const Signature& signature = traced.signature;
    const auto expected = std::ranges::count(signature.parameters, ParameterKind::constant, &Parameter::kind);
    if (expected != std::ssize(constants))
        throw CompileError(
            fmt::format("kernel '{}' has {} Constant parameters, but compile was given {} values",
                        signature.name, expected, constants.size()));
    for (const LaunchArrays::Array& array : traced.launch_arrays.arrays)
        if (!array.shared && array.needs_launch)
            throw CompileError(
                fmt::format("kernel '{}' can be compiled only by a launch, which sizes {}; make its extents "
                            "depend on Constant parameters alone",
                            signature.name, traced.sites[array.site].subject));

    Plan plan{&signature};
    try {
        for (const Parameter& parameter : signature.parameters) {
            Plan::Bound& bound = plan.bound.emplace_back();
            if (parameter.kind != ParameterKind::constant) continue;
            bound = bind_value(plan, parameter, constants[plan.variant.constants.size()]);
            plan.variant.constants.push_back(bound.scalar);
        }
        size_arrays(plan, kernel.state(), nullptr);
    } catch (const LaunchError& error) {
        throw CompileError(error.what());
    }
    return plan.variant;
}

void require_no_tiles(const TracedKernel& kernel, const char* done) {
    if (!kernel.signature.tiles.empty())
        throw CompileError(
            fmt::format("kernel '{}' cannot be {}, since its tiles are compiled for the layouts that "
                        "each launch finds; the cache keeps that code",
                        kernel.signature.name, done));
}

Binary compile(const AnyKernel& kernel, const Target& target, std::span<const Argument> constants) {
    Code code =
        generate(target.generator(), *kernel.state().traced, variant_for_any_launch(kernel, constants), true);
    return {std::move(code.entry), std::move(code.bytes), std::move(code.llvm_ir), code.arguments.infos()};
}

} // namespace lathe::detail
