// The benchmarks, on the default device. They take Google Benchmark's options.
#include "race.hpp"
#include "report.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>

const lathe::Device& lathe::bench::device() {
    static const Device chosen = default_device();
    return chosen;
}

bool lathe::bench::device_runs_kernels() {
    return device().info().name != "null driver" && !std::getenv("ProductFamilyOverride");
}

int main(int argc, char** argv) try {
    using namespace lathe::bench;
    if (argc == 2 && argv[1] == std::string_view("--device"))
        return std::puts(device().info().id.c_str()) < 0;
    if (argc == 3 && argv[1] == std::string_view("--cached")) return time_cached_launch(argv[2]);
    benchmark::Initialize(&argc, argv);
    if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 2;
    setenv("LATHE_CACHE", "0", 1);
    const lathe::DeviceInfo& info = device().info();
    fmt::print("{}: {}, {} units, {}. A peer's column is its time divided by Lathe's.\n", info.id, info.name,
               info.units, info.driver);
    std::fflush(stdout);
    // The scoreboard runs this once for each device, and says which set of kernels it wants.
    const char* set = std::getenv("LATHE_SCOREBOARD");
    const bool held_out = set && set == std::string_view("held out");
    if (info.name == "null driver") {
        if (set) add_sass_rows(held_out);
        if (!held_out) add_nvidia_rows();
        if (!set) add_triton_row();
    } else if (const char* family = std::getenv("ProductFamilyOverride"); set && family) {
        add_intel_rows(family, held_out);
    } else if (set) {
        add_opencl_rows(held_out);
    } else {
        add_algorithm_rows();
        add_product_rows();
        add_view_rows();
        add_adjoint_rows();
        if (info.is_gpu) add_gpu_rows();
        add_throughput_rows();
        add_latency_rows();
        add_runtime_rows();
    }
    const int status = run_rows() ? 0 : 1;
    // With no hardware, the wait that closes a device would report whatever garbage it read.
    if (!device_runs_kernels()) std::_Exit(status);
    return status;
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
