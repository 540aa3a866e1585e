# The stand-in for libcuda as a model of Hopper, held to what an H100 gave and to other compilers' PTX.
# It does without Lathe, so the two cannot share a mistake.
if(LATHE_JUDGE_CUDA_H)
    add_executable(lathe-hopper-tests asynchrony.cpp driver.cpp gpu.cpp instructions.cpp recorded.cpp triton.cpp)
    lathe_set_warnings(lathe-hopper-tests)
    target_include_directories(lathe-hopper-tests SYSTEM PRIVATE ${LATHE_JUDGE_CUDA_H_DIR})
    target_compile_definitions(lathe-hopper-tests PRIVATE LATHE_HOPPER_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")
    target_link_libraries(lathe-hopper-tests PRIVATE lathe_cuda_simulator lathe_test_main)
    set_target_properties(lathe-hopper-tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()
lathe_test_on(cuda_sm_90 NAME hopper COMMAND lathe-hopper-tests [hopper])
if(LATHE_JUDGE_TRITON)
    lathe_test_on(cuda_sm_90 NAME hopper.triton COMMAND lathe-hopper-tests [triton] JUDGES TRITON)
endif()
