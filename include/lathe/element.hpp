// Which C++ types a kernel can hold, and their description at run time.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace lathe {

/// The type of ids, extents and indices.
using Index = std::int64_t;

inline constexpr int max_rank = 5;

namespace detail {

enum class Scalar : std::uint8_t { boolean, i8, u8, i16, u16, i32, u32, i64, u64, f16, bf16, f32, f64 };

/// A set of scalar types, with a bit for each.
using Scalars = std::uint16_t;
constexpr Scalars only(Scalar scalar) { return static_cast<Scalars>(1U << static_cast<unsigned>(scalar)); }
inline constexpr Scalars floating_scalars =
    only(Scalar::f16) | only(Scalar::bf16) | only(Scalar::f32) | only(Scalar::f64);

/// Two element types are the same when their names, sizes and layouts are.
struct TypeInfo {
    const char* name; ///< As OpenCL C spells it: "uint", "float4", or a struct's own name.
    std::uint32_t size;
    std::uint32_t alignment;
    bool aggregate = false;     ///< A `Vec` or a struct, which has the host's layout.
    Scalar scalar = Scalar::u8; ///< Meaningless for an aggregate.
    std::uint64_t layout =
        0; ///< A hash of the names, offsets and types of a struct's members. Saved kernels hold it.
    Scalars scalars = 0; ///< Those that it is made of.
};

constexpr TypeInfo scalar_info(const char* name, std::uint32_t size, Scalar scalar) {
    return {name, size, size, false, scalar, 0, only(scalar)};
}

/// Specialised, with `static constexpr TypeInfo info`, for each element type.
template <class T>
struct ElementTraits;

template <std::integral T>
    requires(sizeof(T) <= 8 && std::same_as<T, std::remove_cv_t<T>>)
struct ElementTraits<T> {
    static constexpr TypeInfo info = [] {
        if (std::same_as<T, bool>) return scalar_info("bool", 1, Scalar::boolean);
        constexpr const char* names[] = {"char", "uchar", "short", "ushort", "int", "uint", "long", "ulong"};
        const int row = 2 * ((sizeof(T) > 1) + (sizeof(T) > 2) + (sizeof(T) > 4)) + std::is_unsigned_v<T>;
        return scalar_info(names[row], sizeof(T), static_cast<Scalar>(row + 1));
    }();
};

/// To a launch and to a device, an enum is its underlying type.
template <class E>
    requires(std::is_enum_v<E> && std::same_as<E, std::remove_cv_t<E>>)
struct ElementTraits<E> : ElementTraits<std::underlying_type_t<E>> {};

template <class Z, class T>
concept StandardComplex =
    std::same_as<typename Z::value_type, T> && sizeof(Z) == 2 * sizeof(T) && requires(Z z, T part) {
        z.real(part);
        z.imag(part);
    };

/// Whether the element is two of `T`, as a `StandardComplex` is.
template <class E, class T>
inline constexpr bool is_laid_out_as_complex = false;

template <>
struct ElementTraits<float> {
    static constexpr TypeInfo info = scalar_info("float", 4, Scalar::f32);
};

template <>
struct ElementTraits<double> {
    static constexpr TypeInfo info = scalar_info("double", 8, Scalar::f64);
};

} // namespace detail

/// A type that buffers, variables and parameters can hold.
template <class T>
concept Element = requires { detail::ElementTraits<T>::info; };

template <class T>
concept EnumElement = Element<T> && std::is_enum_v<T>;

namespace detail {

template <class T>
constexpr bool refuse_undescribed() {
    static_assert(!std::is_class_v<T>,
                  "lathe: this struct is not an element type; after it, in its namespace, write "
                  "LATHE_STRUCT(Name, member, ...)");
    return false;
}

} // namespace detail

/// An `Element`, where the user names one. Any other struct is an error that says what to write.
template <class T>
concept RequiredElement = Element<T> || (std::is_class_v<T> && detail::refuse_undescribed<T>());

} // namespace lathe
