// Variables, records and the log.
#include "derivatives/slots.hpp"

namespace lathe::detail::derivatives {
namespace {

using llvm::Instruction;
using llvm::Value;

llvm::IntegerType* bits_of(const llvm::AllocaInst& variable) {
    return llvm::IntegerType::get(variable.getContext(), variable.getAllocatedType()->getScalarSizeInBits());
}

} // namespace

void Builder::enter(llvm::BasicBlock* block) {
    CreateBr(block);
    SetInsertPoint(block);
}

llvm::AllocaInst* Builder::variable(llvm::Constant* initial) {
    llvm::BasicBlock& entry = BB->getParent()->getEntryBlock();
    llvm::IRBuilder<> first(&entry, entry.begin());
    llvm::AllocaInst* made = first.CreateAlloca(initial->getType());
    first.CreateStore(initial, made);
    return made;
}

llvm::AllocaInst* Builder::array(std::uint64_t bytes) {
    return new llvm::AllocaInst(llvm::ArrayType::get(getInt32Ty(), llvm::divideCeil(bytes, 4)), private_space,
                                nullptr, llvm::Align(16), "kept", BB->getParent()->getEntryBlock().begin());
}

void Builder::either(Value* condition, llvm::function_ref<void()> then,
                     llvm::function_ref<void()> otherwise) {
    if (condition == getTrue()) return then();
    if (condition == getFalse() && otherwise) return otherwise();
    llvm::BasicBlock* first = new_block("then");
    llvm::BasicBlock* second = new_block("else");
    llvm::BasicBlock* done = new_block("done");
    CreateCondBr(condition, first, second);
    SetInsertPoint(first);
    then();
    CreateBr(done);
    SetInsertPoint(second);
    if (otherwise) otherwise();
    enter(done);
}

void Builder::repeat_while(llvm::function_ref<Value*()> test, llvm::function_ref<void()> body) {
    llvm::BasicBlock* header = new_block("while");
    llvm::BasicBlock* inside = new_block("while.body");
    enter(header);
    Value* goes_on = test();
    llvm::BasicBlock* done = new_block("while.done");
    CreateCondBr(goes_on, inside, done);
    SetInsertPoint(inside);
    body();
    CreateBr(header);
    SetInsertPoint(done);
}

void Builder::count(Value* first, Value* limit, Value* step, llvm::function_ref<void(Value*)> body) {
    llvm::AllocaInst* counter = variable(getInt64(0));
    CreateStore(first, counter);
    repeat_while([&] { return CreateICmpSLT(get(counter), limit); }, [&] {
        body(get(counter));
        CreateStore(CreateNSWAdd(get(counter), step), counter);
    });
}

Slots::Slot Slots::slot(const Value* owner, unsigned role, llvm::Type* type) {
    Slot& found = slots_[{owner, role}];
    const auto* instruction = llvm::dyn_cast<Instruction>(owner);
    if (!found.variable)
        found = {b_.variable(llvm::Constant::getNullValue(type)),
                 instruction ? instruction->getParent() : llvm::cast<llvm::BasicBlock>(owner)};
    return found;
}

Value* Slots::get(const Value* owner, unsigned role, llvm::Type* type) {
    const Slot found = slot(owner, role, type);
    if (on_reading) on_reading(found);
    return b_.get(found.variable);
}

void Slots::set(const Value* owner, unsigned role, Value* value) {
    b_.CreateStore(value, written.emplace_back(slot(owner, role, value->getType())).variable);
}

bool Slots::has_no_slot(const Instruction& instruction) {
    return !instruction.mayReadOrWriteMemory() &&
           (llvm::isa<llvm::GetElementPtrInst>(instruction) || instruction.getType()->isBFloatTy() ||
            builtin_of(&instruction) == Builtin::offset);
}

Value* Slots::read(Value* primal, int depth) {
    Known known;
    return read(primal, depth, known);
}

Instruction* Slots::copy(Instruction& instruction, int depth) {
    Known known;
    return copy(instruction, depth, known);
}

Value* Slots::read(Value* primal, int depth, Known& known) {
    if (Value* found = fixed_.lookup(primal)) return found;
    if (Value* found = known.lookup(primal)) return found;
    auto* instruction = llvm::dyn_cast<Instruction>(primal);
    if (!instruction) return primal;
    const auto is_integer = [](const Value* value) {
        return value->getType()->isIntegerTy() || llvm::isa<llvm::Function>(value);
    };
    const bool is_cheap = !llvm::isa<llvm::PHINode>(primal) && !instruction->mayReadOrWriteMemory() &&
                          is_integer(primal) && llvm::all_of(instruction->operand_values(), is_integer);
    Value* value = has_no_slot(*instruction) ? copy(*instruction, depth, known)
                   : is_cheap && depth > 0   ? copy(*instruction, depth - 1, known)
                                             : get(primal, result, primal->getType());
    known[primal] = value;
    return value;
}

Instruction* Slots::copy(Instruction& instruction, int depth, Known& known) {
    Instruction* made = instruction.clone();
    for (llvm::Use& operand : made->operands()) operand = read(operand, depth, known);
    return b_.Insert(made);
}

std::uint64_t Record::bytes() const {
    std::uint64_t words = 0;
    for (const llvm::AllocaInst* variable : variables_)
        words += llvm::divideCeil(bits_of(*variable)->getBitWidth(), 32);
    return 4 * words;
}

void Record::save(Builder& b, Value* to) const {
    for (std::uint64_t word = 0; llvm::AllocaInst* variable : variables_) {
        Value* bits = b.CreateBitCast(b.get(variable), bits_of(*variable));
        for (unsigned low = 0; low < bits_of(*variable)->getBitWidth(); low += 32)
            b.CreateStore(b.CreateZExtOrTrunc(b.CreateLShr(bits, low), b.getInt32Ty()),
                          b.word_at(to, b.getInt64(word++)));
    }
}

void Record::restore(Builder& b, Value* from) const {
    for (std::uint64_t word = 0; llvm::AllocaInst* variable : variables_) {
        Value* bits = llvm::ConstantInt::get(bits_of(*variable), 0);
        for (unsigned low = 0; low < bits_of(*variable)->getBitWidth(); low += 32) {
            Value* part = b.CreateLoad(b.getInt32Ty(), b.word_at(from, b.getInt64(word++)));
            bits = b.CreateOr(b.CreateShl(b.CreateZExtOrTrunc(part, bits->getType()), low), bits);
        }
        b.CreateStore(b.CreateBitCast(bits, variable->getAllocatedType()), variable);
    }
}

Value* Log::top() {
    if (!memory_) {
        memory_ = b_.array(capacity_);
        top_ = b_.variable(b_.getInt64(0));
    }
    return b_.get(top_);
}

Value* Log::push(Value* bytes) {
    Value* start = top();
    Value* end = b_.CreateAdd(start, bytes);
    call_builtin(b_, Builtin::check, {b_.getInt32(site_), b_.CreateICmpULE(end, b_.getInt64(capacity_))});
    b_.CreateStore(end, top_);
    return b_.CreateInBoundsPtrAdd(memory_, start);
}

Value* Log::pop(Value* bytes) {
    Value* start = b_.CreateSub(top(), bytes);
    b_.CreateStore(start, top_);
    return b_.CreateInBoundsPtrAdd(memory_, start);
}

} // namespace lathe::detail::derivatives
