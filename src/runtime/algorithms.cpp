// What the algorithms' templates share, and need not repeat in each program.
#include "runtime/copies.hpp"
#include "runtime/kernel_state.hpp"

#include <lathe/algorithms/run.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lathe::detail {

std::uint64_t new_recipe_number() {
    static std::atomic<std::uint64_t> next = 0;
    return next++;
}

std::string declaration_of(const Recipe& recipe, std::size_t parameters) {
    std::vector<std::string> names;
    names.reserve(parameters);
    for (std::size_t i = 0; i < parameters; ++i)
        names.push_back(i < recipe.first_names.size() && recipe.first_names[i] ? recipe.first_names[i]
                                                                               : fmt::format("operand{}", i));
    return fmt::format("{}({})", recipe.name, fmt::join(names, ", "));
}

const AnyKernel* kept_kernel(const Device& device, std::uint64_t recipe, Index variant,
                             const AnyKernel* offered) {
    DeviceState& state = *device.state();
    const DeviceState::Lock lock{state};
    if (const auto found = state.kept_kernels.find({recipe, variant}); found != state.kept_kernels.end())
        return &found->second;
    if (!offered) return nullptr;
    offered->state().keeps_devices_open = false;
    return &state.kept_kernels.emplace(std::pair{recipe, variant}, *offered).first->second;
}

Region allocate_result(const Device& device, const TypeInfo& type) {
    const MemoryKind kind =
        device.state()->fits_mailbox(type.size) ? MemoryKind::mailbox : MemoryKind::device;
    return {std::make_shared<Allocation>(device.state(), type.size, kind), 0, &type, 1, {1}};
}

Overlap overlap(const Region& a, const Region& b) {
    if (&device_of(a) != &device_of(b))
        throw LaunchError(
            fmt::format("an algorithm's buffers must be on one device, but these are on {} and {}",
                        device_of(a).info.id, device_of(b).info.id));
    if (a.size() == 0 || b.size() == 0 || !access_to(a, true).overlaps(access_to(b, true)))
        return Overlap::none;
    return access_to(a, true) == access_to(b, true) && a.type->size == b.type->size ? Overlap::exact
                                                                                    : Overlap::partial;
}

void require_same_shape(const char* operation, const Region& a, const Region& b) {
    if (a.rank != b.rank || !std::equal(a.extents.begin(), a.extents.begin() + a.rank, b.extents.begin()))
        throw Error(fmt::format("the sizes in {} differ: {} and {}", operation, shape_of(a), shape_of(b)));
}

} // namespace lathe::detail
