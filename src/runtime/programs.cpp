// Looks in memory, then on disk, and then compiles.
#include "runtime/programs.hpp"

#include "cache/disk_cache.hpp"
#include "runtime/profile.hpp"
#include "support/floating_point.hpp"
#include "support/fork_and_exit.hpp"
#include "support/settings.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace lathe::detail {
namespace {

constexpr std::size_t most_programs = 128;

using TraitBytes = std::array<char, sizeof(CodeTraits)>;

} // namespace

std::shared_ptr<Loaded> Programs::find(const CacheKey& key) {
    const std::lock_guard guard(mutex_);
    const auto known = std::ranges::find(latest_, key, &decltype(latest_)::value_type::first);
    if (known != latest_.end())
        latest_.splice(latest_.begin(), latest_, known);
    else
        latest_.emplace_front(key, std::make_shared<Loaded>());
    if (latest_.size() > most_programs) latest_.pop_back();
    return latest_.front().second;
}

/// On disk, the bytes of its `CodeTraits` follow the native code.
void Programs::fill(Loaded& loaded, const CodeSource& source, const Variant& variant, const CacheKey* key) {
    const DefaultFloatingPoint environment; // A driver folds constants too.
    const TracedKernel& kernel = *source.kernel;
    const Signature& signature = kernel.signature;
    const HostSpan timed("compile", signature.name);
    const DeviceInfo& device = driver_.info();
    Code code = source.outline(driver_, variant);
    if (code.arguments.bytes > device.max_argument_bytes)
        throw LaunchError(fmt::format(
            "kernel '{}' takes {} bytes of arguments, but {} allows {}; pass large values in a Buffer",
            signature.name, code.arguments.bytes, device.id, device.max_argument_bytes));
    const DiskCache disk;
    if (std::optional<std::string> stored = key ? disk.read(*key) : std::nullopt;
        stored && stored->size() > sizeof(TraitBytes)) {
        TraitBytes bytes{};
        stored->copy(bytes.data(), bytes.size(), stored->size() - bytes.size());
        stored->resize(stored->size() - bytes.size());
        code.traits = std::bit_cast<CodeTraits>(bytes);
        code.native = std::move(*stored);
        try {
            loaded.program = driver_.load(code, signature);
        } catch (const Error&) { // NOLINT(bugprone-empty-catch): a driver may change and keep its version
        }
    }
    if (!loaded.program) {
        code = source.code(driver_, variant);
        loaded.program = driver_.load(code, signature);
        const auto bytes = std::bit_cast<TraitBytes>(code.traits);
        if (key && !code.native.empty()) disk.write(*key, code.native.append(bytes.data(), bytes.size()));
    }
    loaded.arguments = std::move(code.arguments);
    loaded.traits = code.traits;
    loaded.traits.can_fail |= variant.sanitized;
    loaded.is_gated = loaded.arguments.is_gated();
    loaded.prints =
        signature.features.status && std::ranges::count(kernel.sites, Site::Kind::print, &Site::kind) > 0;
}

std::shared_ptr<Loaded> Programs::load(const CodeSource& source, const Variant& variant) {
    std::optional<CacheKey> key;
    if (cache_is_on() && path_setting("LATHE_DUMP").empty() && !variant.sanitized)
        key = cache_key(*source.kernel, variant,
                        fmt::format("{}\n{}\n{}\n{}", driver_.info().name, driver_.info().driver,
                                    driver_.generator().identity(), source.identity()));
    std::shared_ptr<Loaded> loaded = key ? find(*key) : std::make_shared<Loaded>();
    const std::lock_guard guard(loaded->compiling);
    if (!loaded->program) fill(*loaded, source, variant, key ? &*key : nullptr);
    return loaded;
}

void Programs::abandon_all() {
    for (auto& [key, loaded] : latest_) abandon(std::move(loaded));
}

} // namespace lathe::detail
