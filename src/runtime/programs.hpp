// From a kernel's variant to a program on a device, through the caches.
#pragma once

#include "cache/key.hpp"
#include "runtime/code_source.hpp"

#include <list>
#include <mutex>

namespace lathe::detail {

/// One variant, loaded on one device.
struct Loaded {
    std::mutex compiling;

    ArgumentTable arguments;
    CodeTraits traits;
    bool is_gated = false;
    bool prints = false;
    std::shared_ptr<Program> program; ///< Null until it is loaded.
    std::uint64_t noted_in = 0;       ///< The epoch of the stream that last held it, under the device's lock.
};

/// A device's latest programs, which equal kernels share even when they were traced apart.
class Programs {
public:
    explicit Programs(Driver& driver) : driver_{driver} {}

    /// Compiles once, however many threads ask, and different kernels in parallel.
    std::shared_ptr<Loaded> load(const CodeSource& source, const Variant& variant);
    /// For a device that is lost, whose programs must never be destroyed.
    void abandon_all();

private:
    std::shared_ptr<Loaded> find(const CacheKey& key);
    void fill(Loaded& loaded, const CodeSource& source, const Variant& variant, const CacheKey* key);

    Driver& driver_;
    std::mutex mutex_;
    std::list<std::pair<CacheKey, std::shared_ptr<Loaded>>> latest_;
};

} // namespace lathe::detail
