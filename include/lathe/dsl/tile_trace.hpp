// The library's side of tiles.
#pragma once

#include <lathe/dsl/trace.hpp>

namespace lathe::detail {

/// It is valid only while the scope that made it is open.
struct TileHandle {
    int number = 0;
    std::uint64_t scope = 0;
    int rows;
    int columns;
};

struct WindowHandle {
    View view;
    Handle top;
    Handle left;
    int rows;
    int columns;
    Scalar type;
    Where where;
    int moving_axis = -1;
};

namespace trace {

/// It has no elements yet.
LATHE_API TileHandle new_tile(Scalar type, int rows, int columns, Where where);
LATHE_API void copy_tile(TileHandle to, TileHandle from);
LATHE_API TileHandle transpose_tile(TileHandle from);
LATHE_API TileHandle load_tile(const WindowHandle& window);
LATHE_API void store_tile(const WindowHandle& window, TileHandle from);
LATHE_API void add_tile_product(TileHandle sum, TileHandle left, TileHandle right, bool allows_tf32,
                                Where where);

/// The extents that these broadcast to.
LATHE_API std::array<int, 2> shape_of_tiles(const std::vector<TileHandle>& tiles);
/// Traces `body` as the code for one place. With a window it runs only for the places inside that one's view.
LATHE_API void map_tiles(std::array<int, 2> shape, const WindowHandle* window, Body body);
/// Traces `body` as the operator, which takes `tile_operand` 0 and 1.
LATHE_API void reduce_tile(TileHandle to, TileHandle from, int axis, Body body);

// For those bodies.
LATHE_API Handle tile_element(TileHandle tile);
LATHE_API void set_tile_element(TileHandle tile, Handle value);
LATHE_API Handle place_in_tile(int axis);
LATHE_API Handle place_in_view(int axis);
LATHE_API Handle tile_operand(int number, Scalar type);

/// Opens a loop, and gives its counter and each window's tile. `abandon_range` may end it.
LATHE_API Handle begin_tile_steps(Handle count, std::span<const WindowHandle> windows,
                                  std::span<TileHandle> tiles);
LATHE_API void end_tile_steps(Handle counter);

} // namespace trace
} // namespace lathe::detail
