// Chooses a kernel's matrix units, and the size and shape of its group.
#include "model/arrangement.hpp"

#include "model/numbers.hpp"

#include <algorithm>
#include <numeric>

namespace lathe::detail {
namespace {

using Kind = TileOperation::Kind;
using Axes = std::array<Spread, 2>;

// The sums of each instruction, for a block of 16 by 16. wgmma's are mma's.
constexpr Axes mma_sums{
    {{.lane_bits = 0b11100, .repeats = 2}, {.run = 2, .lane_bits = 0b00011, .repeats = 2}}};
constexpr Axes dpas_8_sums{{{.repeats = 16}, {.lane_bits = 0b111, .repeats = 2}}};
constexpr Axes dpas_16_sums{{{.repeats = 16}, {.lane_bits = 0b1111}}};
/// Each pair of neighbouring lanes shares a row or a column, which halves the passes of a wide shared load.
constexpr Axes warp_of_fmas{{{.run = 4, .lane_bits = 0b10001}, {.run = 4, .lane_bits = 0b01110}}};
constexpr Axes lone_work_item{{{.run = 4}, {.run = 4}}};

struct Survey {
    std::array<int, 2> divisors = {0, 0}; ///< Of the extents of all that is in registers.
    int area = 1;                         ///< Of the largest such tile.
    bool needs_whole_rows = false;        ///< It reduces rows, or multiplies a result again.
    int widest = 4;                       ///< Of the sums of a product, in bytes.

    explicit Survey(const TileProgram& program) {
        for (const TileVariable& tile : program.tiles)
            if (tile.home == TileVariable::Home::registers) include(tile.shape);
        for (const TileOperation& operation : program.operations) {
            if (operation.kind != Kind::load && operation.kind != Kind::stream &&
                operation.kind != Kind::copy)
                include(operation.shape);
            needs_whole_rows |= operation.kind == Kind::reduce && operation.detail == 1;
            if (operation.kind != Kind::product) continue;
            needs_whole_rows |= program.holder_of(operation.first).home == TileVariable::Home::registers;
            widest =
                std::max<int>(widest, static_cast<int>(info_of(program.tiles[operation.result].type).size));
        }
        for (int& divisor : divisors) divisor = divisor == 0 ? tile_grain : divisor;
    }

    void include(TileShape shape) {
        for (const int axis : {0, 1})
            if (shape.along(axis) > 1) divisors[axis] = std::gcd(divisors[axis], shape.along(axis));
        area = std::max(area, shape.area());
    }
};

bool has_product_for(MatrixUnits units, const TileProgram& program) {
    return std::ranges::any_of(program.operations, [&](const TileOperation& operation) {
        if (operation.kind != Kind::product) return false;
        const TileVariable& left = program.tiles[operation.first];
        return can_multiply(units, left.type, left.shape.columns, operation.detail != 0);
    });
}

/// Doubles the subgroups along whichever axis leaves each the longer side, for as long as the tiles divide.
Arrangement grown(MatrixUnits units, const Axes& block, const Survey& survey, int subgroups, bool only_down) {
    Arrangement result{units, block};
    while (result.subgroups() < subgroups) {
        const auto side = [&](int axis) {
            const Spread& spread = result.axes[axis];
            const bool divides = survey.divisors[axis] % (2 * spread.cover()) == 0;
            return divides && (axis == 0 || !only_down) ? survey.divisors[axis] / spread.subgroups : 0;
        };
        const int axis = side(1) > side(0) ? 1 : 0;
        if (side(axis) == 0) break;
        result.axes[axis].subgroups *= 2;
    }
    return result;
}

Arrangement for_nvidia(const TileProgram& program, const Survey& survey, const Capabilities& target) {
    constexpr int warpgroup_rows = 64;
    if (target.has(Capability::warpgroups) && survey.divisors[0] % warpgroup_rows == 0 &&
        has_product_for(MatrixUnits::wgmma, program))
        return grown(MatrixUnits::wgmma, mma_sums, survey, 8, true);
    const int bytes = survey.area * survey.widest;
    if (target.has(Capability::tensor_cores) && has_product_for(MatrixUnits::mma, program)) {
        const int warps = survey.needs_whole_rows || bytes >= 128 * 128 * 4 ? 8 : 4;
        return grown(MatrixUnits::mma, mma_sums, survey, warps, survey.needs_whole_rows);
    }
    Axes block = warp_of_fmas;
    if (survey.divisors[1] % block[1].cover() != 0) block[1].run /= 2;
    return grown(MatrixUnits::none, block, survey, bytes >= 64 * 128 * 4 ? 8 : 4, false);
}

Arrangement for_spirv(const TileProgram& program, const Survey& survey, const Capabilities& target) {
    constexpr int largest_group = 256;
    const int lanes = target.matrix_lanes();
    if (lanes > 0 && has_product_for(MatrixUnits::dpas, program))
        return grown(MatrixUnits::dpas, lanes == 8 ? dpas_8_sums : dpas_16_sums, survey,
                     std::clamp(survey.area / (32 * lanes), 1, largest_group / lanes),
                     survey.needs_whole_rows);
    return grown(MatrixUnits::none, lone_work_item, survey, largest_group, false);
}

/// One subgroup, which is two registers wide.
Arrangement for_cpu(const Survey& survey, const Capabilities& target) {
    const int lanes = std::gcd(2 * target.vector_bytes / survey.widest, survey.divisors[1]);
    return {MatrixUnits::none, {{{}, {.lane_bits = static_cast<unsigned>(lanes) - 1}}}};
}

} // namespace

bool can_multiply(MatrixUnits units, Scalar type, int depth, bool allows_tf32) {
    constexpr int depth_of_bytes = 32;
    if (units == MatrixUnits::none) return false;
    if (type == Scalar::f16 || type == Scalar::bf16) return true;
    if (units == MatrixUnits::dpas) return false;
    if (type == Scalar::i8) return depth % depth_of_bytes == 0;
    return units == MatrixUnits::mma && (type == Scalar::f64 || allows_tf32);
}

Arrangement arrange(const TileProgram& program, const Capabilities& target) {
    const Survey survey{program};
    if (target.kind == TargetKind::nvptx) return for_nvidia(program, survey, target);
    return target.kind == TargetKind::spirv ? for_spirv(program, survey, target) : for_cpu(survey, target);
}

} // namespace lathe::detail
