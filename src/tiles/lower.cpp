// Lays out the shared memory, and then emits each operation in the place of its call.
//
// Shared memory holds each loop's ring, each tile that is staged outside a loop, one scratch area, and the
// rings' signals. An operation that uses the scratch area starts with a barrier, and has finished with it
// when it ends.
#include "tiles/lower.hpp"

#include "compile/passes.hpp"
#include "ir/checks.hpp"
#include "tiles/maps.hpp"
#include "tiles/staging.hpp"
#include "tiles/steps.hpp"
#include "tiles/windows.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/Analysis/LoopInfo.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>

#include <deque>

namespace lathe::detail::tiles {
namespace {

using llvm::BasicBlock;
using llvm::CallInst;
using Kind = TileOperation::Kind;
using Home = TileVariable::Home;

class Lowering {
public:
    Lowering(Group& group, Machine& machine)
        : group_{group}, b_{group.b}, machine_{machine}, function_{*group.entry.function},
          operations_{group.program.operations}, calls_(operations_.size()), loop_at_(operations_.size()) {}

    void run() {
        // Alignment and signs are seen only once the variant's constants have been folded in.
        run_passes(*group_.entry.module, nullptr,
                   "function(instsimplify,simplifycfg<no-switch-range-to-icmp;no-speculate-blocks>)");
        for (CallInst* call : builtin_calls(function_, Builtin::tile)) calls_[constant_operand(*call)] = call;
        survey();
        fit_runs_to_operands(group_, loaded_);
        std::optional<Failures> failures;
        b_.before(&*function_.getEntryBlock().getFirstNonPHIOrDbgOrAlloca(), [&] {
            group_.locate();
            lay_out_shared_memory();
            failures_ = &failures.emplace(group_);
        });
        for (std::size_t number = 0; number < operations_.size(); ++number)
            if (calls_[number]) emit(number);
        for (CallInst* call : calls_)
            if (call) call->eraseFromParent();
        end_kernel();
        run_passes(*group_.entry.module, nullptr, "function(mem2reg),strip-dead-prototypes");
    }

private:
    [[nodiscard]] const TileVariable& tile(int number) const { return group_.program.tiles[number]; }

    Window window_at(std::size_t number) {
        return window_of(group_, *calls_[number], operations_[number].access, operations_[number].shape);
    }

    /// Finds the stages, and what each loop holds.
    void survey() {
        const llvm::LoopInfo loops{llvm::DominatorTree(function_)};
        llvm::SmallVector<std::size_t> open;
        std::vector<Steps::Stream> streams;
        for (std::size_t number = 0; number < operations_.size(); ++number) {
            const TileOperation& operation = operations_[number];
            const bool is_staged =
                operation.access >= 0 && operation.result >= 0 && tile(operation.result).home == Home::staged;
            std::optional<Stage> stage;
            if (is_staged) stage = loaded_[operation.result] = stage_for_load(group_, machine_, operation);
            if (operation.kind == Kind::stream && calls_[number])
                streams.push_back({operation.result, operation.detail, window_at(number), stage});
            if (operation.kind == Kind::loop) {
                open.push_back(number);
                loop_at_[number] = &loops_.emplace_back(group_, machine_);
                loops_.back().streams = std::exchange(streams, {});
            }
            if (!open.empty()) loop_at_[number] = loop_at_[open.back()];
            if (operation.kind == Kind::step_end)
                survey_body(*loop_at_[number], open.back() + 1, number, loops);
            if (operation.kind == Kind::loop_end) open.pop_back();
        }
    }

    void survey_body(Steps& steps, std::size_t first, std::size_t last, const llvm::LoopInfo& loops) {
        if (!calls_[first] || !calls_[last]) return;
        BasicBlock* start = calls_[first]->getParent();
        const llvm::Loop* loop = loops.getLoopFor(start);
        const auto has_check = [](const BasicBlock* block) {
            return llvm::any_of(*block, [](const llvm::Instruction& each) { return is_check(&each); });
        };
        // If it makes one step, what is left is no loop.
        steps.may_leave = llvm::any_of(function_, [&](const BasicBlock& block) {
            return (!loop || loop->contains(&block)) && has_check(&block);
        });

        llvm::SmallVector<std::size_t> body;
        for (std::size_t number = first + 1; number < last; ++number)
            if (operations_[number].kind != Kind::copy ||
                tile(operations_[number].result).home != Home::alias)
                body.push_back(number);
        if (body.size() != 1 || operations_[body[0]].kind != Kind::product || !calls_[body[0]]) return;
        const TileOperation& product = operations_[body[0]];
        const auto [left, right] = restagings_for(group_, machine_, loaded_, product);
        if (calls_[body[0]]->getParent() == start && !left && !right &&
            group_.program.holder_of(product.first).home == Home::staged &&
            machine_.can_linger(product_of(group_.program, product)))
            steps.lingering_sums = product.result;
    }

    [[nodiscard]] Stage stage_to_transpose(const TileOperation& copy) const {
        return machine_.stage_for(tile(copy.first).shape, tile(copy.first).type, 1, {});
    }

    /// 0 if the store goes straight from registers.
    [[nodiscard]] int bytes_to_store(const TileOperation& store) const {
        const BulkCopies* bulk = machine_.bulk_copies();
        if (!bulk || !group_.entry.variant.windows[store.access].is_mapped) return 0;
        return bulk->bytes_to_store(store.shape, tile(store.first).type);
    }

    [[nodiscard]] int scratch_bytes(const TileOperation& operation) const {
        const auto bytes = [](const std::optional<Stage>& stage) { return stage ? stage->bytes() : 0; };
        if (operation.kind == Kind::store) return bytes_to_store(operation);
        if (operation.kind == Kind::reduce) return bytes(stage_of_totals(group_, operation));
        if (operation.kind == Kind::copy && operation.detail != 0 &&
            tile(operation.result).home != Home::alias)
            return stage_to_transpose(operation).bytes();
        if (operation.kind != Kind::product) return 0;
        const auto [left, right] = restagings_for(group_, machine_, loaded_, operation);
        return bytes(left) + bytes(right);
    }

    void lay_out_shared_memory() {
        constexpr int deepest = 4;
        const int signals = static_cast<int>(loops_.size()) * deepest * BulkCopies::signal_bytes;
        int scratch = 0;
        int lasting = 0;
        for (const TileOperation& operation : operations_) {
            scratch = std::max(scratch, scratch_bytes(operation));
            if (operation.kind == Kind::load && loaded_.contains(operation.result))
                lasting += loaded_[operation.result].bytes();
        }
        const auto total_at = [&](int depth) {
            int total = lasting + scratch + (machine_.bulk_copies() ? signals : 0);
            for (const Steps& steps : loops_) total += steps.bytes() * std::min(depth, steps.wanted_depth());
            return total;
        };
        int depth = deepest;
        while (depth > 1 && total_at(depth) > machine_.most_shared_bytes()) --depth;
        if (total_at(depth) > machine_.most_shared_bytes())
            throw CompileError(fmt::format(
                "the tiles of kernel '{}' need {} bytes of shared memory, but a group has {} "
                "there; make them smaller",
                group_.entry.kernel.signature.name, total_at(depth), machine_.most_shared_bytes()));
        Value* memory = total_at(depth) > 0 ? machine_.allocate_shared(total_at(depth)) : nullptr;
        int used = 0;
        const auto take = [&](int bytes) -> Value* {
            return bytes > 0 ? b_.CreateInBoundsPtrAdd(memory, b_.getInt64(std::exchange(used, used + bytes)))
                             : nullptr;
        };
        scratch_ = take(scratch);
        for (const TileOperation& operation : operations_)
            if (const auto stage = loaded_.find(operation.result);
                operation.kind == Kind::load && stage != loaded_.end())
                stage->second.start = take(stage->second.bytes());
        Values rings;
        for (const Steps& steps : loops_)
            rings.push_back(take(steps.bytes() * std::min(depth, steps.wanted_depth())));
        for (const auto& [steps, ring] : llvm::zip(loops_, rings))
            steps.place(std::min(depth, steps.wanted_depth()), ring,
                        steps.is_bulk() ? take(deepest * BulkCopies::signal_bytes) : nullptr);
    }

    void emit(std::size_t number) {
        const TileOperation& operation = operations_[number];
        CallInst& call = *calls_[number];
        std::optional<ElementCode> code;
        if (operation.kind == Kind::map || operation.kind == Kind::reduce)
            code.emplace(group_, *failures_, call, *calls_[number + 1]);
        b_.before(&call, [&] {
            if (operation.kind == Kind::reduce && code)
                return emit_reduction(group_, *code, operation, scratch_);
            if (!code) return emit_whole(number);
            if (!operation.is_in_window) return emit_map(group_, *code, operation.shape, nullptr);
            const Window window = window_at(number);
            emit_map(group_, *code, operation.shape, &window);
        });
    }

    void emit_whole(std::size_t number) {
        const TileOperation& operation = operations_[number];
        const auto operand = [&] { return b_.integer(calls_[number]->getArgOperand(1)); };
        Steps* steps = loop_at_[number];
        switch (operation.kind) {
        case Kind::load: return load(operation, window_at(number));
        case Kind::store: return store(operation, window_at(number));
        case Kind::copy: return copy(operation);
        case Kind::product: return multiply(operation, steps && steps->lingers());
        case Kind::loop: return steps->begin(operand());
        case Kind::step: return steps->begin_step(operand());
        case Kind::step_end: return steps->end_step(operand());
        case Kind::loop_end: return steps->end();
        default: return;
        }
    }

    void load(const TileOperation& operation, const Window& window) {
        const auto stage = loaded_.find(operation.result);
        if (stage == loaded_.end()) return load_directly(group_, window, operation.result);
        group_.barrier();
        machine_.fill(stage->second, window);
        machine_.commit_copies();
        machine_.wait_for_copies(0);
        machine_.publish();
        group_.barrier();
        group_.stages[operation.result] = stage->second;
    }

    /// Another work-item may have an element of the window to read before the store, or after it.
    void store(const TileOperation& operation, const Window& window) {
        if (window.layout.is_mapped && bytes_to_store(operation) > 0) {
            group_.barrier();
            return machine_.bulk_copies()->store(window, operation.first, scratch_);
        }
        if (!window.layout.is_undisturbed) group_.barrier();
        store_directly(group_, window, operation.first);
        if (!window.layout.is_undisturbed) group_.barrier();
    }

    void copy(const TileOperation& operation) {
        if (tile(operation.result).home == Home::alias) return;
        if (operation.detail == 0)
            return group_.for_slots(operation.shape, [&](Slots slots) {
                group_.set(operation.result, slots, group_.element(operation.first, slots));
            });
        const Stage stage = stage_to_transpose(operation).at(scratch_);
        group_.barrier();
        write_to_stage(group_, operation.first, stage);
        group_.barrier();
        group_.for_slots(operation.shape, [&](Slots slots) {
            group_.set(operation.result, slots,
                       stage.transposed().load(b_, group_.place(operation.shape, slots)));
        });
    }

    void multiply(const TileOperation& operation, bool may_linger) {
        Product product = product_of(group_.program, operation);
        product.may_linger = may_linger;
        const auto [left, right] = restagings_for(group_, machine_, loaded_, operation);
        int used = 0;
        const auto operand = [&](int number, const std::optional<Stage>& restaging) {
            if (!restaging) return group_.stage_of(number).value_or(Stage{});
            const Stage stage = restaging->at(b_.CreateInBoundsPtrAdd(scratch_, b_.getInt64(used)));
            used += stage.bytes();
            write_to_stage(group_, number, stage);
            return stage;
        };
        if (left || right) group_.barrier();
        product.left = operand(operation.first, left);
        product.right = operand(operation.second, right);
        if (!product.left.start) product.left_tile = operation.first;
        if (left || right) {
            machine_.publish();
            group_.barrier();
        }
        machine_.multiply(product);
    }

    /// The checks that are left are the group's own, on which all its work-items agree.
    void end_kernel() {
        BasicBlock* end = b_.new_block("end");
        for (BasicBlock& block : function_)
            if (auto* leave = llvm::dyn_cast_or_null<llvm::ReturnInst>(block.getTerminator())) {
                leave->eraseFromParent();
                llvm::BranchInst::Create(end, &block);
            }
        for (CallInst* check : checks_in(function_)) failures_->divert(*check, b_.getTrue(), end);
        b_.SetInsertPoint(end);
        if (llvm::any_of(loops_, [](const Steps& steps) { return steps.may_leave; }))
            machine_.wait_for_copies(0);
        failures_->report();
        b_.CreateRetVoid();
    }

    Group& group_;
    Builder& b_;
    Machine& machine_;
    llvm::Function& function_;
    const std::vector<TileOperation>& operations_;
    std::vector<CallInst*> calls_; ///< Null for an operation that is never reached.
    std::deque<Steps> loops_;
    std::vector<Steps*> loop_at_; ///< The innermost around each operation.
    std::map<int, Stage> loaded_; ///< For each staged tile.
    Value* scratch_ = nullptr;
    Failures* failures_ = nullptr;
};

} // namespace

void lower(Group& group, Machine& machine) { Lowering(group, machine).run(); }

} // namespace lathe::detail::tiles
