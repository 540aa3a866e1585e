// Takes large tables out of a module, and puts them back in its PTX.
#include "targets/nvptx/tables.hpp"

#include "ir/builtins.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Module.h>

#include <charconv>

namespace lathe::detail::nvptx {
namespace {

constexpr std::size_t smallest_large_table = 16384;

/// The last word is padded with zeros.
std::string definition_of(const std::string& name, const std::string& bytes) {
    std::string text =
        fmt::format(".global .align 16 .b64 {}[{}] = {{", name, llvm::divideCeil(bytes.size(), 8));
    for (std::size_t at = 0; at < bytes.size(); at += 8) {
        std::uint64_t word = 0;
        bytes.copy(reinterpret_cast<char*>(&word), sizeof word, at);
        char digits[16];
        text += at == 0 ? "0x" : ",0x";
        text.append(digits, std::to_chars(digits, std::end(digits), word, 16).ptr);
    }
    return text + "};";
}

} // namespace

LargeTables::LargeTables(llvm::Module& module) {
    for (llvm::GlobalVariable& table : module.globals()) {
        const auto* data = table.hasInitializer()
                               ? llvm::dyn_cast<llvm::ConstantDataArray>(table.getInitializer())
                               : nullptr;
        if (!data || table.getAddressSpace() != global_space ||
            data->getRawDataValues().size() < smallest_large_table)
            continue;
        table.setName(fmt::format("large_table_{}", tables_.size()));
        tables_.push_back({table.getName().str(), data->getRawDataValues().str()});
        table.setInitializer(nullptr);
        table.setLinkage(llvm::GlobalValue::ExternalLinkage);
    }
}

void LargeTables::define_in(std::string& ptx) const {
    for (const Table& table : tables_) {
        const std::size_t name = ptx.find(" " + table.name + "[");
        const std::size_t first = ptx.rfind(".extern", name);
        if (name == std::string::npos || first == std::string::npos)
            throw CompileError("internal error: the PTX does not declare " + table.name);
        ptx.replace(first, ptx.find(';', name) + 1 - first, definition_of(table.name, table.bytes));
    }
}

} // namespace lathe::detail::nvptx
