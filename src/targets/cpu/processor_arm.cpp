// The levels of aarch64. A processor is taken as the highest that it meets, and not as its own model, which
// would imply SVE even where the system has turned that off.
#ifdef __aarch64__
#include "targets/cpu/processor.hpp"

#include <llvm/TargetParser/Host.h>

#include <sys/auxv.h>

namespace lathe::detail {
namespace {

Processor with_atomics(bool has_atomics) {
    return {has_atomics ? "armv8.1-a" : "armv8-a",
            "generic",
            {{"fp-armv8", true}, {"neon", true}, {"lse", has_atomics}}};
}

} // namespace

Processor own_processor() { return with_atomics((getauxval(AT_HWCAP) & HWCAP_ATOMICS) != 0); }

std::optional<Processor> processor_of_level(std::string_view level) {
    if (level != "armv8-a" && level != "armv8.1-a") return {};
    return with_atomics(level == "armv8.1-a");
}

std::string_view processor_levels() { return "armv8-a or armv8.1-a"; }

std::string processor_brand() { return "Arm " + llvm::sys::getHostCPUName().str(); }

} // namespace lathe::detail
#endif
