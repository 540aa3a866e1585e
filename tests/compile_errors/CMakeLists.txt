# The messages of the spellings that the language refuses, from this build's compiler and from Clang.
set(check ${CMAKE_CURRENT_SOURCE_DIR}/check)
lathe_add_test(NAME compile_errors COMMAND ${check} ${CMAKE_CXX_COMPILER} ${PROJECT_SOURCE_DIR}/include)
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    lathe_add_test(NAME compile_errors.clang JUDGES CLANG
        COMMAND ${check} ${LATHE_JUDGE_CLANG} ${PROJECT_SOURCE_DIR}/include)
endif()

# Case 0, so that clang-tidy reads the files.
add_library(lathe_compile_errors OBJECT EXCLUDE_FROM_ALL cases.cpp feature_cases.cpp language_cases.cpp)
target_link_libraries(lathe_compile_errors PRIVATE lathe::lathe)
