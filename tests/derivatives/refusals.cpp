// What reverse mode cannot get right is an error, with its name and line.
#include "derivatives/differences.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using Body = std::function<void(In x, Out y, Out scratch, Span<int> counts)>;

std::string refusal(const Body& body) {
    const Kernel kernel{"culprit(x, y, scratch, counts)",
                        [&](In x, Out y, Out scratch, Span<int> counts) { body(x, y, scratch, counts); }};
    const auto fresh = [] { return Buffer<double>{device(), 64}; };
    return message_of<TraceError>([&] {
        device().launch(adjoint(kernel), Grid{1, 64}, WithGradient{fresh(), fresh()},
                        WithGradient{fresh(), fresh()}, fresh(), Buffer<int>{device(), 1});
    });
}

/// The place that a message gives, for a line this far above the caller's.
auto names_line(int above, std::source_location here = std::source_location::current()) {
    return contains("refusals.cpp:" + std::to_string(here.line() - above) +
                    ": kernel 'culprit' has no adjoint");
}

} // namespace

TEST_CASE("a kernel with no sure adjoint is refused by name and line", "[cpu]") {
    std::string message = refusal([](In x, Out y, Out, Span<int>) {
        const Value factor = x[global_id()];
        y[global_id()] *= factor;
    });
    CHECK_THAT(message,
               names_line(2) && contains("argument 'y', which the kernel overwrites") && contains("Tape"));

    message = refusal([](In x, Out y, Out scratch, Span<int>) {
        scratch[global_id()] = x[global_id()];
        barrier();
        y[global_id()] = scratch[0];
    });
    CHECK_THAT(message, names_line(2) && contains("'scratch'") && contains("WithGradient"));

    message = refusal([](In x, Out y, Out, Span<int> counts) {
        const auto place = atomic_add(counts[0], 1);
        y[place] = x[global_id()];
    });
    CHECK_THAT(message, names_line(3) && contains("what this atomic gives"));

    message = refusal([](In x, Out y, Out, Span<int>) { atomic_max(y[0], x[global_id()]); });
    CHECK_THAT(message, names_line(1) && contains("only atomic_add"));

    message = refusal([](In x, Out y, Out, Span<int>) {
        y[global_id()] = bit_cast<double>(bit_cast<Index>(x[global_id()]) ^ 1);
    });
    CHECK_THAT(message, names_line(2) && contains("bits"));

    message = refusal([](In x, Out y, Out, Span<int>) {
        const auto words = y.as<Index>();
        words[global_id()] = x.as<Index>()[global_id()];
    });
    CHECK_THAT(message, names_line(3) && contains("as<T>()"));

    message = refusal([](In x, Out y, Out, Span<int>) {
        const auto total = subgroup_sum(x[global_id()]);
        if_(lane_id() > 7, [] { return_(); });
        y[global_id()] = subgroup_sum(total);
    });
    CHECK_THAT(message, names_line(2) && contains("some work-items end"));

    message = refusal([](In x, Out y, Out, Span<int>) {
        SharedArray<double> left{64};
        left[local_id()] = x[local_id()];
        if_(lane_id() < 16, [] { return_(); });
        y[local_id()] = subgroup_sum(left[local_id() - 16]);
    });
    CHECK_THAT(message, names_line(2) && contains("a store that others may read"));

    message = refusal([](In x, Out, Out, Span<int> counts) {
        const auto bits = bit_cast<int>(cast<float>(x[0]));
        counts[0] = bits;
    });
    CHECK_THAT(message, names_line(3) && contains("stored as an integer"));
}

TEST_CASE("an adjoint's arguments are checked", "[cpu]") {
    const Kernel square{"square(x, y)",
                        [](In x, Out y) { y[global_id()] = x[global_id()] * x[global_id()]; }};
    Buffer<double> x{device(), 4};
    Buffer<double> y{device(), 4};
    Buffer<double> dx{device(), 4};
    Buffer<double> dy{device(), 4};
    const auto refused = [&](const auto& kernel, auto&& first, auto&& second) {
        return message_of<LaunchError>([&] { device().launch(kernel, Range{4}, first, second); });
    };
    const auto back = adjoint(square);
    CHECK_THAT(refused(back, x, y), contains("no argument has a gradient"));
    CHECK_THAT(refused(square, WithGradient{x, dx}, y), contains("only its adjoint"));
    CHECK_THAT(refused(back, WithGradient{x, dx.subspan(0, 3)}, WithGradient{y, dy}),
               contains("is 4, but its gradient is 3"));
    CHECK_THAT(refused(back, WithGradient{x, y}, WithGradient{y, dy}),
               contains("gradient of 'x' overlaps argument 'y'"));
    CHECK_THAT(refused(back, WithGradient{x, dx}, WithGradient{x, dx}), contains("overwrites through 'y'"));

    const Kernel relay{"relay(x, y)", [](In from, Out to) {
        to[1] = 2 * from[0];
        to[2] = 3 * from[1];
    }};
    CHECK_THAT(refused(adjoint(relay), WithGradient{x, dx}, WithGradient{x, dy}),
               contains("must overlap as they do"));
}
