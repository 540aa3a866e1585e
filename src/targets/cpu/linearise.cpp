// Walks the schedule, carrying along the lanes that wait at later steps.
#include "targets/cpu/linearise.hpp"

#include "compile/faults.hpp"
#include "targets/cpu/widener.hpp"

#include <map>

namespace lathe::detail {
namespace {

using llvm::BasicBlock;
using llvm::Value;

/// The lanes that wait at one step.
struct Waiting {
    /// Their mask, and then for each of the block's phis the parts of its `Lanes` that its shape calls for.
    llvm::SmallVector<Value*> values;
    bool certain = false; ///< The mask is not empty.
};

using State = std::map<int, Waiting>;

/// A jump in the emitted code.
struct Edge {
    BasicBlock* from;
    State state;
};

class Lineariser {
public:
    Lineariser(const Entry& entry, VectorBuilder& builder, FaultExit& faults, Value* live)
        : b_{builder}, faults_{faults}, schedule_{*entry.function}, shapes_{schedule_, builder.width},
          widener_{entry, shapes_, builder, faults, live}, edges_(schedule_.steps().size()),
          blocks_(edges_.size()), masks_(edges_.size()) {
        if (!entry.checks.empty() || entry.kernel.signature.features.barriers)
            polling_ = loops_that_wait(schedule_.loops());
        b_.CreateBr(jump({{0, {{live}, true}}}));
    }

    void run() {
        for (int at = 0; at < schedule_.end(); ++at) {
            if (!blocks_[at]) continue;
            State state = arrive(at);
            Waiting own = std::move(state.extract(at).mapped());
            const Schedule::Step& step = schedule_.steps()[at];
            if (step.same_lanes_as >= 0) {
                own.values[0] = masks_[step.same_lanes_as];
            } else if (!own.certain && !state.empty()) {
                BasicBlock* occupied = b_.new_block("");
                b_.CreateCondBr(b_.any(own.values[0]), occupied, jump(state));
                b_.SetInsertPoint(occupied);
            }
            if (step.repeats)
                repeat(*step.repeats, own, state);
            else
                run_block(at, own, state);
        }
        // A kernel that loops for ever has no way here.
        b_.SetInsertPoint(blocks_.back() ? blocks_.back() : b_.new_block("end"));
    }

private:
    /// The block to jump to from the builder's, which is that of the earliest step where lanes may wait.
    BasicBlock* jump(State state) {
        const int to = state.begin()->first;
        edges_[to].push_back({b_.GetInsertBlock(), std::move(state)});
        const BasicBlock* source = schedule_.steps()[to].block;
        if (!blocks_[to]) blocks_[to] = b_.new_block(source ? source->getName() : "");
        return blocks_[to];
    }

    /// What stands for value `number` where no lanes wait.
    static Value* absent(llvm::Type* type, std::size_t number) {
        return number == 0 ? llvm::Constant::getNullValue(type) : llvm::PoisonValue::get(type);
    }

    State arrive(int at) {
        b_.SetInsertPoint(blocks_[at]);
        const std::vector<Edge> edges = std::move(edges_[at]);
        State merged;
        for (const Edge& edge : edges) merged.insert(edge.state.begin(), edge.state.end());
        for (auto& [step, waiting] : merged) {
            llvm::SmallVector<const Waiting*> given;
            for (const Edge& edge : edges) {
                const auto found = edge.state.find(step);
                given.push_back(found == edge.state.end() ? nullptr : &found->second);
                waiting.certain &= given.back() && given.back()->certain;
            }
            for (std::size_t n = 0; n < waiting.values.size(); ++n) {
                Value*& value = waiting.values[n];
                if (llvm::all_of(given, [&](const Waiting* w) { return w && w->values[n] == value; }))
                    continue;
                llvm::PHINode* phi = b_.CreatePHI(value->getType(), edges.size());
                for (const auto& [edge, w] : llvm::zip(edges, given))
                    phi->addIncoming(w ? w->values[n] : absent(phi->getType(), n), edge.from);
                value = phi;
            }
        }
        return merged;
    }

    /// Gives each value of a loop's header, and of the exits where its lanes collect, a phi.
    void open_loop(const llvm::Loop& loop, Waiting& own, State& state) {
        BasicBlock* before = b_.GetInsertBlock();
        BasicBlock* header = headers_[&loop] = b_.new_block("loop");
        b_.CreateBr(header);
        b_.SetInsertPoint(header);
        if (schedule_.is_divergent(&loop))
            for (const int exit : schedule_.exits(loop)) {
                Waiting nobody{{absent(own.values[0]->getType(), 0)}};
                for (const llvm::PHINode& phi : schedule_.steps()[exit].block->phis())
                    nobody.values.push_back(absent(b_.wide(phi.getType()), 1));
                state.try_emplace(exit, nobody);
            }
        for (Value** value : carried(loop, own, state)) {
            llvm::PHINode* phi = b_.CreatePHI((*value)->getType(), 2);
            phi->addIncoming(std::exchange(*value, phi), before);
        }
    }

    llvm::SmallVector<Value**> carried(const llvm::Loop& loop, Waiting& own, State& state) const {
        const bool divergent = schedule_.is_divergent(&loop);
        llvm::SmallVector<Value**> values;
        for (Value*& value : llvm::drop_begin(own.values, divergent ? 0 : 1)) values.push_back(&value);
        if (divergent)
            for (const int exit : schedule_.exits(loop))
                for (Value*& value : state.at(exit).values) values.push_back(&value);
        return values;
    }

    void repeat(const llvm::Loop& loop, Waiting& own, State& state) {
        if (llvm::is_contained(polling_, &loop)) faults_.poll();
        BasicBlock* header = headers_.at(&loop);
        for (const auto& [phi, value] : llvm::zip_equal(header->phis(), carried(loop, own, state)))
            phi.addIncoming(*value, b_.GetInsertBlock());
        b_.CreateBr(header);
    }

    void run_block(int at, Waiting& own, State& state) {
        BasicBlock& block = *schedule_.steps()[at].block;
        if (const llvm::Loop* loop = schedule_.headed_by(&block)) open_loop(*loop, own, state);
        Value** next = own.values.begin();
        Value* mask = masks_[at] = *next++;
        for (const llvm::PHINode& phi : block.phis()) {
            const LaneShape shape = shapes_.of(&phi);
            Lanes lanes;
            if (shape.linear) lanes.base = *next++;
            if (shape.guarded) lanes.guard = *next++;
            if (shape.guarded || !shape.linear) lanes.vector = *next++;
            widener_.define(&phi, lanes);
        }
        widener_.widen_block(block, mask);

        const auto* branch = llvm::dyn_cast<llvm::BranchInst>(block.getTerminator());
        if (!branch) {
            state[schedule_.end()] = {{llvm::Constant::getNullValue(mask->getType())}};
        } else if (branch->isUnconditional()) {
            send(state, block, 0, mask, true);
        } else if (shapes_.parts_lanes(block)) {
            Value* condition = widener_.vector(branch->getCondition());
            send(state, block, 0, b_.where(mask, condition), false);
            send(state, block, 1, b_.where(mask, b_.CreateNot(condition)), false);
        } else {
            BasicBlock* arms[] = {b_.new_block(""), b_.new_block("")};
            b_.CreateCondBr(widener_.scalar(branch->getCondition()), arms[0], arms[1]);
            for (unsigned arm = 0; arm < 2; ++arm) {
                b_.SetInsertPoint(arms[arm]);
                State taken = state;
                send(taken, block, arm, mask, true);
                b_.CreateBr(jump(std::move(taken)));
            }
            return;
        }
        b_.CreateBr(jump(std::move(state)));
    }

    /// Adds the lanes of `mask` to those that wait at a successor.
    void send(State& state, BasicBlock& from, unsigned successor, Value* mask, bool certain) {
        BasicBlock* to = from.getTerminator()->getSuccessor(successor);
        Waiting sent{{mask}, certain};
        for (llvm::PHINode& phi : to->phis()) {
            const LaneShape shape = shapes_.of(&phi);
            Value* value = phi.getIncomingValueForBlock(&from);
            const Lanes lanes = widener_.lanes(value);
            if (shape.linear) sent.values.push_back(lanes.base);
            if (shape.guarded) sent.values.push_back(lanes.guard ? lanes.guard : b_.getTrue());
            if (shape.guarded || !shape.linear) sent.values.push_back(widener_.vector(value));
        }
        const auto [place, first] = state.try_emplace(schedule_.target(&from, to), sent);
        if (first) return;
        Waiting& waiting = place->second;
        waiting.certain |= certain;
        waiting.values[0] = b_.CreateOr(waiting.values[0], mask);
        for (std::size_t n = 1; n < sent.values.size(); ++n)
            waiting.values[n] = b_.blend(mask, sent.values[n], waiting.values[n]);
    }

    VectorBuilder& b_;
    FaultExit& faults_;
    Schedule schedule_;
    Shapes shapes_;
    Widener widener_;
    llvm::SmallVector<llvm::Loop*> polling_;
    // For each step.
    std::vector<std::vector<Edge>> edges_;
    std::vector<BasicBlock*> blocks_;
    std::vector<Value*> masks_;
    llvm::DenseMap<const llvm::Loop*, BasicBlock*> headers_;
};

} // namespace

void linearise(const Entry& entry, VectorBuilder& builder, FaultExit& faults, Value* live) {
    Lineariser(entry, builder, faults, live).run();
}

} // namespace lathe::detail
