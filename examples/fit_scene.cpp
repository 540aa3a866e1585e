// Recovers where three glowing balls are, and their sizes and colours, from one picture of them. The renderer
// marches rays through fog, and its adjoint gives the gradient. The picture has the first guess, the fit and
// the goal.
#include "picture.hpp"

using namespace lathe;

using Colour = Vec<float, 3>;
struct Ball {
    Vec<float, 2> centre;
    float radius;
    Colour colour;
    float depth;
};
LATHE_STRUCT(Ball, centre, radius, colour, depth);

constexpr int side = 64;

int main(int argc, char** argv) try {
    const Kernel render{"render(balls, image)", [](Span<const Ball> balls, Span<Colour, 2> image) {
        const auto pixel = Vec{global_id(0) + 0.5f, global_id(1) + 0.5f} * 2.f / image.extent(0) - 1;
        Var<Colour> light;
        Var clear = 1.f;
        for (auto step : range(16)) {
            for (auto n : range(balls.size())) {
                const Var ball = balls[n];
                const auto offset = Vec{pixel.x - ball.centre.x, pixel.y - ball.centre.y,
                                        step / 8.f - 1 - stop_gradient(ball.depth)};
                const auto absorbed = clear * 0.4f / (1 + exp(12 * (length(offset) - ball.radius)));
                light += absorbed * ball.colour;
                clear -= absorbed;
            }
            if_(clear < 1e-3f, [] { break_(); });
        }
        image(global_id(1), global_id(0)) = light;
    }};
    const Device device = default_device();
    const Buffer truth{device, std::vector<Ball>{{{-0.4f, 0.3f}, 0.4f, {1, 0.3f, 0.1f}, 0.3f},
                                                 {{0.4f, 0.2f}, 0.3f, {0.2f, 0.9f, 0.3f}, 0},
                                                 {{0, -0.4f}, 0.2f, {0.2f, 0.4f, 1}, -0.3f}}};
    Buffer balls{device, std::vector<Ball>{{{-0.6f, 0.6f}, 0.2f, {0.5f, 0.5f, 0.5f}, 0.3f},
                                           {{0.7f, 0}, 0.2f, {0.5f, 0.5f, 0.5f}, 0},
                                           {{-0.3f, -0.6f}, 0.2f, {0.5f, 0.5f, 0.5f}, -0.3f}}};
    Buffer<Pixel, 2> picture{device, {4 * side, 12 * side}};
    const auto draw = [&](const Buffer<Ball>& scene, int panel) {
        Buffer<Colour, 2> large{device, {4 * side, 4 * side}};
        device.launch(render, Range{large}, scene, large);
        picture.slice(1, 4 * side * panel, 4 * side * (panel + 1)) = cast<std::uint8_t>(255 * large);
    };
    draw(balls, 0);

    Buffer<Colour, 2> goal{device, {side, side}};
    Buffer<Colour, 2> image{device, {side, side}};
    device.launch(render, Range{goal}, truth, goal);
    auto numbers = balls.as<float>();
    Buffer<float> mean{device, numbers.size()};
    Buffer<float> square{device, numbers.size()};
    for (int round = 0; round < 100; ++round) {
        device.launch(render, Range{image}, balls, image);
        // The gradient of the squared error by the image is twice the difference.
        Buffer by_image = 2 * (image - goal);
        Buffer<Ball> by_balls{device, balls.size()};
        device.launch(adjoint(render), Range{image}, WithGradient{balls, by_balls},
                      WithGradient{image, by_image});
        const auto slopes = by_balls.as<float>();
        mean += 0.3f * (slopes - mean);
        square += 0.1f * (slopes * slopes - square);
        numbers -= 0.05f * std::pow(0.97f, static_cast<float>(round)) * mean * rsqrt(square + 1e-12f);
    }

    draw(balls, 1);
    draw(truth, 2);
    write_picture(picture, argc > 1 ? argv[1] : "fit_scene.ppm");
    const float error = max(abs(numbers - truth.as<float>()));
    std::cout << "The worst parameter is out by " << error << ".\n";
    return error < 0.02f ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
