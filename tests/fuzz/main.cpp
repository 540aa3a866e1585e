// lathe-fuzz FIRST_SEED COUNT: compares random kernels on the default device with plain C++.
//   A kernel that crashes, or takes over LATHE_FUZZ_SECONDS (60), is named, and the run goes on.
// lathe-fuzz FIRST_SEED COUNT indices: the same, with kernels whose indices lie at the edge of what can be
// proved. lathe-fuzz SEED shrink: cuts a wrong kernel down, and leaves its code in the folder "shrunk".
#include "fuzz/indices/program.hpp"
#include "fuzz/program.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <functional>
#include <sstream>

namespace {

using namespace lathe;

/// Empty if the two agree.
std::string disagreement(const fuzz::Program& program, const Device& device, int& faults) try {
    const fuzz::Outcome want = fuzz::run_in_plain_cpp(program);
    const fuzz::Outcome got = fuzz::run_on_device(program, device);
    faults += want.faulted;
    if (got == want) return {};
    if (got.faulted != want.faulted)
        return got.faulted ? "a check failed that should hold" : "a check held that should fail";
    if (got.hashes == want.hashes) return got.bins == want.bins ? "the pipes differ" : "the bins differ";
    const auto [ours, theirs] = std::ranges::mismatch(got.hashes, want.hashes);
    return (std::ostringstream() << "work-item " << ours - got.hashes.begin() << " of " << got.hashes.size()
                                 << " gives " << std::hex << *ours << ", not " << *theirs)
        .str();
} catch (const Error& error) {
    return error.what();
}

/// Drops each statement, and each outer operation, that the disagreement does not need.
void shrink(std::vector<fuzz::Statement>& block, const std::function<bool()>& still_wrong) {
    for (std::size_t i = block.size(); i-- > 0;) {
        const std::vector<fuzz::Statement> whole = block;
        block.erase(block.begin() + static_cast<std::ptrdiff_t>(i));
        if (still_wrong()) continue;
        block = whole;
        shrink(block[i].body, still_wrong);
        shrink(block[i].otherwise, still_wrong);
        if (block[i].action != fuzz::Do::assign && block[i].action != fuzz::Do::emit) continue;
        fuzz::Expression& value = block[i].operands[0];
        for (std::size_t n = 0; n < value.operands.size();) {
            const fuzz::Expression outer = value;
            value = outer.operands[n];
            if (still_wrong()) {
                n = 0;
            } else {
                value = outer;
                ++n;
            }
        }
    }
}

fuzz::Abilities abilities_of(const Device& device) {
    return {device.info().fp64, device.info().fp16, device.info().subgroups};
}

/// Gives its result as an exit status, or else -1, so that a driver may crash or hang in it.
int in_child(const std::function<int()>& work) {
    constexpr unsigned seconds = 10;
    const pid_t child = fork();
    if (child == 0) {
        alarm(seconds);
        _exit(work());
    }
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

int shrink_seed(unsigned long long seed) {
    const int bits = in_child([] {
        const auto [fp64, fp16, subgroups] = abilities_of(default_device());
        return fp64 + 2 * fp16 + 4 * subgroups;
    });
    fuzz::Program program = fuzz::generate(seed, {(bits & 1) != 0, (bits & 2) != 0, (bits & 4) != 0});
    int faults = 0;
    const auto is_right = [&] { return disagreement(program, default_device(), faults).empty(); };
    for (int pass = 0; pass < 2; ++pass) shrink(program.body, [&] { return in_child(is_right) != 1; });
    setenv("LATHE_DUMP", "shrunk", 1);
    return in_child([&] {
        return std::fprintf(stderr, "%s\n", disagreement(program, default_device(), faults).c_str()) < 0;
    });
}

/// In memory that a worker shares with the process that watches it, so that it outlives a crash.
struct Progress {
    bool of_indices;
    unsigned long long seed; ///< The one that is running, or else the next.
    bool running = false;
    int wrong = 0;
    fuzz::indices::Tally tally;
    char device[64] = {};
};

/// SIGALRM ends the process after so long. Zero cancels that.
void set_time_limit(double seconds) {
    const auto microseconds = static_cast<long>(std::ceil(1e6 * seconds));
    const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
}

/// Runs seeds up to `end`. It stops after a wrong one, which may have left the device unusable.
void run_seeds(Progress& progress, unsigned long long end, double seconds) {
    const Device device = default_device();
    const fuzz::Abilities abilities = abilities_of(device);
    std::snprintf(progress.device, sizeof progress.device, "%s", device.info().id.c_str());
    std::string problem;
    while (progress.seed < end && problem.empty()) {
        std::fprintf(stderr, "\r%llu ", progress.seed);
        progress.running = true;
        set_time_limit(seconds);
        problem = progress.of_indices ? fuzz::indices::disagreement(progress.seed, device, progress.tally)
                                      : disagreement(fuzz::generate(progress.seed, abilities), device,
                                                     progress.tally.failures);
        set_time_limit(0);
        progress.running = false;
        ++progress.seed;
    }
    if (problem.empty()) return;
    std::fprintf(stderr, "is wrong: %s\n", problem.c_str());
    ++progress.wrong;
}

/// Only workers open the device. When one dies in a kernel, the next starts from the seed after it.
int watch_seeds(unsigned long long first, unsigned long long count, bool of_indices) {
    const char* limit = std::getenv("LATHE_FUZZ_SECONDS");
    const double seconds = limit ? std::stod(limit) : 60;
    void* shared = mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED) throw std::bad_alloc();
    Progress& progress = *new (shared) Progress{of_indices, first};
    while (progress.seed < first + count) {
        const pid_t worker = fork();
        if (worker == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            run_seeds(progress, first + count, seconds);
            return 0;
        }
        int status = 0;
        if (worker < 0 || waitpid(worker, &status, 0) != worker)
            throw std::runtime_error("cannot start a worker");
        if (status == 0 && !progress.running) continue;
        const std::string how = WIFSIGNALED(status) ? "signal " + std::to_string(WTERMSIG(status))
                                                    : "status " + std::to_string(WEXITSTATUS(status));
        if (!progress.running) throw std::runtime_error("a worker ended outside any kernel, with " + how);
        if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM)
            std::fprintf(stderr, "\r%llu did not end in %g s\n", progress.seed, seconds);
        else
            std::fprintf(stderr, "\r%llu crashed, with %s\n", progress.seed, how.c_str());
        progress.running = false;
        ++progress.wrong;
        ++progress.seed;
    }
    std::printf("\n%s: %llu kernels, %d launches meant to fail a check, %d wrong\n", progress.device, count,
                progress.tally.failures, progress.wrong);
    if (!of_indices) return progress.wrong > 0;
    std::printf("%d kernels ran with no check at extents that only just fit\n", progress.tally.proofs);
    // With too few proofs, the run would say nothing about them.
    return progress.wrong > 0 || progress.tally.proofs < static_cast<int>(count / 10);
}

} // namespace

int main(int argc, char** argv) try {
    const bool of_indices = argc == 4 && argv[3] == std::string_view("indices");
    if (argc != 3 && !of_indices)
        throw std::invalid_argument(
            "usage: lathe-fuzz FIRST_SEED COUNT [indices], or lathe-fuzz SEED shrink");
    const unsigned long long first = std::stoull(argv[1]);
    if (argv[2] == std::string_view("shrink")) return shrink_seed(first);
    return watch_seeds(first, std::stoull(argv[2]), of_indices);
} catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 2;
}
