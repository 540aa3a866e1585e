// Lathe's SASS for sm_90 beside that of NVIDIA's compiler. It runs on the null driver.
//
// Lathe's PTX is what a launch at the kernel's largest size hands to the driver, with checks on. The twin has
// `__restrict__` pointers, 32-bit indices, and no guard where its groups are whole. ptxas assembles both as
// whole programs. listings/hot_path.hpp says how their lengths are compared.
#include "entries.hpp"
#include "listings/files.hpp"
#include "listings/hot_path.hpp"
#include "null_driver/last_launch.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace lathe::bench {
namespace {

struct Launched {
    std::string ptx;
    double groups;
    int group_size;
    int shared_bytes = 0;
};

struct Assembled {
    Listing listing;
    HotPath hot; ///< It points into `listing`.
    InFlight in_flight;
    int registers;
    int spill_bytes;
    int local_bytes; ///< Spills, and private arrays that did not get into registers.
    int occupancy;
    double threads;
};

/// The percentage of an sm_90 multiprocessor's 64 warps that can be resident. Each quarter of it has 16384
/// registers, given out 256 at a time, and each group costs 1 KiB of shared memory beyond its own.
int occupancy(int group_size, int registers, int shared_bytes) {
    constexpr int most_warps = 64;
    constexpr int most_groups = 32;
    const int warps = groups_for(group_size, 32);
    const int by_registers = 4 * (16384 / (256 * groups_for(32 * registers, 256))) / warps;
    const int by_shared = 228 * 1024 / (128 * groups_for(shared_bytes + 1024, 128));
    return 100 * warps * std::min({most_groups, most_warps / warps, by_registers, by_shared}) / most_warps;
}

Assembled assemble(const Entry& entry, const std::string& side, const Launched& launched) {
    const std::string& ptx = launched.ptx;
    keep(entry.name, side + ".ptx", ptx);
    const test::TemporaryFile file(ptx);
    const std::string cubin = file.path() + ".cubin";
    const bool is_specific = ptx.find(".target sm_90a") != std::string::npos;
    const std::string log =
        run_judge("PTXAS", {"-v", is_specific ? "-arch=sm_90a" : "-arch=sm_90", file.path(), "-o", cubin});
    const std::string sass = run_judge("NVDISASM", {"-c", cubin});
    keep(entry.name, side + ".sass", sass);
    Assembled made{.listing = read_sass(sass),
                   .registers = number_in(log, R"(Used (\d+) registers)"),
                   .spill_bytes = number_in(log, R"((\d+) bytes spill stores)"),
                   .local_bytes = number_in(log, R"((\d+) bytes stack frame)")};
    if (made.registers == 0) throw std::runtime_error("ptxas gave no count of registers: " + log);
    made.occupancy = occupancy(launched.group_size, made.registers,
                               launched.shared_bytes + number_in(log, R"((\d+) bytes smem)"));
    made.threads = launched.groups * launched.group_size;
    if (side.starts_with("lathe")) open_gate(made.listing);
    made.hot = hot_path(made.listing, entry.work);
    made.in_flight = loads_in_flight(made.hot);
    keep(entry.name, side + ".sass.hot", made.hot.text());
    if (made.hot.crosses_loop) remark(fmt::format("{}: an inner loop counts once.", side));
    return made;
}

Assembled assemble_launch(const Entry& entry, const Race& race, const std::string& side,
                          const char* specialise) {
    const test::TemporaryFile dump;
    const test::Setting dumping("LATHE_DUMP", dump.folder());
    const test::Setting specialising("LATHE_SPECIALISE", specialise);
    const std::function<void()> launch = race.trace({});
    launch();
    launch();
    const auto& [ptx, groups, size, shared_bytes] = last_launch();
    for (const std::string& path : files_ending(dump.folder(), ".ll"))
        keep(entry.name, side + ".ll", test::read_file(path));
    keep(entry.name, side + ".grid",
         fmt::format("{} groups of {}\n", fmt::join(groups, " x "), fmt::join(size, " x ")));
    return assemble(entry, side,
                    {*ptx, 1.0 * groups[0] * groups[1] * groups[2],
                     static_cast<int>(size[0] * size[1] * size[2]), static_cast<int>(shared_bytes)});
}

/// Without loops, a path's work times the threads is the launch's work, which is the same on both sides but
/// for the idle threads of the last groups. If it is not, the wrong path was counted, or the unit does not
/// suit the kernel.
void check_same_work(const Assembled& ours, const Assembled& theirs) {
    if (ours.hot.is_loop || theirs.hot.is_loop || ours.hot.crosses_loop || theirs.hot.crosses_loop) return;
    const double share = (ours.hot.work * ours.threads) / (theirs.hot.work * theirs.threads);
    if (share < 0.8 || share > 1.25)
        remark(fmt::format("SUSPECT: the hot path holds {:.2f} times the work of the twin.", share));
}

Figures compare(const Entry& entry) {
    const Race race = entry.prepare(entry.sizes.back());
    const auto [x, y, z] = race.twin.groups_of();
    const auto groups =
        static_cast<double>(race.twin.group_count(0) * race.twin.group_count(1) * race.twin.group_count(2));
    const Assembled theirs = assemble(
        entry, "nvrtc",
        {nvrtc_compile(race.twin.with_constant_sizes(), "compute_90"), groups, static_cast<int>(x * y * z)});
    const Assembled ours = assemble_launch(entry, race, "lathe", "0");
    const Assembled sized = assemble_launch(entry, race, "lathe-now", "now");
    check_same_work(ours, theirs);
    check_same_work(sized, theirs);
    if (ours.hot.is_loop != theirs.hot.is_loop)
        remark(fmt::format("Only {} has a loop, whose set-up is left out.",
                           ours.hot.is_loop ? "Lathe" : "NVRTC"));
    return {{"hot path", ours.hot.length_for(theirs.hot)},
            {"NV's", 1.0 * theirs.hot.length},
            {"length ×", ours.hot.length_for(theirs.hot) / theirs.hot.length, Better::less},
            {"sizes compiled in ×", sized.hot.length_for(theirs.hot) / theirs.hot.length, Better::less},
            {"loads in flight", 1.0 * ours.in_flight.loads},
            {"NV's loads", 1.0 * theirs.in_flight.loads},
            {"bytes in flight", 1.0 * ours.in_flight.bytes},
            {"NV's bytes", 1.0 * theirs.in_flight.bytes},
            {"registers", 1.0 * ours.registers},
            {"NV's registers", 1.0 * theirs.registers},
            {"spill bytes", 1.0 * ours.spill_bytes},
            {"NV's spills", 1.0 * theirs.spill_bytes},
            {"local bytes", 1.0 * ours.local_bytes},
            {"NV's local", 1.0 * theirs.local_bytes},
            {"occupancy, %", 1.0 * ours.occupancy},
            {"NV's %", 1.0 * theirs.occupancy}};
}

} // namespace

void add_sass_rows(bool held_out) {
    for (const Entry& entry : held_out ? held_out_kernels() : tuned_kernels())
        add_row(held_out ? "Held out, sm_90" : "SASS", entry.name, [=] { return compare(entry); });
}

} // namespace lathe::bench
