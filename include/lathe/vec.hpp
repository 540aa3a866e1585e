// Short vectors, and their description as elements.
#pragma once

#include <lathe/half.hpp>

#include <array>
#include <cstddef>
#include <string>

namespace lathe {

namespace detail {

template <int N>
concept VecLength = N == 2 || N == 3 || N == 4 || N == 8 || N == 16;

template <class T, int N>
inline constexpr std::size_t vec_alignment =
    N == 3 || !ScalarElement<T> ? alignof(T) : (sizeof(T) * N < 16 ? sizeof(T) * N : 16);

/// `base`, then `number`, with brackets round it if asked: "float4" or "float[4]".
constexpr std::array<char, 128> numbered_name(const char* base, std::size_t number, bool brackets) {
    std::array<char, 128> name{};
    std::size_t at = 0;
    for (; base[at] != 0 && at < 100; ++at) name[at] = base[at];
    if (brackets) name[at++] = '[';
    std::size_t power = 1;
    while (power * 10 <= number) power *= 10;
    for (; power > 0; power /= 10) name[at++] = static_cast<char>('0' + number / power % 10);
    if (brackets) name[at] = ']';
    return name;
}

} // namespace detail

/// `T` is a scalar type, or in a kernel a kernel value. Up to four components have the names x, y, z and w.
template <class T, int N>
    requires detail::VecLength<N>
struct alignas(detail::vec_alignment<T, N>) Vec {
    T components[static_cast<std::size_t>(N)];
    constexpr T& operator[](Index i) { return components[i]; }
    constexpr const T& operator[](Index i) const { return components[i]; }
};

template <class T>
struct alignas(detail::vec_alignment<T, 2>) Vec<T, 2> {
    T x, y;
    constexpr T& operator[](Index i) { return i == 0 ? x : y; }
    constexpr const T& operator[](Index i) const { return i == 0 ? x : y; }
};

template <class T>
struct Vec<T, 3> {
    T x, y, z;
    constexpr T& operator[](Index i) { return i == 0 ? x : i == 1 ? y : z; }
    constexpr const T& operator[](Index i) const { return i == 0 ? x : i == 1 ? y : z; }
};

template <class T>
struct alignas(detail::vec_alignment<T, 4>) Vec<T, 4> {
    T x, y, z, w;
    constexpr T& operator[](Index i) { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
    constexpr const T& operator[](Index i) const { return i == 0 ? x : i == 1 ? y : i == 2 ? z : w; }
};

template <ScalarElement T, std::same_as<T>... Rest>
Vec(T, Rest...) -> Vec<T, 1 + sizeof...(Rest)>;

template <ScalarElement T, int N>
constexpr bool operator==(const Vec<T, N>& a, const Vec<T, N>& b) {
    for (int i = 0; i < N; ++i)
        if (a[i] != b[i]) return false;
    return true;
}

namespace detail {

template <ScalarElement T, int N>
struct ElementTraits<Vec<T, N>> {
    static constexpr auto name = numbered_name(ElementTraits<T>::info.name, N, false);
    static constexpr TypeInfo info{name.data(),
                                   sizeof(Vec<T, N>),
                                   alignof(Vec<T, N>),
                                   true,
                                   Scalar::u8,
                                   0,
                                   ElementTraits<T>::info.scalars};
};

template <Element T, std::size_t N>
    requires(N > 0)
struct ElementTraits<std::array<T, N>> {
    static constexpr auto name = numbered_name(ElementTraits<T>::info.name, N, true);
    static constexpr TypeInfo info{name.data(),
                                   sizeof(T) * N,
                                   alignof(T),
                                   true,
                                   Scalar::u8,
                                   ElementTraits<T>::info.layout,
                                   ElementTraits<T>::info.scalars};
};

} // namespace detail
} // namespace lathe
