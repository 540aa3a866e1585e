// Keeps the cells, and checks runs of them with vector instructions.
#include "sanitizer/shadow.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <sys/mman.h>

#include <span>

namespace lathe::detail {

Cells borrow_cells(std::size_t count, std::int64_t& now) {
    static std::span<Stamp> kept;
    constexpr std::int64_t latest_start = std::int64_t{1} << (62 - time_shift);
    // Rows that are a multiple of a page apart would fight for one set of the cache.
    const std::size_t row = count / 512 * 512 + 512 + 168;
    if (kept.size() < 3 * row || now > latest_start) {
        if (!kept.empty()) munmap(kept.data(), kept.size_bytes());
        kept = {};
        const std::size_t bytes = 3 * row * sizeof(Stamp);
        void* memory =
            mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            throw DeviceError(
                fmt::format("out of memory: the sanitizer needs {} bytes to watch this launch", bytes));
        madvise(memory, bytes, MADV_HUGEPAGE);
        kept = {static_cast<Stamp*>(memory), 3 * row};
        now = 0;
    }
    return {kept.data(), kept.data() + row, kept.data() + 2 * row};
}

namespace {

[[gnu::always_inline]] inline int run(Stamp* __restrict write, Stamp* __restrict first,
                                      Stamp* __restrict second, int count, Stamp own, Floors floors,
                                      Stamp written_from) {
    Stamp doubts = 0;
    Stamp unwritten = 0;
    for (Stamp i = 0; i < count; ++i) {
        const Stamp lane = own + (i << item_shift);
        const auto doubt = [&](Stamp old) {
            return Stamp{clash(old, lane)} & Stamp{!floors.order(old, lane)};
        };
        doubts |= doubt(write[i]) | doubt(first[i]) | doubt(second[i]);
        unwritten += write[i] < written_from;
    }
    const bool writes = (own & 3) == 1;
    if (doubts || (unwritten > 0 && !writes)) return -1;
    for (Stamp i = 0; writes && i < count; ++i) write[i] = own + (i << item_shift);
    for (Stamp i = 0; !writes && i < count; ++i) {
        const Stamp lane = own + (i << item_shift);
        const bool replaces = floors.order(first[i], lane);
        second[i] = replaces ? second[i] : lane;
        first[i] = replaces ? lane : first[i];
    }
    return static_cast<int>(unwritten);
}

#ifdef __x86_64__
// An ifunc would choose among these before a sanitizer's runtime has started.
[[gnu::target("avx512f,avx512dq,avx512vl,avx512bw")]] int run_512(Cells c, int count, Stamp own,
                                                                  Floors floors, Stamp from) {
    return run(c.write, c.first, c.second, count, own, floors, from);
}
[[gnu::target("avx2")]] int run_256(Cells c, int count, Stamp own, Floors floors, Stamp from) {
    return run(c.write, c.first, c.second, count, own, floors, from);
}
#endif

} // namespace

int note_run(Cells cells, int count, Stamp own, Floors floors, Stamp written_from,
             [[maybe_unused]] int vector_bytes) {
#ifdef __x86_64__
    if (vector_bytes == 64) return run_512(cells, count, own, floors, written_from);
    if (vector_bytes == 32) return run_256(cells, count, own, floors, written_from);
    return -1;
#else
    return run(cells.write, cells.first, cells.second, count, own, floors, written_from);
#endif
}

} // namespace lathe::detail
