// How code that has no derivative is refused.
#pragma once

#include <llvm/IR/Instruction.h>

#include <stdexcept>
#include <string>

namespace lathe::detail::derivatives {

/// The tracer makes a `TraceError` of it.
struct Refusal : std::runtime_error {
    using runtime_error::runtime_error;
    std::string place; ///< "file:line", or empty if no instruction nearby knows its own.
};

[[noreturn]] void refuse(const llvm::Instruction& culprit, const std::string& problem);

} // namespace lathe::detail::derivatives
