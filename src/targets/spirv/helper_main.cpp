// What the helper process does. It lives in the library, so that there is one copy of LLVM.
#include "compile/machine.hpp"
#include "compile/passes.hpp"
#include "ir/bitcode.hpp"
#include "targets/spirv/lower.hpp"
#include "targets/spirv/translate.hpp"

#include <llvm/IR/Module.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/TargetSelect.h>

namespace lathe::detail::spirv {

int helper_main() try {
    LLVMInitializeSPIRVTargetInfo();
    LLVMInitializeSPIRVTarget();
    LLVMInitializeSPIRVTargetMC();
    LLVMInitializeSPIRVAsmPrinter();
    const char* const options[] = {"lathe-spirv",
                                   "--spirv-ext=+SPV_INTEL_subgroups,+SPV_KHR_no_integer_wrap_decoration,"
                                   "+SPV_EXT_shader_atomic_float_add,"
                                   "+SPV_EXT_shader_atomic_float_min_max"};
    llvm::cl::ParseCommandLineOptions(std::size(options), options);
    const auto input = llvm::MemoryBuffer::getSTDIN();
    if (!input) throw std::system_error(input.getError());
    llvm::LLVMContext context;
    const std::unique_ptr<llvm::Module> module = from_bitcode((*input)->getBuffer().str(), context);
    for (llvm::Function& function : *module)
        if (!function.isDeclaration()) require_safe_barrier_loops(function);
    // These do not reach the SPIR-V, and the back end would parse the names of users' structs as OpenCL's
    // types.
    for (llvm::Function& function : *module)
        for (const char* name :
             {"kernel_arg_type", "kernel_arg_base_type", "kernel_arg_access_qual", "kernel_arg_type_qual"})
            function.setMetadata(name, nullptr);
    const Machines machines(triple, "", "");
    const Machines::Loan machine = machines.borrow();
    machine->setOptLevel(llvm::CodeGenOptLevel::None);
    const std::string code = emit(*module, *machine, OutputKind::object);
    require_self_contained(code);
    llvm::outs() << code;
    llvm::outs().flush();
    return 0;
} catch (const std::exception& error) {
    llvm::errs() << error.what() << '\n';
    return 1;
}

} // namespace lathe::detail::spirv
