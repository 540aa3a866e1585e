// Variables and elements that are structs, arrays or vectors.
#pragma once

#include <lathe/dsl/span.hpp>
#include <lathe/vec.hpp>

#include <vector>

namespace lathe {

namespace detail {

/// The element type that stands for a member's declared type.
template <class M>
struct MemberElement : std::type_identity<M> {};
template <class M, std::size_t N>
struct MemberElement<M[N]> : std::type_identity<std::array<typename MemberElement<M>::type, N>> {};
template <class M>
    requires std::is_enum_v<M>
struct MemberElement<M> : std::underlying_type<M> {};

/// What `LATHE_STRUCT` says of a struct. `Members` has a `Var` under the name of each member.
template <class MembersOf, Element... M>
struct StructDescription {
    using Members = MembersOf;
    const char* name;
    std::array<std::size_t, sizeof...(M)> offsets;
    std::array<const char*, sizeof...(M)> member_names;

    /// A sum of FNV-1a hashes, so the order of the list does not matter.
    [[nodiscard]] constexpr std::uint64_t layout() const {
        const TypeInfo types[] = {ElementTraits<M>::info...};
        std::uint64_t sum = 0;
        for (std::size_t i = 0; i < sizeof...(M); ++i) {
            std::uint64_t hash = 0xcbf29ce484222325;
            const auto mix = [&](std::uint64_t word) { hash = (hash ^ word) * 0x100000001b3; };
            for (const char* text : {member_names[i], ":", types[i].name})
                while (*text) mix(static_cast<unsigned char>(*text++));
            mix(offsets[i]), mix(types[i].layout);
            sum += hash ^ hash >> 32;
        }
        return sum;
    }
};

template <class T>
concept Struct = requires { lathe_describe(static_cast<std::type_identity<T>*>(nullptr)); };

template <Struct T>
inline constexpr auto description_of = lathe_describe(static_cast<std::type_identity<T>*>(nullptr));

template <Struct T>
struct ElementTraits<T> {
    static_assert(std::is_trivially_copyable_v<T> && std::is_standard_layout_v<T>,
                  "lathe: a LATHE_STRUCT must be trivially copyable and have standard layout");
    static constexpr TypeInfo info{description_of<T>.name,    sizeof(T), alignof(T), true, Scalar::u8,
                                   description_of<T>.layout()};
};

template <Element T>
void list_fields(std::vector<Field>& fields, std::size_t offset) {
    if constexpr (ScalarElement<T>) {
        fields.push_back({offset, scalar_of<T>});
    } else if constexpr (Struct<T>) {
        [&]<class Members, Element... M>(const StructDescription<Members, M...>& description) {
            std::size_t member = 0;
            (list_fields<M>(fields, offset + description.offsets[member++]), ...);
        }(description_of<T>);
    } else {
        using Item = Plain<decltype(std::declval<T>()[0])>;
        for (std::size_t at = 0; at < sizeof(T); at += sizeof(Item)) list_fields<Item>(fields, offset + at);
    }
}

/// Each scalar in a `T`, in the order of its members.
template <Element T>
std::vector<Field> fields_of() {
    std::vector<Field> fields;
    list_fields<T>(fields, 0);
    return fields;
}

template <Element T>
Bound variable_from(const T& host) {
    const Place place = trace::variable(ElementTraits<T>::info);
    trace::store_host(place, &host, fields_of<T>());
    return {place};
}

template <Element T>
Bound variable_from(const Var<T>& other) {
    const Place place = trace::variable(ElementTraits<T>::info);
    trace::copy(place, other.lathe_place(), fields_of<T>());
    return {place};
}

} // namespace detail

// What all three kinds share. Each has a constructor from `Bound` that sets `lathe_place_`. A
// parameter must not shadow a member of a user's struct.
#define LATHE_AGGREGATE_VAR                                                                                  \
    Var() : Var(Type{}) {}                                                                                   \
    Var(const Type& lathe_host) : Var(detail::variable_from<Type>(lathe_host)) {}                            \
    Var(const Var& lathe_from) : Var(detail::variable_from<Type>(lathe_from)) {}                             \
    Var& operator=(Var lathe_from) & {                                                                       \
        detail::trace::copy(lathe_place_, lathe_from.lathe_place_, detail::fields_of<Type>());               \
        return *this;                                                                                        \
    }                                                                                                        \
    void operator=(Var) const& { detail::refuse_const_assignment<Type>(); }                                  \
    void operator=(Var) && { detail::refuse_temporary_assignment<Type>(); }                                  \
    [[nodiscard]] detail::Place lathe_place() const { return lathe_place_; }

template <Element T>
    requires detail::Struct<T>
class Var<T> : public decltype(detail::description_of<T>)::Members {
    using Members = typename decltype(detail::description_of<T>)::Members;
    static constexpr auto& lathe_offsets = detail::description_of<T>.offsets;

public:
    using Type = T;
    LATHE_AGGREGATE_VAR
    Var(detail::Bound lathe_bound)
        : Var(lathe_bound.place, std::make_index_sequence<lathe_offsets.size()>{}) {}

private:
    template <std::size_t... I>
    Var(detail::Place lathe_at, std::index_sequence<I...>)
        : Members{detail::Bound{lathe_at.member(lathe_offsets[I])}...}, lathe_place_{lathe_at} {}

    detail::Place lathe_place_;
};

template <Element T, std::size_t N>
class Var<std::array<T, N>> {
public:
    using Type = std::array<T, N>;
    LATHE_AGGREGATE_VAR
    Var(detail::Bound bound) : lathe_place_{bound.place} {}

    operator Span<T>() & { return Span<T>{view()}; }
    operator Span<const T>() const& { return Span<const T>{view()}; }
    Var<T>& operator[](detail::IndexAt i) & { return detail::component_var<T>(lathe_place_, N, i); }
    const Var<T>& operator[](detail::IndexAt i) const& {
        return detail::component_var<T>(lathe_place_, N, i);
    }
    [[nodiscard]] static constexpr Index size() { return N; }

private:
    [[nodiscard]] detail::View view() const {
        return detail::trace::view_of(lathe_place_, detail::ElementTraits<T>::info, N);
    }

    detail::Place lathe_place_;
};

template <ScalarElement T, int N>
class Var<Vec<T, N>> : public Vec<Var<T>, N> {
    using Each = std::make_index_sequence<static_cast<std::size_t>(N)>;

public:
    using Type = Vec<T, N>;
    LATHE_AGGREGATE_VAR
    Var(detail::Bound bound) : Var(bound.place, Each{}) {}

    template <KernelScalar E>
    Var(const Vec<E, N>& other)
        : Var(detail::Bound{detail::trace::variable(detail::ElementTraits<Type>::info)}) {
        for (int i = 0; i < N; ++i) Vec<Var<T>, N>::operator[](i) = other[i];
    }
    template <Operand... A>
        requires(sizeof...(A) == N)
    Var(const A&... components) : Var(Vec<Value<T>, N>{Value<T>{components}...}) {}

    Var<T>& operator[](detail::IndexAt i) & { return detail::component_var<T>(lathe_place_, N, i); }
    const Var<T>& operator[](detail::IndexAt i) const& {
        return detail::component_var<T>(lathe_place_, N, i);
    }

private:
    template <std::size_t... I>
    Var(detail::Place place, std::index_sequence<I...>)
        : Vec<Var<T>, N>{detail::Bound{place.member(I * sizeof(T))}...}, lathe_place_{place} {}

    detail::Place lathe_place_;
};

#undef LATHE_AGGREGATE_VAR

template <Element T>
    requires(!ScalarElement<T>)
Var(T) -> Var<T>;
template <KernelScalar E, int N>
Var(Vec<E, N>) -> Var<Vec<detail::TypeOf<E>, N>>;

template <Element T>
void swap(Var<T>& a, Var<T>& b) { // NOLINT(performance-noexcept-swap): tracing can throw
    const Var<T> was_a = a;
    a = b;
    b = was_a;
}

/// In a kernel's branch or loop this exchanges the variables' values, since the vectors could be swapped only
/// once.
template <Element T>
void swap(std::vector<Var<T>>& a, std::vector<Var<T>>& b, detail::Where where = detail::Where::current()) {
    bool made_here = true;
    for (const auto* variables : {&a, &b})
        for (const Var<T>& variable : *variables)
            made_here &= detail::trace::is_made_here(variable.lathe_place());
    if (made_here) return a.swap(b);
    if (a.size() != b.size())
        detail::trace::refuse("a branch or loop cannot swap vectors of different sizes", where);
    for (std::size_t i = 0; i < a.size(); ++i) swap(a[i], b[i]);
}

/// `bit_cast` to or from a `Vec` or a struct, as in `bit_cast<Vec<Half, 2>>(word)`.
template <Element T, class A>
    requires(!Element<A> && !(ScalarElement<T> && KernelScalar<A>) && requires(const A& a) { Var(a); })
Var<T> bit_cast(const A& a) {
    const Var from(a);
    static_assert(
        sizeof(T) == sizeof(typename decltype(from)::Type) && !std::same_as<T, bool>,
        "lathe: bit_cast needs a type of the same size, and not bool; to convert, write cast<T>(x)");

    const detail::Place result = detail::trace::variable(detail::ElementTraits<T>::info);
    detail::trace::copy(result, from.lathe_place(), detail::fields_of<T>());
    return detail::Bound{result};
}

} // namespace lathe

// Applies a macro to each of up to 256 members.
#define LATHE_RESCAN(...) LATHE_RESCAN3(LATHE_RESCAN3(LATHE_RESCAN3(LATHE_RESCAN3(__VA_ARGS__))))
#define LATHE_RESCAN3(...) LATHE_RESCAN2(LATHE_RESCAN2(LATHE_RESCAN2(LATHE_RESCAN2(__VA_ARGS__))))
#define LATHE_RESCAN2(...) LATHE_RESCAN1(LATHE_RESCAN1(LATHE_RESCAN1(LATHE_RESCAN1(__VA_ARGS__))))
#define LATHE_RESCAN1(...) LATHE_RESCAN0(LATHE_RESCAN0(LATHE_RESCAN0(LATHE_RESCAN0(__VA_ARGS__))))
#define LATHE_RESCAN0(...) __VA_ARGS__
#define LATHE_PARENTHESES ()
#define LATHE_EACH_AGAIN() LATHE_EACH_STEP
#define LATHE_EACH_STEP(apply, first, ...)                                                                   \
    apply(first) __VA_OPT__(LATHE_EACH_AGAIN LATHE_PARENTHESES(apply, __VA_ARGS__))
#define LATHE_EACH(apply, ...) __VA_OPT__(LATHE_RESCAN(LATHE_EACH_STEP(apply, __VA_ARGS__)))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names
#define LATHE_MEMBER_TYPE(member) typename ::lathe::detail::MemberElement<decltype(LatheStruct::member)>::type
#define LATHE_MEMBER_VAR(member) ::lathe::Var<LATHE_MEMBER_TYPE(member)> member;
#define LATHE_MEMBER_ARGUMENT(member) , LATHE_MEMBER_TYPE(member)
#define LATHE_MEMBER_OFFSET(member) offsetof(LatheStruct, member),
#define LATHE_MEMBER_NAME(member) #member,
#define LATHE_MEMBER_BINDING(member) , lathe_##member

/// Makes a struct an element type. Write it in the struct's namespace, and name every member: the structured
/// binding refuses a list that leaves one out, which a copy would lose.
#define LATHE_STRUCT(type, first, ...)                                                                       \
    template <std::same_as<type> LatheStruct>                                                                \
    constexpr auto lathe_describe(std::type_identity<LatheStruct>*) {                                        \
        struct LatheMembers {                                                                                \
            LATHE_EACH(LATHE_MEMBER_VAR, first __VA_OPT__(, ) __VA_ARGS__)                                   \
        };                                                                                                   \
        static_cast<void>([](const LatheStruct& lathe_struct_must_name_every_member) {                       \
            [[maybe_unused]] const auto& [lathe_##first LATHE_EACH(LATHE_MEMBER_BINDING, __VA_ARGS__)] =     \
                lathe_struct_must_name_every_member;                                                         \
        });                                                                                                  \
        return ::lathe::detail::StructDescription<LatheMembers LATHE_EACH(                                   \
            LATHE_MEMBER_ARGUMENT, first __VA_OPT__(, ) __VA_ARGS__)>{                                       \
            #type,                                                                                           \
            {LATHE_EACH(LATHE_MEMBER_OFFSET, first __VA_OPT__(, ) __VA_ARGS__)},                             \
            {LATHE_EACH(LATHE_MEMBER_NAME, first __VA_OPT__(, ) __VA_ARGS__)}};                              \
    }                                                                                                        \
    static_assert(::lathe::Element<type>,                                                                    \
                  "lathe: write LATHE_STRUCT in the struct's own namespace, and give it "                    \
                  "members of element types")
// NOLINTEND(bugprone-macro-parentheses)
