// A tape's life, and its record of memory.
#include "runtime/tape_state.hpp"

#include "runtime/adjoints.hpp"
#include "runtime/gradient_sums.hpp"

#include <lathe/runtime/tape.hpp>

#include <fmt/format.h>

namespace lathe {
namespace detail {
namespace {

thread_local TapeState* recording = nullptr;

/// A gradient starts as far past a multiple of this as its value does, so that its elements are aligned.
constexpr std::size_t largest_alignment = 16;

} // namespace

TapeScope::TapeScope(TapeState* tape) : outer_{std::exchange(recording, tape)} {}
TapeScope::~TapeScope() { recording = outer_; }

TapeState* tape_on(const DeviceState& device) {
    return recording && recording->device.get() == &device ? recording : nullptr;
}

bool is_taped(const Device& device) { return tape_on(*device.state()) != nullptr; }

void tell_tape_of_escape(const Region& region, bool writes, const char* call) {
    TapeState* tape = tape_on(device_of(region));
    if (!tape) return;
    if (tape->tracks(region) && (writes || tape->constants == 0))
        throw Error(fmt::format(
            "{} takes elements that depend on a watched buffer out of a Tape's sight, which would lose "
            "their gradient; call it after record{}",
            call, writes ? "" : ", or in as_constants"));
    if (writes) tape->will_write(region);
}

void spread_for_tape(Source& source) {
    if (!is_taped(source.device()) || recording->constants > 0) return;
    source.spread([](const Region& region) { return recording->tracks(region); });
}

Region TapeState::Held::value() const {
    Region whole = region;
    whole.allocation = memory->allocation;
    return whole;
}

TapeState::Held TapeState::hold(const Region& region) {
    Held held{&memories_.try_emplace(region.allocation.get(), Memory{region.allocation}).first->second,
              region};
    held.region.allocation = nullptr;
    return held;
}

TapeState::Held TapeState::track(const Region& region) {
    const Held held = hold(region);
    Memory& memory = *held.memory;
    if (memory.scalars == 0) {
        memory.first_step = steps_.size();
        tracked_.push_back(&memory);
    }
    memory.scalars |= region.type->scalars;
    return held;
}

bool TapeState::tracks(const Region& region) const {
    const auto found = memories_.find(region.allocation.get());
    return found != memories_.end() && found->second.scalars != 0;
}

/// It also refuses the ways of reading that the gradient could not follow.
bool TapeState::reads_tracked(const Region& region) const {
    if (constants > 0 || !region.allocation) return false;
    const Scalars given = region.type->scalars;
    if (tracks(region)) {
        const Scalars held = memories_.at(region.allocation.get()).scalars;
        if ((held & ~given) != 0 && (given & ~held) != 0)
            throw Error(
                fmt::format("a Tape follows this buffer, and a view of it as {} would lose its gradient",
                            region.type->name));
        return (given & floating_scalars) != 0;
    }
    const bool is_wrapped = region.allocation->kind == MemoryKind::foreign;
    for (const Memory* memory : tracked_) {
        if (!is_wrapped && memory->allocation->kind != MemoryKind::foreign) continue;
        if (access_to(region, false).overlaps(memory->allocation->block.written()))
            throw Error(
                "a Tape follows this memory under another buffer; wrap it once, and take views of that");
    }
    return false;
}

std::shared_ptr<TapeState::Kept> TapeState::keep(const Region& region) {
    const Held held = hold(region);
    Memory& memory = *held.memory;
    const Access reach = access_to(region, false);
    for (const auto& [begin, kept] : llvm::make_range(memory.uncopied.equal_range(reach.begin))) {
        const Region other = kept->value();
        if (other.type == region.type && same_extents(other, region) && same_places(other, region))
            return kept;
    }
    memory.longest = std::max(memory.longest, reach.end - reach.begin);
    return memory.uncopied.emplace(reach.begin, std::make_shared<Kept>(Kept{held}))->second;
}

void TapeState::will_write(const Region& region) {
    const auto found = memories_.find(region.allocation.get());
    if (found == memories_.end()) return;
    Memory& memory = found->second;
    const Access reach = access_to(region, true);
    const TapeScope unrecorded(nullptr);
    auto next = memory.uncopied.lower_bound(reach.begin - std::min(memory.longest, reach.begin));
    while (next != memory.uncopied.end() && next->first < reach.end) {
        Kept& kept = *next->second;
        if (share_memory(kept.value(), region)) kept.copy = copy_with_layout(kept.value());
        next = kept.copy ? memory.uncopied.erase(next) : std::next(next);
    }
}

/// Only those of watched buffers can be reached.
bool TapeState::is_gradient(const Region& region) const {
    const auto end = std::ranges::find(tracked_, false, &Memory::is_watched);
    return std::any_of(tracked_.begin(), end,
                       [&](const Memory* memory) { return memory->gradient == region.allocation; });
}

Region TapeState::gradient(const Held& held) {
    Memory& memory = *held.memory;
    const std::size_t lead = memory.allocation->block.address % largest_alignment;
    if (!memory.gradient) {
        const Size words = (lead + memory.allocation->block.bytes + 3) / 4;
        const Region whole =
            region::allocate(Device{device}, ElementTraits<std::uint32_t>::info, {&words, 1});
        region::zero(whole);
        memory.gradient = whole.allocation;
    }
    Region region = held.region;
    region.allocation = memory.gradient;
    region.offset += lead;
    return region;
}

void TapeState::require_destination(Destination destination) const {
    if (destination.graph != graph_)
        throw Error("a graph cannot be recorded within a Tape's record; record the tape in the graph");
}

void TapeState::watch(const Region& region) {
    if (&device_of(region) != device.get())
        throw Error(fmt::format("the buffer is on {}, but the tape is on {}", device_of(region).info.id,
                                device->info.id));
    if (recording == this) throw Error("a Tape must watch a buffer before it records");
    forget();
    has_gradients_ &= tracks(region);
    track(region).memory->is_watched = true;
}

void TapeState::forget() {
    steps_.clear();
    std::erase_if(tracked_, [](const Memory* memory) { return !memory->is_watched; });
    std::erase_if(memories_, [](const auto& entry) { return !entry.second.is_watched; });
    for (Memory* memory : tracked_) memory->uncopied.clear();
    has_record_ = false;
}

// What only the tape can reach stays as it is. Anything else may change before `backward`.
void TapeState::record(Body body) {
    if (recording) throw Error("this thread is recording a Tape already");
    forget();
    graph_ = default_destination(*device).graph;
    try {
        {
            const TapeScope within(this);
            body();
        }
        for (auto& [key, memory] : memories_) {
            const Allocation& allocation = *memory.allocation;
            if (memory.allocation.use_count() == 1 && allocation.kind == MemoryKind::device &&
                !allocation.is_lent)
                continue;
            for (const auto& [begin, kept] : memory.uncopied) kept->copy = copy_with_layout(kept->value());
        }
    } catch (...) {
        forget();
        throw;
    }
    has_record_ = true;
}

void TapeState::backward(const Region& output, const Region& seed) {
    if (recording || !has_record_)
        throw Error("backward must follow a Tape's record, which must follow its watch");
    require_same_shape("backward", output, seed);
    require_same_device(output, seed);
    if (!tracks(output))
        throw Error("the result that backward was given depends on no buffer that the Tape watches");
    // The seed may be one of the gradients.
    const Region start = is_gradient(seed) ? copy_with_layout(seed) : seed;
    for (Memory* memory : tracked_) {
        if (!memory->is_watched) {
            memory->gradient = nullptr;
        } else if (memory->gradient) {
            const auto words = static_cast<Index>(memory->gradient->block.bytes / 4);
            region::zero({{1, {words}, {1}}, memory->gradient, 0, &ElementTraits<std::uint32_t>::info});
        } else {
            gradient({memory});
        }
    }
    add_gradient(gradient(hold(output)), start);
    auto newest = tracked_.rbegin();
    for (std::size_t step = steps_.size(); step-- > 0;) {
        steps_[step]();
        for (; newest != tracked_.rend() && !(*newest)->is_watched && (*newest)->first_step >= step; ++newest)
            (*newest)->gradient = nullptr;
    }
    has_gradients_ = true;
}

Region TapeState::gradient_of_watched(const Region& region) {
    device_of(region);
    if (!tracks(region) || !memories_.at(region.allocation.get()).is_watched)
        throw Error("the Tape does not watch this buffer; call watch before record, and again if the buffer "
                    "gets new memory");
    if (!has_gradients_) throw Error("a Tape has no gradients before the first backward after its watch");
    return gradient(hold(region));
}

} // namespace detail

Tape::Tape(const Device& device, int log_bytes)
    : state_{std::make_unique<detail::TapeState>(device.state(), log_bytes)} {}
Tape::~Tape() = default;
Tape::Tape(Tape&&) noexcept = default;
Tape& Tape::operator=(Tape&&) noexcept = default;

Tape::Constants::Constants(Tape& tape) : state_{*tape.state_} { ++state_.constants; }
Tape::Constants::~Constants() { --state_.constants; }

void Tape::watch_region(const detail::Region& region) { state_->watch(region); }

void Tape::record_body(detail::Body body) { state_->record(body); }

void Tape::backward_from(const detail::Region& output, const detail::Region& seed) {
    state_->backward(output, seed);
}

detail::Region Tape::gradient_region(const detail::Region& region) {
    return state_->gradient_of_watched(region);
}

} // namespace lathe
