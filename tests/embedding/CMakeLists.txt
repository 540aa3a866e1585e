# Fork, exit, signals, symbols and settings.
add_library(lathe_test_plugin MODULE statics.cpp)
add_executable(lathe_test_statics statics_main.cpp statics.cpp)
foreach(target lathe_test_plugin lathe_test_statics)
    lathe_set_warnings(${target})
    target_link_libraries(${target} PRIVATE lathe::lathe ${CMAKE_DL_LIBS})
endforeach()

lathe_test_program(lathe-embedding-tests endings.cpp endurance.cpp process.cpp settings.cpp)
add_dependencies(lathe-embedding-tests lathe_test_plugin lathe_test_statics)
target_compile_definitions(lathe-embedding-tests PRIVATE
    LATHE_TEST_PLUGIN="$<TARGET_FILE:lathe_test_plugin>"
    LATHE_TEST_STATICS="$<TARGET_FILE:lathe_test_statics>"
    LATHE_TEST_LIBRARY="$<TARGET_FILE:lathe>")

lathe_test_on(cpu NAME embedding COMMAND lathe-embedding-tests "~[pocl]~[.]")
lathe_test_on(pocl NAME embedding COMMAND lathe-embedding-tests [pocl])
foreach(path cuda_sm_90 level_zero_system opencl)
    lathe_test_on(${path} NAME embedding COMMAND lathe-embedding-tests [any])
endforeach()
foreach(path cpu cuda_sm_90)
    lathe_test_on(${path} NAME threads COMMAND lathe-embedding-tests "eight threads*")
endforeach()
