// Chooses how many replicas a gradient gets, and sums them.
#include "runtime/replicas.hpp"

#include "runtime/gradient_sums.hpp"
#include "runtime/regions.hpp"

#include <bit>

namespace lathe::detail {
namespace {

Scalars floats_in(const Region& region) { return region.type->scalars & floating_scalars; }

/// The elements that would fit between its ends.
Index reach_in_elements(const Region& region) {
    const Access reach = access_to(region, false);
    return divide_up(static_cast<Index>(reach.end - reach.begin), region.type->size);
}

/// How many of the launch's work-items there are for each element.
double readers_of(const Call& call, const Region& value) {
    double items = 1;
    for (std::size_t d = 0; d < 3; ++d) {
        items *= static_cast<double>(call.count.values[d]);
        if (call.is_grid && call.group_size) items *= static_cast<double>(call.group_size->values[d]);
    }
    return items / static_cast<double>(reach_in_elements(value));
}

/// What a replica should take before another is worth clearing and summing.
constexpr double readers_of_a_replica = 1024;

} // namespace

// A replica lies as its gradient does, from the first element upwards.
void ask_for_replicas(AdjointRequest::Wanted& wanted, const Call& call, const Region& value) {
    constexpr double adds_to_repay = 4;
    constexpr double typical_trips = 256;
    const DeviceState& device = device_of(value);
    if (value.size() == 0 || !std::has_single_bit(floats_in(value))) return;
    if (!value.is_dense && (value.type->aggregate || access_to(value, false).begin != address_of(value)))
        return;
    const double readers = readers_of(call, value);
    const double needed = adds_to_repay * device.info.units;
    const bool is_short = floats_in(value) == only(Scalar::f16) || floats_in(value) == only(Scalar::bf16);
    wanted.is_for_threads = device.in_process() && readers * typical_trips >= needed;
    if (is_short || readers >= (device.in_process() ? needed : 2 * readers_of_a_replica))
        wanted.replicas = Replicas::always;
    else if (wanted.is_for_threads)
        wanted.replicas = Replicas::for_loops;
}

Region as_only_replica(const Region& gradient) {
    const Index width = footprint_of(gradient).width();
    const Index count = reach_in_elements(gradient);
    return {{3, {1, 1, count}, {count * width, count * width, width}},
            gradient.allocation,
            gradient.offset,
            gradient.type};
}

// Rows share no cache line. A chunk of the CPU's lanes adds as one.
ReplicaSet::ReplicaSet(const Call& call, const Region& gradient, bool is_for_threads, bool is_wide)
    : gradient_{gradient}, is_wide_{is_wide} {
    constexpr double most_for_a_thread = 4096;
    constexpr Index lanes = 32;
    const Index threads = is_for_threads ? device_of(gradient).info.units : 1;
    const double wanted = readers_of(call, gradient) / readers_of_a_replica /
                          static_cast<double>(is_for_threads ? lanes * threads : 1);
    const auto each =
        static_cast<Index>(std::bit_floor(static_cast<unsigned>(std::clamp(wanted, 1.0, most_for_a_thread))));
    const Index columns = divide_up(reach_in_elements(gradient), lanes) * lanes * (is_wide ? 2 : 1);
    replicas_ = allocate_with({3, {threads, each, columns}}, region::device(gradient), *gradient.type);
    region::zero(replicas_);
}

void ReplicaSet::add_to_gradient() const {
    const TypeInfo& own = number_type_of(*gradient_.type);
    const TypeInfo& type = is_wide_ ? ElementTraits<float>::info : own;
    const Region numbers = row_of(replicas_, type);
    const Index rows = replicas_.extents[0] * replicas_.extents[1];
    const Region total =
        sum_of_rows(region::reshape(numbers, std::array<Size, 2>{rows, numbers.size() / rows}));
    // What a broadcast gradient repeats has been summed already.
    Layout<Index> layout = gradient_.is_dense ? row_of(gradient_, own) : gradient_;
    for (int axis = 0; axis < layout.rank; ++axis)
        if (layout.strides[axis] == 0) layout.extents[axis] = 1;
    add_gradient(with_layout(gradient_.is_dense ? row_of(gradient_, own) : gradient_, layout),
                 with_layout(total, layout));
}

} // namespace lathe::detail
