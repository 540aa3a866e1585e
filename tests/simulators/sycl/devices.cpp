// The list of devices of oneAPI 2025's SYCL runtime, with its symbols and layouts.
#include <memory>
#include <vector>

namespace sycl {
inline namespace _V1 { // NOLINT(bugprone-reserved-identifier): the name is SYCL's
namespace info {
enum class device_type : unsigned { all = 2 };
} // namespace info

enum class backend : char { opencl = 1, level_zero = 2 };

struct device {
    struct Facts {
        backend family;
        void* native;
    };

    static std::vector<device> get_devices(info::device_type type);
    [[nodiscard]] backend get_backend() const;
    [[nodiscard]] void* getNative() const;

    std::shared_ptr<Facts> facts;
};

namespace {
void* listed_gpu = nullptr;
} // namespace

/// A device of OpenCL and another of Level Zero come before the GPU.
std::vector<device> device::get_devices(info::device_type type) {
    if (type != info::device_type::all) return {};
    return {{std::make_shared<Facts>(Facts{backend::opencl, listed_gpu})},
            {std::make_shared<Facts>(Facts{backend::level_zero, nullptr})},
            {std::make_shared<Facts>(Facts{backend::level_zero, listed_gpu})}};
}

backend device::get_backend() const { return facts->family; }
void* device::getNative() const { return facts->native; }

} // namespace _V1
} // namespace sycl

extern "C" void lathe_sim_list_gpu(void* handle) { sycl::listed_gpu = handle; }
