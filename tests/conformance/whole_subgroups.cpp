// Collectives in groups of whole subgroups, where the compiler drops the path for absent lanes if it can.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr int size = 64;

/// The lanes that are present, counted by a ballot and by two kinds of sum.
Value<int> roll_call() {
    const Value<int> votes = cast<int>(popcount(ballot(true)));
    return select(subgroup_sum(1) == votes && subgroup_sum(1.f) == cast<float>(votes), votes, -1);
}

/// What `roll_call` gives after the work-items for which `leaves` holds have returned.
template <class Leaves>
    requires std::invocable<Leaves, int> && std::invocable<Leaves, Value<int>>
void check_leaving(Leaves leaves) {
    CHECK(each_in_groups<int>(2, size, [&](auto i) {
        if_(leaves(i), [] { return_(); });
        return roll_call();
    }) == tabulate(Index{2} * size, [&](int i) {
        int present = 0;
        for (int lane = 0; lane < 32; ++lane) present += !leaves(i / 32 * 32 + lane);
        return leaves(i) ? 0 : present;
    }));
}

} // namespace

TEST_CASE("lanes that have returned are absent, however near to a whole subgroup they are", "[subgroups]") {
    check_leaving([](auto i) { return i / 32 == 1; });
    check_leaving([](auto i) { return i / 16 == 1; });
    check_leaving([](auto i) { return i / 48 == 1; });
    check_leaving([](auto i) { return i >> 4 == 3; });
    check_leaving([](auto i) { return (i + 1) / 32 == 1; });
    check_leaving([](auto i) { return (i - 64) / 32 == 0; });
}

TEST_CASE("a subgroup that spans two rows loses the lanes of one", "[subgroups]") {
    CHECK(run<int>(Grid{1, {16, 4}}, 1, [](Span<int> out) {
        if_(local_id(1) != 1, [] { return_(); });
        atomic_max(out[0], roll_call());
    }) == std::vector{16});
}

TEST_CASE("lanes that return in a loop are absent from its later rounds", "[subgroups]") {
    CHECK(run<int>(Grid{1, 32}, 4, [](Span<int> out) {
        for (auto round : range(out.size())) {
            atomic_max(out[round], roll_call());
            if_(local_id() / 8 == round, [] { return_(); });
        }
    }) == std::vector{32, 24, 16, 8});
}

TEST_CASE("a value that lanes carry out of a branch or a loop can part them", "[subgroups]") {
    CHECK(each_in_groups<int>(1, 32, [](auto i) {
        Var<int> rounds = 0;
        while_([&] { return rounds < i % 4; }, [&] { ++rounds; });
        if_(rounds == 0, [] { return_(); });
        return roll_call();
    }) == tabulate(32, [](int i) { return i % 4 == 0 ? 0 : 24; }));
    CHECK(each_in_groups<int>(1, 32, [](auto i) {
        Var<bool> leaves = false;
        if_(i < 5, [&] { leaves = true; });
        if_(leaves, [] { return_(); });
        return roll_call();
    }) == tabulate(32, [](int i) { return i < 5 ? 0 : 27; }));
}

TEST_CASE("shuffles by a constant keep their own value at the ends", "[subgroups]") {
    const auto from = [](int i, int lane) { return lane >= 0 && lane < 32 ? i / 32 * 32 + lane : i; };
    using Four = Vec<int, 4>;
    CHECK(each_in_groups<Four>(1, size, [](auto i) {
        return Vec{shuffle_up(i, 3), shuffle_down(i, 31), shuffle_xor(i, 17), shuffle(i, lane_id() + 1)};
    }) == tabulate(size, [&](int i) {
        return Four{from(i, i % 32 - 3), from(i, i % 32 + 31), from(i, i % 32 ^ 17), from(i, (i + 1) % 32)};
    }));
}

TEMPLATE_TEST_CASE("integer reductions respect the sign and the width", "[subgroups]", int, unsigned,
                   std::int8_t, std::uint16_t) {
    using T = TestType;
    using Sum = decltype(T{} + T{});
    using Three = Vec<Index, 3>;
    const auto value = [](int i) { return static_cast<T>(0x9E3779B9U * static_cast<unsigned>(i)); };
    for (const int items : {size, 41})
        CHECK(each_in_groups<Three>(1, items, [](auto i) {
            const Value<T> v = cast<T>(0x9E3779B9U * cast<unsigned>(i));
            return Vec{cast<Index>(subgroup_sum(v)), cast<Index>(subgroup_min(v)),
                       cast<Index>(subgroup_max(v))};
        }) == tabulate(items, [&](int i) {
            Three want{0, value(i), value(i)};
            for (int k = i / 32 * 32; k < std::min(items, i / 32 * 32 + 32); ++k)
                want = {static_cast<Sum>(want.x + value(k)), std::min<Index>(want.y, value(k)),
                        std::max<Index>(want.z, value(k))};
            return want;
        }));
}
