// Widens loads and stores: whole vectors where addresses are linear, and gathers and scatters elsewhere.
#include "targets/cpu/widener.hpp"

#include "compile/narrow_indices.hpp"

#include <llvm/ADT/MapVector.h>
#include <llvm/Analysis/VectorUtils.h>

#include <numeric>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;

llvm::Align element_alignment(const Instruction& access) {
    const llvm::Align size(
        llvm::PowerOf2Ceil(access.getDataLayout().getTypeStoreSize(llvm::getLoadStoreType(&access))));
    return std::min(llvm::getLoadStoreAlignment(&access), size);
}

/// The same access, for one lane.
Value* one_lane(VectorBuilder& builder, const Instruction& access, Value* pointer, Value* stored) {
    Instruction* copy = builder.Insert(access.clone());
    copy->setOperand(stored ? 1 : 0, pointer);
    if (!stored) return copy;
    copy->setOperand(0, stored);
    return nullptr;
}

} // namespace

Value* Widener::Addresses::at(VectorBuilder& builder, Value* lanes) const {
    return base ? builder.CreateGEP(llvm::ArrayType::get(builder.getInt8Ty(), scale), base, lanes) : lanes;
}

Widener::Addresses Widener::addresses(Value* pointer, std::int64_t displacement) {
    const auto whole_pointers = [&] {
        return Addresses{nullptr, b_.CreatePtrAdd(vector(pointer), b_.getInt64(displacement)), 1};
    };
    llvm::SmallMapVector<Value*, llvm::APInt, 4> terms;
    llvm::APInt constant(64, displacement, true);
    bool in_bounds = true;
    Value* root = pointer;
    while (!shapes_.of(root).uniform()) {
        auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(root);
        if (!step || !step->collectOffset(step->getDataLayout(), 64, terms, constant))
            return whole_pointers();
        in_bounds &= step->isInBounds();
        root = step->getPointerOperand();
    }
    Value* offset = b_.getInt(constant);
    std::uint64_t scale = 0;
    int varying = 0;
    for (const auto& [term, size] : terms) {
        if (shapes_.of(term).uniform()) {
            offset = b_.CreateAdd(
                offset, b_.CreateMul(b_.CreateSExtOrTrunc(scalar(term), b_.getInt64Ty()), b_.getInt(size)));
        } else {
            scale = std::gcd(scale, size.getZExtValue());
            ++varying;
        }
    }
    if (scale == 0) return whole_pointers();
    // Twice as many 32-bit indices fit in a register.
    const bool narrow = in_bounds && has_small_indices(entry_, root, varying == 1 ? scale : 0);
    llvm::Type* type = b_.wide(b_.getIntNTy(narrow ? 32 : 64));
    Value* index = llvm::Constant::getNullValue(type);
    for (const auto& [term, size] : terms) {
        if (shapes_.of(term).uniform()) continue;
        Value* factor = llvm::ConstantInt::get(type, size.udiv(scale).trunc(type->getScalarSizeInBits()));
        index = b_.CreateAdd(b_.CreateMul(b_.CreateSExtOrTrunc(vector(term), type), factor), index);
    }
    return {b_.CreatePtrAdd(scalar(root), offset), index, scale};
}

Value* Widener::scattered(Instruction& access, Value* pointer, std::int64_t offset, Value* stored) {
    const Addresses where = addresses(pointer, offset);
    llvm::Type* type = llvm::getLoadStoreType(&access);
    if (host_.has_masks() && !access.isAtomic() && type->getScalarSizeInBits() >= 32) {
        Value* pointers = where.at(b_, where.index);
        if (!stored) return b_.CreateMaskedGather(b_.wide(type), pointers, element_alignment(access), mask_);
        b_.CreateMaskedScatter(stored, pointers, element_alignment(access), mask_);
        return nullptr;
    }
    llvm::SmallVector<Value*, 2> inputs{where.index};
    if (stored) inputs.push_back(stored);
    return b_.for_each_lane(mask_, inputs, [&](llvm::ArrayRef<Value*> lane) {
        return one_lane(b_, access, where.at(b_, lane[0]), stored ? lane[1] : nullptr);
    });
}

Value* Widener::consecutive(llvm::Type* element, llvm::Align alignment, Value* start, Value* stored,
                            Value* mask) {
    const bool whole = mask == llvm::Constant::getAllOnesValue(mask->getType());
    if (!stored) {
        llvm::Type* type = mask->getType()->getWithNewType(element);
        if (whole) return b_.CreateAlignedLoad(type, start, alignment);
        // Without the freeze, `instcombine` moves the load to a later select on its mask, even past a store.
        return b_.CreateFreeze(b_.CreateMaskedLoad(type, start, alignment, mask));
    }
    if (whole)
        b_.CreateAlignedStore(stored, start, alignment);
    else
        b_.CreateMaskedStore(stored, start, alignment, mask);
    return nullptr;
}

/// For a full mask. Gives the members that it loads, in a struct.
Value* Widener::interleaved(const Record& record) {
    const auto width = static_cast<int>(b_.width);
    const auto step = static_cast<int>(record.stride / record.size);
    const auto slot = [&](std::int64_t offset) {
        return static_cast<int>((offset - record.lowest()) / record.size);
    };
    llvm::Type* bits = b_.getIntNTy(8 * record.size);
    Value* start = b_.CreatePtrAdd(scalar(record.base), b_.getInt64(record.lowest()));
    llvm::SmallVector<Value*> columns(step, llvm::PoisonValue::get(b_.wide(bits)));
    llvm::SmallVector<llvm::Constant*> wanted;
    if (record.loads()) {
        for (int at = 0; at < width * step; ++at)
            wanted.push_back(b_.getInt1(at <= (width - 1) * step + slot(record.highest())));
        Value* all = consecutive(bits, llvm::Align(1), start, nullptr, llvm::ConstantVector::get(wanted));
        columns.clear();
        for (const auto& [load, offset] : record.members)
            columns.push_back(b_.CreateBitCast(
                b_.CreateShuffleVector(all, llvm::createStrideMask(slot(offset), step, width)),
                b_.wide(load->getType())));
        return b_.bundle(columns);
    }
    wanted.assign(std::size_t{b_.width} * step, b_.getFalse());
    for (const auto& [store, offset] : record.members) {
        columns[slot(offset)] = b_.CreateBitCast(vector(store->getOperand(0)), b_.wide(bits));
        for (int lane = 0; lane < width; ++lane) wanted[lane * step + slot(offset)] = b_.getTrue();
    }
    Value* all = b_.CreateShuffleVector(llvm::concatenateVectors(b_, columns),
                                        llvm::createInterleaveMask(width, step));
    return consecutive(bits, llvm::Align(1), start, all, llvm::ConstantVector::get(wanted));
}

void Widener::access(const Record& record) {
    const auto one_by_one = [&] {
        llvm::SmallVector<Value*> loaded;
        for (const auto& [access, offset] : record.members)
            loaded.push_back(scattered(*access, record.base, offset,
                                       record.loads() ? nullptr : vector(access->getOperand(0))));
        return record.loads() ? b_.bundle(loaded) : nullptr;
    };
    const bool dense = record.size * std::ssize(record.members) == record.stride;
    const bool possible = dense || host_.has_masks() || (record.loads() && has_masked_access(record.size));
    Value* loaded = b_.either(possible ? b_.both(lanes(record.base).guard, b_.all(mask_)) : b_.getFalse(),
                              [&] { return interleaved(record); }, one_by_one);
    if (!loaded) return;
    for (const auto& [number, member] : llvm::enumerate(record.members))
        define(member.access, {.vector = b_.CreateExtractValue(loaded, number)});
}

/// When the guard of a rising address fails, as at a clamped edge, its lanes usually still lie close
/// together.
Value* Widener::nearby(Instruction& load) {
    Value* pointer = llvm::getLoadStorePointerOperand(&load);
    const auto gather = [&] { return scattered(load, pointer, 0, nullptr); };
    if (!b_.permutes_words() || load.isAtomic() || load.getType()->getScalarSizeInBits() != 32)
        return gather();
    const Addresses where = addresses(pointer, 0);
    if (where.scale != 4) return gather();
    Value* indices = b_.CreateFreeze(where.index);
    Value* first = b_.CreateExtractElement(indices, b_.first_lane(mask_));
    Value* length = b_.CreateSub(b_.CreateExtractElement(indices, b_.last_lane(mask_)), first);
    Value* offsets = b_.CreateSub(indices, b_.splat(first));
    Value* outside = b_.any(b_.where(mask_, b_.CreateICmpUGT(offsets, b_.splat(length))));
    return b_.either(
        b_.CreateAnd(b_.CreateNot(outside),
                     b_.CreateICmpULT(length, llvm::ConstantInt::get(length->getType(), b_.width))),
        [&] {
        Value* wanted =
            b_.CreateICmpULE(b_.steps(b_.getInt32Ty(), 1), b_.splat(b_.CreateTrunc(length, b_.getInt32Ty())));
        Value* window =
            consecutive(b_.getInt32Ty(), element_alignment(load), where.at(b_, first), nullptr, wanted);
        return b_.CreateBitCast(b_.permute_words(window, b_.CreateTrunc(offsets, window->getType())),
                                b_.wide(load.getType()));
    }, gather);
}

Value* Widener::access(Instruction& access) {
    Value* pointer = llvm::getLoadStorePointerOperand(&access);
    Value* stored = llvm::isa<llvm::StoreInst>(access) ? vector(access.getOperand(0)) : nullptr;
    llvm::Type* type = llvm::getLoadStoreType(&access);
    const auto size = static_cast<std::int64_t>(access.getDataLayout().getTypeStoreSize(type));
    const LaneShape shape = shapes_.of(pointer);
    const Lanes address = lanes(pointer);
    const auto slow = [&] {
        return !stored && shape.linear && (shape.stride == 0 || shape.stride == size)
                   ? nearby(access)
                   : scattered(access, pointer, 0, stored);
    };
    if (shape.linear && shape.stride == 0)
        return b_.either(address.guard, [&] {
            Value* last = stored ? b_.CreateExtractElement(stored, b_.last_lane(mask_)) : nullptr;
            Value* loaded = one_lane(b_, access, address.base, last);
            return loaded ? b_.splat(loaded) : nullptr;
        }, slow);
    if (!stored && (!shape.linear || std::abs(shape.stride) != size))
        if (Value* loaded = along_rows(llvm::cast<llvm::LoadInst>(access))) return loaded;
    if (!stored && !shape.linear) return in_pattern(llvm::cast<llvm::LoadInst>(access), slow);
    if (!shape.linear || access.isAtomic() || std::abs(shape.stride) != size) return slow();

    const llvm::Align alignment = element_alignment(access);
    const auto under = [&](Value* mask) {
        if (shape.stride > 0) return consecutive(type, alignment, address.base, stored, mask);
        const auto reversed = [&](Value* v) { return v ? b_.CreateVectorReverse(v) : nullptr; };
        Value* start = b_.CreatePtrAdd(address.base, b_.getInt64(shape.stride * (b_.width - 1)));
        Value* backwards = reversed(stored);
        return reversed(consecutive(type, alignment, start, backwards, reversed(mask)));
    };
    const auto whole = [&] { return under(b_.all_lanes()); };
    const auto masked = [&] { return under(mask_); };
    if (!has_masked_access(size)) return b_.either(b_.both(address.guard, b_.all(mask_)), whole, slow);
    // The masked stores of AVX2 are microcoded on some processors.
    if (stored && !host_.has_masks())
        return b_.either(address.guard, [&] { return b_.either(b_.all(mask_), whole, masked); }, slow);
    return b_.either(address.guard, masked, slow);
}

} // namespace lathe::detail
