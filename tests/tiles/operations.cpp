// What users' own kernels can do with tiles.
#include "tiles/matrices.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

/// What one group leaves in a matrix of -1s, given one whose elements count from 0.
template <ScalarElement T = int, class Body>
std::vector<T> with_matrices(int rows, int columns, Body body) {
    const Kernel kernel{"k(in, out)", [&](Span<const T, 2> in, Span<T, 2> out) { body(in, out); }};
    Buffer<T, 2> in{device(), {rows, columns}};
    Buffer<T, 2> out{device(), {rows, columns}};
    in = cast<T>(element_index);
    fill(out, T{-1});
    device().launch(kernel, Tiles{1}, in, out);
    return out.to_vector();
}

template <class Body>
std::string refusal_of(Body body) {
    return message_of<Error>([&] { with_matrices<float>(16, 16, body); });
}

} // namespace

TEST_CASE("a window loads zeros past every edge, and stores nothing there", "[operations]") {
    const auto got = with_matrices(20, 25, [](auto in, auto out) {
        TileWindow{out, {-3, 2}, {32, 32}}.store(TileWindow{in, {-5, -1}, {32, 32}}.load());
        TileWindow{out, {in.extent(0) << 40, 0}, {16, 16}}.store(Tile<int>{16, 16, 7});
    });
    CHECK(got == tabulate(500, [](int n) {
        if (n % 25 < 2) return -1;
        return n / 25 < 2 || n % 25 < 3 ? 0 : n - 53;
    }));
}

TEST_CASE("tiles broadcast, compare, select, transpose and assign", "[operations]") {
    const auto got = with_matrices(32, 32, [](auto in, auto out) {
        const Tile<int> x = TileWindow{in, {0, 0}, {32, 32}}.load();
        Tile<int> y = select(row_numbers(32) < column_numbers(32), x.transposed(), -x);
        y += TileWindow{in, {1, 0}, {1, 32}}.load() * 2;
        for (auto turn : range(3)) if_(turn != 1, [&] { y = y + cast<int>(turn); });
        TileWindow{out, {0, 0}, {32, 32}}.store(y);
    });
    CHECK(got == tabulate(1024, [](int n) {
        return (n / 32 < n % 32 ? n % 32 * 32 + n / 32 : -n) + 2 * (32 + n % 32) + 2;
    }));
}

TEST_CASE("tiles reduce along either axis", "[operations]") {
    const auto got = with_matrices(48, 64, [](auto in, auto out) {
        const Tile<int> x = TileWindow{in, {0, 0}, {48, 64}}.load();
        TileWindow{out, {0, 0}, {48, 64}}.store(sum(x, Axis{1}) - max(x, Axis{0}) +
                                                sum(min(x, Axis{1}), Axis{0}));
    });
    CHECK(got == tabulate(Index{48} * 64,
                          [](int n) { return n / 64 * 4096 + 2016 - (47 * 64 + n % 64) + 64 * 1128; }));
}

TEST_CASE("the code for an element may branch, loop, load and give several tiles", "[operations]") {
    const auto got = with_matrices(10, 20, [](auto in, auto out) {
        const TileWindow window{out, {0, 0}, {16, 32}};
        const auto [steps, mirrored] = window.map([&](auto row, auto column) {
            Var<int> count;
            for (auto n : range(column)) if_(n % 2 == 0, [&] { ++count; });
            return std::tuple{count, Value<int>{in(9 - row, column)}};
        });
        window.store(steps * 1000 + mirrored);
    });
    CHECK(got == tabulate(200, [](int n) { return (n % 20 + 1) / 2 * 1000 + (9 - n / 20) * 20 + n % 20; }));
}

TEST_CASE("a product feeds the next, in loops within loops", "[operations][fp16][launches]") {
    const Matrices<Half> a{1, 64, 200, Held::densely};
    const Kernel kernel{"k(a, out)", [](Span<const Half, 2> in, Span<float, 2> out) {
        const TileWindow first{in, {0, 0}, {64, 32}};
        Tile<float> total{64, 32};
        for (auto turn : range(2)) {
            Tile<float> square{64, 64};
            for (const auto& [step, x] : tile_steps(turn * 6 + 1, first.going_right()))
                square.multiply_add(x, x.transposed());
            total.multiply_add(cast<Half>(square), first.load());
        }
        TileWindow{out, {0, 0}, {64, 32}}.store(total);
    }};
    Buffer<float, 2> out{device(), {64, 32}};
    device().launch(kernel, Tiles{1}, a.view.row(0), out);
    CHECK(out.to_vector() == tabulate(2048, [&](int n) {
        double total = 0;
        for (int j = 0; j < 64; ++j)
            for (int k = 0; k < 200; ++k)
                total += (k < 32 ? 2 : 1) * a.at(0, n / 32, k) * a.at(0, j, k) * a.at(0, j, n % 32);
        return static_cast<float>(total);
    }));
}

TEST_CASE("a step sees what an earlier step stored", "[operations]") {
    const auto got = with_matrices<float>(80, 16, [](auto, auto out) {
        const Tile<float> twice = select(row_numbers(16) == column_numbers(16), 2.f, 0.f);
        for (const auto& [step, x] : tile_steps(4, TileWindow{out, {0, 0}, {16, 16}}.going_down())) {
            Tile<float> next{16, 16};
            next.multiply_add(x, twice);
            TileWindow{out, {step * 16 + 16, 0}, {16, 16}}.store(next);
        }
    });
    CHECK(got == tabulate(1280, [](int n) { return -static_cast<float>(1 << n / 256); }));
}

TEST_CASE("a check that fails between steps ends the kernel, with copies on their way",
          "[operations][fp16][launches]") {
    const Kernel kernel{"k(a, scales, out)",
                        [](Span<const Half, 2> a, Span<const float> scales, Span<float, 2> out) {
        Tile<float> total{64, 64};
        for (const auto& [step, x] : tile_steps(8, TileWindow{a, {0, 0}, {64, 64}}.going_right())) {
            total.multiply_add(x, x);
            total *= scales[step];
        }
        TileWindow{out, {0, 0}, {64, 64}}.store(total);
    }};
    Buffer<float, 2> out{device(), {64, 64}};
    CHECK_THAT(message_of<KernelError>([&] {
        device().launch(kernel, Tiles{2}, Buffer<Half, 2>{device(), {64, 512}}, Buffer<float>{device(), 3},
                        out);
        device().synchronize();
    }),
               contains("scales") && contains("3"));
}

TEST_CASE("mistakes with tiles are named", "[operations]") {
    CHECK_THAT(refusal_of([](auto, auto) { const Tile<float> odd{20, 16}; }), contains("cannot be 20 by 16"));
    CHECK_THAT(refusal_of([](auto, auto) { (void)(Tile<float>{16, 16} + Tile<float>{32, 16}); }),
               contains("16 by 16 cannot be broadcast"));
    CHECK_THAT(refusal_of([](auto, auto) {
        Tile<float>{16, 16}.multiply_add(Tile<float>{16, 32}, Tile<float>{16, 16});
    }),
               contains("cannot multiply tiles of 16 by 32 and 16 by 16"));
    CHECK_THAT(refusal_of([](auto, auto out) {
        TileWindow{out, {local_id(), 0}, {16, 16}}.store(Tile<float>{16, 16});
    }),
               contains("work-item"));
    CHECK_THAT(refusal_of([](auto, auto out) { out(0, 0) = Tile<float>{16, 16}.rows(); }),
               contains("TileWindow"));
    CHECK_THAT(refusal_of([](auto in, auto) {
        for ([[maybe_unused]] auto each : tile_steps(2, TileWindow{in, {0, 0}, {16, 16}}.going_down()))
            break_();
    }),
               contains("cannot leave the loop of tile_steps"));
    CHECK_THAT(refusal_of([](auto, auto) {}), contains("Tiles"));
}

TEST_CASE("an unchecked map reads nothing for a place past the edge", "[operations]") {
    const Kernel kernel{"rows(ids, table, out)", Options{.checked = false},
                        [](Span<const int, 2> ids, Span<const float> table, Span<float, 2> out) {
        const TileWindow window{out, {0, 0}, {16, 16}};
        const auto look_up = [&](auto, auto, auto id) { return table[id - 1'000'000]; };
        window.store(window.map(look_up, TileWindow{ids, {0, 0}, {16, 1}}.load()));
    }};
    Buffer<float, 2> out{device(), {2, 1}};
    device().launch(kernel, Tiles{1}, Buffer<int, 2>{device(), {2, 1}, {1'000'001, 1'000'000}},
                    Buffer{device(), std::vector{5.f, 7.f}}, out);
    CHECK(out.to_vector() == std::vector{7.f, 5.f});
}

TEST_CASE("a window on a chosen span, and a map that writes an outer array, are refused") {
    const auto refusal = [](const std::function<void(Span<float, 2>, Span<float, 2>)>& body) {
        return message_of<TraceError>(
            [&] { Kernel{"test", [&](Span<float, 2> a, Span<float, 2> b) { body(a, b); }}; });
    };
    CHECK_THAT(refusal([](Span<float, 2> a, Span<float, 2> b) {
        TileWindow{select(group_id() == 0, a, b), {0, 0}, {16, 16}}.store(Tile<float>{16, 16});
    }),
               contains("in place of select or swap"));
    CHECK_THAT(refusal([](Span<float, 2>, Span<float, 2>) {
        PrivateArray<float> count{1};
        static_cast<void>(map([&](auto x) { return +(count[0] += x); }, Tile<float>{16, 16}));
    }),
               contains("outside it"));
}
