// The time to a first result, the cost of a tiny launch, and how compiling scales.
#include "entries.hpp"
#include "report.hpp"

#include <atomic>
#include <numeric>

namespace {

std::atomic<std::size_t> allocations = 0;

} // namespace

[[gnu::noinline]] void* operator new(std::size_t bytes) {
    allocations.fetch_add(1, std::memory_order_relaxed);
    if (void* memory = std::malloc(std::max<std::size_t>(bytes, 1))) return memory;
    throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t) noexcept { std::free(memory); }

namespace lathe::bench {
namespace {

/// Lathe's time, and then that of Intel's runtime if it is there.
Figures beside_intel(const char* unit, double scale, const std::function<void()>& ours,
                     const std::function<void()>& theirs) {
    std::vector sides{ours};
    if (on_cpu())
        with_peer("Intel", [&] {
            theirs();
            sides.push_back(theirs);
        });
    const std::vector<double> times = best_microseconds(sides);
    Figures figures{{std::string("Lathe, ") + unit, times[0] * scale}};
    if (times.size() > 1) figures.emplace_back("Intel ×", times[1] / times[0]);
    return figures;
}

Figures first_result(const Entry& entry) {
    const Race race = entry.prepare(entry.sizes.front());
    return beside_intel("ms", 1e-3, waited([&] { race.trace({})(); }),
                        [&] { opencl_twin(race.twin, device(), "Intel")->run_and_wait(); });
}

Figures tiny_launch() {
    const Race race = streaming_kernels().front().prepare(1);
    const std::function<void()> launch = race.trace({});
    std::unique_ptr<Twin> twin;
    Figures figures = beside_intel("µs", 1, waited(launch), [&] {
        if (!twin) twin = opencl_twin(race.twin, device(), "Intel");
        twin->run_and_wait();
    });
    launch();
    const std::size_t before = allocations;
    launch();
    const std::size_t made = allocations - before;
    figures.emplace_back("allocations", made);
    return figures;
}

/// A kernel of `steps` checked loads, branches and loops.
void compile_long_kernel(int steps) {
    const Kernel kernel{"long", [&](Span<float> a, Span<const float> b) {
        Var x = a[global_id()];
        for (int step = 1; step <= steps; ++step) {
            x = x * 0.5f + b[global_id() + step];
            if (step % 4 == 0) if_(x > static_cast<float>(step), [&] { a[global_id()] = x; });
            if (step % 16 == 0) while_([&] { return x > 2; }, [&] { x *= 0.25f; });
        }
        a[global_id()] = x;
    }};
    device().launch(kernel, Range{64}, zeros<float>(64), zeros<float>(64 + steps));
    device().synchronize();
}

Figures scaling(int steps) {
    const std::size_t start = allocations;
    compile_long_kernel(steps);
    const std::size_t middle = allocations;
    compile_long_kernel(10 * steps);
    const double growth = static_cast<double>(allocations - middle) / static_cast<double>(middle - start);
    const std::vector<double> times =
        best_microseconds({[=] { compile_long_kernel(steps); }, [=] { compile_long_kernel(10 * steps); }});
    return {{"ms", times[0] / 1000},
            {"time for ten times the length ×", times[1] / times[0], Better::less},
            {"allocations ×", growth, Better::less}};
}

using LongBody = std::function<void(Var<float>& x, Span<const float> a, int steps)>;

/// The time to trace and compile, for a kind of kernel that is hard on one of LLVM's passes.
Figures growth_of(const Target& target, int steps, const LongBody& body) {
    const auto compile_steps = [&](int count) {
        const Kernel kernel{"long", [&](Span<const float> a, Span<float> out) {
            Var x = a[global_id()];
            body(x, a, count);
            out[global_id()] = x;
        }};
        static_cast<void>(compile(kernel, target));
    };
    const std::vector<double> times =
        best_microseconds({[&] { compile_steps(steps); }, [&] { compile_steps(10 * steps); }});
    return {{"ms", times[0] / 1000}, {"time for ten times the length ×", times[1] / times[0], Better::less}};
}

void branches(Var<float>& x, Span<const float>, int steps) {
    for (int step = 0; step < steps; ++step) if_(x > step, [&] { x = x * 0.5f + step; });
}

void subgroup_sums(Var<float>& x, Span<const float>, int steps) {
    for (int step = 0; step < steps; ++step) x = subgroup_sum(x) * 0.5f;
}

void gathers(Var<float>& x, Span<const float> a, int steps) {
    for (int step = 0; step < steps; ++step) x += a[cast<int>(a[global_id() * steps + step])];
}

void large_table(Var<float>& x, Span<const float>, int length) {
    std::vector<float> entries(static_cast<std::size_t>(length));
    std::iota(entries.begin(), entries.end(), 0.f);
    x = table(entries)[cast<int>(x)];
}

} // namespace

void add_latency_rows() {
    for (const Entry& entry : suite())
        add_row("First result", entry.name, [=] { return first_result(entry); });
    add_row("Tiny launch", "and wait", tiny_launch);
    for (const int steps : {16, 160})
        add_row("Scaling", std::to_string(steps) + " steps", [=] { return scaling(steps); });
    add_row("Growth", "400 branches", [] { return growth_of(Target::host(), 400, branches); });
    add_row("Growth", "10 subgroup sums", [] { return growth_of(Target::host(), 10, subgroup_sums); });
    add_row("Growth", "80 gathers, to PTX", [] { return growth_of(Target::nvptx("sm_90"), 80, gathers); });
    add_row("Growth", "a table of 1 MiB, to PTX",
            [] { return growth_of(Target::nvptx("sm_90"), 1 << 18, large_table); });
}

} // namespace lathe::bench
