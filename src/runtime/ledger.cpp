// The free lists of the ledger, and the chain of a graph's slots.
#include "runtime/ledger.hpp"

#include <algorithm>
#include <utility>

namespace lathe::detail {

std::uint16_t Ledger::Numbers::take() {
    if (returned_.empty()) return static_cast<std::uint16_t>(fresh_++);
    const std::uint16_t number = returned_.back();
    returned_.pop_back();
    return number;
}

Ledger::Slot::Slot(Ledger& ledger) : ledger_{&ledger}, number_{ledger.slots_.take()} {
    ledger.shares_[number_] = 1;
    ledger.record(number_).failed = 0;
}

void Ledger::List::push(std::uint16_t slot) {
    std::uint16_t next = 0;
    if (first_.slot != 0) {
        next = links_.emplace_back(ledger_.links_.take());
        ledger_.board_->links[next] = first_;
    }
    first_ = {slot, next};
}

void Ledger::List::clear() {
    for (const std::uint16_t link : links_) ledger_.links_.give_back(link);
    links_.clear();
    first_ = {};
}

void Ledger::open(DeviceAddress words, Board* board) {
    words_ = words;
    board_ = board;
}

void Ledger::set_aside(std::uint16_t slot) {
    record(slot).failed = 0;
    ++shares_[slot];
    set_slots_.push_back(slot);
}

void Ledger::release(std::uint16_t slot) {
    if (record(slot).failed)
        set_aside(slot);
    else
        slots_.give_back(slot);
}

void Ledger::rearm(const Slot& slot) {
    if (slot.mark() != SlotMark::none) set_aside(slot.number());
}

void Ledger::clean(Queue& queue, DriverLock& lock) {
    constexpr std::size_t word = sizeof(std::uint32_t);
    std::vector<std::uint16_t> slots = std::exchange(set_slots_, {});
    std::ranges::sort(slots);
    for (std::size_t first = 0, end = 0; first < slots.size(); first = end) {
        while (end < slots.size() && std::cmp_equal(slots[end] - slots[first], end - first)) ++end;
        queue.zero(words_ + word * slots[first], word * (end - first));
    }
    const std::uint32_t cleared = cleared_ += static_cast<std::uint32_t>(slots.size());
    queue.copy_and_wait(words_ + word * slots_cleared_word, address_of(&cleared), word, lock);
    for (const std::uint16_t slot : slots)
        if (--shares_[slot] == 0) release(slot);
}

Chain::Chain(Ledger& ledger, std::size_t watchable)
    : slots_{Ledger::Slot{ledger}, Ledger::Slot{ledger}, Ledger::Slot{ledger}}, list_{ledger},
      watchable_{watchable} {
    // The links are all in place before any replay, so a running one sees either the old slot or the new.
    // The last on the board is for the last step.
    for (std::size_t place = 0; place <= links_needed(watchable); ++place) list_.push(unused_slot);
}

Gate Chain::gate_of(std::size_t step) const {
    return {slot_of(step).number(), step == 0 ? list_.first() : Link{slot_of(step - 1).number()}};
}

void Chain::set_steps(std::size_t steps) {
    steps_ = steps;
    list_.replace(watchable_, steps > 1 ? last().number() : unused_slot);
}

bool Chain::watch(const Ledger::Slot& slot) {
    if (slot.number() == last().number() || std::ranges::find(watched_, slot.number()) != watched_.end())
        return true;
    if (watched_.size() == watchable_) return false;
    list_.replace(watched_.size(), slot.number());
    watched_.push_back(slot.number());
    return true;
}

void Chain::forget_watched() {
    for (std::size_t place = 0; place < watched_.size(); ++place) list_.replace(place, unused_slot);
    watched_.clear();
}

} // namespace lathe::detail
