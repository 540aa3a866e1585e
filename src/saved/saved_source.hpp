// The code of a kernel that was loaded from a file.
#pragma once

#include "runtime/code_source.hpp"
#include "saved/saved_kernel.hpp"

namespace lathe::detail {

/// The variants that each target's code is saved as. The last takes any launch.
std::vector<Variant> saved_variants(const Signature& signature);

/// Each launch gets the best of the codes that its device and its variant allow. `digest` is of the file.
std::shared_ptr<const CodeSource> saved_source(SavedKernel saved, std::string digest);

} // namespace lathe::detail
