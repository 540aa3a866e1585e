// Element types, views, tables, private arrays and functions.
#include "race.hpp"

namespace lathe::bench {
namespace {

struct Particle {
    Vec<float, 3> at;
    Vec<float, 3> velocity;
    float mass;
    int age;
};
LATHE_STRUCT(Particle, at, velocity, mass, age);

template <FloatingElement T>
Race small_floats(int n, const std::string& definitions) {
    const auto kernel = [=](Span<T> out, Span<const T> in) {
        const auto x = cast<float>(in[global_id()]);
        out[global_id()] = cast<T>(x * x + 0.5f);
    };
    return race(kernel, Range{n}, {definitions + R"(
        kernel void k(global T* restrict out, global const T* restrict in) {
            size_t i = get_global_id(0);
            float x = LOAD(i, in);
            STORE(x * x + 0.5f, i, out);
        })"},
                zeros<T>(n), noise<T>(4, n));
}

Race half_floats(int n) {
    return small_floats<Half>(n, "#define T half\n#define LOAD vload_half\n#define STORE vstore_half\n");
}

Race brain_floats(int n) {
    return small_floats<BFloat16>(n, R"(
        #define T ushort
        #define LOAD(i, p) as_float((uint)p[i] << 16)
        void STORE(float x, size_t i, global ushort* p) {
            uint bits = as_uint(x);
            p[i] = (isnan(x) ? bits | 0x400000 : bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
        })");
}

Race vectors(int n) {
    const auto kernel = [=](Span<float> out, Span<const Vec<float, 4>> in) {
        const auto v = in[global_id()];
        out.as<Vec<float, 4>>()[global_id()] = v * rsqrt(dot(v, v) + 1);
    };
    return race(kernel, Range{n}, {R"(
        kernel void k(global float4* restrict out, global const float4* restrict in) {
            float4 v = in[get_global_id(0)];
            out[get_global_id(0)] = v * rsqrt(dot(v, v) + 1);
        })"},
                zeros<float>(4 * n), noise<float>(1, 4 * n).as<Vec<float, 4>>());
}

Race structs(int n) {
    const auto kernel = [=](Span<float> memory) {
        auto& p = memory.as<Particle>()[global_id()];
        p.at += p.velocity * (0.01f * p.mass);
    };
    return race(kernel, Range{n}, {R"(
        typedef struct { float at[3], velocity[3], mass; int age; } Particle;
        kernel void k(global Particle* all) {
            global Particle* p = all + get_global_id(0);
            float step = 0.01f * p->mass;
            for (int d = 0; d < 3; ++d) p->at[d] += p->velocity[d] * step;
        })"},
                noise<float>(1, 8 * n));
}

Race views(int side) {
    const auto kernel = [=](Span<float, 2> out, Span<const float, 2> in) {
        Var sum = 0.f;
        for (int dy = -1; dy <= 1; ++dy) {
            const auto line = in.row(clamp(global_id(1) + dy, 0, in.extent(0) - 1));
            for (int dx = -1; dx <= 1; ++dx) sum += line[clamp(global_id(0) + dx, 0, line.size() - 1)];
        }
        out(global_id(1), global_id(0)) = sum;
    };
    return race(kernel, Range{side, side}, {R"(
        kernel void k(global float* restrict out, global const float* restrict in) {
            int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
            float sum = 0;
            for (int dy = -1; dy <= 1; ++dy) {
                global const float* line = in + clamp(y + dy, 0, n - 1) * n;
                for (int dx = -1; dx <= 1; ++dx) sum += line[clamp(x + dx, 0, n - 1)];
            }
            out[y * n + x] = sum;
        })"},
                zeros<float>(side, side), noise<float>(1, side, side));
}

Race tables(int n) {
    std::vector<float> roots(256);
    std::string list;
    for (int i = 0; i < 256; ++i) list += std::to_string(roots[i] = std::sqrt(static_cast<float>(i))) + "f,";
    const auto kernel = [=](Span<float> out, Span<const std::uint8_t> in) {
        out[global_id()] = table(roots)[in[global_id()]];
    };
    return race(kernel, Range{n}, {"constant float roots[] = {" + list + R"(};
        kernel void k(global float* restrict out, global const uchar* restrict in) { out[get_global_id(0)] = roots[in[get_global_id(0)]]; })"},
                zeros<float>(n), noise<std::uint8_t>(256, n));
}

Race private_arrays(int n) {
    const auto kernel = [=](Span<float> out, Span<const float> in, Var<int> length) {
        PrivateArray<float> cells{length};
        for (auto k : range(length)) cells[k] = in[global_id()] * k;
        for (auto round : range(1, length))
            for (auto k : range(length - round)) cells[k] = 0.5f * (cells[k] + cells[k + 1]);
        out[global_id()] = cells[0];
    };
    return race(kernel, Range{n}, {R"(
        kernel void k(global float* restrict out, global const float* restrict in, int length) {
            float cells[24];
            for (int k = 0; k < length; ++k) cells[k] = in[get_global_id(0)] * k;
            for (int round = 1; round < length; ++round)
                for (int k = 0; k < length - round; ++k) cells[k] = 0.5f * (cells[k] + cells[k + 1]);
            out[get_global_id(0)] = cells[0];
        })"},
                zeros<float>(n), noise<float>(1, n), 24);
}

Race functions(int n) {
    const Function step{"step", [](Var<float> x) { return 3.2f * x * (1 - x); }};
    const auto kernel = [=](Span<float> out, Span<const float> in, Var<int> trips) {
        Var x = in[global_id()];
        for ([[maybe_unused]] auto trip : range(trips).unroll(4)) x = step(x);
        out[global_id()] = x;
    };
    return race(kernel, Range{n}, {R"(
        float next(float x) { return 3.2f * x * (1 - x); }
        kernel void k(global float* restrict out, global const float* restrict in, int trips) {
            float x = in[get_global_id(0)];
            #pragma unroll 4
            for (int trip = 0; trip < trips; ++trip) x = next(x);
            out[get_global_id(0)] = x;
        })"},
                zeros<float>(n), noise<float>(1, n), 50);
}

} // namespace

Entries type_features() {
    Entries all;
    all.push_back({"Half", {1 << 14, 1 << 21}, half_floats});
    all.back().need = Need::fp16;
    all.push_back({"BFloat16", {1 << 14, 1 << 21}, brain_floats});
    all.push_back({"Vec", {1 << 14, 1 << 20}, vectors});
    all.push_back({"struct", {1 << 14, 1 << 19}, structs});
    all.push_back({"views", {100, 1024}, views});
    all.push_back({"table", {1 << 14, 1 << 21}, tables});
    all.push_back({"private array", {1 << 10, 1 << 16}, private_arrays});
    all.push_back({"Function and unroll", {1 << 12, 1 << 18}, functions});
    return all;
}

} // namespace lathe::bench
