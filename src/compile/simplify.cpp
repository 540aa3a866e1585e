// A short pipeline: LLVM's O2 costs several times as much, and makes IR that SPIR-V cannot express.
#include "compile/simplify.hpp"

#include "compile/passes.hpp"
#include "compile/redundant_checks.hpp"
#include "compile/regions.hpp"
#include "compile/short_circuits.hpp"
#include "compile/unroll.hpp"
#include "ir/checks.hpp"

namespace lathe::detail {
namespace {

constexpr const char* unroll_by_hints = "loop-unroll<no-partial;no-runtime;no-peeling;no-upperbound>";

} // namespace

void simplify(Entry& entry, llvm::TargetMachine* machine, Unrolling unrolling) {
    llvm::Function& function = *entry.function;
    const auto run = [&](const std::string& passes) {
        run_passes(*entry.module, machine, "function(" + passes + ")");
    };
    const std::string tidy = machine ? "early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg"
                                     : "early-cse<memssa>,instsimplify,simplifycfg";
    if (unrolling != Unrolling::small) flatten_short_circuits(function);
    run("simplifycfg," + tidy);
    // An adjoint's first sweep may have loops that only its checks kept.
    if (entry.module->getModuleFlag(adjoint_flag)) run("adce,loop(loop-deletion),simplifycfg");
    if (has_loops(function)) {
        run("correlated-propagation,simplifycfg");
        remove_redundant_checks(entry);
        if (unrolling == Unrolling::small) {
            run("loop-mssa(loop-rotate,licm),loop-simplify");
            mark_constant_loops(function);
            run("loop(loop-unroll-full)," + std::string(unroll_by_hints) + ",sroa<modify-cfg>," + tidy);
        } else {
            run("loop-mssa(loop-rotate,licm),simplifycfg,loop-simplify");
            // A triangular loop gets a constant length only when the one around it has gone.
            for (int round = 0; round < 3 && mark_constant_loops(function); ++round)
                run("loop(loop-unroll-full),sroa<modify-cfg>," + tidy + ",loop-simplify");
        }
    }
    remove_redundant_checks(entry);
    for (const llvm::CallInst* check : checks_in(function)) entry.checks.push_back(constant_operand(*check));
    if (unrolling != Unrolling::small && has_loops(function)) {
        unroll_counted_loops(entry, unrolling);
        run(std::string(unroll_by_hints) + "," + tidy);
    }
    run("lower-switch,adce");
}

} // namespace lathe::detail
