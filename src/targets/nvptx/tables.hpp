// Writes large constant tables into PTX.
#pragma once

#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace lathe::detail::nvptx {

/// LLVM writes a table one decimal byte at a time, which is slow, and slower still for NVIDIA's compiler to
/// read. So large ones are taken out of the module, and written as 64-bit words.
class LargeTables {
public:
    /// Leaves a declaration of each in the module, which must need no more optimising.
    explicit LargeTables(llvm::Module& module);

    /// Replaces those declarations in the module's PTX.
    void define_in(std::string& ptx) const;

private:
    struct Table {
        std::string name;
        std::string bytes;
    };
    std::vector<Table> tables_;
};

} // namespace lathe::detail::nvptx
