# Strided views, broadcasting, and algorithms in streams and graphs, against plain loops and NumPy.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
lathe_test_program(lathe-views ${sources})
lathe_compile_together(lathe-views)
lathe_test_on(cpu NAME views COMMAND lathe-views ENVIRONMENT LATHE_TEST_ROUNDS=4)
lathe_test_on(cpu NAME views.sanitized COMMAND lathe-views ENVIRONMENT LATHE_SANITIZE=1)
lathe_test_on(opencl NAME views COMMAND lathe-views)
foreach(path cuda_sm_90 level_zero_new)
    lathe_test_on(${path} NAME views COMMAND lathe-views "~[.],[stand-in]")
endforeach()

add_library(lathe_numpy_bridge MODULE numpy/bridge.cpp)
lathe_set_warnings(lathe_numpy_bridge)
target_compile_options(lathe_numpy_bridge PRIVATE -O0)
target_link_libraries(lathe_numpy_bridge PRIVATE lathe::lathe)
lathe_add_test(NAME views.numpy JUDGES NUMPY
    COMMAND ${LATHE_JUDGE_NUMPY} ${CMAKE_CURRENT_SOURCE_DIR}/numpy/check.py $<TARGET_FILE:lathe_numpy_bridge>)
