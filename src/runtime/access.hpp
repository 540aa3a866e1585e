// The memory that a piece of work uses, and the count of a stream's work.
#pragma once

#include "drivers/queue.hpp"

namespace lathe::detail {

/// Memory that some work reads or writes.
struct Access {
    DeviceAddress begin;
    DeviceAddress end;
    bool writes;
    bool replaces = false; ///< It writes every byte, and reads none.

    [[nodiscard]] bool overlaps(const Access& other) const { return begin < other.end && other.begin < end; }
    [[nodiscard]] bool conflicts(const Access& other) const {
        return (writes || other.writes) && overlaps(other);
    }

    auto operator<=>(const Access&) const = default;
};

/// Memory as the driver gave it.
struct Block {
    DeviceAddress address;
    std::size_t bytes;

    [[nodiscard]] Access written() const { return {address, address + bytes, true, true}; }
};

/// Counts the work of one stream.
using Ticket = std::uint64_t;

/// A place in a stream's work.
struct Point {
    std::size_t stream = 0;   ///< `StreamState::number`, which a later stream may have too.
    std::uint64_t serial = 0; ///< `StreamState::serial`, which none has. It is 0 for work that Lathe did not
                              ///< see, which any wait may follow.
    Ticket ticket = 0;

    [[nodiscard]] bool follows(const Point& other) const {
        return serial == other.serial && ticket >= other.ticket;
    }
};

} // namespace lathe::detail
