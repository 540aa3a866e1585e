# Finds the libraries that liblathe is built on.
include(${CMAKE_CURRENT_LIST_DIR}/what_to_install.cmake)

# LLVM's package keeps any targets that exist, which would pair its headers with another release's libraries.
if(TARGET LLVMSupport AND NOT LLVM_PACKAGE_VERSION MATCHES "^22\\.")
    message(FATAL_ERROR "The enclosing project uses LLVM ${LLVM_PACKAGE_VERSION}, and one CMake build can hold only "
                        "one LLVM. Install Lathe, which hides its LLVM 22, and use find_package(lathe).")
endif()
find_package(LLVM 22.1 CONFIG QUIET HINTS ENV LLVM_DIR /usr/lib/llvm-22)
if(NOT LLVM_FOUND)
    message(FATAL_ERROR "LLVM 22 was not found. ${LATHE_WHAT_TO_INSTALL}")
endif()
foreach(target ${LLVM_NATIVE_ARCH} NVPTX SPIRV)
    if(NOT TARGET LLVM${target}CodeGen)
        message(FATAL_ERROR "The LLVM in ${LLVM_DIR} lacks the ${target} target. ${LATHE_WHAT_TO_INSTALL}")
    endif()
endforeach()

# No version is asked for, since Conan's packages answer only to their own major version.
find_package(fmt CONFIG QUIET)
if(NOT fmt_FOUND OR fmt_VERSION VERSION_LESS 9)
    message(FATAL_ERROR "Lathe needs fmt 9 or later. On Debian, install libfmt-dev. Elsewhere, set fmt_DIR to the "
                        "folder that holds fmt-config.cmake.")
endif()
find_package(Threads REQUIRED)

include(CheckSymbolExists)
block()
    set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
    check_symbol_exists(gettid unistd.h LATHE_HAS_GETTID)
endblock()
if(NOT LATHE_HAS_GETTID)
    include_directories(SYSTEM ${CMAKE_CURRENT_LIST_DIR}/old_glibc)
endif()

# lathe_build_without(WHAT LOSS REMEDY...): reports a dependency that is missing, and that a build can do without.
function(lathe_build_without what loss)
    if(LATHE_REQUIRE_COMPLETE)
        message(FATAL_ERROR "Without ${what}, Lathe is not complete: ${loss}. " ${ARGN})
    endif()
    message(WARNING "Lathe is being built without ${what}, so ${loss}. " ${ARGN})
endfunction()

llvm_map_components_to_libnames(LATHE_LLVM_LIBRARIES
    bitreader bitwriter linker passes orcjit native nativecodegen NVPTXCodeGen NVPTXDesc NVPTXInfo
    SPIRVCodeGen SPIRVDesc SPIRVInfo)

add_library(lathe_llvm_headers INTERFACE)
target_include_directories(lathe_llvm_headers SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
