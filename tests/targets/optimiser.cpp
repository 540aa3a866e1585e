// What the optimiser makes of a launch on NVIDIA, with checks on.
#include "support/kernels.hpp"
#include "targets/launched.hpp"

using namespace lathe;
using namespace lathe::test;

namespace {

using In = Span<const float>;

/// The most global loads with no branch between them.
int longest_run_of_loads(const std::string& sass) {
    std::istringstream lines(sass);
    int longest = 0;
    int run = 0;
    for (std::string line; std::getline(lines, line);) {
        run = count(line, "BRA") > 0 ? 0 : run + count(line, "LDG");
        longest = std::max(longest, run);
    }
    return longest;
}

template <Element T>
Compiled stream_of(Index offset) {
    return code_of([&](const Device& gpu) {
        const Kernel add{"add", [](Span<T> out, Span<const T> in) {
            out[global_id()] = cast<T>(out[global_id()] + in[global_id()]);
        }};
        Buffer<T> out{gpu, 1024 + offset};
        gpu.launch(add, Range{1024}, out.subspan(offset, 1024), Buffer<T>{gpu, 1024});
    });
}

} // namespace

TEST_CASE("a stream has no check, and 16 bytes in flight", "[.optimiser]") {
    for (const Compiled& code : {stream_of<float>(0), stream_of<BFloat16>(0), stream_of<std::uint8_t>(0)}) {
        CHECK(count(code.sass, "LDG.E.128") == 2);
        CHECK(count(code.sass, "STG.E.128") == 1);
        CHECK(in_sass(code, "ATOM") == 0);
    }
    const Compiled unaligned = stream_of<float>(1);
    CHECK(longest_run_of_loads(unaligned.sass) == 8);
    CHECK_THAT(unaligned.sass, !contains("LDG.E.128"));
}

TEST_CASE("a work-item's neighbouring accesses merge", "[.optimiser]") {
    const Compiled code = code_of([](const Device& gpu) {
        const Kernel sum{"sum", [](Span<int> out, Span<const std::uint8_t> in) {
            Var total = 0;
            for (auto k : range(16)) total += in[16 * global_id() + k];
            out[global_id()] = total;
        }};
        gpu.launch(sum, Grid{1, 64}, Buffer<int>{gpu, 64}, Buffer<std::uint8_t>{gpu, 1024});
    });
    CHECK(in_sass(code, "LDG") == 1);
}

TEST_CASE("a product's loop is unrolled, in 32 bits, with no check", "[.optimiser]") {
    const Compiled code = code_of([](const Device& gpu) {
        const Kernel product{"product", [](Span<float, 2> c, Span<const float, 2> a, Span<const float, 2> b) {
            Var sum = 0.f;
            for (auto k : range(a.extent(1))) sum += a(global_id(1), k) * b(k, global_id(0));
            c(global_id(1), global_id(0)) = sum;
        }};
        const Buffer<float, 2> a{gpu, {20, 20}};
        gpu.launch(product, Range{20, 20}, Buffer<float, 2>{gpu, {20, 20}}, a, a);
    });
    CHECK(longest_run_of_loads(code.sass) == 32);
    CHECK(in_ptx(code, "atom") == 0);
    CHECK_THAT(code.ptx, !contains("setp.lt.s64") && !contains("mul.lo.s64") && contains("nounroll"));
    CHECK(in_sass(code, "LDG") == in_sass(code, "LDG.E.CONSTANT"));
}

TEST_CASE("gathers are predicated, and do not wait for each other's checks", "[.optimiser]") {
    const auto gathers = [](auto each) {
        return code_of([&](const Device& gpu) {
            const Kernel gather{"gather", [&](Span<float> out, In in, Span<const int> order) {
                Var sum = 0.f;
                each(order.size(), [&](auto k) { sum += in[order[k]]; });
                out[global_id()] = sum;
            }};
            gpu.launch(gather, Range{8}, Buffer<float>{gpu, 8}, Buffer<float>{gpu, 8}, Buffer<int>{gpu, 8});
        });
    };
    const Compiled looped = gathers([](auto size, auto add) {
        for (auto k : range(size)) add(k);
    });
    CHECK(longest_run_of_loads(looped.sass) >= 20);
    const Compiled written_out = gathers([](auto, auto add) {
        for (int k = 0; k < 8; ++k) add(k);
    });
    CHECK(in_ptx(written_out, "@%p") >= 8);
    CHECK(longest_run_of_loads(written_out.sass) >= 10);
    CHECK(in_ptx(written_out, "atom.global.exch") == 1);
}

TEST_CASE("nested constant loops keep a private array in registers", "[.optimiser]") {
    const Compiled code = code_of([](const Device& gpu) {
        const Kernel element{"element", [](Span<float> out, In in) {
            PrivateArray<float, 3> local{4, 4, 4};
            for (auto i : range(4))
                for (auto j : range(4))
                    for (auto k : range(4))
                        for (auto m : range(j + 1)) local(i, j, k) += in[16 * i + 4 * m + k];
            for (auto i : range(64)) out[i] = local(i % 4, i / 16, i / 4 % 4);
        }};
        gpu.launch(element, Range{1}, Buffer<float>{gpu, 64}, Buffer<float>{gpu, 64});
    });
    CHECK_THAT(code.sass, !contains("STL") && !contains("LDL"));
}

TEST_CASE("a failed work-item takes no way out that skips a barrier", "[.optimiser]") {
    const Compiled code = code_of([](const Device& gpu) {
        const Kernel rounds{"rounds", [](Span<int> a, Var<int> n) {
            for (auto k : range(n)) {
                a[a[global_id()]] += cast<int>(k);
                barrier();
            }
        }};
        gpu.launch(rounds, Grid{1, 32}, Buffer<int>{gpu, 32}, 1);
    });
    CHECK(in_ptx(code, "atom.") > 0);
    // The other is the gate's, which the whole launch takes or none of it.
    CHECK(count(code.ptx, "ret;") == 2);
    CHECK(count(code.sass, "BAR.SYNC") == 1);
}

TEST_CASE("a Range whose loops diverge gets square groups", "[.optimiser]") {
    const auto group_of = [](bool diverges, const Range& shape) {
        return run<Index>(shape, 2, [&](Span<Index> out) {
            Var x = 0.5f * global_id();
            if (diverges) while_([&] { return x > 1; }, [&] { x /= 2; });
            if_(x == 0 && global_id(1) == 0, [&] {
                out[0] = local_size(0);
                out[1] = local_size(1);
            });
        });
    };
    CHECK(group_of(false, Range{64, 64}) == std::vector<Index>{32, 8});
    CHECK(group_of(true, Range{64, 64}) == std::vector<Index>{8, 8});
    CHECK(group_of(false, Range{500, 2}) == std::vector<Index>{128, 2});
}
