// Tiles on Intel's GPUs. DPAS multiplies 8 rows by 16 terms, for a column in each lane.
#include "targets/spirv/lower.hpp"
#include "tiles/lower.hpp"

namespace lathe::detail::spirv {
namespace {

using namespace tiles;

constexpr int dpas_rows = 8;
constexpr int dpas_depth = 16;

class IntelUnits final : public Machine {
public:
    using Machine::Machine;

    [[nodiscard]] int most_shared_bytes() const override { return 64 << 10; }

    void multiply(const Product& product) override {
        if (!can_multiply(group_.arrangement.units, product.type, product.depth, false))
            return Machine::multiply(product);
        Builder& b = group_.b;
        const TileShape shape = group_.program.tiles[product.sums].shape;
        b.loop(product.depth / dpas_depth, [&](Int trip) {
            const Int first = trip * dpas_depth;
            std::vector<Values> columns(group_.slots(1, shape));
            for (int across = 0; across < group_.slots(1, shape); ++across)
                columns[across] = right_words(product.right, first, across);
            for (int top = 0; top < group_.slots(0, shape); top += dpas_rows) {
                const Values rows = left_words(product.left, first, top);
                for (int across = 0; across < group_.slots(1, shape); ++across) {
                    Values operands{b.getInt32(static_cast<unsigned>(product.type))};
                    operands.append(rows);
                    operands.append(columns[across]);
                    for (int n = 0; n < dpas_rows; ++n)
                        operands.push_back(group_.element(product.sums, top + n, across));
                    Value* sums = call_builtin(b, Builtin::dpas, operands);
                    for (int n = 0; n < dpas_rows; ++n)
                        group_.set(product.sums, top + n, across,
                                   b.CreateExtractElement(sums, b.getInt32(n)));
                }
            }
        });
    }

private:
    Value* bits_at(const Stage& stage, const Cell& place) {
        return group_.b.CreateBitCast(stage.load(group_.b, place), group_.b.getInt16Ty());
    }

    /// Two neighbours along the terms, whose axis is given.
    Value* pair_at(const Stage& stage, Cell place, int axis) {
        Builder& b = group_.b;
        if (stage.inner_axis == axis)
            return b.CreateAlignedLoad(b.getInt32Ty(), stage.address(b, place), llvm::Align(4));
        const Int low = b.integer(b.CreateZExt(bits_at(stage, place), b.getInt32Ty()));
        ++place[axis].fixed;
        return low | b.integer(b.CreateZExt(bits_at(stage, place), b.getInt32Ty())) << 16;
    }

    /// The lanes share out each row's terms: one each, or with 8 lanes two.
    Values left_words(const Stage& stage, Int first, int top) {
        const int each = dpas_depth / group_.arrangement.lanes();
        Values words;
        for (int n = 0; n < dpas_rows; ++n) {
            const Cell place{group_.coordinate(0, stage.shape.rows, group_.b.number(top + n)),
                             Coordinate{first + group_.lane * each}};
            words.push_back(each == 1 ? bits_at(stage, place) : pair_at(stage, place, 1));
        }
        return words;
    }

    Values right_words(const Stage& stage, Int first, int across) {
        const Coordinate column = group_.coordinate(1, stage.shape.columns, group_.b.number(across));
        Values words;
        for (int term = 0; term < dpas_depth; term += 2)
            words.push_back(pair_at(stage, {Coordinate{first, term}, column}, 0));
        return words;
    }
};

} // namespace

void lower_tiles(Entry& entry) {
    if (entry.kernel.signature.tiles.empty()) return;
    Group group{entry};
    IntelUnits units{group};
    lower(group, units);
}

} // namespace lathe::detail::spirv
