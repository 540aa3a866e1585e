// The <cmath> functions on NVIDIA GPUs.
#include "targets/nvptx/lower.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/IntrinsicsNVPTX.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>

#include <cstdlib>
#include <numbers>

// The part of libclc that build.cmake cuts out, if it found libclc.
#ifdef LATHE_LIBCLC_SUBSET
asm(".pushsection .rodata\n.balign 16\nlathe_libclc_start:\n.incbin \"" LATHE_LIBCLC_SUBSET
    "\"\nlathe_libclc_end:\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char lathe_libclc_start[], lathe_libclc_end[];
#endif

namespace lathe::detail::nvptx {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

/// Empty if there is no toolkit. A variable that names one is the only place looked at.
std::string find_libdevice() {
    llvm::SmallVector<std::string> roots{"/usr/local/cuda/nvvm", "/usr/lib/cuda/nvvm", "/opt/cuda/nvvm"};
    for (const char* variable : {"CUDA_PATH", "CUDA_HOME"})
        if (const char* root = std::getenv(variable); root && *root) roots = {std::string(root) + "/nvvm"};
    for (const std::string& root : roots)
        if (std::string path = root + "/libdevice/libdevice.10.bc"; llvm::sys::fs::exists(path)) return path;
    return {};
}

std::unique_ptr<llvm::MemoryBuffer> read_libdevice() {
    auto file = llvm::MemoryBuffer::getFile(find_libdevice());
    return file ? std::move(*file) : nullptr;
}

llvm::MemoryBufferRef built_in_libclc() {
#ifdef LATHE_LIBCLC_SUBSET
    return {{lathe_libclc_start, static_cast<std::size_t>(lathe_libclc_end - lathe_libclc_start)}, "libclc"};
#else
    throw CompileError(
        "this Lathe was built without libclc, so on NVIDIA GPUs functions such as sin and exp need "
        "nvvm/libdevice/libdevice.10.bc; set CUDA_HOME to a CUDA toolkit, or build Lathe again with libclc");
#endif
}

/// The hardware's own instruction, where it is accurate enough or `fast_math` asks for it.
Value* approximate(llvm::IRBuilderBase& b, llvm::CallInst& call, const PtxLevel& level) {
    const llvm::StringRef name = math_name(call);
    Value* x = call.getArgOperand(0);
    if (!x->getType()->isFloatTy()) return nullptr;
    const auto apply = [&](Intrinsic::ID id, Value* operand) {
        return b.CreateIntrinsic(b.getFloatTy(), id, operand);
    };
    const auto times = [&](Value* value, double factor) {
        return b.CreateFMul(value, llvm::ConstantFP::get(b.getFloatTy(), factor));
    };
    if (name == "rsqrt") return apply(Intrinsic::nvvm_rsqrt_approx_f, x);
    // Subnormal results cost three more instructions.
    const Intrinsic::ID power =
        call.hasApproxFunc() ? Intrinsic::nvvm_ex2_approx_ftz : Intrinsic::nvvm_ex2_approx;
    if (name == "exp2") return apply(power, x);
    if (!call.hasApproxFunc()) return nullptr;
    if (name == "sin") return apply(Intrinsic::nvvm_sin_approx_f, x);
    if (name == "cos") return apply(Intrinsic::nvvm_cos_approx_f, x);
    if (name == "exp") return apply(power, times(x, std::numbers::log2e));
    if (name == "log2") return apply(Intrinsic::nvvm_lg2_approx_f, x);
    if (name == "log") return times(apply(Intrinsic::nvvm_lg2_approx_f, x), std::numbers::ln2);
    // With the call's flags, this is `tanh.approx`.
    if (name == "tanh" && level.capability >= 75) return b.CreateUnaryIntrinsic(Intrinsic::tanh, x, &call);
    return nullptr;
}

void link(llvm::Module& module, llvm::MemoryBufferRef bitcode) {
    auto library = llvm::getLazyBitcodeModule(bitcode, module.getContext());
    if (!library)
        throw CompileError(fmt::format("cannot read {}: {}", bitcode.getBufferIdentifier().str(),
                                       llvm::toString(library.takeError())));
    (*library)->setTargetTriple(module.getTargetTriple());
    (*library)->setDataLayout(module.getDataLayout());
    if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded))
        throw CompileError("cannot link " + bitcode.getBufferIdentifier().str());
}

} // namespace

std::string math_identity() {
    llvm::sys::fs::file_status file;
    if (llvm::sys::fs::status(find_libdevice(), file)) return "libclc";
    return fmt::format("libdevice {} {}", file.getSize(),
                       file.getLastModificationTime().time_since_epoch().count());
}

bool lower_math(Entry& entry, const PtxLevel& level) {
    lower_builtin(*entry.function, Builtin::math,
                  [&](llvm::IRBuilderBase& b, llvm::CallInst& call) -> Value* {
        if (Value* result = approximate(b, call, level)) return result;
        return b.Insert(call.clone());
    });
    if (builtin_calls(*entry.function, Builtin::math).empty()) return false;

    const std::unique_ptr<llvm::MemoryBuffer> libdevice = read_libdevice();
    if (!libdevice) mend_libclc(entry);
    lower_builtin(*entry.function, Builtin::math, [&](llvm::IRBuilderBase& b, llvm::CallInst& call) {
        const std::string name = libdevice ? fmt::format("__nv_{}{}", math_name(call).str(),
                                                         call.getType()->isFloatTy() ? "f" : "")
                                           : opencl_name(math_name(call), *call.getFunctionType());
        return b.CreateCall(entry.module->getOrInsertFunction(name, call.getFunctionType()),
                            llvm::SmallVector<Value*, 2>(call.args()));
    });
    link(*entry.module, libdevice ? libdevice->getMemBufferRef() : built_in_libclc());
    for (llvm::GlobalValue& global : entry.module->global_values()) {
        if (&global == entry.function || global.isDeclaration()) continue;
        global.setLinkage(llvm::GlobalValue::InternalLinkage);
        if (auto* function = llvm::dyn_cast<llvm::Function>(&global))
            for (const char* attribute : {"target-cpu", "target-features"}) function->removeFnAttr(attribute);
    }
    for (const char* name : {"nvvm.annotations", "nvvmir.version", "opencl.ocl.version", "llvm.ident"})
        if (llvm::NamedMDNode* node = entry.module->getNamedMetadata(name)) node->eraseFromParent();
    return true;
}

} // namespace lathe::detail::nvptx
