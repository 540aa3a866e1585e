// An immediate command list. It keeps its own order where the driver offers that, and otherwise by barriers.
//
// Intel's driver does a small copy between the host and the device on the calling thread, after it has waited
// there for all that is in the list. It does so for pageable memory, and for its own host memory unless a
// barrier has made the list depend on something. So uploads are staged, and copies follow a barrier.
#include "drivers/level_zero/level_zero_staging.hpp"

#include <lathe/error.hpp>

#include <llvm/Support/MathExtras.h>

namespace lathe::detail::level_zero {
namespace {

void wait_for(ze_event_handle_t event, DriverLock& lock) {
    const Unlocked unlocked(lock);
    LATHE_ZE(zeEventHostSynchronize, event, UINT64_MAX);
}

struct LevelZeroMarker final : Marker {
    explicit LevelZeroMarker(Context& context) : clock{context.description.clock}, signal{context.borrow()} {}

    bool reached() override { return is_signalled(signal->event); }
    void wait(DriverLock& lock) override { wait_for(signal->event, lock); }
    double seconds_after(Marker& earlier) override {
        const std::uint64_t ticks = *signal->time - *static_cast<LevelZeroMarker&>(earlier).signal->time;
        return static_cast<double>(llvm::SignExtend64(ticks, clock.bits)) * clock.seconds_per_tick;
    }

    Description::Clock clock;
    Context::Loan signal;
};

/// A loader or a driver from before version 1.9 cannot tell.
void require_adoptable(const Context& context, ze_command_list_handle_t list) {
    if (!list) throw DeviceError("the command list to adopt is null");
    const Api& api = Api::get();
    if (!api.zeCommandListIsImmediate || !api.zeCommandListGetContextHandle) return;
    ze_bool_t is_immediate = true;
    ze_context_handle_t owner = nullptr;
    if (api.zeCommandListIsImmediate(list, &is_immediate) != ZE_RESULT_SUCCESS ||
        api.zeCommandListGetContextHandle(list, &owner) != ZE_RESULT_SUCCESS)
        return;
    if (!is_immediate || owner != context.handle)
        throw DeviceError("a command list to adopt must be immediate, and of the device's context");
}

class LevelZeroQueue final : public Queue {
public:
    LevelZeroQueue(Context& context, std::optional<void*> adopted)
        : context_{context}, shared_{adopted.has_value()} {
        if (adopted) {
            list_ = static_cast<ze_command_list_handle_t>(*adopted);
            require_adoptable(context, list_);
        } else {
            create_list();
        }
    }

    void zero(DeviceAddress to, std::size_t bytes) override {
        static constexpr std::uint8_t pattern = 0;
        append([&] {
            LATHE_ZE(zeCommandListAppendMemoryFill, list_, pointer_to(to), &pattern, sizeof pattern, bytes,
                     nullptr, 0, nullptr);
        });
    }

    void copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) override {
        if (context_.memory_type(from) == ZE_MEMORY_TYPE_UNKNOWN) from = staging_.keep(list_, from, bytes);
        // An in-order list leaves out a barrier that waits for no event.
        if (in_order_ && may_have_work()) {
            ze_event_handle_t past = context_.past_event();
            LATHE_ZE(zeCommandListAppendBarrier, list_, nullptr, 1, &past);
        }
        append([&] {
            LATHE_ZE(zeCommandListAppendMemoryCopy, list_, pointer_to(to), pointer_to(from), bytes, nullptr,
                     0, nullptr);
        });
    }

    void dispatch(const std::shared_ptr<Program>& program, const Dispatch& dispatch,
                  const std::byte* arguments) override {
        append([&] { static_cast<LevelZeroProgram&>(*program).append_to(list_, dispatch, arguments); });
    }

    std::shared_ptr<Marker> mark(bool timed) override {
        auto marker = std::make_shared<LevelZeroMarker>(context_);
        const auto [event, time] = *marker->signal;
        if (timed)
            append([&, to = time] {
                LATHE_ZE(zeCommandListAppendWriteGlobalTimestamp, list_, to, nullptr, 0, nullptr);
            });
        LATHE_ZE(zeCommandListAppendBarrier, list_, event, 0, nullptr);
        busy_ = true;
        return marker;
    }

    void follow(Marker& marker) override {
        LATHE_ZE(zeCommandListAppendBarrier, list_, nullptr, 1,
                 &static_cast<LevelZeroMarker&>(marker).signal->event);
        busy_ = true;
    }

    void wait(DriverLock& lock) override {
        if (!may_have_work()) return;
        const Context::Loan done = context_.borrow();
        LATHE_ZE(zeCommandListAppendBarrier, list_, done->event, 0, nullptr);
        busy_ = false;
        wait_for(done->event, lock);
        staging_.trim();
    }

    void copy_and_wait(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock& lock) override {
        // The driver might wait inside the append, with the device locked.
        wait(lock);
        const Context::Loan done = context_.borrow();
        LATHE_ZE(zeCommandListAppendMemoryCopy, list_, pointer_to(to), pointer_to(from), bytes, done->event,
                 0, nullptr);
        busy_ = false;
        wait_for(done->event, lock);
    }

    void* share() override {
        if (busy_ && !shared_) barrier();
        shared_ = true;
        return list_;
    }

private:
    void create_list() {
        ze_command_queue_desc_t queue = queue_description(context_);
        const auto create = [&](ze_command_queue_flags_t flags) {
            queue.flags = flags;
            in_order_ = flags == in_order_flag;
            return Api::get().zeCommandListCreateImmediate(context_.handle, context_.gpu.device, &queue,
                                                           &owned_.handle);
        };
        ze_result_t result = create(context_.description.has_in_order_lists ? in_order_flag : 0);
        // The validation layer of an older loader refuses a flag that the driver has.
        if (result == ZE_RESULT_ERROR_INVALID_ENUMERATION) result = create(0);
        check(result, "zeCommandListCreateImmediate");
        list_ = owned_.handle;
    }

    [[nodiscard]] bool may_have_work() const { return busy_ || shared_; }

    /// Makes what comes next follow what came before.
    void barrier() {
        if (!in_order_) LATHE_ZE(zeCommandListAppendBarrier, list_, nullptr, 0, nullptr);
    }

    /// In a shared list, the application's own commands may come just before it, or just after.
    template <std::invocable Append>
    void append(Append command) {
        if (may_have_work()) barrier();
        busy_ = true;
        command();
        if (shared_) barrier();
    }

    Context& context_;
    Staging staging_{context_};
    Held<ze_command_list_handle_t> owned_{Api::get().zeCommandListDestroy};
    ze_command_list_handle_t list_ = nullptr;
    bool shared_;
    bool in_order_ = false;
    bool busy_ = false;
};

} // namespace

std::unique_ptr<Queue> make_queue(Context& context, std::optional<void*> adopted) {
    return std::make_unique<LevelZeroQueue>(context, adopted);
}

} // namespace lathe::detail::level_zero
