// Short ways to run a kernel on the device under test, which LATHE_DEVICE chooses.
#pragma once

#include "support/catch.hpp"

#include <lathe/lathe.hpp>

#include <numeric>
#include <vector>

namespace lathe::test {

/// The least and the greatest level of this architecture.
#ifdef __aarch64__
inline constexpr const char* least_level = "armv8-a";
inline constexpr const char* greatest_level = "armv8.1-a";
#else
inline constexpr const char* least_level = "x86-64";
inline constexpr const char* greatest_level = "x86-64-v4";
#endif

inline const Device& device() {
    static const Device chosen = default_device();
    return chosen;
}

/// `f(i)` for each i below `count`, computed on the host.
template <std::invocable<int> F>
auto tabulate(Index count, F f) {
    std::vector<decltype(f(0))> values;
    values.reserve(static_cast<std::size_t>(count));
    for (int i = 0; i < count; ++i) values.push_back(f(i));
    return values;
}

/// What `body` leaves in a zeroed buffer of `count` elements.
template <Element T, Shape S, std::invocable<Span<T>> F>
std::vector<T> run(const S& shape, Index count, F body, const Options& options = {}) {
    const Kernel kernel{"test(out)", options, [&](Span<T> out) { body(out); }};
    Buffer<T> out{device(), count};
    device().launch(kernel, shape, out);
    return out.to_vector();
}

/// The same, for one work-item.
template <Element T, std::invocable<Span<T>> F>
std::vector<T> run_one(Index count, F body, const Options& options = {}) {
    return run<T>(Range{1}, count, body, options);
}

/// `f` of each work-item's id, as an `int`.
template <Element T, std::invocable<Value<int>> F>
std::vector<T> each(Index count, F f) {
    return run<T>(Range{count}, count, [&](Span<T> out) { out[global_id()] = f(cast<int>(global_id())); });
}

/// The same, in groups.
template <Element T, std::invocable<Value<int>> F>
std::vector<T> each_in_groups(int groups, int group_size, F f, const Options& options = {}) {
    return run<T>(Grid{groups, group_size}, Index{groups} * group_size,
                  [&](Span<T> out) { out[global_id()] = f(cast<int>(global_id())); }, options);
}

template <Element T>
Buffer<T> upload(const std::vector<T>& values) {
    if constexpr (std::same_as<T, bool>) {
        Buffer<bool> buffer{device(), values.size()};
        buffer.as<std::uint8_t>().copy_from(std::vector<std::uint8_t>(values.begin(), values.end()));
        return buffer;
    } else {
        return Buffer{device(), values};
    }
}

/// `f` of the elements of some vectors, which the kernel loads, so that no compiler can fold them.
template <Element R, std::copy_constructible F, Element... T>
std::vector<R> map_with(const Options& options, F f, const std::vector<T>&... inputs) {
    const Kernel kernel{"map", options,
                        [&](Span<R> out, Span<const T>... in) { out[global_id()] = f(in[global_id()]...); }};
    Buffer<R> out{device(), std::min({inputs.size()...})};
    device().launch(kernel, Range{out.size()}, out, upload(inputs)...);
    return out.to_vector();
}

template <Element R, std::copy_constructible F, Element... T>
std::vector<R> map(F f, const std::vector<T>&... inputs) {
    return map_with<R>({}, f, inputs...);
}

} // namespace lathe::test
