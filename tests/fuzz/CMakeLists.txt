# Random kernels, compared with plain C++.
file(GLOB sources CONFIGURE_DEPENDS *.cpp indices/*.cpp)
add_executable(lathe-fuzz ${sources})
lathe_set_warnings(lathe-fuzz)
target_include_directories(lathe-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_compile_options(lathe-fuzz PRIVATE -O0 -ffp-contract=off)
target_link_libraries(lathe-fuzz PRIVATE lathe::lathe)
set_target_properties(lathe-fuzz PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Each path has seeds of its own.
set(paths cpu x86-64-v3 x86-64 cuda_sm_90 opencl level_zero_new pocl)
set(counts 300 100 50 100 40 40 15)
set(seed 0)
foreach(path count IN ZIP_LISTS paths counts)
    lathe_test_on(${path} NAME fuzz COMMAND lathe-fuzz ${seed} ${count} ENVIRONMENT LATHE_CACHE=0)
    math(EXPR seed "${seed} + ${count}")
endforeach()

set(paths cpu cuda_sm_90 opencl level_zero_new)
set(counts 200 60 20 20)
set(seed 0)
foreach(path count IN ZIP_LISTS paths counts)
    lathe_test_on(${path} NAME fuzz.indices COMMAND lathe-fuzz ${seed} ${count} indices ENVIRONMENT LATHE_CACHE=0)
    math(EXPR seed "${seed} + ${count}")
endforeach()

# With every integer argument compiled in, the results must be the same bits.
lathe_test_on(cuda_sm_90 NAME fuzz.specialised COMMAND lathe-fuzz 1000 30 ENVIRONMENT LATHE_CACHE=0 LATHE_SPECIALISE=now)

# Seeds that meet the faults of other software that docs/architecture.md lists.
# The last two are wrong only on a GPU, where the bundle runs them; tests/targets/assembler.cpp has their loops.
set(paths opencl opencl opencl pocl pocl cuda_sm_90 cuda_sm_90)
set(seeds 34296 40315 42544 44849 44956 1000152 1003184)
foreach(path seed IN ZIP_LISTS paths seeds)
    lathe_test_on(${path} NAME fuzz.${seed} COMMAND lathe-fuzz ${seed} 1 ENVIRONMENT LATHE_CACHE=0 PROPERTIES TIMEOUT 60)
endforeach()
