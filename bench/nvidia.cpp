// What needs NVIDIA's compilers but no GPU. It runs on the driver in null_driver.cpp, which does nothing.
#include "entries.hpp"
#include "listings/files.hpp"
#include "null_driver/last_launch.hpp"
#include "peers/library.hpp"
#include "report.hpp"
#include "support/process.hpp"

#include <fmt/format.h>

#include <thread>

namespace lathe::bench {
namespace {

double cached_microseconds(const std::string& name) {
    const test::TemporaryFile folder;
    double best = INFINITY;
    for (int run = 0; run < 4; ++run) {
        const double time =
            std::stod(test::run_program({"env", "LATHE_CACHE=1", "LATHE_CACHE_DIR=" + folder.folder(),
                                         std::filesystem::read_symlink("/proc/self/exe"), "--cached", name})
                          .output);
        if (run > 0) best = std::min(best, time);
    }
    return best;
}

Figures compile_times(const Entry& entry) {
    const Race race = entry.prepare(entry.sizes.front());
    const std::function<void()> launch = race.trace({});
    launch();
    const test::TemporaryFile ours(*last_launch().ptx);
    const test::TemporaryFile theirs(nvrtc_compile(race.twin, "compute_90"));
    const auto assemble = [](const test::TemporaryFile& ptx) {
        run_judge("PTXAS", {"-arch=sm_90a", ptx.path(), "-o", ptx.path() + ".cubin"});
    };
    const std::vector<double> times = best_microseconds({
        [&] { race.trace({})(); },
        [&] { nvrtc_compile(race.twin, "compute_90"); },
        [&] { nvrtc_compile(race.twin, "sm_90"); },
        [&] { assemble(ours); },
        [&] { assemble(theirs); },
    });
    const double to_ptx = times[0];
    const double their_ptx = times[1];
    const double their_cubin = times[2];
    // A driver assembles a whole program in its own process, as NVRTC does. NVIDIA's library for PTX,
    // nvJitLink, makes only relocatable code, and ptxas pays to start as a program. So Lathe's time is taken
    // to be NVRTC's own, plus whatever longer ptxas takes over Lathe's PTX than over NVRTC's.
    const double assembly = (their_cubin - their_ptx) + (times[3] - times[4]);
    const double cached = cached_microseconds(entry.name);
    return {{"to PTX, ms", to_ptx / 1000},
            {"to PTX ×", their_ptx / to_ptx},
            {"assembly, ms", assembly / 1000},
            {"NVRTC's assembly, ms", (their_cubin - their_ptx) / 1000},
            {"to cubin ×", their_cubin / (to_ptx + assembly)},
            {"from the cache, ms", cached / 1000},
            {"from the cache ×", their_cubin / cached}};
}

/// The host's time for `launch`, less that of the driver's own call.
Figures launch_cost(const std::function<void()>& launch) {
    using Launch = int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void*,
                       void**, void**);
    const auto bare = reinterpret_cast<Launch*>(find_function("libcuda.so.1", "cuLaunchKernel"));
    const std::vector<double> times =
        best_microseconds({launch, [&] { bare(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr); }});
    return {{"ns over the bare call", 1000 * (times[0] - times[1])}};
}

Figures steady_launch(const Entry& entry) {
    const std::function<void()> launch = entry.prepare(entry.sizes.front()).trace({});
    // The kernel turns hot, and its second compilation ends, before the timing starts.
    for (int count = 0; count < 100; ++count) launch();
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    return launch_cost(launch);
}

/// Each launch has another range and other extents, so nothing that was worked out for the last one holds.
Figures changing_launch() {
    const Kernel stencil{"stencil", [](Span<float> out, Span<const float> in) {
        const auto i = global_id();
        out[i] = in[i] + in[i + 1] + in[i + 2];
    }};
    constexpr int sizes = 1000;
    auto out = zeros<float>(4096 + sizes);
    auto in = zeros<float>(4096 + sizes + 2);
    std::vector<std::pair<BufferView<float>, BufferView<float>>> views;
    views.reserve(sizes);
    for (int n = 4096; n < 4096 + sizes; ++n) views.emplace_back(out.subspan(0, n), in.subspan(0, n + 2));
    std::size_t turn = 0;
    const auto launch = [&] {
        auto& [to, from] = views[turn++ % sizes];
        device().launch(stencil, Range{to.size()}, to, from);
    };
    for (int i = 0; i < sizes; ++i) launch();
    return launch_cost(launch);
}

} // namespace

int time_cached_launch(const std::string& kernel) {
    const Entries all = suite();
    const Entry& entry = *std::ranges::find(all, kernel, &Entry::name);
    const Race race = entry.prepare(entry.sizes.front());
    fmt::print("{}\n", microseconds([&] { race.trace({})(); }));
    return 0;
}

void add_nvidia_rows() {
    for (const Entry& entry : suite())
        add_row("Against NVRTC", entry.name, [=] { return compile_times(entry); });
    for (const Entry& entry : suite())
        if (entry.name == "saxpy" || entry.name == "3-D stencil" || entry.name == "blur")
            add_row("GPU launch", entry.name, [=] { return steady_launch(entry); });
    add_row("GPU launch", "sizes that change at every launch", changing_launch);
    add_row("GPU graph", "100 launches", [] { return graph_replay(256); });
}

} // namespace lathe::bench
