// What the algorithms' templates share, and need not repeat in each program.
#include "runtime/algorithms.hpp"

#include "runtime/copies.hpp"
#include "runtime/launch.hpp"
#include "runtime/tape_state.hpp"
#include "trace/formulas.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lathe::detail {
namespace {

AnyKernel trace_kernel(const Recipe& recipe, std::span<const Argument> arguments, Walk* walk, Body body) {
    std::vector<ParameterInfo> parameters;
    std::vector<std::string> names;
    for (const Argument& argument : arguments) {
        const char* name = walk ? walk->name_of(names.size()) : nullptr;
        names.push_back(name ? name : fmt::format("operand{}", names.size()));
        parameters.push_back(
            {argument.kind, *argument.type, argument.region ? argument.region->rank : 0, argument.writable});
    }
    const auto whole_body = [&] {
        if (walk) walk->begin_trace();
        body();
    };
    return AnyKernel{trace::kernel(fmt::format("{}({})", recipe.name, fmt::join(names, ", ")), recipe.options,
                                   parameters, whole_body, Where::current())};
}

template <Shape S>
void run_in(const S& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
            std::span<const Argument> own, Reading* reading, Body body) {
    KernelKey key{number, recipe.formula ? serial_of(*recipe.formula->traced()) : 0};
    key.append(recipe.policy.begin(), recipe.policy.end());
    llvm::SmallVector<Argument, 16> arguments(own.begin(), own.end());
    std::optional<Walk> walk;
    if (reading) {
        reading->walk = &walk.emplace(reading->source, std::span<const Leaf>{});
        const int rank = walk->shape().rank;
        const int axis = reading->axis;
        // Where the groups could join too, one coordinate is the shorter way.
        AxisGroups groups = collapse(walk->layouts(), axis < 0 ? AxisGroups{0, 0, rank}
                                                               : AxisGroups{axis, 1, rank - axis - 1});
        if (axis >= 0 && is_one_row(walk->layouts()))
            groups = collapse(walk->layouts(), {0, 0, walk->shape().rank});
        walk->settle(groups, arguments, key);
    }
    if (const TapeState* tape = tape_on(*device.state()); tape && !recipe.has_adjoint)
        tape->require_constants(arguments, recipe.name);
    const AnyKernel kernel = kept_kernel(device, recipe, key, arguments, walk ? &*walk : nullptr, body);
    submit(device.state(), default_destination(*device.state()), call_of(kernel, shape, arguments));
}

} // namespace

AnyKernel kept_kernel(const Device& device, const Recipe& recipe, const KernelKey& key,
                      std::span<const Argument> arguments, Walk* walk, Body body) {
    DeviceState& state = *device.state();
    std::optional<AnyKernel> other; // It is unloaded after the lock is let go.
    {
        const DeviceState::Lock lock{state};
        other = state.kept_kernels.find(key);
    }
    if (other) return *other;
    const AnyKernel kernel = trace_kernel(recipe, arguments, walk, body);
    kernel.state().keeps_devices_open = false;
    const DeviceState::Lock lock{state};
    other = state.kept_kernels.add(key, kernel);
    return kernel;
}

void run_kept(const Range& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
              std::span<const Argument> arguments, Reading* reading, Body body) {
    run_in(shape, device, number, recipe, arguments, reading, body);
}

void run_kept(const Grid& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
              std::span<const Argument> arguments, Reading* reading, Body body) {
    run_in(shape, device, number, recipe, arguments, reading, body);
}

void run_kept(const Tiles& shape, const Device& device, std::uint64_t number, const Recipe& recipe,
              std::span<const Argument> arguments, Reading* reading, Body body) {
    run_in(shape, device, number, recipe, arguments, reading, body);
}

void assign(const char* algorithm, Source source, std::span<const Leaf> outputs) {
    for (std::size_t n = 0; n < outputs.size(); ++n) {
        const Region& out = outputs[n].region;
        require_same_shape("the outputs of an expression", outputs[0].region, out);
        source.broadcast_to(out);
        for (const Leaf& earlier : outputs.first(n))
            if (overlap(earlier.region, out)) throw Error("two outputs of one expression overlap");
    }
    for (const Leaf& output : outputs) source.keep_apart_from(output.region, true);
    const Device device = source.device();
    spread_for_tape(source);
    with_elementwise_call(algorithm, source, outputs, [&](const Call& call) {
        submit(device.state(), default_destination(*device.state()), call);
    });
}

Region allocate_result(const Device& device, const TypeInfo& type, const char* call) {
    stream_to_wait_on(*device.state(), call);
    const MemoryKind kind =
        device.state()->fits_mailbox(type.size) ? MemoryKind::mailbox : MemoryKind::device;
    return {{1, {1}, {Footprint{type.size, type.alignment}.width()}},
            std::make_shared<Allocation>(device.state(), type.size, kind),
            0,
            &type};
}

std::optional<Arrivals> arrivals_on(const Device& device) {
    static std::atomic<std::uint64_t> launches = 0;
    DeviceState& state = *device.state();
    const auto [stream, graph] = default_destination(state);
    if (graph || DeviceState::Lock{state}.capture_of(stream)) return {};
    const TypeInfo& type = ElementTraits<std::uint64_t>::info;
    // The floor is taken once the counter is ours, so each counter sees rising floors.
    Region counter{{1, {1}, {1}},
                   std::make_shared<Allocation>(device.state(), type.size, MemoryKind::counter),
                   0,
                   &type};
    return Arrivals{std::move(counter), ++launches * Arrivals::most};
}

Region allocate_with(const Layout<Index>& shape, const Device& device, const TypeInfo& type) {
    const llvm::SmallVector<Size, max_rank> extents(shape.extents.begin(),
                                                    shape.extents.begin() + shape.rank);
    return region::allocate(device, type, extents);
}

Region allocate_without(const Region& shape, int axis, const TypeInfo& type) {
    region::extent(shape, axis);
    return allocate_with(without_axis<Index>(shape, axis), region::device(shape), type);
}

Region with_axis_last(const Region& region, int axis) {
    region::extent(region, axis);
    Layout<Index> layout = region;
    move_axis(Layouts{&layout}, axis, layout.rank - 1);
    return with_layout(region, layout);
}

bool is_one_row(const Region& region) {
    Layout<Index> layout = region;
    return region.is_dense || is_one_row(Layouts{&layout});
}

void require_same_device(const Region& a, const Region& b) {
    if (&device_of(a) != &device_of(b))
        throw LaunchError(
            fmt::format("an algorithm's buffers must be on one device, but these are on {} and {}",
                        device_of(a).info.id, device_of(b).info.id));
}

bool overlap(const Region& a, const Region& b) {
    require_same_device(a, b);
    return share_memory(a, b);
}

Region apart_from(const Region& in, const Region& out) { return overlap(in, out) ? dense_copy_of(in) : in; }

void require_apart_and_alike(const char* what, std::span<const Region> outputs) {
    for (std::size_t n = 0; n < outputs.size(); ++n)
        for (const Region& earlier : outputs.first(n)) {
            require_same_shape(what, earlier, outputs[n]);
            if (overlap(earlier, outputs[n])) throw Error(fmt::format("two of {} overlap", what));
        }
}

void require_same_shape(const char* operation, const Region& a, const Region& b) {
    if (!same_extents(a, b))
        throw Error(fmt::format("the sizes in {} differ: {} and {}", operation, shape_of(a), shape_of(b)));
}

} // namespace lathe::detail
