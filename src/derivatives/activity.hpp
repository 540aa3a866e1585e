// Which values and memory carry a derivative.
#pragma once

#include "ir/builtins.hpp"

#include <llvm/ADT/SetVector.h>

namespace lathe::detail::derivatives {

/// What an access moves. The kinds in one array are followed apart, since a struct may hold several.
enum class Content : std::uint8_t { value, floats, bfloats, integers };

/// A value, or with any other content what the argument or array that it names holds.
using Node = std::pair<const llvm::Value*, Content>;

/// The argument or array that a pointer is an offset from.
llvm::Value* object_of(llvm::Value* pointer);

/// The address that a load, store, atomic or `memset` accesses. Null for any other instruction.
llvm::Value* address_in(llvm::Instruction& instruction);

/// The object of that address, or null.
llvm::Value* accessed_object(llvm::Instruction& instruction);

/// The same offset from another object. `index` gives each of its operands. `scale` multiplies it.
llvm::Value* rebased(llvm::IRBuilderBase& builder, llvm::Value* pointer, llvm::Value* base,
                     llvm::function_ref<llvm::Value*(llvm::Value*)> index, unsigned scale = 1);

/// A value is *active* if it depends on a source, and a sink depends on it. Dependence is followed through
/// integers too, so that a derivative which a trick with bits would lose is refused, and never taken for
/// zero.
class Activity {
public:
    Activity(llvm::ArrayRef<llvm::Instruction*> code, llvm::ArrayRef<Node> sources,
             llvm::ArrayRef<Node> sinks);

    [[nodiscard]] bool of(const llvm::Value* value) const {
        return active_.contains({value, Content::value});
    }
    /// One half of being active each.
    [[nodiscard]] bool is_varied(const llvm::Value* value) const {
        return varied_.contains({value, Content::value});
    }
    [[nodiscard]] bool is_useful(const llvm::Value* value) const {
        return useful_.contains({value, Content::value});
    }
    /// Whether the object needs a *shadow*, which has the derivative of each number at that number's offset.
    [[nodiscard]] bool has_shadow(const llvm::Value* object) const;
    /// Whether this store, atomic or `memset` changes what a shadow stands for.
    [[nodiscard]] bool changes_shadow(llvm::Instruction& instruction) const;

private:
    void require_rule(llvm::Instruction& instruction) const;

    llvm::SetVector<Node> varied_;
    llvm::SetVector<Node> useful_;
    llvm::DenseSet<Node> active_;
};

} // namespace lathe::detail::derivatives
