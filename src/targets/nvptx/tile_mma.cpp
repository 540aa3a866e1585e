// Products by mma.sync, in blocks of 16 by 16.
//
// Whatever the type, an instruction takes 32 bytes of terms. Lane 4g + t holds word t of each half of those,
// for row or column g of each half of the block. So one ldmatrix serves both operands, and all types:
//
//     register 0: line g, word t            register 2: line g, word t + 4
//     register 1: line g + 8, word t        register 3: line g + 8, word t + 4
#include "targets/nvptx/tile_units.hpp"

#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail::nvptx {

using namespace tiles;

namespace {

constexpr int half_block = 8;

class WarpProduct {
public:
    WarpProduct(Group& group, const Product& product)
        : group_{group}, b_{group.b}, product_{product}, shape_{group.program.tiles[product.sums].shape} {}

    void run() {
        const int depth = product_.type == Scalar::f64 ? 4 : 32 / product_.right.element_bytes();
        for (int first = 0; first < product_.depth; first += depth) {
            std::vector<Values> columns(blocks(1));
            for (int across = 0; across < blocks(1); ++across) columns[across] = words(1, across, first);
            for (int down = 0; down < blocks(0); ++down) {
                const Values rows =
                    product_.left_tile >= 0
                        ? left_words_from_registers(group_, product_, down, first / tile_grain)
                        : words(0, down, first);
                for (int half = 0; half < 2 * blocks(1); ++half)
                    multiply(rows, columns[half / 2], down, half);
            }
        }
    }

private:
    [[nodiscard]] int blocks(int axis) const {
        return shape_.along(axis) / group_.arrangement.axes[axis].cover();
    }

    /// Of the left operand for `side` 0, whose lines are rows, and otherwise of the right.
    Values words(int side, int block, int first) {
        const Stage& stage = side == 0 ? product_.left : product_.right;
        const int top = block * group_.arrangement.axes[side].cover();
        const Int own_top = group_.subgroup_along[side] * tile_grain;
        const Int lane = group_.lane;
        const auto place = [&](Coordinate line, Coordinate term) {
            return side == 0 ? Cell{line, term} : Cell{term, line};
        };
        const bool is_turned = stage.inner_axis == side;
        Values loaded;
        if (stage.element_bytes() == 8 || (stage.element_bytes() == 4 && is_turned)) {
            for (int word = 0; word < (stage.element_bytes() == 8 ? 2 : 4); ++word)
                loaded.push_back(stage.load(b_, place({own_top + lane / 4, top + word % 2 * half_block},
                                                      {lane % 4, first + word / 2 * 4})));
            return loaded;
        }
        // Each eight lanes name the rows of one matrix.
        const Int line = own_top + (is_turned ? lane & half_block : lane % tile_grain);
        const Int term =
            is_turned ? lane / 16 * half_block + lane % half_block : lane / 16 * (16 / stage.element_bytes());
        Value* matrices =
            call_builtin(b_, Builtin::load_matrices,
                         {stage.address(b_, place({line, top}, {term, first})), b_.getInt1(is_turned)});
        for (unsigned word = 0; word < 4; ++word) {
            Value* bits = b_.CreateExtractValue(matrices, word);
            loaded.push_back(product_.type == Scalar::f32 ? b_.CreateBitCast(bits, b_.getFloatTy()) : bits);
        }
        return loaded;
    }

    /// Into 16 rows and the 8 columns of `half`.
    void multiply(const Values& rows, const Values& columns, int down, int half) {
        const auto sum = [&](int n) {
            return group_.element(product_.sums, 2 * down + n / 2, 2 * half + n % 2);
        };
        const auto keep = [&](int n, Value* sums, unsigned member) {
            group_.set(product_.sums, 2 * down + n / 2, 2 * half + n % 2,
                       b_.CreateExtractValue(sums, member));
        };
        if (product_.type == Scalar::f64) {
            for (const int n : {0, 2}) {
                Value* sums = intrinsic(llvm::Intrinsic::nvvm_mma_m8n8k4_row_col_f64,
                                        {rows[n / 2], columns[half % 2], sum(n), sum(n + 1)});
                keep(n, sums, 0);
                keep(n + 1, sums, 1);
            }
            return;
        }
        Values operands = rows;
        operands.append({columns[half % 2], columns[half % 2 + 2]});
        for (int n = 0; n < 4; ++n) operands.push_back(sum(n));
        if (product_.type != Scalar::i8)
            operands.insert(operands.begin(), b_.getInt32(static_cast<unsigned>(product_.type)));
        Value* sums = product_.type == Scalar::i8
                          ? intrinsic(llvm::Intrinsic::nvvm_mma_m16n8k32_row_col_s8, operands)
                          : call_builtin(b_, Builtin::mma, operands);
        for (int n = 0; n < 4; ++n) keep(n, sums, n);
    }

    Value* intrinsic(llvm::Intrinsic::ID id, llvm::ArrayRef<Value*> operands) {
        llvm::CallInst* call = b_.CreateIntrinsic(id, operands);
        call->setConvergent();
        return call;
    }

    Group& group_;
    Builder& b_;
    const Product& product_;
    TileShape shape_;
};

} // namespace

Values left_words_from_registers(Group& group, const Product& product, int down, int across) {
    Builder& b = group.b;
    // As a vector of its own type, a pair is rounded by one instruction.
    llvm::Type* type = product.type == Scalar::f16 ? b.getHalfTy() : b.getBFloatTy();
    Values words;
    for (int word = 0; word < 4; ++word) {
        Value* pair = llvm::PoisonValue::get(llvm::FixedVectorType::get(type, 2));
        for (const int n : {0, 1}) {
            Value* element =
                group.element(product.left_tile, 2 * down + word % 2, 4 * across + word / 2 * 2 + n);
            pair = b.CreateInsertElement(pair, b.CreateBitCast(element, type), b.getInt32(n));
        }
        words.push_back(b.CreateBitCast(pair, b.getInt32Ty()));
    }
    return words;
}

void multiply_by_warps(Group& group, const Product& product) { WarpProduct(group, product).run(); }

} // namespace lathe::detail::nvptx
