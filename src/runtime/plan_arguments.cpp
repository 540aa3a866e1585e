// Checks a launch's arguments against the kernel's parameters.
#include "runtime/plan.hpp"

#include "model/numbers.hpp"
#include "runtime/regions.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <cstring>

namespace lathe::detail {
namespace {

/// Below 4 GiB, with room for a driver to round it up.
constexpr std::size_t small_allocation = (std::size_t{4} << 30) - (std::size_t{16} << 20);

std::string describe(ParameterKind kind, std::string_view type, int rank) {
    if (kind == ParameterKind::span) return fmt::format("a buffer of {} of rank {}", type, rank);
    return fmt::format("{} of {}", kind == ParameterKind::pipe ? "a pipe" : "a value", type);
}

[[noreturn]] void refuse_type(const Plan& plan, const Parameter& parameter, const Argument& argument) {
    plan.refuse(fmt::format(
        "argument '{}' must be {}, not {}{}", parameter.name,
        describe(parameter.kind, parameter.type.name, parameter.rank),
        describe(argument.kind, argument.type->name, argument.region ? argument.region->rank : 0),
        parameter.type.name == argument.type->name && parameter.type.layout != argument.type->layout
            ? ", another struct of that name"
            : ""));
}

bool same_type(const ElementType& expected, const TypeInfo& given) {
    if (expected.aggregate != given.aggregate) return false;
    return given.aggregate
               ? expected.size == given.size && expected.layout == given.layout && expected.name == given.name
               : expected.scalar == given.scalar;
}

Plan::Bound bind_memory(const Plan& plan, const DeviceState& device, const Parameter& parameter,
                        const Argument& argument) {
    const bool is_span = parameter.kind == ParameterKind::span;
    if (argument.kind != parameter.kind || !same_type(parameter.type, *argument.type) ||
        (is_span && argument.region->rank != parameter.rank))
        refuse_type(plan, parameter, argument);
    const Region& region = *argument.region;
    if (argument.gradient)
        plan.refuse(
            fmt::format("argument '{}' is a WithGradient, which only its adjoint takes", parameter.name));
    if (!region.allocation) plan.refuse(fmt::format("argument '{}' was moved from", parameter.name));
    if (region.allocation->device.get() != &device)
        plan.refuse(fmt::format("argument '{}' is on {}, but the launch is on {}", parameter.name,
                                region.allocation->device->info.id, device.info.id));
    if ((parameter.writable || !is_span) && !argument.writable)
        plan.refuse(fmt::format("argument '{}' is const, but the kernel may write it", parameter.name));
    if (parameter.writable && region.repeats)
        plan.refuse(fmt::format(
            "argument '{}' repeats its elements, as a broadcast view does, so it cannot be written",
            parameter.name));
    return {.region = &region};
}

/// Zero and one decide how a target loads, and along the last axis so do other short steps. The rest vary too
/// much to compile for.
KnownLayout known_layout(const Region& region) {
    constexpr Index longest_known_step = 4;
    KnownLayout known{.is_strided = true};
    for (int axis = 0; axis < region.rank; ++axis) {
        const Index stride = region.extents[axis] > 1 ? region.strides[axis] : 0;
        const Index longest = axis + 1 == region.rank ? longest_known_step * footprint_of(region).width() : 1;
        const bool is_known = std::abs(stride) <= std::min<Index>(longest, INT8_MAX);
        known.strides[axis] = is_known ? static_cast<std::int8_t>(stride) : KnownLayout::any_stride;
    }
    return known;
}

void note_strides(Plan& plan, std::size_t parameter, const Region& region, const Access& access) {
    Variant& variant = plan.variant;
    variant.layouts.resize(plan.signature->parameters.size());
    variant.layouts[parameter] = known_layout(region);
    variant.narrow &= static_cast<Index>((access.end - access.begin) / region.type->size) < narrow_limit;
    // Short addresses count upwards from the argument's.
    variant.small_allocations &= access.begin == address_of(region);
}

} // namespace

void Plan::refuse(std::string_view problem) const {
    throw LaunchError(fmt::format("cannot launch kernel '{}': {}", signature->name, problem));
}

Plan::Bound bind_value(const Plan& plan, const Parameter& parameter, const Argument& argument) {
    const TypeInfo& type = *argument.type;
    if (argument.kind != ParameterKind::value) refuse_type(plan, parameter, argument);
    if (type.aggregate || parameter.type.aggregate) {
        if (!same_type(parameter.type, type)) refuse_type(plan, parameter, argument);
        return {.aggregate = argument.value};
    }
    if (is_floating(type.scalar) && !is_floating(parameter.type.scalar))
        refuse_type(plan, parameter, argument);
    Number number{type.scalar, 0};
    std::memcpy(&number.bits, argument.value, type.size);
    const std::optional<Number> fitted = fit(number, parameter.type.scalar);
    if (!fitted)
        plan.refuse(fmt::format("argument '{}' is {}, which does not fit in {}", parameter.name,
                                to_string(number), parameter.type.name));
    return {.scalar = fitted->bits};
}

void bind_arguments(Plan& plan, const DeviceState& device, std::span<const Argument> arguments) {
    const std::vector<Parameter>& parameters = plan.signature->parameters;
    if (arguments.size() != parameters.size())
        plan.refuse(
            fmt::format("it takes {} arguments, but {} were given", parameters.size(), arguments.size()));
    Variant& variant = plan.variant;
    variant.narrow = variant.distinct = variant.aligned = variant.none_empty = true;
    variant.small_allocations = device.limits.has_short_addresses;
    variant.constants.clear();
    variant.layouts.clear();
    plan.bound.clear();
    plan.accesses.clear();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
        const Parameter& parameter = parameters[i];
        if (parameter.kind == ParameterKind::value || parameter.kind == ParameterKind::constant) {
            plan.bound.push_back(bind_value(plan, parameter, arguments[i]));
            if (parameter.kind == ParameterKind::constant)
                variant.constants.push_back(plan.bound.back().scalar);
            continue;
        }
        const Region& region =
            *plan.bound.emplace_back(bind_memory(plan, device, parameter, arguments[i])).region;
        const Access access = access_to(region, parameter.writable || parameter.kind == ParameterKind::pipe);
        for (std::size_t j = 0, earlier = 0; j < i; ++j) {
            if (!plan.bound[j].region || !access.overlaps(plan.accesses[earlier++])) continue;
            if (parameter.kind == ParameterKind::pipe && parameter.writable != parameters[j].writable)
                plan.refuse(
                    fmt::format("'{}' and '{}' are the two ends of one pipe, and a launch holds only one",
                                parameters[j].name, parameter.name));
            if (parameter.writable || parameters[j].writable)
                variant.distinct = variant.distinct && !share_memory(region, *plan.bound[j].region);
        }
        plan.accesses.push_back(access);
        if (!region.is_dense) note_strides(plan, i, region, access);
        variant.aligned &= argument_address(region) % 16 == 0;
        // How much memory the application allocated around its own is not known.
        variant.small_allocations &= region.allocation->kind != MemoryKind::foreign &&
                                     region.allocation->block.bytes < small_allocation;
        Index largest = region.size();
        variant.none_empty &= largest > 0;
        for (int d = 0; d < region.rank; ++d) largest = std::max(largest, region.extents[d]);
        variant.narrow &= largest < narrow_limit;
    }
}

void require_atomic_memory(const Plan& plan, DeviceState& device, const Program& program) {
    for (const int parameter : program.atomic_parameters) {
        const Region& region = *plan.bound[parameter].region;
        if (region.allocation->kind == MemoryKind::device || region.size() == 0) continue;
        if (!DeviceState::Lock{device}->has_atomics_at(address_of(region)))
            plan.refuse(fmt::format("it does atomics on '{}', which is in memory where {} has none, such as "
                                    "the host's; pass a Buffer",
                                    plan.signature->parameters[parameter].name, device.info.id));
    }
}

} // namespace lathe::detail
