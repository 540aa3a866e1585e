// PTX, parsed into a form that is quick to interpret.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lathe::simulator {

using Word = std::uint64_t;

inline Word round_up(Word value, Word unit) { return (value + unit - 1) / unit * unit; }

struct Type {
    char kind = 'b'; ///< b, u, s or f. A predicate is b1.
    int bits = 0;
    bool brain = false;  ///< It is bf16.
    bool packed = false; ///< A register holds two, as for f16x2.

    /// The type's bits of `value`, extended as its sign says.
    [[nodiscard]] Word extend(Word value) const {
        const int spare = 64 - bits;
        return kind == 's' ? static_cast<Word>(static_cast<std::int64_t>(value << spare) >> spare)
                           : value << spare >> spare;
    }
};

#define LATHE_PTX_MODIFIERS(X)                                                                               \
    X(lo)                                                                                                    \
    X(hi)                                                                                                    \
    X(wide)                                                                                                  \
    X(cc)                                                                                                    \
    X(sat)                                                                                                   \
    X(relu)                                                                                                  \
    X(ftz)                                                                                                   \
    X(rz)                                                                                                    \
    X(rm)                                                                                                    \
    X(rp)                                                                                                    \
    X(rni)                                                                                                   \
    X(rzi)                                                                                                   \
    X(rmi)                                                                                                   \
    X(rpi)                                                                                                   \
    X(l)                                                                                                     \
    X(r)                                                                                                     \
    X(clamp)                                                                                                 \
    X(shiftamt)                                                                                              \
    X(to)                                                                                                    \
    X(NaN)                                                                                                   \
    X(global)                                                                                                \
    X(shared)                                                                                                \
    X(local)                                                                                                 \
    X(param)                                                                                                 \
    X(eq)                                                                                                    \
    X(ne)                                                                                                    \
    X(lt)                                                                                                    \
    X(le)                                                                                                    \
    X(gt)                                                                                                    \
    X(ge)                                                                                                    \
    X(ls)                                                                                                    \
    X(hs)                                                                                                    \
    X(equ)                                                                                                   \
    X(neu)                                                                                                   \
    X(ltu)                                                                                                   \
    X(leu)                                                                                                   \
    X(gtu)                                                                                                   \
    X(geu)                                                                                                   \
    X(num)                                                                                                   \
    X(nan)                                                                                                   \
    X(add)                                                                                                   \
    X(min)                                                                                                   \
    X(max)                                                                                                   \
    X(and_)                                                                                                  \
    X(or_)                                                                                                   \
    X(xor_)                                                                                                  \
    X(exch)                                                                                                  \
    X(cas)                                                                                                   \
    X(warp)                                                                                                  \
    X(idx)                                                                                                   \
    X(up)                                                                                                    \
    X(down)                                                                                                  \
    X(bfly)                                                                                                  \
    X(tf32)                                                                                                  \
    X(trans)                                                                                                 \
    X(arrive)                                                                                                \
    X(expect_tx)                                                                                             \
    X(parity)                                                                                                \
    X(read)                                                                                                  \
    X(bulk_group)                                                                                            \
    X(ballot)                                                                                                \
    X(any)                                                                                                   \
    X(all)

#define LATHE_ENUMERATE(name) name,
enum class Modifier : std::uint8_t { LATHE_PTX_MODIFIERS(LATHE_ENUMERATE) };
#undef LATHE_ENUMERATE
static_assert(static_cast<int>(Modifier::all) < 64, "an instruction keeps its modifiers in one word");

/// The registers that each thread has before those that a function declares. The clock stands still,
/// and `%dynamic` is no name of PTX's: it holds the address of dynamic shared memory.
inline constexpr std::array special_registers{
    "%tid.x",   "%tid.y",    "%tid.z",    "%ntid.x",   "%ntid.y", "%ntid.z",  "%ctaid.x", "%ctaid.y",
    "%ctaid.z", "%nctaid.x", "%nctaid.y", "%nctaid.z", "%laneid", "%clock64", "%dynamic", "_"};

/// Its value is a register, if it has one, plus an offset, plus the frame's address if it lies in the frame.
struct Operand {
    int reg = -1;
    Word offset = 0;
    bool in_frame = false;
    bool negated = false;
    bool is_predicate = false;
    std::uint32_t bytes = 0;    ///< Of a variable.
    std::vector<Operand> parts; ///< Of `{a, b}`, `(a, b)`, `a|b` or `[map, {a, b}]`.
};

struct Instruction;
/// Computes a result from operands that are not yet extended. `carry` is the thread's flag.
using Arithmetic = Word (*)(const Instruction&, const Word* operands, bool& carry);

enum class Action : std::uint8_t {
    compute,
    move,
    convert_address,
    load,
    store,
    atomic,
    reduce,
    branch,
    call,
    leave,
    exit,
    trap,
    barrier,
    shuffle,
    vote,
    reduce_warp,
    fence,
    multiply_matrices,
    load_matrices,
    store_matrices,
    round_to_tf32,
    elect,
    fence_async_proxy,
    copy_async,
    commit_copies,
    wait_for_copies,
    wait_for_all_copies,
    copy_tensor,
    commit_tensor_stores,
    wait_for_tensor_stores,
    mbarrier_init,
    mbarrier_invalidate,
    mbarrier_arrive,
    mbarrier_expect,
    mbarrier_complete,
    mbarrier_wait,
    wgmma,
    commit_wgmmas,
    wait_for_wgmmas
};

struct Instruction {
    Action action = Action::compute;
    Arithmetic arithmetic = nullptr;
    Type type;         ///< The first that it names.
    Type source;       ///< The last.
    Type factor;       ///< The second, which is that of a matrix product's A.
    Type right_factor; ///< The third, which is that of its B.
    Word modifiers = 0;
    Operand guard;
    std::vector<Operand> operands;
    std::string target; ///< A label or a function.
    std::size_t destination = 0;
    int line = 0;

    [[nodiscard]] bool has(Modifier modifier) const { return modifiers >> static_cast<int>(modifier) & 1; }
};

struct Function {
    bool is_kernel = false;
    std::vector<Operand> results;
    std::vector<Operand> parameters; ///< They lie in the frame; a kernel's start at `parameter_start`.
    std::vector<Instruction> code;
    int registers = special_registers.size();
    Word frame_bytes = 0;
    Word max_threads = 1024;
    std::vector<Word> required_block;
};

class Memory;

struct Module {
    /// Throws a `std::runtime_error` at anything that it does not know. Globals are allocated in `memory`.
    Module(std::string_view text, Memory& memory, int capability);

    int version = 0; ///< 78 for 7.8.
    std::map<std::string, Function> functions;
    Word parameter_start;
    Word static_shared_bytes = 0;
    Word dynamic_shared_alignment = 1;
    bool has_async_readers = false; ///< Whether wgmma or TMA may read shared memory.
    std::vector<Word> globals;

    /// What counts against a block's limit. ptxas pads it to the alignment of the dynamic part.
    [[nodiscard]] Word shared_bytes() const {
        return round_up(static_shared_bytes, dynamic_shared_alignment);
    }
};

/// A card keeps the first addresses of shared memory for itself.
inline constexpr Word reserved_shared_bytes = 1024;

/// Null for an opcode that is not arithmetic.
Arithmetic find_arithmetic(std::string_view opcode);

/// Applies an operation to the operands, or to each half of packed ones.
Word compute(Arithmetic operation, const Instruction& instruction, const std::array<Word, 4>& operands,
             bool& carry);

} // namespace lathe::simulator
