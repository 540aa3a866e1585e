// Random programs, whose gradients by reverse mode, by forward mode and by central differences must agree.
#include "derivatives/differences.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Point = Vec<double, 4>;
using Real = Value<double>;

/// It traces the same program for the same seed. Every variable stays near 1, so that differences are
/// accurate.
class Program {
public:
    Program(unsigned seed, const Var<Point>& start, const Value<Index>& item)
        : random_{seed}, state_{start}, item_{item} {}

    Real run() {
        block(0, false);
        block(0, false);
        return dot(state_, Point{1, -2, 0.5, 3}) + array_[0] + array_[1] * array_[2];
    }

private:
    int pick(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }

    Value<Index> small_number(int count) {
        const Value<Index> base = counters_.empty() ? item_ : counters_.back() + item_;
        return (base * (1 + pick(3)) + pick(5)) % count;
    }

    Real leaf() {
        if (pick(5) == 0) return array_[small_number(3)];
        return pick(6) == 0 ? Real{0.25 * (1 + pick(4))} : Real{state_[pick(4)]};
    }

    Value<bool> condition() {
        if (pick(2) == 0) return small_number(3) == 0;
        const Real a = leaf();
        return a > 0.013 * (1 + pick(20));
    }

    Real expression(int depth) {
        if (depth == 0) return leaf();
        const Real a = expression(depth - 1);
        const Real b = expression(pick(depth));
        switch (pick(11)) {
        case 0: return (a + b) / 2;
        case 1: return tanh(a - b);
        case 2: return a * b;
        case 3: return a / (1 + b * b);
        case 4: return sin(a) * cos(b);
        case 5: return sqrt(0.1 + a * a) - 0.5 * b;
        case 6: return max(a, b * 0.77 + 0.011);
        case 7: return exp(-a * a) * b;
        case 8: return select(a > 0.1, a * log(a), b);
        case 9: return atan2(a, 2 + b * b);
        default: return lerp(a, b, 0.3);
        }
    }

    void loop(int depth) {
        const Value<Index> length = small_number(depth == 0 && pick(4) == 0 ? 9 : 4);
        const auto body = [&](const Value<Index>& counter) {
            counters_.push_back(counter);
            block(depth + 1, true);
            counters_.pop_back();
        };
        if (pick(3) > 0) {
            for (auto counter : range(length)) body(counter);
            return;
        }
        Var<Index> left = (Index{1} << length) - 1;
        while_([&] { return left > 0; }, [&] {
            left >>= 1;
            body(left);
        });
    }

    void statement(int depth, bool in_loop) {
        const int kind = pick(depth < 3 ? 10 : 6);
        if (kind == 4 && writes_array_) {
            const Real value = sin(expression(1));
            array_[small_number(3)] = value;
        } else if (kind == 5 && in_loop) {
            const Value<bool> leaves = condition();
            if_(leaves, [&] { pick(2) == 0 ? break_() : continue_(); });
        } else if (kind == 6 || kind == 7) {
            const Value<bool> chosen = condition();
            if_(chosen, [&] { block(depth + 1, in_loop); }).else_([&] { statement(depth + 1, in_loop); });
        } else if (kind > 7) {
            loop(depth);
        } else {
            const Real value = expression(2);
            Var<double>& target = state_[pick(4)];
            target = 0.6 * target + 0.4 * sin(value);
        }
    }

    void block(int depth, bool in_loop) {
        for (int count = 1 + pick(3); count > 0; --count) statement(depth, in_loop);
    }

    std::mt19937 random_;
    bool writes_array_ = pick(2) == 0;
    Var<Point> state_;
    Value<Index> item_;
    PrivateArray<double> array_{3};
    std::vector<Value<Index>> counters_;
};

Var<Point> point_at(const In& x, const Value<Index>& i) {
    return {x[4 * i], x[4 * i + 1], x[4 * i + 2], x[4 * i + 3]};
}

} // namespace

TEST_CASE("random kernels have one gradient by both modes and by differences", "[random]") {
    constexpr Index items = 37;
    const char* rounds = std::getenv("LATHE_TEST_ROUNDS");
    for (unsigned seed = 0; seed < (rounds ? std::stoul(rounds) : 10); ++seed) {
        CAPTURE(seed);
        const auto f = [&](const Var<Point>& p) { return Program{seed, p, global_id()}.run(); };
        const Numbers at = noise(4 * items, seed);
        const Numbers by_reverse = check_adjoint(Range{items}, at, Numbers(items, 1), [&](In x, Out y) {
            y[global_id()] = f(point_at(x, global_id()));
        }, {.log_bytes = 32768});

        const Kernel forward{"forward(x, slopes)", [&](In x, Span<Point> slopes) {
            slopes[global_id()] = gradient(f, point_at(x, global_id()));
        }};
        Buffer<Point> slopes{device(), items};
        device().launch(forward, Range{items}, upload(at), slopes);
        check_close(slopes.as<double>().to_vector(), by_reverse, 1e-10);
        if (seed >= 10 || device().info().id != "cpu") continue;
        // Groups of one have code of one lane.
        Buffer<Point> one_by_one{device(), items};
        device().launch(forward, Grid{items, 1}, upload(at), one_by_one);
        check_close(one_by_one.as<double>().to_vector(), by_reverse, 1e-10);
    }
}
