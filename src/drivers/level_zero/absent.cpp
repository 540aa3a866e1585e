// The back end of a build that lacks Level Zero's header.
#ifdef LATHE_WITHOUT_LEVEL_ZERO
#include "drivers/driver.hpp"

namespace lathe::detail {
namespace {

int count_devices() {
    throw NoDevice("this Lathe was built without Level Zero's header, level_zero/ze_api.h");
}

} // namespace

const Backend level_zero_backend{
    "level_zero",
    "With an Intel GPU, install that header (libze-dev on Debian and Ubuntu) and build Lathe again.",
    count_devices, nullptr};

} // namespace lathe::detail
#endif
