// Computes ids and sizes, in 32 bits where the variant allows.
#include "compile/positions.hpp"

#include "compile/regions.hpp"

#include <llvm/IR/ConstantRange.h>

namespace lathe::detail {
namespace {

using llvm::Value;
using Role = Slot::Role;

constexpr const char* id_metadata = "lathe.global_id";

/// The positions along one dimension, as i32 in a narrow variant and otherwise as i64.
class Axis {
public:
    Axis(llvm::IRBuilderBase& builder, const Entry& entry, unsigned dimension)
        : builder_(builder), entry_(entry), dimension_(dimension),
          type_(builder.getIntNTy(entry.variant.narrow ? 32 : 64)),
          known_size_(entry.variant.group_size[dimension]) {}

    Value* local_size() {
        return known_size_ ? constant(known_size_)
                           : hardware(Builtin::hardware_local_size, 1, largest_group() + 1);
    }

    Value* local_id() {
        const std::uint32_t limit = known_size_ ? known_size_ : largest_group();
        return limit == 1 ? constant(0) : hardware(Builtin::hardware_local_id, 0, limit);
    }

    Value* group_id() {
        if (unused()) return constant(0);
        constexpr std::uint32_t most = 1U << 31;
        if (entry_.variant.narrow)
            return hardware(Builtin::hardware_group_id, 0,
                            (narrow_limit - 1) / std::max(known_size_, 1U) + 1);
        return builder_.CreateAdd(hardware(Builtin::hardware_group_id, 0, most), argument(Role::first_group),
                                  "", true, true);
    }

    Value* global_id() {
        if (entry_.has_global_ids) return hardware(Builtin::hardware_global_id, 0, narrow_limit);
        Value* first = builder_.CreateMul(group_id(), local_size(), "", true, true);
        return builder_.CreateAdd(first, local_id(), "", true, true);
    }

    Value* global_size() { return unused() ? constant(1) : argument(Role::global_size); }

    Value* group_count() {
        Value* before_last =
            builder_.CreateUDiv(builder_.CreateNUWSub(global_size(), constant(1)), local_size());
        return builder_.CreateAdd(before_last, constant(1), "", true, true);
    }

    [[nodiscard]] bool unused() const { return dimension_ >= entry_.variant.rank; }

private:
    [[nodiscard]] std::uint32_t largest_group() const {
        constexpr std::uint32_t beyond_any_device = 1U << 20;
        const int bound = entry_.kernel.signature.options.launch_bounds.max_group_size;
        return bound > 0 ? static_cast<std::uint32_t>(bound) : beyond_any_device;
    }

    Value* constant(std::uint64_t value) { return llvm::ConstantInt::get(type_, value); }

    Value* argument(Role role) {
        llvm::Argument* given = entry_.argument({role, 0, static_cast<int>(dimension_)});
        const auto fixed = std::ranges::find(entry_.variant.fixed, given->getArgNo(), &FixedArgument::row);
        if (fixed != entry_.variant.fixed.end()) return constant(fixed->bits);
        return builder_.CreateTrunc(given, type_, "", true, true);
    }

    Value* hardware(Builtin builtin, std::uint32_t low, std::uint32_t high) {
        llvm::CallInst* call = call_builtin(builder_, builtin, builder_.getInt32(dimension_));
        call->addRangeRetAttr(llvm::ConstantRange(llvm::APInt(32, low), llvm::APInt(32, high)));
        return builder_.CreateZExt(call, type_, "", true);
    }

    llvm::IRBuilderBase& builder_;
    const Entry& entry_;
    unsigned dimension_;
    llvm::IntegerType* type_;
    std::uint32_t known_size_;
};

} // namespace

void end_surplus_work_items(const Entry& entry, std::optional<unsigned> except_along) {
    // A kernel that needs a Grid is only ever launched in whole groups.
    if (entry.variant.whole_groups || entry.kernel.signature.features.needs_grid()) return;
    llvm::BasicBlock* body = split_after_allocas(*entry.function);
    llvm::IRBuilder<> builder(&entry.function->getEntryBlock());
    Value* inside = nullptr;
    for (unsigned d = 0; d < 3; ++d) {
        Axis axis(builder, entry, d);
        // A group of one always lies inside, along that dimension.
        if (entry.variant.group_size[d] == 1 || axis.unused() || d == except_along) continue;
        Value* id = axis.global_id();
        Value* size = axis.global_size();
        if (entry.target.indices == Indices::wide && entry.has_global_ids) {
            id = builder.CreateSExt(id, builder.getInt64Ty());
            size = entry.argument({Role::global_size, 0, static_cast<int>(d)});
        }
        Value* below =
            entry.has_global_ids ? builder.CreateICmpSLT(id, size) : builder.CreateICmpULT(id, size);
        inside = inside ? builder.CreateAnd(inside, below) : below;
    }
    auto* surplus = llvm::BasicBlock::Create(*entry.context, "surplus", entry.function);
    builder.CreateCondBr(inside ? inside : builder.getTrue(), body, surplus);
    builder.SetInsertPoint(surplus);
    builder.CreateRetVoid();
}

Value* position(llvm::IRBuilderBase& builder, const Entry& entry, Builtin which, unsigned dimension) {
    Axis axis(builder, entry, dimension);
    Value* value = nullptr;
    switch (which) {
    case Builtin::global_id: value = axis.unused() ? builder.getInt64(0) : axis.global_id(); break;
    case Builtin::local_id: value = axis.unused() ? builder.getInt64(0) : axis.local_id(); break;
    case Builtin::group_id: value = axis.group_id(); break;
    case Builtin::global_size: value = axis.global_size(); break;
    case Builtin::local_size: value = axis.local_size(); break;
    default: value = axis.group_count(); break;
    }
    // Intel's compilers see that ids are consecutive only through a signed widening.
    if (entry.has_global_ids) return builder.CreateSExt(value, builder.getInt64Ty());
    return builder.CreateZExt(value, builder.getInt64Ty(), "", true);
}

Value* from_origin(llvm::IRBuilderBase& builder, const Entry& entry, Value* id, unsigned dimension) {
    if (!entry.variant.has_origin) return id;
    return builder.CreateNSWAdd(id, entry.argument({Role::origin, 0, static_cast<int>(dimension)}));
}

Value* linear_local_id(llvm::IRBuilderBase& builder, const Entry& entry) {
    Value* linear = position(builder, entry, Builtin::local_id, 2);
    for (const unsigned d : {1U, 0U}) {
        linear = builder.CreateMul(linear, position(builder, entry, Builtin::local_size, d), "", true, true);
        linear = builder.CreateAdd(linear, position(builder, entry, Builtin::local_id, d), "", true, true);
    }
    return linear;
}

std::optional<unsigned> global_id_dimension(const Value* value) {
    const auto* id = llvm::dyn_cast<llvm::Instruction>(value);
    const llvm::MDNode* dimension = id ? id->getMetadata(id_metadata) : nullptr;
    if (!dimension) return {};
    return llvm::mdconst::extract<llvm::ConstantInt>(dimension->getOperand(0))->getZExtValue();
}

void lower_positions(Entry& entry, int subgroup_size) {
    llvm::Function& function = *entry.function;
    for (const Builtin which : {Builtin::global_id, Builtin::local_id, Builtin::group_id,
                                Builtin::global_size, Builtin::local_size, Builtin::group_count})
        lower_builtin(function, which, [&](llvm::IRBuilderBase& builder, llvm::CallInst& call) {
            const unsigned dimension = constant_operand(call);
            Value* value = position(builder, entry, which, dimension);
            if (which != Builtin::global_id) return value;
            value = from_origin(builder, entry, value, dimension);
            if (auto* id = llvm::dyn_cast<llvm::Instruction>(value); id && entry.variant.sanitized)
                id->setMetadata(id_metadata,
                                llvm::MDNode::get(*entry.context,
                                                  llvm::ValueAsMetadata::get(builder.getInt32(dimension))));
            return value;
        });

    Value* width = llvm::ConstantInt::get(llvm::Type::getInt64Ty(*entry.context), subgroup_size);
    lower_builtin(function, Builtin::subgroup_size, [&](auto&, auto&) { return width; });
    lower_builtin(function, Builtin::subgroup_id, [&](llvm::IRBuilderBase& builder, auto&) {
        return builder.CreateUDiv(linear_local_id(builder, entry), width);
    });
}

} // namespace lathe::detail
