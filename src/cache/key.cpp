// Hashes a kernel, a variant and the library itself.
#include "cache/key.hpp"

#include <llvm/Support/BLAKE3.h>

#include <link.h>
#include <span>

// The linker's name for this library's own ELF header.
extern "C" __attribute__((visibility("hidden")))
const ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier)

namespace lathe::detail {
namespace {

class Digest {
public:
    template <class... T>
        requires(std::has_unique_object_representations_v<T> && ...)
    void add(const T&... values) {
        (hash_.update(llvm::StringRef(reinterpret_cast<const char*>(&values), sizeof values)), ...);
    }

    void add_text(std::string_view text) {
        add(text.size());
        hash_.update(llvm::StringRef(text));
    }

    template <class T>
        requires std::has_unique_object_representations_v<T>
    void add_list(const std::vector<T>& values) {
        add_text({reinterpret_cast<const char*>(values.data()), sizeof(T) * values.size()});
    }

    CacheKey finish() { return hash_.final(); }

private:
    llvm::BLAKE3 hash_;
};

/// The notes hold the build id, which the linker computes from all of the library's code, LLVM's included.
void add_library(Digest& digest) {
    const auto* start = reinterpret_cast<const char*>(&__ehdr_start);
    for (const ElfW(Phdr) & segment :
         std::span(reinterpret_cast<const ElfW(Phdr)*>(start + __ehdr_start.e_phoff), __ehdr_start.e_phnum))
        if (segment.p_type == PT_NOTE) digest.add_text({start + segment.p_vaddr, segment.p_memsz});
}

} // namespace

CacheKey cache_key(const TracedKernel& kernel, const Variant& variant, std::string_view target) {
    Digest digest;
    add_library(digest);
    digest.add_text(target);
    digest.add_text(kernel.bitcode);
    // A new member of any of these three stops this from compiling.
    const auto& [name, options, parameters, features, static_shared_bytes, static_private_bytes,
                 placed_shared_arrays, tiles] = kernel.signature;
    const auto& [launch_bounds, checked, contract, fast_math, subgroup_size] = options;
    const auto& [group_size, rank, whole_groups, narrow, distinct, aligned, constants, private_bytes,
                 sanitized, none_empty, small_allocations, gated, free_groups, proved_claims, fixed, layouts,
                 has_origin, windows] = variant;
    digest.add_text(name);
    digest.add(kernel.fingerprint, features, static_shared_bytes, static_private_bytes, placed_shared_arrays,
               parameters.size());
    for (const Parameter& p : parameters) {
        digest.add_text(p.name);
        digest.add_text(p.type.name);
        digest.add(p.kind, p.rank, p.writable, p.type.size, p.type.alignment, p.type.aggregate,
                   p.type.scalar);
    }
    digest.add(launch_bounds, checked, contract, fast_math, subgroup_size, group_size, rank, whole_groups,
               narrow, distinct, aligned, sanitized, none_empty, small_allocations, gated, free_groups,
               fixed.size(), layouts.size(), has_origin);
    for (const KnownLayout& layout : layouts) digest.add(layout);
    for (const FixedArgument& argument : fixed) digest.add(argument);
    digest.add_list(tiles.tiles);
    digest.add_list(tiles.accesses);
    digest.add_list(tiles.operations);
    digest.add_list(windows);
    digest.add_list(proved_claims);
    digest.add_list(constants);
    digest.add_list(private_bytes);
    return digest.finish();
}

} // namespace lathe::detail
