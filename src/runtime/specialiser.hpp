// Compiles a hot variant again, with the integer arguments that have stayed the same as constants.
#pragma once

#include "runtime/allocation.hpp"
#include "runtime/background.hpp"

#include <optional>

namespace lathe::detail {

/// A variant is hot after this many launches, and a graph after this many replays.
inline constexpr int launches_until_hot = 32;

/// What LATHE_SPECIALISE asks for.
enum class Specialising : std::uint8_t { never, in_background, at_once };
Specialising specialising_setting();

/// The specialised forms of one variant on one device. Safe to use from many threads.
class Specialiser {
public:
    /// What it needs to compile one. All of it outlives the specialiser.
    struct Source {
        DeviceState& device;
        const CodeSource& code;
        const Variant& variant;
        Specialising when;
        std::atomic<int>& allowance; ///< How many more the kernel may have, over all its variants.
    };

    /// The best code that is ready for these arguments, or null. They are the same rows at every call. Unless
    /// the launch is `known_to_repeat`, it takes only what has kept its value over the latest launches.
    Loaded* find(const Source& source, std::span<const FixedArgument> arguments, bool known_to_repeat);

    /// For a device that is lost, whose programs must never be destroyed.
    void abandon_all();

private:
    struct Form {
        std::vector<FixedArgument> fixed;
        std::shared_ptr<Loaded> loaded;
        std::atomic<bool> is_ready = false;
        std::optional<BackgroundJob> job;
    };
    static constexpr std::size_t most_forms = 4;

    /// The one that fixes the most of these arguments.
    Form* best_form(std::span<const FixedArgument> arguments, bool must_be_ready);
    /// What has not changed, if this launch completes a period of watching.
    std::vector<FixedArgument> watch(std::span<const FixedArgument> arguments);
    void start(const Source& source, std::vector<FixedArgument> fixed);

    std::array<std::unique_ptr<Form>, most_forms> forms_;
    std::atomic<std::size_t> count_ = 0;
    std::mutex mutex_;
    std::vector<FixedArgument> unchanged_;
    int launches_ = 0;
};

} // namespace lathe::detail
