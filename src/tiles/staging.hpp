// Decides how each operand of a product lies in shared memory.
#pragma once

#include "tiles/group.hpp"

namespace lathe::detail::tiles {

Product product_of(const TileProgram& program, const TileOperation& operation);

/// For the staged tile that an operation loads. It lies as its window does, unless a product needs it turned.
Stage stage_for_load(const Group& group, const Machine& machine, const TileOperation& load);

/// Where each operand of the product must first be put, if it cannot be used where it is. `loaded` has each
/// staged tile's stage.
std::array<std::optional<Stage>, 2> restagings_for(const Group& group, const Machine& machine,
                                                   const std::map<int, Stage>& loaded,
                                                   const TileOperation& product);

/// The group copies a tile to a stage. Barriers must stand before and after.
void write_to_stage(Group& group, int tile, const Stage& stage);

/// Gives a GPU's work-items runs of neighbours along the axes where the first product's operands have them.
void fit_runs_to_operands(Group& group, const std::map<int, Stage>& loaded);

} // namespace lathe::detail::tiles
