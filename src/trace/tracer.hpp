// The state of one trace: its module, its open scopes, and what it has learned of the kernel.
#pragma once

#include "ir/builtins.hpp"
#include "ir/lines.hpp"
#include "model/numbers.hpp"
#include "model/traced_kernel.hpp"
#include "trace/integers.hpp"

#include <lathe/dsl/trace.hpp>

#include <llvm/Analysis/InstSimplifyFolder.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Allocator.h>

#include <deque>
#include <map>

namespace lathe::detail {

/// Where a `Function`'s pointers live until a call gives them their true address space.
inline constexpr unsigned unknown_space = 7;

/// How a view that only picks and permutes lies in its parameter.
struct Lineage {
    std::array<int, max_rank> axes;                ///< The parameter's, for each of the view's.
    std::array<llvm::Value*, max_rank> picks = {}; ///< For each of the parameter's axes that has gone.
};

/// The elements of a span.
struct Memory {
    llvm::Value* pointer;
    Layout<KernelInteger> layout;
    llvm::Value* is_dense; ///< As in ir/offsets.hpp.
    Footprint element;
    std::string name;
    int parameter = -1; ///< As in `Site`.
    bool checked = true;
    bool is_in_pipe = false; ///< It has no extents to check against.
    std::optional<Lineage> lineage = {};

    /// Row-major elements with the extents of `shape`.
    static Memory dense(llvm::Value* pointer, const Layout<KernelInteger>& shape, const TypeInfo& element,
                        std::string name);

    [[nodiscard]] llvm::Value* extent(int axis) const { return layout.extents[axis].ir; }
    /// The slots of its parts, as if it were the first parameter.
    [[nodiscard]] const std::vector<Slot>& slots() const;
    [[nodiscard]] llvm::Value* part(Slot slot) const { return const_cast<Memory*>(this)->part(slot); }
    llvm::Value*& part(Slot slot);
};

/// What a `View` refers to: one span of the user's. swaps.cpp says when it needs variables.
struct SpanState {
    Memory memory; ///< As it was made.
    Mark made;
    llvm::SmallVector<llvm::AllocaInst*, 6> variables = {}; ///< One for each of the memory's slots.
    bool changes = false;                                   ///< They are stored to more than once.
    bool is_callers = false; ///< A `Function`'s parameter itself, and not a copy of it.
};

/// What a `Place` refers to.
struct Storage {
    struct Bound {
        std::uint32_t site;
        llvm::Value* index;
        llvm::Value* extent;
        bool checked = true; ///< If not, it is only for the sanitizer.
    };
    llvm::Value* pointer;
    std::uint32_t alignment;
    const Memory* within = nullptr; ///< Null for a variable.
    llvm::SmallVector<Bound, 2> bounds;
    bool holds_i1 = false; ///< A variable of type bool.
    bool outlives_element =
        false;        ///< It is in a private array from outside the code for one element of a tile.
    Where where = {}; ///< Of an element.
};

/// A body that is being traced.
struct OpenScope {
    std::uint64_t id;
    const char* what;
    Where where;
    llvm::BasicBlock* next = nullptr; ///< In a loop, where `continue_` goes.
    llvm::BasicBlock* exit = nullptr;
    llvm::Value* result = nullptr; ///< The variable of a short circuit.
    bool is_case = false;          ///< Of a `switch_`.
    bool is_sealed = false;        ///< No jump may leave it.
};

struct TracedFunction {
    std::string bitcode;
    std::vector<Slot> slots;
    std::vector<Site> sites;
    Features features;
    bool has_unchecked_views;
    std::uint64_t serial;                    ///< No other function in the process has it.
    std::vector<std::array<int, 2>> indices; ///< For each parameter, as `indices_of` gives them.
};

/// Counts the instructions that a builder adds, and gives each the current line.
struct Progress {
    std::size_t instructions = 0;
    llvm::MDNode* line = nullptr;
};
class Inserter final : public llvm::IRBuilderDefaultInserter {
public:
    explicit Inserter(Progress& progress) : progress_{&progress} {}

    void InsertHelper(llvm::Instruction* instruction, const llvm::Twine& name,
                      llvm::BasicBlock::iterator at) const override {
        IRBuilderDefaultInserter::InsertHelper(instruction, name, at);
        ++progress_->instructions;
        if (progress_->line) instruction->setMetadata(line_metadata, progress_->line);
    }

private:
    Progress* progress_;
};

/// While it lives, it is the trace of the thread that made it.
class Tracer {
public:
    Tracer(llvm::LLVMContext& lent, bool for_function, std::string_view declaration,
           std::span<const ParameterInfo> infos, Where where);
    ~Tracer();
    Tracer(const Tracer&) = delete;
    Tracer& operator=(const Tracer&) = delete;

    /// Throws a `TraceError` if there is none, or if the body has already broken a rule.
    static Tracer& current();
    static Tracer* current_if_any() noexcept;

    [[noreturn]] void fail(std::string_view problem, Where where) const;
    /// Makes the next use of this trace fail. For destructors, and for exceptions that the body may catch.
    void spoil(const char* problem, Where where) noexcept;
    /// Notes the latest line of the user's that the trace has seen, and gives it.
    Where reach(Where where, const Memory* accessed = nullptr);
    /// Gives an instruction its `origin_metadata`, which is by default the latest line.
    llvm::Value* sign(llvm::Value* value, std::optional<Where> where = {});
    [[nodiscard]] Where latest() const { return latest_; }

    OpenScope& open(const char* what, Where where);
    void close(std::uint64_t scope);
    /// Runs the user's lambda in a scope of its own.
    void run(Body body, const char* what, Where where);
    [[nodiscard]] std::uint64_t scope() const { return scopes.back().id; }
    [[nodiscard]] bool is_open(std::uint64_t scope) const;
    void require_open(std::uint64_t scope) const;

    [[nodiscard]] Handle handle(llvm::Value* value, Scalar type) const { return {value, scope(), type}; }
    [[nodiscard]] llvm::Value* value(Handle handle) const;
    /// The value converted to `type`.
    llvm::Value* value(Handle handle, Scalar type);
    Place place(Storage storage) { return {&storages_.emplace_back(std::move(storage)), scope()}; }
    [[nodiscard]] const Storage& storage(Place place) const;
    View view(Memory memory) { return {&spans.emplace_back(SpanState{std::move(memory), mark()}), scope()}; }
    SpanState& span(View view);
    /// What the span refers to at this point of the kernel.
    const Memory& memory(View view);
    [[nodiscard]] Mark mark() const;

    /// Checks the place's bounds, and gives its address.
    std::pair<llvm::Value*, llvm::Align> access(Place place);
    llvm::AllocaInst* allocate(llvm::Type* type, llvm::Align alignment);
    llvm::Type* value_type(Scalar type) {
        return type == Scalar::boolean ? builder.getInt1Ty() : memory_type(context, type);
    }
    llvm::BasicBlock* new_block(const char* name) {
        return llvm::BasicBlock::Create(context, name, function);
    }
    void enter(llvm::BasicBlock* block);

    std::uint32_t site(Site site);
    std::uint32_t site(Site::Kind kind, std::string subject, Where where);
    std::uint32_t site(Site::Kind kind, const Memory& memory, int dimension, Where where);
    void check(llvm::Value* ok, std::string problem, Where where);
    void check(const Storage::Bound& bound);
    /// Whether anything will test the indices and views of `memory`.
    [[nodiscard]] bool watches(const Memory& memory) const {
        return memory.checked || (sanitized && !memory.is_in_pipe);
    }
    /// Checks what a new view of `memory` needs.
    void check_view(const Memory& memory, llvm::Value* ok, std::string problem, Where where);
    /// Checks what a dense layout always has. It is never turned off, since the kernel cannot see its
    /// arguments' layouts, and a dense variant has no such check.
    void check_layout(const Memory& memory, KernelTruth ok, std::string problem, Where where);
    void note(Note note, llvm::Value* value = nullptr);

    const bool is_function;
    llvm::LLVMContext& context;
    llvm::Module module{"lathe", context};
    const bool sanitized;
    bool has_unchecked_views = false;
    const bool has_line_table;
    Progress progress;
    llvm::IRBuilder<llvm::InstSimplifyFolder, Inserter> builder{
        context, llvm::InstSimplifyFolder{module.getDataLayout()}, Inserter{progress}};
    llvm::Function* function = nullptr;
    Signature signature;
    std::vector<Slot> slots;              ///< Of the function's arguments.
    std::vector<unsigned> first_argument; ///< Of each parameter.
    std::vector<Site> sites;
    std::vector<OpenScope> scopes;
    std::uint64_t element_scope = 0; ///< The open scope of the code for one element of a tile, if any.
    std::deque<SpanState> spans;
    std::vector<std::pair<std::string, std::string>> swapped_names;
    std::deque<std::vector<llvm::BranchInst*>> arm_ends; ///< For each `if_`, the jumps that end its arms.
    std::map<std::shared_ptr<const TracedFunction>, llvm::Function*> linked_functions;
    std::shared_ptr<llvm::BumpPtrAllocator> elements = std::make_shared<llvm::BumpPtrAllocator>();

private:
    void declare_function();
    /// `where`, unless that is in one of Lathe's own headers.
    [[nodiscard]] Where users_line(Where where) const;

    Tracer* outer_;
    Where latest_;
    const char* spoiled_by_ = nullptr;
    Where spoiled_at_;
    std::vector<OpenScope> closed_;
    std::deque<Storage> storages_;
    std::deque<Memory> memories_;
    std::map<Site, std::uint32_t> site_numbers_;
};

/// The address of the element at `indices` along the axes from `first_axis` on, and at 0 along the others.
/// Were the memory dense, it would be element number `dense_offset()`.
llvm::Value* element_address(Tracer& tracer, const Memory& memory, int first_axis,
                             llvm::ArrayRef<llvm::Value*> indices,
                             llvm::function_ref<llvm::Value*()> dense_offset);

/// The extents that the user gave, with no strides.
Layout<KernelInteger> shape_of(Tracer& tracer, std::span<const Handle> extents);

/// Ends the trace of a function, whose body has run.
std::shared_ptr<const TracedFunction> finish_function(Tracer& tracer, Where where);

/// Gives arithmetic the flags that the kernel's options ask for.
void apply_arithmetic_options(llvm::Function& function, const Options& options);

/// Ends the trace of a kernel whose variables are values.
std::shared_ptr<TracedKernel> finish_kernel(Tracer& tracer);

/// Expands forward mode. A refusal is a `TraceError`.
void settle_tangents(Tracer& tracer, Where where);

/// The value of one scalar type in another, as `cast` defines it.
llvm::Value* convert_value(Tracer& tracer, llvm::Value* value, Scalar from, Scalar to);

/// The type in which arithmetic on `type` is done. A `float` has enough digits that rounding its sums,
/// products, quotients and roots to 16 bits gives the correctly rounded result.
constexpr Scalar working_type(Scalar type) {
    return type == Scalar::f16 || type == Scalar::bf16 ? Scalar::f32 : type;
}

/// What a check of `index` must compare with `extent`. Null if it cannot fail.
llvm::Value* index_to_check(llvm::Value* index, llvm::Value* extent);

/// For a check of an index or a view: the parameter that it guards, or -1. Nothing for any other check.
std::optional<int> guarded_parameter(const llvm::CallInst& check, const Site& site);
void set_guarded_parameter(llvm::CallInst& check, int parameter);

void remove_check(llvm::CallInst& check);
/// Removes a check of an index or a view, but for the sanitizer.
void turn_off_check(const Tracer& tracer, llvm::CallInst& check);

/// Ends a trace's spans: afterwards each pointer is again an offset from one argument or array. It also
/// removes the blocks that cannot be reached.
void settle_spans(Tracer& tracer, Where where);

/// Replaces each access through a pointer that is chosen at run time with one access for each choice.
void split_chosen_accesses(Tracer& tracer, Where where);

/// Decides which copies are asynchronous, once each pointer's address space is known.
void settle_copies(llvm::Function& function);

/// Refuses a jump that would leave the scopes from `first` on, if one belongs to tiles or to a derivative.
void require_no_sealed_scope(const Tracer& tracer, std::size_t first, Where where);

[[noreturn]] void refuse_window(const Tracer& tracer, Where where);

/// Refuses what a kernel with tiles cannot do, and decides where each tile lives. Variables must be values.
void settle_tiles(Tracer& tracer, Where where);

/// "file:line".
std::string to_string(Where where);

/// Gives each array its memory, once variables are SSA values.
LaunchArrays place_arrays(Tracer& tracer);

/// The number that the host knows as this value, if there is one.
std::optional<LaunchInput> launch_input(const Tracer& tracer, const llvm::Value* value);

/// Lets the host compute `extents`, which are those of each array in turn, at each launch.
void record_extents(Tracer& tracer, llvm::ArrayRef<llvm::Value*> extents, LaunchArrays& arrays);

} // namespace lathe::detail
