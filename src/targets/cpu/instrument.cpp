// Finds what each access belongs to, and leaves out those that cannot race.
#include "targets/cpu/instrument.hpp"

#include "compile/positions.hpp"
#include "ir/lines.hpp"
#include "targets/cpu/own_elements.hpp"
#include "targets/cpu/spin_loops.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/Transforms/Utils/BasicBlockUtils.h>

#include <map>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;
using Kind = WatchPoint::Kind;

struct Access {
    Instruction* instruction;
    Value* base;
    WatchPoint point;
};

Scope scope_of(const Instruction& instruction) {
    for (const Scope scope : {Scope::subgroup, Scope::group})
        if (llvm::getAtomicSyncScopeID(&instruction) == sync_scope(instruction.getContext(), scope))
            return scope;
    return Scope::device;
}

/// The bits of a scalar or a pointer, as an i64.
Value* as_word(llvm::IRBuilderBase& b, Value* value) {
    if (!value) return b.getInt64(0);
    if (value->getType()->isPointerTy()) return b.CreatePtrToInt(value, b.getInt64Ty());
    if (value->getType()->isStructTy()) value = b.CreateExtractValue(value, 0);
    return b.CreateZExt(b.CreateBitCast(value, b.getIntNTy(value->getType()->getScalarSizeInBits())),
                        b.getInt64Ty());
}

/// Ends the work-items that are at `before` unless `goes_on` holds. Gives the instruction that ends them.
Instruction* stop_unless(Value* goes_on, Instruction* before) {
    Instruction* stop = llvm::ReturnInst::Create(before->getContext());
    llvm::ReplaceInstWithInst(llvm::SplitBlockAndInsertIfElse(goes_on, before, true), stop);
    return stop;
}

WatchPoint point_at(const Instruction& instruction, Kind kind) {
    const Line line = line_of(instruction).value_or(Line{"an unknown line"});
    return {.kind = kind,
            .place = fmt::format("{}:{}", line.file.str(), line.number),
            .subject = line.subject.str(),
            .element_size = std::max(line.element_size, 1U)};
}

std::optional<Note> note_of(const Instruction& instruction) {
    if (builtin_of(&instruction) != Builtin::note) return {};
    return static_cast<Note>(constant_operand(llvm::cast<llvm::CallInst>(instruction)));
}

class Instrumenter {
public:
    Instrumenter(const Entry& entry, unsigned subgroup_size)
        : entry_{entry}, kernel_{entry.kernel.signature, entry.arguments, subgroup_size,
                                 entry.target.capabilities.vector_bytes} {
        kernel_.granules.resize(kernel_.signature.parameters.size() + 1);
    }

    WatchedKernel run() && {
        llvm::SmallVector<Instruction*> all(llvm::make_pointer_range(llvm::instructions(*entry_.function)));
        const llvm::SetVector<Instruction*> loop_state = state_of_spin_loops(*entry_.function);
        std::vector<Access> accesses;
        for (Instruction* instruction : all)
            if (std::optional<Access> access = as_access(*instruction))
                accesses.push_back(std::move(*access));
        find_intricate(accesses, llvm::any_of(all, llvm::IsaPred<llvm::FenceInst>));
        // A copy may still be writing when its barrier has been passed.
        if (llvm::none_of(all, [](const Instruction* at) { return note_of(*at) == Note::copy_start; })) {
            find_quiet_reads(accesses);
            if (entry_.variant.distinct) find_own_elements(accesses);
        }
        for (const Access& access : accesses)
            if (access.point.shared || !entry_.variant.distinct || written_.contains(access.point.object))
                watch(access);
        for (const Access& access : accesses) watch_flush(access);
        for (Instruction* instruction : all) watch_order(*instruction);
        for (Instruction* instruction : loop_state) watch_loop(*instruction);
        for (llvm::CallInst* check : builtin_calls(*entry_.function, Builtin::unchecked_index))
            watch_index(*check);
        for (const Builtin builtin : {Builtin::note, Builtin::unchecked_index})
            lower_builtin(*entry_.function, builtin, [](auto&, auto&) { return nullptr; });
        return std::move(kernel_);
    }

private:
    /// The slot of the launch's argument that `value` is, if it is one.
    const Slot* slot_of(const Value* value) const {
        const auto* argument = llvm::dyn_cast<llvm::Argument>(value);
        return argument ? &entry_.arguments.rows[argument->getArgNo()].slot : nullptr;
    }

    std::optional<Access> as_access(Instruction& instruction) {
        Value* base = accessed_pointer(instruction);
        if (!base) return {};
        const bool shared = base->getType()->getPointerAddressSpace() == shared_space;
        for (llvm::GEPOperator* step = nullptr;
             (step = llvm::dyn_cast<llvm::GEPOperator>(base)) != nullptr &&
             builtin_of(step->getPointerOperand()) != Builtin::shared_block;)
            base = step->getPointerOperand();
        const Slot* slot = slot_of(base);
        if (!shared && (!slot || slot->role != Slot::Role::pointer ||
                        kernel_.signature.parameters[slot->owner].kind != ParameterKind::span))
            return {};

        const bool loads = llvm::isa<llvm::LoadInst>(instruction);
        Access access{
            &instruction, base,
            point_at(instruction, static_cast<Kind>(int{!loads} + 2 * int{instruction.isAtomic()}))};
        WatchPoint& point = access.point;
        point.overwrites = llvm::isa<llvm::StoreInst>(instruction);
        point.size = (loads ? &instruction : instruction.getOperand(point.overwrites ? 0 : 1))
                         ->getType()
                         ->getScalarSizeInBits() /
                     8;
        point.shared = shared;
        point.scope = scope_of(instruction);
        point.object = shared ? shared_array(base) : slot->owner;
        if (!shared && !loads) written_.insert(point.object);
        return access;
    }

    int shared_array(Value* base) {
        const auto [entry, added] = arrays_.try_emplace(base, static_cast<int>(arrays_.size()));
        if (!added) return entry->second;
        if (const auto* global = llvm::dyn_cast<llvm::GlobalVariable>(base))
            kernel_.shared_arrays.push_back(
                {entry_.module->getDataLayout().getTypeAllocSize(global->getValueType())});
        else
            kernel_.shared_arrays.push_back(
                {.placed =
                     slot_of(
                         llvm::cast<Instruction>(llvm::cast<Instruction>(base)->getOperand(1))->getOperand(0))
                         ->owner});
        return entry->second;
    }

    void find_intricate(std::vector<Access>& accesses, bool has_fences) const {
        struct Uses {
            bool atomic = false;
            bool plain = false;
        };
        // Arguments that may overlap count as one.
        std::map<std::pair<bool, int>, Uses> uses;
        const auto uses_of = [&](const WatchPoint& point) -> Uses& {
            return uses[{point.shared, point.shared || entry_.variant.distinct ? point.object : 0}];
        };
        for (const auto& [instruction, base, point] : accesses) {
            uses_of(point).atomic |= point.is_atomic();
            // An atomic is like a plain access to the work-items outside its scope.
            uses_of(point).plain |= !point.is_atomic() || point.scope < Scope::device;
        }
        for (auto& [instruction, base, point] : accesses)
            point.intricate = has_fences || (uses_of(point).atomic && uses_of(point).plain);
    }

    void find_own_elements(const std::vector<Access>& accesses) {
        for (const auto& [instruction, base, point] : accesses) {
            if (point.shared) continue;
            const auto own = point.is_atomic()
                                 ? std::nullopt
                                 : OwnElement::of(entry_, accessed_pointer(*instruction), point.size);
            std::optional<OwnElement>& all = own_elements_.try_emplace(point.object, own).first->second;
            if (all != own) all.reset();
        }
    }

    /// Between two barriers, a group runs only what can be reached from the first without passing another.
    void find_quiet_reads(std::vector<Access>& accesses) {
        llvm::SetVector<llvm::BasicBlock*> starts;
        starts.insert(&entry_.function->getEntryBlock());
        for (llvm::CallInst* barrier : builtin_calls(*entry_.function, Builtin::barrier))
            starts.insert(barrier->getParent()->splitBasicBlock(barrier->getNextNode()));
        llvm::DenseMap<const llvm::BasicBlock*, llvm::SmallVector<Access*>> in_block;
        for (Access& access : accesses) {
            access.point.quiet = access.point.shared && access.point.kind == Kind::read;
            if (access.point.shared) in_block[access.instruction->getParent()].push_back(&access);
        }
        for (llvm::BasicBlock* start : starts) {
            llvm::SetVector<llvm::BasicBlock*> region;
            region.insert(start);
            llvm::SmallVector<Access*> found;
            for (std::size_t i = 0; i < region.size(); ++i) {
                found.append(in_block[region[i]]);
                for (llvm::BasicBlock* next : llvm::successors(region[i]))
                    if (!starts.contains(next)) region.insert(next);
            }
            llvm::SmallDenseSet<int> written;
            for (const Access* access : found)
                if (access->point.writes()) written.insert(access->point.object);
            for (Access* access : found) access->point.quiet &= !written.contains(access->point.object);
        }
    }

    Value* call(Instruction* before, const WatchPoint& point, Value* base = nullptr,
                Value* address = nullptr) {
        const auto [entry, added] = numbers_.emplace(point, kernel_.points.size());
        if (added) kernel_.points.push_back(point);
        if (kernel_.points.size() > most_watch_points)
            throw CompileError(fmt::format(
                "kernel '{}' accesses memory on more than {} lines, which is the sanitizer's limit",
                kernel_.signature.name, most_watch_points));
        llvm::IRBuilder<> b(before);
        return call_builtin(
            b, Builtin::watch,
            {b.getInt32(entry->second), linear_local_id(b, entry_), as_word(b, base), as_word(b, address)});
    }

    void watch(const Access& access) {
        const WatchPoint& point = access.point;
        Instruction* before = access.instruction;
        const auto alignment = static_cast<std::uint32_t>(
            before->isAtomic() ? point.size : llvm::getLoadStoreAlignment(before).value());
        std::uint32_t& granule = point.shared ? kernel_.granules.back() : kernel_.granules[point.object];
        granule = std::min({granule ? granule : point.size, point.size, alignment});
        if (const std::optional<OwnElement> own = point.shared ? std::nullopt : own_elements_[point.object]) {
            llvm::IRBuilder<> b(before);
            before = llvm::SplitBlockAndInsertIfThen(own->wraps(b, entry_), before, false);
        }
        if (point.quiet && std::cmp_less(point.object, sanitizer_filled.size())) {
            llvm::IRBuilder<> b(before);
            Value* flag = b.CreateIntToPtr(
                b.getInt64(reinterpret_cast<std::uint64_t>(&sanitizer_filled[point.object])), b.getPtrTy());
            before = llvm::SplitBlockAndInsertIfThen(b.CreateIsNull(b.CreateLoad(b.getInt8Ty(), flag, true)),
                                                     before, false);
        }
        call(before, point, access.base, accessed_pointer(*access.instruction));
    }

    /// NVIDIA's addition of floats in global memory flushes subnormal operands and results to zero.
    void watch_flush(const Access& access) {
        auto* update = llvm::dyn_cast<llvm::AtomicRMWInst>(access.instruction);
        if (!update || update->getOperation() != llvm::AtomicRMWInst::FAdd ||
            !update->getType()->isFloatTy() || access.point.shared)
            return;
        llvm::IRBuilder<> b(update->getNextNode());
        const auto flushed = [&](Value* x) {
            Value* smallest = llvm::ConstantFP::get(x->getType(), std::numeric_limits<float>::min());
            Value* is_tiny = b.CreateFCmpOLT(b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, x), smallest);
            return b.CreateSelect(is_tiny, llvm::ConstantFP::getZero(x->getType()), x);
        };
        Value* exact = b.CreateFAdd(update, update->getValOperand());
        Value* old = flushed(update);
        Value* differs = b.CreateFCmpONE(exact, flushed(b.CreateFAdd(old, flushed(update->getValOperand()))));
        call(llvm::SplitBlockAndInsertIfThen(differs, b.GetInsertPoint(), false),
             point_at(*update, Kind::flush));
    }

    void watch_loop(Instruction& state) {
        WatchPoint point = point_at(state, Kind::loop_state);
        point.object = distinct_points_++;
        point.spins = state.isAtomic();
        Instruction* after =
            llvm::isa<llvm::PHINode>(state) ? &*state.getParent()->getFirstNonPHIIt() : state.getNextNode();
        Value* goes_on = call(after, point, nullptr, &state);
        if (point.spins) stop_unless(goes_on, after);
    }

    void watch_index(llvm::CallInst& check) {
        const Site& site = entry_.kernel.sites[constant_operand(check)];
        WatchPoint point{.kind = site.kind == Site::Kind::index ? Kind::stray_index : Kind::stray_view,
                         .place = fmt::format("{}:{}", site.file, site.line),
                         .subject = site.subject};
        if (site.kind == Site::Kind::subspan_offset || site.kind == Site::Kind::subspan_count)
            point.subject = "a subspan is out of bounds for " + site.subject;
        Value* index = check.getArgOperand(1);
        Value* inside = llvm::IRBuilder<>(&check).CreateICmpULT(index, check.getArgOperand(2));
        call(stop_unless(inside, &check), point, nullptr, index);
    }

    void watch_order(Instruction& instruction) {
        const std::optional<Builtin> builtin = builtin_of(&instruction);
        if (const auto* fence = llvm::dyn_cast<llvm::FenceInst>(&instruction)) {
            call(&instruction, {.kind = Kind::fence,
                                .acquires = llvm::isAcquireOrStronger(fence->getOrdering()),
                                .releases = llvm::isReleaseOrStronger(fence->getOrdering()),
                                .scope = scope_of(instruction)});
        } else if (const std::optional<Note> note = note_of(instruction)) {
            const auto kind = static_cast<Kind>(static_cast<int>(Kind::early_end) + static_cast<int>(*note));
            if (kind != Kind::early_end || kernel_.signature.features.subgroups)
                call(&instruction, point_at(instruction, kind), nullptr, instruction.getOperand(1));
        } else if (builtin == Builtin::subgroup_barrier) {
            call(&instruction, point_at(instruction, Kind::subgroup_barrier));
        } else if (builtin == Builtin::shuffle || builtin == Builtin::ballot) {
            // After a finding, a lane that has stopped could steer the others for ever.
            stop_unless(call(&instruction, point_at(instruction, Kind::collective)), &instruction);
        } else if (llvm::isa<llvm::ReturnInst>(instruction) && kernel_.signature.features.barriers) {
            call(&instruction, point_at(instruction, Kind::end));
        } else if (builtin == Builtin::barrier) {
            WatchPoint point = point_at(instruction, Kind::barrier);
            point.object = distinct_points_++; // A helper's barrier has one line wherever it is called.
            stop_unless(call(&instruction, point), &instruction);
        }
    }

    const Entry& entry_;
    WatchedKernel kernel_;
    std::map<WatchPoint, std::uint32_t> numbers_;
    llvm::DenseMap<Value*, int> arrays_;
    llvm::SmallDenseSet<int> written_;
    std::map<int, std::optional<OwnElement>> own_elements_; ///< For a span whose every access is to one.
    int distinct_points_ = 0;
};

} // namespace

std::shared_ptr<const WatchedKernel> instrument(const Entry& entry, unsigned subgroup_size) {
    return std::make_shared<WatchedKernel>(Instrumenter(entry, subgroup_size).run());
}

} // namespace lathe::detail
