// The types of the sweep, their edge values, and the operations that its expressions are chains of.
#pragma once

#include <lathe/lathe.hpp>

#include <any>
#include <functional>
#include <string>
#include <vector>

namespace lathe::sweep {

constexpr int edge_count = 12;

/// A kernel value of any scalar type.
using AnyValue = std::any;

struct Type {
    std::string name;
    std::size_t bytes;
    bool is_floating;
    std::array<std::uint64_t, edge_count> edges; ///< The bits of each.
    /// These reach the element of this work-item in a row of bytes.
    std::function<AnyValue(Span<const std::uint8_t>)> load;
    std::function<void(Span<std::uint8_t>, const AnyValue&)> store;
    std::function<long double(std::uint64_t)> number_of;
};

/// `x` is the result so far, and `a` is a fresh operand.
struct Step {
    std::string text;
    const Type* x;
    const Type* a;
    const Type* result;
    std::function<AnyValue(const AnyValue&, const AnyValue&)> apply;
};

/// Those whose results on this device are the same bits as on the CPU.
std::vector<Step> all_steps(const DeviceInfo& device);

} // namespace lathe::sweep
