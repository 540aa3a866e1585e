// Gets back the iterations of a loop, last first.
#include "derivatives/sweeps.hpp"

#include <llvm/Support/SaveAndRestore.h>

namespace lathe::detail::derivatives {
namespace {

using llvm::Value;

/// The state at the start of some iterations, in 64 places however long the loop is.
///
/// Write an iteration's number in a radix R. A checkpoint is kept for each number that is a prefix of the
/// current one followed by a smaller digit and zeros: in decimal, at 342, those are 100, 200, 300, 310 to
/// 340, 341 and 342. Going back from 340 to 339 runs again from 330, and from 300 to 299 from 200. So the
/// loop runs once more for each digit, and the radix is the largest whose checkpoints fit: one digit up to 64
/// iterations, two up to 1024, and four up to 65536.
class Checkpoints {
public:
    Checkpoints(Builder& builder, llvm::ArrayRef<llvm::AllocaInst*> state, Value* trips)
        : b_{builder}, record_{state}, table_{builder.array(places * record_.bytes())}, bits_{number(1)},
          reciprocal_{number(257)} {
        for (std::uint64_t bits = 2; bits <= 6; ++bits) {
            const std::uint64_t digits = (places - 1) / ((std::uint64_t{1} << bits) - 1);
            Value* fits = b_.CreateICmpULE(trips, number(std::uint64_t{1} << (bits * digits)));
            bits_ = b_.CreateSelect(fits, number(bits), bits_);
            reciprocal_ = b_.CreateSelect(fits, number(256 / bits + 1), reciprocal_);
        }
    }

    void save(Value* iteration) const { record_.save(b_, place_of(iteration)); }
    void restore(Value* iteration) const { record_.restore(b_, place_of(iteration)); }

    /// The latest that is kept before one which is not zero.
    [[nodiscard]] Value* before(Value* iteration) const {
        return b_.CreateSub(iteration, b_.CreateShl(number(1), b_.CreateMul(last_digit(iteration), bits_)));
    }

private:
    static constexpr std::uint64_t places = 64;

    [[nodiscard]] Value* number(std::uint64_t value) const { return b_.getInt64(value); }

    /// Which digit is the lowest that is not zero.
    [[nodiscard]] Value* last_digit(Value* iteration) const {
        Value* zeros = b_.CreateBinaryIntrinsic(llvm::Intrinsic::cttz, iteration, b_.getFalse());
        return b_.CreateLShr(b_.CreateMul(b_.CreateAnd(zeros, 63), reciprocal_), 8);
    }

    [[nodiscard]] Value* place_of(Value* iteration) const {
        Value* level = last_digit(iteration);
        Value* largest = b_.CreateSub(b_.CreateShl(number(1), bits_), number(1));
        Value* digit = b_.CreateAnd(b_.CreateLShr(iteration, b_.CreateMul(level, bits_)), largest);
        Value* place = b_.CreateAdd(b_.CreateMul(level, largest), digit);
        return b_.CreateInBoundsGEP(llvm::ArrayType::get(b_.getInt8Ty(), record_.bytes()), table_, place);
    }

    Builder& b_;
    Record record_;
    Value* table_;
    Value* bits_;
    Value* reciprocal_; ///< 256 / bits, rounded up, which divides what is below 64.
};

} // namespace

/// All but the last iteration, which has been reversed already.
void Sweeps::reverse_iterations(const llvm::Loop& loop, Reversal& outer) {
    const LoopNeeds& needs = needs_.loops.at(&loop);
    BasicBlock& header = *loop.getHeader();
    BasicBlock& latch = *loop.getLoopLatch();
    Value* trips = needs.trips ? slots_.read(needs.trips, recomputed)
                               : slots_.get(&header, Slots::trips, b_.getInt64Ty());
    Reversal reversal{&loop, &outer};

    llvm::AllocaInst* left = b_.variable(b_.getInt64(0));
    b_.CreateStore(trips, left);
    std::optional<Checkpoints> checkpoints;
    if (!needs.state.empty()) {
        llvm::SmallVector<llvm::AllocaInst*> state;
        for (llvm::PHINode* phi : needs.state) {
            slots_.set(phi, Slots::result,
                       slots_.read(phi->getIncomingValueForBlock(loop.getLoopPreheader())));
            state.push_back(slots_.written.back().variable);
        }
        checkpoints.emplace(b_, state, trips).save(b_.getInt64(0));
    }
    b_.repeat_while([&] { return b_.CreateICmpSGT(b_.get(left), b_.getInt64(0)); }, [&] {
        const llvm::SaveAndRestore within(current_, &reversal);
        Value* next = b_.get(left);
        Value* iteration = b_.CreateNSWSub(next, b_.getInt64(1));
        b_.CreateStore(iteration, left);
        cross_back(latch, header);
        if (checkpoints) {
            Value* first =
                b_.CreateSelect(b_.CreateICmpEQ(next, trips), b_.getInt64(0), checkpoints->before(next));
            checkpoints->restore(first);
            b_.count(first, iteration, b_.getInt64(1), [&](Value* earlier) {
                replay(loop, earlier);
                set_phis(latch, header, needs.replayed);
                checkpoints->save(b_.CreateAdd(earlier, b_.getInt64(1)));
            });
        }
        if (needs.is_logged) {
            b_.enter(frames_[&loop].pops.emplace_back(b_.new_block("pop")));
            b_.enter(b_.new_block("popped"));
            set_counters(loop, iteration);
        } else {
            replay(loop, iteration);
        }
        reversal.done = b_.new_block("reversed");
        b_.CreateBr(reversed(reversal, latch));
        finish(reversal);
        b_.SetInsertPoint(reversal.done);
    });

    // Only a load that has run has a sum, so its address has been checked.
    for (llvm::LoadInst* load : needs.summed_loads) {
        llvm::AllocaInst* variable = sums_.lookup(load);
        Value* sum = b_.get(variable);
        b_.CreateStore(empty_sum(sum->getType()), variable);
        b_.either(b_.CreateFCmpUNE(sum, empty_sum(sum->getType())), [&] { add_to_shadow(*load, sum); });
    }
}

void Sweeps::set_counters(const llvm::Loop& loop, Value* iteration) {
    const LoopNeeds& needs = needs_.loops.at(&loop);
    for (const auto& [phi, step] : needs.steps) {
        if (!(needs.is_logged ? needs_.first_sweep : needs.replayed).contains(phi)) continue;
        Value* first = slots_.read(phi->getIncomingValueForBlock(loop.getLoopPreheader()), recomputed);
        Value* distance =
            b_.CreateMul(b_.CreateTrunc(iteration, phi->getType()), slots_.read(step, recomputed));
        slots_.set(phi, Slots::result, b_.CreateAdd(first, distance));
        if (needs.is_logged) frames_[&loop].counters.insert(slots_.written.back().variable);
    }
}

void Sweeps::replay(const llvm::Loop& loop, Value* iteration) {
    set_counters(loop, iteration);
    BasicBlock* end = b_.new_block("replayed");
    run(&loop, [&](BasicBlock&) { b_.CreateBr(end); });
    b_.SetInsertPoint(end);
}

void Sweeps::write_frames() {
    for (auto& [loop, frame] : frames_) {
        frame.variables.set_subtract(frame.counters);
        const Record record(frame.variables.getArrayRef());
        if (record.bytes() == 0) continue;
        b_.SetInsertPoint(frame.push->getTerminator());
        record.save(b_, log_.push(b_.getInt64(record.bytes())));
        for (BasicBlock* pop : frame.pops) {
            b_.SetInsertPoint(pop->getTerminator());
            record.restore(b_, log_.pop(b_.getInt64(record.bytes())));
        }
    }
}

} // namespace lathe::detail::derivatives
