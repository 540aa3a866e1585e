// Times candidates, and remembers the winner.
#include "cache/disk_cache.hpp"
#include "runtime/copies.hpp"
#include "runtime/launch.hpp"

#include <lathe/algorithms/autotune.hpp>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <llvm/ADT/StringRef.h>

#include <cmath>

namespace lathe::detail {
namespace {

CacheKey key_of(const DeviceState& device, std::span<const Call> calls) {
    std::string text =
        fmt::format("tuning\n{}\n{}\n{}", device.info.name, device.info.driver, device.info.units);
    for (const Argument& argument : calls.front().arguments) {
        text += '\n';
        if (argument.region) text += shape_of(*argument.region);
        if (argument.region && !argument.region->is_dense)
            text += fmt::format(" {}", std::span(argument.region->strides).first(argument.region->rank));
        if (!argument.region && !argument.type->aggregate && argument.type->scalar < Scalar::f16)
            text.append(static_cast<const char*>(argument.value), argument.type->size);
    }
    CacheKey key{};
    for (const Call& call : calls)
        key = cache_key(*call.kernel.state().traced, {},
                        fmt::format("{} {} {} {} {} {}", text, key, call.kernel.state().source->identity(),
                                    call.is_grid, call.count.values,
                                    call.group_size ? call.group_size->values : std::array<Index, 3>{}));
    return key;
}

/// Copies of the arguments that any candidate may write.
class Originals {
public:
    explicit Originals(std::span<const Call> calls) {
        for (std::size_t n = 0; const Argument& argument : calls.front().arguments) {
            const bool written = std::ranges::any_of(calls, [&](const Call& call) {
                const std::vector<Parameter>& parameters = call.kernel.state().traced->signature.parameters;
                return n < parameters.size() &&
                       (parameters[n].writable || parameters[n].kind == ParameterKind::pipe);
            });
            ++n;
            if (!written || !argument.region) continue;
            const Region& own = *argument.region;
            pairs_.emplace_back(own, dense_copy_of(own));
        }
    }

    void restore() const {
        for (const auto& [own, copy] : pairs_) region::copy(own, copy);
    }

private:
    std::vector<std::pair<Region, Region>> pairs_;
};

/// The best of a few launches, each on the original data. The first compiles, and is not timed.
double seconds_for(const Device& device, const Call& call, const Originals& originals) {
    constexpr int most_runs = 9;
    constexpr double enough_seconds = 0.1;
    const Stream stream = Stream::default_of(device);
    double best = INFINITY;
    double spent = 0;
    for (int run = 0; run <= most_runs && spent < enough_seconds; ++run) {
        const Event start = stream.record();
        submit(device.state(), default_destination(*device.state()), call);
        const Event end = stream.record();
        originals.restore();
        const double seconds = end.seconds_since(start);
        if (run == 0) continue;
        best = std::min(best, seconds);
        spent += seconds;
    }
    return best;
}

} // namespace

std::size_t fastest(const Device& device, const std::vector<Call>& calls, const TuningProgress& progress) {
    if (calls.empty()) throw LaunchError("autotune was given no configuration");
    const DiskCache disk;
    const CacheKey key = key_of(*device.state(), calls);
    std::size_t winner = 0;
    if (cache_is_on() && !llvm::StringRef(disk.read(key).value_or("")).getAsInteger(10, winner) &&
        winner < calls.size())
        return winner;

    stream_to_wait_on(*device.state(), "autotune");
    device.synchronize();
    const Originals originals(calls);
    double best = INFINITY;
    std::string reasons;
    for (std::size_t index = 0; index < calls.size(); ++index) {
        TuningStep step{index, calls.size()};
        try {
            step.seconds = seconds_for(device, calls[index], originals);
            if (step.seconds < best) best = step.seconds, winner = index;
        } catch (const LaunchError& error) {
            step.skipped = error.what();
        } catch (const CompileError& error) {
            step.skipped = error.what();
        }
        if (reasons.empty()) reasons = step.skipped;
        if (progress) progress(step);
    }
    if (std::isinf(best))
        throw LaunchError(fmt::format("none of {} configurations fits {}; of the first: {}", calls.size(),
                                      device.info().id, reasons));
    if (cache_is_on()) disk.write(key, std::to_string(winner));
    return winner;
}

} // namespace lathe::detail
