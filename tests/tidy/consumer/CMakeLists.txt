# One target with mistakes, and one without, which has a clang-tidy command of its own.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)
find_package(lathe CONFIG REQUIRED)

add_library(wrong OBJECT ../mistakes.cpp)
add_library(right OBJECT ../../../examples/breadth_first.cpp)
set_property(TARGET right PROPERTY CXX_CLANG_TIDY ${CMAKE_COMMAND} -E echo "its own linter ran")
foreach(name wrong right)
    target_link_libraries(${name} PRIVATE lathe::lathe)
    target_compile_options(${name} PRIVATE -Wall -Werror $<$<CXX_COMPILER_ID:GNU>:-Wlogical-op>)
endforeach()
lathe_check_kernels(wrong right)
