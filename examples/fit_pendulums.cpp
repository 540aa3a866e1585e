// Finds the stiffness, coupling and friction of a ring of pendulums from its motion, by descending the
// gradient of a simulation of 500 steps. The picture has time going down: the first guess, the fit, and what
// was observed.
#include "picture.hpp"

using namespace lathe;

constexpr int pendulums = 200;
constexpr int ticks = 500;

using State = Vec<float, 2>; // An angle and its rate.
using Motion = Buffer<State, 2>;

int main(int argc, char** argv) try {
    const Kernel swing{"swing(logs, now, next)",
                       [](Span<const float> logs, Span<const State> now, Span<State> next) {
        constexpr float tick = 0.01f;
        const auto i = global_id();
        const auto [angle, rate] = now[i];
        const auto twist = now[(i + 1) % pendulums].x + now[(i + pendulums - 1) % pendulums].x - 2 * angle;
        const auto faster =
            rate + tick * (exp(logs[1]) * twist - exp(logs[0]) * sin(angle) - exp(logs[2]) * rate);
        next[i] = Vec{angle + tick * faster, faster};
    }};
    const Device device = default_device();
    const auto simulate = [&](const Buffer<float>& logs, Motion& motion) {
        motion.row(0) =
            map([](auto i) { return Vec{2 * exp(-0.01f * (i - 100) * (i - 100)), 0.f}; }, element_index);
        for (int step = 0; step < ticks; ++step)
            device.launch(swing, Range{pendulums}, logs, motion.row(step), motion.row(step + 1));
    };
    Motion observed{device, {ticks + 1, pendulums}};
    Motion guessed{device, {ticks + 1, pendulums}};
    Motion fitted{device, {ticks + 1, pendulums}};
    // Logarithms keep each parameter positive, and give all three one scale.
    const std::vector truth{std::log(4.f), std::log(200.f), std::log(0.3f)};
    Buffer logs{device, std::vector{std::log(2.5f), std::log(60.f), std::log(1.f)}};
    simulate(Buffer{device, truth}, observed);
    simulate(logs, guessed);

    // One graph holds the simulation, its adjoints and a step of Adam.
    Buffer<float, 0> loss{device};
    Buffer<float> mean{device, 3};
    Buffer<float> square{device, 3};
    GraphScalar pace{0.f};
    Tape tape{device};
    tape.watch(logs);
    Graph descend{device};
    descend.record([&] {
        tape.record([&] {
            simulate(logs, fitted);
            loss = sum(dot(fitted - observed, fitted - observed), all_axes);
        });
        tape.backward(loss);
        const auto slopes = tape.gradient(logs);
        mean += 0.3f * (slopes - mean);
        square += 0.1f * (slopes * slopes - square);
        logs -= pace * mean * rsqrt(square + 1e-12f);
    });
    for (int round = 0; round < 80; ++round) {
        pace = 0.1f * std::pow(0.96f, static_cast<float>(round));
        descend.replay();
    }

    Buffer<Pixel, 2> picture{device, {ticks + 1, 3 * pendulums}};
    const auto colour = [](auto state) {
        return cast<std::uint8_t>(127 + 127 * cos(Vec{-1.f, 0.f, 1.f} + 1.5f * state.x));
    };
    for (int left = 0; const Motion* motion : {&guessed, &fitted, &observed}) {
        picture.slice(1, left, left + pendulums) = map(colour, *motion);
        left += pendulums;
    }
    write_picture(picture, argc > 1 ? argv[1] : "fit_pendulums.ppm");
    bool is_close = true;
    for (std::size_t n = 0; const float found : logs.to_vector()) {
        std::cout << "Found " << std::exp(found) << " for " << std::exp(truth[n]) << ".\n";
        is_close &= std::abs(found - truth[n++]) < 0.02f;
    }
    return is_close ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
