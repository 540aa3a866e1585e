// Memory on a device, and views of it.
#pragma once

#include <lathe/runtime/device.hpp>

#include <iterator>

namespace lathe {

namespace detail::region {

/// The elements are not initialised.
LATHE_API Region allocate(const Device& device, const TypeInfo& type, std::span<const Size> extents);
LATHE_API Device device(const Region& region);
LATHE_API Index extent(const Region& region, int dimension);
LATHE_API Index stride(const Region& region, int axis);
LATHE_API void* address(const Region& region);
LATHE_API void* native(const Region& region, bool writes);
LATHE_API void zero(const Region& region);
LATHE_API void write(const Region& to, const void* from, std::size_t count);
/// The same for new memory, which has the elements at once even if a graph is being recorded.
LATHE_API void initialise(const Region& to, const void* from, std::size_t count);
LATHE_API bool equal_extents(const Region& a, const Region& b);
/// `call` is what the user called, for an error.
LATHE_API void read(const Region& from, void* to, std::size_t count, const char* call);
LATHE_API void copy(const Region& to, const Region& from);
/// A copy that broadcasts.
LATHE_API void assign(const Region& to, const Region& from);
LATHE_API Region subspan(const Region& region, Index offset, Index count);
LATHE_API Region slice(const Region& region, int axis, Index first, Index last, Index step);
LATHE_API Region pick(const Region& region, int axis, Index index);
LATHE_API Region permuted(const Region& region, std::span<const int> order);
LATHE_API Region flipped(const Region& region, int axis);
LATHE_API Region with_axis(const Region& region, int axis);
LATHE_API Region broadcast(const Region& region, std::span<const Size> extents);
LATHE_API Region member(const Region& region, const TypeInfo& type, std::size_t offset);
LATHE_API Region reshape(const Region& region, std::span<const Size> extents);
LATHE_API Region view_as(const Region& region, const TypeInfo& type);

} // namespace detail::region

namespace detail {

template <class R>
using RangeElement = std::remove_cvref_t<decltype(*std::data(std::declval<R&>()))>;

/// Whether `H` is the `std::complex` of an element that is a `Complex`.
template <class H, class T>
concept HostComplexFor =
    StandardComplex<H, typename H::value_type> && is_laid_out_as_complex<T, typename H::value_type>;

/// Contiguous host elements of type `T`.
template <class R, class T>
concept RangeOf = (HostComplexFor<RangeElement<R>, T> || same_element<RangeElement<R>, T>()) &&
                  requires(R& range) { std::size(range); };

/// A buffer or a view of that type, and of that rank or a lower one.
template <class A, class T, int Rank>
concept BroadcastsTo = DeviceMemory<A> && A::lathe_kind == ParameterKind::span && A::rank <= Rank &&
                       std::same_as<const typename A::Type, const T>;

template <class A, class T, int Rank>
concept CopiesTo = BroadcastsTo<A, T, Rank> && A::rank == Rank;

template <int Rank>
struct Extents {
    template <std::integral... E>
        requires(sizeof...(E) == Rank)
    Extents(E... extents) : sizes{Size{extents}...} {}
    std::array<Size, static_cast<std::size_t>(Rank)> sizes;
};

} // namespace detail

/// Some of a buffer's elements, which it keeps alive. It is passed to a kernel as a buffer is. One that is
/// const, or has a const `T`, only reads.
template <MaybeConstElement T, int Rank = 1>
class BufferView {
    static_assert(Rank >= 0 && Rank <= max_rank, "lathe: a buffer's rank is 0 to 5");

public:
    using Type = T;
    using Stored = std::remove_const_t<T>;
    static constexpr int rank = Rank;
    static constexpr detail::ParameterKind lathe_kind = detail::ParameterKind::span;

    explicit BufferView(detail::Region region) : region_{std::move(region)} {}
    BufferView(const BufferView&) = default;
    BufferView(BufferView&&) noexcept = default;
    template <std::same_as<Stored> U>
        requires std::is_const_v<T>
    BufferView(const BufferView<U, Rank>& other) : region_{other.lathe_region()} {}

    /// Copies elements, which it broadcasts, into a view that has just been made, such as `m.row(0)`.
    template <detail::BroadcastsTo<T, Rank> A>
        requires(!std::same_as<A, BufferView>)
    BufferView& operator=(const A& other) && {
        assign(other.lathe_region());
        return *this;
    }
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
    BufferView& operator=(const BufferView& other) && {
        assign(other.region_);
        return *this;
    }
    /// Whoever means to rebind a named view, as a container does, would overwrite its elements.
    template <detail::BroadcastsTo<T, Rank> A>
        requires(!std::same_as<A, BufferView>)
    BufferView& operator=(const A&) & {
        refuse_assignment();
        return *this;
    }
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
    BufferView& operator=(const BufferView&) & {
        refuse_assignment();
        return *this;
    }
    template <ScalarElement V>
    BufferView& operator=(V) {
        static_assert(sizeof(V) == 0, "lathe: to give every element one value, write fill(buffer, value)");
        return *this;
    }
    friend void swap(BufferView& a, BufferView& b) noexcept { std::swap(a.region_, b.region_); }

    /// Evaluates an expression such as `2.f * x + sin(z)`, in one kernel.
    template <class E>
        requires requires(const E& e, BufferView& view) { e.lathe_assign_to(view); }
    BufferView& operator=(const E& expression) {
        expression.lathe_assign_to(*this);
        return *this;
    }

    /// The number of elements.
    [[nodiscard]] std::size_t size() const { return static_cast<std::size_t>(region_.size()); }
    [[nodiscard]] Index extent(int dimension) const { return detail::region::extent(region_, dimension); }
    /// In elements.
    [[nodiscard]] Index stride(int axis) const { return detail::region::stride(region_, axis); }
    /// Whether the elements are in row-major order, with no gaps.
    [[nodiscard]] bool is_contiguous() const { return region_.is_dense; }
    [[nodiscard]] Device device() const { return detail::region::device(region_); }
    /// The first element's address on the device, once the queued work that uses the elements has run.
    /// `Stream::use` gives it with no wait.
    [[nodiscard]] T* native() {
        return static_cast<T*>(detail::region::native(region_, !std::is_const_v<T>));
    }
    [[nodiscard]] const T* native() const {
        return static_cast<const T*>(detail::region::native(region_, false));
    }

    /// From any device. The extents must be equal.
    template <detail::CopiesTo<T, Rank> A>
    void copy_from(const A& other) {
        static_assert(!std::is_const_v<T>, "lathe: this view only reads");
        detail::region::copy(region_, other.lathe_region());
    }

    /// The range must have `size()` elements, and may be reused at once.
    template <detail::RangeOf<Stored> R = std::initializer_list<Stored>>
        requires(!std::is_const_v<T>)
    void copy_from(const R& range) {
        detail::region::write(region_, std::data(range), std::size(range));
    }

    template <detail::RangeOf<Stored> R>
    void copy_to(R&& range) const {
        detail::region::read(region_, std::data(range), std::size(range), "copy_to");
    }

    [[nodiscard]] std::vector<Stored> to_vector() const {
        constexpr bool packed = std::same_as<Stored, bool>;
        std::vector<std::conditional_t<packed, unsigned char, Stored>> elements(size());
        detail::region::read(region_, elements.data(), elements.size(), "to_vector");
        if constexpr (packed)
            return {elements.begin(), elements.end()};
        else
            return elements;
    }

    /// The one element of rank 0. It waits, as every read does.
    [[nodiscard]] Stored value() const {
        static_assert(Rank == 0,
                      "lathe: value needs a rank of 0; write to_vector(), or pick(axis, i).value()");
        Stored element{};
        detail::region::read(region_, &element, 1, "value");
        return element;
    }

    // The same views as a `Span` has. A const one gives const elements.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATHE_VIEWS(qualifier)                                                                               \
    [[nodiscard]] auto subspan(Size offset, Size count) qualifier {                                          \
        return BufferView<qualifier T, Rank>{detail::region::subspan(region_, offset.value, count.value)};   \
    }                                                                                                        \
    [[nodiscard]] auto slice(int axis, Size first, Size last, Size step = 1) qualifier {                     \
        return BufferView<qualifier T, Rank>{                                                                \
            detail::region::slice(region_, axis, first.value, last.value, step.value)};                      \
    }                                                                                                        \
    [[nodiscard]] auto pick(int axis, Size index) qualifier {                                                \
        return BufferView<qualifier T, Rank - 1>{detail::region::pick(region_, axis, index.value)};          \
    }                                                                                                        \
    [[nodiscard]] auto row(Size index) qualifier { return pick(0, index); }                                  \
    [[nodiscard]] auto column(Size index) qualifier { return pick(1, index); }                               \
    [[nodiscard]] auto transposed() qualifier {                                                              \
        return BufferView<qualifier T, Rank>{                                                                \
            detail::region::permuted(region_, detail::transposed_axes<Rank>())};                             \
    }                                                                                                        \
    template <std::integral... A>                                                                            \
    [[nodiscard]] auto permuted(A... axes) qualifier {                                                       \
        static_assert(sizeof...(A) == Rank, "lathe: name each of the buffer's axes");                        \
        return BufferView<qualifier T, Rank>{                                                                \
            detail::region::permuted(region_, std::array<int, sizeof...(A)>{static_cast<int>(axes)...})};    \
    }                                                                                                        \
    [[nodiscard]] auto flipped(int axis) qualifier {                                                         \
        return BufferView<qualifier T, Rank>{detail::region::flipped(region_, axis)};                        \
    }                                                                                                        \
    [[nodiscard]] auto with_axis(int axis) qualifier {                                                       \
        return BufferView<qualifier T, Rank + 1>{detail::region::with_axis(region_, axis)};                  \
    }                                                                                                        \
    template <class M, std::same_as<Stored> S>                                                               \
    [[nodiscard]] auto member(M S::* which) qualifier {                                                      \
        using U = typename detail::ViewedMember<M>::type;                                                    \
        return BufferView<detail::ConstLike<U, qualifier T>, Rank>{                                          \
            detail::region::member(region_, detail::ElementTraits<U>::info, detail::offset_of(which))};      \
    }                                                                                                        \
    template <std::integral... E>                                                                            \
    [[nodiscard]] auto reshape(E... extents) qualifier {                                                     \
        return BufferView<qualifier T, sizeof...(E)>{                                                        \
            detail::region::reshape(region_, detail::Extents<sizeof...(E)>{extents...}.sizes)};              \
    }                                                                                                        \
    template <MaybeConstElement U>                                                                           \
    [[nodiscard]] auto as() qualifier {                                                                      \
        return BufferView<detail::ConstLike<U, qualifier T>, Rank>{                                          \
            detail::region::view_as(region_, detail::ElementTraits<std::remove_const_t<U>>::info)};          \
    }
    // NOLINTEND(bugprone-macro-parentheses)
    LATHE_VIEWS()
    LATHE_VIEWS(const)
#undef LATHE_VIEWS
    template <std::integral... E>
    [[nodiscard]] auto broadcast_to(E... extents) const {
        static_assert(int{sizeof...(E)} >= Rank, "lathe: a broadcast cannot take an axis away; write pick");
        return BufferView<const T, sizeof...(E)>{
            detail::region::broadcast(region_, detail::Extents<sizeof...(E)>{extents...}.sizes)};
    }

    [[nodiscard]] const detail::Region& lathe_region() const { return region_; }

protected:
    void assign(const detail::Region& from) {
        static_assert(!std::is_const_v<T>,
                      "lathe: this view only reads, as a broadcast or a const buffer does");
        detail::region::assign(region_, from);
    }

    detail::Region region_;

private:
    static void refuse_assignment() {
        static_assert(sizeof(T) == 0, "lathe: '=' on a named view could mean two things; to copy elements, "
                                      "write view.copy_from(other), and to rebind, swap or emplace it");
    }
};

template <Element T, int Rank>
class NewBuffer;

/// Row-major elements on a device. Dropping it is safe while launches that use it are queued.
template <RequiredElement T, int Rank = 1>
class Buffer : public BufferView<T, Rank> {
    using View = BufferView<T, Rank>;

public:
    /// Zeroed elements.
    Buffer(const Device& device, detail::Extents<Rank> extents) : View{allocate(device, extents)} {
        detail::region::zero(this->region_);
    }

    explicit Buffer(const Device& device)
        requires(Rank == 0)
        : Buffer{device, detail::Extents<0>{}} {}

    template <detail::RangeOf<T> R = std::initializer_list<T>>
    Buffer(const Device& device, detail::Extents<Rank> extents, const R& range)
        : View{allocate(device, extents)} {
        detail::region::initialise(this->region_, std::data(range), std::size(range));
    }

    template <detail::RangeOf<T> R>
        requires(Rank == 1 && !std::is_array_v<R>)
    Buffer(const Device& device, const R& range) : Buffer{device, std::size(range), range} {}

    template <std::same_as<T> U, std::size_t N>
        requires(Rank == 1)
    Buffer(const Device& device, U (&array)[N]) : Buffer{device, N, array} {}
    template <std::same_as<const T> U, std::size_t N>
        requires(Rank == 1)
    Buffer(const Device& device, U (&array)[N]) : Buffer{device, N, array} {}

    /// The elements of an expression, on the device of its buffers.
    template <class E>
        requires requires(const E& e, View& view) { e.lathe_assign_to(view); }
    Buffer(const E& expression) : View{expression.template lathe_allocate<T, Rank>()} {
        expression.lathe_assign_to(*this);
    }

    Buffer(const Buffer&) = delete;
    Buffer(Buffer&&) noexcept = default;

    /// Takes over the other's memory.
    Buffer& operator=(Buffer&& other) noexcept {
        if (this != &other) this->region_ = std::move(other.region_);
        return *this;
    }
    /// Copies elements, which it broadcasts.
    Buffer& operator=(const Buffer& other) { // NOLINT(bugprone-unhandled-self-assignment)
        this->assign(other.region_);
        return *this;
    }
    Buffer& operator=(const View& other) {
        this->assign(other.lathe_region());
        return *this;
    }
    /// The result of an algorithm is copied if the extents are equal, since views and graphs may hold this
    /// memory.
    Buffer& operator=(NewBuffer<T, Rank>&& result) {
        if (this->region_.allocation && detail::region::equal_extents(this->region_, result.lathe_region()))
            this->assign(result.lathe_region());
        else
            *this = static_cast<Buffer&&>(result);
        return *this;
    }
    template <class A>
        requires(!std::derived_from<A, View>)
    Buffer& operator=(const A& other) {
        static_cast<View&&>(*this) = other;
        return *this;
    }
    friend void swap(Buffer& a, Buffer& b) noexcept { std::swap(a.region_, b.region_); }

protected:
    explicit Buffer(detail::Region region) : View{std::move(region)} {}

private:
    static detail::Region allocate(const Device& device, const detail::Extents<Rank>& extents) {
        return detail::region::allocate(device, detail::ElementTraits<T>::info, extents.sizes);
    }
};

/// A buffer that an algorithm returns. Assigning it to a buffer of the same extents copies its elements
/// there.
template <Element T, int Rank>
class NewBuffer : public Buffer<T, Rank> {
public:
    using Buffer<T, Rank>::Buffer;
    using Buffer<T, Rank>::operator=;
    explicit NewBuffer(detail::Region region) : Buffer<T, Rank>{std::move(region)} {}
    NewBuffer(NewBuffer&&) noexcept = default;
    // NOLINTNEXTLINE(performance-noexcept-move-constructor): it may queue a copy
    NewBuffer& operator=(NewBuffer&& other) {
        Buffer<T, Rank>::operator=(std::move(other));
        return *this;
    }
};

template <class R>
    requires(!requires(detail::RangeElement<R> z) { z.imag(z.real()); }) &&
            RequiredElement<detail::RangeElement<R>>
Buffer(Device, R&&) -> Buffer<detail::RangeElement<R>>;

template <std::floating_point T>
struct Complex;
template <class R, class Part = typename detail::RangeElement<R>::value_type>
    requires detail::StandardComplex<detail::RangeElement<R>, Part>
Buffer(Device, R&&) -> Buffer<Complex<Part>>;

/// A `Buffer`, or a view of one.
template <class A>
concept AnyBuffer =
    detail::DeviceMemory<A> && std::remove_cvref_t<A>::lathe_kind == detail::ParameterKind::span;

template <class A>
concept WritableBuffer = AnyBuffer<A> && !std::is_const_v<std::remove_reference_t<A>> &&
                         !std::is_const_v<typename std::remove_cvref_t<A>::Type>;

namespace detail {

template <AnyBuffer A>
using ElementOf = std::remove_const_t<typename std::remove_cvref_t<A>::Type>;

/// What may be copied into a buffer of this type.
template <AnyBuffer A>
using SourceFor = BufferView<const ElementOf<A>, std::remove_cvref_t<A>::rank>;

} // namespace detail

} // namespace lathe
