// The test driver's modules and kernels.
#include "simulators/level_zero/objects.hpp"

#include <algorithm>

using namespace lathe::simulator;

namespace {

ze_module_handle_t build(ze_context_handle_t context, const ze_module_desc_t& module,
                         ze_module_build_log_handle_t* log) {
    // A native binary here is one byte that SPIR-V never starts with, and then the SPIR-V.
    const std::size_t skip = module.format == ZE_MODULE_FORMAT_NATIVE;
    require((module.pInputModule[0] == 'N') == (skip == 1), ZE_RESULT_ERROR_INVALID_NATIVE_BINARY);
    const std::string spirv(module.pInputModule + skip, module.pInputModule + module.inputSize);
    require(is_recent() || spirv.find("SPV_EXT_shader_atomic_float") == std::string::npos,
            ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    cl_device_id device = opencl_device();
    cl_int result = CL_SUCCESS;
    cl_program program = clCreateProgramWithIL(context->context, spirv.data(), spirv.size(), &result);
    opencl(result);
    constexpr const char* exact = "-cl-fp32-correctly-rounded-divide-sqrt";
    const bool asks_exact =
        module.pBuildFlags && std::string_view(module.pBuildFlags).find(exact) != std::string_view::npos;
    if (asks_exact) note_call("exact");
    result = clBuildProgram(program, 1, &device, asks_exact ? exact : "", nullptr, nullptr);
    std::vector<char> text(1 << 16);
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, text.size() - 1, text.data(), nullptr);
    if (log) *log = new _ze_module_build_log_handle_t{text.data()};
    require(result == CL_SUCCESS, ZE_RESULT_ERROR_MODULE_BUILD_FAILURE);
    ++context->children;
    return new _ze_module_handle_t{context, program, 'N' + spirv};
}

void read_log(ze_module_build_log_handle_t log, std::size_t* size, char* text) {
    if (text) std::snprintf(text, *size, "%s", log->text.c_str());
    *size = log->text.size() + 1;
}

ze_kernel_handle_t create_kernel(ze_module_handle_t module, const char* name) {
    cl_kernel kernel = clCreateKernel(module->program, name, nullptr);
    require(kernel, ZE_RESULT_ERROR_INVALID_KERNEL_NAME);
    ++module->children;
    return new _ze_kernel_handle_t{module, kernel};
}

void destroy_kernel(ze_kernel_handle_t kernel) {
    if (kernel->queued > 0) stop("a kernel was destroyed before its launch had run");
    opencl(clReleaseKernel(kernel->kernel));
    --kernel->module->children;
    delete kernel;
}

/// As on an Intel GPU, a group holds only so many subgroups, which are narrow if the kernel asks for that.
void describe_kernel(ze_kernel_handle_t kernel, ze_kernel_properties_t* properties) {
    require(properties->stype == ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES);
    std::size_t lanes = 0;
    opencl(clGetKernelSubGroupInfo(kernel->kernel, opencl_device(), CL_KERNEL_COMPILE_SUB_GROUP_SIZE_INTEL, 0,
                                   nullptr, sizeof lanes, &lanes, nullptr));
    properties->maxSubgroupSize = lanes > 0 ? static_cast<std::uint32_t>(lanes) : 32;
    properties->maxNumSubgroups = std::min(64U, largest_group / properties->maxSubgroupSize);
}

void set_group_size(ze_kernel_handle_t kernel, std::array<std::size_t, 3> size) {
    std::array<std::size_t, 3> required{};
    opencl(clGetKernelWorkGroupInfo(kernel->kernel, opencl_device(), CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                    sizeof required, required.data(), nullptr));
    const std::size_t items = size[0] * size[1] * size[2];
    ze_kernel_properties_t limits{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    describe_kernel(kernel, &limits);
    require(items > 0 && items <= std::size_t{limits.maxNumSubgroups} * limits.maxSubgroupSize &&
                (required[0] == 0 || required == size),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    kernel->group_size = size;
}

void set_argument(ze_kernel_handle_t kernel, cl_uint index, std::size_t size, const void* value) {
    const auto* bytes = static_cast<const std::byte*>(value);
    require(size > 0, ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    // Intel's driver takes a pointer only inside an allocation. Here, one is known by lying at the end of
    // one.
    if (const std::byte* pointer = nullptr; bytes && size == sizeof pointer) {
        std::memcpy(static_cast<void*>(&pointer), bytes, size);
        ze_context_handle_t context = kernel->module->context;
        const auto ends_there = [&](const auto& block) { return block.first + block.second == pointer; };
        require(room_at(context, pointer) > 0 || std::ranges::none_of(context->allocations, ends_there));
    }
    kernel->arguments[index] = {size, {bytes, bytes + (bytes ? size : 0)}};
}

} // namespace

ze_result_t zeGetModuleProcAddrTable(ze_api_version_t, ze_module_dditable_t* table) {
    table->pfnCreate =
        LATHE_SIM_CALL(zeModuleCreate,
                       (ze_context_handle_t context, ze_device_handle_t, const ze_module_desc_t* source,
                        ze_module_handle_t* module, ze_module_build_log_handle_t* log),
                       *module = build(context, *source, log));
    table->pfnGetNativeBinary = LATHE_SIM_CALL(
        zeModuleGetNativeBinary, (ze_module_handle_t module, std::size_t* size, std::uint8_t* binary),
        *size = binary ? module->native.copy(reinterpret_cast<char*>(binary), *size) : module->native.size());
    table->pfnDestroy = LATHE_SIM_CALL(zeModuleDestroy, (ze_module_handle_t module),
                                       opencl(clReleaseProgram(module->program)), --module->context->children,
                                       destroy_parent(module));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetModuleBuildLogProcAddrTable(ze_api_version_t, ze_module_build_log_dditable_t* table) {
    table->pfnGetString = LATHE_SIM_CALL(zeModuleBuildLogGetString,
                                         (ze_module_build_log_handle_t log, std::size_t* size, char* text),
                                         read_log(log, size, text));
    table->pfnDestroy =
        LATHE_SIM_CALL(zeModuleBuildLogDestroy, (ze_module_build_log_handle_t log), delete log);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetKernelProcAddrTable(ze_api_version_t, ze_kernel_dditable_t* table) {
    using Kernel = ze_kernel_handle_t;
    table->pfnCreate = LATHE_SIM_CALL(
        zeKernelCreate, (ze_module_handle_t module, const ze_kernel_desc_t* name, Kernel* kernel),
        *kernel = create_kernel(module, name->pKernelName));
    table->pfnDestroy = LATHE_SIM_CALL(zeKernelDestroy, (Kernel kernel), destroy_kernel(kernel));
    table->pfnGetProperties =
        LATHE_SIM_CALL(zeKernelGetProperties, (Kernel kernel, ze_kernel_properties_t * properties),
                       describe_kernel(kernel, properties));
    table->pfnSetIndirectAccess =
        LATHE_SIM_CALL(zeKernelSetIndirectAccess, (Kernel, ze_kernel_indirect_access_flags_t flags),
                       require(flags == ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST));
    table->pfnSetGroupSize = LATHE_SIM_CALL(
        zeKernelSetGroupSize, (Kernel kernel, std::uint32_t x, std::uint32_t y, std::uint32_t z),
        set_group_size(kernel, {x, y, z}));
    table->pfnSetArgumentValue = LATHE_SIM_CALL(
        zeKernelSetArgumentValue, (Kernel kernel, std::uint32_t index, std::size_t size, const void* value),
        set_argument(kernel, index, size, value));
    return ZE_RESULT_SUCCESS;
}
