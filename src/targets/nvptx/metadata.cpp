// Marks a function as an NVIDIA kernel.
#include "targets/nvptx/lower.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/InstIterator.h>

namespace lathe::detail::nvptx {

void keep_line_directives(Entry& entry) {
    llvm::DISubprogram* kernel = entry.function->getSubprogram();
    if (!kernel) return;
    // ptxas ends a string at any quote, escaped or not.
    llvm::DebugInfoFinder found;
    found.processSubprogram(kernel);
    for (const llvm::Instruction& instruction : llvm::instructions(*entry.function))
        found.processInstruction(*entry.module, instruction);
    std::vector<llvm::DIScope*> scopes(found.scopes().begin(), found.scopes().end());
    scopes.push_back(kernel);
    for (llvm::DIScope* scope : scopes) {
        if (!llvm::isa<llvm::DILocalScope>(scope)) continue;
        std::string name = scope->getFilename().str();
        std::ranges::replace(name, '"', '\'');
        scope->replaceOperandWith(0, llvm::DIFile::get(*entry.context, name, ""));
    }
    llvm::NamedMDNode* units = entry.module->getNamedMetadata("llvm.dbg.cu");
    units->clearOperands();
    kernel->replaceUnit(llvm::DIBuilder(*entry.module)
                            .createCompileUnit(llvm::dwarf::DW_LANG_C_plus_plus, kernel->getFile(), "Lathe",
                                               true, "", 0, "", llvm::DICompileUnit::DebugDirectivesOnly));
}

void mark_kernel(Entry& entry) {
    llvm::Function& function = *entry.function;
    llvm::LLVMContext& context = *entry.context;
    // LLVM reads the calling convention and the attributes. Other tools read the annotations.
    const auto annotate = [&](const char* name, std::uint32_t value) {
        entry.module->getOrInsertNamedMetadata("nvvm.annotations")
            ->addOperand(llvm::MDNode::get(
                context, {llvm::ValueAsMetadata::get(&function), llvm::MDString::get(context, name),
                          llvm::ValueAsMetadata::get(
                              llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value))}));
    };
    function.setCallingConv(llvm::CallingConv::PTX_Kernel);
    annotate("kernel", 1);
    const auto [most_items, fewest_groups] = entry.kernel.signature.options.launch_bounds;
    constexpr std::uint32_t group_that_always_fits = 256;
    const auto& size = entry.variant.group_size;
    if (most_items > 0) {
        function.addFnAttr("nvvm.maxntid", std::to_string(most_items));
        annotate("maxntidx", most_items);
    } else if (size[0] * size[1] * size[2] > group_that_always_fits) {
        // It keeps the registers within what such a group can have. ptxas refuses it beside `maxntid`, and
        // for a small group takes it as leave to use more registers, which costs occupancy.
        function.addFnAttr("nvvm.reqntid", fmt::format("{}", fmt::join(size, ",")));
        for (const auto& [name, value] : llvm::zip(std::array{"reqntidx", "reqntidy", "reqntidz"}, size))
            annotate(name, value);
    }
    if (fewest_groups > 0) {
        function.addFnAttr("nvvm.minctasm", std::to_string(fewest_groups));
        annotate("minctasm", fewest_groups);
    }
}

} // namespace lathe::detail::nvptx
