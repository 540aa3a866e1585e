// Chooses the words in which a kernel copies.
#include "runtime/copy_kernel.hpp"

#include "runtime/algorithms.hpp"
#include "runtime/regions.hpp"

namespace lathe::detail {
namespace {

/// A scalar moves as an integer, which every device has.
Region as_bits(const Region& region) {
    if (region.type->aggregate) return region;
    const std::uint32_t size = region.type->size;
    return region::view_as(region, size == 8   ? ElementTraits<std::uint64_t>::info
                                   : size == 4 ? ElementTraits<std::uint32_t>::info
                                   : size == 2 ? ElementTraits<std::uint16_t>::info
                                               : ElementTraits<std::uint8_t>::info);
}

} // namespace

void with_copy_kernel(const Region& to, const Region& from, llvm::function_ref<void(const Call&)> use) {
    // The compiler merges the accesses of neighbouring work-items where their alignment allows.
    const bool in_words = (address_of(to) | address_of(from) | to.bytes()) % sizeof(std::uint32_t) == 0;
    const TypeInfo& word = in_words ? ElementTraits<std::uint32_t>::info : ElementTraits<std::uint8_t>::info;
    const auto leaf_of = [&](const Region& region, const char* name) {
        return Leaf{.kind = Leaf::Kind::elements,
                    .region = to.is_dense && from.is_dense ? row_of(region, word) : as_bits(region),
                    .name = name};
    };
    const Leaf target = leaf_of(to, "to");
    with_elementwise_call("copy", Source{leaf_of(from, "from")}, {&target, 1}, use);
}

} // namespace lathe::detail
