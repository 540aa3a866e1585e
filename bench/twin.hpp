// A kernel's twin: the same algorithm in OpenCL C, which a few macros also make CUDA C++ and OpenMP.
#pragma once

#include "skipped.hpp"

#include <lathe/lathe.hpp>

#include <fmt/format.h>

#include <memory>
#include <string>
#include <vector>

namespace lathe::bench {

struct TwinArgument {
    enum class Kind : std::uint8_t { value, buffer, shared, pipe };
    Kind kind;
    std::vector<std::uint8_t> bytes; ///< Only their count matters for the last two kinds.
};

/// How a twin is written and launched. On some runtimes one way is many times slower than another.
struct Style {
    /// For a `Range`: whole groups and a guard, the runtime's own groups, or a smaller last group.
    enum class Edge : std::uint8_t { guarded, runtime, ragged } edge = Edge::guarded;
    const char* id_type = "int";
};

/// It has a kernel `k`, and may have a `k2` that runs after it. In a portable one, `KERNEL(parameters...) {`
/// opens `k`, and `ITEM;` declares the global ids `x`, `y` and `z`, and ends any work-item past `nx` or `ny`.
/// `SUBGROUP_KERNEL` opens one with subgroups of 32, and `atomic_add_float` adds to global memory.
struct TwinJob {
    std::string source;
    std::string options;
    std::array<std::size_t, 3> size;
    std::array<std::size_t, 3> group_size; ///< Zero for a `Range`.
    std::vector<TwinArgument> arguments;

    [[nodiscard]] bool is_portable() const { return mentions("KERNEL("); }
    [[nodiscard]] bool mentions(const char* word) const { return source.find(word) != std::string::npos; }
    /// Lengths of code compare only if both sides know the sizes that Lathe's kernel takes as a `Constant`.
    [[nodiscard]] TwinJob with_constant_sizes() const {
        TwinJob job = *this;
        job.source.insert(0, "#define CONSTANT_SIZES\n");
        return job;
    }
    /// A good group, which for a `Range` may not divide the size.
    [[nodiscard]] std::array<std::size_t, 3> groups_of() const {
        return group_size[0] ? group_size
               : size[1] > 1 ? std::array<std::size_t, 3>{64, 4, 1}
                             : std::array<std::size_t, 3>{256, 1, 1};
    }
    [[nodiscard]] std::size_t group_count(std::size_t d) const {
        return (size[d] + groups_of()[d] - 1) / groups_of()[d];
    }
    [[nodiscard]] bool is_whole() const {
        return size[0] % groups_of()[0] == 0 && size[1] % groups_of()[1] == 0;
    }
    /// The definition of `ITEM`, with no guard if none is needed.
    [[nodiscard]] std::string item_macro(Style style = {}) const {
        const bool guarded = !is_whole() && style.edge == Style::Edge::guarded;
        return fmt::format(
            "#define ITEM const {} x = get_global_id(0), y = get_global_id(1), z = get_global_id(2){}\n",
            style.id_type, guarded ? "; if (x >= nx || y >= ny) return" : "");
    }
};

class Twin {
public:
    virtual ~Twin() = default;
    virtual void run_and_wait() = 0;
    /// Launches it several times in a row, and gives the mean time by the device's own clock.
    virtual double device_microseconds(int launches) = 0;
    /// Copies out the first argument.
    virtual void read_results(void* to) = 0;
};

/// Each of these throws `Skipped` if the peer is missing, or if the job has no form for it.
/// `platform` is part of an OpenCL platform's name; if it is empty, the device is the GPU with Lathe's name.
std::unique_ptr<Twin> opencl_twin(const TwinJob& job, const Device& device, const std::string& platform,
                                  Style style = {});
std::unique_ptr<Twin> openmp_twin(const TwinJob& job, const std::string& compiler);
std::unique_ptr<Twin> cuda_twin(const TwinJob& job);

/// For a twin on the CPU. It is in a buffer of Lathe's, so both sides have pages of one size.
inline std::shared_ptr<void> host_copy_of(const std::vector<std::uint8_t>& bytes) {
    const auto buffer = std::make_shared<Buffer<std::uint8_t>>(Device{"cpu"}, bytes);
    buffer->device().synchronize();
    return {buffer, buffer->native()};
}

/// The whole program in OpenCL C.
std::string opencl_source(const TwinJob& job, Style style = {});

/// What NVRTC makes of a portable twin.
std::string nvrtc_compile(const TwinJob& job, const std::string& architecture);

} // namespace lathe::bench
