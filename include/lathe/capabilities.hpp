// What a device can do, and what compiled code needs of one.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

namespace lathe::detail {

/// Saved kernels hold the numbers of this enumeration and the next, so add to them only at the end.
enum class TargetKind : std::uint8_t { cpu, nvptx, spirv };

enum class Capability : std::uint8_t {
    fp64,
    fp16,
    system_scope, ///< Atomics and fences of `Scope::system`.
    subgroups_4,
    subgroups_8,
    subgroups_16,
    subgroups_32,
    subgroups_64,
    tensor_cores, ///< NVIDIA's mma.m16n8k16 and ldmatrix.
    dpas_8,       ///< Intel's matrix instruction, in subgroups of 8.
    dpas_16,
    async_copies, ///< From global to shared memory.
    fma_f16,      ///< As one instruction.
    fma_bf16,
    inline_ptx,
    // The floating-point atomics that SPIR-V may use as instructions.
    global_add_f32,
    global_min_max_f32,
    shared_add_f32,
    shared_min_max_f32,
    global_add_f64,
    global_min_max_f64,
    shared_add_f64,
    shared_min_max_f64,
    // PoCL lacks these two: it runs barriers and loops rightly only in code that was generated for it.
    any_barriers,
    any_loops,
    pause,
    warpgroups, ///< Hopper's wgmma, and its copies through tensor maps.
};

/// Nothing for a size that no device has.
constexpr std::optional<Capability> subgroups_of(int size) {
    switch (size) {
    case 4: return Capability::subgroups_4;
    case 8: return Capability::subgroups_8;
    case 16: return Capability::subgroups_16;
    case 32: return Capability::subgroups_32;
    case 64: return Capability::subgroups_64;
    default: return std::nullopt;
    }
}

/// An instruction that multiplies matrices, and the size of the subgroups that run it.
struct MatrixInstruction {
    Capability capability;
    int lanes;
};

inline constexpr MatrixInstruction matrix_instructions[] = {
    {Capability::tensor_cores, 32}, {Capability::dpas_8, 8}, {Capability::dpas_16, 16}};

/// The instruction that subgroups of this size can run, on a device that has it.
constexpr std::optional<Capability> matrix_instruction_for(int lanes) {
    for (const MatrixInstruction& instruction : matrix_instructions)
        if (instruction.lanes == lanes) return instruction.capability;
    return std::nullopt;
}

struct Capabilities {
    TargetKind kind = TargetKind::cpu;
    std::uint64_t set = 0;                      ///< Bit n stands for `Capability` n.
    int compute_capability = 0;                 ///< NVIDIA's: 90 for "sm_90a".
    char suffix = 0;                            ///< 'a' for "sm_90a".
    int ptx_version = 0;                        ///< 78 for PTX 7.8.
    std::vector<std::string> cpu_features = {}; ///< As LLVM names them: "avx2".
    int vector_bytes = 0;                       ///< Of one register of a CPU.

    static constexpr std::uint64_t set_of(std::initializer_list<Capability> members) {
        std::uint64_t bits = 0;
        for (const Capability member : members) bits |= std::uint64_t{1} << static_cast<unsigned>(member);
        return bits;
    }

    [[nodiscard]] bool has(Capability one) const { return (set & set_of({one})) != 0; }

    void put(Capability one, bool present = true) {
        set = present ? set | set_of({one}) : set & ~set_of({one});
    }

    /// In rising order.
    [[nodiscard]] std::vector<int> subgroup_sizes() const {
        std::vector<int> sizes;
        for (int size = 4; const std::optional<Capability> one = subgroups_of(size); size *= 2)
            if (has(*one)) sizes.push_back(size);
        return sizes;
    }

    /// The size of the subgroups that run its matrix instruction, or 0 if it has none.
    [[nodiscard]] int matrix_lanes() const {
        for (const MatrixInstruction& instruction : matrix_instructions)
            if (has(instruction.capability)) return instruction.lanes;
        return 0;
    }

    bool operator==(const Capabilities&) const = default;
};

} // namespace lathe::detail
