// What a tape has recorded, and how the runtime tells it of work.
#pragma once

#include "runtime/regions.hpp"
#include "runtime/routes.hpp"

#include <lathe/algorithms/product_plans.hpp>

#include <llvm/ADT/STLFunctionalExtras.h>

#include <functional>

namespace lathe::detail {

/// An allocation is *tracked* once it is watched, or is written by work that reads a tracked one. Its
/// gradient is another of the same size, so views need nothing more. The adjoint of a step takes the gradient
/// of what that wrote, leaves zeros there, and adds to the gradient of what it read; so memory may be used
/// again and again.
class TapeState {
public:
    TapeState(std::shared_ptr<DeviceState> owner, int log_bytes)
        : device{std::move(owner)}, options_{true, log_bytes} {}

    void watch(const Region& region);
    void record(Body body);
    void backward(const Region& output, const Region& seed);
    Region gradient_of_watched(const Region& region);

    [[nodiscard]] bool tracks(const Region& region) const;
    /// Throws an `Error` that names the algorithm, if an argument is tracked.
    void require_constants(std::span<const Argument> arguments, const char* algorithm) const;

    // Each of these comes before the work.
    void launch(const Call& call, Destination destination, llvm::function_ref<void()> run);
    void copy(const Region& to, const Region& from, Destination destination);
    /// Every element becomes a constant.
    void replace(const Region& region);
    /// The application may write it.
    void will_write(const Region& region);
    void sum(const Region& out, const Region& terms, int axis);
    void product(const Region& sums, const Region& a, const Region& b, Precision precision);

    const std::shared_ptr<DeviceState> device;
    int constants = 0; ///< How many calls of `as_constants` are running.

private:
    struct Kept;
    /// The tape's only reference to an allocation.
    struct Memory {
        std::shared_ptr<Allocation> allocation;
        Scalars scalars = 0; ///< Of its elements, if it is tracked.
        bool is_watched = false;
        std::size_t first_step = 0;
        std::shared_ptr<Allocation> gradient = {};
        std::multimap<DeviceAddress, std::shared_ptr<Kept>> uncopied = {}; ///< By their lowest addresses.
        std::size_t longest = 0; ///< The most bytes that one of those reaches over.
    };
    /// A region, without its allocation.
    struct Held {
        Memory* memory = nullptr;
        Region region = {};

        [[nodiscard]] Region value() const;
    };
    /// Elements that a step needs as they are now. They are copied when they are about to change.
    struct Kept {
        Held held;
        std::optional<Region> copy = {};

        [[nodiscard]] Region value() const { return copy ? *copy : held.value(); }
    };
    struct Launch;

    Held hold(const Region& region);
    Held track(const Region& region);
    std::shared_ptr<Kept> keep(const Region& region);
    [[nodiscard]] bool reads_tracked(const Region& region) const;
    [[nodiscard]] bool is_gradient(const Region& region) const;
    Region gradient(const Held& held);
    void require_destination(Destination destination) const;
    void add_launch(const Call& call, const std::vector<bool>& written);
    void reverse(const Launch& launch);
    void forget();

    AdjointOptions options_;
    std::map<const Allocation*, Memory> memories_;
    std::vector<Memory*> tracked_; ///< The watched ones, and then the others by their first steps.
    std::vector<std::function<void()>> steps_;
    const GraphState* graph_ = nullptr; ///< What the work goes into.
    bool has_record_ = false;
    bool has_gradients_ = false;
};

/// The tape that is recording this thread's work on the device, if any.
TapeState* tape_on(const DeviceState& device);

/// While it lives, the thread's work goes to this tape, or to none.
class TapeScope {
public:
    explicit TapeScope(TapeState* tape);
    ~TapeScope();
    TapeScope(const TapeScope&) = delete;
    TapeScope& operator=(const TapeScope&) = delete;

private:
    TapeState* outer_;
};

/// The host or another library gets at the elements, which is an `Error` if they are tracked.
void tell_tape_of_escape(const Region& region, bool writes, const char* call);

/// Copies out each tracked buffer that is broadcast. Its gradient is then a sum by a tree, and not by
/// atomics.
void spread_for_tape(Source& source);

} // namespace lathe::detail
