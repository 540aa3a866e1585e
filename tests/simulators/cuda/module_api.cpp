// The stand-in's modules and launches.
#include "simulators/cuda/context.hpp"
#include "support/process.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

using namespace lathe::simulator;

struct CUfunc_st {
    CUmodule owner;
    const Function* kernel;
    int dynamic_shared_limit;
};

struct CUmod_st {
    Module module;
    std::list<CUfunc_st> functions;
};

namespace {

int newest_ptx(int driver) {
    if (driver >= 13000) return 90;
    const int minor = driver % 1000 / 10;
    return driver >= 12000 ? 80 + minor - (minor > 5) : 70 + minor;
}

/// ptxas refuses a module for sm_90a on any other device.
std::string architecture_for(const std::string& ptx) {
    const bool is_specific = capability() == 90 && ptx.find("sm_90a") != std::string::npos;
    return is_specific ? "sm_90a" : "sm_" + std::to_string(capability());
}

/// What a real driver's compiler does first. Like the driver's cache, it remembers what it has accepted.
void assemble(const std::string& ptx, std::span<CUjit_option> options, void** values) {
    static auto* const accepted = new std::set<std::pair<int, std::size_t>>;
    const std::pair key{capability(), std::hash<std::string>{}(ptx)};
    if (accepted->contains(key)) return;
    const char* ptxas = std::getenv("LATHE_JUDGE_PTXAS");
    if (!ptxas) stop("LATHE_JUDGE_PTXAS does not name ptxas");
    const lathe::test::TemporaryFile source(ptx);
    // ptxas only remarks that it has made wgmma synchronous, so that is judged at the level that a driver
    // uses.
    const bool has_wgmma = ptx.find("wgmma.mma_async") != std::string::npos;
    const auto [status, log] =
        lathe::test::run_program({ptxas, has_wgmma ? "-O3" : "-O1", "--gpu-name", architecture_for(ptx),
                                  source.path(), "-o", "/dev/null"});
    if (log.find("(C75") != std::string::npos) stop(log);
    char* buffer = nullptr;
    std::size_t size = 0;
    for (std::size_t i = 0; i < options.size(); ++i) {
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER) buffer = static_cast<char*>(values[i]);
        if (options[i] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES) size = reinterpret_cast<std::size_t>(values[i]);
    }
    if (buffer) std::snprintf(buffer, size, "%s", log.c_str());
    require(status == 0, CUDA_ERROR_INVALID_PTX);
    accepted->insert(key);
}

CUmodule load(const std::string& ptx, std::span<CUjit_option> options, void** values) {
    assemble(ptx, options, values);
    Memory unused;
    require(Module(ptx, unused, capability()).version <= newest_ptx(driver_version()),
            CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    auto* loaded = new CUmod_st{{ptx, primary().memory, capability()}};
    primary().modules.insert(loaded);
    // None is ever freed, so a stale handle is always refused.
    static auto* const all = new std::vector<CUmodule>;
    all->push_back(loaded);
    return loaded;
}

void unload(CUmodule module) {
    require(primary().modules.erase(module), CUDA_ERROR_INVALID_HANDLE);
    for (const Word address : module->module.globals) primary().memory.free(address);
    module->module.functions.clear();
}

CUfunction find_kernel(CUmodule module, const char* name) {
    require(primary().modules.contains(module), CUDA_ERROR_INVALID_HANDLE);
    const auto found = module->module.functions.find(name);
    require(found != module->module.functions.end() && found->second.is_kernel, CUDA_ERROR_NOT_FOUND);
    return &module->functions.emplace_back(CUfunc_st{
        module, &found->second, default_shared_bytes - static_cast<int>(module->module.shared_bytes())});
}

std::vector<std::byte> read_parameters(const Function& kernel, Word start, void** each, void** extra) {
    std::vector<std::byte> bytes(kernel.parameters.empty() ? 0
                                                           : kernel.parameters.back().offset +
                                                                 kernel.parameters.back().bytes - start);
    require(!(each && extra) && (each || extra || bytes.empty()));
    for (std::size_t i = 0; each && i < kernel.parameters.size(); ++i)
        std::memcpy(&bytes[kernel.parameters[i].offset - start], each[i], kernel.parameters[i].bytes);
    if (!extra) return bytes;
    std::map<void*, void*> given;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) given[extra[0]] = extra[1];
    require(given.size() == 2 &&
                *static_cast<std::size_t*>(given.at(CU_LAUNCH_PARAM_BUFFER_SIZE)) == bytes.size(),
            CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    std::memcpy(bytes.data(), given.at(CU_LAUNCH_PARAM_BUFFER_POINTER), bytes.size());
    return bytes;
}

int attribute_value(CUfunction function, CUfunction_attribute attribute) {
    switch (attribute) {
    case CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return static_cast<int>(function->kernel->max_threads);
    case CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: return static_cast<int>(function->owner->module.shared_bytes());
    // These two are made up, as is the occupancy.
    case CU_FUNC_ATTRIBUTE_NUM_REGS: return 32;
    case CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES: return 0;
    default: stop("unknown attribute " + std::to_string(attribute));
    }
}

} // namespace

std::function<void()> lathe::simulator::launch(CUfunction function, std::array<unsigned, 3> grid,
                                               std::array<unsigned, 3> block, unsigned shared, void** each,
                                               void** extra) {
    require(primary().modules.contains(function->owner), CUDA_ERROR_INVALID_HANDLE);
    const Function& kernel = *function->kernel;
    require(std::ranges::min(grid) > 0 && grid[0] <= INT32_MAX && grid[1] <= 65535 && grid[2] <= 65535);
    require(std::ranges::min(block) > 0 && block[2] <= 64 &&
            Word{block[0]} * block[1] * block[2] <= std::min<Word>(kernel.max_threads, 1024));
    require(kernel.required_block.empty() || std::ranges::equal(kernel.required_block, block));
    require(std::cmp_less_equal(shared, function->dynamic_shared_limit));
    return [owner = function->owner,
            work = Launch{&function->owner->module, &kernel, grid, block, shared,
                          read_parameters(kernel, function->owner->module.parameter_start, each, extra)}] {
        if (!primary().modules.contains(owner)) stop("a module was unloaded before its launch had run");
        run(work, primary().memory);
    };
}

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned count, CUjit_option* options,
                            void** values) {
    LATHE_SIM_CALL(no_capture, *module = load(static_cast<const char*>(image), {options, count}, values));
}

// A module's handle is never reused, so a stale one is always noticed.
CUresult cuModuleUnload(CUmodule module) { LATHE_SIM_CALL(no_capture, unload(module)); }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
    LATHE_SIM_CALL(context, *function = find_kernel(module, name));
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction function) {
    LATHE_SIM_CALL(context, *value = attribute_value(function, attribute));
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    LATHE_SIM_CALL(context, {
        require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0);
        require(std::cmp_less_equal(value + function->owner->module.shared_bytes(), most_shared_bytes()));
        function->dynamic_shared_limit = value;
    });
}

CUresult cuFuncGetParamInfo(CUfunction function, std::size_t index, std::size_t* offset, std::size_t* size) {
    LATHE_SIM_CALL(context, {
        require(index < function->kernel->parameters.size());
        *offset = function->kernel->parameters[index].offset - function->owner->module.parameter_start;
        *size = function->kernel->parameters[index].bytes;
    });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned x,
                        unsigned y, unsigned z, unsigned shared, CUstream stream, void** each, void** extra) {
    LATHE_SIM_CALL(
        context, enqueue(stream, launch(function, {grid_x, grid_y, grid_z}, {x, y, z}, shared, each, extra)));
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, CUfunction, int threads, std::size_t) {
    LATHE_SIM_CALL(context, require(threads > 0), *blocks = std::min(32, 2048 / threads));
}
