// The objects of a Level Zero driver that forwards to an OpenCL device.
#pragma once

#include "simulators/settings.hpp"

#include <level_zero/ze_ddi.h>

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>

#include <array>
#include <concepts>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <vector>

// NOLINTBEGIN(bugprone-reserved-identifier): the names are Level Zero's
struct _ze_context_handle_t {
    cl_context context;
    cl_command_queue queue;
    std::map<const std::byte*, std::size_t> allocations;
    int children = 0;
    std::set<const std::byte*> on_host = {}; ///< The starts of some of the allocations.
};

struct _ze_command_list_handle_t {
    struct Step {
        std::function<void()> run;
        ze_event_handle_t signal = nullptr;
    };

    ze_context_handle_t context;
    /// Nothing runs until a wait. Only barriers order commands, so each batch between two runs backwards.
    std::deque<std::vector<Step>> batches{1};
    bool immediate = true;
    bool closed = false;
    _ze_command_list_handle_t* running_on = nullptr;
    bool in_order = false;
    bool has_dependencies = false; ///< A barrier has been appended since the last copy that the host did.
};

/// It runs closed lists as an immediate one would.
struct _ze_command_queue_handle_t : _ze_command_list_handle_t {};

struct _ze_event_pool_handle_t {
    ze_context_handle_t context;
    bool host_visible;
    int children = 0;
};

struct _ze_event_handle_t {
    ze_event_pool_handle_t pool;
    ze_command_list_handle_t signaller = nullptr;
    bool signalled = false;
};

struct _ze_module_build_log_handle_t {
    std::string text;
};

struct _ze_module_handle_t {
    ze_context_handle_t context;
    cl_program program;
    std::string native;
    int children = 0;
};

struct _ze_kernel_handle_t {
    struct Argument {
        std::size_t size;
        std::vector<std::byte> value; ///< Empty for shared memory.
    };
    ze_module_handle_t module;
    cl_kernel kernel;
    std::map<cl_uint, Argument> arguments;
    std::array<std::size_t, 3> group_size = {};
    int queued = 0;
};
// NOLINTEND(bugprone-reserved-identifier)

namespace lathe::simulator {

inline constexpr std::uint32_t largest_group = 1024;
inline constexpr std::uint32_t most_groups = 65535;

/// Whether it acts as a recent driver of Intel's for a discrete GPU, or else as release 22.43 for an
/// integrated one. It follows the loader, unless LATHE_SIM_RECENT is 0 or 1.
bool is_recent();

/// Fills a place that Debian 12's header lacks, in a table of a loader that is new enough to have it.
template <class Table, class Function>
    requires std::is_standard_layout_v<Table> && std::is_function_v<Function>
void set_later_entry(Table* table, std::size_t place, Function* function) {
    std::memcpy(reinterpret_cast<std::byte*>(table) + place * sizeof function,
                static_cast<const void*>(&function), sizeof function);
}

/// Null if OpenCL has none.
cl_device_id opencl_device();

inline void require(bool condition, ze_result_t error = ZE_RESULT_ERROR_INVALID_ARGUMENT) {
    if (!condition) throw error;
}

inline void opencl(cl_int result) {
    if (result != CL_SUCCESS) stop("OpenCL failed with " + std::to_string(result));
}

inline std::mutex api_mutex;

template <std::invocable Body>
ze_result_t api_call(const char* name, Body body) {
    const std::lock_guard guard(api_mutex);
    note_call(name);
    try {
        // A wait that fails has still left nothing running.
        const bool waits = std::string_view(name).ends_with("Synchronize");
        if (waits) body();
        require(!told_to_fail(name),
                static_cast<ze_result_t>(setting("LATHE_SIM_ERROR", ZE_RESULT_ERROR_UNKNOWN)));
        if (!waits) body();
        return ZE_RESULT_SUCCESS;
    } catch (const ze_result_t error) {
        return error;
    }
}

/// An entry of a table of functions.
#define LATHE_SIM_CALL(name, parameters, ...)                                                                \
    [] parameters { return lathe::simulator::api_call(#name, [&] { __VA_ARGS__; }); }

/// Destroys an object that others may have been made from.
template <class Parent>
    requires requires(Parent parent) { parent.children; }
void destroy_parent(Parent* parent) {
    if (parent->children != 0) stop("an object was destroyed before those made from it");
    delete parent;
}

/// The bytes from `address` to the end of its allocation; zero if it lies in none.
inline std::size_t room_at(ze_context_handle_t context, const void* address) {
    const auto* byte = static_cast<const std::byte*>(address);
    auto next = context->allocations.upper_bound(byte);
    if (next == context->allocations.begin()) return 0;
    const auto& [start, size] = *--next;
    return byte < start + size ? start + size - byte : 0;
}

inline ze_memory_type_t memory_type(ze_context_handle_t context, const void* address) {
    if (room_at(context, address) == 0) return ZE_MEMORY_TYPE_UNKNOWN;
    const std::byte* start =
        std::prev(context->allocations.upper_bound(static_cast<const std::byte*>(address)))->first;
    return context->on_host.contains(start) ? ZE_MEMORY_TYPE_HOST : ZE_MEMORY_TYPE_DEVICE;
}

} // namespace lathe::simulator
