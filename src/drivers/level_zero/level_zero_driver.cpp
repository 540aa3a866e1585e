// An Intel GPU, through Level Zero: its memory, modules and kernels.
#include "drivers/level_zero/level_zero_context.hpp"
#include "targets/spirv/reader.hpp"

#include <lathe/error.hpp>

#include <llvm/ADT/ScopeExit.h>

#include <algorithm>
#include <mutex>

namespace lathe::detail {
namespace level_zero {
namespace {

std::string read_log(ze_module_build_log_handle_t log) {
    std::size_t size = 0;
    if (!log || Api::get().zeModuleBuildLogGetString(log, &size, nullptr) != ZE_RESULT_SUCCESS) return {};
    std::string text(size, 0);
    Api::get().zeModuleBuildLogGetString(log, &size, text.data());
    return text.substr(0, text.find('\0'));
}

/// Empty if the driver has none to give.
std::string native_binary(ze_module_handle_t module) {
    std::size_t size = 0;
    if (Api::get().zeModuleGetNativeBinary(module, &size, nullptr) != ZE_RESULT_SUCCESS) return {};
    std::string binary(size, 0);
    return Api::get().zeModuleGetNativeBinary(
               module, &size, reinterpret_cast<std::uint8_t*>(binary.data())) == ZE_RESULT_SUCCESS
               ? binary
               : "";
}

/// The driver takes a null pointer only as a missing value.
bool is_null(const ArgumentInfo& info, const std::byte* packed) {
    return info.address_space == AddressSpace::global &&
           std::ranges::all_of(std::span(packed + info.offset, info.size),
                               [](std::byte b) { return b == std::byte{}; });
}

/// Starts what is cached, before the driver's binary: for each argument, 'a' if an atomic may reach it.
std::string atomic_marks(const Code& code) {
    std::string marks;
    for (const bool is_reached : spirv::atomic_arguments(code.bytes, code.arguments.rows.size()))
        marks += is_reached ? 'a' : '-';
    return marks;
}

std::vector<int> marked_parameters(const ArgumentTable& table, std::string_view marks) {
    std::vector<int> parameters;
    for (std::size_t row = 0; row < marks.size(); ++row)
        if (const Slot& slot = table.rows[row].slot; marks[row] == 'a' && slot.role == Slot::Role::pointer)
            parameters.push_back(slot.owner);
    return parameters;
}

std::string build_flags(const Code& code, const Options& options) {
    return fmt::format("{}{}", options.fast_math ? "" : "-cl-fp32-correctly-rounded-divide-sqrt ",
                       code.traits.short_addresses ? "" : "-ze-opt-greater-than-4GB-buffer-required");
}

ze_kernel_properties_t properties_of(ze_kernel_handle_t kernel) {
    ze_kernel_properties_t properties{ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES};
    LATHE_ZE(zeKernelGetProperties, kernel, &properties);
    return properties;
}

/// A group holds only so many hardware threads, each as wide as the compiler has made this kernel.
Index largest_group_of(ze_kernel_handle_t kernel, Index device_limit) {
    const ze_kernel_properties_t properties = properties_of(kernel);
    const Index limit = Index{properties.maxNumSubgroups} * properties.maxSubgroupSize;
    return limit > 0 ? std::min(limit, device_limit) : device_limit;
}

class LevelZeroDriver final : public Driver {
public:
    LevelZeroDriver(int ordinal, void* adopted) : context_{ordinal, adopted} {
        info_ = context_.description.info;
        limits_ = context_.description.limits;
        limits_.has_short_addresses = true;
        maps_host_memory_ = true;
        use_generator(spirv_generator(context_.description.spirv));
    }

    [[nodiscard]] NativeDevice native() const override { return {context_.handle, context_.gpu.device}; }

    DeviceAddress allocate(std::size_t bytes, MemoryKind kind) override {
        const ze_relaxed_allocation_limits_exp_desc_t relaxed{
            ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC, nullptr,
            ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE};
        const bool large =
            bytes > context_.description.largest_allocation && context_.description.has_relaxed_limits;
        const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
                                                   large ? &relaxed : nullptr};
        const ze_host_mem_alloc_desc_t on_host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, on_device.pNext};
        const bool pinned = kind == MemoryKind::pinned;
        void* address = nullptr;
        const ze_result_t result = pinned
                                       ? api_.zeMemAllocHost(context_.handle, &on_host, bytes, 64, &address)
                                       : api_.zeMemAllocDevice(context_.handle, &on_device, bytes, 64,
                                                               context_.gpu.device, &address);
        if (result == ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY || result == ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY)
            return 0;
        check(result, pinned ? "zeMemAllocHost" : "zeMemAllocDevice");
        return address_of(address);
    }

    void free(DeviceAddress address, MemoryKind) noexcept override {
        api_.zeMemFree(context_.handle, pointer_to(address));
    }

    bool reaches(DeviceAddress address) override {
        return context_.memory_type(address) != ZE_MEMORY_TYPE_UNKNOWN;
    }

    bool has_atomics_at(DeviceAddress address) override {
        return has_atomics_on(context_.memory_type(address));
    }

    Mapping map_host(DeviceAddress address, std::size_t bytes, bool) override {
        if (reaches(address) && reaches(address + bytes - 1)) return {address};
        throw DeviceError(info_.id +
                          " reaches only the host memory that Level Zero has allocated; use a PinnedBuffer");
    }

    std::unique_ptr<Queue> make_queue(std::optional<void*> adopted) override {
        return level_zero::make_queue(context_, adopted);
    }

    std::shared_ptr<Recording> record(std::span<const Command> commands) override {
        return record_list(context_, commands);
    }

    std::shared_ptr<Program> load(Code& code, const Signature& signature) override {
        const bool compiles = code.native.empty();
        const std::string marks =
            compiles ? atomic_marks(code) : code.native.substr(0, code.arguments.rows.size());
        const std::string_view input =
            compiles ? std::string_view(code.bytes) : std::string_view(code.native).substr(marks.size());
        const std::string flags = build_flags(code, signature.options);
        auto program = std::make_shared<LevelZeroProgram>();
        const ze_module_desc_t module{.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                      .format =
                                          compiles ? ZE_MODULE_FORMAT_IL_SPIRV : ZE_MODULE_FORMAT_NATIVE,
                                      .inputSize = input.size(),
                                      .pInputModule = reinterpret_cast<const std::uint8_t*>(input.data()),
                                      .pBuildFlags = flags.c_str()};
        Owned<ze_module_build_log_handle_t, ze_result_t> log{api_.zeModuleBuildLogDestroy};
        if (const ze_result_t result = api_.zeModuleCreate(context_.handle, context_.gpu.device, &module,
                                                           &program->module.handle, &log.handle))
            check(result, "zeModuleCreate", read_log(log.handle));
        const ze_kernel_desc_t kernel{.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC,
                                      .pKernelName = code.entry.c_str()};
        LATHE_ZE(zeKernelCreate, program->module.handle, &kernel, &program->kernel.handle);
        if (const std::string binary = compiles ? native_binary(program->module.handle) : ""; !binary.empty())
            code.native = marks + binary;
        if (!has_atomics_on(ZE_MEMORY_TYPE_HOST) || !has_atomics_on(ZE_MEMORY_TYPE_SHARED))
            program->atomic_parameters = marked_parameters(code.arguments, marks);
        program->arguments = code.arguments;
        program->largest_group = largest_group_of(program->kernel.handle, info_.max_group_size);
        std::call_once(copies_prepared_, [&] { prepare_copies(); });
        return program;
    }

private:
    [[nodiscard]] bool has_atomics_on(ze_memory_type_t type) const {
        const ze_device_memory_access_properties_t& access = context_.description.access;
        const ze_memory_access_cap_flags_t abilities =
            type == ZE_MEMORY_TYPE_HOST     ? access.hostAllocCapabilities
            : type == ZE_MEMORY_TYPE_SHARED ? access.sharedSingleDeviceAllocCapabilities
                                            : access.deviceAllocCapabilities;
        return (abilities & ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC) != 0;
    }

    /// Intel's driver may compile its own kernels for copies when it first needs them, and its compiler
    /// crashes once the process is exiting. That is when the status of a launch that nothing waited for is
    /// read.
    void prepare_copies() {
        constexpr std::size_t bytes = 256;
        const DeviceAddress scratch = allocate(2 * bytes, MemoryKind::device);
        if (!scratch) return;
        const llvm::scope_exit release([&] { free(scratch, MemoryKind::device); });
        const ze_command_list_desc_t description{.stype = ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC,
                                                 .commandQueueGroupOrdinal =
                                                     context_.description.queue_group};
        Owned<ze_command_list_handle_t, ze_result_t> list{api_.zeCommandListDestroy};
        LATHE_ZE(zeCommandListCreate, context_.handle, context_.gpu.device, &description, &list.handle);
        // It never runs. Ragged ends and a whole middle each have a kernel.
        LATHE_ZE(zeCommandListAppendMemoryCopy, list.handle, pointer_to(scratch + 1),
                 pointer_to(scratch + bytes + 1), bytes - 2, nullptr, 0, nullptr);
    }

    const Api& api_ = Api::get();
    Context context_;
    std::once_flag copies_prepared_;
};

/// The loader gives one error for a GPU that is absent and for one that fails.
int count_devices() try { return static_cast<int>(find_gpus().size()); } catch (const DeviceError& error) {
    throw NoDevice(error.what());
}

} // namespace

void LevelZeroProgram::describe(Resources& resources, int, std::size_t) const {
    resources.spill_bytes = properties_of(kernel.handle).spillMemSize;
}

void LevelZeroProgram::append_to(ze_command_list_handle_t list, const Dispatch& dispatch,
                                 const std::byte* packed) const {
    LATHE_ZE(zeKernelSetGroupSize, kernel.handle, dispatch.group_size[0], dispatch.group_size[1],
             dispatch.group_size[2]);
    for (std::uint32_t index = 0; const auto& [slot, info, base_type] : arguments.rows) {
        if (slot.role == Slot::Role::shared_block)
            LATHE_ZE(zeKernelSetArgumentValue, kernel.handle, index++,
                     std::max<std::size_t>(dispatch.shared_block_bytes, 1), nullptr);
        else
            LATHE_ZE(zeKernelSetArgumentValue, kernel.handle, index++, info.size,
                     is_null(info, packed) ? nullptr : packed + info.offset);
    }
    const ze_group_count_t groups{dispatch.groups[0], dispatch.groups[1], dispatch.groups[2]};
    LATHE_ZE(zeCommandListAppendLaunchKernel, list, kernel.handle, &groups, nullptr, 0, nullptr);
}

} // namespace level_zero

const Backend level_zero_backend{
    "level_zero",
    "With an Intel GPU, install Level Zero's loader and Intel's driver (libze1 and intel-opencl-icd on "
    "Debian 12; libze1 and libze-intel-gpu1 on Ubuntu 24.04 and later), and join the group that owns "
    "/dev/dri/renderD*.",
    level_zero::count_devices, open_driver<level_zero::LevelZeroDriver>};

} // namespace lathe::detail
