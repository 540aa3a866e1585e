// Collects each row's figures, and prints each table when it is complete.
#include "report.hpp"

#include "skipped.hpp"

#include <benchmark/benchmark.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <map>
#include <mutex>
#include <numeric>
#include <semaphore.h>
#include <thread>
#include <utility>

namespace lathe::bench {
namespace {

struct Row {
    std::string table, name, subset;
    Figures figures;
    std::string remarks;
};

std::mutex finished_mutex;
std::vector<Row> finished;
std::string remarks;
bool all_right = true;

std::string cell(const Figure& figure) {
    const double value = figure.value;
    const bool is_count = value == std::round(value) && !figure.column.ends_with("×");
    return fmt::format("{:.{}f}", value, is_count || value >= 100 ? 0 : value < 10 ? 2 : 1);
}

/// Appends the geometric mean of each column of ratios, in all and by subset, and then its worst.
void add_summaries() {
    std::map<std::string, std::map<std::string, std::vector<double>>> logarithms;
    Row worst{.name = "**worst**"};
    for (const Row& row : finished)
        for (const Figure& figure : row.figures) {
            if (!figure.column.ends_with("×")) continue;
            logarithms[""][figure.column].push_back(std::log(figure.value));
            if (!row.subset.empty()) logarithms[row.subset][figure.column].push_back(std::log(figure.value));
            const auto known = std::ranges::find(worst.figures, figure.column, &Figure::column);
            if (known == worst.figures.end())
                worst.figures.push_back(figure);
            else if ((figure.value < known->value) == (figure.better == Better::more))
                *known = figure;
        }
    for (const auto& [subset, by_column] : logarithms) {
        Row& mean =
            finished.emplace_back(Row{.name = "**geometric mean**" + (subset.empty() ? "" : ", " + subset)});
        for (const auto& [column, values] : by_column)
            mean.figures.emplace_back(column, std::exp(std::accumulate(values.begin(), values.end(), 0.0) /
                                                       static_cast<double>(values.size())));
    }
    if (!worst.figures.empty()) finished.push_back(worst);
}

void print_table() {
    if (finished.empty()) return;
    std::vector<std::string> columns;
    for (const Row& row : finished)
        for (const Figure& figure : row.figures)
            if (std::ranges::find(columns, figure.column) == columns.end()) columns.push_back(figure.column);
    if (finished.size() > 1) add_summaries();
    fmt::print("\n| {} | {} |\n|---|", finished.front().table, fmt::join(columns, " | "));
    for (std::size_t i = 0; i < columns.size(); ++i) fmt::print("--:|");
    for (const Row& row : finished) {
        fmt::print("\n| {} |", row.name);
        for (const std::string& column : columns) {
            const auto found = std::ranges::find(row.figures, column, &Figure::column);
            fmt::print(" {} |", found == row.figures.end() ? "" : cell(*found));
        }
        fmt::print("{}", row.remarks);
    }
    fmt::print("\n");
    std::fflush(stdout);
    finished.clear();
}

/// At a time limit, the rows that are finished still get printed, even if the present one hangs. A signal
/// handler may not print, so it wakes a thread.
void print_when_stopped() {
    static sem_t stopped;
    sem_init(&stopped, 0, 0);
    std::thread([] {
        while (sem_wait(&stopped) != 0) {
        }
        finished_mutex.lock();
        print_table();
        std::_Exit(128 + SIGTERM);
    }).detach();
    std::signal(SIGTERM, [](int) { sem_post(&stopped); });
}

/// Google Benchmark's own table has no room for ratios. Its --benchmark_out file still gets every figure.
class Silent final : public benchmark::BenchmarkReporter {
    bool ReportContext(const Context&) override { return true; }
    void ReportRuns(const std::vector<Run>&) override {}
};

} // namespace

void add_row(const std::string& table, const std::string& name, const std::function<Figures()>& measure,
             const std::string& subset) {
    benchmark::RegisterBenchmark((table + '/' + name).c_str(), [=](benchmark::State& state) {
        if (const std::lock_guard guard(finished_mutex); !finished.empty() && finished.back().table != table)
            print_table();
        Row row{table, name, subset};
        for ([[maybe_unused]] auto once : state) {
            try {
                row.figures = measure();
            } catch (const Skipped& why) {
                remark(fmt::format("Skipped: {}.", why.what()));
            } catch (const std::exception& error) {
                all_right = false;
                remark(fmt::format("FAILED: {}", error.what()));
            }
        }
        row.remarks = std::exchange(remarks, {});
        for (const Figure& figure : row.figures) state.counters[figure.column] = figure.value;
        const std::lock_guard guard(finished_mutex);
        finished.push_back(std::move(row));
    })->Iterations(1);
}

void remark(const std::string& words) { remarks += ' ' + words; }

void with_peer(const std::string& peer, const std::function<void()>& part) try {
    part();
} catch (const Skipped& why) {
    remark(fmt::format("{} skipped: {}.", peer, why.what()));
}

void require_agreement(const std::string& peer, const std::vector<double>& ours,
                       const std::vector<double>& theirs, double tolerance, double unstable) {
    const auto count = static_cast<double>(theirs.size());
    double mean = 0;
    for (const double value : theirs) mean += std::abs(value) / count;
    if (ours.size() != theirs.size() || mean == 0 || !std::isfinite(mean))
        throw std::runtime_error(fmt::format("{}'s results are missing, all zero, or not finite", peer));
    std::size_t wrong = 0;
    std::size_t last = 0;
    for (std::size_t i = 0; i < ours.size(); ++i) {
        if (std::abs(ours[i] - theirs[i]) <= tolerance * std::max(std::abs(theirs[i]), mean)) continue;
        ++wrong;
        last = i;
    }
    const bool has_wrong_tail = wrong > 0 && last + 1 == ours.size();
    if (has_wrong_tail || static_cast<double>(wrong) > unstable * count)
        throw std::runtime_error(fmt::format("{} of {} results differ; the last, at {}, is {} and {}'s is {}",
                                             wrong, ours.size(), last, ours[last], peer, theirs[last]));
}

bool run_rows() {
    static std::once_flag watching;
    std::call_once(watching, print_when_stopped);
    all_right = true;
    Silent reporter;
    const std::size_t chosen = benchmark::RunSpecifiedBenchmarks(&reporter);
    const std::lock_guard guard(finished_mutex);
    print_table();
    return all_right && chosen > 0;
}

std::vector<double> best_microseconds(const std::vector<std::function<void()>>& sides) {
    constexpr int rounds = 5;
    constexpr double round_microseconds = 10'000;
    constexpr double enough_microseconds = 300'000;
    std::vector<double> best(sides.size(), INFINITY);
    std::vector<double> spent(sides.size());
    for (int round = 0; round < rounds; ++round)
        for (std::size_t side = 0; side < sides.size(); ++side) {
            if (spent[side] > enough_microseconds) continue;
            // The last side's threads spin for a while.
            std::this_thread::sleep_for(std::chrono::milliseconds(8));
            double total = microseconds(sides[side]);
            int batch = 1;
            if (total < round_microseconds) {
                batch = static_cast<int>(round_microseconds / microseconds(sides[side])) + 1;
                total = microseconds([&] {
                    for (int i = 0; i < batch; ++i) sides[side]();
                });
            }
            spent[side] += total;
            best[side] = std::min(best[side], total / batch);
        }
    return best;
}

} // namespace lathe::bench
