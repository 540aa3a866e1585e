// What the null driver remembers of the last launch.
#pragma once

#include "peers/library.hpp"

#include <array>
#include <string>

namespace lathe::bench {

struct LastLaunch {
    const std::string* ptx = nullptr; ///< Valid while the kernel is loaded.
    std::array<unsigned, 3> groups = {};
    std::array<unsigned, 3> group_size = {};
    unsigned shared_bytes = 0; ///< Those sized at launch.
};

inline const LastLaunch& last_launch() {
    return *static_cast<const LastLaunch*>(find_function("libcuda.so.1", "lathe_last_launch"));
}

} // namespace lathe::bench
