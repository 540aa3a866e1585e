// The algorithms beside the libraries in libraries/, and then those with no twin beside a plain copy.
#include "beside.hpp"

namespace lathe::bench {
namespace {

constexpr Library parallel_stl{"parallel STL", "parallel_stl"}, cub{"CUB", "cccl"}, loop{"a loop", "loops"};

Figures expression(int n) {
    const auto x = noise<float>(6, n), z = noise<float>(2, n);
    auto y = zeros<float>(n);
    return beside<float>([&] { y = 2.f * x + exp(z) * sin(x); }, "expression", y,
                         {{}, x.native(), z.native(), x.size()},
                         {{"Eigen", "eigen"}, {"OpenMP", "openmp"}, {"OpenMP, fast math", "openmp_fast"}},
                         {{"Thrust", "cccl"}});
}

Figures reduction(int n) {
    const auto x = noise<float>(1, n);
    Buffer<float> total{device(), 1, {sum(x)}};
    return beside<float>([&] { sum(x); }, "reduce", total, {{}, x.native(), {}, x.size()}, {parallel_stl},
                         {cub});
}

Figures prefix_sums(int n) {
    const auto x = noise<int>(10, n);
    auto y = zeros<int>(n);
    return beside<int>([&] { inclusive_scan(x, y); }, "scan", y, {{}, x.native(), {}, x.size()},
                       {parallel_stl}, {cub});
}

Buffer<std::uint32_t> random_keys(int n) {
    return filled<std::uint32_t>(
        [](std::size_t i, double u) { return static_cast<std::uint32_t>(u * 0x1p32) + i * 151 % 256; }, n);
}

Figures sorting(int n) {
    const auto keys = random_keys(n);
    auto y = zeros<std::uint32_t>(n);
    return beside<std::uint32_t>([&] { sort(y = keys); }, "sort", y, {{}, keys.native(), {}, keys.size()},
                                 {parallel_stl}, {cub});
}

Figures float_prefix_sums(int n) {
    const Buffer x = cast<float>(noise<int>(3, n) == 0);
    auto y = zeros<float>(n);
    return beside<float>([&] { inclusive_scan(x, y); }, "float_scan", y, {{}, x.native(), {}, x.size()},
                         {parallel_stl}, {cub});
}

/// For an algorithm that writes integers, from one or two buffers of them.
Figures beside_on_ints(const std::function<void()>& ours, const char* function, BufferView<int> out,
                       const Buffer<int>& x, const Buffer<int>& z) {
    return beside<int>(ours, function, out, {{}, x.native(), z.native(), x.size()}, {parallel_stl}, {cub});
}

Figures copying_half(int n) {
    const auto x = noise<int>(256, n);
    auto y = zeros<int>(n);
    return beside_on_ints([&] { copy_if(x, y, (x & 1) != 0); }, "copy_odd", y, x, x);
}

Figures uniting(int n) {
    const auto x = noise<int>(2, n);
    auto y = zeros<int>(n);
    return beside_on_ints([&] { unique(x, y); }, "unique", y, x, x);
}

Figures ordering(int n) {
    const Buffer keys = cast<int>(random_keys(n));
    auto numbers = zeros<int>(n);
    auto y = zeros<int>(n);
    iota(numbers);
    return beside_on_ints([&] { argsort(keys, y); }, "argsort", y, keys, numbers);
}

Figures searching(int n) {
    const Buffer queries = cast<int>(random_keys(n));
    Buffer sorted = queries + 0;
    auto y = zeros<int>(n);
    sort(sorted);
    return beside_on_ints([&] { lower_bound(sorted, queries, y); }, "lower_bound", y, sorted, queries);
}

Figures summing_segments(int n) {
    const auto values = noise<int>(256, n);
    auto offsets = noise<int>(n, n / mean_segment + 1);
    auto y = zeros<int>(n / mean_segment);
    sort(offsets);
    return beside_on_ints([&] { reduce_segments(values, offsets, y); }, "reduce_segments", y, values,
                          offsets);
}

Figures counting(int n) {
    const auto x = noise<int>(256, n);
    auto y = zeros<int>(256);
    return beside_on_ints([&] { histogram(x, y); }, "histogram", y, x, x);
}

Figures summing_rows(int n) {
    const auto x = noise<int>(256, n / mean_segment * mean_segment);
    auto y = zeros<int>(n / mean_segment);
    const auto rows = x.reshape(y.size(), mean_segment);
    return beside_on_ints([&] { y = reduce(rows, Axis{1}, 0, detail::Add{}); }, "sum_rows", y, x, x);
}

Figures adding_at(int n, int places) {
    const auto indices = noise<int>(places, n);
    const Buffer weights = cast<float>(noise<int>(4, n));
    auto y = zeros<float>(places);
    const auto ours = [&] {
        fill(y, 0.f);
        scatter_add(weights, indices, y);
    };
    return beside<float>(ours, "scatter_add", y,
                         {{}, indices.native(), weights.native(), indices.size(), places}, {loop}, {});
}

Figures counting_in(int n, int bins) {
    const auto x = noise<int>(bins, n);
    auto y = zeros<int>(bins);
    return beside<int>([&] { histogram(x, y); }, "histogram", y, {{}, x.native(), {}, x.size(), bins}, {loop},
                       {});
}

Figures scanning_columns(int n, int columns) {
    const auto x = noise<int>(10, n / columns, columns);
    auto y = zeros<int>(n / columns, columns);
    return beside<int>([&] { inclusive_scan(x, y, Axis{0}); }, "scan_columns", y.reshape(y.size()),
                       {{}, x.native(), {}, x.size(), columns}, {loop}, {});
}

/// Each takes a square of integers below 256, and another to write.
using Square = BufferView<int, 2>;
constexpr std::pair<const char*, void (*)(Square&, Square&)> others[] = {
    {"sum of rows", [](Square& x, Square&) { sum(x, Axis{1}); }},
    {"sum of columns", [](Square& x, Square&) { sum(x, Axis{0}); }},
    {"argmin", [](Square& x, Square&) { argmin(x); }},
    {"scan of rows", [](Square& x, Square& y) { inclusive_scan(x, y, Axis{1}); }},
    {"scan of columns", [](Square& x, Square& y) { inclusive_scan(x, y, Axis{0}); }},
    {"sort of rows",
     [](Square& x, Square& y) {
    y.copy_from(x);
    sort(y, Axis{1});
}},
    {"reduce_by_key",
     [](Square& x, Square& y) {
    const Index half = static_cast<Index>(y.size()) / 2;
    auto keys = x.reshape(x.size()).subspan(0, half);
    reduce_by_key(keys, keys, y.reshape(y.size()).subspan(0, half), y.reshape(y.size()).subspan(half, half));
}},
    {"softmax", [](Square& x, Square& y) { softmax(cast<float>(x), y.as<float>(), Axis{1}); }},
    {"transpose", [](Square& x, Square& y) { transpose(x, y); }},
};

} // namespace

void add_algorithm_rows() {
    const auto add = [](const char* name, Figures (*measure)(int), std::initializer_list<int> sizes) {
        for (const int size : sizes)
            add_row("Algorithms", fmt::format("{}, {}", name, size), [=] { return measure(size); });
    };
    const bool on_gpu = device().info().is_gpu;
    const std::initializer_list<int> lengths = {on_gpu ? 10'000 : 4096, 1'000'003,
                                                on_gpu ? 100'000'000 : 1 << 24};
    add("expression", expression, lengths);
    add("reduce", reduction, lengths);
    add("scan", prefix_sums, lengths);
    add("float scan", float_prefix_sums, lengths);
    add("copy_if", copying_half, lengths);
    add("unique", uniting, lengths);
    add("sort", sorting, lengths);
    add("argsort", ordering, lengths);
    add("lower_bound", searching, lengths);
    add("reduce_segments", summing_segments, lengths);
    add("histogram", counting, lengths);
    add("sum of short rows", summing_rows, lengths);
    const auto add_by_width = [](const char* name, Figures (*measure)(int, int),
                                 std::initializer_list<int> widths) {
        for (const int width : widths)
            for (const int size : {10'080, 5'040'000})
                add_row("Beside a loop", fmt::format("{} {}, {}", name, width, size),
                        [=] { return measure(size, width); });
    };
    add_by_width("scatter_add, places", adding_at, {256, 10'000, 1'000'000});
    add_by_width("histogram, bins", counting_in, {10'000, 1'000'000});
    add_by_width("scan of columns,", scanning_columns, {3, 7, 20});
    for (const auto& [name, algorithm] : others)
        for (const int side : {64, 3001})
            add_row("Other algorithms", fmt::format("{}, {}²", name, side),
                    [side, run = algorithm]() -> Figures {
                auto x = noise<int>(256, side, side), y = zeros<int>(side, side);
                const std::vector<double> times =
                    best_microseconds({waited([&] { run(x, y); }), waited([&] { y = x; })});
                return {{"Lathe, µs", times[0]}, {"a copy ×", times[1] / times[0]}};
            });
}

} // namespace lathe::bench
