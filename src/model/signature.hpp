// What a kernel takes and needs: the one source of its argument table, metadata and launch parameters.
#pragma once

#include "model/tile_program.hpp"

#include <lathe/options.hpp>
#include <lathe/parameter.hpp>

#include <cstddef>
#include <string>
#include <vector>

namespace lathe::detail {

/// A `TypeInfo` that owns its name, so it outlives the code that traced the kernel.
struct ElementType {
    std::string name;
    std::uint32_t size = 0;
    std::uint32_t alignment = 0;
    bool aggregate = false;
    Scalar scalar = Scalar::u8;
    std::uint64_t layout = 0;

    static ElementType of(const TypeInfo& type) {
        return {type.name, type.size, type.alignment, type.aggregate, type.scalar, type.layout};
    }
};

struct Parameter {
    std::string name; ///< The user's text.
    ParameterKind kind = ParameterKind::value;
    ElementType type;
    int rank = 0;
    bool writable = false;
};

/// What the traced body does.
struct Features {
    bool barriers = false;
    bool shared_memory = false;
    bool subgroups = false;
    bool atomics = false; ///< Atomics or fences on the user's memory, pipes included.
    bool status = false;  ///< It has checks, barriers or prints, which may write to the status block.

    void include(const Features& other) {
        barriers |= other.barriers;
        shared_memory |= other.shared_memory;
        subgroups |= other.subgroups;
        atomics |= other.atomics;
    }

    /// Whether the kernel depends on its groups, so that a `Range` cannot launch it.
    [[nodiscard]] bool needs_grid() const { return barriers || shared_memory || subgroups; }
    /// Whether one work-item may see another's writes.
    [[nodiscard]] bool communicates() const { return barriers || subgroups || atomics; }
};

struct Signature {
    std::string name; ///< The user's text.
    Options options;
    std::vector<Parameter> parameters;
    Features features;
    std::size_t static_shared_bytes = 0;  ///< In the module's own globals.
    std::size_t static_private_bytes = 0; ///< In private arrays of constant size.
    int placed_shared_arrays = 0;         ///< Arrays that the launch places in the shared block.
    TileProgram tiles = {};
};

/// Constant-size shared arrays past this total go in the shared block, where a driver can opt in to more.
inline constexpr std::size_t max_static_shared_bytes = std::size_t{32} * 1024;

/// The most that one work-item's private arrays may hold together, on any device.
inline constexpr std::size_t max_private_bytes = std::size_t{256} * 1024;

/// One lowered parameter.
struct Slot {
    enum class Role : std::uint8_t {
        value,         ///< Parameter `owner` by value: a scalar, a bool as one byte, an aggregate `byval`.
        pointer,       ///< The global address of span or pipe `owner`.
        extent,        ///< i64: extent `dimension` of span `owner`.
        global_size,   ///< i64: the launch's work-items along `dimension`.
        first_group,   ///< i64: added to the hardware's group id, when a launch takes several dispatches.
        status,        ///< The global address of the device's `Status`.
        shared_offset, ///< i32: where placed shared array `owner` starts in the shared block.
        shared_block,  ///< The shared block. Only SPIR targets take it as a parameter, sized by the launch.
        ledger,        ///< These three are those of ledger.hpp, in a gated variant.
        board,
        gate,
        stride,     ///< i64: stride `dimension` of span `owner`, in a variant where that is not dense.
        origin,     ///< i64: added to the global id along `dimension`, in a variant that has an origin.
        is_dense,   ///< i1: whether the strides of span `owner` are the row-major ones. No launch passes it.
        tensor_map, ///< A `TensorMap` by value, for tile access `owner`.
    };
    Role role;
    int owner = 0;
    int dimension = 0;

    bool operator==(const Slot&) const = default;
};

/// What stands for one parameter in a traced function: its value or pointer, and for a span of rank 1 or more
/// then its extents, its strides and its flag.
std::vector<Slot> parameter_slots(ParameterKind kind, int rank, int owner);

struct Variant;

/// The kernel's lowered parameters: the user's in order, without any `Constant`, then the implicit ones.
std::vector<Slot> lowered_slots(const Signature& signature, const Variant& variant, bool with_shared_block);

/// The start of the text, with an underscore for each byte that is not an ASCII letter or digit.
std::string identifier(std::string_view text);

/// The kernel's name as an identifier that PTX, SPIR-V and ELF all accept and no library function has.
std::string entry_name(const Signature& signature);

} // namespace lathe::detail
