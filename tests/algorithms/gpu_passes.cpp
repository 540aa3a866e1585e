// The GPUs' one-pass scan and sort, with small tiles so that there are many. On the simulated CUDA driver
// groups overtake each other, and elsewhere the sanitizer and the other compilers get to see these kernels.
#include "algorithms/data.hpp"
#include "support/process.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

constexpr ItemLayout small_scan_tile{.subgroups = 2, .rows = 1, .run = 1};

/// Runs `check` with groups that give up on each other at once, soon and late, each in several orders.
void in_hostile_orders(const std::function<void(int patience)>& check) {
    const bool is_simulated = device().info().id.starts_with("cuda");
    for (int seed = 1; seed <= (is_simulated ? 3 : 1); ++seed) {
        const int patience = seed == 1 ? 0 : seed == 2 ? 3 : 30;
        CAPTURE(seed, patience);
        const Setting order("LATHE_SIM_INTERLEAVE", std::to_string(seed));
        check(patience);
    }
}

/// The bytes of global memory that the simulated driver's threads move for `work`, for each element.
double bytes_for_each(Index count, const std::function<void()>& work) {
    device().synchronize();
    const Setting bytes("LATHE_SIM_BYTES", "0");
    work();
    device().synchronize();
    const char* counted = std::getenv("LATHE_SIM_BYTES");
    return counted ? std::stod(counted) / static_cast<double>(count) : 0;
}

} // namespace

TEST_CASE("a scan in one pass keeps its operator's order, whatever the order of its groups", "[passes]") {
    // The halves are a scale and a shift, so this is not commutative, and a post takes two words.
    const auto compose = [](auto first, auto second) {
        const auto scale = (first >> 32) * (second >> 32);
        return scale << 32 | (((second >> 32) * first + second) & 0xFFFFFFFFU);
    };
    std::vector<std::uint64_t> maps = random<std::uint64_t>(70 * 64 + 5, 0, INT64_MAX);
    for (std::uint64_t& map : maps) map |= std::uint64_t{1} << 32;
    const std::uint64_t first = std::uint64_t{3} << 32 | 7;
    std::vector<std::uint64_t> expected(maps.size());
    std::exclusive_scan(maps.begin(), maps.end(), expected.begin(), first, compose);
    const Buffer in{device(), maps};
    in_hostile_orders([&](int patience) {
        using namespace detail;
        Buffer<std::uint64_t> out{device(), maps.size()};
        scan_in_one_pass<EmitTotals<StoreTotals<false>>, std::uint64_t>(
            {"scan"}, small_scan_tile, {patience, 10}, Source{leaf_of_elements(in)}, {true, first},
            {"a scan", compose}, view_of(out));
        CHECK(out.to_vector() == expected);
    });
}

TEMPLATE_TEST_CASE("a sum in one pass and in place has the same bits, whatever the order of its groups",
                   "[passes][fp64]", int, float) {
    constexpr ItemLayout tile{.subgroups = 2, .rows = 2, .run = 2};
    const std::vector<int> numbers = random<int>(40 * tile.tile_size() + 5, 1, 9000);
    const std::vector<TestType> terms =
        tabulate(std::ssize(numbers), [&](int i) { return TestType(numbers[i]) / 7; });
    std::vector<TestType> first_run;
    in_hostile_orders([&](int patience) {
        using namespace detail;
        Buffer x{device(), terms};
        scan_in_one_pass<EmitTotals<StoreTotals<true>>, TestType>({"scan", 4, true}, tile, {patience, 10},
                                                                  Source{leaf_of_elements(x)}, {},
                                                                  {"a scan", Add{}}, view_of(x));
        const std::vector<TestType> sums = x.to_vector();
        if (first_run.empty()) first_run = sums;
        CHECK(sums == first_run);
        double exact = 0;
        double worst = 0;
        for (std::size_t i = 0; i < terms.size(); ++i) {
            exact += terms[i];
            worst = std::max(worst, std::abs(sums[i] - exact) - 4e-7 * exact * std::floating_point<TestType>);
        }
        CHECK(worst == 0);
    });
}

TEST_CASE("a sum's last group is found in any order of groups, and after a failed sum", "[passes]") {
    constexpr int count = 30'000;
    const std::vector<int> values = random<int>(count, 1, 9);
    const Index expected = std::accumulate(values.begin(), values.end(), Index{0});
    const Buffer x{device(), values};
    in_hostile_orders([&](int) {
        CHECK_THROWS_AS(sum(x / cast<int>(element_index - count / 2)), KernelError);
        CHECK(sum(x) == expected);
    });
    Buffer<Index, 0> total = sum(x * 0, all_axes);
    Graph graph{device()};
    graph.record([&] { total += sum(x, all_axes); });
    for (int replay = 0; replay < 2; ++replay) graph.replay();
    CHECK(total.value() == 2 * expected);
}

TEMPLATE_TEST_CASE("a sort in sweeps is stable, whatever the order of its groups", "[passes]", std::uint32_t,
                   std::uint64_t) {
    constexpr int count = 6 * 256 + 77;
    const std::vector<std::int16_t> keys = random<std::int16_t>(count, -300, 300);
    std::vector<int> places = tabulate(count, [](int i) { return i; });
    const Buffer numbers{device(), places};
    std::ranges::stable_sort(places, std::greater{}, [&](int i) { return keys[i]; });
    in_hostile_orders([&](int patience) {
        using namespace detail;
        Buffer k{device(), keys};
        Buffer<int> v{device(), count};
        v = numbers;
        sort_in_sweeps<TestType>({{.subgroups = 8}, 0, patience}, SortOrder::descending, 2, view_of(k),
                                 view_of(v));
        CHECK(v.to_vector() == places);
        CHECK(k.to_vector() == tabulate(count, [&](int i) { return keys[places[i]]; }));
    });
}

TEST_CASE("a GPU's scan, copy_if and sort move each element no more than they must", "[.bytes]") {
    constexpr int count = 4 * 8192;
    Buffer x{device(), random<unsigned>(count, 0, UINT32_MAX)};
    Buffer<unsigned> y{device(), count};
    CHECK(bytes_for_each(count, [&] { inclusive_scan(x, y); }) == Approx(8).epsilon(0.01));
    auto floats = y.as<float>();
    fill(floats, 1);
    CHECK(bytes_for_each(count, [&] { inclusive_scan(floats, floats); }) == Approx(8).epsilon(0.01));
    CHECK(bytes_for_each(count, [&] { copy_if(x, y, x % 2U == 0U); }) == Approx(4 + 2).epsilon(0.02));
    // The posts add 4: a pass clears, writes twice and polls four times, 1 KiB for each 8192 keys.
    CHECK(bytes_for_each(count, [&] { sort(x); }) == Approx(36 + 4).epsilon(0.03));
}
