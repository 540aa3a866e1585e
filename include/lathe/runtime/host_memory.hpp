// Buffers over memory that the host or the application also has.
#pragma once

#include <lathe/runtime/buffer.hpp>

namespace lathe {

namespace detail::region {

enum class Wrapped : std::uint8_t { on_device, on_host, on_host_to_read };

/// Zeroed.
LATHE_API Region pinned(const Device& device, const TypeInfo& type, std::span<const Size> extents);
/// With no `strides`, it is dense.
LATHE_API Region wrap(const Device& device, const TypeInfo& type, std::span<const Size> extents,
                      std::span<const Size> strides, const void* address, Wrapped memory,
                      std::shared_ptr<void> owner);
/// Waits for the work that the host's use of the elements must follow, and gives their address.
LATHE_API void* await(const Region& region, bool writes, const char* call);
/// Notes that another library may use the memory, with work that outlasts the last view.
LATHE_API Location lend(const Region& region);

} // namespace detail::region

/// Zeroed elements in the host's memory, locked there so that a copy needs no wait. It is also a view for
/// the device, whose kernels read it across the bus.
template <Element T, int Rank = 1>
class PinnedBuffer : public BufferView<T, Rank> {
public:
    PinnedBuffer(const Device& device, detail::Extents<Rank> extents)
        : BufferView<T, Rank>{detail::region::pinned(device, detail::ElementTraits<T>::info, extents.sizes)} {
    }
    PinnedBuffer(const PinnedBuffer&) = delete;
    PinnedBuffer(PinnedBuffer&&) noexcept = default;

    /// Takes over the other's memory.
    PinnedBuffer& operator=(PinnedBuffer&& other) noexcept {
        if (this != &other) this->region_ = std::move(other.region_);
        return *this;
    }
    /// Copies elements, or evaluates an expression.
    PinnedBuffer& operator=(const PinnedBuffer& other) { // NOLINT(bugprone-unhandled-self-assignment)
        this->assign(other.region_);
        return *this;
    }
    template <class A>
    PinnedBuffer& operator=(const A& other) {
        BufferView<T, Rank>{* this} = other;
        return *this;
    }
    friend void swap(PinnedBuffer& a, PinnedBuffer& b) noexcept { std::swap(a.region_, b.region_); }

    /// The elements, once the queued work that uses them has run. Ask again after queueing more.
    [[nodiscard]] std::span<T> host() {
        return {static_cast<T*>(detail::region::await(this->region_, true, "host")), this->size()};
    }
    [[nodiscard]] std::span<const T> host() const {
        return {static_cast<const T*>(detail::region::await(this->region_, false, "host")), this->size()};
    }
};

/// A view of the application's own memory on the device. Dropping the last view of it waits for the work that
/// uses it, and then drops `owner`.
template <int Rank = 1, MaybeConstElement T>
BufferView<T, Rank> wrap(const Device& device, T* address,
                         std::type_identity_t<detail::Extents<Rank>> extents,
                         std::shared_ptr<void> owner = {}) {
    return BufferView<T, Rank>{
        detail::region::wrap(device, detail::ElementTraits<std::remove_const_t<T>>::info, extents.sizes, {},
                             address, detail::region::Wrapped::on_device, std::move(owner))};
}

/// For each axis, the elements from one index to the next. One may be negative, or zero in a view that is
/// only read.
template <int Rank>
struct Strides : detail::Extents<Rank> {
    using detail::Extents<Rank>::Extents;
};
template <std::integral... S>
Strides(S...) -> Strides<sizeof...(S)>;

/// The same, where `address` is that of the first element, and the others lie at these strides.
template <int Rank = 1, MaybeConstElement T>
BufferView<T, Rank> wrap(const Device& device, T* address,
                         std::type_identity_t<detail::Extents<Rank>> extents, Strides<Rank> strides,
                         std::shared_ptr<void> owner = {}) {
    return BufferView<T, Rank>{
        detail::region::wrap(device, detail::ElementTraits<std::remove_const_t<T>>::info, extents.sizes,
                             strides.sizes, address, detail::region::Wrapped::on_device, std::move(owner))};
}

/// The same, for a contiguous range in the host's memory. Wait for the device before the host uses it again.
template <class R>
    requires Element<detail::RangeElement<R>>
auto wrap_host(const Device& device, R& range, std::shared_ptr<void> owner = {}) {
    using T = std::remove_pointer_t<decltype(std::data(range))>;
    using enum detail::region::Wrapped;
    return BufferView<T>{detail::region::wrap(
        device, detail::ElementTraits<detail::RangeElement<R>>::info, std::array{Size{std::size(range)}}, {},
        std::data(range), std::is_const_v<T> ? on_host_to_read : on_host, std::move(owner))};
}

} // namespace lathe
