// Copies through Hopper's tensor memory accelerator. Each takes one panel of a stage, as a box of the tensor
// map that the launch made for its window. Loads signal an mbarrier, which counts their bytes.
#include "targets/nvptx/tile_units.hpp"

#include "model/numbers.hpp"
#include "tiles/windows.hpp"

#include <fmt/format.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail::nvptx {

using namespace tiles;

namespace {

class TensorCopies final : public BulkCopies {
public:
    explicit TensorCopies(Group& group) : group_{group}, b_{group.b} {}

    void prepare_signals(Value* first, int count) override {
        b_.when(b_.CreateIsNull(group_.thread), [&] {
            for (int n = 0; n < count; ++n)
                inline_instruction(b_, "mbarrier.init.shared::cta.b64 [$0], 1;",
                                   {bytes_after(first, n * signal_bytes)});
            inline_instruction(b_, "fence.mbarrier_init.release.cluster;");
        });
    }

    /// Whole boxes count, even past the edges.
    void load(llvm::ArrayRef<std::pair<Window, Stage>> copies, Value* signal, Value* is_wanted) override {
        int bytes = 0;
        for (const auto& [window, stage] : copies) bytes += stage.panels() * stage.panel_bytes();
        b_.when(b_.CreateAnd(is_wanted, b_.CreateIsNull(group_.subgroup)), [&] {
            in_one_lane([&] {
                inline_instruction(
                    b_, fmt::format("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], {};", bytes),
                    {signal});
                for (const auto& [window, stage] : copies) load_panels(window, stage, signal);
            });
        });
    }

    void wait(Value* signal, Int phase) override {
        inline_instruction(b_,
                           "{ .reg .pred has_ended;\n"
                           "lathe_wait_${:uid}:\n"
                           "\tmbarrier.try_wait.parity.shared::cta.b64 has_ended, [$0], $1;\n"
                           "\t@!has_ended bra lathe_wait_${:uid}; }",
                           {signal, phase});
    }

    [[nodiscard]] int bytes_to_store(TileShape shape, Scalar type) const override {
        const Arrangement& arrangement = group_.arrangement;
        if (arrangement.units == MatrixUnits::none || arrangement.axes[1].subgroups > 1) return 0;
        return arrangement.subgroups() * 2 * box_for(shape, type).bytes();
    }

    /// Each warp stores its own 16 rows at a time, through two boxes that it fills in turn. So it needs no
    /// barrier wider than itself.
    void store(const Window& window, int tile, Value* scratch) override {
        const Stage box = box_for(window.shape, window.type);
        const int width = box.shape.columns;
        const int cover = group_.arrangement.axes[0].cover();
        Value* own =
            b_.CreateInBoundsPtrAdd(scratch, (group_.subgroup * (std::int64_t{2} * box.bytes())).wide());
        // The instruction fails at a negative place.
        Value* is_ahead = b_.CreateIsNotNeg(window.corner[0] | window.corner[1]);
        b_.when(is_ahead, [&] {
            int turn = 0;
            for (int top = 0; top < window.shape.rows; top += cover)
                for (int left = 0; left < window.shape.columns; left += width, ++turn) {
                    const Stage filled = box.at(bytes_after(own, turn % 2 * box.bytes()));
                    if (turn >= 2) wait_for_stores(1);
                    fill_box(filled, tile, top / cover * 2, left / 4);
                    fence_async_proxy(b_);
                    call_builtin(b_, Builtin::subgroup_barrier);
                    const Int row = window.corner[0] + (group_.subgroup * stored_box_rows + top).wide();
                    in_one_lane([&] { store_box(window, filled, {row, window.corner[1] + left}); });
                }
            wait_for_stores(0);
        });
        b_.when(b_.CreateNot(is_ahead), [&] { store_directly(group_, window, tile); });
    }

private:
    static Stage box_for(TileShape shape, Scalar type) {
        const auto size = static_cast<int>(info_of(type).size);
        const int line_bytes = StageShape{shape.columns, shape.rows, size}.line_bytes();
        return {nullptr, {stored_box_rows, line_bytes / size}, type, 1, line_bytes, true};
    }

    Value* bytes_after(Value* pointer, int bytes) {
        return b_.CreateInBoundsPtrAdd(pointer, b_.getInt64(bytes));
    }

    /// Always the same. Under this test ptxas issues a copy as it is, and under one of the lane's number in a
    /// loop.
    void in_one_lane(llvm::function_ref<void()> body) {
        Value* elected = b_.CreateIntrinsic(llvm::Intrinsic::nvvm_elect_sync, b_.getInt32(~0U));
        b_.when(b_.CreateExtractValue(elected, 1), body);
    }

    /// The map, and the box's place in it. `text` gets their operands, as an instruction writes them.
    Values box_at(const Window& window, std::array<Int, 2> corner, std::string& text) {
        const Entry& entry = group_.entry;
        llvm::Argument* map = entry.argument({Slot::Role::tensor_map, window.access});
        map->addAttr(llvm::Attribute::get(b_.getContext(), "nvvm.grid_constant"));
        Values operands{map};
        // The view ends before this limit, and clamping to it keeps a place aligned.
        const auto narrow = [&](Int place) {
            return b_.CreateTrunc(b_.clamp(place, -narrow_limit, narrow_limit), b_.getInt32Ty());
        };
        const int inner = window.layout.inner_axis();
        operands.append({narrow(corner[inner]), narrow(corner[1 - inner])});
        const TileAccess& access = group_.program.accesses[window.access];
        const KnownLayout layout = entry.variant.layout_of(access.parameter);
        for (int axis = 0; Value* pick : window.picks) {
            while (llvm::is_contained(access.axes, axis)) ++axis;
            const bool repeats = layout.is_strided && layout.strides[axis] == 0;
            operands.push_back(repeats ? b_.getInt32(0) : b_.CreateTrunc(pick, b_.getInt32Ty()));
            ++axis;
        }
        text = "[$0, {$1";
        for (std::size_t n = 2; n < operands.size(); ++n) text += fmt::format(", ${}", n);
        text += "}]";
        return operands;
    }

    void load_panels(const Window& window, const Stage& stage, Value* signal) {
        for (int panel = 0; panel < stage.panels(); ++panel) {
            std::string box;
            Values operands = box_at(window, window.corner, box);
            operands[1] = b_.integer(operands[1]) + panel * stage.line_bytes / stage.element_bytes();
            const std::size_t next = operands.size();
            operands.append({bytes_after(stage.start, panel * stage.panel_bytes()), signal});
            inline_instruction(b_,
                               fmt::format("cp.async.bulk.tensor.{}d.shared::cluster.global.tile.mbarrier::"
                                           "complete_tx::bytes [${}], {}, [${}];",
                                           next - 1, next, box, next + 1),
                               operands);
        }
    }

    /// From the tile's slots that start at these.
    void fill_box(const Stage& box, int tile, int down, int across) {
        const std::array<Spread, 2>& axes = group_.arrangement.axes;
        for (int row = 0; row < 2; ++row)
            for (int column = 0; column < box.shape.columns / 4; ++column) {
                const Cell place{Coordinate{group_.lane_along[0], axes[0].place_of(row)},
                                 Coordinate{group_.lane_along[1] * 2, axes[1].place_of(column), 2}};
                box.store(b_, place, group_.element(tile, down + row, across + column));
            }
    }

    void store_box(const Window& window, const Stage& stage, std::array<Int, 2> corner) {
        std::string box;
        Values operands = box_at(window, corner, box);
        const std::size_t next = operands.size();
        operands.push_back(stage.start);
        inline_instruction(
            b_,
            fmt::format("cp.async.bulk.tensor.{}d.global.shared::cta.tile.bulk_group {}, [${}];", next - 1,
                        box, next),
            operands);
        inline_instruction(b_, "cp.async.bulk.commit_group;");
    }

    /// Until all but the latest have read their boxes.
    void wait_for_stores(int pending) {
        inline_instruction(b_, fmt::format("cp.async.bulk.wait_group.read {};", pending));
        call_builtin(b_, Builtin::subgroup_barrier);
    }

    Group& group_;
    Builder& b_;
};

} // namespace

std::unique_ptr<BulkCopies> tensor_copies(Group& group) { return std::make_unique<TensorCopies>(group); }

} // namespace lathe::detail::nvptx
