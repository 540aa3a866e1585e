// Twins as OpenMP loops, built by GCC or Clang. Those with barriers have no such form.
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
extern "C" int omp_get_thread_num() noexcept;
extern "C" int omp_get_num_threads() noexcept;
template <class... P>
void loop(int nx, int ny, int nz, P... p) {
    const long count = ny == 1 ? nx : long{ny} * nz, thread = omp_get_thread_num(), threads = omp_get_num_threads();
    const int first = count * thread / threads, last = count * (thread + 1) / threads;
    if (ny == 1) {
        #pragma omp simd
        for (int x = first; x < last; ++x) k(x, 0, 0, nx, 1, p...);
        return;
    }
    for (int row = first; row < last; ++row) {
        const int y = row % ny, z = row / ny;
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
// Both compilers' loops run on GCC's threads, as two pools in one process would spin against each other.
extern "C" void GOMP_parallel(void (*)(void*), void*, unsigned, unsigned);
extern "C" void run(const unsigned long* size, void** arguments) {
    std::pair job{size, arguments};
    GOMP_parallel([](void* given) { auto [n, a] = *static_cast<decltype(job)*>(given); start(k, n, a); }, &job, 0, 0);
}
)";

class OpenMpTwin final : public Twin {
public:
    OpenMpTwin(const TwinJob& job, const std::string& compiler)
        : size_{job.size}, result_bytes_{job.arguments[0].bytes.size()} {
        static std::map<std::string, void*> built;
        void*& function = built[compiler + job.source];
        if (!function) {
            const test::TemporaryFile source(before + job.source + after);
            const std::string library = source.path() + ".so";
            const test::Outcome outcome =
                test::run_program({compiler, "-std=c++20", "-O3", "-march=native",
                                   "-mprefer-vector-width=512", "-fopenmp-simd", "-fno-math-errno", "-shared",
                                   "-fPIC", "-x", "c++", source.path(), "-o", library, "-l:libgomp.so.1"});
            if (outcome.status != 0) throw std::runtime_error(outcome.output);
            function = find_function(library.c_str(), "run");
        }
        run_ = reinterpret_cast<decltype(run_)>(function);
        for (const auto& [kind, bytes] : job.arguments) {
            memory_.push_back(host_copy_of(bytes));
            arguments_.push_back(memory_.back().get());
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

std::unique_ptr<Twin> openmp_twin(const TwinJob& job, const std::string& compiler) {
    if (!job.is_portable() || job.group_size[0] != 0 || job.mentions("atomic"))
        throw Skipped("it has no form as a loop");
    return std::make_unique<OpenMpTwin>(job, compiler);
}

} // namespace lathe::bench
