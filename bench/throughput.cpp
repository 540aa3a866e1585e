// A launch and a wait, beside each peer that gives the same results.
#include "entries.hpp"
#include "peers/choice.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <fmt/format.h>

namespace lathe::bench {
namespace {

/// Zero if Halide is missing, or has no such pipeline. The script checks its own results.
double halide_microseconds(const std::string& name, int size) {
    const char* python = std::getenv("LATHE_BENCH_HALIDE");
    if (!python || !on_cpu() || (name != "blur" && name != "2-D stencil")) return 0;
    const test::Outcome outcome =
        test::run_program({python, LATHE_HALIDE_SCRIPT, name, std::to_string(size)});
    if (outcome.status != 0) throw std::runtime_error(outcome.output);
    return std::stod(outcome.output);
}

Figures measure(const Entry& entry, int size, bool all_peers) {
    require_ability(entry.need);
    const Race race = entry.prepare(size);
    std::vector sides{waited(race.trace({})), waited(race.trace({.checked = false}))};
    sides[0]();
    const std::vector<Peer> peers = agreeing_peers(race, all_peers);
    for (const Peer& peer : peers) sides.emplace_back([&] { peer.twin->run_and_wait(); });
    sides[1]();
    const std::vector<double> times = best_microseconds(sides);
    Figures figures{{"Lathe, µs", times[0]}, {"checks ×", times[0] / times[1], Better::less}};
    for (std::size_t i = 0; i < peers.size(); ++i)
        figures.emplace_back(peers[i].name + " ×", times[i + 2] / times[0]);
    if (const double halide = all_peers ? halide_microseconds(entry.name, size) : 0; halide > 0)
        figures.emplace_back("Halide ×", halide / times[0]);
    return figures;
}

void add_table(const std::string& table, const Entries& entries, bool all_peers) {
    for (const Entry& entry : entries)
        for (const int size : entry.sizes)
            add_row(table, fmt::format("{}, {}", entry.name, size),
                    [=] { return measure(entry, size, all_peers); },
                    !all_peers                     ? ""
                    : entry.bound == Bound::memory ? "bound by memory"
                                                   : "not bound by memory");
}

} // namespace

void add_throughput_rows() {
    add_table("Suite", suite(), true);
    add_table("Other shapes", unseen_kernels(), false);
    add_table("Constant sizes", constant_kernels(), false);
    add_table("Applications", applications(), false);
    add_table("Features", features(), false);
}

void add_opencl_rows(bool held_out) {
    for (const Entry& entry : held_out ? held_out_kernels() : tuned_kernels())
        add_row(held_out ? "Held out, timed" : "SPIR-V on a CPU", entry.name,
                [=] { return measure(entry, entry.sizes.back(), false); });
}

} // namespace lathe::bench
