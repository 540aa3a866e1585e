// Measurements under Google Benchmark, printed as tables of ratios.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace lathe::bench {

enum class Better : std::uint8_t { more, less };

/// A column whose name ends in "×" holds ratios, and gets a geometric mean and a worst.
struct Figure {
    std::string column;
    double value;
    Better better = Better::more;
};

using Figures = std::vector<Figure>;

/// Registers the benchmark "table/row". `subset` names another mean that the row counts towards.
void add_row(const std::string& table, const std::string& row, const std::function<Figures()>& measure,
             const std::string& subset = "");

/// Adds words to the end of the row that is being measured.
void remark(const std::string& words);

/// Runs one peer's part of a row. If that is `Skipped`, the row says so and goes on.
void with_peer(const std::string& peer, const std::function<void()>& part);

/// Runs the rows that the command line chose. False if any failed, or if it chose none.
bool run_rows();

template <std::invocable F>
double microseconds(F&& action) {
    const auto start = std::chrono::steady_clock::now();
    action();
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
}

/// Each side's best mean over several rounds. The sides take turns, so that a busy machine slows them all.
std::vector<double> best_microseconds(const std::vector<std::function<void()>>& sides);

/// Throws unless each result is within `tolerance` of the peer's. That is relative to the result, or to the
/// mean magnitude if the result is smaller, as it is where terms cancel. A share `unstable` may differ, but
/// never the last result, which any wrong tail includes.
void require_agreement(const std::string& peer, const std::vector<double>& ours,
                       const std::vector<double>& theirs, double tolerance, double unstable = 0);

/// The scoreboard's tables are of the kernels that the compiler is tuned against, or of those held out.
void add_sass_rows(bool held_out);
void add_intel_rows(const std::string& family, bool held_out);
void add_opencl_rows(bool held_out);

void add_throughput_rows();
void add_gpu_rows();
void add_latency_rows();
void add_nvidia_rows();
void add_algorithm_rows();
void add_product_rows();
void add_triton_row();
void add_adjoint_rows();
void add_view_rows();
void add_runtime_rows();

/// Of 100 launches over `n` elements, one of which takes a new value each time.
Figures graph_replay(int n);

/// For the row that times the cache in a new process.
int time_cached_launch(const std::string& kernel);

} // namespace lathe::bench
