// A block's shared memory, and what wgmma and TMA may see of it.
#pragma once

#include "simulators/cuda/machine.hpp"

#include <utility>

namespace lathe::simulator {

/// The unit in which wgmma and TMA move data, and which swizzles permute.
using Chunk = std::array<std::byte, 16>;

/// `span` is 32, 64 or 128 bytes, or 0 for no swizzle.
inline Word swizzled(Word address, Word span) {
    return span == 0 ? address : address ^ (address >> 3 & (span - 16));
}

/// wgmma and TMA reach shared memory by another path than threads do, the async proxy, and see a thread's
/// write only after that thread's `fence.proxy.async`. So in a module that has such readers, each byte
/// remembers who last wrote it, and how many fences that thread had then passed.
class SharedMemory {
public:
    /// In place of a thread's index, for bytes that a copy has yet to deliver, or that TMA has delivered.
    static constexpr std::uint32_t copy_in_flight = 1024;
    static constexpr std::uint32_t async_proxy = 1025;

    explicit SharedMemory(const Launch& launch);

    [[nodiscard]] Word dynamic_start() const { return dynamic_start_; }

    std::byte* at(Word address, Word bytes) {
        const Word end = address < dynamic_start_ ? static_end_ : bytes_.size();
        if (address < reserved_shared_bytes || address + bytes > end) fail_outside(address, bytes);
        return bytes_.data() + address;
    }

    /// Does nothing if `first` is in some other memory.
    void note_write(const std::byte* first, Word bytes, std::uint32_t writer) {
        if (!writes_.empty()) remember_write(first, bytes, writer);
    }

    void fence(std::uint32_t thread) {
        if (!fences_.empty()) ++fences_[thread];
    }

    /// Throws a `Fault` that names `reader` unless the async proxy is sure to see the latest writes.
    Chunk read_async(Word address, const char* reader);

private:
    struct Write {
        std::uint32_t writer = async_proxy;
        std::uint32_t fences = 0;
    };

    [[noreturn]] void fail_outside(Word address, Word bytes) const;
    void remember_write(const std::byte* first, Word bytes, std::uint32_t writer);

    Word static_end_;
    Word dynamic_start_;
    std::vector<std::byte> bytes_;
    std::vector<Write> writes_;
    std::vector<std::uint32_t> fences_;
};

/// What one wgmma or TMA store reads. A card may read it at any time between the instruction and its wait,
/// so this reads it at both, and they must agree.
class AsyncRead {
public:
    explicit AsyncRead(const char* reader) : reader_{reader} {}

    Chunk read(SharedMemory& shared, Word address);

    /// Only the first call reads again: once one thread's wait has ended, the memory is free.
    void finish(SharedMemory& shared);

private:
    const char* reader_;
    std::vector<std::pair<Word, Chunk>> seen_;
};

} // namespace lathe::simulator
