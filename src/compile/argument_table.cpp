// Lays a signature out for a target: the one place where a parameter's size is computed.
#include "model/argument_table.hpp"

#include "compile/slot_types.hpp"
#include "ir/builtins.hpp"
#include "model/tensor_map.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/TargetParser/Triple.h>

namespace lathe::detail {
namespace {

/// OpenCL's canonical spelling, in which `float4` is a typedef.
std::string base_type_name(const ElementType& type) {
    const llvm::StringRef name = type.name;
    const llvm::StringRef scalar = name.rtrim("0123456789");
    const bool is_vector = type.aggregate && scalar != name &&
                           llvm::is_contained({"char", "uchar", "short", "ushort", "int", "uint", "long",
                                               "ulong", "half", "float", "double"},
                                              scalar);
    if (!is_vector) return type.name;
    return fmt::format("{} __attribute__((ext_vector_type({})))", scalar.str(),
                       name.substr(scalar.size()).str());
}

ArgumentTable::Row describe_explicit(const Parameter& parameter, Slot slot) {
    ArgumentTable::Row row{slot,
                           {.name = parameter.name, .type_name = parameter.type.name, .access = "none"},
                           base_type_name(parameter.type)};
    if (slot.role == Slot::Role::pointer) row.info.address_space = AddressSpace::global;
    if (parameter.kind == ParameterKind::span) {
        row.info.type_name += '*';
        row.base_type_name += '*';
        if (!parameter.writable) row.info.qualifiers = "const";
    } else if (parameter.kind == ParameterKind::pipe) {
        row.info.access = parameter.writable ? "write_only" : "read_only";
        row.info.qualifiers = "pipe";
    }
    return row;
}

ArgumentTable::Row describe(const Signature& signature, Slot slot) {
    const auto implicit = [&](std::string name, const char* type,
                              AddressSpace space = AddressSpace::private_) {
        return ArgumentTable::Row{slot,
                                  {.name = std::move(name),
                                   .type_name = type,
                                   .address_space = space,
                                   .access = "none",
                                   .implicit = true},
                                  type};
    };
    switch (slot.role) {
        using enum Slot::Role;
    case value:
    case pointer:
    case is_dense: break;
    case extent:
    case stride:
        return implicit(fmt::format("{}_{}{}", signature.parameters[slot.owner].name,
                                    slot.role == extent ? "extent" : "stride", slot.dimension),
                        "long");
    case origin: return implicit(fmt::format("lathe_origin{}", slot.dimension), "long");
    case global_size: return implicit(fmt::format("lathe_global_size{}", slot.dimension), "long");
    case first_group: return implicit(fmt::format("lathe_first_group{}", slot.dimension), "long");
    case status: return implicit("lathe_status", "ulong*", AddressSpace::global);
    case ledger: return implicit("lathe_ledger", "uint*", AddressSpace::global);
    case board: return implicit("lathe_board", "ulong*", AddressSpace::global);
    case gate: return implicit("lathe_gate", "ulong");
    case shared_offset: return implicit(fmt::format("lathe_shared_offset{}", slot.owner), "uint");
    case tensor_map: return implicit(fmt::format("lathe_tensor_map{}", slot.owner), "CUtensorMap");
    case shared_block: return implicit("lathe_shared_block", "uchar*", AddressSpace::shared);
    }
    return describe_explicit(signature.parameters[slot.owner], slot);
}

} // namespace

llvm::Type* slot_type(llvm::LLVMContext& context, const Signature& signature, Slot slot) {
    switch (slot.role) {
        using enum Slot::Role;
    case value: break;
    case pointer:
    case ledger:
    case board:
    case status: return llvm::PointerType::get(context, global_space);
    case is_dense: return llvm::Type::getInt1Ty(context);
    case extent:
    case stride:
    case origin:
    case global_size:
    case gate:
    case first_group: return llvm::Type::getInt64Ty(context);
    case shared_offset: return llvm::Type::getInt32Ty(context);
    case shared_block: return llvm::PointerType::get(context, shared_space);
    case tensor_map:
        return llvm::StructType::get(
            llvm::ArrayType::get(llvm::Type::getInt64Ty(context), sizeof(TensorMap) / 8));
    }
    const ElementType& type = signature.parameters[slot.owner].type;
    if (!type.aggregate) return memory_type(context, type.scalar);
    // Only the size and alignment matter, since members are read at the host's byte offsets.
    const std::uint32_t word = std::min<std::uint32_t>(type.alignment, 8);
    llvm::Type* words = llvm::ArrayType::get(llvm::Type::getIntNTy(context, 8 * word), type.size / word);
    return llvm::StructType::get(context, llvm::ArrayRef(words));
}

ArgumentTable argument_table(const Signature& signature, std::string_view triple_name,
                             const Variant& variant) {
    llvm::Triple triple(llvm::Triple::normalize(triple_name));
    // LLVM would give 32-bit SPIR the pointers of 64-bit SPIR.
    if (triple.getArch() == llvm::Triple::spir) triple.setArch(llvm::Triple::spirv32);
    const std::string description =
        triple.getArch() == llvm::Triple::UnknownArch ? "" : triple.computeDataLayout();
    if (description.empty())
        throw CompileError(fmt::format("'{}' is not a target triple that LLVM has a data layout for; try "
                                       "'nvptx64-nvidia-cuda' or 'spir64-unknown-unknown'",
                                       triple_name));
    const llvm::DataLayout layout(description);
    llvm::LLVMContext context;

    ArgumentTable table;
    for (const Slot slot : lowered_slots(signature, variant, triple.isSPIROrSPIRV())) {
        ArgumentTable::Row row = describe(signature, slot);
        llvm::Type* type = slot_type(context, signature, slot);
        row.info.size = layout.getTypeAllocSize(type);
        row.info.alignment = layout.getABITypeAlign(type).value();
        // ptxas aligns a parameter's address, and the parameters start at a multiple of only 16. So the
        // driver must lay out those of a kernel with a tensor map.
        if (slot.role == Slot::Role::tensor_map)
            row.info.alignment = alignof(TensorMap);
        else if (type->isStructTy())
            row.info.alignment = std::min(signature.parameters[slot.owner].type.alignment, 16U);
        row.info.offset = llvm::alignTo(table.bytes, row.info.alignment);
        table.bytes = row.info.offset + row.info.size;
        table.rows.push_back(std::move(row));
    }
    return table;
}

} // namespace lathe::detail
