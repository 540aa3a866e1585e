// Finds the bytes that an address names, in global, shared or local memory.
#pragma once

#include "simulators/cuda/shared_memory.hpp"
#include "simulators/cuda/thread.hpp"

namespace lathe::simulator {

/// Where the instruction's state space starts among generic addresses.
inline Word window_of(const Instruction& in) {
    if (in.has(Modifier::shared)) return Memory::shared_window;
    return in.has(Modifier::local) || in.has(Modifier::param) ? Memory::local_window : 0;
}

inline Word shared_address(const Thread& thread, const Operand& operand) {
    return static_cast<std::uint32_t>(thread.read(operand));
}

/// The memory that one block can reach.
struct Spaces {
    Spaces(const Launch& launch, Memory& memory)
        : global{memory}, shared{launch},
          parameters_end{launch.module->parameter_start + launch.parameters.size()} {}

    std::byte* in_global_memory(Word address, Word bytes) {
        global.bytes_moved += bytes;
        return global.at(address, bytes);
    }

    std::byte* locate(Thread& thread, const Instruction& in, const Operand& operand, Word bytes) {
        const Word address = window_of(in) + (in.has(Modifier::shared) ? shared_address(thread, operand)
                                                                       : thread.read(operand));
        if (address % bytes != 0) throw Fault("a misaligned address");
        const Word offset = address % Memory::shared_window;
        if (in.has(Modifier::global) || address - offset > Memory::local_window)
            return in_global_memory(address, bytes);
        if (address - offset == Memory::local_window) return within(thread.stack, offset, bytes);
        if (address - offset != Memory::shared_window) throw Fault("a null address");
        return shared.at(offset, bytes);
    }

    Memory& global;
    SharedMemory shared;
    Word parameters_end; ///< Each thread's stack starts with the kernel's parameters.
};

} // namespace lathe::simulator
