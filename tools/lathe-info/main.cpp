// Lists the devices, says why any is unavailable, and shows or clears the cache.
#include <lathe/cache.hpp>
#include <lathe/runtime/device.hpp>

#include <fmt/format.h>

namespace {

constexpr const char* usage = R"(Usage: lathe-info [--cache | --clear-cache]

Lists the devices and their limits, the back ends that are unavailable, and the cache.
  --cache        show the cache alone
  --clear-cache  remove its entries
)";

void show_device(const lathe::DeviceInfo& info) {
    fmt::print("{}: {}\n", info.id, info.name);
    const auto row = [](const char* name, const std::string& value) {
        fmt::print("  {:<16}{}\n", name, value);
    };
    const auto [x, y, z] = info.max_group_extents;
    row("driver", info.driver);
    row("units", std::to_string(info.units));
    row("memory", fmt::format("{} MiB", info.memory_bytes >> 20));
    row("shared memory", fmt::format("{} bytes a group", info.max_shared_bytes));
    row("group size", fmt::format("{} work-items, within {} x {} x {}", info.max_group_size, x, y, z));
    row("arguments", fmt::format("{} bytes", info.max_argument_bytes));
    row("double", info.fp64 ? "yes" : "no");
    row("Half", info.fp16 ? "yes" : "no");
    row("subgroups", info.subgroups ? "yes" : "no");
    row("matrix units",
        info.matrix_subgroup_size ? fmt::format("in subgroups of {}", info.matrix_subgroup_size) : "no");
    fmt::print("\n");
}

void show_cache() {
    const lathe::CacheInfo cache = lathe::cache_info();
    if (cache.folder.empty())
        fmt::print("Cache: there is no folder for it; set LATHE_CACHE_DIR\n");
    else
        fmt::print("Cache: {} entries, {} KiB, in {}{}\n", cache.entries, (cache.bytes + 1023) >> 10,
                   cache.folder, cache.on ? "" : " (turned off by LATHE_CACHE)");
}

} // namespace

int main(int argc, char** argv) try {
    const std::string_view option = argc > 1 ? argv[1] : "";
    if (option == "--help" || option == "-h") return std::fputs(usage, stdout) < 0;
    if (argc > 2 || (argc == 2 && option != "--cache" && option != "--clear-cache")) {
        fmt::print(stderr, "lathe-info: cannot take '{}'\n{}", argv[argc - 1], usage);
        return 2;
    }
    if (option == "--clear-cache") lathe::clear_cache();
    if (argc == 2) return show_cache(), 0;

    for (const auto& [id, reason, remedy] : lathe::unavailable_devices())
        fmt::print("{}: unavailable\n  why: {}\n  fix: {}\n\n", id, reason, remedy);
    for (const lathe::Device& device : lathe::devices()) show_device(device.info());
    show_cache();
    fmt::print("Default device: {}\n", lathe::default_device().info().id);
} catch (const std::exception& error) {
    std::fflush(stdout);
    std::fprintf(stderr, "lathe-info: %s\n", error.what());
    return 1;
}
