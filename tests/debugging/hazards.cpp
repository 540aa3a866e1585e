// What would go wrong only on a GPU, or only at times, and the sanitizer must find on the CPU.
#include "support/kernels.hpp"
#include "support/process.hpp"

#include <functional>

using namespace lathe;
using namespace lathe::test;

namespace {

/// Two zeroed arguments of 256 elements, a shared array of 128, and the local and global ids.
struct Scene {
    Span<int> a, b, tile;
    Value<Index> t, i;
};
using Body = std::function<void(const Scene&)>;

/// For three groups of 64.
std::string report_of(const Body& body, const Options& options = {}) {
    const Setting sanitize("LATHE_SANITIZE", "1");
    const Kernel kernel{"k(a, b)", options, [&](Span<int> a, Span<int> b) {
        body({a, b, SharedArray<int>{128}, local_id(), global_id()});
    }};
    try {
        device().launch(kernel, Grid{3, 64}, Buffer<int>{device(), 256}, Buffer<int>{device(), 256});
        device().synchronize();
    } catch (const KernelError& error) {
        return error.what();
    }
    return {};
}

void check_finds(const std::string& problem, const Body& fault, const Options& options = {},
                 std::source_location where = std::source_location::current()) {
    INFO("line " << where.line());
    CHECK_THAT(report_of(fault, options),
               contains(problem) && contains("hazards.cpp:") && !contains("lathe/dsl"));
}

void check_passes(const Body& right, std::source_location where = std::source_location::current()) {
    INFO("line " << where.line());
    CHECK_THAT(report_of(right), Catch::Matchers::Equals(""));
}

/// Each group stores a part, and takes a ticket. The one with the last adds the parts and resets the counter.
Body last_group_finishes(Order order, int last_ticket = 2) {
    return [=](const Scene& s) {
        s.a[s.i] = 1;
        barrier();
        if_(s.t == 0, [&] { s.tile[0] = atomic_add(s.b[0], 1, order); });
        barrier();
        if_(s.tile[0] == last_ticket, [&] {
            s.b[1 + s.t] = s.a[s.t] + s.a[64 + s.t];
            if_(s.t == 5, [&] { s.b[0] = 0; });
        });
    };
}

} // namespace

TEST_CASE("a subgroup operation that only some lanes reach is found") {
    const std::string problem = "divergent subgroup operation";
    check_finds("but work-item (16, 0, 0) of its subgroup does not",
                [](const Scene& s) { if_(lane_id() < 16, [&] { s.a[s.i] = subgroup_sum(s.b[s.i]); }); });
    check_finds(problem, [](const Scene& s) {
        if_(s.t % 2 == 0, [&] { s.a[s.i] = shuffle(s.b[s.i], 0); }).else_([&] {
            s.a[s.i] = shuffle(s.b[s.i], 1);
        });
    });
    check_finds(problem, [](const Scene& s) { s.a[s.i] = s.t != 40 && subgroup_any(s.b[s.i] > 0); });
    check_finds(problem, [](const Scene& s) {
        for ([[maybe_unused]] auto trip : range(s.t % 3)) subgroup_barrier();
    });
    check_passes([](const Scene& s) {
        if_(subgroup_id() == 1, [&] { s.a[s.i] = subgroup_sum(s.b[s.i]); });
        for (auto trip : range(s.b[0] + 4)) {
            if_(s.t % 5 == trip, [] { return_(); });
            s.a[s.i] += subgroup_max(trip);
        }
    });
    check_finds("disagrees on where its matrix is", [](const Scene& s) {
        Accumulator<float>{}.load(s.a.as<float>().reshape(16, 16), s.t / 63, 0);
    });
}

TEST_CASE("the use of an asynchronous copy before its wait is found") {
    const std::string problem = "unfinished copy on element";
    check_finds(problem, [](const Scene& s) {
        copy_async(s.tile[s.t], s.a[s.i]);
        s.b[s.i] = s.tile[s.t];
    });
    check_finds(problem, [](const Scene& s) {
        for (const int half : {0, 64}) {
            copy_async(s.tile[half + s.t], s.a[s.i]);
            commit_copies();
        }
        wait_for_copies(1);
        barrier();
        s.b[s.i] = s.tile[127 - s.t];
    });
    check_finds(problem, [](const Scene& s) {
        Function{"f", [](Var<int>& to, const Var<int>& from) { copy_async(to, from); }}(s.tile[s.t],
                                                                                        s.a[s.i]);
        wait_for_copies(0); // The batch is not closed.
        s.a[s.i] = 1;
    });
    check_finds("data race", [](const Scene& s) {
        copy_async(s.tile[s.t], s.a[s.i]);
        barrier();
        wait_for_copies();
        s.b[s.i] = s.tile[s.t ^ 1];
    });
}

TEST_CASE("fences order only what they pair up with") {
    check_passes(last_group_finishes(Order::acq_rel));
    check_finds("data race", last_group_finishes(Order::release));
    check_finds("data race", last_group_finishes(Order::acq_rel, 1));
    // Group 0 writes and raises flag 0, group 1 passes that on as flag 1, and group 2 reads.
    const auto relay = [](Index writer, int flag, Index reader) -> Body {
        return [=](const Scene& s) {
            if_(s.i == writer, [&] { s.a[0] = 1; });
            if_(s.i == 0, [&] { atomic_store(s.b[0], 1, Order::release); });
            if_(s.i == 64,
                [&] { atomic_store(s.b[1], atomic_load(s.b[0], Order::acquire), Order::release); });
            if_(s.i == 128, [&] { atomic_load(s.b[flag], Order::acquire); });
            if_(s.i == reader, [&] { s.a[1] = s.a[0]; });
        };
    };
    check_passes(relay(0, 1, 128));
    check_finds("data race", relay(0, 2, 128));
    check_finds("data race", relay(1, 1, 128));
    check_finds("data race", relay(0, 1, 129));
    // Of the three groups' readers, only the middle one does not release.
    check_finds("data race", [](const Scene& s) {
        if_(s.t == 0, [&] { s.b[1 + s.i] = s.a[0]; });
        if_(s.i == 0, [&] { atomic_add(s.b[0], 1, Order::release); });
        if_(s.i == 128 && atomic_load(s.b[0], Order::acquire) == 1, [&] { s.a[0] = 1; });
    });
    check_finds("data race", [](const Scene& s) {
        if_(s.i == 0, [&] { atomic_add(s.a[0], 1); });
        s.b[s.i] = s.a[0];
    });
    check_finds("scope that does not hold both", [](const Scene& s) { atomic_add(s.a[0], 1, Scope::group); });
}

TEST_CASE("an index that is not checked is found when it strays") {
    check_finds("index 256 is out of bounds for argument 'a'",
                [](const Scene& s) { s.b[s.i] = s.a.unchecked()[s.i + 65]; });
    check_finds("is out of bounds for the private array",
                [](const Scene& s) { PrivateArray<int>{4}[s.t << 30] = 1; }, {.checked = false});
    check_finds("reshape", [](const Scene& s) {
        Function{"f", [](Span<int> a) { (void)a.reshape(3, 100); }}(s.a.unchecked());
    });
}

TEST_CASE("a spin that nothing can end is found") {
    check_finds("endless wait", [](const Scene& s) {
        Var tries = 0;
        while_([&] { return atomic_compare_exchange(s.a[0], 0, 1) != 0; }, [&] { ++tries; });
        atomic_store(s.a[0], 0);
        s.b[s.i] = tries;
    });
    check_passes([](const Scene& s) {
        if_(s.i > 0, [] { return_(); });
        for ([[maybe_unused]] auto trip : range(300'000)) if_(atomic_load(s.a[0]) != 0, [] { break_(); });
    });
}

TEST_CASE("an atomic addition that a GPU would flush is found") {
    check_finds("flush a subnormal", [](const Scene& s) { atomic_add(s.a.as<float>()[s.i], 1e-40f); });
    check_passes([](const Scene& s) {
        for (const float term : {0.f, 1.f, 1e-40f}) atomic_add(s.a.as<float>()[s.i], term);
    });
}

TEST_CASE("a saved kernel does not pass as checked") {
    const TemporaryFile file;
    save(Kernel{"k", [](Span<int> a) { a[0] = 1; }}, file.path(), {Target::host()});
    const Setting sanitize("LATHE_SANITIZE", "1");
    const auto loaded = load<void(Span<int>)>(file.path());
    CHECK_THAT(message_of<LaunchError>([&] { device().launch(loaded, Range{2}, Buffer<int>{device(), 1}); }),
               contains("cannot watch"));
}
