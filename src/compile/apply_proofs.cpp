// Draws the consequence of each claim that holds.
#include "compile/apply_proofs.hpp"

#include <llvm/IR/Constants.h>
#include <llvm/IR/InstIterator.h>

namespace lathe::detail {
namespace {

/// What holds for every launch that the variant could serve.
ProvedClaims proved_for_any_launch(const Proofs& proofs, const Variant& variant) {
    std::vector<Interval> registers;
    registers.reserve(proofs.inputs.size());
    for (const LaunchInput& input : proofs.inputs)
        registers.push_back(input.kind == LaunchInput::Kind::origin && !variant.has_origin
                                ? Interval::point(0)
                                : possible_values(input, variant.narrow));
    ProvedClaims claims;
    proofs.evaluate(registers, claims);
    return claims;
}

} // namespace

NarrowValues apply_proofs(llvm::Function& traced, const TracedKernel& kernel, const Variant& variant) {
    const Proofs& proofs = kernel.proofs;
    const ProvedClaims claims =
        variant.proved.empty() ? proved_for_any_launch(proofs, variant) : variant.proved;
    std::vector<llvm::Instruction*> instructions;
    for (llvm::Instruction& instruction : llvm::instructions(traced)) instructions.push_back(&instruction);

    NarrowValues narrow;
    for (const auto& [kind, number, claim] : proofs.consequences) {
        if (!is_proved(claims, claim)) continue;
        llvm::Instruction* instruction = instructions[number];
        switch (kind) {
            using enum Proofs::Consequence::Kind;
        case passes: instruction->eraseFromParent(); break;
        case is_true:
        case is_false:
            instruction->replaceAllUsesWith(llvm::ConstantInt::getBool(traced.getContext(), kind == is_true));
            break;
        case no_wrap: instruction->setHasNoSignedWrap(); break;
        case is_narrow: narrow.insert(instruction); break;
        }
    }
    return narrow;
}

} // namespace lathe::detail
