// A walk through a bounding volume hierarchy, with a private stack.
#include "race.hpp"

#include <random>

namespace lathe::bench {
namespace {

/// A leaf has no children, and is itself the thing that a ray hits.
struct Node {
    Vec<float, 4> low;
    Vec<float, 4> high;
};
LATHE_STRUCT(Node, low, high);

/// Splits a box along each axis in turn, and shrinks the leaves so that rays pass between them. A node's
/// `low.w` is the index of its first child, which the second follows, or 0.
void split(std::vector<Node>& nodes, std::size_t at, int depth, std::minstd_rand& random) {
    const float share = 0.4f + 0.2f * static_cast<float>(random() % 256) / 256;
    Node first = nodes[at];
    Node second = first;
    if (depth == 0) {
        nodes[at].high = first.low + (first.high - first.low) * share;
        return;
    }
    const int axis = depth % 3;
    first.high[axis] = first.low[axis] + (first.high[axis] - first.low[axis]) * share;
    second.low[axis] = first.high[axis];
    const std::size_t child = nodes.size();
    nodes[at].low.w = static_cast<float>(child);
    nodes.insert(nodes.end(), {first, second});
    split(nodes, child, depth - 1, random);
    split(nodes, child + 1, depth - 1, random);
}

/// The distance to the nearest leaf, for each pixel of a camera that faces the unit cube.
Race bvh_walk(int side) {
    const auto trace = [](Span<float, 2> distance, Span<const Node> nodes, Var<float> pitch) {
        const auto ix = 1 / (global_id(0) * pitch + 0.01f);
        const auto iy = 1 / (global_id(1) * pitch + 0.01f);
        PrivateArray<int> stack{32};
        stack[0] = 0;
        Var top = 1;
        Var nearest = 4.f;
        while_([&] { return top > 0; }, [&] {
            const auto node = nodes[stack[--top]];
            const auto x0 = node.low.x * ix;
            const auto x1 = node.high.x * ix;
            const auto y0 = node.low.y * iy;
            const auto y1 = node.high.y * iy;
            const auto enter = max(max(min(x0, x1), min(y0, y1)), node.low.z + 1);
            const auto leave = min(min(max(x0, x1), max(y0, y1)), node.high.z + 1);
            if_(enter <= leave && enter < nearest, [&] {
                const auto child = cast<int>(node.low.w);
                if_(child == 0, [&] { nearest = enter; }).else_([&] {
                    stack[top++] = child + 1;
                    stack[top++] = child;
                });
            });
        });
        distance(global_id(1), global_id(0)) = nearest;
    };
    std::vector<Node> nodes{{{0, 0, 0, 0}, {1, 1, 1, 0}}};
    std::minstd_rand random; // NOLINT(bugprone-random-generator-seed): the same scene each time
    split(nodes, 0, 15, random);
    Buffer<Node> scene{device(), nodes.size()};
    if (device_runs_kernels()) scene.copy_from(nodes);
    return race(trace, Range{side, side},
                {.text = R"(
        typedef struct __attribute__((aligned(16))) { float x, y, z, w; } Point;
        typedef struct { Point low, high; } Node;
        KERNEL(global float* restrict distance, global const Node* restrict nodes, float pitch) {
            ITEM;
            float ix = 1 / (x * pitch + 0.01f), iy = 1 / (y * pitch + 0.01f), nearest = 4;
            int stack[32], top = 1;
            stack[0] = 0;
            while (top > 0) {
                Node node = nodes[stack[--top]];
                float x0 = node.low.x * ix, x1 = node.high.x * ix, y0 = node.low.y * iy, y1 = node.high.y * iy;
                float enter = fmax(fmax(fmin(x0, x1), fmin(y0, y1)), node.low.z + 1);
                float leave = fmin(fmin(fmax(x0, x1), fmax(y0, y1)), node.high.z + 1);
                if (enter <= leave && enter < nearest) {
                    int child = node.low.w;
                    if (child == 0) nearest = enter;
                    else { stack[top++] = child + 1; stack[top++] = child; }
                }
            }
            distance[y * nx + x] = nearest;
        })",
                 .unstable = 2e-4},
                zeros<float>(side, side), std::move(scene), 0.7f / static_cast<float>(side));
}

} // namespace

Entries tree_kernels() { return {{"BVH walk", {64, 256}, bvh_walk, 2048, loop_of(Unit::multiplications)}}; }

} // namespace lathe::bench
