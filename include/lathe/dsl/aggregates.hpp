// Variables and elements that are structs, arrays or vectors.
#pragma once

#include <lathe/dsl/enums.hpp>
#include <lathe/dsl/span.hpp>
#include <lathe/vec.hpp>

#include <tuple>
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

template <class M>
using ElementFor = typename MemberElement<M>::type;

template <class Item, std::size_t N>
class EnumArrayMember;

/// The variable that stands for a member of that declared type.
template <class M>
struct MemberVariable : std::type_identity<Var<ElementFor<M>>> {};
template <EnumElement M>
struct MemberVariable<M> : std::type_identity<EnumMember<M>> {};
template <class M, std::size_t N>
    requires EnumElement<std::remove_all_extents_t<M>>
struct MemberVariable<M[N]> : std::type_identity<EnumArrayMember<M, N>> {};

template <class M>
using MemberVar = typename MemberVariable<M>::type;

/// What `LATHE_STRUCT` says of a struct. `Members` has a `Var` under the name of each member, and `M` are
/// their declared types. All are in the order of the macro's list.
template <class MembersOf, class... M>
struct StructDescription {
    using Members = MembersOf;
    template <std::size_t I>
    using VarAt = MemberVar<std::tuple_element_t<I, std::tuple<M...>>>;

    static constexpr Scalars scalars = (ElementTraits<ElementFor<M>>::info.scalars | ...);

    const char* name;
    std::array<std::size_t, sizeof...(M)> offsets;
    std::array<const char*, sizeof...(M)> member_names;

    /// The place in the list of the member that is declared `n`th.
    [[nodiscard]] constexpr std::size_t declared(std::size_t n) const {
        for (std::size_t i = 0;; ++i) {
            std::size_t earlier = 0;
            for (const std::size_t offset : offsets) earlier += offset < offsets[i];
            if (earlier == n) return i;
        }
    }

    /// A sum of FNV-1a hashes, so the order of the list does not matter.
    [[nodiscard]] constexpr std::uint64_t layout() const {
        const TypeInfo types[] = {ElementTraits<ElementFor<M>>::info...};
        std::uint64_t sum = 0;
        for (std::size_t i = 0; i < sizeof...(M); ++i) {
            std::uint64_t hash = 0xcbf29ce484222325;
            const auto mix = [&](std::uint64_t word) { hash = (hash ^ word) * 0x100000001b3; };
            for (const char* text : {member_names[i], ":", types[i].name})
                while (*text) mix(static_cast<unsigned char>(*text++));
            mix(offsets[i]);
            mix(types[i].layout);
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
    static constexpr TypeInfo info{
        description_of<T>.name,   sizeof(T), alignof(T), true, Scalar::u8, description_of<T>.layout(),
        description_of<T>.scalars};
};

template <Element T>
void list_fields(std::vector<Field>& fields, std::size_t offset) {
    if constexpr (!ElementTraits<T>::info.aggregate) {
        fields.push_back({offset, ElementTraits<T>::info.scalar});
    } else if constexpr (Struct<T>) {
        [&]<class Members, class... M>(const StructDescription<Members, M...>& description) {
            std::size_t member = 0;
            (list_fields<ElementFor<M>>(fields, offset + description.offsets[member++]), ...);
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

/// The members of a struct, or the items of an array or a `Vec`, in the order of their declaration.
template <Element T>
struct Parts {
    using Item = Plain<decltype(std::declval<T>()[0])>;
    static constexpr std::size_t count = sizeof(T) / sizeof(Item);
    template <std::size_t I>
    using VarAt = Var<Item>;
    template <std::size_t I>
    static constexpr std::size_t offset = I * sizeof(Item);
};
template <Element T>
    requires Struct<T>
struct Parts<T> {
    static constexpr std::size_t count = description_of<T>.offsets.size();
    template <std::size_t I>
    using VarAt = typename decltype(description_of<T>)::template VarAt<description_of<T>.declared(I)>;
    template <std::size_t I>
    static constexpr std::size_t offset = description_of<T>.offsets[description_of<T>.declared(I)];
};

template <Element T, std::size_t I>
using PartVar = typename Parts<T>::template VarAt<I>;

template <class T>
concept AggregateElement = Element<T> && ElementTraits<T>::info.aggregate;

template <AggregateElement T, std::size_t I>
PartVar<T, I>& part_of(Place whole) {
    return kept_at<PartVar<T, I>>(whole.member(Parts<T>::template offset<I>));
}

/// A new variable that has these parts.
template <AggregateElement T, Variable... V>
Bound variable_of_parts(const V&... parts) {
    const Place place = trace::variable(ElementTraits<T>::info);
    [&]<std::size_t... I>(std::index_sequence<I...>) {
        (trace::copy(place.member(Parts<T>::template offset<I>), parts.lathe_place(),
                     fields_of<typename V::Type>()),
         ...);
    }(std::index_sequence_for<V...>{});
    return {place};
}

/// The base of a struct's `Var`, which has a constructor with a parameter for each member.
template <Struct T, class Each = std::make_index_sequence<Parts<T>::count>>
class StructVar;
template <Struct T, std::size_t... I>
class StructVar<T, std::index_sequence<I...>> : public decltype(description_of<T>)::Members {
    using LatheBase = typename decltype(description_of<T>)::Members;

public:
    StructVar(Bound lathe_bound)
        : LatheBase{Bound{lathe_bound.place.member(description_of<T>.offsets[I])}...},
          lathe_place_{lathe_bound.place} {}

    /// A template, so that braces which could also make a host struct do that.
    template <class = void>
    explicit(sizeof...(I) == 1) StructVar(PartVar<T, I>... lathe_members)
        : StructVar(variable_of_parts<T>(lathe_members...)) {}

protected:
    Place lathe_place_;
};

} // namespace detail

// What every kind of aggregate shares. Each has a constructor from `Bound` that sets `lathe_place_`. A
// parameter must not shadow a member of a user's struct. `get` serves structured bindings.
#define LATHE_AGGREGATE_VAR                                                                                  \
    Var() : Var(Type{}) {}                                                                                   \
    Var(const Type& lathe_host) : Var(detail::variable_from<Type>(lathe_host)) {}                            \
    Var(const Var& lathe_from) : Var(detail::variable_from<Type>(lathe_from)) {}                             \
    Var& operator=(Var lathe_from) & {                                                                       \
        detail::trace::copy(lathe_place(), lathe_from.lathe_place(), detail::fields_of<Type>());             \
        return *this;                                                                                        \
    }                                                                                                        \
    void operator=(Var) const& { detail::refuse_const_assignment<Type>(); }                                  \
    void operator=(Var) && { detail::refuse_temporary_assignment<Type>(); }                                  \
    [[nodiscard]] detail::Place lathe_place() const { return this->lathe_place_; }                           \
    template <std::size_t LatheI>                                                                            \
    friend auto& get(Var& lathe_whole) {                                                                     \
        return detail::part_of<Type, LatheI>(lathe_whole.lathe_place());                                     \
    }                                                                                                        \
    template <std::size_t LatheI>                                                                            \
    friend const auto& get(const Var& lathe_whole) {                                                         \
        return detail::part_of<Type, LatheI>(lathe_whole.lathe_place());                                     \
    }                                                                                                        \
    template <std::size_t LatheI>                                                                            \
    friend auto&& get(Var&& lathe_whole) {                                                                   \
        return std::move(detail::part_of<Type, LatheI>(lathe_whole.lathe_place()));                          \
    }

template <Element T>
    requires detail::Struct<T>
class Var<T> : public detail::StructVar<T> {
public:
    using Type = T;
    using detail::StructVar<T>::StructVar;
    LATHE_AGGREGATE_VAR
};

template <Element T, std::size_t N>
class Var<std::array<T, N>> {
public:
    using Type = std::array<T, N>;
    LATHE_AGGREGATE_VAR
    Var(detail::Bound bound) : lathe_place_{bound.place} {}
    template <class... A>
        requires(N > 1 && sizeof...(A) == N && (std::convertible_to<A, Var<T>> && ...))
    Var(A... items) : Var(detail::variable_of_parts<Type>(Var<T>(items)...)) {}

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

namespace detail {

/// A struct's member that is a built-in array of enums: an array of numbers, whose items know their enum.
template <class Item, std::size_t N>
class EnumArrayMember : public Var<ElementFor<Item[N]>> {
    using Numbers = Var<ElementFor<Item[N]>>;

public:
    using Numbers::Numbers;
    using Numbers::operator=;
    EnumArrayMember(const Numbers& numbers) : Numbers(numbers) {}
    template <std::convertible_to<MemberVar<Item>>... A>
        requires(N > 1 && sizeof...(A) == N)
    EnumArrayMember(A... items)
        : Numbers(variable_of_parts<ElementFor<Item[N]>>(MemberVar<Item>(items)...)) {}

    MemberVar<Item>& operator[](IndexAt i) & { return item(i); }
    const MemberVar<Item>& operator[](IndexAt i) const& { return item(i); }

private:
    [[nodiscard]] MemberVar<Item>& item(IndexAt i) const {
        return kept_at<MemberVar<Item>>(Numbers::operator[](i).lathe_place());
    }
};

template <class Item, std::size_t N>
inline constexpr bool is_var<EnumArrayMember<Item, N>> = true;

// One overload for each kind of parameter list that LATHE_TEMPLATE_STRUCT takes.
template <template <class...> class Template, class... T>
void instance_of(std::type_identity<Template<T...>>);
template <template <auto...> class Template, auto... V>
void instance_of(std::type_identity<Template<V...>>);
template <template <class, auto...> class Template, class T, auto... V>
    requires(sizeof...(V) > 0)
void instance_of(std::type_identity<Template<T, V...>>);
template <template <class, class, auto...> class Template, class T, class U, auto... V>
    requires(sizeof...(V) > 0)
void instance_of(std::type_identity<Template<T, U, V...>>);
template <template <auto, class...> class Template, auto V, class... T>
    requires(sizeof...(T) > 0)
void instance_of(std::type_identity<Template<V, T...>>);

} // namespace detail

template <Element T>
    requires(!HostScalar<T>)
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

// NOLINTBEGIN(bugprone-std-namespace-modification): structured bindings ask for these
template <lathe::detail::AggregateElement T>
struct std::tuple_size<lathe::Var<T>> : std::integral_constant<std::size_t, lathe::detail::Parts<T>::count> {
};
template <std::size_t I, lathe::detail::AggregateElement T>
struct std::tuple_element<I, lathe::Var<T>> : std::type_identity<lathe::detail::PartVar<T, I>> {};
// NOLINTEND(bugprone-std-namespace-modification)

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
#define LATHE_MEMBER_VAR(member) ::lathe::detail::MemberVar<decltype(LatheStruct::member)> member;
#define LATHE_MEMBER_ARGUMENT(member) , decltype(LatheStruct::member)
#define LATHE_MEMBER_IS_ELEMENT(member)                                                                      \
    &&::lathe::Element<::lathe::detail::ElementFor<decltype(LatheStruct::member)>>
#define LATHE_MEMBER_OFFSET(member) offsetof(LatheStruct, member),
#define LATHE_MEMBER_NAME(member) #member,
#define LATHE_MEMBER_BINDING(member) , lathe_##member

// The structured binding refuses a list that leaves a member out, which a copy would lose.
#define LATHE_DESCRIBE(name, first, ...)                                                                     \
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
            name,                                                                                            \
            {LATHE_EACH(LATHE_MEMBER_OFFSET, first __VA_OPT__(, ) __VA_ARGS__)},                             \
            {LATHE_EACH(LATHE_MEMBER_NAME, first __VA_OPT__(, ) __VA_ARGS__)}};                              \
    }

/// Makes a struct an element type. Write it in the struct's namespace, and name every member.
#define LATHE_STRUCT(type, ...)                                                                              \
    template <std::same_as<type> LatheStruct>                                                                \
    LATHE_DESCRIBE(#type, __VA_ARGS__)                                                                       \
    static_assert(::lathe::Element<type>,                                                                    \
                  "lathe: write LATHE_STRUCT in the struct's own namespace, and give it "                    \
                  "members of element types")

/// The same for each instantiation of a template whose members are of element types.
#define LATHE_TEMPLATE_STRUCT(name, ...)                                                                     \
    template <class LatheStruct>                                                                             \
        requires(requires {                                                                                  \
            ::lathe::detail::instance_of<name>(std::type_identity<LatheStruct>{});                           \
        } LATHE_EACH(LATHE_MEMBER_IS_ELEMENT, __VA_ARGS__))                                                  \
    LATHE_DESCRIBE(#name, __VA_ARGS__)                                                                       \
    static_assert(true)
// NOLINTEND(bugprone-macro-parentheses)
