// Random kernels for the proofs: index arithmetic under guards and in loops, with extents that only just fit.
#pragma once

#include <lathe/lathe.hpp>

#include <map>
#include <random>

namespace lathe::fuzz::indices {

/// An operation is done in one of these, and its result is then held as an `Index`.
enum class Type : std::uint8_t { i64, i32, u32, i16, u8 };

enum class Op : std::uint8_t {
    constant,
    scalar, ///< `number` picks it, as for the next five.
    variable,
    global_id,
    local_id,
    group_id,
    global_size,
    data, ///< An element of a small table in memory.
    convert,
    absolute,
    add,
    subtract,
    multiply,
    divide,
    remainder,
    shift_left,
    shift_right,
    bit_and,
    bit_or,
    bit_xor,
    min,
    max,
    less,
    less_equal,
    equal,
    not_equal,
    both,
    either,
    negation,
    choose,
};

struct Expression {
    Op op = Op::constant;
    Type type = Type::i64;
    Index number = 0;
    std::vector<Expression> operands = {};
};

enum class Do : std::uint8_t {
    define, ///< Adds a variable, up to the end of the block. So does each loop, for its body.
    read,   ///< From span `number`, at the operand less that span's shift.
    mix,    ///< Adds the operand to the result.
    branch,
    leave_if,
    count,   ///< A `range` of three operands.
    advance, ///< A `while_` that adds its third operand, and may wrap.
    halve,
    search, ///< A binary search between two operands.
    barrier,
};

struct Statement {
    Do action;
    Type type = Type::i64;
    int number = 0;
    std::vector<Expression> operands = {};
    std::vector<Statement> body = {};
    std::vector<Statement> otherwise = {};
};

inline constexpr int span_count = 2;
inline constexpr int table_size = 16;

struct Program {
    bool is_grid = false;
    int spans = 0; ///< How many are read.
    std::vector<Statement> body;
};

struct Launch {
    std::array<Index, 2> size;
    std::array<Index, 2> group_size;
    std::array<Index, 3> scalars; ///< The first two are `int`s.
    std::array<int, table_size> table;
    std::array<Index, span_count> shifts = {};
    std::array<Index, span_count> extents = {};
};

/// What element `i` of each span holds.
inline int element_at(Index i) { return static_cast<int>(i * 7 + 3); }

struct Expected {
    std::vector<std::uint32_t> results;
    /// For each work-item that fails, how the message of its first failure goes on after its id.
    std::map<std::array<Index, 2>, std::string> failures;
    std::array<std::vector<Index>, span_count> indices; ///< Each that is read, before the shift.
    bool takes_too_long = false;
};

Program generate(std::mt19937_64& random);
Launch random_launch(const Program& program, std::mt19937_64& random);

/// Unless `checks_bounds`, every read succeeds.
Expected run_in_plain_cpp(const Program& program, const Launch& launch, bool checks_bounds);

AnyKernel trace(const Program& program);

struct Tally {
    int failures = 0; ///< Launches that were meant to fail.
    int proofs = 0;   ///< Launches that only just fit, and ran with no check of a span.
};

/// Empty if every launch of this seed's kernel agrees with plain C++.
std::string disagreement(std::uint64_t seed, const Device& device, Tally& tally);

/// Calls `use` with a value of the C++ type.
template <std::invocable<int> F>
auto with_type(Type type, F use) {
    switch (type) {
    case Type::i32: return use(int{});
    case Type::u32: return use(unsigned{});
    case Type::i16: return use(std::int16_t{});
    case Type::u8: return use(std::uint8_t{});
    default: return use(Index{});
    }
}

} // namespace lathe::fuzz::indices
