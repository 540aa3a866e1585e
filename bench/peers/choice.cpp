// Which peers stand beside the default device.
#include "peers/choice.hpp"

#include "report.hpp"

namespace lathe::bench {
namespace {

using Maker = std::function<std::unique_ptr<Twin>(const TwinJob&)>;

double best_of_a_few(Twin& twin) {
    double best = INFINITY;
    for (int run = 0; run < 6; ++run) {
        best = std::min(best, microseconds([&] { twin.run_and_wait(); }));
        if (run > 0 && best > 20'000) break;
    }
    return best;
}

/// In the fastest style that the runtime takes, as a careful user would find it.
std::unique_ptr<Twin> faster_opencl_twin(const TwinJob& job, const char* platform) {
    using enum Style::Edge;
    Style fastest;
    double best = INFINITY;
    for (const Style::Edge edge : {guarded, runtime, ragged})
        for (const char* id_type : {"int", "long"}) {
            if (!job.is_portable() || (edge == runtime && job.group_size[0] != 0) ||
                (edge == ragged && job.is_whole()))
                continue;
            try {
                const double time = best_of_a_few(*opencl_twin(job, device(), platform, {edge, id_type}));
                if (time < best) fastest = {edge, id_type};
                best = std::min(best, time);
            } catch (const std::runtime_error&) { // NOLINT(bugprone-empty-catch): if no style runs, the last
                                                  // line throws
            }
        }
    return opencl_twin(job, device(), platform, fastest);
}

/// Each compiler leaves loops scalar that the other vectorises.
std::unique_ptr<Twin> faster_openmp_twin(const TwinJob& job) {
    // A new twin has arguments that no trial has changed.
    const double by_gcc = best_of_a_few(*openmp_twin(job, "g++"));
    return openmp_twin(job, by_gcc < best_of_a_few(*openmp_twin(job, "clang++-22")) ? "g++" : "clang++-22");
}

/// Each GPU stands beside its vendor's own language. There the plain style serves, and saves time.
std::vector<std::pair<std::string, Maker>> makers(bool all) {
    const auto opencl = [](const char* platform) {
        return [=](const TwinJob& job) { return faster_opencl_twin(job, platform); };
    };
    if (device().info().id == "cuda:0") return {{"CUDA C++", cuda_twin}};
    if (device().info().is_gpu)
        return {{"OpenCL", [](const TwinJob& job) { return opencl_twin(job, device(), ""); }}};
    if (!all || std::getenv("LATHE_BENCH_QUICK")) return {{"Intel", opencl("Intel")}};
    return {{"Intel", opencl("Intel")}, {"PoCL", opencl("Portable")}, {"OpenMP", faster_openmp_twin}};
}

} // namespace

std::vector<Peer> agreeing_peers(const Race& race, bool all) {
    const std::vector<double> ours = race.results();
    std::vector<Peer> peers;
    for (const auto& [name, make] : makers(all))
        with_peer(name, [&] {
            std::unique_ptr<Twin> twin = make(race.twin);
            twin->run_and_wait();
            require_agreement(name, ours, race.results_of(*twin), race.tolerance, race.unstable);
            peers.push_back({name, std::move(twin)});
        });
    return peers;
}

void require_ability(Need need) {
    if (need == Need::fp16 && !device().info().fp16) throw Skipped("the device lacks Half");
    if (need == Need::fp64 && !device().info().fp64) throw Skipped("the device lacks double");
    if (need == Need::subgroups && !device().info().subgroups) throw Skipped("the device lacks subgroups");
}

} // namespace lathe::bench
