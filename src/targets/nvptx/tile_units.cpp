// Chooses among NVIDIA's instructions for a kernel's tiles.
#include "targets/nvptx/tile_units.hpp"

#include "model/numbers.hpp"
#include "targets/nvptx/lower.hpp"
#include "tiles/lower.hpp"

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/IntrinsicsNVPTX.h>

namespace lathe::detail::nvptx {

using namespace tiles;

namespace {

namespace Intrinsic = llvm::Intrinsic;

char constraint_for(const llvm::Type* type) {
    if (type->isFloatingPointTy()) return type->isFloatTy() ? 'f' : 'd';
    return type->isIntegerTy(32) ? 'r' : 'l';
}

/// What a group may opt in to, from the CUDA programming guide's table.
int shared_kib_of(int capability) {
    if (capability == 90 || capability / 10 == 10 || capability == 110) return 227;
    if (capability == 80 || capability == 87) return 163;
    if (capability == 75) return 64;
    return capability < 75 ? 96 : 99;
}

class TensorCores final : public Machine {
public:
    explicit TensorCores(Group& group)
        : Machine{group}, target_{group.entry.target.capabilities},
          copies_{target_.has(Capability::warpgroups) ? tensor_copies(group) : nullptr} {}

    [[nodiscard]] int most_shared_bytes() const override {
        return shared_kib_of(target_.compute_capability) * 1024 - spare_bytes();
    }
    [[nodiscard]] int shared_block_bytes() const override { return block_bytes_; }

    /// The hardware's swizzle follows the address, and nothing promises where the block starts.
    Value* allocate_shared(int bytes) override {
        Builder& b = group_.b;
        block_bytes_ = bytes + spare_bytes();
        Value* block = call_builtin(b, Builtin::shared_block);
        if (!copies_) return block;
        const Int start = b.integer(b.CreatePtrToInt(block, b.getInt32Ty()));
        return b.CreateInBoundsPtrAdd(block, ((b.number(0) - start) & (stage_alignment - 1)).wide());
    }

    /// Only 16-bit elements can be turned as they are loaded.
    [[nodiscard]] std::optional<int> inner_axis_of(int side, const Product& product) const override {
        if (product.type != Scalar::i8 || !is_on_units(product)) return {};
        return 1 - side;
    }

    [[nodiscard]] bool takes_left_from_registers(const Product& product) const override {
        return is_on_units(product) && info_of(product.type).size == 2 &&
               group_.arrangement.axes[1].subgroups == 1;
    }

    [[nodiscard]] bool can_linger(const Product& product) const override { return is_on_warpgroups(product); }

    void multiply(const Product& product) override {
        if (is_on_warpgroups(product))
            multiply_by_warpgroups(group_, product);
        else if (is_on_units(product))
            multiply_by_warps(group_, product);
        else
            Machine::multiply(product);
    }

    void finish_products(int sums, int pending) override { wait_for_warpgroups(group_, sums, pending); }

    [[nodiscard]] bool copies_ahead(int bytes) const override {
        return target_.has(Capability::async_copies) && bytes >= 4;
    }

    void copy_ahead(Value* to, Value* from, int bytes, Int present) override {
        Intrinsic::ID instruction = Intrinsic::nvvm_cp_async_cg_shared_global_16_s;
        if (bytes == 4) instruction = Intrinsic::nvvm_cp_async_ca_shared_global_4_s;
        if (bytes == 8) instruction = Intrinsic::nvvm_cp_async_ca_shared_global_8_s;
        group_.b.CreateIntrinsic(instruction, {to, from, present});
    }

    void commit_copies() override {
        if (target_.has(Capability::async_copies)) call_builtin(group_.b, Builtin::commit_copies);
    }

    void wait_for_copies(int batches_left) override {
        if (target_.has(Capability::async_copies))
            call_builtin(group_.b, Builtin::wait_for_copies, group_.b.getInt32(batches_left));
    }

    void publish() override {
        if (group_.arrangement.units == MatrixUnits::wgmma) fence_async_proxy(group_.b);
    }

    BulkCopies* bulk_copies() override { return copies_.get(); }

private:
    [[nodiscard]] int spare_bytes() const { return copies_ ? stage_alignment : 0; }

    [[nodiscard]] bool is_on_warpgroups(const Product& product) const {
        return group_.arrangement.units == MatrixUnits::wgmma &&
               can_multiply(MatrixUnits::wgmma, product.type, product.depth, product.allows_tf32);
    }

    /// wgmma's arrangement suits mma too.
    [[nodiscard]] bool is_on_units(const Product& product) const {
        return group_.arrangement.units != MatrixUnits::none &&
               can_multiply(MatrixUnits::mma, product.type, product.depth, product.allows_tf32);
    }

    const Capabilities& target_;
    std::unique_ptr<BulkCopies> copies_;
    int block_bytes_ = 0;
};

} // namespace

Values inline_instruction(Builder& b, const std::string& text, llvm::ArrayRef<Value*> inputs,
                          llvm::ArrayRef<Value*> updated) {
    std::string constraints;
    llvm::SmallVector<llvm::Type*> results;
    for (const Value* value : updated)
        constraints += {'=', constraint_for(results.emplace_back(value->getType())), ','};
    Values operands;
    for (Value* value : inputs) {
        if (const auto* pointer = llvm::dyn_cast<llvm::PointerType>(value->getType()))
            value =
                b.CreatePtrToInt(value, b.getIntNTy(pointer->getAddressSpace() == shared_space ? 32 : 64));
        constraints += {constraint_for(operands.emplace_back(value)->getType()), ','};
    }
    for (const auto& [number, value] : llvm::enumerate(updated)) {
        constraints += std::to_string(number) + ',';
        operands.push_back(value);
    }
    llvm::SmallVector<llvm::Type*> types;
    for (const Value* operand : operands) types.push_back(operand->getType());
    llvm::Type* result = results.size() > 1 ? llvm::StructType::get(b.getContext(), results) : b.getVoidTy();
    if (results.size() == 1) result = results.front();
    llvm::CallInst* call = b.CreateCall(llvm::InlineAsm::get(llvm::FunctionType::get(result, types, false),
                                                             text, constraints + "~{memory}", true),
                                        operands);
    call->setConvergent();
    if (results.size() == 1) return {call};
    Values values;
    for (unsigned n = 0; n < results.size(); ++n) values.push_back(b.CreateExtractValue(call, n));
    return values;
}

void fence_async_proxy(Builder& b) { inline_instruction(b, "fence.proxy.async.shared::cta;"); }

int lower_tiles(Entry& entry) {
    if (entry.kernel.signature.tiles.empty()) return 0;
    Group group{entry};
    TensorCores cores{group};
    lower(group, cores);
    return cores.shared_block_bytes();
}

} // namespace lathe::detail::nvptx
