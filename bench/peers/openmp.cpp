// Twins as OpenMP loops, built by the machine's own compiler. Those with barriers have no such form.
#include "peers/library.hpp"
#include "support/process.hpp"
#include "twin.hpp"

#include <cstring>
#include <map>

namespace lathe::bench {
namespace {

constexpr const char* before = R"(
#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>
using std::clamp, std::exp, std::fabs, std::fmax, std::fmin, std::log, std::max, std::min, std::sqrt;
using uchar = unsigned char;
using uint = unsigned;
static float rsqrt(float x) { return 1 / std::sqrt(x); }
#define global
#define restrict __restrict
#define ITEM
#define KERNEL(...) static inline void k(int x, int y, int z, int nx, int ny, __VA_ARGS__)
)";

constexpr const char* after = R"(
template <class... P>
void loop(int nx, int ny, int nz, P... p) {
    if (ny == 1) {
        #pragma omp parallel for simd firstprivate(nx)
        for (int x = 0; x < nx; ++x) k(x, 0, 0, nx, 1, p...);
        return;
    }
    #pragma omp parallel for collapse(2) firstprivate(nx, ny)
    for (int z = 0; z < nz; ++z)
        for (int y = 0; y < ny; ++y) {
            #pragma omp simd
            for (int x = 0; x < nx; ++x) k(x, y, z, nx, ny, p...);
        }
}
template <class P>
P unpack(void* argument) {
    if constexpr (std::is_pointer_v<P>) return static_cast<P>(argument);
    else return *static_cast<P*>(argument);
}
template <class... P>
void start(void (*)(int, int, int, int, int, P...), const unsigned long* n, void** a) {
    [&]<std::size_t... I>(std::index_sequence<I...>) { loop(n[0], n[1], n[2], unpack<P>(a[I])...); }(std::index_sequence_for<P...>{});
}
extern "C" void run(const unsigned long* size, void** arguments) { start(k, size, arguments); }
)";

class OpenMpTwin final : public Twin {
public:
    explicit OpenMpTwin(const TwinJob& job) : size_{job.size}, result_bytes_{job.arguments[0].bytes.size()} {
        static std::map<std::string, void*> built;
        void*& function = built[job.source];
        if (!function) {
            const test::TemporaryFile source(before + job.source + after);
            const std::string library = source.path() + ".so";
            const test::Outcome outcome =
                test::run_program({"c++", "-std=c++20", "-O3", "-march=native", "-fopenmp", "-fno-math-errno",
                                   "-shared", "-fPIC", "-x", "c++", source.path(), "-o", library});
            if (outcome.status != 0) throw std::runtime_error(outcome.output);
            function = find_function(library.c_str(), "run");
        }
        run_ = reinterpret_cast<decltype(run_)>(function);
        for (const auto& [kind, bytes] : job.arguments) {
            memory_.emplace_back(std::aligned_alloc(64, (bytes.size() + 63) / 64 * 64), std::free);
            arguments_.push_back(std::memcpy(memory_.back().get(), bytes.data(), bytes.size()));
        }
    }

    void run_and_wait() override { run_(size_.data(), arguments_.data()); }
    double device_microseconds(int) override { throw Skipped("it has no clock of its own"); }
    void read_results(void* to) override { std::memcpy(to, arguments_[0], result_bytes_); }

private:
    std::array<std::size_t, 3> size_;
    std::size_t result_bytes_;
    void (*run_)(const std::size_t*, void**) = nullptr;
    std::vector<std::shared_ptr<void>> memory_;
    std::vector<void*> arguments_;
};

} // namespace

std::unique_ptr<Twin> openmp_twin(const TwinJob& job) {
    if (!job.is_portable() || job.group_size[0] != 0 || job.mentions("atomic"))
        throw Skipped("it has no form as a loop");
    return std::make_unique<OpenMpTwin>(job);
}

} // namespace lathe::bench
