// Chooses the fastest of several ways to launch the same work.
#pragma once

#include <lathe/runtime/stream.hpp>

#include <functional>

namespace lathe {

/// A kernel and its shape.
class Candidate {
public:
    Candidate(const AnyKernel& kernel, const Range& shape)
        : kernel_{kernel}, range_{shape}, is_range_{true} {}
    Candidate(const AnyKernel& kernel, const Grid& shape) : kernel_{kernel}, grid_{shape} {}

    template <class On, class... A>
        requires std::same_as<On, Device> || std::same_as<On, Stream>
    void launch(const On& on, A&&... arguments) const {
        if (is_range_)
            on.launch(kernel_, range_, arguments...);
        else
            on.launch(kernel_, grid_, arguments...);
    }

    [[nodiscard]] detail::Call lathe_call(std::span<const detail::Argument> arguments) const {
        return is_range_ ? detail::call_of(kernel_, range_, arguments)
                         : detail::call_of(kernel_, grid_, arguments);
    }

private:
    AnyKernel kernel_;
    Range range_{0};
    Grid grid_{0, 0};
    bool is_range_ = false;
};

/// What became of one candidate.
struct TuningStep {
    std::size_t index = 0;
    std::size_t count = 0;
    double seconds = 0;       ///< Of one launch.
    std::string skipped = {}; ///< Why it does not fit the device, if it does not.
};

using TuningProgress = std::function<void(const TuningStep&)>;

template <std::copyable Configuration>
struct Tuned : Candidate {
    Configuration configuration;
};

namespace detail {
/// Gives the number of the fastest.
LATHE_API std::size_t fastest(const Device& device, const std::vector<Call>& calls,
                              const TuningProgress& progress);
} // namespace detail

/// Times `make(configuration)` for each configuration on these arguments, whose contents it restores. The
/// cache remembers the winner for this device, these candidates, and these extents and integers, and then
/// nothing is timed. If none fits the device, a `LaunchError` says why.
template <std::ranges::forward_range Configurations,
          std::invocable<std::ranges::range_value_t<Configurations>> Make, class... A>
auto autotune(const Device& device, const TuningProgress& progress, const Configurations& configurations,
              Make make, A&&... arguments) {
    std::vector<Tuned<std::ranges::range_value_t<Configurations>>> candidates;
    for (const auto& configuration : configurations)
        candidates.push_back({make(configuration), configuration});
    const auto erased = detail::untyped_arguments(arguments...);
    std::vector<detail::Call> calls;
    calls.reserve(candidates.size());
    for (const Candidate& candidate : candidates) calls.push_back(candidate.lathe_call(erased));
    return candidates[detail::fastest(device, calls, progress)];
}

template <std::ranges::forward_range Configurations,
          std::invocable<std::ranges::range_value_t<Configurations>> Make, class... A>
auto autotune(const Device& device, const Configurations& configurations, Make make, A&&... arguments) {
    return autotune(device, TuningProgress{}, configurations, make, arguments...);
}

} // namespace lathe
