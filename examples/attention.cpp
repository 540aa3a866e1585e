// Causal flash attention, written with tiles. The scores never reach memory.
#include <lathe/lathe.hpp>

#include <cstdio>

using namespace lathe;

int main() try {
    constexpr int tokens = 200, width = 64, side = 64;
    const float scale = 1 / std::sqrt(float{width});

    // A group takes 64 queries through the keys, and rescales its totals as each row's peak rises.
    using In = Span<const Half, 2>;
    const Kernel attend{"attend(q, k, v, out)", [&](In q, In k, In v, Span<float, 2> out) {
        const auto top = group_id() * side;
        const Tile<Half> queries = TileWindow{q, {top, 0}, {side, width}}.load();
        const auto all_keys = TileWindow{k, {0, 0}, {side, width}}.going_down();
        const auto all_values = TileWindow{v, {0, 0}, {side, width}}.going_down();
        Tile<float> peak{side, 1, -INFINITY};
        Tile<float> weight{side, 1};
        Tile<float> total{side, width};
        for (const auto& [step, keys, values] : tile_steps(group_id() + 1, all_keys, all_values)) {
            Tile<float> scores{side, side};
            scores.multiply_add(queries, keys.transposed());
            const Tile<bool> is_seen = step * side + column_numbers(side) <= top + row_numbers(side);
            scores = select(is_seen, scores * scale, -INFINITY);
            const Tile<float> next = max(peak, max(scores, Axis{1}));
            const Tile<float> weights = exp(scores - next);
            weight = weight * exp(peak - next) + sum(weights, Axis{1});
            total *= exp(peak - next);
            total.multiply_add(cast<Half>(weights), values);
            peak = next;
        }
        TileWindow{out, {top, 0}, {side, width}}.store(total / weight);
    }};

    const Device device = default_device();
    Buffer<Half, 2> q{device, {tokens, width}}, k{device, {tokens, width}}, v{device, {tokens, width}};
    const auto wave = [](float rate) { return cast<Half>(2 * sin(cast<float>(element_index) * rate)); };
    outputs(q, k, v) = std::tuple{wave(0.7f), wave(1.3f), wave(0.11f)};
    Buffer<float, 2> fused{device, {tokens, width}};
    device.launch(attend, Tiles{(tokens + side - 1) / side}, q, k, v, fused);

    // The same in steps, through a whole matrix of weights.
    Buffer<float, 2> weights{device, {tokens, tokens}}, plain{device, {tokens, width}};
    matmul(q, k.transposed(), weights,
           [&](auto score, auto query, auto key) { return select(key <= query, score * scale, -INFINITY); });
    softmax(weights, weights, Axis{1});
    const Buffer values = cast<float>(v);
    matmul(weights, values, plain);
    const float error = max(abs(fused - plain));
    std::printf("Attention over %d tokens on %s; the largest difference is %g\n", tokens,
                device.info().id.c_str(), static_cast<double>(error));
    return error < 0.01f ? 0 : 1;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
