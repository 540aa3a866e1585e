// The test driver's command lists and events.
#include "simulators/level_zero/objects.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <memory>
#include <span>

using namespace lathe::simulator;

namespace {

using List = ze_command_list_handle_t;
using Event = ze_event_handle_t;

using Step = _ze_command_list_handle_t::Step;

void run_step(List list) {
    while (list->batches.front().empty()) list->batches.pop_front();
    const Step step = std::move(list->batches.front().back());
    list->batches.front().pop_back();
    if (step.run) step.run();
    if (step.signal) step.signal->signalled = true, step.signal->signaller = nullptr;
}

bool is_empty(List list) {
    return std::ranges::all_of(list->batches, [](const auto& batch) { return batch.empty(); });
}

void wait_for(Event event) {
    if (!event->pool->host_visible || (!event->signalled && !event->signaller))
        stop("a wait that would never end");
    while (!event->signalled) run_step(event->signaller);
}

void append(List list, Step step) {
    require(!list->closed);
    if (step.signal && list->immediate) {
        if (step.signal->signalled || step.signal->signaller)
            stop("an event was signalled again without a reset");
        step.signal->signaller = list;
    }
    list->batches.back().push_back(std::move(step));
    if (list->in_order) list->batches.emplace_back();
}

void append(List list, Event signal, std::uint32_t waits, std::function<void()> command) {
    if (waits > 0) stop("only barriers may wait for events here");
    append(list, {std::move(command), signal});
}

void append_barrier(List list, Event signal, std::span<Event> waits) {
    if (!list->batches.back().empty()) list->batches.emplace_back();
    const bool is_bare = !signal && waits.empty();
    list->has_dependencies |= !(is_bare && list->in_order);
    if (is_bare) return;
    append(list, {[events = std::vector(waits.begin(), waits.end())] {
        std::ranges::for_each(events, wait_for);
    }, signal});
    list->batches.emplace_back();
}

void require_at_rest(List list) {
    if (list->immediate ? !is_empty(list) : list->running_on != nullptr && !is_empty(list->running_on))
        stop("a command list was changed, run or destroyed before its commands had run");
}

void execute(List queue, List list) {
    require(list->closed);
    require_at_rest(list);
    for (const auto& batch : list->batches) {
        queue->batches.emplace_back();
        for (const Step& step : batch) append(queue, step);
    }
    list->running_on = queue;
}

void copy(ze_context_handle_t context, void* to, const void* from, std::size_t bytes) {
    const std::size_t rooms[] = {room_at(context, to), room_at(context, from)};
    for (const std::size_t room : rooms)
        if (room < bytes && (room > 0 || rooms[0] == rooms[1])) stop("a copy outside an allocation");
    std::memcpy(to, from, bytes);
}

/// Intel's driver does these copies on the calling thread, and first waits for the list.
bool is_done_by_host(List list, const void* to, const void* from, std::size_t bytes) {
    const ze_memory_type_t target = memory_type(list->context, to);
    const ze_memory_type_t source = memory_type(list->context, from);
    const bool uploads = target == ZE_MEMORY_TYPE_DEVICE;
    if (!list->immediate || uploads == (source == ZE_MEMORY_TYPE_DEVICE)) return false;
    if ((uploads ? source : target) == ZE_MEMORY_TYPE_UNKNOWN) return bytes <= (uploads ? 4 << 20 : 1 << 10);
    return !list->has_dependencies && bytes <= (uploads ? 50 << 10 : 128);
}

void append_copy(List list, void* to, const void* from, std::size_t bytes, Event signal,
                 std::uint32_t waits) {
    if (is_done_by_host(list, to, from, bytes)) {
        if (!is_empty(list)) note_call("drained");
        while (!is_empty(list)) run_step(list);
        list->has_dependencies = false;
    }
    append(list, signal, waits, [=, context = list->context] { copy(context, to, from, bytes); });
}

List create_immediate(ze_context_handle_t context, const ze_command_queue_desc_t& queue) {
    constexpr ze_command_queue_flags_t in_order = 2;
    require(queue.ordinal == 0 && queue.index == 0);
    require(queue.flags == 0 || (queue.flags == in_order && is_recent()));
    ++context->children;
    return new _ze_command_list_handle_t{.context = context, .in_order = queue.flags == in_order};
}

ze_result_t get_context(List list, ze_context_handle_t* context) {
    return api_call("zeCommandListGetContextHandle", [&] { *context = list->context; });
}

ze_result_t is_immediate(List list, ze_bool_t* answer) {
    return api_call("zeCommandListIsImmediate", [&] {
        require(is_recent(), ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
        *answer = list->immediate;
    });
}

void fill(ze_context_handle_t context, void* to, const void* pattern, std::size_t bytes) {
    if (room_at(context, to) < bytes) stop("a fill outside an allocation");
    std::memset(to, *static_cast<const unsigned char*>(pattern), bytes);
}

/// OpenCL checks the size of each argument.
void run(ze_context_handle_t context, const _ze_kernel_handle_t& state, const std::vector<cl_uint>& pointers,
         ze_group_count_t groups) {
    for (const auto& [index, argument] : state.arguments) {
        if (std::ranges::find(pointers, index) == pointers.end()) {
            opencl(clSetKernelArg(state.kernel, index, argument.size,
                                  argument.value.empty() ? nullptr : argument.value.data()));
            continue;
        }
        void* pointer = nullptr;
        std::memcpy(static_cast<void*>(&pointer), argument.value.data(), sizeof pointer);
        if (room_at(context, pointer) == 0) stop("memory was freed before a launch that uses it had run");
        opencl(clSetKernelArgSVMPointer(state.kernel, index, pointer));
    }
    const auto [x, y, z] = state.group_size;
    const std::size_t global[] = {x * groups.groupCountX, y * groups.groupCountY, z * groups.groupCountZ};
    opencl(clEnqueueNDRangeKernel(context->queue, state.kernel, 3, nullptr, global, state.group_size.data(),
                                  0, nullptr, nullptr));
    opencl(clFinish(context->queue));
}

std::function<void()> launch(List list, ze_kernel_handle_t kernel, ze_group_count_t groups) {
    for (const std::uint32_t count : {groups.groupCountX, groups.groupCountY, groups.groupCountZ})
        require(count > 0 && count <= most_groups);
    require(kernel->group_size[0] > 0);
    std::vector<cl_uint> pointers;
    for (const auto& [index, argument] : kernel->arguments) {
        void* pointer = nullptr;
        if (argument.value.size() == sizeof pointer)
            std::memcpy(static_cast<void*>(&pointer), argument.value.data(), sizeof pointer);
        if (room_at(list->context, pointer) > 0) pointers.push_back(index);
    }
    ++kernel->queued;
    const std::shared_ptr<void> queued(nullptr, [kernel](void*) { --kernel->queued; });
    return [context = list->context, state = *kernel, pointers, groups, queued] {
        run(context, state, pointers, groups);
    };
}

} // namespace

ze_result_t zeGetCommandListProcAddrTable(ze_api_version_t version, ze_command_list_dditable_t* table) {
    if (static_cast<int>(version) >= ZE_MAKE_VERSION(1, 9)) {
        set_later_entry(table, 30, get_context);
        set_later_entry(table, 33, is_immediate);
    }
    table->pfnCreateImmediate = LATHE_SIM_CALL(
        zeCommandListCreateImmediate,
        (ze_context_handle_t context, ze_device_handle_t, const ze_command_queue_desc_t* queue, List* list),
        *list = create_immediate(context, *queue));
    table->pfnDestroy = LATHE_SIM_CALL(zeCommandListDestroy, (List list), require_at_rest(list),
                                       --list->context->children, delete list);
    table->pfnCreate = LATHE_SIM_CALL(
        zeCommandListCreate,
        (ze_context_handle_t context, ze_device_handle_t, const ze_command_list_desc_t*, List* list),
        ++context->children, *list = new _ze_command_list_handle_t{.context = context, .immediate = false});
    table->pfnClose = LATHE_SIM_CALL(zeCommandListClose, (List list), list->closed = true);
    table->pfnReset = LATHE_SIM_CALL(zeCommandListReset, (List list), require_at_rest(list),
                                     *list = {.context = list->context, .immediate = false});
    table->pfnAppendWriteGlobalTimestamp =
        LATHE_SIM_CALL(zeCommandListAppendWriteGlobalTimestamp,
                       (List list, std::uint64_t* to, Event signal, std::uint32_t waits, Event*),
                       append(list, signal, waits, [=] {
        *to = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
    }));
    table->pfnAppendBarrier = LATHE_SIM_CALL(zeCommandListAppendBarrier,
                                             (List list, Event signal, std::uint32_t waits, Event* events),
                                             append_barrier(list, signal, {events, waits}));
    table->pfnAppendMemoryCopy = LATHE_SIM_CALL(
        zeCommandListAppendMemoryCopy,
        (List list, void* to, const void* from, std::size_t bytes, Event signal, std::uint32_t waits, Event*),
        append_copy(list, to, from, bytes, signal, waits));
    table->pfnAppendMemoryFill = LATHE_SIM_CALL(
        zeCommandListAppendMemoryFill,
        (List list, void* to, const void* pattern, std::size_t size, std::size_t bytes, Event signal,
         std::uint32_t waits, Event*),
        require(size == 1), append(list, signal, waits, [=] { fill(list->context, to, pattern, bytes); }));
    table->pfnAppendLaunchKernel =
        LATHE_SIM_CALL(zeCommandListAppendLaunchKernel,
                       (List list, ze_kernel_handle_t kernel, const ze_group_count_t* groups, Event signal,
                        std::uint32_t waits, Event*),
                       append(list, signal, waits, launch(list, kernel, *groups)));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetCommandQueueProcAddrTable(ze_api_version_t, ze_command_queue_dditable_t* table) {
    using Queue = ze_command_queue_handle_t;
    table->pfnCreate = LATHE_SIM_CALL(
        zeCommandQueueCreate,
        (ze_context_handle_t context, ze_device_handle_t, const ze_command_queue_desc_t*, Queue* queue),
        ++context->children, *queue = new _ze_command_queue_handle_t{{context}});
    table->pfnDestroy = LATHE_SIM_CALL(zeCommandQueueDestroy, (Queue queue), require_at_rest(queue),
                                       --queue->context->children, delete queue);
    table->pfnExecuteCommandLists = LATHE_SIM_CALL(
        zeCommandQueueExecuteCommandLists, (Queue queue, std::uint32_t count, List* lists, ze_fence_handle_t),
        require(count == 1), execute(queue, *lists));
    table->pfnSynchronize = LATHE_SIM_CALL(zeCommandQueueSynchronize, (Queue queue, std::uint64_t),
                                           while (!is_empty(queue)) run_step(queue));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventPoolProcAddrTable(ze_api_version_t, ze_event_pool_dditable_t* table) {
    using Pool = ze_event_pool_handle_t;
    table->pfnCreate = LATHE_SIM_CALL(
        zeEventPoolCreate,
        (ze_context_handle_t context, const ze_event_pool_desc_t* kind, std::uint32_t, ze_device_handle_t*,
         Pool* pool),
        ++context->children,
        *pool = new _ze_event_pool_handle_t{context, (kind->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE) != 0});
    table->pfnDestroy =
        LATHE_SIM_CALL(zeEventPoolDestroy, (Pool pool), --pool->context->children, destroy_parent(pool));
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetEventProcAddrTable(ze_api_version_t, ze_event_dditable_t* table) {
    table->pfnCreate =
        LATHE_SIM_CALL(zeEventCreate, (ze_event_pool_handle_t pool, const ze_event_desc_t*, Event* event),
                       ++pool->children, *event = new _ze_event_handle_t{pool});
    table->pfnDestroy = LATHE_SIM_CALL(zeEventDestroy, (Event event), --event->pool->children, delete event);
    table->pfnHostSynchronize =
        LATHE_SIM_CALL(zeEventHostSynchronize, (Event event, std::uint64_t), wait_for(event));
    table->pfnHostSignal = LATHE_SIM_CALL(zeEventHostSignal, (Event event), event->signalled = true);
    table->pfnHostReset = LATHE_SIM_CALL(zeEventHostReset, (Event event),
                                         if (event->signaller) stop("an event was reset before its signal");
                                         event->signalled = false);
    // The work runs just after the first question, so that polling ends.
    table->pfnQueryStatus =
        LATHE_SIM_CALL(zeEventQueryStatus, (Event event), if (!event->signalled) wait_for(event),
                       require(false, ZE_RESULT_NOT_READY));
    return ZE_RESULT_SUCCESS;
}
