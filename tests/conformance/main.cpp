// The conformance suite's entry point. With --describe, it names the device and the tests that suit it.
#include "support/kernels.hpp"

#include <iostream>

using namespace lathe;
using namespace lathe::test;

int main(int argc, char** argv) try {
    if (argc != 2 || argv[1] != std::string_view("--describe")) return run_tests(argc, argv);
    const DeviceInfo& info = device().info();
    constexpr std::size_t huge_bytes = std::size_t{6} << 30;
    std::cout << "Device: " << info.id << ", " << info.name << "\nDriver: " << info.driver
              << "\nUnits: " << info.units << "\nMemory: " << (info.memory_bytes >> 20)
              << " MiB\nShared memory: " << info.max_shared_bytes << " bytes\nTests: ~[.]"
              << (info.id == "cpu" ? "" : "~[cpu]") << (info.fp64 ? "" : "~[fp64]")
              << (info.fp16 ? "" : "~[fp16]") << (info.subgroups ? "" : "~[subgroups]")
              << (info.memory_bytes < huge_bytes ? "~[huge]" : "") << '\n';
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
