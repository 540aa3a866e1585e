// What a device is, and its limits.
#pragma once

#include <lathe/capabilities.hpp>
#include <lathe/element.hpp>

#include <array>
#include <cstddef>
#include <string>

namespace lathe {

struct DeviceInfo {
    std::string id;     ///< What `Device{...}` takes: "cpu", "cuda:0".
    std::string name;   ///< The product's name.
    std::string driver; ///< The driver's name and version.
    bool is_gpu = false;
    int units = 0; ///< Multiprocessors, Xe cores or CPU threads.
    std::size_t memory_bytes = 0;
    std::size_t max_shared_bytes = 0;   ///< For one group.
    std::size_t max_argument_bytes = 0; ///< For one launch, implicit arguments included.
    Index max_group_size = 0;           ///< Work-items in one group.
    std::array<Index, 3> max_group_extents = {};
    // These five follow from `capabilities`.
    bool fp64 = false;
    /// The `subgroup_size` at which a `SubgroupMatrix` uses matrix units, if any.
    int matrix_subgroup_size = 0;
    int vector_bytes = 0;   ///< Of one register of the "cpu" device; 0 on any other.
    bool fp16 = false;      ///< Kernels may compute with `Half`.
    bool subgroups = false; ///< Kernels may use subgroups.

    detail::Capabilities capabilities = {};
};

/// The driver's own handles, which are null on the CPU.
struct NativeDevice {
    void* context = nullptr; ///< A `CUcontext`, `ze_context_handle_t` or `cl_context`.
    void* device = nullptr;  ///< A `ze_device_handle_t` or `cl_device_id`.
    int ordinal = 0;         ///< For CUDA, the `CUdevice`.
};

} // namespace lathe
