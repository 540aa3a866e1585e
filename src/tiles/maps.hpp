// Operations on each element of a tile, and along its axes.
#pragma once

#include "tiles/element_code.hpp"

namespace lathe::detail::tiles {

/// `window` is null unless the map is in one.
void emit_map(Group& group, ElementCode& code, TileShape shape, const Window* window);

/// Where the subgroups' totals meet. Nothing if one subgroup holds the whole axis.
std::optional<Stage> stage_of_totals(const Group& group, const TileOperation& reduction);
void emit_reduction(Group& group, ElementCode& code, const TileOperation& reduction, Value* scratch);

} // namespace lathe::detail::tiles
