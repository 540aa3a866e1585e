# Small expressions at edge values, against the CPU. Only a GPU's run can see a fault of its assembler.
add_executable(lathe-sweep main.cpp steps.cpp)
lathe_set_warnings(lathe-sweep)
target_include_directories(lathe-sweep PRIVATE ${PROJECT_SOURCE_DIR}/tests)
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O1)
set_source_files_properties(steps.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(lathe-sweep PRIVATE lathe::lathe)
set_target_properties(lathe-sweep PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

foreach(path cuda_sm_90 opencl)
    lathe_test_on(${path} NAME sweep COMMAND lathe-sweep 2 1 29)
endforeach()
