// What a kernel does with tiles. Its module calls `Builtin::tile` with the number of each operation here.
#pragma once

#include <lathe/element.hpp>

#include <array>
#include <vector>

namespace lathe::detail {

inline constexpr int tile_grain = 16; ///< Each extent of a tile is 1, or a multiple of this.
inline constexpr int longest_tile_side = 256;

struct TileShape {
    int rows = 1;
    int columns = 1;

    [[nodiscard]] int along(int axis) const { return axis == 0 ? rows : columns; }
    [[nodiscard]] int area() const { return rows * columns; }
    [[nodiscard]] TileShape transposed() const { return {columns, rows}; }
    bool operator==(const TileShape&) const = default;
};

/// One `Tile` of the user's.
struct TileVariable {
    enum class Home : std::uint8_t {
        registers, ///< Its elements are dealt out to the work-items.
        staged,    ///< It is loaded to shared memory, and never assigned.
        alias,     ///< It is another name of `original`.
    };
    TileShape shape;
    int original = -1;
    Scalar type = Scalar::f32;
    Home home = Home::registers;
    bool is_transposed = false; ///< Of an alias.
    bool is_operand = false;    ///< A product reads it.
};

/// A window on a view. Its operation's operands are the view's pointer, two extents and two strides, the
/// window's top and left, and then the parameter's index along each axis that the view has picked.
struct TileAccess {
    static constexpr int unknown = -1;

    TileShape shape;
    int parameter = unknown;
    /// The parameter's axes that the rows and the columns follow, if the view only picks and permutes.
    std::array<int, 2> axes = {unknown, unknown};
    Scalar type = Scalar::f32;
    bool is_store = false;
    bool moves = false;   ///< It belongs to a loop of steps.
    bool is_sole = false; ///< It runs once, and the kernel has no other access to its parameter.
};

struct TileOperation {
    enum class Kind : std::uint8_t {
        load,   ///< `result`, from `access`.
        store,  ///< `first`, to `access`.
        copy,   ///< `result` becomes `first`, which is broadcast or, with a `detail` of 1, transposed.
        map,    ///< Runs the code up to `end` for each place of `shape`. In a window, it has an access's
                ///< operands.
        reduce, ///< `result` is `first` folded along axis `detail`, by the code up to `end`.
        end,
        product, ///< `result` += `first` times `second`. A `detail` of 1 allows tf32.
        stream,  ///< `result` is loaded in each step of the next loop, from `access`, which moves along axis
                 ///< `detail`.
        loop,    ///< It takes the number of steps.
        step,    ///< It takes the step's number, as does the next.
        step_end,
        loop_end,
    };
    TileShape shape = {};
    int result = -1;
    int first = -1;
    int second = -1;
    int access = -1;
    std::uint16_t detail = 0;
    bool is_in_window = false;
    Kind kind = Kind::end;
};

/// What `Builtin::tile_value` gives, when its operand is not a tile's number.
enum class TileInput : std::int8_t {
    row = -1,
    column = -2,
    view_row = -3,
    view_column = -4,
    earlier = -5,
    later = -6
};

struct TileProgram {
    std::vector<TileVariable> tiles;
    std::vector<TileAccess> accesses;
    std::vector<TileOperation> operations;
    std::uint32_t barrier_site = 0;

    [[nodiscard]] bool empty() const { return operations.empty(); }

    /// The tile that holds the elements of this one.
    [[nodiscard]] const TileVariable& holder_of(int tile) const {
        return tiles[tiles[tile].home == TileVariable::Home::alias ? tiles[tile].original : tile];
    }
};

/// What a launch has found of the memory under a `TileAccess`. The defaults assume nothing.
struct WindowLayout {
    bool is_turned = false;       ///< Its neighbours lie along a column, and not along a row.
    bool has_unit_stride = false; ///< Along that inner axis.
    bool is_aligned = false;      ///< Besides, each line along it starts at a multiple of 16 bytes.
    bool has_whole_runs = false;  ///< Besides, each is a multiple of 16 bytes long.
    bool is_undisturbed = false;  ///< Nothing else in the kernel writes it, or for a store reads it.
    bool is_mapped = false;       ///< The launch passes a tensor map of it.

    [[nodiscard]] int inner_axis() const { return is_turned ? 0 : 1; }
    auto operator<=>(const WindowLayout&) const = default;
};

/// How a tile lies in a GPU's shared memory. Its inner axis is cut into *panels*, whose lines are as wide as
/// one pattern of the swizzle.
struct StageShape {
    int inner;
    int outer;
    int element_bytes;

    [[nodiscard]] int line_bytes() const {
        int width = 128;
        while (inner * element_bytes % width != 0) width /= 2;
        return width;
    }
};

/// The rows that one subgroup stores through a tensor map.
inline constexpr int stored_box_rows = 16;

} // namespace lathe::detail
