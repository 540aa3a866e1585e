// The test driver's device, contexts and memory.
#include "simulators/level_zero/objects.hpp"

#include <algorithm>
#include <cstring>

using namespace lathe::simulator;

cl_device_id lathe::simulator::opencl_device() {
    static cl_device_id device = [] {
        cl_platform_id platform = nullptr;
        cl_device_id first = nullptr;
        if (clGetPlatformIDs(1, &platform, nullptr) == CL_SUCCESS)
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &first, nullptr);
        return first;
    }();
    return device;
}

namespace {

constexpr std::size_t memory_bytes = std::size_t{1} << 30;
bool has_recent_loader = false;

/// How every structure of Level Zero's starts, and in the two that are used here, the flags that follow.
struct Chained {
    std::uint32_t type;
    Chained* next;
    std::uint32_t flags;
};

ze_driver_handle_t the_driver() { return reinterpret_cast<ze_driver_handle_t>(&api_mutex); }

/// Answers a query for a list that has one item.
template <std::copyable T>
void give_one(std::uint32_t* count, T* items, const T& item) {
    if (*count > 0 && items) *items = item;
    *count = 1;
}

/// Fills in properties, but not their type or chain.
template <std::copyable T>
void describe(T* properties, ze_structure_type_t type, T values) {
    require(properties->stype == type);
    values.stype = type;
    values.pNext = properties->pNext;
    *properties = values;
}

template <std::copyable T>
void describe_one(std::uint32_t* count, T* items, ze_structure_type_t type, const T& values) {
    if (*count > 0 && items) describe(items, type, values);
    *count = 1;
}

ze_result_t init_drivers(std::uint32_t* count, ze_driver_handle_t* drivers, const Chained* request) {
    return api_call("zeInitDrivers", [&] {
        require(is_recent(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
        require(request->type == 0x00020021);
        require(opencl_device() && (request->flags & 1), ZE_RESULT_ERROR_UNINITIALIZED);
        give_one(count, drivers, the_driver());
    });
}

void list_extensions(std::uint32_t* count, ze_driver_extension_properties_t* items) {
    std::vector<const char*> names{ZE_FLOAT_ATOMICS_EXT_NAME};
    if (is_recent())
        names.insert(names.end(), {"ZE_intel_experimental_device_module_dp_properties",
                                   "ZE_experimental_event_pool_counter_based"});
    for (std::size_t i = 0; items && i < std::min<std::size_t>(*count, names.size()); ++i) {
        items[i] = {.version = ZE_MAKE_VERSION(1, 0)};
        std::snprintf(items[i].name, sizeof items[i].name, "%s", names[i]);
    }
    *count = static_cast<std::uint32_t>(names.size());
}

/// LATHE_SIM_DPAS=1 makes it claim matrix units, which it cannot run.
void describe_modules(ze_device_module_properties_t* properties) {
    describe(properties, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES,
             {.spirvVersionSupported = ZE_MAKE_VERSION(1, 2),
              .flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64,
              .maxArgumentsSize = 2048});
    for (auto* more = static_cast<Chained*>(properties->pNext); more; more = more->next) {
        if (more->type == 0x00030013 && is_recent()) more->flags = setting("LATHE_SIM_DPAS", 0) ? 3 : 1;
        if (more->type != ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES) continue;
        auto* atomics = reinterpret_cast<ze_float_atomic_ext_properties_t*>(more);
        constexpr ze_device_fp_atomic_ext_flags_t all = 0x70007;
        atomics->fp32Flags = is_recent() ? all : 0;
        atomics->fp16Flags = atomics->fp32Flags;
        atomics->fp64Flags = atomics->fp32Flags;
    }
}

void describe_access(ze_device_memory_access_properties_t* properties) {
    constexpr ze_memory_access_cap_flags_t plain = ZE_MEMORY_ACCESS_CAP_FLAG_RW;
    constexpr ze_memory_access_cap_flags_t atomic = plain | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    describe(properties, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES,
             {.hostAllocCapabilities = is_recent() ? plain : atomic,
              .deviceAllocCapabilities = atomic,
              .sharedSingleDeviceAllocCapabilities = atomic});
}

void describe_device(ze_device_properties_t* properties) {
    describe(properties, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES,
             {.type = ZE_DEVICE_TYPE_GPU,
              .vendorId = 0x8086,
              .deviceId = static_cast<std::uint32_t>(setting("LATHE_SIM_DEVICE_ID", 0)),
              .maxMemAllocSize = memory_bytes,
              .numSubslicesPerSlice = 1,
              .numSlices = 1,
              .timerResolution = 1,
              .timestampValidBits = 64});
    std::snprintf(properties->name, sizeof properties->name, "Simulator, not a GPU");
}

ze_context_handle_t create_context() {
    cl_device_id device = opencl_device();
    cl_int result = CL_SUCCESS;
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, &result);
    opencl(result);
    return new _ze_context_handle_t{context,
                                    clCreateCommandQueueWithProperties(context, device, nullptr, nullptr)};
}

void destroy_context(ze_context_handle_t context) {
    if (!context->allocations.empty()) stop("a context was destroyed with memory still in it");
    opencl(clReleaseCommandQueue(context->queue));
    opencl(clReleaseContext(context->context));
    destroy_parent(context);
}

void* allocate(ze_context_handle_t context, std::size_t bytes, std::size_t alignment) {
    std::size_t used = 0;
    for (const auto& [start, size] : context->allocations) used += size;
    require(bytes <= memory_bytes - used, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    void* memory = clSVMAlloc(context->context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, bytes,
                              static_cast<cl_uint>(alignment));
    require(memory, ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
    std::memset(memory, 0xCD, bytes);
    context->allocations[static_cast<std::byte*>(memory)] = bytes;
    return memory;
}

void free_memory(ze_context_handle_t context, void* memory) {
    const auto allocation = context->allocations.extract(static_cast<std::byte*>(memory));
    if (!allocation) stop("a free of what is not an allocation");
    context->on_host.erase(allocation.key());
    std::memset(memory, 0xDD, allocation.mapped());
    clSVMFree(context->context, memory);
}

} // namespace

bool lathe::simulator::is_recent() { return setting("LATHE_SIM_RECENT", has_recent_loader) != 0; }

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t* table) {
    has_recent_loader = static_cast<int>(version) >= ZE_MAKE_VERSION(1, 10);
    table->pfnInit =
        LATHE_SIM_CALL(zeInit, (ze_init_flags_t flags),
                       require(opencl_device() && (flags == 0 || (flags & ZE_INIT_FLAG_GPU_ONLY)),
                               ZE_RESULT_ERROR_UNINITIALIZED));
    if (has_recent_loader) set_later_entry(table, 1, init_drivers);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t, ze_driver_dditable_t* table) {
    table->pfnGet = LATHE_SIM_CALL(zeDriverGet, (std::uint32_t* count, ze_driver_handle_t* drivers),
                                   give_one(count, drivers, the_driver()));
    table->pfnGetApiVersion =
        LATHE_SIM_CALL(zeDriverGetApiVersion, (ze_driver_handle_t, ze_api_version_t * version),
                       *version = static_cast<ze_api_version_t>(ZE_MAKE_VERSION(1, is_recent() ? 6 : 3)));
    table->pfnGetProperties =
        LATHE_SIM_CALL(zeDriverGetProperties, (ze_driver_handle_t, ze_driver_properties_t * properties),
                       describe(properties, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES, {.driverVersion = 1}));
    table->pfnGetExtensionProperties =
        LATHE_SIM_CALL(zeDriverGetExtensionProperties,
                       (ze_driver_handle_t, std::uint32_t* count, ze_driver_extension_properties_t* items),
                       list_extensions(count, items));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t, ze_device_dditable_t* table) {
    using Device = ze_device_handle_t;
    table->pfnGet = LATHE_SIM_CALL(zeDeviceGet, (ze_driver_handle_t, std::uint32_t* count, Device* devices),
                                   give_one(count, devices, reinterpret_cast<Device>(opencl_device())));
    table->pfnGetProperties = LATHE_SIM_CALL(
        zeDeviceGetProperties, (Device, ze_device_properties_t * properties), describe_device(properties));
    table->pfnGetComputeProperties =
        LATHE_SIM_CALL(zeDeviceGetComputeProperties, (Device, ze_device_compute_properties_t * properties),
                       describe(properties, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES,
                                {.maxTotalGroupSize = largest_group,
                                 .maxGroupSizeX = largest_group,
                                 .maxGroupSizeY = largest_group,
                                 .maxGroupSizeZ = largest_group,
                                 .maxGroupCountX = most_groups,
                                 .maxGroupCountY = most_groups,
                                 .maxGroupCountZ = most_groups,
                                 .maxSharedLocalMemory = 64 * 1024,
                                 .numSubGroupSizes = 3,
                                 .subGroupSizes = {8, 16, 32}}));
    table->pfnGetModuleProperties =
        LATHE_SIM_CALL(zeDeviceGetModuleProperties, (Device, ze_device_module_properties_t * properties),
                       describe_modules(properties));
    table->pfnGetMemoryAccessProperties = LATHE_SIM_CALL(
        zeDeviceGetMemoryAccessProperties, (Device, ze_device_memory_access_properties_t * properties),
        describe_access(properties));
    table->pfnGetMemoryProperties = LATHE_SIM_CALL(
        zeDeviceGetMemoryProperties, (Device, std::uint32_t* count, ze_device_memory_properties_t* items),
        describe_one(count, items, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES, {.totalSize = memory_bytes}));
    table->pfnGetCommandQueueGroupProperties =
        LATHE_SIM_CALL(zeDeviceGetCommandQueueGroupProperties,
                       (Device, std::uint32_t* count, ze_command_queue_group_properties_t* items),
                       describe_one(count, items, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES,
                                    {.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE |
                                              ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY,
                                     .maxMemoryFillPatternSize = 1,
                                     .numQueues = 1}));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t, ze_context_dditable_t* table) {
    table->pfnCreate = LATHE_SIM_CALL(
        zeContextCreate, (ze_driver_handle_t, const ze_context_desc_t*, ze_context_handle_t* context),
        *context = create_context());
    table->pfnDestroy =
        LATHE_SIM_CALL(zeContextDestroy, (ze_context_handle_t context), destroy_context(context));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetMemProcAddrTable(ze_api_version_t, ze_mem_dditable_t* table) {
    table->pfnAllocDevice =
        LATHE_SIM_CALL(zeMemAllocDevice,
                       (ze_context_handle_t context, const ze_device_mem_alloc_desc_t*, std::size_t bytes,
                        std::size_t alignment, ze_device_handle_t, void** memory),
                       *memory = allocate(context, bytes, alignment));
    table->pfnAllocHost = LATHE_SIM_CALL(zeMemAllocHost,
                                         (ze_context_handle_t context, const ze_host_mem_alloc_desc_t*,
                                          std::size_t bytes, std::size_t alignment, void** memory),
                                         *memory = allocate(context, bytes, alignment);
                                         context->on_host.insert(static_cast<std::byte*>(*memory)));
    table->pfnGetAllocProperties =
        LATHE_SIM_CALL(zeMemGetAllocProperties,
                       (ze_context_handle_t context, const void* memory,
                        ze_memory_allocation_properties_t* properties, ze_device_handle_t*),
                       describe(properties, ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES,
                                {.type = memory_type(context, memory)}));
    table->pfnFree =
        LATHE_SIM_CALL(zeMemFree, (ze_context_handle_t context, void* memory), free_memory(context, memory));
    return ZE_RESULT_SUCCESS;
}
