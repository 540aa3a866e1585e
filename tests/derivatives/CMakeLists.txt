# Forward and reverse mode against each other and against central differences, and the small types.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lathe_test_program(lathe-derivatives ${sources})
lathe_test_on(cpu NAME derivatives COMMAND lathe-derivatives ENVIRONMENT LATHE_TEST_ROUNDS=30)
foreach(path x86-64-v3 cuda_sm_90 opencl)
    lathe_test_on(${path} NAME derivatives COMMAND lathe-derivatives "~[cpu]~[.]")
endforeach()
# It has the same compiler as the path of OpenCL.
lathe_test_on(level_zero_new NAME derivatives COMMAND lathe-derivatives "[random],[graph]")
lathe_test_on(cpu NAME derivatives.sanitized COMMAND lathe-derivatives "[tape],[forward]" ENVIRONMENT LATHE_SANITIZE=1)
lathe_test_on(cuda_sm_90 NAME derivatives.sass COMMAND lathe-derivatives [sass] JUDGES NVDISASM)
