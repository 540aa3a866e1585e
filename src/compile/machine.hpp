// LLVM's target machines, which are slow to make and which one thread may use at a time.
#pragma once

#include "support/lender.hpp"

#include <llvm/Target/TargetMachine.h>

#include <memory>
#include <string>

namespace lathe::detail {

/// Runs LLVM's functions that register a target, while no other thread reads the registry.
void register_target(void (*initialise)());

class Machines {
public:
    using Loan = Lender<llvm::TargetMachine>::Loan;

    Machines(std::string triple, std::string processor, std::string features)
        : triple_{std::move(triple)}, processor_{std::move(processor)}, features_{std::move(features)} {}

    /// It fuses only what the IR allows.
    [[nodiscard]] Loan borrow() const;

private:
    [[nodiscard]] std::unique_ptr<llvm::TargetMachine> make() const;

    std::string triple_, processor_, features_;
    mutable Lender<llvm::TargetMachine> lender_;
};

} // namespace lathe::detail
