# Finds the judges, the outside tools and runtimes that check Lathe, and registers tests that need them.
# scripts/install-judges installs those that Debian lacks. LATHE_JUDGE_<NAME> is the path of each, or false;
# set it on the command line to use another copy.
include_guard(GLOBAL)

if(DEFINED ENV{LATHE_JUDGES})
    set(judges "$ENV{LATHE_JUDGES}")
elseif(DEFINED ENV{XDG_CACHE_HOME})
    set(judges "$ENV{XDG_CACHE_HOME}/lathe-judges")
else()
    set(judges "$ENV{HOME}/.cache/lathe-judges")
endif()
set(toolkit /usr/local/cuda)
if(DEFINED ENV{CUDA_HOME})
    set(toolkit "$ENV{CUDA_HOME}")
endif()
set(cuda_roots "${toolkit}" "${judges}/cuda" "${judges}/cuda/targets/${CMAKE_SYSTEM_PROCESSOR}-linux")
set(system_libraries "/usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}" /usr/lib64 /usr/lib)

# lathe_find_judge(NAME FILE PATHS folder... [PATH_SUFFIXES folder...])
macro(lathe_find_judge name file)
    find_file(LATHE_JUDGE_${name} ${file} ${ARGN} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
    if(LATHE_JUDGE_${name})
        cmake_path(GET LATHE_JUDGE_${name} PARENT_PATH LATHE_JUDGE_${name}_DIR)
    else()
        list(APPEND missing_judges ${name})
    endif()
endmacro()

lathe_find_judge(PTXAS ptxas PATHS ${cuda_roots} PATH_SUFFIXES bin)
lathe_find_judge(NVDISASM nvdisasm PATHS "${toolkit}" "${judges}/nvdisasm" PATH_SUFFIXES bin)
lathe_find_judge(NVRTC libnvrtc.so PATHS ${cuda_roots} PATH_SUFFIXES lib64 lib)
lathe_find_judge(LIBDEVICE libdevice.10.bc PATHS ${cuda_roots} PATH_SUFFIXES nvvm/libdevice)
lathe_find_judge(CUDA_H cuda.h PATHS ${cuda_roots} PATH_SUFFIXES include)
lathe_find_judge(SPIRV_VAL spirv-val PATHS "${judges}/intel/bin")
lathe_find_judge(OCLOC ocloc PATHS ENV PATH)
lathe_find_judge(GDB gdb PATHS ENV PATH)
lathe_find_judge(MPIRUN mpirun.openmpi PATHS ENV PATH)
lathe_find_judge(CLANG clang-22 PATHS ENV PATH)
lathe_find_judge(CLANG_TIDY clang-tidy-22 PATHS ENV PATH)
lathe_find_judge(FILECHECK FileCheck PATHS "${LLVM_TOOLS_BINARY_DIR}")
lathe_find_judge(NUMPY python PATHS "${judges}/numpy/bin")
lathe_find_judge(INTEL_CPU intel-ocl-cpu.icd PATHS "${judges}/intel/etc/OpenCL/vendors")
lathe_find_judge(POCL pocl.icd PATHS "${judges}/pocl/etc/OpenCL/vendors")
lathe_find_judge(ZE_LOADER_SYSTEM libze_loader.so.1 PATHS ${system_libraries})
lathe_find_judge(ZE_LOADER_NEW libze_loader.so.1 PATHS "${judges}/level-zero/lib")
lathe_find_judge(INTEL_GPU libze_intel_gpu.so.1 PATHS ${system_libraries})
if(missing_judges)
    list(JOIN missing_judges ", " missing_judges)
    message(STATUS "Judges not found, whose tests will be skipped: ${missing_judges}")
endif()
# Optional, for their size: their tests exist only after `scripts/install-judges triton` or `gpt2`.
lathe_find_judge(GPT2 model.safetensors PATHS "${judges}/gpt2")
lathe_find_judge(TRITON python PATHS "${judges}/triton/bin")
lathe_find_judge(NVCC nvcc PATHS "${toolkit}/bin")
# Peers, which scripts/bench installs.
lathe_find_judge(WARP python PATHS "${judges}/warp-lang/bin")
lathe_find_judge(DRJIT python PATHS "${judges}/drjit/bin")

# What a program needs in its environment to reach a judge, in the form of ENVIRONMENT_MODIFICATION.
set(LATHE_JUDGE_PTXAS_ENVIRONMENT "PATH=path_list_prepend:${LATHE_JUDGE_PTXAS_DIR}")
set(LATHE_JUDGE_NVRTC_ENVIRONMENT "LD_LIBRARY_PATH=path_list_append:${LATHE_JUDGE_NVRTC_DIR}")
cmake_path(SET libdevice_root NORMALIZE "${LATHE_JUDGE_LIBDEVICE_DIR}/../..")
set(LATHE_JUDGE_LIBDEVICE_ENVIRONMENT "CUDA_HOME=set:${libdevice_root}")
set(LATHE_JUDGE_INTEL_CPU_ENVIRONMENT "OCL_ICD_VENDORS=set:${LATHE_JUDGE_INTEL_CPU_DIR}"
                                      "LD_LIBRARY_PATH=path_list_append:${judges}/intel/lib")
set(LATHE_JUDGE_POCL_ENVIRONMENT "OCL_ICD_VENDORS=set:${LATHE_JUDGE_POCL_DIR}"
                                 "PATH=path_list_append:${judges}/pocl/bin"
                                 "POCL_CACHE_DIR=set:${PROJECT_BINARY_DIR}/pocl-cache")
set(LATHE_JUDGE_DRJIT_ENVIRONMENT "DRJIT_LIBLLVM_PATH=set:${LLVM_LIBRARY_DIR}/libLLVM.so")
set(LATHE_JUDGE_ZE_LOADER_NEW_ENVIRONMENT "LD_LIBRARY_PATH=path_list_prepend:${LATHE_JUDGE_ZE_LOADER_NEW_DIR}")

# Sets `result` to the environment changes that reach those of the named judges that were found.
function(lathe_judge_environment result)
    set(changes)
    foreach(judge IN LISTS ARGN)
        if(NOT DEFINED LATHE_JUDGE_${judge})
            message(FATAL_ERROR "There is no judge named ${judge}.")
        elseif(LATHE_JUDGE_${judge})
            list(APPEND changes "LATHE_JUDGE_${judge}=set:${LATHE_JUDGE_${judge}}"
                                ${LATHE_JUDGE_${judge}_ENVIRONMENT})
        endif()
    endforeach()
    set(${result} "${changes}" PARENT_SCOPE)
endfunction()

# lathe_add_test(NAME name COMMAND command... [JUDGES judge...] [ENVIRONMENT VAR=value...]
#                [LIBRARY_PATH folder...] [WORKING_DIRECTORY folder] [PROPERTIES name value...])
# The command finds each judge's path in the variable LATHE_JUDGE_<NAME>. When a judge is missing the command
# is not run, so it may name a target that does not exist: the test is a skip that names the judge, or a
# failure under LATHE_REQUIRE_JUDGES=1.
function(lathe_add_test)
    cmake_parse_arguments(PARSE_ARGV 0 test "" "NAME;WORKING_DIRECTORY"
                          "COMMAND;JUDGES;ENVIRONMENT;LIBRARY_PATH;PROPERTIES")
    lathe_judge_environment(changes ${test_JUDGES})
    set(missing)
    foreach(judge IN LISTS test_JUDGES)
        if(NOT LATHE_JUDGE_${judge})
            list(APPEND missing ${judge})
        endif()
    endforeach()
    if(missing)
        add_test(NAME ${test_NAME} COMMAND "${PROJECT_SOURCE_DIR}/scripts/missing-judge" ${missing})
        set_tests_properties(${test_NAME} PROPERTIES SKIP_RETURN_CODE 77)
        return()
    endif()

    list(APPEND changes "LATHE_CACHE_DIR=set:${PROJECT_BINARY_DIR}/cache")
    foreach(folder IN LISTS test_LIBRARY_PATH)
        list(APPEND changes "LD_LIBRARY_PATH=path_list_prepend:${folder}")
    endforeach()
    if(NOT test_WORKING_DIRECTORY)
        set(test_WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
    endif()
    add_test(NAME ${test_NAME} COMMAND ${test_COMMAND} WORKING_DIRECTORY "${test_WORKING_DIRECTORY}")
    set_tests_properties(${test_NAME} PROPERTIES
        SKIP_RETURN_CODE 77 ENVIRONMENT "${test_ENVIRONMENT}" ENVIRONMENT_MODIFICATION "${changes}"
        ${test_PROPERTIES})
endfunction()
