// Every work-item of a Range runs once, however the device shares them out.
#include "support/kernels.hpp"

using namespace lathe;
using namespace lathe::test;

TEMPLATE_TEST_CASE("a stream is right at every length and offset", "", std::uint8_t, std::int16_t, int,
                   double) {
    const Kernel kernel{"k(out, in)", [](Span<TestType> out, Span<const TestType> in) {
        const auto i = global_id();
        if_(in[i] != 7, [&] { out[i] = cast<TestType>(out[i] + in[i] + i % 3); });
    }};
    constexpr int room = 4200;
    const auto values = tabulate(room, [](int i) { return static_cast<TestType>(i % 50); });
    const Buffer in = upload(values);
    for (const int offset : {0, 1})
        for (const int count : {1, 5, 256, 1023, 4096, 4113}) {
            CAPTURE(offset, count);
            Buffer out = upload(std::vector<TestType>(room, 1));
            device().launch(kernel, Range{count}, out.subspan(offset, count), in.subspan(offset, count));
            CHECK(out.to_vector() == tabulate(room, [&](int i) {
                const bool is_written = i >= offset && i < offset + count && values[i] != 7;
                return static_cast<TestType>(is_written ? 1 + values[i] + (i - offset) % 3 : 1);
            }));
        }
}

TEST_CASE("a stencil is right in every shape") {
    const Kernel kernel{"k(out, in)", [](Span<int, 3> out, Span<const int, 3> in) {
        const auto x = global_id(0);
        const auto y = global_id(1);
        const auto z = global_id(2);
        out(z, y, x) += in(z, y, x + 1) + 2 * in(z, y + 1, x) + 3 * in(z + 1, y, x) + 4 * in(z, y + 1, x + 1);
    }};
    for (const auto& [width, height, depth] :
         {std::array{33, 35, 1}, {64, 32, 1}, {300, 3, 1}, {3, 70, 1}, {40, 9, 3}, {130, 2, 2}}) {
        CAPTURE(width, height, depth);
        const int row = width + 1;
        const int plane = row * (height + 1);
        const auto values = tabulate(Index{plane} * (depth + 1), [](int i) { return i * i % 101; });
        const Buffer<int, 3> in{device(), {depth + 1, height + 1, row}, values};
        Buffer<int, 3> out{device(), {depth, height, width}};
        device().launch(kernel, Range{width, height, depth}, out, in);
        std::vector<int> want;
        for (int z = 0; z < depth; ++z)
            for (int y = 0; y < height; ++y)
                for (int at = z * plane + y * row; at < z * plane + y * row + width; ++at)
                    want.push_back(values[at + 1] + 2 * values[at + row] + 3 * values[at + plane] +
                                   4 * values[at + row + 1]);
        CHECK(out.to_vector() == want);
    }
}

TEST_CASE("a Range can name its groups") {
    const Kernel kernel{"k(out)", [](Span<Index, 2> out) {
        out(global_id(1), global_id(0)) +=
            1000 * (10 * local_size(1) + local_size(0)) + 100 * group_id(1) + 10 * local_id(1) + local_id(0);
    }};
    for (const int height : {1, 7}) {
        Buffer<Index, 2> out{device(), {height, 11}};
        device().launch(kernel, Range{11, height}.in_groups_of(5, 3), out);
        CHECK(out.to_vector() == tabulate(Index{11} * height, [](int i) -> Index {
            return 35'000 + 100 * (i / 33) + 10 * (i / 11 % 3) + i % 11 % 5;
        }));
    }
    Buffer<Index, 2> out{device(), {1, 1}};
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(kernel, Range{1}.in_groups_of(0), out); }),
               contains("no work-items"));
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(kernel, Range{1}.in_groups_of(1 << 20), out); }),
               contains("past the"));
    const Kernel meets{"meets", [] { barrier(); }};
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(meets, Range{64}.in_groups_of(32)); }),
               contains("Grid"));
}

TEST_CASE("unrolled loops run each iteration once") {
    for (const int hint : {0, 3}) {
        const Kernel kernel{"k(out, in, step)",
                            [&](Span<unsigned> out, Span<const unsigned> in, Var<int> step) {
            const auto count = cast<int>(global_id());
            const auto counting = [&](auto loop) { return hint ? loop.unroll(hint) : loop; };
            Var hash = 1U;
            for (auto k : counting(range(0, count, step))) hash = hash * 3U + in[k];
            for (auto k : counting(range(count, 0, -1))) hash = hash * 5U + in[k];
            for (auto k : counting(range(INT_MAX - count, INT_MAX, 2))) hash = hash * 7U + cast<unsigned>(k);
            out[global_id()] = hash;
        }};
        constexpr int items = 70;
        const auto values = tabulate(items, [](int i) { return static_cast<unsigned>(i * i); });
        Buffer<unsigned> out{device(), items};
        for (const int step : {1, 3, -1}) {
            device().launch(kernel, Range{items}, out, upload(values), step);
            CHECK(out.to_vector() == tabulate(items, [&](int count) {
                unsigned hash = 1;
                for (int k = 0; step > 0 && k < count; k += step) hash = hash * 3 + values[k];
                for (int k = count; k > 0; --k) hash = hash * 5 + values[k];
                for (Index k = INT_MAX - count; k < INT_MAX; k += 2)
                    hash = hash * 7 + static_cast<unsigned>(k);
                return hash;
            }));
        }
    }
}
