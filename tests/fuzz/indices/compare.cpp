// Launches a program with each span as small as it can be, and then one element short at either end.
#include "fuzz/indices/program.hpp"

#include <algorithm>

namespace lathe::fuzz::indices {
namespace {

constexpr Index largest_extent = 20'000;

/// Where indices lie far apart, as after a wrap, the span covers only those near the first.
void fit_spans(Launch& launch, const Expected& unchecked) {
    for (int span = 0; span < span_count; ++span) {
        std::vector<Index> indices = unchecked.indices[span];
        if (indices.empty()) continue;
        __extension__ const __int128 first = indices.front();
        std::erase_if(indices, [&](Index index) {
            return index < first - largest_extent / 2 || index >= first + largest_extent / 2;
        });
        const auto [lowest, highest] = std::ranges::minmax(indices);
        launch.shifts[span] = lowest;
        launch.extents[span] = highest - lowest + 1;
    }
}

class Trial {
public:
    Trial(const Program& program, const Device& device, Tally& tally)
        : program_{program}, device_{device}, tally_{tally}, kernel_{trace(program)},
          elements_{device, largest_extent + 8} {
        std::vector<int> values(elements_.size());
        for (Index i = 0; int& value : values) value = element_at(i++ - 4);
        elements_.copy_from(values);
    }

    std::string disagreement(const Launch& launch, bool counts_proof) {
        const Expected expected = run_in_plain_cpp(program_, launch, true);
        tally_.failures += !expected.failures.empty();
        Buffer<unsigned, 2> out{device_, {launch.size[1], launch.size[0]}};
        const Buffer table{device_, launch.table};
        const auto call = [&](auto use) {
            const auto with_shape = [&](const auto& shape) {
                use(kernel_, shape, out, launch.scalars[0], launch.scalars[1], launch.scalars[2], table,
                    elements_.subspan(4, launch.extents[0]), elements_.subspan(4, launch.extents[1]),
                    launch.shifts[0], launch.shifts[1]);
            };
            if (program_.is_grid)
                return with_shape(Grid{launch.size[0] / launch.group_size[0], launch.group_size[0]});
            with_shape(Range{launch.size[0], launch.size[1]});
        };
        if (counts_proof && !expected.indices[0].empty())
            call([&](auto&&... all) { tally_.proofs += device_.remaining_checks(all...).empty(); });
        call([&](auto&&... all) { device_.launch(all...); });
        try {
            const std::vector<unsigned> results = out.to_vector();
            if (!expected.failures.empty())
                return "a check held that should fail: " + expected.failures.begin()->second;
            return results == expected.results ? "" : "the results differ";
        } catch (const KernelError& error) {
            const auto is_reported = [&](const auto& failure) {
                const auto& [id, message] = failure;
                return std::string_view(error.what())
                    .ends_with("(" + std::to_string(id[0]) + ", " + std::to_string(id[1]) +
                               ", 0): " + message);
            };
            return std::ranges::any_of(expected.failures, is_reported)
                       ? ""
                       : std::string("no work-item's first failure is ") + error.what();
        }
    }

private:
    const Program& program_;
    const Device& device_;
    Tally& tally_;
    AnyKernel kernel_;
    Buffer<int> elements_;
};

} // namespace

std::string disagreement(std::uint64_t seed, const Device& device, Tally& tally) try {
    std::mt19937_64 random(seed);
    const Program program = generate(random);
    Trial trial(program, device, tally);
    for (int attempt = 0, rounds = 0; attempt < 8 && rounds < 2; ++attempt) {
        Launch exact = random_launch(program, random);
        const Expected unchecked = run_in_plain_cpp(program, exact, false);
        if (unchecked.takes_too_long) continue;
        fit_spans(exact, unchecked);
        std::vector<Launch> launches{exact};
        for (int span = 0; span < span_count; ++span) {
            if (exact.extents[span] == 0) continue;
            --launches.emplace_back(exact).extents[span];
            if (exact.shifts[span] < INT64_MAX) ++launches.emplace_back(exact).shifts[span];
        }
        for (const Launch& launch : launches)
            if (std::string problem = trial.disagreement(launch, rounds == 0 && &launch == launches.data());
                !problem.empty())
                return problem;
        ++rounds;
    }
    return {};
} catch (const Error& error) {
    return error.what();
}

} // namespace lathe::fuzz::indices
