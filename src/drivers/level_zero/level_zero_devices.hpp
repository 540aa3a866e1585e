// Finds Level Zero's GPUs, and reads their properties.
#pragma once

#include "drivers/driver.hpp"
#include "drivers/level_zero/level_zero_api.hpp"
#include "targets/spirv/spirv_target.hpp"

namespace lathe::detail::level_zero {

struct Gpu {
    ze_driver_handle_t driver;
    ze_device_handle_t device;
};

/// Those of every driver that take SPIR-V 1.2.
std::vector<Gpu> find_gpus();

struct Description {
    DeviceInfo info;
    DispatchLimits limits;
    SpirvDevice spirv;
    std::uint32_t queue_group;      ///< One that runs kernels.
    std::size_t largest_allocation; ///< Without the extension that lifts the limit.
    bool has_relaxed_limits;
    struct Clock {
        double seconds_per_tick;
        unsigned bits;
    } clock;
    bool has_in_order_lists;
    ze_device_memory_access_properties_t access;
};

Description describe(const Gpu& gpu, int ordinal);

} // namespace lathe::detail::level_zero
