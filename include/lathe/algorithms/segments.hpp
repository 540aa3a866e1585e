// Sums of segments whose bounds are data.
//
// One segment may hold nearly all the elements. So the elements are cut into blocks, and a first launch sums
// those that lie wholly inside a segment. A segment then adds up its two ragged ends and its blocks, and each
// element is read once.
#pragma once

#include <lathe/algorithms/reduce.hpp>
#include <lathe/algorithms/search.hpp>
#include <lathe/dsl/collectives.hpp>
#include <lathe/dsl/debug.hpp>

namespace lathe {
namespace detail {

inline constexpr Index segment_block = 2048;

/// A subgroup of 32, or one work-item, that makes one sum.
struct Summers {
    int lanes;

    [[nodiscard]] Grid grid(const Device& device, Index sums) const {
        const int size = std::max(group_size_for(device, 0), lanes);
        return Grid{divide_up(sums * lanes, size), size};
    }

    [[nodiscard]] Value<Index> number() const {
        return lanes == 1 ? global_id() : group_id() * (local_size() / lanes) + subgroup_id();
    }
    [[nodiscard]] Value<Index> lane() const { return lanes == 1 ? Value<Index>{0} : lane_id(); }

    /// This lane's share of the terms from `begin` to `end`.
    template <Element T>
    void add(Var<T>& share, const Value<Index>& begin, const Value<Index>& end, const auto& term) const {
        for (auto row : range(begin, end, lanes))
            if_(row + lane() < end, [&] { share += term(row + lane()); });
    }

    template <Element T, Element Out>
    void store(const Var<T>& share, const Span<Out>& sums) const {
        Var<T> sum = share;
        if (lanes > 1) sum = stored_as<T>(subgroup_sum(share));
        if_(lane() == 0, [&] { sums[number()] = stored_as<Out>(sum); });
    }
};

template <Element T, std::integral Offset, Element Out>
void sum_segments(const Source& source, BufferView<const Offset> offsets, BufferView<Out> out) {
    const Device device = source.device();
    const auto segments = static_cast<Index>(out.size());
    const int widest = device.info().capabilities.has(Capability::subgroups_32) ? 32 : 1;
    const BufferView<T> blocks = uninitialised<T>(device, source.size() / segment_block);

    const Summers of_blocks{widest};
    const auto sum_blocks = [&](Reader<T> read, Span<const Offset> bounds, Span<T> sums) {
        if_(of_blocks.number() < sums.size(), [&] {
            const Value<Index> begin = of_blocks.number() * segment_block;
            const auto starts_earlier = [&](const Value<Index>& n) {
                return cast<Index>(bounds[n]) <= begin;
            };
            const Value<Index> next = partition_point(bounds.size(), starts_earlier);
            Var<T> share;
            if_(next > 0 && next < bounds.size() && cast<Index>(bounds[next]) >= begin + segment_block,
                [&] { of_blocks.add(share, begin, begin + segment_block, read); });
            of_blocks.store(share, sums);
        });
    };
    if (blocks.size() > 0)
        run_over<T>({source}, {"sum_blocks"}, of_blocks.grid(device, static_cast<Index>(blocks.size())),
                    sum_blocks, offsets, blocks);

    // On the CPU a lane for each segment means gathers.
    const Index long_segment = is_cpu(device) ? 4 : 16;
    const Summers of_segments{source.size() >= long_segment * segments ? widest : 1};
    const auto sum_each = [&](Reader<T> read, Span<const Offset> bounds, Span<const T> whole, Span<Out> sums,
                              Var<Index>& count) {
        if_(of_segments.number() < sums.size(), [&] {
            const auto begin = cast<Index>(bounds[of_segments.number()]);
            const auto end = cast<Index>(bounds[of_segments.number() + 1]);
            assert_(0 <= begin && begin <= end && end <= count,
                    "the offsets must not fall, and must be from 0 to the number of values");
            const Value<Index> first_block = (begin + segment_block - 1) / segment_block;
            const Value<Index> end_block = max(end / segment_block, first_block);
            Var<T> share;
            of_segments.add(share, begin, min(first_block * segment_block, end), read);
            of_segments.add(share, first_block, end_block,
                            [&](const Value<Index>& n) { return Var<T>(whole.unchecked()[n]); });
            of_segments.add(share, end_block * segment_block, end, read);
            of_segments.store(share, sums);
        });
    };
    run_over<T>({source}, {"reduce_segments", nullptr, {of_segments.lanes}},
                of_segments.grid(device, segments), sum_each, offsets, read_only(blocks), out, source.size());
}

} // namespace detail

/// `out[i]` becomes the sum of the values from `offsets[i]` up to `offsets[i + 1]`. Offsets that fall, or
/// that are out of bounds, are a `KernelError`.
template <Elements Values, AnyBuffer Offsets, WritableBuffer Out>
    requires(Offsets::rank == 1 && std::integral<detail::ElementOf<Offsets>> &&
             detail::Plain<Out>::rank == 1 && ScalarElement<detail::ComponentOf<detail::ElementOf<Out>>>)
void reduce_segments(const Values& values, const Offsets& offsets, Out&& out) {
    using namespace detail;
    using Total = TotalOf<ElementOf<Out>, Add>;
    require_buffer<Values>();
    require_room<ElementOf<Out>, ResultOf<Values>>();
    if (offsets.size() != out.size() + 1)
        throw Error("reduce_segments needs " + std::to_string(out.size() + 1) + " offsets for " +
                    std::to_string(out.size()) + " segments, not " + std::to_string(offsets.size()));
    Source source = totals_of<Total>("reduce_segments", values);
    source.keep_apart_from(out.lathe_region(), false);
    const BufferView<const ElementOf<Offsets>> bounds{apart_from(offsets.lathe_region(), out.lathe_region())};
    if (out.size() > 0) sum_segments<Total>(source, bounds, view_of(out));
}

} // namespace lathe
