// Runs LLVM's optimiser and code generator, turning their failures into exceptions.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace llvm {
class Module;
class TargetMachine;
} // namespace llvm

namespace lathe::detail {

/// Runs a pipeline in the syntax of `opt -passes=`. `machine` may be null.
void run_passes(llvm::Module& module, llvm::TargetMachine* machine, std::string_view pipeline);

/// Throws a `CompileError` that names `stage` if the module is not valid IR.
void verify(const llvm::Module& module, std::string_view stage);

enum class OutputKind { assembly, object };

/// Generates code. An error that LLVM diagnoses becomes a `CompileError`. `left_out` names passes of the
/// back end that are not to run.
std::string emit(llvm::Module& module, llvm::TargetMachine& machine, OutputKind kind,
                 std::span<const std::string_view> left_out = {});

std::string to_text(const llvm::Module& module);

} // namespace lathe::detail
