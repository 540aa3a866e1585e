// What the CPU target tells the sanitizer of a kernel, and how the kernel's code calls it.
#pragma once

#include "model/argument_table.hpp"

#include <lathe/dsl/trace.hpp>

#include <array>

namespace lathe::detail {

/// One place in the code that the sanitizer hears from.
struct WatchPoint {
    /// The first four are accesses. Bit 0 says that one writes, and bit 1 that it is atomic.
    enum class Kind : std::uint8_t {
        read,
        write,
        atomic_read,
        atomic_write,
        barrier,
        end,
        subgroup_barrier,
        fence,
        collective, ///< A shuffle or a vote.
        // These six are in the order of `Note`.
        early_end,
        together,
        copy_start,
        copy_end,
        commit,
        wait,
        stray_index, ///< An index that is not checked is out of bounds.
        stray_view,  ///< Likewise a view. `subject` says how.
        flush,       ///< An atomic addition whose result depends on subnormals.
        loop_state,  ///< A value that decides whether a loop with an atomic goes on.
    };

    Kind kind = Kind::read;
    std::string place;   ///< "file:line".
    std::string subject; ///< The argument or array.
    bool shared = false;
    int object = 0; ///< The parameter, or the shared array.
    std::uint32_t size = 0;
    std::uint32_t element_size = 0;
    bool overwrites = false; ///< It does not read what was there.
    /// No work-item writes the array between the barriers around this read, so it cannot race.
    bool quiet = false;
    /// Its memory meets fences, atomics of a narrow scope, or both atomic and plain accesses, so each access
    /// needs a close look.
    bool intricate = false;
    bool spins = false; ///< This part of a loop's state is an atomic's result, whose line a report names.
    bool acquires = false;
    bool releases = false;
    Scope scope = Scope::device; ///< Of a fence or an atomic. The system's counts as the device's.

    [[nodiscard]] bool is_access() const { return kind <= Kind::atomic_write; }
    [[nodiscard]] bool is_atomic() const { return kind == Kind::atomic_read || kind == Kind::atomic_write; }
    [[nodiscard]] bool writes() const { return kind == Kind::write || kind == Kind::atomic_write; }

    auto operator<=>(const WatchPoint&) const = default;
};

struct WatchedKernel {
    struct SharedArray {
        std::size_t bytes = 0; ///< For one of constant size.
        int placed = -1;       ///< Its number, for one that the launch places.
    };

    Signature signature;
    ArgumentTable arguments;
    std::uint32_t subgroup_size = 0;
    int vector_bytes = 0; ///< Of the widest registers that the sanitizer may use.
    std::vector<WatchPoint> points;
    std::vector<SharedArray> shared_arrays;
    /// For each parameter, and last for shared memory: a size that all its accesses are whole multiples of,
    /// and aligned to. Zero if it is not watched.
    std::vector<std::uint32_t> granules;
};

inline constexpr std::size_t most_watch_points = 1 << 14;

/// Whether the running group has written all of each of its first shared arrays. A quiet read then needs no
/// call.
extern std::array<std::uint8_t, 64> sanitizer_filled;

/// Lane n is the work-item of linear local id `first_item + n`. Its address is `addresses[n]`, or if that is
/// null `first + n * stride`, within the object at `base`. A point that is no access may give a value in
/// its place. `whole` says that no work-item of the chunk is missing from `mask`. It gives whether they may
/// go on.
bool sanitizer_watch(std::uint32_t point, std::uint64_t mask, std::uint32_t whole, std::uint64_t first_item,
                     std::uint64_t base, std::uint64_t first, std::int64_t stride,
                     const std::uint64_t* addresses) noexcept;

} // namespace lathe::detail
