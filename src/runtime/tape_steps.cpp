// The steps that a tape records, each with its adjoint.
#include "runtime/tape_state.hpp"

#include "runtime/algorithms.hpp"
#include "runtime/gradient_sums.hpp"
#include "runtime/launch.hpp"

#include <fmt/format.h>
#include <llvm/ADT/STLExtras.h>
#include <llvm/ADT/SmallPtrSet.h>

namespace lathe::detail {
namespace {

bool has_floats(const TypeInfo& type) { return (type.scalars & floating_scalars) != 0; }

} // namespace

/// A call that owns its parts.
struct TapeState::Launch {
    struct Part {
        Argument argument;
        std::shared_ptr<void> value = {};
        Held held = {};
        std::shared_ptr<Kept> kept = {};
        bool has_gradient = false;
    };
    AnyKernel kernel;
    Size3 count;
    std::optional<Size3> group_size;
    std::optional<Size3> origin;
    bool is_grid;
    std::vector<Part> parts = {};
};

void TapeState::require_constants(std::span<const Argument> arguments, const char* algorithm) const {
    for (const Argument& argument : arguments)
        if (argument.region && reads_tracked(*argument.region))
            throw Error(fmt::format("a Tape cannot differentiate the algorithm '{}'. It takes launches, "
                                    "expressions, copies, matmul, "
                                    "and sums along an Axis or all_axes; call anything else in as_constants",
                                    algorithm));
}

void TapeState::launch(const Call& call, Destination destination, llvm::function_ref<void()> run) {
    const TapeScope unrecorded(nullptr);
    require_destination(destination);
    Plan plan;
    if (!prepare(plan, device, call)) return;
    KernelState& kernel = call.kernel.state();
    const std::vector<bool>& written = kernel.adjoints.written_by(kernel);
    bool has_gradients = false;
    for (const auto& [argument, writes] : llvm::zip(call.arguments, written)) {
        if (!argument.region) continue;
        has_gradients |= reads_tracked(*argument.region) || (writes && tracks(*argument.region));
    }
    if (has_gradients) add_launch(call, written);
    for (const auto& [argument, writes] : llvm::zip(call.arguments, written))
        if (writes) will_write(*argument.region);
    run();
}

void TapeState::add_launch(const Call& call, const std::vector<bool>& written) {
    // A gradient lies as its value does, so the values stand in for them.
    llvm::SmallVector<Argument, 16> arguments(call.arguments.begin(), call.arguments.end());
    llvm::SmallPtrSet<const Allocation*, 4> outputs;
    for (const auto& [argument, writes] : llvm::zip(arguments, written))
        if (writes && has_floats(*argument.type)) outputs.insert(argument.region->allocation.get());
    for (const auto& [argument, writes] : llvm::zip(arguments, written)) {
        if (!argument.region || !has_floats(*argument.type)) continue;
        if (constants > 0 && writes && tracks(*argument.region))
            throw Error(fmt::format(
                "in as_constants, kernel '{}' writes a buffer that the Tape follows; write to another",
                call.kernel.name()));
        if (outputs.contains(argument.region->allocation.get()) || reads_tracked(*argument.region))
            argument.gradient = argument.region;
    }
    const AdjointKernel& adjoint = adjoint_for(
        {call.kernel, call.count, call.group_size, call.is_grid, arguments, call.origin, &options_});

    // It has been traced all the same, to refuse a kernel that stores the bits of numbers.
    if (outputs.empty()) return;

    Launch launch{call.kernel, call.count, {}, {}, call.is_grid};
    if (call.group_size) launch.group_size = *call.group_size;
    if (call.origin) launch.origin = *call.origin;
    for (const auto& [argument, use] : llvm::zip(arguments, adjoint.uses)) {
        Launch::Part& part = launch.parts.emplace_back(Launch::Part{argument});
        part.has_gradient = argument.gradient != nullptr;
        if (argument.region) {
            part.held = part.has_gradient ? track(*argument.region) : hold(*argument.region);
            if (use.is_needed || is_gradient(*argument.region)) part.kept = keep(*argument.region);
        } else if (argument.cell && graph_) {
            part.value = *argument.cell;
        } else {
            const auto bytes =
                std::make_shared<std::string>(static_cast<const char*>(argument.value), argument.type->size);
            part.argument = {argument.kind, argument.type, bytes->data()};
            part.value = bytes;
        }
    }
    steps_.emplace_back([this, launch = std::move(launch)] { reverse(launch); });
}

void TapeState::reverse(const Launch& launch) {
    llvm::SmallVector<Region, 16> regions;
    regions.reserve(2 * launch.parts.size());
    llvm::SmallVector<Argument, 16> arguments;
    for (const Launch::Part& part : launch.parts) {
        Argument& argument = arguments.emplace_back(part.argument);
        if (argument.cell) argument.cell = &part.value;
        if (argument.region)
            argument.region = &regions.emplace_back(part.kept ? part.kept->value() : part.held.value());
        if (part.has_gradient) argument.gradient = &regions.emplace_back(gradient(part.held));
    }
    submit(device, default_destination(*device),
           {launch.kernel, launch.count, launch.group_size ? &*launch.group_size : nullptr, launch.is_grid,
            arguments, launch.origin ? &*launch.origin : nullptr, &options_});
}

void TapeState::copy(const Region& to, const Region& from, Destination destination) {
    require_destination(destination);
    if (!reads_tracked(from)) return replace(to);
    require_addable(*from.type);
    will_write(to);
    steps_.emplace_back([this, target = track(to), source = hold(from)] {
        add_gradient(gradient(source), gradient(target));
        clear_gradient(gradient(target));
    });
}

void TapeState::replace(const Region& region) {
    will_write(region);
    if (tracks(region))
        steps_.emplace_back([this, target = hold(region)] { clear_gradient(gradient(target)); });
}

void TapeState::sum(const Region& out, const Region& terms, int axis) {
    steps_.emplace_back([this, total = track(out), each = hold(terms), axis] {
        region::assign(gradient(each), axis < 0 ? gradient(total) : region::with_axis(gradient(total), axis));
    });
}

void TapeState::product(const Region& sums, const Region& a, const Region& b, Precision precision) {
    const std::array operands{a, b};
    for (const int side : {0, 1}) {
        if (!reads_tracked(operands[side])) continue;
        steps_.emplace_back([this, result = track(sums), own = hold(operands[side]),
                             other = keep(operands[1 - side]), side, precision] {
            // A seed can be past the range of `Half`. tf32 has that type's digits and `float`'s range.
            const Region factor = other->value();
            const bool is_half = factor.type->scalar == Scalar::f16;
            const bool is_bfloat = factor.type->scalar == Scalar::bf16;
            const Precision used = is_half ? Precision::tf32 : precision;
            const Region turned = with_last_axes_swapped(is_half ? widened_to_float(factor) : factor);
            const Region seed = is_bfloat ? rounded_to_bfloat(gradient(result)) : gradient(result);
            add_gradient(gradient(own),
                         side == 0 ? plain_product(used, seed, turned) : plain_product(used, turned, seed));
        });
    }
}

// The terms are never stored: only the adjoint of the expression that would give them is recorded.
void as_sum(const Source& source, const Leaf& out, int axis, Body fold) {
    TapeState* tape = tape_on(device_of(out.region));
    const auto is_tracked = [&](const Leaf& leaf) {
        return leaf.region.allocation && tape->tracks(leaf.region);
    };
    if (tape && tape->constants == 0 && has_floats(*out.region.type) &&
        std::ranges::any_of(source.leaves(), is_tracked)) {
        Source spread = source;
        spread_for_tape(spread);
        Leaf terms = out;
        terms.region = allocate_with(source.shape(), source.device(), *out.region.type);
        with_elementwise_call("expression", spread, {&terms, 1}, [&](const Call& call) {
            tape->launch(call, default_destination(*tape->device), [] {});
        });
        tape->sum(out.region, terms.region, axis);
    }
    const TapeScope unrecorded(nullptr);
    fold();
}

Region taped_product(Precision precision, ProductShape shape, const Region& a, const Region& b) {
    TapeState& tape = *tape_on(device_of(a));
    const TapeScope unrecorded(nullptr);
    const Region sums = plain_product(precision, a, b);
    tape.product(sums, a, b, precision);
    return region::reshape(sums, std::array<Size, 3>{shape.batches, shape.rows, shape.columns});
}

} // namespace lathe::detail
