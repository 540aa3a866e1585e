// An NVIDIA GPU, through the CUDA Driver API: its context, memory and modules.
#include "drivers/cuda/cuda_context.hpp"
#include "targets/nvptx/nvptx_target.hpp"

#include <lathe/error.hpp>

#include <fmt/format.h>

#include <bit>

namespace lathe::detail {
namespace cuda {
namespace {

/// Assembles PTX as a whole program, for the current context's device. The driver's linker would give a cubin
/// to keep, but it assembles relocatable code, which takes more registers. So Lathe's cache holds the PTX,
/// and the driver's own holds the cubin.
void load_ptx(CUmod_st*& module, const std::string& ptx) {
    const Api& api = Api::get();
    char log[4096] = {};
    const bool has_lines = ptx.find("\t.loc\t") != std::string::npos;
    int options[] = {jit_error_log, jit_error_log_size, jit_line_info};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1), reinterpret_cast<void*>(1)};
    api.check(api.cuModuleLoadDataEx(&module, ptx.c_str(), has_lines ? 3 : 2, options, values),
              "cuModuleLoadDataEx", log);
}

void check_argument_table(CUfunc_st* function, const Code& code, bool is_packed) {
    if (!Api::get().cuFuncGetParamInfo) return;
    for (std::size_t i = 0; i < code.arguments.rows.size(); ++i) {
        const ArgumentInfo& row = code.arguments.rows[i].info;
        std::size_t offset = 0;
        std::size_t size = 0;
        LATHE_CUDA(cuFuncGetParamInfo, function, i, &offset, &size);
        if ((is_packed && offset != row.offset) || size != row.size)
            throw DeviceError(fmt::format("internal error: the driver puts argument '{}' of {} in {} bytes "
                                          "at {}, but the argument table has {} at {}",
                                          row.name, code.entry, size, offset, row.size, row.offset));
    }
}

class CudaDriver final : public Driver {
public:
    CudaDriver(int ordinal, void* adopted) : context_{static_cast<CUctx_st*>(adopted)}, retains_{!adopted} {
        LATHE_CUDA(cuDeviceGet, &device_, ordinal);
        describe(ordinal);
        if (retains_) LATHE_CUDA(cuDevicePrimaryCtxRetain, &context_, device_);
    }
    ~CudaDriver() override {
        if (retains_) api_.cuDevicePrimaryCtxRelease_v2(device_);
    }
    CudaDriver(const CudaDriver&) = delete;
    CudaDriver& operator=(const CudaDriver&) = delete;

    [[nodiscard]] NativeDevice native() const override { return {.context = context_, .ordinal = device_}; }

    DeviceAddress allocate(std::size_t bytes, MemoryKind kind) override {
        const BesideCaptures current(context_);
        Pointer address = 0;
        void* host = nullptr;
        const bool pinned = kind == MemoryKind::pinned;
        const Result result =
            pinned ? api_.cuMemHostAlloc(&host, bytes, pinned_for_all) : api_.cuMemAlloc_v2(&address, bytes);
        if (result == out_of_memory) return 0;
        api_.check(result, pinned ? "cuMemHostAlloc" : "cuMemAlloc_v2");
        return pinned ? address_of(host) : address;
    }

    /// Each of these calls waits for all the work on the device.
    void free(DeviceAddress address, MemoryKind kind) noexcept override {
        release_in(context_, [&](const Api& api) {
            kind == MemoryKind::pinned ? api.cuMemFreeHost(pointer_to(address)) : api.cuMemFree_v2(address);
        });
    }

    bool reaches(DeviceAddress address) override {
        const Current current(context_);
        return is_reached(address);
    }

    Location location_of(DeviceAddress address) override {
        const Current current(context_);
        unsigned is_managed = 0;
        unsigned type = 0;
        LATHE_CUDA(cuPointerGetAttribute, &is_managed, pointer_is_managed, address);
        LATHE_CUDA(cuPointerGetAttribute, &type, pointer_memory_type, address);
        if (is_managed) return Location::managed;
        return type == host_memory ? Location::host : Location::device;
    }

    Mapping map_host(DeviceAddress address, std::size_t bytes, bool writable) override {
        return map_host_memory(context_, address, bytes, writable);
    }

    [[nodiscard]] bool is_thread_safe() const override { return true; }

    void wait_for_context(DriverLock& lock) override {
        const Unlocked unlocked(lock);
        const BesideCaptures current(context_);
        api_.check(api_.cuCtxSynchronize(), "cuCtxSynchronize");
    }

    std::unique_ptr<Queue> make_queue(std::optional<void*> adopted) override {
        return cuda::make_queue(context_, adopted);
    }

    std::shared_ptr<Recording> record(std::span<const Command> commands) override {
        return record_graph(context_, commands);
    }

    TensorMap encode(const TensorDescription& tensor) override {
        if (!api_.cuTensorMapEncodeTiled)
            throw DeviceError("this NVIDIA driver lacks cuTensorMapEncodeTiled");
        // Each is chosen by a power of two.
        constexpr std::array types{tensor_of_bytes, tensor_of_shorts, tensor_of_words, tensor_of_longs};
        constexpr std::array swizzles{swizzle_none, swizzle_32, swizzle_64, swizzle_128};
        constexpr std::array<std::uint32_t, max_rank> every_element{1, 1, 1, 1, 1};
        const Current current(context_);
        TensorMap map{};
        LATHE_CUDA(cuTensorMapEncodeTiled, reinterpret_cast<CUtensorMap_st*>(&map),
                   types.at(std::countr_zero(tensor.element_bytes)), tensor.rank, pointer_to(tensor.address),
                   tensor.extents.data(), &tensor.stride_bytes[1], tensor.box.data(), every_element.data(),
                   tensor_not_interleaved,
                   swizzles.at(std::countr_zero(tensor.box[0] * tensor.element_bytes / 16)),
                   tensor_promotes_128, tensor_fills_zeros);
        return map;
    }

    std::shared_ptr<Program> load(Code& code, const Signature& signature) override {
        const BesideCaptures current(context_);
        auto program = std::make_shared<CudaProgram>(context_);
        if (code.native.empty()) code.native = std::move(code.bytes);
        load_ptx(program->module.handle, code.native);
        LATHE_CUDA(cuModuleGetFunction, &program->function, program->module.handle, code.entry.c_str());
        LATHE_CUDA(cuFuncGetAttribute, &program->max_threads, function_max_threads, program->function);
        if (signature.placed_shared_arrays > 0 || code.traits.shared_block_kib > 0) {
            int fixed = 0;
            LATHE_CUDA(cuFuncGetAttribute, &fixed, function_static_shared, program->function);
            LATHE_CUDA(cuFuncSetAttribute, program->function, function_max_dynamic_shared,
                       static_cast<int>(info_.max_shared_bytes) - fixed);
        }
        const std::vector<ArgumentTable::Row>& rows = code.arguments.rows;
        if (rows.back().slot.role == Slot::Role::tensor_map)
            for (const ArgumentTable::Row& row : rows) program->argument_offsets.push_back(row.info.offset);
        check_argument_table(program->function, code, program->argument_offsets.empty());
        program->argument_bytes = code.arguments.bytes;
        program->threads_per_unit = threads_per_unit_;
        return program;
    }

private:
    void describe(int ordinal) {
        const auto attribute = [&](int which) {
            int value = 0;
            LATHE_CUDA(cuDeviceGetAttribute, &value, which, device_);
            return value;
        };
        const auto count = [&](int which) { return static_cast<std::uint32_t>(attribute(which)); };
        char name[256] = {};
        int version = 0;
        std::size_t memory = 0;
        LATHE_CUDA(cuDeviceGetName, name, sizeof name - 1, device_);
        LATHE_CUDA(cuDriverGetVersion, &version);
        LATHE_CUDA(cuDeviceTotalMem_v2, &memory, device_);
        info_ = {
            .id = fmt::format("cuda:{}", ordinal),
            .name = name,
            .driver = fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10),
            .is_gpu = true,
            .units = attribute(multiprocessors),
            .memory_bytes = memory,
            .max_shared_bytes = count(max_shared_with_opt_in),
            .max_argument_bytes = 4096,
            .max_group_size = attribute(max_threads_per_block),
            .max_group_extents = {attribute(max_block_x), attribute(max_block_y), attribute(max_block_z)}};
        maps_host_memory_ = true;
        threads_per_unit_ = attribute(threads_per_multiprocessor);
        limits_ = {{count(max_grid_x), count(max_grid_y), count(max_grid_z)}, 256, true};
        const int capability = 10 * attribute(capability_major) + attribute(capability_minor);
        try {
            use_generator(nvptx_generator(capability, version));
        } catch (const DeviceError& too_old) {
            throw NoDevice(too_old.what());
        }
    }

    const Api& api_ = Api::get();
    int device_ = 0;
    CUctx_st* context_;
    bool retains_;
    int threads_per_unit_ = 0;
};

int count_devices() {
    int count = 0;
    LATHE_CUDA(cuDeviceGetCount, &count);
    return count;
}

} // namespace

void CudaProgram::describe(Resources& resources, int group_size, std::size_t shared_block_bytes) const {
    const Current current(module.context);
    const auto attribute = [&](int which) {
        int value = 0;
        LATHE_CUDA(cuFuncGetAttribute, &value, which, function);
        return value;
    };
    resources.registers = attribute(function_registers);
    resources.spill_bytes = attribute(function_local_bytes);
    resources.shared_bytes = attribute(function_static_shared) + static_cast<Index>(shared_block_bytes);
    LATHE_CUDA(cuOccupancyMaxActiveBlocksPerMultiprocessor, &resources.groups_per_unit, function, group_size,
               shared_block_bytes);
    constexpr int warp = 32;
    const int threads = (group_size + warp - 1) / warp * warp;
    resources.occupancy = static_cast<double>(resources.groups_per_unit) * threads / threads_per_unit;
}

} // namespace cuda

const Backend cuda_backend{"cuda",
                           "With an NVIDIA GPU of compute capability 7.0 or later, install a driver for CUDA "
                           "11.2 or later (nvidia-driver on Debian). In a container, pass the GPU in.",
                           cuda::count_devices, open_driver<cuda::CudaDriver>, true};

} // namespace lathe::detail
