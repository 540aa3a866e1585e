# The paths from a kernel to something that runs it.

# lathe_test_on(PATH NAME name ...) is lathe_add_test, with the judges and the environment of that path.
function(lathe_test_on path)
    cmake_parse_arguments(PARSE_ARGV 1 test "" "NAME" "COMMAND;JUDGES;ENVIRONMENT;PROPERTIES")
    # The lesser levels of x86-64 have one counterpart on Arm.
    if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
        if(path STREQUAL x86-64-v3)
            return()
        endif()
        string(REPLACE x86-64 armv8-a path ${path})
    endif()
    set(libraries)
    set(validation ZE_ENABLE_VALIDATION_LAYER=1 ZE_ENABLE_PARAMETER_VALIDATION=1 ZEL_ENABLE_BASIC_LEAK_CHECKER=1)
    if(path STREQUAL cpu)
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=cpu)
    elseif(path MATCHES "^(x86-64|armv8)")
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=cpu LATHE_CPU=${path})
    elseif(path STREQUAL opencl)
        list(APPEND test_JUDGES INTEL_CPU)
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=opencl:0)
    elseif(path STREQUAL pocl)
        list(APPEND test_JUDGES POCL)
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=opencl:0)
    elseif(path MATCHES "^cuda_sm_([0-9]+)$")
        list(APPEND test_JUDGES CUDA_H PTXAS)
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=cuda:0 LATHE_SIM_SM=${CMAKE_MATCH_1})
        set(libraries ${PROJECT_BINARY_DIR}/simulators)
    elseif(path MATCHES "^level_zero_(system|new)$")
        string(TOUPPER ${CMAKE_MATCH_1} loader)
        list(APPEND test_JUDGES INTEL_CPU ZE_LOADER_${loader})
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=level_zero:0 ${validation}
            ZE_ENABLE_ALT_DRIVERS=${PROJECT_BINARY_DIR}/simulators/liblathe_level_zero_simulator.so)
        # The leak checker only prints.
        list(APPEND test_PROPERTIES FAIL_REGULAR_EXPRESSION "LEAK")
    elseif(path MATCHES "^intel_(tgllp|dg2|pvc)$")
        # Intel's real driver with no hardware: it compiles and checks calls, but runs no kernel.
        set(dg2 HardwareInfoOverride=8x4x16 ForceDeviceId=56a0)
        set(pvc HardwareInfoOverride=8x8x8)
        list(APPEND test_JUDGES INTEL_GPU ZE_LOADER_SYSTEM)
        list(APPEND test_ENVIRONMENT LATHE_DEVICE=level_zero:0 ${validation} NEOReadDebugKeys=1
            SetCommandStreamReceiver=1 ProductFamilyOverride=${CMAKE_MATCH_1} ${${CMAKE_MATCH_1}})
    else()
        message(FATAL_ERROR "There is no path named ${path}.")
    endif()
    lathe_add_test(NAME ${test_NAME}.${path} COMMAND ${test_COMMAND} JUDGES ${test_JUDGES}
        ENVIRONMENT ${test_ENVIRONMENT} LIBRARY_PATH ${libraries} PROPERTIES ${test_PROPERTIES})
endfunction()
