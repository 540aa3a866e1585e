// A kernel's machine code, as a graph of instructions that is the same for every vendor.
#pragma once

#include "work.hpp"

#include <map>
#include <string>
#include <vector>

namespace lathe::bench {

struct Instruction {
    std::string text;
    std::vector<std::size_t> successors; ///< The next, a branch's target, or both.
    std::map<Unit, int> work;            ///< On Intel, summed over the lanes.
    int cost = 1;                        ///< Zero for padding. A call includes its callee's shortest path.
    int loaded_bytes = 0;                ///< From global memory. Only SASS has this, and the registers.
    std::vector<int> registers;          ///< Those that it names.
    int first_result = 0;                ///< The first register that a load fills.
    bool may_end = false;
    bool accesses_memory = false;
    bool is_slow_path = false; ///< A call, or the result of a division by zero.
    bool retries = false;      ///< It is a compare-and-swap, whose loop usually runs once.
    bool reports = false;      ///< It claims or fills the status block, as a failed check does.
};

/// The kernel starts at the first.
using Listing = std::vector<Instruction>;

/// From the output of `nvdisasm -c`.
Listing read_sass(const std::string& text);

/// From a `.asm` file that Intel's compiler dumps, for a kernel of `lanes` work-items to a thread.
Listing read_intel_isa(const std::string& text, int lanes);

} // namespace lathe::bench
