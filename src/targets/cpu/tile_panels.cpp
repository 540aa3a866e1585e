// A group is one vector of lanes, across a tile's columns. A product keeps a block of rows in registers, and
// for each term loads one row of the right operand and broadcasts an element of the left to each of those. So
// the right operand is staged in panels that are one vector wide, and both are widened to the sums' type as
// they are staged. Blocks that hold only a window's zeros are skipped.
#include "targets/cpu/tile_panels.hpp"

#include "model/numbers.hpp"
#include "tiles/lower.hpp"
#include "tiles/windows.hpp"

#include <numeric>

namespace lathe::detail {
namespace {

using namespace tiles;

Scalar sum_type(Scalar type) {
    if (type == Scalar::i8) return Scalar::i32;
    return type == Scalar::f64 ? type : Scalar::f32;
}

class Panels final : public Machine {
public:
    using Machine::Machine;

    [[nodiscard]] int most_shared_bytes() const override { return 16 << 20; }

    [[nodiscard]] Stage stage_for(TileShape shape, Scalar type, int inner_axis,
                                  std::array<bool, 2> sides) const override {
        if (sides[0] || sides[1]) type = sum_type(type);
        const int inner = shape.along(inner_axis);
        const int line = sides[1] ? std::gcd(inner, lanes()) : inner;
        return {nullptr, shape, type, inner_axis, line * static_cast<int>(info_of(type).size)};
    }

    [[nodiscard]] std::optional<int> inner_axis_of(int side, const Product&) const override {
        return side == 1 ? std::optional{1} : std::nullopt;
    }

    void fill(const Stage& stage, const Window& window) override {
        Builder& b = group_.b;
        const Reach reach{b, window};
        const int inner = window.layout.inner_axis();
        const int length = window.shape.along(inner);
        const int lines = window.shape.along(1 - inner);
        const auto element = [&](const Cell& place) {
            return convert(b, reach.load(place), window.type, stage.type);
        };
        const auto place_at = [&](Coordinate line, Coordinate along) {
            return inner == 1 ? Cell{line, along} : Cell{along, line};
        };
        if (inner != stage.inner_axis && length % lanes() == 0 && lines % lanes() == 0)
            return b.loop(lines / lanes(), [&](Int band) {
                b.loop(length / lanes(), [&](Int part) {
                    Values rows;
                    for (int n = 0; n < lanes(); ++n)
                        rows.push_back(
                            element(place_at({band * lanes(), n}, {part * lanes() + group_.lane})));
                    transpose(rows);
                    for (int n = 0; n < lanes(); ++n)
                        stage.store(b, place_at({band * lanes() + group_.lane}, {part * lanes(), n}),
                                    rows[n]);
                });
            });
        b.loop(lines, [&](Int line) {
            for (int first = 0; first < length; first += lanes()) {
                const Cell place = place_at({line}, {group_.lane, first});
                Value* is_needed = first + lanes() <= length
                                       ? b.getTrue()
                                       : static_cast<Value*>(group_.lane < length - first);
                b.when(is_needed, [&] { stage.store(b, place, element(place)); });
            }
        });
    }

    void multiply(const Product& product) override {
        Builder& b = group_.b;
        const TileShape shape = group_.program.tiles[product.sums].shape;
        const int most = group_.entry.target.capabilities.vector_bytes == 64 ? 12 : 6;
        const int rows = shape.rows % most == 0 ? most : most * 2 / 3;
        constexpr int unrolled = 2;
        const Int blocks = parts_in_use(product.left, 0, rows);
        const Int trips =
            b.integer(b.CreateBinaryIntrinsic(llvm::Intrinsic::umax, parts_in_use(product.left, 1, unrolled),
                                              parts_in_use(product.right, 0, unrolled)));
        b.loop(parts_in_use(product.right, 1, lanes()), [&](Int across) {
            const Stage panel = columns_from(product.right, across * lanes());
            b.loop(blocks, [&](Int block) {
                llvm::SmallVector<llvm::AllocaInst*> sums;
                for (int n = 0; n < rows; ++n) {
                    Value* sum = group_.element(product.sums, {block * rows + n, across});
                    b.CreateStore(sum, sums.emplace_back(b.variable(sum->getType())));
                }
                b.loop(trips, [&](Int trip) {
                    for (int term = 0; term < unrolled; ++term) {
                        const Coordinate k{trip * unrolled, term};
                        Value* right = panel.load(b, {k, Coordinate{group_.lane}});
                        for (int n = 0; n < rows; ++n) {
                            Value* left = product.left.load(b, {row_of(product.left, block * rows, n), k});
                            b.CreateStore(multiply_add(b, left, right, b.read(sums[n])), sums[n]);
                        }
                    }
                });
                for (int n = 0; n < rows; ++n)
                    group_.set(product.sums, {block * rows + n, across}, b.read(sums[n]));
            });
        });
    }

private:
    [[nodiscard]] int lanes() const { return group_.arrangement.lanes(); }

    /// Of that many places each. It is at least 1.
    Int parts_in_use(const Stage& stage, int axis, int part) {
        const int all = stage.shape.along(axis) / part;
        if (!stage.ends[axis]) return group_.b.number(all);
        return group_.b.clamp((group_.b.integer(stage.ends[axis]) + (part - 1)) / part, 1, all);
    }

    /// A block's rows may lie in two panels.
    static Coordinate row_of(const Stage& stage, Int first, int n) {
        return stage.panels() == 1 ? Coordinate{first, n} : Coordinate{first + n};
    }

    /// One vector's width of the stage, as a stage of one panel.
    Stage columns_from(const Stage& stage, Int first) {
        Stage part = stage.at(stage.address(group_.b, {Coordinate{first.like(0)}, Coordinate{first}}));
        part.shape.columns = stage.line_bytes / stage.element_bytes();
        return part;
    }

    /// Each round exchanges one bit of a value's number with the same bit of its lane's.
    void transpose(Values& rows) {
        Builder& b = group_.b;
        for (int bit = 1; bit < lanes(); bit *= 2)
            for (int low = 0; low < lanes(); ++low) {
                if ((low & bit) != 0) continue;
                Value* is_high = b.CreateIsNotNull(b.integer(call_builtin(b, Builtin::lane_id)) & bit);
                Value* upper = b.CreateSelect(is_high, rows[low + bit], group_.exchange(rows[low], bit));
                rows[low] = b.CreateSelect(is_high, group_.exchange(rows[low + bit], bit), rows[low]);
                rows[low + bit] = upper;
            }
    }
};

} // namespace

void lower_tiles_for_cpu(Entry& entry) {
    if (entry.kernel.signature.tiles.empty()) return;
    Group group{entry};
    Panels panels{group};
    lower(group, panels);
}

} // namespace lathe::detail
