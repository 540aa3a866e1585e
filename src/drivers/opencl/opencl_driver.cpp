// An OpenCL device that takes SPIR-V: its context, programs and shared virtual memory.
#include "drivers/opencl/opencl_queue.hpp"
#include "targets/spirv/reader.hpp"
#include "targets/spirv/spirv_target.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace lathe::detail {
namespace opencl {
namespace {

/// The queries of `cl_ext_float_atomics`, which older headers lack.
void add_float_atomics(SpirvDevice& spirv, cl_device_id device) {
    constexpr cl_device_info of_float = 0x4231;
    constexpr cl_device_info of_double = 0x4232;
    const auto flags = [&](cl_device_info type) {
        return static_cast<std::uint32_t>(device_number(device, type));
    };
    spirv.add_float_atomics(flags(of_float), flags(of_double));
}

/// Before OpenCL 3.0 there is no query, and every device has it.
bool has_system_scope(cl_device_id device) {
    const cl_ulong abilities = device_number(device, CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES);
    return abilities == 0 || (abilities & CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES) != 0;
}

class OpenClDriver final : public Driver {
public:
    OpenClDriver(int ordinal, void* adopted) : device_{find_devices().at(ordinal)} {
        describe(ordinal);
        cl_int result = CL_SUCCESS;
        if (!adopted) owned_.handle = api_.clCreateContext(nullptr, 1, &device_, nullptr, nullptr, &result);
        check(result, "clCreateContext");
        context_ = adopted ? static_cast<cl_context>(adopted) : owned_.handle;
    }

    [[nodiscard]] NativeDevice native() const override { return {context_, device_}; }

    DeviceAddress allocate(std::size_t bytes, MemoryKind kind) override {
        const bool pinned = kind == MemoryKind::pinned;
        if (pinned) require_sharing(CL_DEVICE_SVM_FINE_GRAIN_BUFFER, "a PinnedBuffer needs; use a Buffer");
        cl_svm_mem_flags flags = CL_MEM_READ_WRITE;
        if (pinned) flags |= CL_MEM_SVM_FINE_GRAIN_BUFFER;
        // Without this, atomics of system scope would not be atomic with the host's.
        if (pinned && shares(CL_DEVICE_SVM_ATOMICS)) flags |= CL_MEM_SVM_ATOMICS;
        return address_of(api_.clSVMAlloc(context_, flags, bytes, 64));
    }

    void free(DeviceAddress address, MemoryKind) noexcept override {
        api_.clSVMFree(context_, pointer_to(address));
    }

    /// OpenCL has no query for this, but refuses to migrate a range that is not shared virtual memory.
    bool reaches(DeviceAddress address) override {
        if (shares(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM)) return true;
        cl_int result = CL_SUCCESS;
        if (!probe_.handle)
            probe_.handle = api_.clCreateCommandQueueWithProperties(context_, device_, nullptr, &result);
        check(result, "clCreateCommandQueueWithProperties");
        const void* start = pointer_to(address);
        const std::size_t bytes = 1;
        result = api_.clEnqueueSVMMigrateMem(probe_.handle, 1, &start, &bytes, 0, 0, nullptr, nullptr);
        LATHE_CL(clFinish, probe_.handle);
        return result != CL_INVALID_VALUE;
    }

    Mapping map_host(DeviceAddress address, std::size_t, bool) override {
        require_sharing(CL_DEVICE_SVM_FINE_GRAIN_SYSTEM, "wrap_host needs; use a PinnedBuffer");
        return {address};
    }

    std::unique_ptr<Queue> make_queue(std::optional<void*> adopted) override {
        return opencl::make_queue(context_, device_, adopted);
    }

    std::shared_ptr<Program> load(Code& code, const Signature& signature) override {
        auto loaded = std::make_shared<OpenClProgram>();
        cl_program program = loaded->program.handle = create_program(code);
        // Intel's GPUs without fp64 obey this option, though they do not say so. Any other device that cannot
        // obey it must fail the build, so where it is not offered, only code that needs it asks.
        const bool offered =
            (device_number(device_, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
        const bool exact = !signature.options.fast_math && (offered || spirv::divides_floats(code.bytes));
        cl_int result = api_.clBuildProgram(
            program, 1, &device_, exact ? "-cl-fp32-correctly-rounded-divide-sqrt" : "", nullptr, nullptr);
        if (result != CL_SUCCESS) check(result, "clBuildProgram", build_log(program));
        loaded->kernel.handle = api_.clCreateKernel(program, code.entry.c_str(), &result);
        check(result, "clCreateKernel");
        LATHE_CL(clGetKernelWorkGroupInfo, loaded->kernel.handle, device_, CL_KERNEL_WORK_GROUP_SIZE,
                 sizeof loaded->largest_group, &loaded->largest_group, nullptr);
        if (code.native.empty()) code.native = native_binary(program);
        loaded->arguments = code.arguments;
        return loaded;
    }

private:
    [[nodiscard]] bool shares(cl_ulong ability) const {
        return (device_number(device_, CL_DEVICE_SVM_CAPABILITIES) & ability) != 0;
    }

    void require_sharing(cl_ulong ability, const char* need) const {
        if (!shares(ability))
            throw DeviceError(
                fmt::format("{} lacks the fine-grained sharing of memory that {}", info_.id, need));
    }

    void describe(int ordinal) {
        const auto number = [&](cl_device_info property) { return device_number(device_, property); };
        const std::string extensions = device_text(device_, CL_DEVICE_EXTENSIONS) + ' ';
        const auto has = [&](const std::string& name) {
            return extensions.find(name + ' ') != std::string::npos;
        };
        info_ = {.id = fmt::format("opencl:{}", ordinal),
                 .name = device_text(device_, CL_DEVICE_NAME),
                 .driver = fmt::format("{}, driver {}", device_text(device_, CL_DEVICE_VERSION),
                                       device_text(device_, CL_DRIVER_VERSION)),
                 .is_gpu = (number(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) != 0,
                 .units = static_cast<int>(number(CL_DEVICE_MAX_COMPUTE_UNITS)),
                 .memory_bytes = number(CL_DEVICE_GLOBAL_MEM_SIZE),
                 .max_shared_bytes = number(CL_DEVICE_LOCAL_MEM_SIZE) - spirv_reserved_shared_bytes,
                 .max_argument_bytes = number(CL_DEVICE_MAX_PARAMETER_SIZE),
                 .max_group_size = static_cast<Index>(number(CL_DEVICE_MAX_WORK_GROUP_SIZE))};
        std::vector<std::size_t> extents = device_list<std::size_t>(device_, CL_DEVICE_MAX_WORK_ITEM_SIZES);
        extents.resize(3, 1);
        std::ranges::copy(extents, info_.max_group_extents.begin());
        limits_ = {{INT32_MAX, INT32_MAX, INT32_MAX},
                   std::bit_floor(static_cast<std::uint32_t>(std::min<Index>(256, info_.max_group_size)))};
        maps_host_memory_ = shares(CL_DEVICE_SVM_FINE_GRAIN_BUFFER);
        if (!info_.is_gpu)
            limits_.short_kernel_group_size =
                std::bit_floor(static_cast<std::uint32_t>(std::min<Index>(1024, info_.max_group_size)));
        is_pocl_ = info_.driver.find("PoCL") != std::string::npos;
        SpirvDevice spirv{fmt::format("{} ({})", info_.id, info_.name)};
        spirv.capabilities.put(Capability::fp64, has("cl_khr_fp64"));
        spirv.capabilities.put(Capability::fp16, has("cl_khr_fp16"));
        spirv.capabilities.put(Capability::system_scope, has_system_scope(device_));
        spirv.capabilities.put(Capability::any_barriers, !is_pocl_);
        spirv.capabilities.put(Capability::any_loops, !is_pocl_);
        spirv.is_cpu = !info_.is_gpu;
        spirv.takes_no_wrap = has("cl_khr_spirv_no_integer_wrap_decoration");
        std::vector<int> subgroup_sizes;
        if (has("cl_intel_subgroups"))
            for (const std::size_t size : device_list<std::size_t>(device_, CL_DEVICE_SUB_GROUP_SIZES_INTEL))
                subgroup_sizes.push_back(static_cast<int>(size));
        spirv.add_subgroups(subgroup_sizes);
        if (has("cl_intel_subgroup_matrix_multiply_accumulate") && !subgroup_sizes.empty())
            spirv.add_matrix_units(std::ranges::min(subgroup_sizes));
        if (has("cl_ext_float_atomics")) add_float_atomics(spirv, device_);
        use_generator(spirv_generator(std::move(spirv)));
    }

    [[nodiscard]] cl_program create_program(const Code& code) const {
        cl_int result = CL_SUCCESS;
        const std::size_t size = code.native.size();
        const auto* binary = reinterpret_cast<const unsigned char*>(code.native.data());
        cl_program program =
            size == 0
                ? api_.clCreateProgramWithIL(context_, code.bytes.data(), code.bytes.size(), &result)
                : api_.clCreateProgramWithBinary(context_, 1, &device_, &size, &binary, nullptr, &result);
        check(result, size == 0 ? "clCreateProgramWithIL" : "clCreateProgramWithBinary");
        return program;
    }

    /// Empty if the driver has none to give. PoCL would compile a second time for it, and has its own cache.
    std::string native_binary(cl_program program) const {
        std::size_t size = 0;
        if (is_pocl_ || api_.clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size,
                                              nullptr) != CL_SUCCESS)
            return {};
        std::string binary(size, 0);
        char* start = binary.data();
        return api_.clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, static_cast<void*>(&start),
                                     nullptr) == CL_SUCCESS
                   ? binary
                   : "";
    }

    std::string build_log(cl_program program) const {
        std::size_t size = 0;
        api_.clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
        std::string text(size, 0);
        api_.clGetProgramBuildInfo(program, device_, CL_PROGRAM_BUILD_LOG, size, text.data(), nullptr);
        return text.substr(0, text.find('\0'));
    }

    const Api& api_ = Api::get();
    cl_device_id device_;
    Owned<cl_context, cl_int> owned_{api_.clReleaseContext};
    cl_context context_ = nullptr;
    Owned<cl_command_queue, cl_int> probe_{api_.clReleaseCommandQueue};
    bool is_pocl_ = false;
};

int count_devices() { return static_cast<int>(find_devices().size()); }

} // namespace
} // namespace opencl

const Backend opencl_backend{"opencl",
                             "Install OpenCL's loader (ocl-icd-libopencl1 on Debian), and a runtime with "
                             "SPIR-V 1.2 and shared virtual memory, such as Intel's or PoCL 7.",
                             opencl::count_devices, open_driver<opencl::OpenClDriver>};

} // namespace lathe::detail
