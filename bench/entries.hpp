// The kernels of each table.
#pragma once

#include "race.hpp"

namespace lathe::bench {

inline Entries joined(std::initializer_list<Entries> parts) {
    Entries all;
    for (const Entries& part : parts) all.insert(all.end(), part.begin(), part.end());
    return all;
}

inline Entries suite() {
    return joined({streaming_kernels(), grid_kernels(), arithmetic_kernels(), irregular_kernels()});
}
inline Entries applications() {
    return joined({lattice_kernels(), particle_kernels(), tree_kernels(), algebra_kernels()});
}
/// The kernels that the compiler is tuned against.
inline Entries tuned_kernels() {
    return joined({suite(), unseen_kernels(), constant_kernels(), applications()});
}
inline Entries features() { return joined({type_features(), group_features(), math_features()}); }

/// `launch`, and then a wait.
inline std::function<void()> waited(const std::function<void()>& launch) {
    return [=] {
        launch();
        device().synchronize();
    };
}

inline bool on_cpu() { return device().info().id == "cpu"; }

} // namespace lathe::bench
