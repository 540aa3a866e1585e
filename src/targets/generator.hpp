// The interface of a target: from a traced kernel to the code that a driver loads.
#pragma once

#include "model/argument_table.hpp"
#include "model/traced_kernel.hpp"
#include "model/variant.hpp"

#include <lathe/capabilities.hpp>

namespace lathe::detail {

struct WatchedKernel;

/// What a launch must know of the code that it runs.
struct CodeTraits {
    bool flat_groups = false;           ///< A dispatch must give each group's work-items as one row.
    bool can_fail = false;              ///< It has a check left.
    bool short_addresses = false;       ///< The driver may compile it for allocations below 4 GiB.
    bool subgroups_follow_rows = false; ///< A subgroup may never span two rows of its group.
    std::uint8_t items_per_thread = 1;
    std::uint8_t dimension_of_items = 0; ///< Along it, a dispatch has that many times fewer groups.
    std::uint16_t shared_block_kib = 0;  ///< What its tiles take.
};

struct Code {
    std::string entry;   ///< The kernel's symbol.
    std::string bytes;   ///< PTX, SPIR-V or an object file.
    std::string llvm_ir; ///< The lowered module with its metadata, if it was asked for.
    ArgumentTable arguments;
    CodeTraits traits = {};
    std::string native = {}; ///< What a driver made of `bytes`, and can load again without them.
    Capabilities needs = {}; ///< What a device must have, for the code to run there.
    int level = 0;           ///< Of two that can run, the higher is faster.
    std::shared_ptr<const WatchedKernel> watched = {}; ///< For a sanitized variant.
    std::vector<std::uint32_t> checks = {};            ///< The site of each check that it makes.
};

/// Immutable, and safe to call from many threads.
class Generator {
public:
    explicit Generator(Capabilities of_target) : capabilities{std::move(of_target)} {}
    virtual ~Generator() = default;

    /// Gives code or throws a `CompileError`; it never ends the process.
    [[nodiscard]] virtual Code generate(const TracedKernel& kernel, const Variant& variant,
                                        bool keep_llvm_ir) const = 0;

    [[nodiscard]] virtual std::string triple() const = 0;

    /// "sm_90", for messages.
    [[nodiscard]] virtual std::string name() const = 0;
    /// Whatever affects its code, apart from the kernel, the variant and Lathe itself.
    [[nodiscard]] virtual std::string identity() const = 0;

    /// The usual suffix of a file of this target's code, without the dot.
    [[nodiscard]] virtual std::string_view file_extension() const = 0;

    /// What its code may use.
    const Capabilities capabilities;
};

} // namespace lathe::detail
