// Asks the processor what it can do.
#include "targets/cpu/host.hpp"

#include "model/needs.hpp"
#include "targets/cpu/cpu_target.hpp"
#include "targets/cpu/processor.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/SubtargetFeature.h>

#include <cstdlib>
#include <dlfcn.h>

namespace lathe::detail {
namespace {

Host host_with(const Processor& processor) {
    llvm::SubtargetFeatures list;
    for (const auto& [name, present] : processor.features) list.AddFeature(name, present);
    std::vector<std::string> sorted = list.getFeatures();
    llvm::sort(sorted);
    const auto has = [&](const char* name) { return processor.features.lookup(name); };
    return {llvm::sys::getProcessTriple(), processor.name, processor.model, llvm::join(sorted, ","),
            has("avx512bw") && has("avx512dq") && has("avx512vl") ? 512U
            : has("avx2") && has("fma")                           ? 256U
                                                                  : 128U};
}

Host detect() {
    Host own = host_with(own_processor());
    const std::string level = llvm::StringRef(std::getenv("LATHE_CPU")).trim().lower();
    if (level.empty()) return own;
    const std::optional<Host> limited = Host::of_level(level);
    if (!limited) throw DeviceError(fmt::format("LATHE_CPU: '{}' is not {}", level, processor_levels()));
    if (const auto feature = first_lacking(limited->capabilities(), own.capabilities()))
        throw DeviceError(fmt::format("LATHE_CPU: {} needs {}, which this processor lacks", level, *feature));
    return *limited;
}

} // namespace

std::optional<Host> Host::of_level(std::string_view level) {
    const std::optional<Processor> processor = processor_of_level(level);
    if (!processor) return {};
    return host_with(*processor);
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
    if (!is_arm()) present.insert(present.end(), {"x87", "64bit"});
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

std::string host_processor_name() { return fmt::format("{} ({})", processor_brand(), Host::get().processor); }

void* host_function(const char* name) {
    static void* const libraries[] = {dlopen("libmvec.so.1", RTLD_LAZY), dlopen("libm.so.6", RTLD_LAZY),
                                      dlopen("libgcc_s.so.1", RTLD_LAZY)};
    for (void* library : libraries)
        if (void* address = library ? dlsym(library, name) : nullptr) return address;
    return nullptr;
}

} // namespace lathe::detail
