// A benchmark that is wrong, or that fails, fails the run.
#include "report.hpp"
#include "peers/library.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

#include <lathe/error.hpp>

#include <benchmark/benchmark.h>

using namespace lathe::bench;

namespace {

/// Whether a run of one good row and then this one succeeds.
bool run_passes(const std::function<void()>& row) {
    benchmark::ClearRegisteredBenchmarks();
    add_row("Test", "good", [] { return Figures{{"figure", 1}}; });
    add_row("Test", "tried", [&] {
        row();
        return Figures{{"figure", 1}};
    });
    return run_rows();
}

} // namespace

TEST_CASE("one wrong result among a million is found") {
    const std::vector<double> theirs(1'000'000, 1);
    std::vector<double> ours = theirs;
    ours[500] = 2;
    CHECK_THROWS(require_agreement("peer", ours, theirs, 1e-4));
    CHECK_NOTHROW(require_agreement("peer", ours, theirs, 1e-4, 0.01));
    // Rounding may change a share of the results, but that is no excuse for a tail.
    for (const double last : {0.0, std::nan("")}) {
        ours.back() = last;
        CHECK_THROWS(require_agreement("peer", ours, theirs, 1e-4, 0.01));
    }
}

TEST_CASE("a row that does not compile, or whose peer fails, fails the run") {
    const auto load = [](const std::string& library) {
        return [=] { with_peer("peer", [&] { find_function(library.c_str(), "f"); }); };
    };
    const lathe::test::TemporaryFile damaged("not a library");
    CHECK(run_passes(load("liblathe-absent.so")));
    CHECK_FALSE(run_passes(load(damaged.path())));
    CHECK_FALSE(run_passes([] { throw lathe::CompileError("no code"); }));
    CHECK_FALSE(run_passes([] { with_peer("peer", [] { require_agreement("peer", {1}, {2}, 0); }); }));
}
