# Builds the checkout that this port sits in.
get_filename_component(SOURCE_PATH "${CURRENT_PORT_DIR}/../.." ABSOLUTE)

# LLVM is chosen here, since vcpkg would prefer any that it has installed, and leaves CMake's errors in a log.
include("${SOURCE_PATH}/cmake/what_to_install.cmake")
if(DEFINED ENV{LLVM_DIR})
    set(candidates "$ENV{LLVM_DIR}")
else()
    file(GLOB candidates /usr/lib*/llvm*/lib*/cmake/llvm /usr/lib*/cmake/llvm /usr/local/lib*/cmake/llvm)
endif()
set(llvm "")
foreach(folder IN LISTS candidates)
    if(NOT llvm AND EXISTS "${folder}/LLVMConfigVersion.cmake")
        file(STRINGS "${folder}/LLVMConfigVersion.cmake" is_22 REGEX "set\\(PACKAGE_VERSION \"22\\.")
        if(is_22)
            set(llvm "${folder}")
        endif()
    endif()
endforeach()
if(NOT llvm)
    message(FATAL_ERROR "LLVM 22 was not found. ${LATHE_WHAT_TO_INSTALL} lathe[core,prebuilt] needs no LLVM.")
endif()
message(STATUS "Using the LLVM in ${llvm}")

vcpkg_cmake_configure(
    SOURCE_PATH "${SOURCE_PATH}"
    OPTIONS
        "-DLLVM_DIR=${llvm}"
        "-DLATHE_LEVEL_ZERO_INCLUDE_DIR=${CURRENT_INSTALLED_DIR}/include"
        "-DLATHE_OPENCL_INCLUDE_DIR=${CURRENT_INSTALLED_DIR}/include"
        -DLATHE_REQUIRE_COMPLETE=ON
        -DLATHE_BUILD_TESTS=OFF
        -DLATHE_BUILD_EXAMPLES=OFF
        -DLATHE_WARNINGS_AS_ERRORS=OFF
        -DLATHE_BUNDLE_FMT=OFF
    # Among OPTIONS, this would lose to vcpkg's own setting.
    OPTIONS_RELEASE -DCMAKE_INSTALL_BINDIR=tools/lathe)
vcpkg_cmake_install()
