// What Lathe uses of Level Zero past version 1.4, whose header it builds with, and of Intel's extensions.
#pragma once

#include <level_zero/ze_api.h>

#include <cstdint>

namespace lathe::detail::level_zero {

/// `ze_init_driver_type_desc_t`, from version 1.10, as it asks for GPUs.
struct GpuDriversRequest {
    std::uint32_t stype = 0x00020021;
    const void* next = nullptr;
    std::uint32_t flags = 1;
};

/// `ZE_COMMAND_QUEUE_FLAG_IN_ORDER`, from version 1.7.
inline constexpr ze_command_queue_flags_t in_order_flag = 2;
inline constexpr std::uint32_t in_order_version = ZE_MAKE_VERSION(1, 7);
/// These events exist only for in-order lists. Intel's driver had both long before it claimed version 1.7.
inline constexpr const char* counter_events_extension = "ZE_experimental_event_pool_counter_based";

/// `ze_intel_device_module_dp_exp_properties_t`.
struct DotProductProperties {
    static constexpr const char* extension = "ZE_intel_experimental_device_module_dp_properties";
    static constexpr std::uint32_t dpas = 2;

    std::uint32_t stype = 0x00030013;
    void* next = nullptr;
    std::uint32_t flags = 0;
};

} // namespace lathe::detail::level_zero
