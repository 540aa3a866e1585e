// Drives LLVM's pass managers.
#include "compile/passes.hpp"

#include "support/floating_point.hpp"

#include <lathe/error.hpp>

#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Verifier.h>
#include <llvm/PassInfo.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>

namespace lathe::detail {
namespace {

/// Without a handler, LLVM prints each diagnostic and exits after an error.
class ErrorCollector {
public:
    explicit ErrorCollector(llvm::LLVMContext& context) : context_(context) {
        context_.setDiagnosticHandlerCallBack(collect, &errors_);
    }
    ~ErrorCollector() { context_.setDiagnosticHandlerCallBack(nullptr); }
    ErrorCollector(const ErrorCollector&) = delete;
    ErrorCollector& operator=(const ErrorCollector&) = delete;

    void throw_if_any() const {
        if (!errors_.empty()) throw CompileError("LLVM cannot compile the kernel:" + errors_);
    }

private:
    static void collect(const llvm::DiagnosticInfo* diagnostic, void* errors) {
        if (diagnostic->getSeverity() != llvm::DS_Error) return;
        llvm::raw_string_ostream stream(*static_cast<std::string*>(errors));
        llvm::DiagnosticPrinterRawOStream printer(stream);
        stream << ' ';
        diagnostic->print(printer);
    }

    llvm::LLVMContext& context_;
    std::string errors_;
};

/// LLVM's own switches for these passes are global, and would reach every target.
class FilteredPasses final : public llvm::legacy::PassManager {
public:
    explicit FilteredPasses(std::span<const std::string_view> left_out) : left_out_{left_out} {}

    void add(llvm::Pass* pass) override {
        const llvm::PassInfo* info = llvm::Pass::lookupPassInfo(pass->getPassID());
        if (info && llvm::is_contained(left_out_, std::string_view(info->getPassArgument())))
            delete pass;
        else
            PassManager::add(pass);
    }

private:
    std::span<const std::string_view> left_out_;
};

} // namespace

void run_passes(llvm::Module& module, llvm::TargetMachine* machine, std::string_view pipeline) {
    const DefaultFloatingPoint environment;
    llvm::LoopAnalysisManager loops;
    llvm::FunctionAnalysisManager functions;
    llvm::CGSCCAnalysisManager call_graph;
    llvm::ModuleAnalysisManager modules;
    // LLVM's own static is guarded in code that ThreadSanitizer does not see.
    static const auto* const files = new llvm::IntrusiveRefCntPtr(llvm::vfs::getRealFileSystem());
    llvm::PassBuilder builder(machine, {}, {}, nullptr, *files);
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(call_graph);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, call_graph, modules);

    llvm::ModulePassManager passes;
    if (llvm::Error error = builder.parsePassPipeline(passes, pipeline))
        throw CompileError("internal error: " + llvm::toString(std::move(error)));
    ErrorCollector errors(module.getContext());
    passes.run(module, modules);
    errors.throw_if_any();
}

void verify(const llvm::Module& module, std::string_view stage) {
    std::string problems;
    llvm::raw_string_ostream stream(problems);
    if (llvm::verifyModule(module, &stream))
        throw CompileError("internal error: invalid IR after " + std::string(stage) + ": " + problems);
}

std::string emit(llvm::Module& module, llvm::TargetMachine& machine, OutputKind kind,
                 std::span<const std::string_view> left_out) {
    llvm::SmallString<0> bytes;
    ErrorCollector errors(module.getContext());
    {
        llvm::raw_svector_ostream stream(bytes);
        FilteredPasses passes(left_out);
        const auto type = kind == OutputKind::assembly ? llvm::CodeGenFileType::AssemblyFile
                                                       : llvm::CodeGenFileType::ObjectFile;
        if (machine.addPassesToEmitFile(passes, stream, nullptr, type))
            throw CompileError("this build of LLVM cannot write code for " + machine.getTargetTriple().str());
        passes.run(module);
    }
    errors.throw_if_any();
    return std::string(bytes);
}

std::string to_text(const llvm::Module& module) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    module.print(stream, nullptr);
    return text;
}

} // namespace lathe::detail
