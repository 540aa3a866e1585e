# The clang-tidy check that ships with Lathe, as a project that has installed it sees it.
lathe_add_test(NAME tidy JUDGES CLANG_TIDY PROPERTIES RESOURCE_LOCK install
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${PROJECT_BINARY_DIR} ${CMAKE_CXX_COMPILER})

# So that the linter reads the file.
add_library(lathe_tidy_mistakes OBJECT EXCLUDE_FROM_ALL mistakes.cpp)
target_link_libraries(lathe_tidy_mistakes PRIVATE lathe::lathe)
