// Copies, markers and dispatches, as jobs of the pool.
#include "drivers/cpu/cpu_queue.hpp"

#include "sanitizer/sanitizer.hpp"
#include "support/floating_point.hpp"

#include <lathe/error.hpp>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

namespace lathe::detail {
namespace {

/// A copy, or with no source a fill with zeros, as a job whose groups are blocks of bytes.
struct Transfer {
    static constexpr std::size_t block = 16384;

    static bool run(const std::byte* arguments, const CpuGrid*, std::byte*, std::uint64_t first,
                    std::uint64_t last) {
        Transfer transfer;
        std::memcpy(&transfer, arguments, sizeof transfer);
        const std::size_t start = first * block;
        const std::size_t count = std::min(last * block, transfer.bytes) - start;
        if (transfer.from)
            std::memcpy(pointer_to(transfer.to + start), pointer_to(transfer.from + start), count);
        else
            std::memset(pointer_to(transfer.to + start), 0, count);
        return true;
    }

    DeviceAddress to;
    DeviceAddress from;
    std::size_t bytes;
};

/// A job that reads the clock. Its argument is its own address.
struct CpuMarker final : Marker, Work {
    explicit CpuMarker(const std::unique_ptr<Pool>& owner) : pool{owner} {
        nanoseconds_per_group = 0;
        function = [](const std::byte* arguments, const CpuGrid*, std::byte*, std::uint64_t, std::uint64_t) {
            DeviceAddress address = 0;
            std::memcpy(&address, arguments, sizeof address);
            auto& self = *static_cast<CpuMarker*>(pointer_to(address));
            self.time = std::chrono::steady_clock::now();
            self.done = true;
            return true;
        };
    }

    bool reached() override { return done; }
    void wait(DriverLock&) override {
        if (!done) pool->wait();
    }
    double seconds_after(Marker& earlier) override {
        return std::chrono::duration<double>(time - static_cast<CpuMarker&>(earlier).time).count();
    }

    const std::unique_ptr<Pool>& pool;
    std::chrono::steady_clock::time_point time;
    std::atomic<bool> done = false;
};

/// The thread that waits joins the workers, so it keeps the lock.
class CpuQueue final : public Queue {
public:
    explicit CpuQueue(const std::unique_ptr<Pool>& pool) : pool_{pool} {
        transfers_->function = Transfer::run;
    }

    void zero(DeviceAddress to, std::size_t bytes) override { copy(to, 0, bytes); }

    void copy(DeviceAddress to, DeviceAddress from, std::size_t bytes) override {
        const Transfer transfer{to, from, bytes};
        const auto blocks = static_cast<std::uint32_t>((bytes + Transfer::block - 1) / Transfer::block);
        transfers_->nanoseconds_per_group = 500;
        pool_->submit(transfers_, std::as_bytes(std::span(&transfer, 1)), {{blocks, 1, 1}, {1, 1, 1}}, 0);
    }

    void dispatch(const std::shared_ptr<Program>& program, const Dispatch& dispatch,
                  const std::byte* arguments) override {
        const auto code = std::static_pointer_cast<CpuProgram>(program);
        CpuGrid grid{};
        std::ranges::copy(dispatch.groups, grid.groups);
        std::ranges::copy(dispatch.group_size, grid.group_size);
        const std::size_t scratch_bytes = code->host.scratch_bytes(grid, dispatch.shared_block_bytes);
        if (!code->watched)
            return pool_->submit(code, {arguments, code->argument_bytes}, grid, scratch_bytes);

        pool_->wait();
        const HostMemory scratch = allocate_host(scratch_bytes + 1);
        if (!scratch) throw DeviceError("out of memory: the CPU cannot allocate what a group needs");
        const DefaultFloatingPoint environment;
        std::string found = run_sanitized({*code->watched,
                                           code->function,
                                           arguments,
                                           grid,
                                           {scratch.get(), scratch_bytes},
                                           dispatch.shared_block_bytes});
        if (finding_.empty()) finding_ = std::move(found);
    }

    std::shared_ptr<Marker> mark(bool timed) override {
        auto marker = std::make_shared<CpuMarker>(pool_);
        const DeviceAddress address = address_of(marker.get());
        if (timed) pool_->submit(marker, std::as_bytes(std::span(&address, 1)), {{1, 1, 1}, {1, 1, 1}}, 0);
        return marker;
    }

    void follow(Marker&) override {}

    void wait(DriverLock&) override { pool_->wait(); }

    void copy_and_wait(DeviceAddress to, DeviceAddress from, std::size_t bytes, DriverLock&) override {
        pool_->wait();
        if (bytes <= Transfer::block) {
            std::memmove(pointer_to(to), pointer_to(from), bytes);
            return;
        }
        copy(to, from, bytes);
        pool_->wait();
    }

    void* share() override { return nullptr; }

    std::string take_finding() override { return std::exchange(finding_, {}); }

private:
    const std::unique_ptr<Pool>& pool_;
    std::shared_ptr<Work> transfers_ = std::make_shared<Work>();
    std::string finding_;
};

} // namespace

std::unique_ptr<Queue> make_cpu_queue(const std::unique_ptr<Pool>& pool) {
    return std::make_unique<CpuQueue>(pool);
}

} // namespace lathe::detail
