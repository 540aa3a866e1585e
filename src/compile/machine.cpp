// Makes and reuses target machines.
#include "compile/machine.hpp"

#include <lathe/error.hpp>

#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/ErrorHandling.h>

namespace lathe::detail {
namespace {

std::mutex registry_mutex;

} // namespace

void register_target(void (*initialise)()) {
    const std::lock_guard guard(registry_mutex);
    // This copy of LLVM is Lathe's own, and without a handler it would end the process.
    static std::once_flag once;
    std::call_once(once, [] {
        llvm::install_fatal_error_handler([](void*, const char* reason, bool) {
            throw CompileError(std::string("internal error: LLVM cannot compile the kernel: ") + reason);
        });
    });
    initialise();
}

Machines::Loan Machines::borrow() const {
    return lender_.borrow([&] { return make(); });
}

std::unique_ptr<llvm::TargetMachine> Machines::make() const {
    const std::lock_guard guard(registry_mutex);
    const llvm::Triple triple(triple_);
    std::string error;
    const llvm::Target* target = llvm::TargetRegistry::lookupTarget(triple, error);
    if (!target) throw CompileError("this build of LLVM has no target for " + triple_ + ": " + error);
    llvm::TargetOptions options;
    options.AllowFPOpFusion = llvm::FPOpFusion::Standard;
    return std::unique_ptr<llvm::TargetMachine>{target->createTargetMachine(
        triple, processor_, features_, options, llvm::Reloc::PIC_, llvm::CodeModel::Small)};
}

} // namespace lathe::detail
