// What only a GPU can tell: kernels at full size by the device's own clock, and the price of a wait.
#include "entries.hpp"
#include "peers/choice.hpp"
#include "report.hpp"
#include "support/process.hpp"

namespace lathe::bench {
namespace {

/// A side's mean time over so many launches in a row.
using Timer = std::function<double(int)>;

/// One more launch goes before the first event, so that the clock starts on a device that is busy.
Timer timer_of(const std::function<void()>& launch) {
    return [=](int launches) {
        const Stream stream = Stream::default_of(device());
        launch();
        const Event start = stream.record();
        for (int i = 0; i < launches; ++i) launch();
        const Event end = stream.record();
        stream.synchronize();
        return 1e6 * end.seconds_since(start) / launches;
    };
}

/// The sides take turns, and each round lasts about 5 ms.
std::vector<double> best_on_device(const std::vector<Timer>& sides) {
    std::vector<double> best(sides.size(), INFINITY);
    for (int round = 0; round < 4; ++round)
        for (std::size_t i = 0; i < sides.size(); ++i)
            best[i] = std::min(best[i], sides[i](static_cast<int>(std::clamp(5000 / best[i], 1.0, 100.0))));
    return best;
}

/// Traces the kernel and launches it once, under a setting of LATHE_SPECIALISE that later launches get too.
Timer started(const Race& race, const Options& options, const char* specialise) {
    const test::Setting setting("LATHE_SPECIALISE", specialise);
    const std::function<void()> launch = race.trace(options);
    waited(launch)();
    return [specialise, timer = timer_of(launch)](int launches) {
        const test::Setting again("LATHE_SPECIALISE", specialise);
        return timer(launches);
    };
}

/// LATHE_BENCH_SMALL is for a stand-in, which would take hours over a GPU's sizes.
Figures at_full_size(const Entry& entry) {
    require_ability(entry.need);
    const Race race = entry.prepare(std::getenv("LATHE_BENCH_SMALL") ? entry.sizes.front() : entry.gpu_size);
    std::vector sides{started(race, {}, "0")};
    const std::vector<Peer> peers = agreeing_peers(race, false);
    sides.push_back(started(race, {.checked = false}, "0"));
    sides.push_back(started(race, {}, "now"));
    for (const Peer& peer : peers)
        sides.emplace_back([&](int launches) { return peer.twin->device_microseconds(launches); });
    const std::vector<double> times = best_on_device(sides);
    Figures figures{{"Lathe, µs", times[0]},
                    {"checks ×", times[0] / times[1], Better::less},
                    {"gain from sizes compiled in ×", times[0] / times[2]}};
    for (std::size_t i = 0; i < peers.size(); ++i) {
        figures.emplace_back(peers[i].name + " ×", times[i + 3] / times[0]);
        figures.emplace_back(peers[i].name + ", against sizes compiled in ×", times[i + 3] / times[2]);
    }
    return figures;
}

/// The twin's launch and wait are the driver's two calls, and nothing else.
Figures launch_and_wait(const Entry& entry, int size) {
    const Race race = entry.prepare(size);
    std::vector sides{waited(race.trace({}))};
    sides[0]();
    const std::vector<Peer> peers = agreeing_peers(race, false);
    for (const Peer& peer : peers) sides.emplace_back([&] { peer.twin->run_and_wait(); });
    const std::vector<double> times = best_microseconds(sides);
    if (peers.empty()) return {{"Lathe, µs", times[0]}};
    return {{"Lathe, µs", times[0]},
            {"the bare driver, µs", times[1]},
            {"the bare driver ×", times[1] / times[0]}};
}

} // namespace

void add_gpu_rows() {
    // Every index of the first is known at the launch, and those of the second depend on data.
    for (const Entry& entry : suite())
        if (entry.name == "saxpy" || entry.name == "CSR SpMV")
            add_row("Launch and wait", entry.name, [=] { return launch_and_wait(entry, 32); });
    for (const Entry& entry : tuned_kernels())
        add_row("Full size", entry.name, [=] { return at_full_size(entry); });
    for (const Entry& entry : held_out_kernels())
        add_row("Full size, held out", entry.name, [=] { return at_full_size(entry); });
}

} // namespace lathe::bench
