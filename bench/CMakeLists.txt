# Lathe's kernels beside their twins.
find_package(benchmark CONFIG REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cpp features/*.cpp listings/*.cpp peers/*.cpp suite/*.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/report.cpp)
add_library(lathe_bench_report OBJECT report.cpp)
lathe_set_warnings(lathe_bench_report)
target_compile_features(lathe_bench_report PRIVATE cxx_std_20)
target_compile_options(lathe_bench_report PRIVATE -O1)
target_link_libraries(lathe_bench_report PUBLIC benchmark::benchmark fmt::fmt ${CMAKE_DL_LIBS})

add_executable(lathe-bench ${sources})
lathe_set_warnings(lathe-bench)
target_include_directories(lathe-bench PRIVATE . ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(lathe-bench SYSTEM PRIVATE ${LATHE_OPENCL_INCLUDE_DIR})
target_compile_definitions(lathe-bench PRIVATE
    LATHE_HALIDE_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/peers/halide_pipelines.py"
    LATHE_ADJOINTS_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/peers/adjoints.py"
    LATHE_TRITON_SCRIPT="${PROJECT_SOURCE_DIR}/tests/hopper/triton_product.py"
    LATHE_NUMPY_SCRIPT="${CMAKE_CURRENT_SOURCE_DIR}/peers/numpy_views.py")
# Not for Clang, whose tree is linted: clang-tidy reports nothing in a header that CMake has precompiled.
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    target_precompile_headers(lathe-bench PRIVATE <lathe/lathe.hpp> <fmt/format.h> <filesystem> <functional> <sstream>)
endif()
target_compile_options(lathe-bench PRIVATE -O1)
target_link_libraries(lathe-bench PRIVATE lathe::lathe lathe_bench_report)
set_target_properties(lathe-bench PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_subdirectory(libraries)

if(COMMAND lathe_test_program)
    lathe_test_program(lathe-bench-tests tests/hot_path.cpp tests/report.cpp listings/hot_path.cpp listings/sass.cpp)
    target_include_directories(lathe-bench-tests PRIVATE .)
    target_link_libraries(lathe-bench-tests PRIVATE lathe_bench_report)
    lathe_add_test(NAME bench COMMAND lathe-bench-tests)
endif()

add_library(lathe_null_driver SHARED null_driver/null_driver.cpp null_driver/answers.cpp)
lathe_set_warnings(lathe_null_driver)
target_include_directories(lathe_null_driver PRIVATE . ${PROJECT_SOURCE_DIR}/src)
set_target_properties(lathe_null_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
add_dependencies(lathe-bench lathe_null_driver)

# Sets `result` to the options of `cmake -E env` that reach these judges.
function(lathe_peer_options result)
    lathe_judge_environment(changes ${ARGN})
    list(TRANSFORM changes PREPEND "--modify '")
    list(TRANSFORM changes APPEND "'")
    list(JOIN changes " " options)
    set(${result} "${options}" PARENT_SCOPE)
endfunction()
lathe_peer_options(cpu_peers INTEL_CPU POCL NUMPY WARP DRJIT)
lathe_peer_options(nvidia_peers NVRTC NVDISASM PTXAS TRITON)
lathe_peer_options(intel_gpu INTEL_GPU ZE_LOADER_SYSTEM OCLOC)
lathe_peer_options(intel_cpu INTEL_CPU)
foreach(runtime INTEL_CPU POCL)
    if(LATHE_JUDGE_${runtime})
        file(COPY ${LATHE_JUDGE_${runtime}} DESTINATION vendors FOLLOW_SYMLINK_CHAIN)
    endif()
endforeach()
foreach(script run scoreboard)
    configure_file(${script}.in ${script}.in @ONLY)
    file(GENERATE OUTPUT ${script} INPUT ${CMAKE_CURRENT_BINARY_DIR}/${script}.in)
endforeach()
