// Gradients of programs.
#include "derivatives/differences.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Vector = Buffer<double>;
using Loss = Buffer<double, 0>;

/// `program` may overwrite its argument.
void check_tape(Index count, const std::function<Loss(Vector&)>& program) {
    const Numbers at = noise(count, 1);
    Vector x = upload(at);
    Loss loss{device()};
    Tape tape{device()};
    tape.watch(x);
    tape.record([&] { loss = program(x); });
    fill(x, 100);
    tape.backward(loss);
    const Numbers first = tape.gradient(x).to_vector();
    check_gradient([&](const Numbers& values) {
        Vector moved = upload(values);
        return program(moved).value();
    }, at, first);
    tape.backward(loss);
    check_close(tape.gradient(x).to_vector(), first);
}

struct Particle {
    Vec<float, 2> position;
    int kind;
    float mass;
};
LATHE_STRUCT(Particle, position, kind, mass);

} // namespace

TEST_CASE("a tape follows expressions, broadcasts, copies and sums", "[tape]") {
    check_tape(60, [](Vector& x) -> Loss {
        const auto m = x.subspan(0, 48).reshape(6, 8);
        const Buffer<double, 2> scaled =
            m * x.subspan(48, 8) + sin(x.subspan(54, 6).with_axis(1)) * x.pick(0, 59);
        Buffer<double, 2> turned{device(), {8, 6}};
        turned = scaled.transposed();
        turned.row(2) = x.subspan(0, 6).flipped(0);
        turned.column(1).copy_from(Numbers(8, 0.5));
        const auto columns = sum(turned * turned, Axis{0});
        return sum(columns / (2.0 + sum(tanh(scaled), Axis{1}) * 0.1), all_axes);
    });
}

TEST_CASE("a tape keeps what is overwritten", "[tape]") {
    const Kernel step{"step(from, to)", [](In from, Out to) {
        const auto i = global_id();
        to[i] = from[i] + 0.1 * sin(from[(i + 1) % from.extent(0)]) * from[i];
    }};
    const Kernel in_place{"in_place(x)", [](Out x) {
        x[global_id()] *= cos(x[global_id()]);
        x[global_id()] += x[global_id()] * x[global_id()];
    }};
    check_tape(50, [&](Vector& x) -> Loss {
        Vector other{device(), 50};
        for (int round = 0; round < 4; ++round) {
            device().launch(step, Range{50}, x, other);
            device().launch(step, Range{50}, other, x);
            device().launch(in_place, Range{25}, x.slice(0, round % 2, 50, 2));
            x = tanh(x * other);
            x.subspan(1, 49) += x.subspan(0, 49);
            fill(x.subspan(0, 3), 0.25);
        }
        return sum(x * x, all_axes);
    });
}

TEST_CASE("a tape follows matmul, with batches and an epilogue", "[tape]") {
    check_tape(120, [](Vector& x) -> Loss {
        const auto batch = x.subspan(0, 60).reshape(3, 4, 5);
        const auto weights = x.subspan(60, 30).reshape(6, 5).transposed();
        Buffer<double, 3> hidden{device(), {3, 4, 6}};
        matmul(batch, weights, hidden, [](auto total, auto, auto column, In bias) {
            return tanh(total + bias[column]);
        }, x.subspan(90, 6));
        Buffer<double, 2> square{device(), {4, 4}};
        for (const int n : {0, 2})
            matmul(hidden.row(n), hidden.row(1).transposed(), square,
                   [](auto total, auto row, auto column, Span<const double, 2> old) {
                return total * (1 + old(row, column));
            }, square);
        return sum(square * square, all_axes);
    });
}

TEST_CASE("a tape follows a product of 16-bit matrices", "[tape]") {
    Buffer<Half, 2> a{cast<Half>(Buffer<float, 2>{device(), {2, 2}, {1, 2, 3, 4}})};
    Buffer<float, 2> c{device(), {2, 2}};
    Tape tape{device()};
    tape.watch(a);
    tape.record([&] { matmul(a, a, c); });
    tape.backward(c, Buffer<float, 2>{device(), {2, 2}, {1, 0, 0, 10}});
    CHECK(Buffer{cast<float>(tape.gradient(a))}.to_vector() == std::vector{2.f, 33.f, 22.f, 80.f});
}

TEST_CASE("a tape follows structs and their members", "[tape]") {
    auto particles = upload<Particle>({{{1, 2}, 3, 4}, {{5, 6}, 7, 8}});
    Buffer<float, 0> loss{device()};
    Tape tape{device()};
    tape.watch(particles);
    tape.record([&] {
        Buffer<Particle> copy{device(), 2};
        copy = particles.flipped(0);
        const auto position = copy.member(&Particle::position);
        loss = sum(copy.member(&Particle::mass) * dot(position, position) * copy.member(&Particle::kind),
                   all_axes);
    });
    tape.backward(loss);
    CHECK(tape.gradient(particles.member(&Particle::mass)).to_vector() == std::vector{15.f, 427.f});
    CHECK(tape.gradient(particles).to_vector()[0].position == Vec{24.f, 48.f});
}

TEST_CASE("the gradient of a broadcast number is summed without stalling", "[tape][cpu]") {
    constexpr Index count = 40'000'000;
    Buffer<float, 0> scale{device()};
    Buffer<float, 0> loss{device()};
    const Buffer<std::uint8_t> zeros{device(), count};
    Tape tape{device()};
    tape.watch(scale);
    tape.record([&] { loss = sum(scale * (zeros + 0.1f), all_axes); });
    tape.backward(loss);
    check_close<float>({tape.gradient(scale).value()}, {0.1f * static_cast<float>(count)}, 1e-5);
}

TEST_CASE("a step of descent can be one graph", "[tape][graph]") {
    auto x = upload<float>({0, 0, 0});
    const auto target = upload<float>({1, -2, 3});
    Buffer<float, 0> loss{device()};
    GraphScalar scale{1.f};
    Tape tape{device()};
    tape.watch(x);
    Graph descend{device()};
    descend.record([&] {
        tape.record([&] { loss = sum(scale * (x - target) * (x - target), all_axes); });
        tape.backward(loss);
        x -= 0.25f * tape.gradient(x);
    });
    descend.replay();
    descend.replay();
    CHECK(x.to_vector() == std::vector{0.75f, -1.5f, 2.25f});
    scale = 2;
    descend.replay();
    CHECK(x.to_vector() == target.to_vector());
}

TEST_CASE("as_constants stops a gradient", "[tape]") {
    auto x = upload<float>({1, 3});
    Buffer<float, 0> loss{device()};
    Tape tape{device()};
    tape.watch(x);
    tape.record([&] {
        const float largest = tape.as_constants([&] { return max(x); });
        loss = sum(x * stop_gradient(x) * largest, all_axes);
    });
    tape.backward(loss);
    CHECK(tape.gradient(x).to_vector() == std::vector{3.f, 9.f});
}

TEST_CASE("as_constants stops the gradient of an expression or a view that it returns", "[tape]") {
    auto x = upload<float>({1, 3});
    Buffer<float, 0> loss{device()};
    Tape tape{device()};
    tape.watch(x);
    tape.record([&] {
        const auto twice = tape.as_constants([&] { return x * 2.f; });
        const auto last = tape.as_constants([&] { return x.subspan(1, 1); });
        loss = sum(x * twice * last, all_axes);
    });
    tape.backward(loss);
    CHECK(tape.gradient(x).to_vector() == std::vector{6.f, 18.f});
}

TEST_CASE("a product of Half takes a seed that Half cannot hold", "[tape][fp16]") {
    for (const std::pair<float, float>& each : {std::pair{0x1p8f, 0x1p-27f}, {0x1p-14f, 0x1p17f}}) {
        Buffer<Half, 2> a{device(), {64, 2}};
        Buffer<Half, 2> w{device(), {2, 2}};
        Buffer<float, 2> c{device(), {64, 2}};
        Buffer<float, 0> loss{device()};
        fill(a, each.first);
        Tape tape{device()};
        tape.watch(w);
        tape.record([&] {
            matmul(a, w, c);
            loss = sum(c * each.second, all_axes);
        });
        tape.backward(loss);
        CHECK(tape.gradient(w).to_vector() == std::vector(4, Half(64 * each.first * each.second)));
    }
}

TEST_CASE("a tape refuses what would lose a gradient", "[cpu]") {
    auto x = upload<float>({1, 3});
    Buffer<float, 0> loss{device()};
    Tape tape{device()};
    tape.watch(x);
    const auto refusal = [&](const std::function<void()>& body) {
        return message_of<Error>([&] { tape.record(body); });
    };
    CHECK_THAT(refusal([&] { static_cast<void>(sum(x * x)); }), contains("all_axes"));
    CHECK_THAT(refusal([&] { sort(x); }), contains("sort") && contains("as_constants"));
    CHECK_THAT(refusal([&] { static_cast<void>(Buffer{2.f * x}.to_vector()); }), contains("to_vector"));
    CHECK_THAT(refusal([&] { static_cast<void>(x.native()); }), contains("native"));
    CHECK_THAT(refusal([&] { const Buffer bits = x.as<int>() + 1; }), contains("view of it as int"));
    CHECK_THAT(refusal([&] { Graph{device()}.replay(); }), contains("graph"));
    CHECK_THAT(message_of<Error>([&] { tape.backward(loss); }), contains("must follow"));
    tape.record([&] { fill(loss, 1); });
    CHECK_THAT(message_of<Error>([&] { tape.backward(loss); }), contains("depends on no buffer"));
    CHECK_THAT(message_of<Error>([&] { static_cast<void>(tape.gradient(loss)); }),
               contains("does not watch"));
}

TEST_CASE("a tape follows what a kernel writes through one view and reads through another", "[tape]") {
    const Kernel recur{"recur(x, from, to)", [](In x, In from, Out to) {
        for (auto j : range(x.extent(0))) to[j] = 0.5 * from[j] + x[j];
    }};
    check_tape(8, [&](Vector& x) -> Loss {
        Vector history{device(), 9};
        device().launch(recur, Range{1}, x, history.subspan(0, 8), history.subspan(1, 8));
        return sum(history * history, all_axes);
    });
}

TEST_CASE("a tape follows a copy of vectors in five axes, and takes its own gradient as a constant",
          "[tape]") {
    using Pairs = Buffer<Vec<float, 2>, 5>;
    Pairs x{device(), {1, 1, 1, 1, 1}, {Vec{1.f, 2.f}}};
    Pairs copy{device(), {1, 1, 1, 1, 1}};
    Buffer<float, 0> loss{device()};
    Tape tape{device()};
    tape.watch(x);
    tape.record([&] {
        copy = x;
        loss = sum(dot(copy, copy), all_axes);
    });
    tape.backward(loss);
    CHECK(tape.gradient(x).to_vector() == std::vector{Vec{2.f, 4.f}});
    tape.record([&] { loss = sum(dot(x, tape.gradient(x)) * 3 + length(tape.gradient(x)), all_axes); });
    tape.backward(loss);
    CHECK(tape.gradient(x).to_vector() == std::vector{Vec{6.f, 12.f}});
}
