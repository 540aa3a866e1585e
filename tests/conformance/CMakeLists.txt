# One suite for the whole language, run on each path to a device.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lathe_test_program(lathe-conformance ${sources})

set(on_simulators "~[huge]~[cpu]")
lathe_test_on(cpu NAME conformance COMMAND lathe-conformance)
lathe_test_on(cpu NAME conformance.sanitized COMMAND lathe-conformance ~[huge] ENVIRONMENT LATHE_SANITIZE=1)
foreach(path x86-64 x86-64-v3)
    lathe_test_on(${path} NAME conformance COMMAND lathe-conformance ~[huge])
endforeach()

foreach(path cpu cuda_sm_90)
    lathe_test_on(${path} NAME threads.ownership COMMAND lathe-conformance "eight threads that fail*"
        ENVIRONMENT LATHE_TEST_ROUNDS=100)
endforeach()

# One run has the toolkit's libdevice, and the others the built-in libclc and a driver as old as they allow.
lathe_test_on(cuda_sm_90 NAME conformance COMMAND lathe-conformance ${on_simulators} JUDGES LIBDEVICE)
lathe_test_on(cuda_sm_75 NAME conformance COMMAND lathe-conformance ${on_simulators}
    ENVIRONMENT CUDA_HOME=${CMAKE_CURRENT_BINARY_DIR} LATHE_SIM_DRIVER=11020)
lathe_test_on(cuda_sm_120 NAME conformance COMMAND lathe-conformance ${on_simulators}
    ENVIRONMENT CUDA_HOME=${CMAKE_CURRENT_BINARY_DIR} LATHE_SIM_DRIVER=12080)
# The first chip with BFloat16 and redux, which has only some of their forms.
lathe_test_on(cuda_sm_80 NAME conformance COMMAND lathe-conformance "*Half*,*BFloat16*,16-bit*,[subgroups]"
    ENVIRONMENT LATHE_SIM_DRIVER=11020)

lathe_test_on(level_zero_new NAME conformance COMMAND lathe-conformance ${on_simulators})
# The old loader and driver differ in their atomics, their command lists and how a failure comes back.
set(files abilities atomics buffers checks failures interop launches ownership pipes printing streams vector_atomics)
list(TRANSFORM files REPLACE ".+" "[#\\0]${on_simulators}")
list(JOIN files "," files)
lathe_test_on(level_zero_system NAME conformance COMMAND lathe-conformance --filenames-as-tags ${files})
lathe_test_on(pocl NAME conformance COMMAND lathe-conformance "${on_simulators}~[fp16]~[subgroups]")

# The SPIR-V of this run then goes before two more judges.
set(modules ${CMAKE_CURRENT_BINARY_DIR}/modules)
lathe_add_test(NAME conformance.clear_modules COMMAND ${CMAKE_COMMAND} -E rm -rf ${modules}
    PROPERTIES FIXTURES_SETUP no_modules)
lathe_test_on(opencl NAME conformance COMMAND lathe-conformance ${on_simulators} ENVIRONMENT LATHE_DUMP=${modules}
    PROPERTIES FIXTURES_REQUIRED no_modules FIXTURES_SETUP modules)
lathe_add_test(NAME conformance.spirv_judges COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/judge-spirv ${modules}
    JUDGES INTEL_CPU SPIRV_VAL OCLOC PROPERTIES FIXTURES_REQUIRED modules PROCESSORS 2)
