// Queries drivers and devices.
#include "drivers/level_zero/level_zero_devices.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace lathe::detail::level_zero {
namespace {

#define LIST(blank, function, ...)                                                                           \
    list(blank, [&](std::uint32_t* count, auto items) { LATHE_ZE(function, __VA_ARGS__, count, items); })

ze_device_properties_t basic_properties(ze_device_handle_t device) {
    ze_device_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    LATHE_ZE(zeDeviceGetProperties, device, &properties);
    return properties;
}

/// `extension` is a structure of more properties to fill in.
ze_device_module_properties_t module_properties(ze_device_handle_t device, void* extension = nullptr) {
    ze_device_module_properties_t properties{ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES, extension};
    LATHE_ZE(zeDeviceGetModuleProperties, device, &properties);
    return properties;
}

bool has_extension(const Gpu& gpu, std::string_view name) {
    return std::ranges::any_of(
        LIST(ze_driver_extension_properties_t{}, zeDriverGetExtensionProperties, gpu.driver),
        [&](const auto& extension) { return extension.name == name; });
}

void add_float_atomics(SpirvDevice& spirv, const Gpu& gpu) {
    ze_float_atomic_ext_properties_t offered{ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES};
    if (has_extension(gpu, ZE_FLOAT_ATOMICS_EXT_NAME)) module_properties(gpu.device, &offered);
    spirv.add_float_atomics(offered.fp32Flags, offered.fp64Flags);
}

/// The matrix units take the device's smallest subgroups. A driver that cannot be asked for them is from
/// before 2024, when only Alchemist and the GPUs whose subgroups start at 16 had them, but for one model.
int dpas_lanes(const Gpu& gpu, const ze_device_properties_t& basic, const std::vector<int>& subgroup_sizes) {
    constexpr std::uint32_t intel = 0x8086;
    constexpr std::uint32_t max_1550vg = 0x0BD4;
    constexpr std::uint32_t alchemist = 0x56;
    if (subgroup_sizes.empty()) return 0;
    const int lanes = std::ranges::min(subgroup_sizes);
    if (has_extension(gpu, DotProductProperties::extension)) {
        DotProductProperties products;
        module_properties(gpu.device, &products);
        return products.flags & DotProductProperties::dpas ? lanes : 0;
    }
    if (basic.vendorId != intel || basic.deviceId == max_1550vg) return 0;
    return basic.deviceId >> 8 == alchemist || lanes == 16 ? lanes : 0;
}

bool has_in_order_lists(const Gpu& gpu) {
    ze_api_version_t version{};
    LATHE_ZE(zeDriverGetApiVersion, gpu.driver, &version);
    return static_cast<std::uint32_t>(version) >= in_order_version ||
           has_extension(gpu, counter_events_extension);
}

} // namespace

std::vector<Gpu> find_gpus() {
    std::vector<Gpu> gpus;
    for (ze_driver_handle_t driver : Api::get().drivers)
        for (ze_device_handle_t device : LIST(ze_device_handle_t{}, zeDeviceGet, driver))
            if (basic_properties(device).type == ZE_DEVICE_TYPE_GPU &&
                module_properties(device).spirvVersionSupported >= ZE_MAKE_VERSION(1, 2))
                gpus.push_back({driver, device});
    return gpus;
}

Description describe(const Gpu& gpu, int ordinal) {
    const ze_device_properties_t basic = basic_properties(gpu.device);
    const ze_device_module_properties_t module = module_properties(gpu.device);
    ze_device_compute_properties_t compute{ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES};
    LATHE_ZE(zeDeviceGetComputeProperties, gpu.device, &compute);
    ze_driver_properties_t driver{ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES};
    LATHE_ZE(zeDriverGetProperties, gpu.driver, &driver);
    std::size_t memory_bytes = 0;
    for (const auto& memory : LIST(ze_device_memory_properties_t{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES},
                                   zeDeviceGetMemoryProperties, gpu.device))
        memory_bytes += memory.totalSize;
    const auto groups =
        LIST(ze_command_queue_group_properties_t{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES},
             zeDeviceGetCommandQueueGroupProperties, gpu.device);
    const auto computes = std::ranges::find_if(
        groups, [](const auto& group) { return group.flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE; });
    if (computes == groups.end())
        throw DeviceError(fmt::format("{} has no queue that runs kernels", basic.name));

    // Not within the braces below: GCC 12 destroys a nested member twice if a later initialiser throws.
    const bool relaxed_limits = has_extension(gpu, ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME);
    const bool in_order_lists = has_in_order_lists(gpu);
    ze_device_memory_access_properties_t access{ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES};
    LATHE_ZE(zeDeviceGetMemoryAccessProperties, gpu.device, &access);
    const std::string id = fmt::format("level_zero:{}", ordinal);
    SpirvDevice spirv{fmt::format("{} ({})", id, basic.name)};
    spirv.capabilities.put(Capability::fp64, (module.flags & ZE_DEVICE_MODULE_FLAG_FP64) != 0);
    spirv.capabilities.put(Capability::fp16, (module.flags & ZE_DEVICE_MODULE_FLAG_FP16) != 0);
    const std::vector<int> subgroup_sizes(compute.subGroupSizes,
                                          compute.subGroupSizes + compute.numSubGroupSizes);
    spirv.add_subgroups(subgroup_sizes);
    spirv.add_matrix_units(dpas_lanes(gpu, basic, subgroup_sizes));
    add_float_atomics(spirv, gpu);
    spirv.takes_no_wrap = true; // Level Zero has no query for it, and Intel's compiler reads it.
    const DeviceInfo info{
        .id = id,
        .name = basic.name,
        .driver = fmt::format("Level Zero, version {:#x}", driver.driverVersion),
        .is_gpu = true,
        .units = static_cast<int>(basic.numSlices * basic.numSubslicesPerSlice),
        .memory_bytes = memory_bytes,
        .max_shared_bytes = compute.maxSharedLocalMemory - spirv_reserved_shared_bytes,
        .max_argument_bytes = module.maxArgumentsSize,
        .max_group_size = compute.maxTotalGroupSize,
        .max_group_extents = {compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ}};
    const auto groups_up_to = [](std::uint32_t most) { return std::min<std::uint32_t>(most, INT32_MAX); };
    return {
        info,
        {{groups_up_to(compute.maxGroupCountX), groups_up_to(compute.maxGroupCountY),
          groups_up_to(compute.maxGroupCountZ)},
         std::min(256U, compute.maxTotalGroupSize)},
        spirv,
        static_cast<std::uint32_t>(computes - groups.begin()),
        basic.maxMemAllocSize,
        relaxed_limits,
        // With this version of the properties, the resolution is in nanoseconds.
        {1e-9 * static_cast<double>(basic.timerResolution), std::clamp(basic.timestampValidBits, 1U, 64U)},
        in_order_lists,
        access};
}

} // namespace lathe::detail::level_zero
