// Turns lines into metadata, and that into debug locations.
#include "ir/lines.hpp"

#include <llvm/ADT/StringExtras.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/DIBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>

namespace lathe::detail {

llvm::MDNode* to_metadata(llvm::LLVMContext& context, const Line& line) {
    const auto number = [&](unsigned value) {
        return llvm::ConstantAsMetadata::get(llvm::ConstantInt::get(llvm::Type::getInt32Ty(context), value));
    };
    return llvm::MDNode::get(context,
                             {llvm::MDString::get(context, line.file), number(line.number),
                              llvm::MDString::get(context, line.subject), number(line.element_size)});
}

std::optional<Line> line_of(const llvm::Instruction& instruction, llvm::StringRef kind) {
    const llvm::MDNode* node = instruction.getMetadata(kind);
    if (!node) return {};
    const auto text = [&](unsigned i) {
        return llvm::cast<llvm::MDString>(node->getOperand(i))->getString();
    };
    const auto number = [&](unsigned i) {
        return static_cast<unsigned>(
            llvm::mdconst::extract<llvm::ConstantInt>(node->getOperand(i))->getZExtValue());
    };
    return Line{text(0), number(1), text(2), number(3)};
}

void attach_line_table(llvm::Function& function, llvm::StringRef name) {
    // A debugger stops here first. The arithmetic of the parameters' layouts comes earlier, and is not the
    // body's.
    std::optional<Line> start;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
        if (!start && instruction.mayReadOrWriteMemory()) start = line_of(instruction);
    }
    if (!start) return;
    llvm::Module& module = *function.getParent();
    llvm::DIBuilder builder(module);
    llvm::DIFile* file = builder.createFile(start->file, "");
    builder.createCompileUnit(llvm::dwarf::DW_LANG_C_plus_plus, file, "Lathe", true, "", 0, "",
                              llvm::DICompileUnit::FullDebug);
    llvm::DISubprogram* kernel = builder.createFunction(
        file, name, "", file, start->number, builder.createSubroutineType(builder.getOrCreateTypeArray({})),
        start->number, llvm::DINode::FlagZero, llvm::DISubprogram::SPFlagDefinition);
    for (llvm::Instruction& instruction : llvm::instructions(function))
        if (const std::optional<Line> line = line_of(instruction)) {
            auto* scope = builder.createLexicalBlockFile(kernel, builder.createFile(line->file, ""));
            instruction.setDebugLoc(llvm::DILocation::get(module.getContext(), line->number, 0, scope));
        }
    function.setSubprogram(kernel);
    module.addModuleFlag(llvm::Module::Warning, "Debug Info Version", llvm::DEBUG_METADATA_VERSION);
    builder.finalize();
}

} // namespace lathe::detail
