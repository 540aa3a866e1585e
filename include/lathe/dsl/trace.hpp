// The library's side of the language: each function here adds to the kernel that this thread is tracing.
#pragma once

#include <lathe/capabilities.hpp>
#include <lathe/half.hpp>
#include <lathe/options.hpp>
#include <lathe/parameter.hpp>

#include <array>
#include <initializer_list>
#include <memory>
#include <source_location>
#include <span>
#include <string_view>

namespace lathe {

/// Which work-items an atomic or a fence is ordered with.
enum class Scope : std::uint8_t { subgroup, group, device, system };
enum class Order : std::uint8_t { relaxed, acquire, release, acq_rel, seq_cst };

namespace detail {

using Where = std::source_location;
struct TracedKernel;
struct TracedFunction;

// Each of these three is valid only while the scope that made it is open, which every use checks.

/// A scalar value.
struct Handle {
    void* ir;
    std::uint64_t scope;
    Scalar type;
};

/// A variable or an element, or a member of one.
struct Place {
    const void* record;
    std::uint64_t scope;
    std::size_t offset = 0;

    [[nodiscard]] Place member(std::size_t at) const { return {record, scope, offset + at}; }
};

/// Elements in memory, with their extents.
struct View {
    const void* record;
    std::uint64_t scope;
};

/// How far the trace had come.
struct Mark {
    void* block;
    void* latest;          ///< Null at the start of the block.
    void* latest_variable; ///< The first instruction of the function, before which new variables go.
};

/// A reference to the user's lambda.
class Body {
public:
    template <std::invocable F>
        requires(!std::same_as<std::remove_const_t<F>, Body>)
    Body(F& lambda)
        : lambda_{&lambda}, call_{[](const void* f) { (*static_cast<F*>(const_cast<void*>(f)))(); }} {}
    void operator()() const { call_(lambda_); }

private:
    const void* lambda_;
    void (*call_)(const void*);
};

/// One scalar inside an element.
struct Field {
    std::size_t offset;
    Scalar type;
};

enum class Op : std::uint8_t {
    add,
    subtract,
    multiply,
    divide,
    remainder,
    bit_and,
    bit_or,
    bit_xor,
    shift_left,
    shift_right,
    min,
    max,
    mul_hi,
    rotate_left,
    rotate_right,
    equal,
    not_equal,
    less,
    less_equal,
    greater,
    greater_equal,
    negate,
    complement,
    logical_not,
    identity,
    abs,
    popcount,
    leading_zeros,
    trailing_zeros,
    reverse_bits,
};

enum class Position : std::uint8_t {
    global_id,
    local_id,
    group_id,
    global_size,
    local_size,
    group_count,
    subgroup_size,
    subgroup_id,
    lane_id,
};

enum class Atomic : std::uint8_t {
    add,
    subtract,
    min,
    max,
    bit_and,
    bit_or,
    bit_xor,
    exchange,
    compare_exchange,
    load,
    store
};

namespace trace {

// Kernels and functions.
LATHE_API std::shared_ptr<const TracedKernel> kernel(std::string_view declaration, const Options& options,
                                                     std::span<const ParameterInfo> parameters, Body body,
                                                     Where where);
/// A function's `value` parameters are places, which it shares with its caller.
LATHE_API std::shared_ptr<const TracedFunction>
function(std::string_view declaration, std::span<const ParameterInfo> parameters, Body body, Where where);
/// Each argument is a view; that of a `value` parameter has one element.
LATHE_API void call(const std::shared_ptr<const TracedFunction>& function, std::span<const View> arguments);
LATHE_API Place parameter_place(std::size_t parameter, const std::vector<Field>& fields = {});
LATHE_API View parameter_view(std::size_t parameter);
[[noreturn]] LATHE_API void refuse(std::string_view problem, Where where);

// Values.
/// What is traced next belongs to this line of the user's.
LATHE_API void locate(Where where);
LATHE_API Handle constant(Number number);
/// A host constant that is stored in `type`, where it must fit or round.
LATHE_API Handle stored_constant(Number number, Scalar type, Where where);
/// Refuses a comparison with a host number that C++ would first wrap, or that no value of `type` can equal.
LATHE_API void require_comparable(Op op, Scalar type, Number number);
/// The same value, as an operand in the current scope.
LATHE_API Handle use(Handle value);
LATHE_API Handle convert(Handle value, Scalar type);
LATHE_API Handle reinterpret(Handle value, Scalar type);
/// These convert their operands to `type` first, except that integers compare by value.
LATHE_API Handle unary(Op op, Scalar type, Handle a);
LATHE_API Handle binary(Op op, Scalar type, Handle a, Handle b);
LATHE_API Handle divide(Op op, Scalar type, Handle a, Handle b, Where where);
/// `a * b + c`, which the kernel's options may let fuse.
LATHE_API Handle multiply_add(Scalar type, Handle a, Handle b, Handle c);
LATHE_API Handle choose(Scalar type, Handle condition, Handle a, Handle b);
/// The <cmath> function of that name.
LATHE_API Handle math(std::string_view name, Scalar type, std::initializer_list<Handle> operands);
/// PTX on NVIDIA, and what `portable` leaves in `result` elsewhere.
LATHE_API void inline_ptx(std::string_view text, Place result, Scalar type,
                          std::initializer_list<Handle> operands, Body portable, Where where);

// Memory.
LATHE_API Place variable(const TypeInfo& type);
LATHE_API Handle load(Place place, Scalar type);
LATHE_API void store(Place place, Handle value);
LATHE_API void copy(Place to, Place from, const std::vector<Field>& fields);
LATHE_API void store_host(Place to, const void* from, const std::vector<Field>& fields);
LATHE_API bool is_element(Place place);
/// Whether no branch or loop has been entered since it was made.
LATHE_API bool is_made_here(Place place);
/// Its bounds are checked each time it is read or written.
LATHE_API Place element(View view, std::span<const Handle> indices, Where where);
/// One of the `count` elements that `whole` is made of. The bounds of `whole` are checked with its own.
LATHE_API Place component(Place whole, const TypeInfo& element, Index count, Handle index, Where where);
/// Memory that lives as long as the kernel, for the `Var` that an element is.
LATHE_API void* keep(std::size_t bytes);
LATHE_API Handle atomic(Atomic op, Place place, Scalar type, std::initializer_list<Handle> operands,
                        Order order, Scope scope);
/// Adds each operand to its component of a `Vec`, and replaces it with that component's old value.
LATHE_API void atomic_add_components(Place place, std::span<Handle> operands, Order order, Scope scope);
LATHE_API void fence(Order order, Scope scope);

// Views and arrays.
/// A view of the same elements, which a later swap of `view` leaves as it is.
LATHE_API View copy_view(View view);
LATHE_API void swap_views(View& a, View& b, Where where);
/// A view that each arm of a branch then sets with `choose_view`.
LATHE_API View unchosen_view();
LATHE_API void choose_view(View result, View chosen);
LATHE_API Handle extent(View view, int dimension, Where where);
LATHE_API Handle stride(View view, int axis, Where where);
LATHE_API Handle is_contiguous(View view);
LATHE_API Handle size(View view);
LATHE_API View view_of(Place place, const TypeInfo& element, Index count);
LATHE_API View unchecked(View view);
LATHE_API View subspan(View view, Handle offset, Handle count, Where where);
LATHE_API View slice(View view, int axis, std::array<Handle, 3> first_last_step, Where where);
LATHE_API View pick(View view, int axis, Handle index, Where where);
LATHE_API View permuted(View view, std::span<const int> order, Where where);
LATHE_API View flipped(View view, int axis, Where where);
LATHE_API View with_axis(View view, int axis, Where where);
LATHE_API View broadcast(View view, std::span<const Handle> extents, Where where);
LATHE_API View member(View view, const TypeInfo& type, std::size_t offset, Where where);
LATHE_API View reshape(View view, std::span<const Handle> extents, Where where);
LATHE_API View view_as(View view, Scalars held, const TypeInfo& element, Where where);
/// The memory of a pipe from `offset` on, as elements that need no checks.
LATHE_API View pipe_part(View pipe, const TypeInfo& element, std::size_t offset);
LATHE_API View shared_array(const TypeInfo& element, std::initializer_list<Handle> extents, Where where);
LATHE_API View private_array(const TypeInfo& element, std::initializer_list<Handle> extents, Where where);
LATHE_API View table(const TypeInfo& element, const void* elements, std::size_t count, Where where);

// Control flow.
/// What an `else_` needs to know of the `if_` before it.
struct Arms {
    void* record;
    std::uint64_t scope;
};
LATHE_API Mark mark();
/// Refuses a call whose other arguments were evaluated before its condition, if that changes their meaning.
/// `start` is the call's last argument. `read_arms` reads the others, into code that is thrown away.
LATHE_API void require_condition_first(Mark start, Handle condition, Body read_arms, Where where);
/// Traces `body` under the condition. `name` is what the user called, or null if the body may be empty.
LATHE_API Arms branch(Handle condition, Body body, const char* name, Where where);
/// Traces `body` for when no earlier arm was taken.
LATHE_API void otherwise(Arms arms, Body body, const char* name, Where where);
LATHE_API Arms else_if(Arms arms, Body test, const Handle& condition, Body body, Where where);
/// Opens the code that runs only when `left` equals `when`.
LATHE_API std::uint64_t begin_short_circuit(Handle left, bool when, Where where);
LATHE_API Handle end_short_circuit(std::uint64_t scope, Handle right);
/// Opens a loop and gives its counter. `unroll` is 0 for no hint.
LATHE_API Handle begin_range(Handle begin, Handle end, Handle step, int unroll, Where where);
LATHE_API void end_range(Handle counter);
LATHE_API void abandon_range(Handle counter) noexcept;
/// `test` sets `condition`.
LATHE_API void loop_while(Body test, const Handle& condition, Body body, Where where);
LATHE_API void leave_loop(bool to_next_iteration, Where where);
LATHE_API void end_work_item(Where where);

// Groups.
LATHE_API Handle position(Position which, int dimension, Where where);
LATHE_API void barrier(Where where);
LATHE_API void subgroup_barrier();
/// Whether a shuffle's caller knows that the lane it names is there.
enum class Source : std::uint8_t { present, any };
/// `lane` is taken modulo the subgroup's size.
LATHE_API Handle shuffle(Handle value, Handle lane, Source source);
/// Has the sanitizer check that a full subgroup is here, and agrees on these integers.
LATHE_API void require_together(std::initializer_list<Handle> arguments, Where where);
LATHE_API Handle ballot(Handle condition);
/// Whether the target has its own `reduce`, which must be traced under this condition.
LATHE_API Handle has_reduce();
/// The subgroup's sum, minimum or maximum of an integer of at most 32 bits.
LATHE_API Handle reduce(Op op, Handle value);

// Matrix units, and asynchronous copies.

/// The kernel's own option, which must suit a subgroup's matrix.
LATHE_API int matrix_subgroup_size(Where where);
/// Whether the kernel is compiled for a target that has it.
LATHE_API Handle target_has(Capability capability);
/// NVIDIA's mma.sync, on four registers of the left operand and two of the right. `float` stands for tf32.
LATHE_API void mma(Scalar type, std::span<const Handle> operands, std::span<Handle, 4> sums);
/// Intel's, for eight rows.
LATHE_API void dpas(Scalar type, std::span<const Handle, 8> left, std::span<const Handle, 8> right,
                    std::span<Handle, 8> sums);
/// Whether the element is in shared memory, at a multiple of 16 bytes. Its bounds are checked if it is
/// shared.
LATHE_API Handle is_shared_at_16(Place place);
/// NVIDIA's ldmatrix. The row's bounds are not checked.
LATHE_API void load_matrices(Place row, bool transposed, std::span<Handle, 4> words);
LATHE_API void copy_async(Place to, Place from, const TypeInfo& type, Body plainly, Where where);
LATHE_API void commit_copies(Where where);
LATHE_API void wait_for_copies(int batches_left, Where where);
LATHE_API void pause(Handle nanoseconds, Where where);

// Derivatives.

/// `value`, whose derivative is the sum of the products of each slope and the derivative of its input.
LATHE_API Handle derived(Handle value, std::span<const Handle> inputs, std::span<const Handle> slopes);
/// A variable, and its derivative along each of some directions.
struct Tangents {
    Place value;
    std::span<const Field> fields;
    std::span<const Place> along;
};
/// Traces `body`, which reads `input` and sets `output`, and then sets the output's derivatives.
LATHE_API void differentiate(Tangents input, Tangents output, Body body, Where where);

// Debugging.
LATHE_API void assertion(Handle condition, std::string_view message, Where where);
LATHE_API void print(std::string_view format, std::span<const Handle> values, Where where);

} // namespace trace
} // namespace detail
} // namespace lathe
