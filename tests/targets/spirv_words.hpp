// The instructions of a SPIR-V module, for tests to look through.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace lathe::test {

struct SpirvWords {
    static constexpr std::uint32_t function_call = 57;
    static constexpr std::uint32_t control_barrier = 224;
    static constexpr std::uint32_t memory_barrier = 225;
    static constexpr std::uint32_t atomic_load = 227;

    /// Those that give a value, and have their scope as the fourth operand.
    static bool is_atomic(std::uint32_t opcode) {
        return opcode == atomic_load || (opcode >= 229 && opcode <= 242) || opcode == 5614 ||
               opcode == 5615 || opcode == 6035;
    }

    struct Instruction {
        std::uint32_t opcode;
        std::vector<std::uint32_t> operands;
    };

    explicit SpirvWords(const std::string& code) {
        std::vector<std::uint32_t> words(code.size() / 4);
        std::memcpy(words.data(), code.data(), code.size());
        for (auto at = words.begin() + 5; at < words.end(); at += *at >> 16)
            instructions.push_back({*at & 0xFFFF, {at + 1, at + (*at >> 16)}});
    }

    [[nodiscard]] std::ptrdiff_t count(std::uint32_t opcode) const {
        return std::ranges::count(instructions, opcode, &Instruction::opcode);
    }

    [[nodiscard]] std::uint32_t constant(std::uint32_t id) const {
        constexpr std::uint32_t number = 43;
        constexpr std::uint32_t null = 46;
        for (const auto& [opcode, operands] : instructions)
            if ((opcode == number || opcode == null) && operands[1] == id)
                return opcode == null ? 0 : operands[2];
        throw std::runtime_error("that id is no constant");
    }

    std::vector<Instruction> instructions;
};

} // namespace lathe::test
