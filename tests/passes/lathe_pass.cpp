// lathe-pass PASS [OPTION...] < in.ll: runs one pass on each function of a module, and prints the result.
//
// A function stands for an entry after `specialise`. Each global pointer is a span of 4-byte elements, and
// the checks of site n guard argument n. The launch's own arguments have the names of the argument table.
#include "compile/chain_addresses.hpp"
#include "compile/coarsen.hpp"
#include "compile/narrow_indices.hpp"
#include "compile/passes.hpp"
#include "compile/predicate_checks.hpp"
#include "compile/redundant_checks.hpp"
#include "compile/unroll.hpp"

#include <llvm/AsmParser/Parser.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/SourceMgr.h>

#include <stdexcept>

using namespace lathe::detail;

namespace {

constexpr const char* usage =
    "usage: lathe-pass PASS [spirv] [narrow] [none_empty] [range] [with_checks] < in.ll\n"
    "PASS is narrow_indices, unroll_counted, coarsen, chain_addresses, predicate_checks or redundant_checks.";

/// Leads each failure to a block named "failed", as a target would.
void predicate_all_checks(const Entry& entry) {
    llvm::SmallVector<Escape> escapes;
    for (llvm::BasicBlock* block : llvm::to_vector(llvm::make_pointer_range(*entry.function)))
        escapes.append(predicate_checks(entry, *block));
    auto* failed = llvm::BasicBlock::Create(*entry.context, "failed", entry.function);
    llvm::ReturnInst::Create(*entry.context, failed);
    for (const Escape& escape : escapes) {
        escape.branch->setSuccessor(1, failed);
        for (llvm::CallInst* check : escape.checks) check->eraseFromParent();
    }
}

void run_pass(std::string_view pass, const Entry& entry, Unrolling unrolling) {
    if (pass == "narrow_indices")
        narrow_indices(entry, {});
    else if (pass == "unroll_counted")
        unroll_counted_loops(entry, unrolling);
    else if (pass == "coarsen")
        coarsen(entry);
    else if (pass == "chain_addresses")
        chain_addresses(entry);
    else if (pass == "predicate_checks")
        predicate_all_checks(entry);
    else if (pass == "redundant_checks")
        remove_redundant_checks(entry);
    else
        throw std::invalid_argument(usage);
}

Slot slot_of(const llvm::Argument& argument) {
    llvm::StringRef name = argument.getName();
    if (int dimension = 0; name.consume_front("lathe_global_size") && !name.getAsInteger(10, dimension))
        return {Slot::Role::global_size, 0, dimension};
    return {argument.getType()->isPointerTy() ? Slot::Role::pointer : Slot::Role::value,
            static_cast<int>(argument.getArgNo())};
}

/// Makes up the signature, the sites and the table of the entry's function.
void describe(Entry& entry, TracedKernel& kernel) {
    kernel = {};
    entry.arguments = {};
    for (const llvm::Argument& argument : entry.function->args()) {
        const Slot slot = slot_of(argument);
        const bool is_span = slot.role == Slot::Role::pointer;
        Parameter& parameter = kernel.signature.parameters.emplace_back();
        parameter.kind = is_span ? ParameterKind::span : ParameterKind::value;
        parameter.type.size = 4;
        parameter.type.alignment = 4;
        parameter.writable = !argument.onlyReadsMemory();
        kernel.sites.emplace_back().parameter = is_span ? slot.owner : -1;
        entry.arguments.rows.emplace_back().slot = slot;
    }
}

void run(std::string_view pass, llvm::ArrayRef<const char*> options) {
    Capabilities capabilities{.kind = TargetKind::nvptx};
    Variant variant;
    Unrolling unrolling = Unrolling::counted;
    for (const std::string_view option : options) {
        if (option == "spirv") {
            capabilities.kind = TargetKind::spirv;
        } else if (option == "narrow") {
            variant.narrow = true;
        } else if (option == "none_empty") {
            variant.none_empty = true;
        } else if (option == "range") { // Of one dimension, in the groups that Lathe would choose.
            variant.rank = 1;
            variant.group_size = {256, 1, 1};
            variant.free_groups = true;
        } else if (option == "with_checks") {
            unrolling = Unrolling::with_checks;
        } else {
            throw std::invalid_argument(usage);
        }
    }

    TracedKernel kernel;
    const TargetFacts target{capabilities, "", 32};
    Entry entry{kernel, variant, target};
    entry.context = std::make_unique<llvm::LLVMContext>();
    entry.has_global_ids = variant.narrow;
    const auto input = llvm::MemoryBuffer::getSTDIN();
    if (!input) throw std::runtime_error(input.getError().message());
    llvm::SMDiagnostic problem;
    entry.module = llvm::parseAssembly(**input, problem, *entry.context);
    if (!entry.module)
        throw std::runtime_error("line " + std::to_string(problem.getLineNo()) + ": " +
                                 problem.getMessage().str());
    verify(*entry.module, "parsing");
    for (llvm::Function& function : *entry.module) {
        if (function.isDeclaration()) continue;
        entry.function = &function;
        describe(entry, kernel);
        run_pass(pass, entry, unrolling);
    }
    verify(*entry.module, pass);
    // A pass may leave what it has replaced for a later one to delete.
    run_passes(*entry.module, nullptr, "function(adce)");
    llvm::outs() << to_text(*entry.module);
}

} // namespace

int main(int count, const char** arguments) try {
    if (count < 2) throw std::invalid_argument(usage);
    run(arguments[1], {arguments + 2, arguments + count});
    return 0;
} catch (const std::exception& error) {
    llvm::errs() << error.what() << '\n';
    return 1;
}
