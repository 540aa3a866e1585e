// Traces formulas, and finds the one that has traced the same before.
//
// A call with a user's lambda pays for this every time, so it must be short. The lambda is traced in an LLVM
// context that is reused, and its instructions are hashed as they stand. Only a new hash pays for the rest:
// making values of its variables, and bitcode of that. The hash knows the instructions that arithmetic and
// branches give. For any other it takes the long way, and hashes the bitcode.
#include "trace/formulas.hpp"

#include "support/fork_and_exit.hpp"
#include "support/profile.hpp"
#include "trace/tracer.hpp"

#include <lathe/algorithms/formula.hpp>

#include <llvm/IR/InstIterator.h>
#include <llvm/Support/xxhash.h>

#include <bit>

namespace lathe::detail {
namespace {

using llvm::Instruction;
using llvm::Value;
using Key = std::array<std::uint64_t, 3>;

/// Hashes everything that a finished function would hold.
class Description {
public:
    explicit Description(const Tracer& tracer) : context_{tracer.context} {
        add(tracer.signature.name);
        for (const Parameter& p : tracer.signature.parameters) {
            add(p.type.name);
            add_words(p.kind, p.rank, p.writable, p.type.size, p.type.alignment, p.type.layout);
        }
        const auto& [barriers, shared_memory, subgroups, atomics, status] = tracer.signature.features;
        add_words(barriers, shared_memory, subgroups, atomics, status, tracer.has_unchecked_views);
    }

    void add(std::span<const Site> sites) {
        add_words(sites.size());
        for (const auto& [kind, subject, file, line, dimension, parameter, values] : sites) {
            add(subject);
            add(file);
            add_words(kind, line, dimension, parameter, values.size());
            for (const Scalar type : values) add_words(type);
        }
    }

    void add(llvm::StringRef text) {
        add_words(text.size());
        bytes_.append(text.begin(), text.end());
    }

    /// False if it has something that this does not know how to describe.
    bool add(const llvm::Function& function) {
        for (const llvm::Argument& argument : function.args())
            numbers_.try_emplace(&argument, numbers_.size());
        for (const llvm::BasicBlock& block : function) {
            numbers_.try_emplace(&block, numbers_.size());
            for (const Instruction& instruction : block) numbers_.try_emplace(&instruction, numbers_.size());
        }
        return llvm::all_of(llvm::instructions(function), [&](const Instruction& each) { return add(each); });
    }

    [[nodiscard]] Key key() const {
        const llvm::XXH128_hash_t hash = llvm::xxh3_128bits(bytes_);
        return {0, hash.low64, hash.high64};
    }

private:
    template <class... T>
    void add_words(T... values) {
        const std::array<std::uint64_t, sizeof...(T)> words{static_cast<std::uint64_t>(values)...};
        const auto bytes = std::bit_cast<std::array<std::uint8_t, sizeof words>>(words);
        bytes_.append(bytes.begin(), bytes.end());
    }

    bool add(const llvm::Type* type) {
        add_words(type->getTypeID(),
                  type->isPointerTy() ? type->getPointerAddressSpace() : type->getScalarSizeInBits());
        if (!type->isArrayTy()) return !type->isStructTy() && !type->isVectorTy();
        add_words(type->getArrayNumElements());
        return add(type->getArrayElementType());
    }

    bool add_operand(const Value* value) {
        add_words(value->getValueID());
        if (const auto known = numbers_.find(value); known != numbers_.end())
            add_words(known->second);
        else if (const auto* integer = llvm::dyn_cast<llvm::ConstantInt>(value);
                 integer && integer->getBitWidth() <= 64)
            add_words(integer->getZExtValue());
        else if (const auto* number = llvm::dyn_cast<llvm::ConstantFP>(value))
            add_words(number->getValue().bitcastToAPInt().getZExtValue());
        else if (const auto* callee = llvm::dyn_cast<llvm::Function>(value);
                 callee && callee->isDeclaration())
            add(callee->getName());
        else
            return false;
        return add(value->getType());
    }

    /// What is not among its operands. A call's attributes follow from its callee's name.
    bool add_details(const Instruction& instruction) {
        if (const auto* comparison = llvm::dyn_cast<llvm::CmpInst>(&instruction)) {
            add_words(comparison->getPredicate());
            return true;
        }
        if (const auto* variable = llvm::dyn_cast<llvm::AllocaInst>(&instruction)) {
            add_words(variable->getAlign().value());
            return add(variable->getAllocatedType());
        }
        if (llvm::isa<llvm::LoadInst, llvm::StoreInst>(instruction)) {
            add_words(llvm::getLoadStoreAlignment(&instruction).value(), instruction.isVolatile());
            return !instruction.isAtomic();
        }
        if (const auto* step = llvm::dyn_cast<llvm::GetElementPtrInst>(&instruction))
            return add(step->getSourceElementType());
        if (const auto* phi = llvm::dyn_cast<llvm::PHINode>(&instruction))
            return llvm::all_of(phi->blocks(), [&](const Value* from) { return add_operand(from); });
        return llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::SelectInst,
                         llvm::CallInst, llvm::BranchInst, llvm::UnreachableInst, llvm::FreezeInst>(
            instruction);
    }

    /// Marks that hold nothing but numbers and text, such as those of checks and of tests that a launch may
    /// settle.
    bool add_metadata(const Instruction& instruction) {
        llvm::SmallVector<std::pair<unsigned, llvm::MDNode*>, 2> marks;
        instruction.getAllMetadata(marks);
        add_words(marks.size());
        if (!marks.empty() && kinds_.empty()) context_.getMDKindNames(kinds_);
        for (const auto& [kind, node] : marks) {
            add(kinds_[kind]);
            add_words(node->getNumOperands());
            for (const llvm::MDOperand& operand : node->operands()) {
                const auto* number = llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(operand);
                if (const auto* text = llvm::dyn_cast_or_null<llvm::MDString>(operand))
                    add(text->getString());
                else if (!number || !add_operand(number))
                    return false;
            }
        }
        return true;
    }

    bool add(const Instruction& instruction) {
        add_words(instruction.getOpcode(), instruction.getRawSubclassOptionalData(),
                  instruction.getNumOperands(), numbers_.lookup(instruction.getParent()));
        return add(instruction.getType()) && add_details(instruction) && add_metadata(instruction) &&
               llvm::all_of(instruction.operand_values(),
                            [&](const Value* operand) { return add_operand(operand); });
    }

    const llvm::LLVMContext& context_;
    llvm::SmallVector<std::uint8_t, 8192> bytes_;
    llvm::SmallDenseMap<const Value*, unsigned, 128> numbers_;
    llvm::SmallVector<llvm::StringRef, 64> kinds_;
};

/// The formulas that have been traced. It starts again when it is full, and kernels then find their code in
/// the device's cache.
class Known {
public:
    std::shared_ptr<const TracedFunction> find(const Key& key) {
        const std::lock_guard guard(mutex_);
        const auto found = functions_.find(key);
        return found == functions_.end() ? nullptr : found->second;
    }

    std::shared_ptr<const TracedFunction> add(const Key& key,
                                              std::shared_ptr<const TracedFunction> function) {
        constexpr std::size_t most_bytes = std::size_t{16} << 20;
        const std::lock_guard guard(mutex_);
        if (bytes_ > most_bytes) {
            functions_.clear();
            bytes_ = 0;
        }
        const auto [entry, added] = functions_.emplace(key, std::move(function));
        if (added) bytes_ += entry->second->bitcode.size();
        return entry->second;
    }

private:
    std::mutex& mutex_ = fork_safe_mutex();
    std::map<Key, std::shared_ptr<const TracedFunction>> functions_;
    std::size_t bytes_ = 0;
};

Known known; // NOLINT(bugprone-throwing-static-initialization): nothing in it allocates yet

/// Making a context takes longer than tracing a lambda. One is kept only after a trace that was nothing new,
/// so the constants that it holds do not grow.
class ContextLoan {
public:
    ContextLoan() {
        for (std::size_t n = 0; n < idle.size() && !context_; ++n)
            if (idle[n].load(std::memory_order_relaxed)) context_.reset(idle[n].exchange(nullptr));
        if (context_) return;
        context_ = std::make_unique<llvm::LLVMContext>();
        context_->setDiscardValueNames(true);
    }
    ~ContextLoan() {
        for (std::size_t n = 0; n < idle.size() && is_worth_keeping && context_; ++n)
            context_.reset(idle[n].exchange(context_.release()));
    }
    ContextLoan(const ContextLoan&) = delete;
    ContextLoan& operator=(const ContextLoan&) = delete;

    llvm::LLVMContext& operator*() const { return *context_; }

    bool is_worth_keeping = false;

private:
    static inline std::array<std::atomic<llvm::LLVMContext*>, 16> idle = {};
    std::unique_ptr<llvm::LLVMContext> context_;
};

} // namespace

std::uint64_t serial_of(const TracedFunction& function) { return function.serial; }

std::array<int, 2> indices_of(const TracedFunction& function, int parameter) {
    return function.indices[parameter];
}

std::uint64_t numbered(std::atomic<std::uint64_t>& number) {
    static std::atomic<std::uint64_t> latest = 0;
    std::uint64_t unset = 0;
    if (number == unset) number.compare_exchange_strong(unset, ++latest);
    return number;
}

std::shared_ptr<const TracedFunction> trace::formula(const char* algorithm, FormulaName name,
                                                     std::span<const ParameterInfo> parameters, Body body) {
    Key key{name.number, static_cast<std::uint64_t>(name.variant)};
    if (auto found = name.number ? known.find(key) : nullptr) return found;

    const Where where = Where::current();
    ContextLoan context;
    Tracer tracer(*context, true, algorithm, parameters, where);
    const HostSpan timed("trace", tracer.signature.name);
    tracer.run(body, "the body", where);
    if (name.number) return known.add(key, finish_function(tracer, where));

    Description description(tracer);
    description.add(tracer.sites);
    description.add(tracer.sanitized ? "sanitized" : "");
    std::shared_ptr<const TracedFunction> finished;
    if (!tracer.swapped_names.empty() || !description.add(*tracer.function)) {
        finished = finish_function(tracer, where);
        description.add(finished->bitcode);
    }
    key = description.key();
    if (auto found = known.find(key)) {
        context.is_worth_keeping = !finished;
        return found;
    }
    return known.add(key, finished ? finished : finish_function(tracer, where));
}

} // namespace lathe::detail
