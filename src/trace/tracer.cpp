// Keeps a trace's scopes, and refuses values that have left theirs.
#include "trace/tracer.hpp"

#include "compile/slot_types.hpp"
#include "support/settings.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <atomic>

#include <llvm/ADT/StringExtras.h>

namespace lathe::detail {
namespace {

constexpr std::size_t most_instructions = 500'000;
constexpr std::size_t deepest_nesting = 256;

thread_local Tracer* active = nullptr;
std::atomic<std::uint64_t> scopes_opened{0};

/// Splits "name(a, b)". A bare name gets numbered parameters.
std::pair<std::string, std::vector<std::string>> parse_declaration(llvm::StringRef text, std::size_t count) {
    std::vector<std::string> names;
    text = text.trim();
    const std::size_t open = text.rfind('(');
    if (open == llvm::StringRef::npos || !text.ends_with(")")) {
        for (std::size_t i = 0; i < count; ++i) names.push_back(fmt::format("arg{}", i));
        return {text.str(), names};
    }
    if (const llvm::StringRef list = text.slice(open + 1, text.size() - 1).trim(); !list.empty())
        for (const llvm::StringRef name : llvm::split(list, ',')) names.push_back(name.trim().str());
    return {text.take_front(open).trim().str(), names};
}

} // namespace

std::string to_string(Where where) { return fmt::format("{}:{}", where.file_name(), where.line()); }

Tracer::Tracer(llvm::LLVMContext& lent, bool for_function, std::string_view declaration,
               std::span<const ParameterInfo> infos, Where where)
    : is_function{for_function}, context{lent}, sanitized{flag_setting("LATHE_SANITIZE", false)},
      has_line_table{!path_setting("LATHE_LINES").empty()}, outer_{active}, latest_{where} {
    const std::size_t named = infos.size() - (is_function ? 1 : 0);
    auto [name, names] = parse_declaration(declaration, named);
    signature.name = std::move(name);
    if (signature.name.empty() || llvm::is_contained(names, ""))
        fail(fmt::format("a name is missing in \"{}\"; write \"name(a, b)\" or \"name\"", declaration),
             where);
    if (names.size() != named)
        fail(fmt::format("\"{}\" names {} parameters, but the body takes {}", declaration, names.size(),
                         named),
             where);
    names.resize(infos.size(), "result");
    for (const auto& [info, text] : llvm::zip(infos, names)) {
        if (info.kind == ParameterKind::constant && (is_function || info.type.aggregate))
            fail(fmt::format("'{}' must be a Var: a Constant is a scalar parameter of a kernel", text),
                 where);
        signature.parameters.push_back(
            {text, info.kind, ElementType::of(info.type), info.rank, info.writable});
    }
    declare_function();
    open("the body", where);
    active = this;
}

Tracer::~Tracer() { active = outer_; }

void Tracer::declare_function() {
    llvm::SmallVector<llvm::Type*> types;
    for (int owner = 0; const Parameter& parameter : signature.parameters) {
        first_argument.push_back(static_cast<unsigned>(slots.size()));
        for (const Slot slot : parameter_slots(parameter.kind, parameter.rank, owner++)) {
            slots.push_back(slot);
            const bool is_value = slot.role == Slot::Role::value;
            if (is_function && (is_value || slot.role == Slot::Role::pointer))
                types.push_back(builder.getPtrTy(unknown_space));
            else if (is_value && parameter.type.aggregate)
                types.push_back(builder.getPtrTy(private_space));
            else
                types.push_back(slot_type(context, signature, slot));
        }
    }
    function = llvm::Function::Create(llvm::FunctionType::get(builder.getVoidTy(), types, false),
                                      llvm::GlobalValue::ExternalLinkage, portable_kernel_name, module);
    builder.SetInsertPoint(new_block("entry"));
}

Tracer* Tracer::current_if_any() noexcept { return active; }

llvm::IRBuilderBase& current_builder() { return active->builder; }

Tracer& Tracer::current() {
    if (!active)
        throw TraceError(
            "a kernel value was used outside a kernel: it exists only in the body of a Kernel or "
            "Function, on the thread that constructs it");
    if (active->spoiled_by_) active->fail(active->spoiled_by_, active->spoiled_at_);
    if (active->progress.instructions > most_instructions)
        active->fail(fmt::format("its trace has passed the limit of {} instructions; a native loop is "
                                 "unrolled, so write a long one with range",
                                 most_instructions),
                     active->latest_);
    return *active;
}

Where Tracer::users_line(Where where) const {
    return llvm::StringRef(where.file_name()).contains("lathe/dsl/") ? latest_ : where;
}

Where Tracer::reach(Where where, const Memory* accessed) {
    latest_ = users_line(where);
    if (sanitized || has_line_table)
        progress.line = to_metadata(context, {latest_.file_name(), latest_.line(),
                                              accessed ? llvm::StringRef(accessed->name) : "",
                                              accessed ? accessed->element.size : 0});
    return latest_;
}

llvm::Value* Tracer::sign(llvm::Value* value, std::optional<Where> where) {
    const Where line = users_line(where.value_or(latest_));
    if (auto* instruction = llvm::dyn_cast<llvm::Instruction>(value))
        instruction->setMetadata(origin_metadata, to_metadata(context, {line.file_name(), line.line()}));
    return value;
}

void trace::locate(Where where) { Tracer::current().reach(where); }

void trace::refuse(std::string_view problem, Where where) { Tracer::current().fail(problem, where); }

void Tracer::fail(std::string_view problem, Where where) const {
    where = users_line(where);
    throw TraceError(fmt::format("{}: in {} '{}': {}", to_string(where), is_function ? "function" : "kernel",
                                 signature.name, problem));
}

void Tracer::spoil(const char* problem, Where where) noexcept {
    if (spoiled_by_) return;
    spoiled_by_ = problem;
    spoiled_at_ = where;
}

OpenScope& Tracer::open(const char* what, Where where) {
    reach(where);
    // The first two are the body's own.
    if (scopes.size() >= deepest_nesting + 2)
        fail(fmt::format("branches and loops nest past the limit of {} here; a recursive helper is inlined "
                         "at every level",
                         deepest_nesting),
             where);
    return scopes.emplace_back(OpenScope{++scopes_opened, what, where});
}

void Tracer::close(std::uint64_t id) {
    if (scope() != id)
        fail(fmt::format("{} that starts here was left unfinished", scopes.back().what), scopes.back().where);
    closed_.push_back(scopes.back());
    scopes.pop_back();
}

void Tracer::run(Body body, const char* what, Where where) {
    const std::uint64_t id = open(what, where).id;
    try {
        body();
    } catch (...) {
        spoil("an exception left the body that starts here, so the trace is incomplete", where);
        throw;
    }
    current().close(id);
}

bool Tracer::is_open(std::uint64_t id) const {
    return id == scope() || std::ranges::binary_search(scopes, id, {}, &OpenScope::id);
}

void Tracer::require_open(std::uint64_t id) const {
    if (is_open(id)) return;
    const auto maker = std::ranges::find(closed_, id, &OpenScope::id);
    if (maker == closed_.end())
        fail("here or just after, a value from another kernel or function is used; pass it as a parameter",
             latest_);
    fail(fmt::format("here or just after, a value made in {} at {} is used outside it; declare a Var before "
                     "that, and assign to it",
                     maker->what, to_string(maker->where)),
         latest_);
}

llvm::Value* Tracer::value(Handle handle) const {
    require_open(handle.scope);
    return static_cast<llvm::Value*>(handle.ir);
}

llvm::Value* Tracer::value(Handle handle, Scalar type) {
    return convert_value(*this, value(handle), handle.type, type);
}

const Storage& Tracer::storage(Place place) const {
    require_open(place.scope);
    return *static_cast<const Storage*>(place.record);
}

SpanState& Tracer::span(View view) {
    require_open(view.scope);
    return *static_cast<SpanState*>(const_cast<void*>(view.record));
}

Mark Tracer::mark() const {
    llvm::BasicBlock* block = builder.GetInsertBlock();
    llvm::BasicBlock& entry = function->getEntryBlock();
    return {block, block->empty() ? nullptr : &block->back(), entry.empty() ? nullptr : &entry.front()};
}

std::pair<llvm::Value*, llvm::Align> Tracer::access(Place place) {
    const Storage& where = storage(place);
    if (progress.line && where.within) reach(where.where, where.within);
    for (const Storage::Bound& bound : where.bounds) check(bound);
    return {builder.CreateInBoundsPtrAdd(where.pointer, builder.getInt64(place.offset)),
            llvm::commonAlignment(llvm::Align(std::min(where.alignment, 16U)), place.offset)};
}

llvm::AllocaInst* Tracer::allocate(llvm::Type* type, llvm::Align alignment) {
    auto* variable = new llvm::AllocaInst(type, private_space, nullptr, alignment);
    variable->insertInto(&function->getEntryBlock(), function->getEntryBlock().begin());
    return variable;
}

void Tracer::enter(llvm::BasicBlock* block) {
    block->moveAfter(builder.GetInsertBlock());
    builder.SetInsertPoint(block);
}

std::uint32_t Tracer::site(Site site) {
    const auto [entry, added] = site_numbers_.emplace(site, static_cast<std::uint32_t>(sites.size()));
    if (added) sites.push_back(std::move(site));
    return entry->second;
}

std::uint32_t Tracer::site(Site::Kind kind, std::string subject, Where where) {
    where = reach(where);
    return site({kind, std::move(subject), where.file_name(), where.line()});
}

std::uint32_t Tracer::site(Site::Kind kind, const Memory& memory, int dimension, Where where) {
    where = reach(where);
    return site({kind, memory.name, where.file_name(), where.line(), memory.layout.rank > 1 ? dimension : -1,
                 memory.parameter});
}

void Tracer::note(Note note, llvm::Value* value) {
    // A function may be called by a kernel that is sanitized later.
    if (!sanitized && !is_function) return;
    call_builtin(builder, Builtin::note,
                 {builder.getInt32(static_cast<unsigned>(note)), value ? value : builder.getInt64(0)});
}

} // namespace lathe::detail
