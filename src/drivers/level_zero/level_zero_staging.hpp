// Host memory that the device can read, where small uploads wait for their turn in a list.
#pragma once

#include "drivers/level_zero/level_zero_context.hpp"

#include <cstring>

namespace lathe::detail::level_zero {

class Staging {
public:
    /// Gives the address of a copy of these bytes, which lasts until `reset`.
    DeviceAddress keep(const Context& context, DeviceAddress from, std::size_t bytes) {
        while (current_ < blocks_.size() && used_ + bytes > blocks_[current_].bytes) {
            ++current_;
            used_ = 0;
        }
        if (current_ == blocks_.size()) {
            const std::size_t size = std::max(bytes, least_block_bytes);
            blocks_.push_back({context.allocate_on_host(size), size});
        }
        const DeviceAddress copy = address_of(blocks_[current_].memory.get()) + used_;
        std::memcpy(pointer_to(copy), pointer_to(from), bytes);
        used_ += (bytes + alignment - 1) / alignment * alignment;
        return copy;
    }

    /// No queued work reads any of the copies.
    void reset() {
        blocks_.resize(std::min(blocks_.size(), kept_blocks));
        current_ = 0;
        used_ = 0;
    }

private:
    static constexpr std::size_t least_block_bytes = std::size_t{1} << 20;
    static constexpr std::size_t kept_blocks = 4;
    static constexpr std::size_t alignment = 64;

    struct Block {
        std::shared_ptr<void> memory;
        std::size_t bytes = 0;
    };
    std::vector<Block> blocks_;
    std::size_t current_ = 0;
    std::size_t used_ = 0; ///< Of the current block.
};

} // namespace lathe::detail::level_zero
