// Times an algorithm beside its twins in libraries/.
#pragma once

#include "entries.hpp"
#include "libraries/operands.hpp"
#include "peers/library.hpp"
#include "report.hpp"

#include <fmt/format.h>

#include <filesystem>

namespace lathe::bench {

struct Library {
    const char* column;
    const char* module;
};

template <ScalarElement T>
std::vector<double> values_of(const BufferView<T>& buffer) {
    const std::vector<T> values = buffer.to_vector();
    return {values.begin(), values.end()};
}

/// `ours` and each library's `function` write `out` from the rest of `operands`.
template <ScalarElement T>
Figures beside(const std::function<void()>& ours, const char* function, BufferView<T> out, Operands operands,
               const std::vector<Library>& for_cpu, const std::vector<Library>& for_nvidia) {
    // OpenBLAS takes a slow kernel on a chip that is newer than itself, or if the environment names one.
    if (device().info().vector_bytes >= 32)
        setenv("OPENBLAS_CORETYPE", device().info().vector_bytes == 64 ? "SkylakeX" : "Haswell", 1);
    setenv("OPENBLAS_THREAD_TIMEOUT", "22", 0);
    const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path() / "../lib/peers";
    operands.out = out.native();
    std::vector<std::function<void()>> sides{waited(ours)};
    sides[0]();
    const std::vector<double> expected = values_of(out);
    std::vector<std::string> columns;
    for (const auto& [column, module] : on_cpu()                         ? for_cpu
                                        : device().info().id == "cuda:0" ? for_nvidia
                                                                         : std::vector<Library>{}) {
        const std::string path = (folder / module) += ".so";
        const std::string name = column;
        with_peer(name, [&] {
            const auto twin =
                reinterpret_cast<int (*)(const Operands*)>(find_function(path.c_str(), function));
            const auto run = [&operands, twin, name] {
                if (const int error = twin(&operands))
                    throw std::runtime_error(fmt::format("{} failed with {}", name, error));
            };
            fill(out, 0);
            device().synchronize();
            run();
            require_agreement(name, expected, values_of(out),
                              std::integral<T> ? 0
                              : sizeof(T) == 2 ? 1e-2
                                               : 1e-3);
            columns.push_back(name);
            sides.emplace_back(run);
        });
    }
    const std::vector<double> times = best_microseconds(sides);
    Figures figures{{"Lathe, µs", times[0]}};
    for (std::size_t i = 0; i < columns.size(); ++i)
        figures.emplace_back(columns[i] + " ×", times[i + 1] / times[0]);
    return figures;
}

} // namespace lathe::bench
