// Compares what saved code needs with what a device offers.
#include "saved/choose.hpp"

#include "model/numbers.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

namespace lathe::detail {

std::vector<Variant> saved_variants() {
    return {{.gated = true},
            {.narrow = true, .distinct = true, .aligned = true, .gated = true},
            {.rank = 1, .narrow = true, .distinct = true, .aligned = true, .gated = true}};
}

void reduce_to_saved(const TracedKernel& kernel, Variant& variant) {
    for (std::size_t n = 0; const Parameter& parameter : kernel.signature.parameters) {
        if (parameter.kind != ParameterKind::constant) continue;
        if (variant.constants[n] != kernel.saved_constants[n])
            throw LaunchError(
                fmt::format("cannot launch kernel '{}': it was saved with the Constant '{}' as {}, not {}",
                            kernel.signature.name, parameter.name,
                            to_string({parameter.type.scalar, kernel.saved_constants[n]}),
                            to_string({parameter.type.scalar, variant.constants[n]})));
        ++n;
    }
    if (!variant.layouts.empty() || variant.has_origin)
        throw LaunchError(
            fmt::format("cannot launch kernel '{}': it was saved, and takes no strided view or origin",
                        kernel.signature.name));
    const bool tuned = variant.narrow && variant.distinct && variant.aligned;
    variant.narrow = variant.distinct = variant.aligned = tuned;
    variant.rank = tuned && variant.rank == 1 ? 1 : 3;
    variant.group_size = {};
    variant.whole_groups = false;
    variant.free_groups = false;
    variant.none_empty = false;
    variant.small_allocations = false;
}

const SavedCode& choose_saved(const TracedKernel& kernel, const Variant& variant, const Generator& generator,
                              const DeviceInfo& device) {
    const auto merit = [](const SavedCode& code) { return std::tuple(code.level, code.tuned, -code.rank); };
    const SavedCode* best = nullptr;
    std::set<std::string> held;
    for (const SavedCode& code : kernel.saved) {
        // The vendor and the C library in a triple's name vary between builds of LLVM.
        const bool same_kind =
            generator.triple().starts_with(code.triple.substr(0, code.triple.find('-') + 1));
        const auto lacking = std::ranges::find_if(
            code.needs, [&](const std::string& need) { return !generator.offers(need); });
        if (!same_kind)
            held.insert(code.target);
        else if (lacking != code.needs.end())
            held.insert(fmt::format("{} (which needs {})", code.target, *lacking));
        else if ((variant.narrow || !code.tuned) && variant.rank <= code.rank &&
                 (!best || merit(code) > merit(*best)))
            best = &code;
    }
    if (best) return *best;
    throw CompileError(
        fmt::format("kernel '{}' was saved for {}, so it cannot run on {} ({}); save it for that target too",
                    kernel.signature.name, fmt::join(held, " and "), device.id, device.name));
}

} // namespace lathe::detail
