# Catch2, version 2 or 3, and the function that makes a test program.
find_package(Catch2 CONFIG REQUIRED)

add_library(lathe_test_main STATIC main.cpp)
lathe_set_warnings(lathe_test_main)
target_include_directories(lathe_test_main PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lathe_test_main PUBLIC Catch2::Catch2 Threads::Threads)
target_compile_definitions(lathe_test_main PUBLIC LATHE_CATCH_VERSION=${Catch2_VERSION_MAJOR})
# Test code only traces kernels and compares results, so optimising it costs more time than it saves.
target_compile_options(lathe_test_main PUBLIC -O0)

# Parsing these is much of the work of compiling each test.
file(CONFIGURE OUTPUT nothing.cpp CONTENT "// Empty.\n")
add_executable(lathe_test_headers ${CMAKE_CURRENT_BINARY_DIR}/nothing.cpp)
lathe_set_warnings(lathe_test_headers)
target_link_libraries(lathe_test_headers PRIVATE lathe::lathe lathe_test_main)
target_precompile_headers(lathe_test_headers PRIVATE catch.hpp <lathe/lathe.hpp>)

function(lathe_test_program name)
    add_executable(${name} ${ARGN})
    lathe_set_warnings(${name})
    target_link_libraries(${name} PRIVATE lathe::lathe lathe_test_main)
    target_precompile_headers(${name} REUSE_FROM lathe_test_headers)
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endfunction()
