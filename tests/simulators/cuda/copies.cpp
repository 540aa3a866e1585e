// Poisons a copy's destination at its start, and fills it at its wait.
#include "simulators/cuda/copies.hpp"

#include <cstring>

namespace lathe::simulator {
namespace {

/// A fourth operand is the size of the source, or a predicate that says to ignore it.
Word source_bytes_of(const Thread& thread, const Instruction& in) {
    const Word bytes = in.operands[2].offset;
    if (in.operands.size() < 4) return bytes;
    const auto given = static_cast<std::uint32_t>(thread.read(in.operands[3]));
    if (in.operands[3].is_predicate) return given & 1 ? 0 : bytes;
    if (given > bytes) throw Fault("a cp.async whose source is larger than the copy");
    return given;
}

} // namespace

void start_copy(Thread& thread, const Instruction& in, Spaces& spaces) {
    const Word bytes = in.operands[2].offset;
    const Word address = shared_address(thread, in.operands[0]);
    const Word from = thread.read(in.operands[1]);
    if (address % bytes != 0 || from % bytes != 0) throw Fault("a misaligned address");
    std::byte* to = spaces.shared.at(address, bytes);
    std::fill_n(to, bytes, poison);
    spaces.shared.note_write(to, bytes, SharedMemory::copy_in_flight);
    thread.copies.add({to, from, bytes, source_bytes_of(thread, in)});
}

void wait_for_copies(Thread& thread, Word spared, Spaces& spaces) {
    thread.copies.wait(spared, [&](const Copy& copy) {
        std::memset(copy.to, 0, copy.bytes);
        if (copy.source_bytes > 0)
            std::memcpy(copy.to, spaces.in_global_memory(copy.from, copy.source_bytes), copy.source_bytes);
        spaces.shared.note_write(copy.to, copy.bytes, thread.index);
    });
}

} // namespace lathe::simulator
