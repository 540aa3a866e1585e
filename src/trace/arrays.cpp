// Shared and private arrays: declared while tracing, and given memory when the trace ends.
#include "trace/tracer.hpp"

#include "compile/passes.hpp"

#include <llvm/Support/CheckedArithmetic.h>

namespace lathe::detail {
namespace {

using llvm::Value;

View declare(Builtin builtin, const char* kind, const TypeInfo& element,
             std::initializer_list<Handle> extents, Where where) {
    Tracer& tracer = Tracer::current();
    auto& b = tracer.builder;
    Memory memory = Memory::dense(nullptr, shape_of(tracer, extents), element,
                                  std::string("the ") + kind + " array declared at " + to_string(where));
    llvm::SmallVector<Value*> operands{b.getInt32(tracer.site(Site::Kind::array, memory.name, where)),
                                       b.getInt32(element.size), b.getInt32(extents.size())};
    for (int axis = 0; axis < memory.layout.rank; ++axis) operands.push_back(memory.extent(axis));
    operands.resize(first_extent_operand + max_rank, b.getInt64(1));
    memory.pointer = call_builtin(b, builtin, operands);
    return tracer.view(std::move(memory));
}

auto extents_of(const llvm::CallInst& declaration) {
    const llvm::Use* first = declaration.arg_begin() + first_extent_operand;
    return llvm::make_range(first, first + constant_operand(declaration, rank_operand));
}

/// Nothing if an extent is negative or not constant, or if the size overflows: the launch deals with those.
std::optional<std::uint64_t> constant_bytes(const llvm::CallInst& declaration) {
    std::optional<std::int64_t> bytes = constant_operand(declaration, element_size_operand);
    for (const Value* extent : extents_of(declaration)) {
        const auto* constant = llvm::dyn_cast<llvm::ConstantInt>(extent);
        if (!bytes || !constant || constant->isNegative()) return {};
        bytes = llvm::checkedMul(*bytes, constant->getSExtValue());
    }
    return bytes;
}

} // namespace

View trace::shared_array(const TypeInfo& element, std::initializer_list<Handle> extents, Where where) {
    Tracer::current().signature.features.shared_memory = true;
    return declare(Builtin::declare_shared, "shared", element, extents, where);
}

View trace::private_array(const TypeInfo& element, std::initializer_list<Handle> extents, Where where) {
    return declare(Builtin::declare_private, "private", element, extents, where);
}

LaunchArrays place_arrays(Tracer& tracer) {
    llvm::Function& function = *tracer.function;
    const auto has_computed_extent = [&](Builtin builtin) {
        return llvm::any_of(builtin_calls(function, builtin),
                            [](const llvm::CallInst* call) { return !constant_bytes(*call); });
    };
    if (has_computed_extent(Builtin::declare_shared) || has_computed_extent(Builtin::declare_private))
        run_passes(
            tracer.module, nullptr,
            "function(sroa<preserve-cfg>,early-cse,simplifycfg<no-switch-range-to-icmp>,lower-switch)");

    LaunchArrays launch;
    llvm::SmallVector<Value*> extents;

    Signature& signature = tracer.signature;
    const auto defer = [&](llvm::IRBuilderBase& b, const llvm::CallInst& call, Builtin builtin, int& count) {
        launch.arrays.push_back({builtin == Builtin::shared_array, constant_operand(call),
                                 constant_operand(call, element_size_operand),
                                 static_cast<int>(constant_operand(call, rank_operand))});
        llvm::append_range(extents, extents_of(call));
        llvm::SmallVector<Value*> operands{b.getInt32(count++)};
        llvm::append_range(operands, call.args());
        return call_builtin(b, builtin, operands);
    };
    const auto bytes_type = [&](std::uint64_t bytes) {
        return llvm::ArrayType::get(tracer.builder.getInt32Ty(),
                                    llvm::alignTo(std::max<std::uint64_t>(bytes, 1), 16) / 4);
    };

    lower_builtin(function, Builtin::declare_shared,
                  [&](llvm::IRBuilderBase& b, llvm::CallInst& call) -> Value* {
        const std::optional<std::uint64_t> bytes = constant_bytes(call);
        if (!bytes || signature.static_shared_bytes + *bytes > max_static_shared_bytes)
            return defer(b, call, Builtin::shared_array, signature.placed_shared_arrays);
        llvm::ArrayType* type = bytes_type(*bytes);
        signature.static_shared_bytes += 4 * type->getNumElements();
        auto* global = new llvm::GlobalVariable(
            tracer.module, type, false, llvm::GlobalValue::InternalLinkage, llvm::UndefValue::get(type),
            "shared", nullptr, llvm::GlobalValue::NotThreadLocal, shared_space);
        global->setAlignment(llvm::Align(16));
        return global;
    });
    int private_arrays = 0;
    lower_builtin(function, Builtin::declare_private,
                  [&](llvm::IRBuilderBase& b, llvm::CallInst& call) -> Value* {
        const std::optional<std::uint64_t> bytes = constant_bytes(call);
        if (!bytes || signature.static_private_bytes + *bytes > max_private_bytes)
            return defer(b, call, Builtin::private_array, private_arrays);
        signature.static_private_bytes += *bytes;
        return zeroed_private_array(b, *bytes);
    });
    if (!launch.arrays.empty()) record_extents(tracer, extents, launch);
    return launch;
}

} // namespace lathe::detail
