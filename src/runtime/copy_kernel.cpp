// Traces the kernel that copies, once for each device and width of element.
#include "runtime/copy_kernel.hpp"

#include <lathe/algorithms/run.hpp>
#include <lathe/dsl/aggregates.hpp>
#include <lathe/dsl/position.hpp>

namespace lathe::detail {
namespace {

template <Element T>
const AnyKernel& copy_kernel(const Device& device) {
    static const std::uint64_t number = new_recipe_number();
    if (const AnyKernel* kept = kept_kernel(device, number, 0, nullptr)) return *kept;
    const auto copy = [](Span<T> to, Span<const T> from) { to[global_id()] = from[global_id()]; };
    const Kernel traced{"copy(to, from)", Options{.checked = false}, copy};
    return *kept_kernel(device, number, 0, &traced);
}

template <Element T>
void copy_as(const Region& to, const Region& from, llvm::function_ref<void(const Call&)> use) {
    const auto count = static_cast<Index>(to.bytes() / sizeof(T));
    BufferView<T> target{Region{to.allocation, to.offset, &ElementTraits<T>::info, 1, {count}}};
    const BufferView<const T> source{
        Region{from.allocation, from.offset, &ElementTraits<T>::info, 1, {count}}};
    const AnyKernel& kernel = copy_kernel<T>(region::device(to));
    use(call_of(kernel, Range{count}, arguments_for(kernel, target, source)));
}

} // namespace

void with_copy_kernel(const Region& to, const Region& from, llvm::function_ref<void(const Call&)> use) {
    const auto address = [](const Region& of) {
        return reinterpret_cast<std::uintptr_t>(region::address(of));
    };
    const std::uintptr_t bits = address(to) | address(from) | to.bytes();
    // The compiler merges the accesses of neighbouring work-items where their alignment allows.
    if (bits % sizeof(std::uint32_t) == 0)
        copy_as<std::uint32_t>(to, from, use);
    else
        copy_as<std::uint8_t>(to, from, use);
}

} // namespace lathe::detail
