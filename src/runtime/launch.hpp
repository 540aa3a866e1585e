// From a call to the dispatches that a driver runs.
#pragma once

#include "runtime/plan.hpp"
#include "runtime/routes.hpp"

#include <lathe/runtime/call.hpp>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace lathe::detail {

/// Checks the call, fills in the plan, and compiles if need be. Null for a launch with no work-items.
Loaded* prepare(Plan& plan, const std::shared_ptr<DeviceState>& device, const Call& call);

/// The code for a prepared launch: with its integer arguments compiled in if that is ready, and else the
/// general. It counts the launch towards making the kernel hot.
Loaded& fastest_code(Plan& plan, KernelState& kernel, bool known_to_repeat);

/// Leaves each dispatch's arguments in `plan.packed`. A launch past the device's largest grid takes several.
void for_each_dispatch(Plan& plan, const Loaded& loaded, const DispatchLimits& limits, const Tables& tables,
                       llvm::function_ref<void(const Dispatch&)> take);

/// Writes the tables into arguments that are packed already.
void pack_tables(std::span<std::byte> packed, const ArgumentTable& table, const Tables& tables);

enum class Purpose : std::uint8_t {
    launch,
    copy, ///< It replaces its first argument, and so does not depend on what that held.
};

void launch(const std::shared_ptr<DeviceState>& device, StreamState& stream, const Call& call,
            Purpose purpose = Purpose::launch);

/// Launches the call, or records it.
void submit(const std::shared_ptr<DeviceState>& device, Destination destination, const Call& call);

} // namespace lathe::detail
