# The overlay port, which builds Lathe from this checkout or installs its archive.

# Only a shared library can hide its LLVM. On Linux, its release build serves debug programs too.
vcpkg_check_linkage(ONLY_DYNAMIC_LIBRARY)
set(VCPKG_BUILD_TYPE release)
set(VCPKG_POLICY_MISMATCHED_NUMBER_OF_BINARIES enabled)

if("prebuilt" IN_LIST FEATURES)
    include("${CMAKE_CURRENT_LIST_DIR}/prebuilt.cmake")
elseif("source" IN_LIST FEATURES)
    include("${CMAKE_CURRENT_LIST_DIR}/source.cmake")
else()
    message(FATAL_ERROR "Ask for lathe[source], which is the default, or for lathe[core,prebuilt].")
endif()
vcpkg_cmake_config_fixup(CONFIG_PATH lib/cmake/lathe)
vcpkg_fixup_pkgconfig()

file(GLOB_RECURSE notices "${CURRENT_PACKAGES_DIR}/share/lathe/notices/*")
vcpkg_install_copyright(FILE_LIST ${notices} COMMENT "The notices of what Lathe is built from.")
file(INSTALL "${CMAKE_CURRENT_LIST_DIR}/usage" DESTINATION "${CURRENT_PACKAGES_DIR}/share/lathe")
