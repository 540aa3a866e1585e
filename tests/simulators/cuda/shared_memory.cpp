// Lays shared memory out, and checks the reads that do not come from threads.
#include "simulators/cuda/shared_memory.hpp"

#include <algorithm>
#include <cstring>

namespace lathe::simulator {
namespace {

/// Alone, it follows the reserved bytes as on a card, and Triton counts on that. After static variables it
/// has only the alignment that it declares, and a gap before it keeps their overruns from landing in it.
Word place_dynamic_part(const Module& module) {
    constexpr Word gap = 1024;
    const Word alignment = module.dynamic_shared_alignment;
    if (module.static_shared_bytes == 0) return round_up(reserved_shared_bytes, alignment);
    return round_up(reserved_shared_bytes + module.static_shared_bytes + gap, alignment) | alignment;
}

} // namespace

SharedMemory::SharedMemory(const Launch& launch)
    : static_end_{reserved_shared_bytes + launch.module->static_shared_bytes},
      dynamic_start_{place_dynamic_part(*launch.module)},
      bytes_(dynamic_start_ + launch.dynamic_shared_bytes) {
    std::memset(bytes_.data(), static_cast<int>(poison), bytes_.size());
    if (!launch.module->has_async_readers) return;
    writes_.resize(bytes_.size());
    fences_.resize(async_proxy + 1);
}

void SharedMemory::fail_outside(Word address, Word bytes) const {
    const auto range = [](Word first, Word end) {
        return std::to_string(first) + " to " + std::to_string(end);
    };
    throw Fault("an access of " + range(address, address + bytes) +
                " in shared memory, whose static part is " + range(reserved_shared_bytes, static_end_) +
                " and dynamic part " + range(dynamic_start_, bytes_.size()));
}

void SharedMemory::remember_write(const std::byte* first, Word bytes, std::uint32_t writer) {
    const Word address = reinterpret_cast<Word>(first) - reinterpret_cast<Word>(bytes_.data());
    if (address < bytes_.size()) std::fill_n(&writes_[address], bytes, Write{writer, fences_[writer]});
}

Chunk SharedMemory::read_async(Word address, const char* reader) {
    Chunk chunk;
    std::memcpy(chunk.data(), at(address, chunk.size()), chunk.size());
    for (Word byte = address; byte < address + chunk.size(); ++byte) {
        const auto [writer, fences] = writes_[byte];
        if (writer == async_proxy || fences != fences_[writer]) continue;
        const std::string what = std::string(reader) + " reads shared memory at " + std::to_string(byte);
        if (writer == copy_in_flight) throw Fault(what + " while a copy into it is in flight");
        throw Fault(what + ", which thread " + std::to_string(writer) +
                    " wrote with no fence.proxy.async since");
    }
    return chunk;
}

Chunk AsyncRead::read(SharedMemory& shared, Word address) {
    return seen_.emplace_back(address, shared.read_async(address, reader_)).second;
}

void AsyncRead::finish(SharedMemory& shared) {
    for (const auto& [address, chunk] : std::exchange(seen_, {})) {
        if (std::memcmp(shared.at(address, chunk.size()), chunk.data(), chunk.size()) != 0)
            throw Fault("shared memory at " + std::to_string(address) +
                        " was overwritten before the wait for " + reader_ + " that reads it");
        shared.read_async(address, reader_);
    }
}

} // namespace lathe::simulator
