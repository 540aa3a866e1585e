// Hands out the slots and links of a device's ledger. The device's lock guards all of it.
#pragma once

#include "drivers/queue.hpp"
#include "model/ledger.hpp"

#include <llvm/ADT/SmallVector.h>

namespace lathe::detail {

class Ledger {
public:
    /// A share in a slot. The last must not go before all the work that sets or reads the slot has ended.
    class Slot {
    public:
        explicit Slot(Ledger& ledger);
        Slot(const Slot& other) : ledger_{other.ledger_}, number_{other.number_} {
            ++ledger_->shares_[number_];
        }
        Slot& operator=(Slot other) noexcept {
            std::swap(number_, other.number_);
            return *this;
        }
        ~Slot() {
            if (--ledger_->shares_[number_] == 0) ledger_->release(number_);
        }

        [[nodiscard]] std::uint16_t number() const { return number_; }
        [[nodiscard]] const Status& record() const { return ledger_->record(number_); }
        [[nodiscard]] SlotMark mark() const { return static_cast<SlotMark>(record().failed); }

    private:
        Ledger* ledger_;
        std::uint16_t number_;
    };

    /// The list that a gate walks. Its first link is an argument, and the others are on the board.
    class List {
    public:
        explicit List(Ledger& ledger) : ledger_{ledger} {}
        ~List() { clear(); }
        List(const List&) = delete;
        List& operator=(const List&) = delete;

        [[nodiscard]] Link first() const { return first_; }
        void push(std::uint16_t slot);
        /// Changes the link at this place on the board, which launches that are already queued may read.
        void replace(std::size_t place, std::uint16_t slot) {
            ledger_.board_->links[links_[place]].slot = slot;
        }
        void clear();

    private:
        Ledger& ledger_;
        Link first_;
        llvm::SmallVector<std::uint16_t, 4> links_;
    };

    /// `words` are zeroed.
    void open(DeviceAddress words, Board* board);

    /// Null on a device whose kernels cannot write the host's memory.
    [[nodiscard]] Board* board() const { return board_; }
    [[nodiscard]] DeviceAddress words() const { return words_; }

    [[nodiscard]] bool has_room(std::size_t slots, std::size_t links) const {
        return slots_.left() >= slots && links_.left() >= links;
    }
    [[nodiscard]] bool is_half_full() const { return !has_room(slot_count / 2, link_count / 2); }

    // A slot that was set is used again only after its word on the device has been zeroed.

    [[nodiscard]] bool needs_cleaning() const { return !set_slots_.empty(); }
    /// For a slot that stays in use, and that no running work reads.
    void rearm(const Slot& slot);
    /// Zeroes the words, and waits. One thread at a time may call it.
    void clean(Queue& queue, DriverLock& lock);

private:
    /// The numbers from `first` up to `end` that are not in use.
    class Numbers {
    public:
        Numbers(std::uint32_t first, std::uint32_t end) : fresh_{first}, end_{end} {}
        [[nodiscard]] std::size_t left() const { return returned_.size() + end_ - fresh_; }
        std::uint16_t take();
        void give_back(std::uint16_t number) { returned_.push_back(number); }

    private:
        std::uint32_t fresh_;
        std::uint32_t end_;
        std::vector<std::uint16_t> returned_;
    };

    [[nodiscard]] Status& record(std::uint16_t slot) const { return board_->records[slot - unused_slot]; }
    void release(std::uint16_t slot);
    void set_aside(std::uint16_t slot);

    DeviceAddress words_ = 0;
    Board* board_ = nullptr;
    Numbers slots_{unused_slot + 1, slot_count};
    Numbers links_{1, link_count};
    std::vector<std::uint32_t> shares_ = std::vector<std::uint32_t>(slot_count);
    std::vector<std::uint16_t> set_slots_; ///< The list has a share in each.
    std::uint32_t cleared_ = 0;
};

/// The slots of a graph, whose steps are recorded once and run many times.
///
/// Each step watches the slot of the step before it, and marks its own when it is skipped, so a failure
/// travels to the last step. Two slots taking turns are enough for that. The first step has a third, and
/// watches the last step of the replay before it, and whatever else the graph depends on. No step watches its
/// own slot, which could be set while it runs.
class Chain {
public:
    static constexpr std::size_t slots_needed = 3;

    /// `watchable` is how many other slots the first step can watch.
    Chain(Ledger& ledger, std::size_t watchable);

    [[nodiscard]] static constexpr std::size_t links_needed(std::size_t watchable) { return watchable + 1; }

    [[nodiscard]] Gate gate_of(std::size_t step) const;
    /// The slot that is set after a replay if any step failed or was skipped.
    [[nodiscard]] const Ledger::Slot& last() const { return slot_of(steps_ - 1); }
    [[nodiscard]] std::span<const Ledger::Slot> slots() const { return slots_; }

    void set_steps(std::size_t steps);
    /// Makes the first step watch a slot too. False if it watches too many already.
    bool watch(const Ledger::Slot& slot);
    /// No replay is queued.
    void forget_watched();

private:
    [[nodiscard]] const Ledger::Slot& slot_of(std::size_t step) const {
        return slots_[step == 0 ? 0 : 1 + step % 2];
    }

    std::array<Ledger::Slot, slots_needed> slots_;
    Ledger::List list_;
    std::size_t watchable_;
    std::vector<std::uint16_t> watched_;
    std::size_t steps_ = 1;
};

} // namespace lathe::detail
