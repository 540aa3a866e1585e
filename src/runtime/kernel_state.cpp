// Compiles and remembers a kernel's variants.
#include "runtime/kernel_state.hpp"

#include "compile/extents.hpp"

#include <lathe/any_kernel.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace lathe {
namespace detail {
namespace {

constexpr std::size_t most_group_sizes = 16;
constexpr std::size_t most_variants = 128;
constexpr std::size_t most_known_extents = 64;

/// Leaves in `claims` a set that it implies, and that is one of only a few.
void limit_proofs(ProvedClaims& claims, std::vector<ProvedClaims>& earlier) {
    constexpr std::size_t most_sets = 8;
    if (claims.empty() || std::ranges::find(earlier, claims) != earlier.end()) return;
    if (earlier.size() < most_sets) {
        earlier.push_back(claims);
        return;
    }
    const ProvedClaims* best = nullptr;
    int most_claims = 0;
    for (const ProvedClaims& set : earlier) {
        int count = 0;
        bool is_implied = true;
        for (std::size_t word = 0; word < set.size(); ++word) {
            count += std::popcount(set[word]);
            is_implied &= (set[word] & ~claims[word]) == 0;
        }
        if (!is_implied || count <= most_claims) continue;
        best = &set;
        most_claims = count;
    }
    if (best)
        claims = *best;
    else
        claims.clear();
}

} // namespace

KernelState::Compiled::~Compiled() {
    if (!device->lost()) return;
    specialiser.abandon_all();
    abandon(std::move(loaded));
}

std::shared_ptr<KernelState::Compiled> KernelState::find(const std::shared_ptr<DeviceState>& device,
                                                         Variant& variant, bool keep_size) {
    std::shared_ptr<Compiled> evicted; // It is unloaded after the mutex is let go.
    const std::lock_guard guard(mutex_);
    if (latest_ && latest_->device == device.get() && latest_->variant == variant) return latest_;
    auto on = std::ranges::find(devices_, device, &OnDevice::device);
    if (on == devices_.end())
        on = devices_.emplace(on, OnDevice{keeps_devices_open ? device
                                                              : std::shared_ptr<DeviceState>(
                                                                    std::shared_ptr<void>{}, device.get())});

    if (on->group_sizes.size() < most_group_sizes || keep_size)
        on->group_sizes.insert(variant.group_size);
    else if (!on->group_sizes.contains(variant.group_size))
        variant.group_size = {};
    limit_proofs(variant.proved, on->proofs);
    std::shared_ptr<Compiled>& found = on->variants[variant];
    if (!found) found = std::make_shared<Compiled>(*device, variant);
    found->last_use = ++uses_;
    if (on->variants.size() > most_variants) {
        const auto oldest = std::ranges::min_element(
            on->variants, {}, [](const auto& entry) { return entry.second->last_use; });
        evicted = std::move(on->variants.extract(oldest).mapped());
    }
    return latest_ = found;
}

std::shared_ptr<KernelState::Compiled> KernelState::load(const std::shared_ptr<DeviceState>& device,
                                                         Variant& variant, bool keep_size) {
    std::shared_ptr<Compiled> compiled = find(device, variant, keep_size);
    if (compiled->is_loaded) return compiled;
    const Compiling compiling;
    const std::lock_guard guard(compiled->loading);
    if (!compiled->loaded) compiled->loaded = device->load(*source, variant);
    compiled->is_loaded = true;
    return compiled;
}

void KernelState::array_extents(const std::vector<std::uint64_t>& inputs, std::vector<Index>& extents) {
    std::unique_lock lock(mutex_);
    if (const auto known = known_extents_.find(inputs); known != known_extents_.end()) {
        extents = known->second;
        return;
    }
    lock.unlock();
    const Compiling compiling;
    extents = evaluate_extents(traced->launch_arrays, inputs);
    lock.lock();
    if (known_extents_.size() == most_known_extents) known_extents_.clear();
    known_extents_.emplace(inputs, extents);
}

} // namespace detail

AnyKernel::AnyKernel(std::shared_ptr<const detail::TracedKernel> traced)
    : AnyKernel{detail::traced_source(std::move(traced))} {}

AnyKernel::AnyKernel(std::shared_ptr<const detail::CodeSource> source)
    : state_{std::make_shared<detail::KernelState>(std::move(source))} {}

const std::string& AnyKernel::name() const { return state_->traced->signature.name; }

const Options& AnyKernel::options() const { return state_->traced->signature.options; }

std::vector<ArgumentInfo> AnyKernel::arguments(std::string_view triple) const {
    return detail::argument_table(state_->traced->signature, triple, {}).infos();
}

} // namespace lathe
