// What a kernel's handles share: its trace, and its compiled variants on each device.
#pragma once

#include "runtime/adjoints.hpp"
#include "runtime/specialiser.hpp"
#include "support/fork_and_exit.hpp"

#include <lathe/any_kernel.hpp>

#include <list>
#include <map>
#include <set>

namespace lathe::detail {

class KernelState {
public:
    /// It must not outlive the kernel.
    struct Compiled {
        Compiled(DeviceState& owner, Variant which) : device{&owner}, variant{std::move(which)} {}
        ~Compiled();
        Compiled(const Compiled&) = delete;
        Compiled& operator=(const Compiled&) = delete;

        DeviceState* const device;
        const Variant variant;
        std::uint64_t last_use = 0; ///< The kernel's mutex guards it.
        std::mutex loading;
        std::atomic<bool> is_loaded = false;
        std::shared_ptr<Loaded> loaded;
        Specialiser specialiser;
    };

    explicit KernelState(std::shared_ptr<const CodeSource> code) : source{std::move(code)} {}
    KernelState(const KernelState&) = delete;
    KernelState& operator=(const KernelState&) = delete;

    /// Compiles the variant once, however many threads ask. After many different group sizes it clears the
    /// variant's own, unless told to keep it, so that changing sizes do not recompile without end. Likewise,
    /// after many different sets of proved claims, it makes do with an earlier one that the variant implies.
    /// It keeps only the variants that were used last.
    std::shared_ptr<Compiled> load(const std::shared_ptr<DeviceState>& device, Variant& variant,
                                   bool keep_size);

    /// Whether a launch of it on this device can ever have its arguments compiled in.
    [[nodiscard]] bool specialises_on(const DeviceState& device) const {
        return device.limits.specialises && specialising_ != Specialising::never &&
               source->can_fix_arguments() && !traced->signature.options.fast_math;
    }
    /// As `Specialiser::find`.
    Loaded* specialised(Compiled& general, std::span<const FixedArgument> arguments, bool known_to_repeat) {
        return general.specialiser.find(
            {*general.device, *source, general.variant, specialising_, allowance_}, arguments,
            known_to_repeat);
    }

    /// The extents of the arrays that are sized at launch, for these values of `LaunchArrays::inputs`.
    void array_extents(const std::vector<std::uint64_t>& inputs, std::vector<Index>& extents);

    const std::shared_ptr<const CodeSource> source;
    const std::shared_ptr<const TracedKernel> traced = source->kernel;
    bool keeps_devices_open = true; ///< False for one that its device keeps.
    Adjoints adjoints;

private:
    struct OnDevice {
        std::shared_ptr<DeviceState> device;
        std::set<std::array<std::uint32_t, 3>> group_sizes;
        std::vector<ProvedClaims> proofs;
        std::map<Variant, std::shared_ptr<Compiled>> variants;
    };

    std::shared_ptr<Compiled> find(const std::shared_ptr<DeviceState>& device, Variant& variant,
                                   bool keep_size);

    const Specialising specialising_ = specialising_setting();
    std::atomic<int> allowance_ = 8;
    std::mutex& mutex_ = fork_safe_mutex();
    std::list<OnDevice> devices_;
    std::shared_ptr<Compiled> latest_;
    std::uint64_t uses_ = 0;
    std::map<std::vector<std::uint64_t>, std::vector<Index>> known_extents_;
};

} // namespace lathe::detail
