// The CPU as a device.
#include "drivers/cpu/cpu_queue.hpp"
#include "drivers/cpu/thread_count.hpp"
#include "drivers/driver.hpp"

#include <lathe/error.hpp>

#include <unistd.h>
#include <utility>

namespace lathe::detail {
namespace {

class CpuDriver final : public Driver {
public:
    CpuDriver(int, void* context) {
        if (context) throw DeviceError("the CPU has no context to adopt");
        info_ = {.id = "cpu",
                 .name = host_processor_name(),
                 .driver = "Lathe's own",
                 .units = usable_processors(),
                 .memory_bytes = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)),
                 .max_shared_bytes = std::size_t{256} * 1024,
                 .max_argument_bytes = std::size_t{32} * 1024,
                 .max_group_size = cpu_largest_group,
                 .max_group_extents = {cpu_largest_group, cpu_largest_group, cpu_largest_group}};
        use_generator(host_generator());
        limits_ = {{INT32_MAX, INT32_MAX, INT32_MAX}, cpu_lanes};
        pool_ = std::make_unique<Pool>(info_.units);
    }

    [[nodiscard]] NativeDevice native() const override { return {}; }

    DeviceAddress allocate(std::size_t bytes, MemoryKind) override {
        return address_of(allocate_host(bytes).release());
    }
    void free(DeviceAddress address, MemoryKind) noexcept override { std::free(pointer_to(address)); }
    bool reaches(DeviceAddress) override { return true; }
    Mapping map_host(DeviceAddress address, std::size_t, bool) override { return {address}; }

    std::shared_ptr<Program> load(Code& code, const Signature&) override {
        if (code.native.empty()) code.native = std::move(code.bytes);
        return std::make_shared<CpuProgram>(code);
    }

    std::unique_ptr<Queue> make_queue(std::optional<void*> adopted) override {
        if (adopted.value_or(nullptr)) throw DeviceError("the CPU has no native stream to adopt");
        return make_cpu_queue(pool_);
    }

    [[nodiscard]] bool in_process() const override { return true; }
    void before_fork() override { pool_->wait(); }
    /// The child has none of the old pool's threads.
    void restart_after_fork() override { abandon(std::exchange(pool_, std::make_unique<Pool>(info_.units))); }

private:
    std::unique_ptr<Pool> pool_;
};

int count_devices() { return 1; }

} // namespace

const Backend cpu_backend{"cpu", "Unset LATHE_CPU.", count_devices, open_driver<CpuDriver>};

} // namespace lathe::detail
