// One kernel with its arguments, and its twin.
#pragma once

#include "twin.hpp"
#include "work.hpp"

#include <functional>

namespace lathe::bench {

const Device& device();

/// False on a driver with no hardware, which compiles and takes launches. What is read from one is garbage.
bool device_runs_kernels();

struct Race {
    /// Traces the kernel afresh, and gives a function that launches it.
    std::function<std::function<void()>(const Options&)> trace;
    std::function<std::vector<double>()> results;
    std::function<std::vector<double>(Twin&)> results_of;
    TwinJob twin;
    double tolerance; ///< Of each result; see `require_agreement`.
    double unstable;  ///< The share of results that rounding may change altogether.
};

enum class Bound : std::uint8_t { memory, compute };

/// What a kernel uses that a device may lack.
enum class Need : std::uint8_t { nothing, fp16, fp64, subgroups };

struct Entry {
    std::string name;
    std::vector<int> sizes; ///< From the smallest.
    std::function<Race(int)> prepare;
    int gpu_size = 0; ///< Large enough to fill a GPU.
    Work work = {};
    Bound bound = Bound::compute;
    Need need = Need::nothing;
};

using Entries = std::vector<Entry>;

Entries streaming_kernels();
Entries grid_kernels();
Entries arithmetic_kernels();
Entries irregular_kernels();
Entries unseen_kernels();
Entries constant_kernels();
Entries lattice_kernels();
Entries particle_kernels();
Entries tree_kernels();
Entries algebra_kernels();
Entries held_out_kernels();
Entries type_features();
Entries group_features();
Entries math_features();

/// `f(i, u)` in a buffer of these extents, where u is from 0 up to 1, and the same each time.
template <ScalarElement T, std::invocable<std::size_t, double> F, std::integral... E>
Buffer<T, sizeof...(E)> filled(F f, E... extents) {
    std::vector<T> values((static_cast<std::size_t>(extents) * ...));
    std::uint64_t state = values.size();
    for (std::size_t i = 0; i < values.size(); ++i) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        values[i] = static_cast<T>(f(i, static_cast<double>(state >> 40) / (1 << 24)));
    }
    if (!device_runs_kernels()) return {device(), {extents...}};
    return {device(), {extents...}, values};
}

template <ScalarElement T, std::integral... E>
Buffer<T, sizeof...(E)> noise(double limit, E... extents) {
    return filled<T>([&](std::size_t, double u) { return limit * u; }, extents...);
}

template <ScalarElement T, std::integral... E>
Buffer<T, sizeof...(E)> zeros(E... extents) {
    return {device(), {extents...}};
}

template <std::movable T>
TwinArgument twin_argument(const T& argument) {
    if constexpr (detail::DeviceMemory<T>) {
        if (!device_runs_kernels()) return {TwinArgument::Kind::buffer, {}};
        return {TwinArgument::Kind::buffer, argument.template as<std::uint8_t>().to_vector()};
    } else {
        const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof(T)>>(argument);
        return {TwinArgument::Kind::value, {bytes.begin(), bytes.end()}};
    }
}

struct Source {
    std::string text;
    std::string options = {};
    std::vector<TwinArgument> extra = {}; ///< After the kernel's own arguments.
    double tolerance = 1e-4;
    double unstable = 0;
    bool fast_math = false;
};

/// The first argument is the buffer of results.
template <std::copy_constructible Body, Shape S, ScalarElement T, int Rank, std::movable... A>
Race race(Body body, const S& shape, const Source& source, BufferView<T, Rank> out, A... arguments) {
    Race made{
        .twin = {source.text, source.options, {}, {}, {twin_argument(out), twin_argument(arguments)...}},
        .tolerance = source.tolerance,
        .unstable = source.unstable};
    made.twin.arguments.insert(made.twin.arguments.end(), source.extra.begin(), source.extra.end());
    for (std::size_t d = 0; d < 3; ++d) {
        if constexpr (std::same_as<S, Grid>)
            made.twin.size[d] =
                shape.groups.values[d] * (made.twin.group_size[d] = shape.group_size.values[d]);
        else
            made.twin.size[d] = shape.size.values[d];
    }
    const auto kept = std::make_shared<std::tuple<BufferView<T, Rank>, A...>>(out, std::move(arguments)...);
    made.trace = [=, fast = source.fast_math](Options options) -> std::function<void()> {
        options.fast_math = fast;
        return [=, kernel = AnyKernel(Kernel{"k", options, body})] {
            std::apply([&](auto&... each) { device().launch(kernel, shape, each...); }, *kept);
        };
    };
    made.results = [out] {
        const std::vector<T> values = out.to_vector();
        return std::vector<double>(values.begin(), values.end());
    };
    made.results_of = [count = out.size()](Twin& twin) {
        std::vector<T> values(count);
        twin.read_results(values.data());
        return std::vector<double>(values.begin(), values.end());
    };
    return made;
}

/// The groups that cover `count`.
inline int groups_for(int count, int group_size) { return (count + group_size - 1) / group_size; }

} // namespace lathe::bench
