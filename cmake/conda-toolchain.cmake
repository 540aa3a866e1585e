# The toolchain from conda-forge. scripts/install-toolchain copies this file to the folder that holds it.
set(CMAKE_C_COMPILER ${CMAKE_CURRENT_LIST_DIR}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${CMAKE_CURRENT_LIST_DIR}/bin/x86_64-conda-linux-gnu-g++)
list(PREPEND CMAKE_PREFIX_PATH ${CMAKE_CURRENT_LIST_DIR})
list(PREPEND CMAKE_PROGRAM_PATH ${CMAKE_CURRENT_LIST_DIR}/bin)
set(LLVM_DIR ${CMAKE_CURRENT_LIST_DIR}/lib/cmake/llvm CACHE PATH "The folder that holds LLVMConfig.cmake")

# The system's headers and libraries belong to its own glibc, and must not be mixed with the sysroot's.
set(CMAKE_SYSTEM_IGNORE_PREFIX_PATH / /usr /usr/local)
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON)
set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON)

# In glibc 2.28, threads and dlopen are not yet part of libc. Programs use the toolchain's libstdc++, zlib and zstd,
# since the system's may be older or missing. These come last on the command line, after a target's own paths.
foreach(language C CXX)
    set(CMAKE_${language}_STANDARD_LIBRARIES_INIT
        "-pthread -ldl \"-Wl,-rpath,${CMAKE_CURRENT_LIST_DIR}/lib,-rpath-link,${CMAKE_CURRENT_LIST_DIR}/lib\"")
endforeach()

# conda-forge's libraries move on, and a new deprecation in one must not stop a build.
set(LATHE_WARNINGS_AS_ERRORS OFF CACHE BOOL "Treat compiler warnings as errors")
