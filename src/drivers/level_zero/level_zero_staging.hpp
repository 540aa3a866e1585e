// Host memory that the device can read, where small uploads wait for their turn in one list.
//
// Uploads fill a block one after another. When it is full, the list signals an event behind the last of them,
// and the block is free again once that has happened.
#pragma once

#include "drivers/level_zero/level_zero_context.hpp"

#include <cstring>
#include <utility>

namespace lathe::detail::level_zero {

class Staging {
public:
    explicit Staging(Context& context) : context_{context} {}

    /// Gives the address of a copy of these bytes, which the next command of `list` may read.
    DeviceAddress keep(ze_command_list_handle_t list, DeviceAddress from, std::size_t bytes) {
        if (used_ + bytes > current_.bytes) change_block(list, bytes);
        const DeviceAddress copy = address_of(current_.memory.get()) + used_;
        std::memcpy(pointer_to(copy), pointer_to(from), bytes);
        used_ += (bytes + alignment - 1) / alignment * alignment;
        return copy;
    }

    /// Frees the blocks that a burst of uploads has left.
    void trim() {
        while (full_.size() > kept_blocks && is_signalled(full_.front().read->event)) full_.pop_front();
    }

private:
    static constexpr std::size_t least_block_bytes = std::size_t{1} << 20;
    static constexpr std::size_t kept_blocks = 3;
    static constexpr std::size_t alignment = 64;

    struct Block {
        std::shared_ptr<void> memory;
        std::size_t bytes = 0;
        Context::Loan read; ///< For a full one.
    };

    void change_block(ze_command_list_handle_t list, std::size_t least_bytes) {
        if (current_.memory) {
            current_.read = context_.borrow();
            LATHE_ZE(zeCommandListAppendBarrier, list, current_.read->event, 0, nullptr);
            full_.push_back(std::exchange(current_, {}));
        }
        used_ = 0;
        if (!full_.empty() && full_.front().bytes >= least_bytes && is_signalled(full_.front().read->event)) {
            current_ = std::move(full_.front());
            full_.pop_front();
        } else {
            const std::size_t bytes = std::max(least_bytes, least_block_bytes);
            current_.memory = context_.allocate_on_host(bytes);
            current_.bytes = bytes;
        }
        trim();
    }

    Context& context_;
    Block current_;
    std::size_t used_ = 0;
    std::deque<Block> full_; ///< From the oldest.
};

} // namespace lathe::detail::level_zero
