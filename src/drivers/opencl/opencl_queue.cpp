// Enqueues copies, markers and kernels.
#include "drivers/opencl/opencl_queue.hpp"

#include <lathe/error.hpp>

#include <algorithm>
#include <cstring>

namespace lathe::detail::opencl {
namespace {

struct OpenClMarker final : Marker {
    bool reached() override {
        cl_int status = CL_QUEUED;
        LATHE_CL(clGetEventInfo, event.handle, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                 nullptr);
        return status <= CL_COMPLETE;
    }

    void wait(DriverLock& lock) override {
        const Unlocked unlocked(lock);
        LATHE_CL(clWaitForEvents, 1, &event.handle);
    }

    double seconds_after(Marker& earlier) override {
        return 1e-9 * static_cast<double>(nanoseconds() - static_cast<OpenClMarker&>(earlier).nanoseconds());
    }

    [[nodiscard]] std::int64_t nanoseconds() const {
        cl_ulong time = 0;
        const cl_int result = Api::get().clGetEventProfilingInfo(event.handle, CL_PROFILING_COMMAND_END,
                                                                 sizeof time, &time, nullptr);
        check(result, "clGetEventProfilingInfo", "an adopted queue needs CL_QUEUE_PROFILING_ENABLE");
        return static_cast<std::int64_t>(time);
    }

    Owned<cl_event, cl_int> event{Api::get().clReleaseEvent};
};

class OpenClQueue final : public Queue {
public:
    OpenClQueue(cl_context context, cl_device_id device, std::optional<void*> adopted) {
        constexpr cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
        cl_int result = CL_SUCCESS;
        if (!adopted)
            owned_.handle =
                Api::get().clCreateCommandQueueWithProperties(context, device, properties, &result);
        check(result, "clCreateCommandQueueWithProperties");
        queue_ = static_cast<cl_command_queue>(adopted.value_or(owned_.handle));

        cl_command_queue_properties flags = 0;
        void* own_context = nullptr;
        LATHE_CL(clGetCommandQueueInfo, queue_, CL_QUEUE_PROPERTIES, sizeof flags, &flags, nullptr);
        LATHE_CL(clGetCommandQueueInfo, queue_, CL_QUEUE_CONTEXT, sizeof own_context,
                 static_cast<void*>(&own_context), nullptr);
        if (own_context != context || (flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE))
            throw DeviceError("a queue to adopt must be in-order, and of the device's context");
    }

    void zero(DeviceAddress to, std::size_t bytes) override {
        constexpr cl_uchar pattern = 0;
        LATHE_CL(clEnqueueSVMMemFill, queue_, pointer_to(to), &pattern, sizeof pattern, bytes, 0, nullptr,
                 nullptr);
    }

    void copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) override {
        LATHE_CL(clEnqueueSVMMemcpy, queue_, CL_FALSE, pointer_to(to), pointer_to(from), bytes, 0, nullptr,
                 nullptr);
        LATHE_CL(clFlush, queue_);
    }

    void dispatch(const std::shared_ptr<Program>& program, const Dispatch& dispatch,
                  const std::byte* arguments) override {
        const auto& code = static_cast<OpenClProgram&>(*program);
        cl_kernel kernel = code.kernel.handle;
        for (cl_uint index = 0; const auto& [slot, info, base_type] : code.arguments.rows) {
            const std::byte* value = arguments + info.offset;
            if (info.address_space == AddressSpace::global) {
                DeviceAddress address = 0;
                std::memcpy(&address, value, info.size);
                LATHE_CL(clSetKernelArgSVMPointer, kernel, index++, pointer_to(address));
            } else if (info.address_space == AddressSpace::shared) {
                LATHE_CL(clSetKernelArg, kernel, index++,
                         std::max<std::size_t>(dispatch.shared_block_bytes, 1), nullptr);
            } else {
                LATHE_CL(clSetKernelArg, kernel, index++, info.size, value);
            }
        }
        std::size_t global[3];
        std::size_t local[3];
        for (std::size_t d = 0; d < 3; ++d)
            global[d] = (local[d] = dispatch.group_size[d]) * dispatch.groups[d];
        LATHE_CL(clEnqueueNDRangeKernel, queue_, kernel, 3, nullptr, global, local, 0, nullptr, nullptr);
        LATHE_CL(clFlush, queue_);
    }

    std::shared_ptr<Marker> mark(bool) override {
        auto marker = std::make_shared<OpenClMarker>();
        LATHE_CL(clEnqueueMarkerWithWaitList, queue_, 0, nullptr, &marker->event.handle);
        // Another queue may wait only for what has been flushed.
        LATHE_CL(clFlush, queue_);
        return marker;
    }

    void follow(Marker& marker) override {
        LATHE_CL(clEnqueueBarrierWithWaitList, queue_, 1, &static_cast<OpenClMarker&>(marker).event.handle,
                 nullptr);
    }

    void wait(DriverLock& lock) override {
        const Unlocked unlocked(lock);
        LATHE_CL(clFinish, queue_);
    }

    void copy_and_wait(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock& lock) override {
        const Unlocked unlocked(lock);
        LATHE_CL(clEnqueueSVMMemcpy, queue_, CL_TRUE, pointer_to(to), pointer_to(from), bytes, 0, nullptr,
                 nullptr);
    }

    void* share() override { return queue_; }

private:
    Owned<cl_command_queue, cl_int> owned_{Api::get().clReleaseCommandQueue};
    cl_command_queue queue_ = nullptr;
};

} // namespace

std::unique_ptr<Queue> make_queue(cl_context context, cl_device_id device, std::optional<void*> adopted) {
    return std::make_unique<OpenClQueue>(context, device, adopted);
}

} // namespace lathe::detail::opencl
