// The levels of x86-64, and this processor's features.
#ifdef __x86_64__
#include "targets/cpu/processor.hpp"

#include <llvm/ADT/SmallVector.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <cpuid.h>

namespace lathe::detail {

Processor own_processor() {
    const std::string model = llvm::sys::getHostCPUName().str();
    return {model, model, llvm::sys::getHostCPUFeatures()};
}

std::optional<Processor> processor_of_level(std::string_view level) {
    if (!llvm::is_contained({"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}, level)) return {};
    llvm::SmallVector<llvm::StringRef> wanted;
    llvm::X86::getFeaturesForCPU(level, wanted);
    Processor processor{std::string(level), std::string(level), {}};
    for (const llvm::StringRef feature : wanted) processor.features[feature] = true;
    return processor;
}

std::string_view processor_levels() { return "x86-64, x86-64-v2, x86-64-v3 or x86-64-v4"; }

std::string processor_brand() {
    unsigned words[13] = {};
    for (unsigned part = 0, *at = words; part < 3; ++part, at += 4)
        __get_cpuid(0x80000002 + part, at, at + 1, at + 2, at + 3);
    return llvm::StringRef(reinterpret_cast<const char*>(words)).trim().str();
}

} // namespace lathe::detail
#endif
