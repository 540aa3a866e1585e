// SPIR-V's own numbers for scopes and for the semantics of memory.
#pragma once

#include <lathe/dsl/trace.hpp>

namespace lathe::detail::spirv {

constexpr unsigned scope_number(Scope scope) {
    switch (scope) {
    case Scope::subgroup: return 3;
    case Scope::group: return 2;
    case Scope::device: return 1;
    default: return 0;
    }
}

inline constexpr unsigned acquire_release = 0x8;
inline constexpr unsigned sequentially_consistent = 0x10;
inline constexpr unsigned all_memory = 0x100 | 0x200; ///< Shared and global.

} // namespace lathe::detail::spirv
