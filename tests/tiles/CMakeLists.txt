# Tiles, and the products and attention that are written with them, against loops on the host.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lathe_test_program(lathe-tiles ${sources})
lathe_test_on(cpu NAME tiles COMMAND lathe-tiles)
foreach(path cuda_sm_75 cuda_sm_80 cuda_sm_90 cuda_sm_120 x86-64-v3 opencl)
    lathe_test_on(${path} NAME tiles COMMAND lathe-tiles "~[long]~[.]")
endforeach()
# It has the same compiler as the path of OpenCL.
lathe_test_on(level_zero_new NAME tiles COMMAND lathe-tiles [launches])
lathe_test_on(cpu NAME tiles.sanitized COMMAND lathe-tiles [operations] ENVIRONMENT LATHE_SANITIZE=1)
foreach(path cuda_sm_80 cuda_sm_90)
    lathe_test_on(${path} NAME tiles.sass COMMAND lathe-tiles [sass] JUDGES NVDISASM)
endforeach()
lathe_test_on(intel_pvc NAME tiles.dpas COMMAND lathe-tiles [dpas] JUDGES OCLOC)
