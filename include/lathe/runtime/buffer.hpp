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
LATHE_API void* address(const Region& region);
LATHE_API void* native(const Region& region, bool writes);
LATHE_API void zero(const Region& region);
LATHE_API void write(const Region& to, const void* from, std::size_t count);
LATHE_API void read(const Region& from, void* to, std::size_t count);
LATHE_API void copy(const Region& to, const Region& from);
LATHE_API Region subspan(const Region& region, Index offset, Index count);
LATHE_API Region row(const Region& region, Index index);
LATHE_API Region reshape(const Region& region, std::span<const Size> extents);
LATHE_API Region view_as(const Region& region, const TypeInfo& type);

} // namespace detail::region

namespace detail {

template <class R>
using RangeElement = std::remove_cvref_t<decltype(*std::data(std::declval<R&>()))>;

/// Contiguous host elements of type `T`.
template <class R, class T>
concept RangeOf = same_element<RangeElement<R>, T>() && requires(R& range) { std::size(range); };

/// A buffer or a view of that type and rank.
template <class A, class T, int Rank>
concept CopiesTo = DeviceMemory<A> && A::rank == Rank && std::same_as<const typename A::Type, const T>;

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
    static_assert(Rank >= 1 && Rank <= max_rank, "lathe: a buffer's rank is 1 to 5");
    using Stored = std::remove_const_t<T>;

public:
    using Type = T;
    static constexpr int rank = Rank;
    static constexpr detail::ParameterKind lathe_kind = detail::ParameterKind::span;

    explicit BufferView(detail::Region region) : region_{std::move(region)} {}
    BufferView(const BufferView&) = default;
    BufferView(BufferView&&) noexcept = default;
    template <std::same_as<Stored> U>
        requires std::is_const_v<T>
    BufferView(const BufferView<U, Rank>& other) : region_{other.lathe_region()} {}

    /// Copies elements into a view that has just been made, such as `m.row(0)`.
    template <detail::CopiesTo<T, Rank> A>
        requires(!std::same_as<A, BufferView>)
    BufferView& operator=(const A& other) && {
        copy_from(other);
        return *this;
    }
    // NOLINTNEXTLINE(bugprone-unhandled-self-assignment)
    BufferView& operator=(const BufferView& other) && {
        copy_from(other);
        return *this;
    }
    /// Whoever means to rebind a named view, as a container does, would overwrite its elements.
    template <detail::CopiesTo<T, Rank> A>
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
        detail::region::read(region_, std::data(range), std::size(range));
    }

    [[nodiscard]] std::vector<Stored> to_vector() const {
        constexpr bool packed = std::same_as<Stored, bool>;
        std::vector<std::conditional_t<packed, unsigned char, Stored>> elements(size());
        detail::region::read(region_, elements.data(), elements.size());
        if constexpr (packed)
            return {elements.begin(), elements.end()};
        else
            return elements;
    }

    // The same views as a `Span` has. A const one gives const elements.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define LATHE_VIEWS(qualifier)                                                                               \
    [[nodiscard]] auto subspan(Size offset, Size count) qualifier {                                          \
        return BufferView<qualifier T, Rank>{detail::region::subspan(region_, offset.value, count.value)};   \
    }                                                                                                        \
    [[nodiscard]] auto row(Size index) qualifier {                                                           \
        return BufferView<qualifier T, Rank - 1>{detail::region::row(region_, index.value)};                 \
    }                                                                                                        \
    template <std::integral... E>                                                                            \
    [[nodiscard]] auto reshape(E... extents) qualifier {                                                     \
        return BufferView<qualifier T, sizeof...(E)>{                                                        \
            detail::region::reshape(region_, std::array{Size{extents}...})};                                 \
    }                                                                                                        \
    template <MaybeConstElement U>                                                                           \
    [[nodiscard]] auto as() qualifier {                                                                      \
        return BufferView<std::conditional_t<std::is_const_v<qualifier T>, const U, U>, Rank>{               \
            detail::region::view_as(region_, detail::ElementTraits<std::remove_const_t<U>>::info)};          \
    }
    // NOLINTEND(bugprone-macro-parentheses)
    LATHE_VIEWS()
    LATHE_VIEWS(const)
#undef LATHE_VIEWS

    [[nodiscard]] const detail::Region& lathe_region() const { return region_; }

protected:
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

    template <detail::RangeOf<T> R = std::initializer_list<T>>
    Buffer(const Device& device, detail::Extents<Rank> extents, const R& range)
        : View{allocate(device, extents)} {
        this->copy_from(range);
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
    /// Copies elements. The extents must be equal.
    Buffer& operator=(const Buffer& other) {
        return this->copy_from(other), *this;
    } // NOLINT(bugprone-unhandled-self-assignment)
    Buffer& operator=(const View& other) { return this->copy_from(other), *this; }
    /// So does the result of an algorithm, since views and graphs may hold this memory.
    Buffer& operator=(NewBuffer<T, Rank>&& result) {
        if (!this->region_.allocation) return *this = static_cast<Buffer&&>(result);
        return this->copy_from(result), *this;
    }
    template <class A>
        requires(!std::derived_from<A, View>)
    Buffer& operator=(const A& other) {
        static_cast<View&&>(*this) = other;
        return *this;
    }
    friend void swap(Buffer& a, Buffer& b) noexcept { std::swap(a.region_, b.region_); }

private:
    static detail::Region allocate(const Device& device, const detail::Extents<Rank>& extents) {
        return detail::region::allocate(device, detail::ElementTraits<T>::info, extents.sizes);
    }
};

/// A buffer that an algorithm returns. Assigning it to a buffer copies its elements there.
template <Element T, int Rank>
class NewBuffer : public Buffer<T, Rank> {
public:
    using Buffer<T, Rank>::Buffer;
    using Buffer<T, Rank>::operator=;
    NewBuffer(NewBuffer&&) noexcept = default;
    // NOLINTNEXTLINE(performance-noexcept-move-constructor): the extents may differ
    NewBuffer& operator=(NewBuffer&& other) { return Buffer<T, Rank>::operator=(std::move(other)), *this; }
};

template <class R>
    requires RequiredElement<detail::RangeElement<R>>
Buffer(Device, R&&) -> Buffer<detail::RangeElement<R>>;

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
