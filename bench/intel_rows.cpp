// Lathe's code for an Intel GPU beside that of OpenCL C. It runs on Intel's own driver, with no hardware.
//
// Lathe's side is what that driver compiles for a launch at the kernel's largest size, with checks on and
// with Lathe's own build flags. The twin goes through ocloc, which holds the same compiler. It gets correctly
// rounded division and square roots, as Lathe asks for, but keeps the cheaper addressing of buffers under 4
// GiB. Work is summed over lanes, so a narrower SIMD width shows in the hot path's length too.
#include "entries.hpp"
#include "listings/files.hpp"
#include "listings/hot_path.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <fmt/format.h>

namespace lathe::bench {
namespace {

struct Compiled {
    Listing listing;
    HotPath hot; ///< It points into `listing`.
    int lanes;
    int instructions = 0;
    int spill_bytes;
};

/// The compiler tries again after a spill, and the driver compiles kernels of its own, for copies. Each
/// attempt is dumped, so this finds the kernel whose bytes went into a program.
std::string chosen_listing(const std::string& folder) {
    std::string programs;
    for (const std::string& path : files_ending(folder, ".progbin")) programs += test::read_file(path);
    for (const std::string& path : files_ending(folder, ".asm")) {
        const std::string isa = test::read_file(path);
        if (!isa.starts_with("//.kernel lathe_k\n") && !isa.starts_with("//.kernel k\n")) continue;
        const std::string bytes = test::read_file(std::filesystem::path(path).replace_extension("dat"));
        if (!bytes.empty() && programs.find(bytes) != std::string::npos) return path;
    }
    throw std::runtime_error("Intel's compiler dumped no code");
}

Compiled read_dump(const Entry& entry, const std::string& side, const std::string& folder) {
    const std::string path = chosen_listing(folder);
    const std::string isa = test::read_file(path);
    keep(entry.name, side + ".asm", isa);
    Compiled made{.lanes = number_in(path, R"(_simd(\d+)_)"),
                  .spill_bytes = number_in(isa, R"(//\.spill size (\d+))")};
    made.listing = read_intel_isa(isa, made.lanes);
    for (const Instruction& instruction : made.listing) made.instructions += instruction.cost;
    if (side.starts_with("lathe")) open_gate(made.listing);
    made.hot = hot_path(made.listing, entry.work);
    keep(entry.name, side + ".asm.hot", made.hot.text());
    if (made.hot.crosses_loop) remark(fmt::format("{}: an inner loop counts once.", side));
    return made;
}

/// The driver's compiler reads the name of its folder once, so every row shares one.
Compiled compile_launch(const Entry& entry, const Race& race, const std::string& family) {
    const char* folder = std::getenv("IGC_DumpToCustomDir");
    if (!folder) throw std::runtime_error("IGC_DumpToCustomDir is not set; run scripts/scoreboard");
    for (const char* ending : {".asm", ".progbin"})
        for (const std::string& path : files_ending(folder, ending)) std::filesystem::remove(path);
    const test::TemporaryFile dump;
    const test::Setting dumping("LATHE_DUMP", dump.folder());
    const test::Setting specialising("LATHE_SPECIALISE", "0");
    race.trace({})();
    for (const std::string ending : {".ll", ".spv"})
        for (const std::string& path : files_ending(dump.folder(), ending))
            keep(entry.name, fmt::format("lathe-{}{}", family, ending), test::read_file(path));
    return read_dump(entry, "lathe-" + family, folder);
}

Compiled compile_twin(const Entry& entry, const Race& race, const std::string& family) {
    const test::TemporaryFile source(opencl_source(race.twin.with_constant_sizes()));
    const test::Setting dumping("IGC_DumpToCustomDir", source.folder());
    run_judge("OCLOC",
              {"compile", "-q", "-file", source.path(), "-device", family, "-out_dir", source.folder(),
               "-options", "-cl-fp32-correctly-rounded-divide-sqrt " + race.twin.options});
    return read_dump(entry, "opencl-" + family, source.folder());
}

Figures compare(const Entry& entry, const std::string& family) {
    const Race race = entry.prepare(entry.sizes.back());
    const Compiled ours = compile_launch(entry, race, family);
    const Compiled theirs = compile_twin(entry, race, family);
    if (ours.hot.is_loop != theirs.hot.is_loop)
        remark(fmt::format("Only {} has a loop, whose set-up is left out.",
                           ours.hot.is_loop ? "Lathe" : "OpenCL C"));
    return {{"SIMD", 1.0 * ours.lanes},
            {"CL's SIMD", 1.0 * theirs.lanes},
            {"hot path", ours.hot.length_for(theirs.hot)},
            {"CL's", 1.0 * theirs.hot.length},
            {"length ×", ours.hot.length_for(theirs.hot) / theirs.hot.length, Better::less},
            {"whole kernel", 1.0 * ours.instructions},
            {"CL's whole", 1.0 * theirs.instructions},
            {"whole ×", 1.0 * ours.instructions / theirs.instructions, Better::less},
            {"spill bytes", 1.0 * ours.spill_bytes},
            {"CL's spills", 1.0 * theirs.spill_bytes}};
}

} // namespace

void add_intel_rows(const std::string& family, bool held_out) {
    for (const Entry& entry : held_out ? held_out_kernels() : tuned_kernels())
        add_row((held_out ? "Held out, " : "Intel ") + family, entry.name,
                [=] { return compare(entry, family); });
}

} // namespace lathe::bench
