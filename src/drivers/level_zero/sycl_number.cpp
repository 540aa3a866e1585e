// Finds a GPU's place in `sycl::device::get_devices()`, which is how DLPack numbers a oneAPI device.
//
// That list holds the devices of all of SYCL's back ends, in an order that has changed between its releases,
// less those that ONEAPI_DEVICE_SELECTOR hides. So only the SYCL runtime of this process can tell.
#include <lathe/error.hpp>
#include <lathe/runtime/device.hpp>

#include <fmt/format.h>
#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringRef.h>

#include <cstdlib>
#include <dlfcn.h>
#include <link.h>

namespace lathe::detail {
namespace {

/// The file of the SYCL runtime that is loaded; empty if there is none.
std::string loaded_sycl() {
    std::string path;
    dl_iterate_phdr([](dl_phdr_info* library, std::size_t, void* found) {
        if (!llvm::StringRef(library->dlpi_name).contains("libsycl.so")) return 0;
        *static_cast<std::string*>(found) = library->dlpi_name;
        return 1;
    }, &path);
    return path;
}

/// `Handle` has the layout of that release's `sycl::device`, and `all` is its `info::device_type::all`.
template <std::copyable Handle>
int place_in(void* sycl, std::uint64_t all, const Device& device) {
    constexpr char level_zero = 2;
    const auto find = [&](const char* symbol) {
        if (void* function = dlsym(sycl, symbol)) return function;
        throw Error(fmt::format("this process's SYCL runtime has no function {}", symbol));
    };
    const auto get_devices = reinterpret_cast<std::vector<Handle> (*)(std::uint64_t)>(
        find("_ZN4sycl3_V16device11get_devicesENS0_4info11device_typeE"));
    const auto backend_of =
        reinterpret_cast<char (*)(const Handle*)>(find("_ZNK4sycl3_V16device11get_backendEv"));
    const auto native_of =
        reinterpret_cast<void* (*)(const Handle*)>(find("_ZNK4sycl3_V16device9getNativeEv"));
    for (int place = 0; const Handle& handle : get_devices(all)) {
        if (backend_of(&handle) == level_zero && native_of(&handle) == device.native().device) return place;
        ++place;
    }
    throw Error(
        fmt::format("{} has no number in DLPack, since SYCL does not list it; see ONEAPI_DEVICE_SELECTOR",
                    device.info().id));
}

bool is_release(void* sycl, const char* name) {
    void* named = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (named) dlclose(named);
    return named == sycl;
}

} // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): dlpack.hpp declares it, but needs DLPack's header
LATHE_API int sycl_number(const Device& device) {
    const std::string path = loaded_sycl();
    if (path.empty()) {
        if (std::getenv("ONEAPI_DEVICE_SELECTOR"))
            throw Error("ONEAPI_DEVICE_SELECTOR changes DLPack's numbers for devices; load the library that "
                        "uses SYCL before sharing a tensor with it");
        // Code that shares tensors without SYCL knows only Level Zero's own order.
        return std::stoi(device.info().id.substr(device.info().id.find(':') + 1));
    }
    void* sycl = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!sycl) throw Error(fmt::format("cannot reach {}", path));
    const llvm::scope_exit closes([&] { dlclose(sycl); });
    if (is_release(sycl, "libsycl.so.7")) return place_in<std::shared_ptr<void>>(sycl, 0xFFFFFFFF, device);
    if (is_release(sycl, "libsycl.so.8")) return place_in<std::shared_ptr<void>>(sycl, 2, device);
    if (is_release(sycl, "libsycl.so.9")) return place_in<void*>(sycl, 2, device);
    throw Error(fmt::format("cannot ask {} for DLPack's number of {}: Lathe knows oneAPI 2024 to 2026", path,
                            device.info().id));
}

} // namespace lathe::detail
