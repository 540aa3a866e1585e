// Gives the memory of a launch its cells.
#pragma once

#include "sanitizer/sanitizer.hpp"
#include "sanitizer/shadow.hpp"

namespace lathe::detail {

/// Memory whose cells are consecutive. Arguments that overlap share one.
struct Area {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint32_t granule = 0;
    Cells cells = {};

    [[nodiscard]] Cells at(std::uint64_t address) const {
        return cells + ((address - start) >> std::countr_zero(granule));
    }
};

/// The bits of one of the launch's arguments, or zero if it has none such.
std::uint64_t argument(const SanitizedLaunch& launch, Slot slot);

/// One for each parameter, and the last for shared memory.
std::vector<Area> lay_out(const SanitizedLaunch& launch, std::int64_t& now);

} // namespace lathe::detail
