// The first step of every target: from the portable module to one entry function for one variant.
#pragma once

#include "ir/builtins.hpp"
#include "model/argument_table.hpp"
#include "model/traced_kernel.hpp"
#include "model/variant.hpp"

#include <llvm/IR/Module.h>

namespace lathe::detail {

/// In what a target would like to compute addresses.
enum class Indices : std::uint8_t {
    narrow,
    wide, ///< For a compiler that vectorises across work-items, and loses track of ids that are cut to 32
          ///< bits.
};

struct TargetFacts {
    const Capabilities& capabilities;
    std::string triple;
    int subgroup_size; ///< The size that the target will honour; never 0.
    Indices indices = Indices::narrow;
};

/// A kernel on its way to a target.
struct Entry {
    const TracedKernel& kernel;
    const Variant& variant;
    TargetFacts target;
    ArgumentTable arguments;
    std::unique_ptr<llvm::LLVMContext> context;
    std::unique_ptr<llvm::Module> module;
    llvm::Function* function = nullptr;     ///< Named `entry_name`; argument n is row n of `arguments`.
    bool has_global_ids = false;            ///< Positions use `Builtin::hardware_global_id`.
    std::vector<std::uint32_t> checks = {}; ///< The site of each check that `simplify` has left.

    /// Whether a gated variant records a fault. Ask after its checks are lowered, and before it gets its
    /// gate.
    [[nodiscard]] bool can_fail() const;
    [[nodiscard]] llvm::Argument* argument(Slot slot) const;
};

/// Builds the entry function from the signature and compiles in what the variant knows: constants, the group
/// size, proofs, ranges, alignment and `noalias`. For a GPU it narrows indices. The caller must still end the
/// work-items that lie past the launch's size. The module gets the triple and its data layout, variables
/// become SSA values, and code for other targets is removed.
Entry specialise(const TracedKernel& kernel, const Variant& variant, const TargetFacts& target);

} // namespace lathe::detail
