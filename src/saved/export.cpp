// Writes plain code, and its argument table as JSON, for other runtimes.
#include "model/status.hpp"
#include "runtime/compile.hpp"
#include "runtime/kernel_state.hpp"
#include "support/files.hpp"

#include <lathe/saved.hpp>

#include <fmt/format.h>
#include <llvm/Support/FormatVariadic.h>
#include <llvm/Support/JSON.h>

namespace lathe::detail {
namespace {

namespace json = llvm::json;

json::Value text(const std::string& bytes) { return json::isUTF8(bytes) ? bytes : json::fixUTF8(bytes); }

json::Object describe(const ArgumentTable::Row& row, const Signature& signature) {
    constexpr const char* roles[] = {"value",       "pointer", "extent",        "global_size",
                                     "first_group", "status",  "shared_offset", "shared_block"};
    constexpr const char* spaces[] = {"private", "global", "constant", "shared"};
    const auto& [slot, info, base_type] = row;
    json::Object object{{"name", text(info.name)},
                        {"type_name", text(info.type_name)},
                        {"address_space", spaces[static_cast<int>(info.address_space)]},
                        {"access", info.access},
                        {"qualifiers", info.qualifiers},
                        {"size", info.size},
                        {"alignment", info.alignment},
                        {"offset", info.offset},
                        {"implicit", info.implicit},
                        {"role", roles[static_cast<int>(slot.role)]}};
    if (slot.role == Slot::Role::extent) object["of"] = text(signature.parameters[slot.owner].name);
    if (slot.role >= Slot::Role::extent && slot.role <= Slot::Role::first_group)
        object["dimension"] = slot.dimension;
    if (slot.role == Slot::Role::status) object["bytes"] = status_block_bytes;
    return object;
}

} // namespace

void export_code(const AnyKernel& kernel, const std::string& stem, const Target& target,
                 std::span<const Argument> constants) {
    const TracedKernel& traced = *kernel.state().traced;
    require_no_tiles(traced, "exported");
    const Generator& generator = target.generator();
    const Code code = generate(generator, traced, variant_for_any_launch(kernel, constants), false);
    json::Array rows;
    for (const ArgumentTable::Row& row : code.arguments.rows) rows.push_back(describe(row, traced.signature));
    const json::Value table = json::Object{{"version", 1},
                                           {"kernel", text(kernel.name())},
                                           {"entry", code.entry},
                                           {"triple", generator.triple()},
                                           {"argument_bytes", code.arguments.bytes},
                                           {"arguments", std::move(rows)}};
    const std::string path = fmt::format("{}.{}", stem, generator.file_extension());
    for (const auto& [name, contents] :
         {std::pair{path, code.bytes}, {path + ".json", llvm::formatv("{0:2}\n", table).str()}})
        if (const std::error_code error = replace_file(name, contents))
            throw Error(fmt::format("cannot write {}: {}", name, error.message()));
}

} // namespace lathe::detail
