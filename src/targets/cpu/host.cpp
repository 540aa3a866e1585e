// Asks the processor what it can do.
#include "targets/cpu/host.hpp"

#include "model/needs.hpp"
#include "targets/cpu/cpu_target.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/ADT/SmallVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>
#include <llvm/TargetParser/X86TargetParser.h>

#include <cpuid.h>
#include <cstdlib>
#include <dlfcn.h>

namespace lathe::detail {
namespace {

Host host_with(std::string processor, const llvm::StringMap<bool>& features) {
    llvm::SubtargetFeatures list;
    for (const auto& [name, present] : features) list.AddFeature(name, present);
    std::vector<std::string> sorted = list.getFeatures();
    llvm::sort(sorted);
    const auto has = [&](const char* name) { return features.lookup(name); };
    return {llvm::sys::getProcessTriple(), std::move(processor), llvm::join(sorted, ","),
            has("avx512bw") && has("avx512dq") && has("avx512vl") ? 512U
            : has("avx2") && has("fma")                           ? 256U
                                                                  : 128U};
}

Host detect() {
    Host own = host_with(llvm::sys::getHostCPUName().str(), llvm::sys::getHostCPUFeatures());
    const std::string level = llvm::StringRef(std::getenv("LATHE_CPU")).trim().lower();
    if (level.empty()) return own;
    const std::optional<Host> limited = Host::of_level(level);
    if (!limited)
        throw DeviceError(
            fmt::format("LATHE_CPU: '{}' is not x86-64, x86-64-v2, x86-64-v3 or x86-64-v4", level));
    if (const auto feature = first_lacking(limited->capabilities(), own.capabilities()))
        throw DeviceError(fmt::format("LATHE_CPU: {} needs {}, which this processor lacks", level, *feature));
    return *limited;
}

} // namespace

std::optional<Host> Host::of_level(std::string_view level) {
    if (!llvm::is_contained({"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"}, level)) return {};
    llvm::SmallVector<llvm::StringRef> wanted;
    llvm::X86::getFeaturesForCPU(level, wanted);
    llvm::StringMap<bool> features;
    for (const llvm::StringRef feature : wanted) features[feature] = true;
    return host_with(std::string(level), features);
}

std::vector<std::string> Host::present_features() const {
    std::vector<std::string> present;
    for (llvm::StringRef feature : llvm::split(features, ','))
        if (feature.consume_front("+")) present.push_back(feature.str());
    return present;
}

Capabilities Host::capabilities() const {
    using enum Capability;
    std::vector<std::string> present = present_features();
    // Every x86-64 has these, and is never asked about them.
    present.insert(present.end(), {"x87", "64bit"});
    return {.kind = TargetKind::cpu,
            .set = Capabilities::set_of({fp64, fp16, system_scope, subgroups_4, subgroups_8, subgroups_16,
                                         subgroups_32, subgroups_64, any_barriers, any_loops}),
            .cpu_features = std::move(present),
            .vector_bytes = static_cast<int>(vector_bits / 8)};
}

const Host& Host::get() {
    static const Host* const host = new Host{detect()};
    return *host;
}

std::string host_processor_name() {
    unsigned words[13] = {};
    for (unsigned part = 0, *at = words; part < 3; ++part, at += 4)
        __get_cpuid(0x80000002 + part, at, at + 1, at + 2, at + 3);
    return fmt::format("{} ({})", llvm::StringRef(reinterpret_cast<const char*>(words)).trim().str(),
                       Host::get().processor);
}

void* host_function(const char* name) {
    static void* const libraries[] = {dlopen("libmvec.so.1", RTLD_LAZY), dlopen("libm.so.6", RTLD_LAZY),
                                      dlopen("libgcc_s.so.1", RTLD_LAZY)};
    for (void* library : libraries)
        if (void* address = library ? dlsym(library, name) : nullptr) return address;
    return nullptr;
}

} // namespace lathe::detail
