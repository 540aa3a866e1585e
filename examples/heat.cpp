// The program of docs/tutorial.md: heat spreads through a plate from one hot edge and two heaters.
#include "picture.hpp"

#include <chrono>

using namespace lathe;

int main(int argc, char** argv) try {
    const Kernel spread{"spread(from, to)", [](Span<const float, 2> from, Span<float, 2> to) {
        auto row = global_id(1);
        auto column = global_id(0);
        Var total = from(row - 1, column) + from(row + 1, column);
        total += from(row, column - 1) + from(row, column + 1);
        if_(from(row, column) < 1, [&] { to(row, column) = total / 4; });
    }};

    const Device device = default_device();
    const int side = 128;
    Buffer<float, 2> plate{device, {side, side}};
    Buffer<float, 2> next{device, {side, side}};

    try {
        device.launch(spread, Range{side, side}, plate, next);
        device.synchronize();
    } catch (const KernelError& error) {
        std::cout << error.what() << '\n';
    }

    const Range inside = Range{side - 2, side - 2}.from(1, 1);

    fill(plate.row(0), 0.9f);
    fill(plate.slice(0, 60, 70).slice(1, 20, 40), 1);
    fill(plate.slice(0, 90, 110).slice(1, 80, 85), 1);
    next = plate;

    device.launch(spread, inside, plate, next);
    std::cout << "One step changes a cell by up to " << max(abs(next - plate)) << '\n';

    Graph hundred_steps{device};
    hundred_steps.record([&] {
        for (int n = 0; n < 50; ++n) {
            device.launch(spread, inside, plate, next);
            device.launch(spread, inside, next, plate);
        }
    });

    const auto start = std::chrono::steady_clock::now();
    int steps = 0;
    do {
        hundred_steps.replay();
        steps += 100;
    } while (max(abs(next - plate)) > 1e-4f);
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    std::cout << steps << " steps on " << device.info().id << ", " << time.count() / steps << " us each\n";

    const auto colour = [](auto heat) {
        return cast<std::uint8_t>(255 * clamp(3 * heat - Vec{0.f, 1.f, 2.f}, 0.f, 1.f));
    };
    const Buffer picture = map(colour, plate);
    write_picture(picture, argc > 1 ? argv[1] : "heat.ppm");
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
