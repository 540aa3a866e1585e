// The algorithms beside the libraries in libraries/, and then those with no twin beside a plain copy.
#include "entries.hpp"
#include "libraries/operands.hpp"
#include "peers/library.hpp"
#include "report.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace lathe::bench {
namespace {

struct Library {
    const char* column;
    const char* module;
};

template <ScalarElement T>
std::vector<double> values_of(const BufferView<T>& buffer) {
    const std::vector<T> values = buffer.to_vector();
    return {values.begin(), values.end()};
}

/// `ours` and each library's `function` write `out` from the rest of `operands`.
template <ScalarElement T>
Figures beside(const std::function<void()>& ours, const char* function, BufferView<T> out, Operands operands,
               const std::vector<Library>& for_cpu, const std::vector<Library>& for_nvidia) {
    // OpenBLAS falls back to its oldest kernel on a chip that is newer than itself.
    if (device().info().vector_bytes >= 32)
        setenv("OPENBLAS_CORETYPE", device().info().vector_bytes == 64 ? "SkylakeX" : "Haswell", 0);
    setenv("OPENBLAS_THREAD_TIMEOUT", "22", 0);
    const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/peers";
    operands.out = out.native();
    std::vector<std::function<void()>> sides{waited(ours)};
    sides[0]();
    const std::vector<double> expected = values_of(out);
    std::vector<std::string> columns;
    for (const auto& [column, module] : on_cpu()                         ? for_cpu
                                        : device().info().id == "cuda:0" ? for_nvidia
                                                                         : std::vector<Library>{}) {
        const std::string path = (folder / module) += ".so";
        const std::string name = column;
        with_peer(name, [&] {
            const auto twin =
                reinterpret_cast<int (*)(const Operands*)>(find_function(path.c_str(), function));
            const auto run = [&operands, twin, name] {
                if (const int error = twin(&operands))
                    throw std::runtime_error(fmt::format("{} failed with {}", name, error));
            };
            fill(out, 0);
            device().synchronize();
            run();
            require_agreement(name, expected, values_of(out), std::integral<T> ? 0 : 1e-3);
            columns.push_back(name);
            sides.emplace_back(run);
        });
    }
    const std::vector<double> times = best_microseconds(sides);
    Figures figures{{"Lathe, µs", times[0]}};
    for (std::size_t i = 0; i < columns.size(); ++i)
        figures.emplace_back(columns[i] + " ×", times[i + 1] / times[0]);
    return figures;
}

constexpr Library parallel_stl{"parallel STL", "parallel_stl"}, cub{"CUB", "cccl"},
    cublas{"cuBLAS", "cublas"};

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

template <FloatingElement T>
Figures product(int n) {
    const auto a = noise<T>(1, n, n), b = noise<T>(2, n, n);
    auto c = zeros<float>(n, n);
    std::vector<Library> for_cpu;
    if (sizeof(T) == 4) for_cpu.push_back({"OpenBLAS", "openblas"});
    return beside<float>([&] { matmul(a, b, c); }, sizeof(T) == 4 ? "matmul" : "matmul_bf16",
                         c.reshape(c.size()), {{}, a.native(), b.native(), static_cast<std::size_t>(n)},
                         for_cpu, {cublas});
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
    {"scatter_add", [](Square& x, Square& y) { scatter_add(1, x, y.reshape(y.size())); }},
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
    add("float matmul", product<float>, {64, 333, 1024, on_gpu ? 4096 : 2000});
    add("bf16 matmul", product<BFloat16>, {on_gpu ? 4096 : 1024});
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
