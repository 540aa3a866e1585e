// Products beside OpenBLAS and cuBLAS, attention, and the time to compile a product beside Triton's.
#include "beside.hpp"
#include "listings/files.hpp"
#include "null_driver/last_launch.hpp"
#include "support/process.hpp"

namespace lathe::bench {
namespace {

struct Sizes {
    int rows;
    int columns;
    int terms;
    std::string_view turned = "NN"; ///< As BLAS spells it.
};

template <Factor T, ScalarElement C>
Figures product(const std::string& type, Sizes s) {
    const bool is_a_turned = s.turned[0] == 'T';
    const bool is_b_turned = s.turned[1] == 'T';
    const auto a = is_a_turned ? noise<T>(2, s.terms, s.rows) : noise<T>(2, s.rows, s.terms);
    const auto b = is_b_turned ? noise<T>(3, s.columns, s.terms) : noise<T>(3, s.terms, s.columns);
    const BufferView<const T, 2> left = is_a_turned ? a.transposed() : a;
    const BufferView<const T, 2> right = is_b_turned ? b.transposed() : b;
    auto c = zeros<C>(s.rows, s.columns);
    const Precision precision = type == "tf32" ? Precision::tf32 : Precision::full;
    std::vector<Library> for_cpu;
    if (type == "float") for_cpu.push_back({"OpenBLAS", "openblas"});
    Figures figures =
        beside<C>([&] { matmul(precision, left, right, c); }, ("matmul_" + type).c_str(), c.reshape(c.size()),
                  {{},
                   a.native(),
                   b.native(),
                   static_cast<std::size_t>(s.rows),
                   s.columns,
                   s.terms,
                   is_a_turned,
                   is_b_turned},
                  for_cpu, {{"cuBLAS", "cublas"}});
    figures.emplace_back("GFLOP/s", 2e-3 * s.rows * s.columns * s.terms / figures[0].value);
    return figures;
}

template <FloatingElement T>
Figures attending(int batches, int heads, int queries, int keys, int channels) {
    const auto q = noise<T>(1, batches, heads, queries, channels);
    const auto k = noise<T>(1, batches, heads, keys, channels);
    const auto v = noise<T>(2, batches, heads, keys, channels);
    auto out = zeros<T>(batches, heads, queries, channels);
    const double time = best_microseconds({waited([&] { attention(q, k, v, out, {.causal = true}); })})[0];
    const double scores = (keys - (queries - 1) / 2.0) * queries * heads * batches;
    return {{"Lathe, µs", time}, {"GFLOP/s", 4e-3 * scores * channels / time}};
}

/// The same tile and the same ptxas as Triton's, which also runs that as a program.
Figures beside_triton() {
    auto a = zeros<BFloat16>(4096, 4096);
    auto c = zeros<BFloat16>(4096, 4096);
    const auto to_ptx = [&] {
        using In = Span<const BFloat16, 2>;
        const Kernel kernel{"product(a, b, c)", [](In left, In right, Span<BFloat16, 2> out) {
            const auto top = group_id(0) * 128;
            const auto first = group_id(1) * 256;
            const auto rows = TileWindow{left, {top, 0}, {128, 64}}.going_right();
            const auto columns = TileWindow{right, {0, first}, {64, 256}}.going_down();
            Tile<float> sums{128, 256};
            for (const auto& [step, x, y] : tile_steps((left.extent(1) + 63) / 64, rows, columns))
                sums.multiply_add(x, y);
            TileWindow{out, {top, first}, {128, 256}}.store(cast<BFloat16>(sums));
        }};
        device().launch(kernel, Tiles{32, 16}, a, a, c);
        return std::string{*last_launch().ptx};
    };
    const test::TemporaryFile ptx(to_ptx());
    const std::vector<double> times = best_microseconds(
        {to_ptx, [&] { run_judge("PTXAS", {"-arch=sm_90a", ptx.path(), "-o", ptx.path() + ".cubin"}); }});
    Figures figures{{"to PTX, ms", times[0] / 1000}, {"assembly, ms", times[1] / 1000}};
    with_peer("Triton", [&] {
        const double theirs = std::stod(run_judge("TRITON", {LATHE_TRITON_SCRIPT, "time"}));
        figures.emplace_back("to cubin ×", 1000 * theirs / (times[0] + times[1]));
    });
    return figures;
}

template <Factor T, ScalarElement C = T>
void add_products(const std::string& type, std::initializer_list<Sizes> shapes) {
    for (const Sizes& s : shapes)
        add_row("Products",
                fmt::format("{} {}, {} by {} of {} terms", type, s.turned, s.rows, s.columns, s.terms),
                [=] { return product<T, C>(type, s); });
}

} // namespace

void add_product_rows() {
    if (!device().info().is_gpu) {
        add_products<float>("float", {{64, 64, 64},
                                      {333, 333, 333},
                                      {1024, 1024, 1024},
                                      {2000, 2000, 2000},
                                      {1024, 1024, 1024, "TN"},
                                      {1024, 1024, 1024, "NT"},
                                      {1024, 1024, 1024, "TT"},
                                      {128, 3072, 768},
                                      {4096, 4096, 64},
                                      {64, 64, 16384},
                                      {1, 3072, 768},
                                      {3072, 1, 768}});
        add_products<BFloat16>("bf16", {{1024, 1024, 1024}});
        add_row("Attention", "float, 12 heads of 1024 by 64",
                [] { return attending<float>(1, 12, 1024, 1024, 64); });
        return;
    }
    add_products<BFloat16>("bf16", {{512, 512, 512},
                                    {4096, 4096, 4096},
                                    {4096, 4096, 4096, "NT"},
                                    {4096, 4096, 4096, "TN"},
                                    {4001, 4001, 4001},
                                    {4096, 768, 3072},
                                    {1, 8192, 8192}});
    add_products<float>("float", {{512, 512, 512}, {4096, 4096, 4096}, {8192, 1, 8192}, {64, 64, 1 << 20}});
    add_products<float>("tf32", {{4096, 4096, 4096}});
    add_products<std::int8_t, int>("int8", {{4096, 4096, 4096, "NT"}});
    if (device().info().fp64) add_products<double>("double", {{512, 512, 512}, {4096, 4096, 4096}});
    add_row("Attention", "bf16, 8 by 12 heads of 1024 by 64",
            [] { return attending<BFloat16>(8, 12, 1024, 1024, 64); });
    add_row("Attention", "bf16, 32 heads of 4096 by 128",
            [] { return attending<BFloat16>(1, 32, 4096, 4096, 128); });
    add_row("Attention", "bf16, one query for 8 by 12 heads",
            [] { return attending<BFloat16>(8, 12, 1, 1024, 64); });
}

void add_triton_row() { add_row("Against Triton", "bf16 product", beside_triton); }

} // namespace lathe::bench
