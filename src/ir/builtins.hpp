// The portable module: what the language emits, and what every target must lower.
//
// The module has no triple. It defines one function, `portable_kernel_name`, whose arguments are the
// `parameter_slots` of each parameter in order. A value or a `Constant` has its `memory_type`, except that an
// aggregate is a private `ptr`, only read.
//
// - Values are scalars: i1, i8 to i64, half, float, double and pointers. Structs and `Vec`s are taken apart,
//   a bool in memory is an i8 of 0 or 1, and a `BFloat16` is an i16. Loads and stores carry the best
//   alignment known, which is what lets a target merge them. The type `bfloat` appears only between a bit
//   cast and an `fpext`, `fptrunc` or `atomicrmw`; `expand_bfloats` removes it for a target that lacks it.
// - Pointers keep the address space of their origin, and pass only through `getelementptr` and, if global,
//   `ptrtoint`.
//   Variables and private arrays are allocas of constant size in the entry block. Shared arrays are globals
//   in `shared_space`, and constant tables are constant globals in `constant_space`.
// - Control flow is reducible, and made of `br` and `ret` alone.
// - Nothing is undefined or poison, given that checks pass: no `nsw` on the user's arithmetic, shift counts
//   are masked, and divisors are made safe.
// - Atomics are LLVM's own instructions, in the scopes of `sync_scope`.
// - Exact operations are LLVM's intrinsics: sqrt, fabs, copysign, fma, fmuladd, floor, ceil, trunc, round,
//   roundeven, minimum, maximum, minimumnum, maximumnum, fptosi.sat, fptoui.sat, abs, smin, smax, umin, umax,
//   ctpop, ctlz, cttz, fshl, fshr, bitreverse, bswap; and memset, of a whole private array. Everything else
//   is a `Builtin`.
#pragma once

#include "model/signature.hpp"

#include <lathe/dsl/trace.hpp>

#include <llvm/IR/IRBuilder.h>

#include <optional>

namespace lathe::detail {

inline constexpr const char* portable_kernel_name = "lathe.kernel";

inline constexpr unsigned private_space = 0;
inline constexpr unsigned global_space = 1;
inline constexpr unsigned constant_space = 2;
inline constexpr unsigned shared_space = 3;

enum class Reduction : std::uint8_t { add, signed_min, signed_max, unsigned_min, unsigned_max };

/// What the sanitizer must know of the source, and cannot see in the instructions.
enum class Note : std::uint8_t {
    early_end,  ///< A `return_()`.
    together,   ///< A full subgroup is here, and agrees on the value.
    copy_start, ///< The accesses from here to `copy_end` are those of a `copy_async`.
    copy_end,
    commit,
    wait, ///< The value is how many batches of copies it leaves.
};

/// On a `Builtin::shuffle` whose lane may be absent, for `settle_subgroups` to give the caller's own value.
inline constexpr const char* any_lane_metadata = "lathe.any_lane";

enum class Builtin : std::uint8_t {
    // Removed by `specialise`, so no target sees these.
    global_id, ///< i64 (i32 constant dimension), as are the next five.
    local_id,
    group_id,
    global_size,
    local_size,
    group_count,
    subgroup_size, ///< i64 ()
    subgroup_id,   ///< i64 (): subgroups are consecutive runs of the linear local id.
    status,        ///< global ptr (): the device's `Status`.
    fingerprint,   ///< i64 (): `TracedKernel::fingerprint`.
    shared_array,  ///< shared ptr (i32 constant k, its declaration's operands): the k-th that the launch
                   ///< places.
    private_array, ///< private ptr, likewise: the k-th array sized at launch, zeroed at each call.
    target_has,    ///< i1 (i32 constant Capability). Code that it rules out may hold anything.

    offset, ///< i64 (i1 is dense, i64 offset if so, i64 index and stride for each axis): see offsets.hpp.
    check_layout, ///< void (i32 constant site, i1 is dense, i1 ok): a `check` that a dense layout passes.

    // For derivatives. `specialise` removes these too.
    derived, ///< any (value, and an input and its slope for each term): the value, with that derivative.
    shuffle_float, ///< any floating-point type (value, i32 lane): a `shuffle` of each of its words.
    recast,        ///< void (): a view reads floating-point bits as other numbers, or the other way.

    // Forward mode, which is expanded when the trace ends.
    derivative_start, ///< i32 (i32 constant directions): the region that follows.
    derivative_end,   ///< void (i32 region)
    seed,             ///< any (value, i32 region, its derivative along each direction): the value.
    tangent,          ///< any (value, i32 region, i32 constant direction): its derivative.

    // Removed when the trace ends. Their first operand is an i32 constant site.
    site_number,     ///< i32 (site)
    declare_shared,  ///< shared ptr (site, i32 element size, i32 rank, five i64 extents)
    declare_private, ///< private ptr, likewise

    can_copy_async, ///< i1 (ptr to, ptr from), of any address spaces. Removed when the trace ends.

    // Each is traced under `target_has`, and a target that has it lowers it straight after `specialise`. The
    // last three give a struct or a vector, which is at once taken apart.
    copy_async,      ///< void (shared ptr to, global ptr from, i32 constant bytes)
    commit_copies,   ///< void ()
    wait_for_copies, ///< void (i32 constant batches left)
    pause,           ///< void (i32 nanoseconds)
    load_matrices,   ///< four i32 (shared ptr row, i1 constant transposed)
    mma,  ///< four floats (i32 constant Scalar, four words of the left, two of the right, four float sums)
    dpas, ///< eight floats (i32 constant Scalar, eight of the left, eight of the right, eight float sums)

    // A target expands these with `tiles::lower`, straight after `specialise`. See model/tile_program.hpp.
    tile,        ///< void (i32 constant operation, and that operation's operands)
    tile_value,  ///< any scalar (that type's zero, i32 constant tile or TileInput), within a map or a
                 ///< reduction.
    tile_result, ///< void (i32 constant tile, its element), likewise.

    // For the sanitizer. `specialise` removes them from any other variant.
    note,            ///< void (i32 constant Note, i64 value)
    unchecked_index, ///< void (i32 constant site, i64 index, i64 extent): a check that the user turned off.

    // Made by `specialise`.
    hardware_local_id,  ///< i32 (i32 constant dimension), as are the next three.
    hardware_global_id, ///< Only for a GPU's narrow variant, without subgroups.
    hardware_group_id,
    hardware_local_size,
    shared_block, ///< shared ptr (), 16-byte aligned, where the block is not a parameter.

    thread, ///< i32 (): which of the CPU's threads runs the group. Only an adjoint that is made for the CPU
            ///< has it.
    chunk,  ///< i32 (): made and removed by the CPU's vectoriser.
    /// i1 (i32 constant point, i64 linear local id, i64 base, i64 address): a call of `sanitizer_watch`, on
    /// the CPU.
    watch,

    // A failed check stops its work-item before the next instruction and records the fault in `Status`. Other
    // work-items may stop early too; none may hang.
    check,       ///< void (i32 constant site, i1 ok)
    check_index, ///< void (i32 constant site, i64 index, i64 extent): ok if index < extent, both unsigned.

    barrier, ///< void (i32 constant site). It orders shared and global memory within the group.

    // Every work-item of the subgroup that has not ended reaches these together.
    lane_id,          ///< i32 ()
    subgroup_barrier, ///< void ()
    shuffle,          ///< i32 (i32 value, i32 lane below the subgroup size). An absent lane gives any value.
    ballot,           ///< i64 (i1): bit n is lane n's value, 0 for an absent lane.
    reduce,           ///< i32 (i32 value, i32 constant Reduction), over the lanes that are present.
    has_reduce, ///< i1 (): whether the target lowers `reduce`, which it guards. `settle_subgroups` removes
                ///< it.

    signed_mul_hi,   ///< i64 (i64, i64)
    unsigned_mul_hi, ///< i64 (i64, i64)

    /// float or double, from operands of that type: the <cmath> function that `math_name` gives, within
    /// OpenCL's limits of accuracy. Under `fast_math` the call has fast-math flags.
    math,
};

// The operands of `declare_shared` and `declare_private`.
inline constexpr unsigned element_size_operand = 1;
inline constexpr unsigned rank_operand = 2;
inline constexpr unsigned first_extent_operand = 3;

/// The module flag of an adjoint.
inline constexpr const char* adjoint_flag = "lathe.adjoint";

/// Calls a builtin, declaring it with the attributes that tell LLVM what it may move and merge.
llvm::CallInst* call_builtin(llvm::IRBuilderBase& builder, Builtin builtin,
                             llvm::ArrayRef<llvm::Value*> operands = {});

/// Calls `Builtin::math`. The names are rsqrt, cbrt, exp, exp2, exp10, expm1, log, log2, log10, log1p, sin,
/// cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh, erf, erfc, tgamma and lgamma, with one
/// operand; and pow, atan2, hypot, fmod and remainder, with two.
llvm::CallInst* call_math(llvm::IRBuilderBase& builder, llvm::StringRef name,
                          llvm::ArrayRef<llvm::Value*> operands);

/// Calls `Builtin::derived`, unless all is constant.
llvm::Value* call_derived(llvm::IRBuilderBase& builder, llvm::Value* value,
                          llvm::ArrayRef<llvm::Value*> terms);

/// Calls `Builtin::shuffle` for each word of the value. `any_lane` is that metadata, or null.
llvm::Value* shuffle_words(llvm::IRBuilderBase& builder, llvm::Value* value, llvm::Value* lane,
                           llvm::MDNode* any_lane);

/// Calls `Builtin::tile_value`.
llvm::CallInst* call_tile_value(llvm::IRBuilderBase& builder, llvm::Type* type, int which);

/// The builtin that `value` calls, if it calls one.
std::optional<Builtin> builtin_of(const llvm::Value* value);

/// The name that was given to `call_math`.
llvm::StringRef math_name(const llvm::CallInst& call);

/// The mangled name of the OpenCL C function that has this name and these scalar parameters.
std::string opencl_name(llvm::StringRef name, const llvm::FunctionType& type, bool is_signed = false);

/// An operand that the builtin's description calls constant.
unsigned constant_operand(const llvm::CallInst& call, unsigned operand = 0);

/// Every call of `builtin` in `function`, in the order of its blocks.
llvm::SmallVector<llvm::CallInst*> builtin_calls(llvm::Function& function, Builtin builtin);

/// Replaces each call of `builtin` with what `lower` builds in its place: null for one that gives no value.
void lower_builtin(llvm::Function& function, Builtin builtin,
                   llvm::function_ref<llvm::Value*(llvm::IRBuilderBase&, llvm::CallInst&)> lower);

/// The scopes are named "subgroup", "workgroup", "device" and "", as in LLVM's SPIR-V back end.
llvm::SyncScope::ID sync_scope(llvm::LLVMContext& context, Scope scope);

/// The address that a load, store or atomic operation accesses; null for any other instruction.
llvm::Value* accessed_pointer(llvm::Instruction& instruction);

/// Gives the pointers derived from `pointer` its address space.
void adopt_space(llvm::Value* pointer);

/// An integer or floating-point constant with the low bits of `bits`.
llvm::Constant* constant_from_bits(llvm::Type* type, std::uint64_t bits);

/// Adds an array to the function's entry block, and zeroes it where the builder is.
llvm::Value* zeroed_private_array(llvm::IRBuilderBase& builder, std::uint64_t bytes);

/// A scalar's type in memory and as a parameter, where a bool is an i8.
llvm::Type* memory_type(llvm::LLVMContext& context, Scalar scalar);

} // namespace lathe::detail
