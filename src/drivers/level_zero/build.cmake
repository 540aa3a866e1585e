# Only the header is needed to build. The loader is opened at run time.
find_path(LATHE_LEVEL_ZERO_INCLUDE_DIR level_zero/ze_api.h)
# A compiler with its own sysroot may use the system's copy, but none of the headers beside it.
if(NOT LATHE_LEVEL_ZERO_INCLUDE_DIR AND "/usr" IN_LIST CMAKE_SYSTEM_IGNORE_PREFIX_PATH
   AND EXISTS /usr/include/level_zero/ze_api.h)
    file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/borrowed)
    file(CREATE_LINK /usr/include/level_zero ${CMAKE_CURRENT_BINARY_DIR}/borrowed/level_zero SYMBOLIC)
    set_property(CACHE LATHE_LEVEL_ZERO_INCLUDE_DIR PROPERTY VALUE ${CMAKE_CURRENT_BINARY_DIR}/borrowed)
endif()

if(LATHE_LEVEL_ZERO_INCLUDE_DIR)
    target_include_directories(lathe SYSTEM PRIVATE ${LATHE_LEVEL_ZERO_INCLUDE_DIR})
else()
    lathe_build_without("Level Zero's header" "it reaches Intel GPUs only through OpenCL, and never by default"
        "On Debian or Ubuntu, install libze-dev. Elsewhere, set LATHE_LEVEL_ZERO_INCLUDE_DIR to the folder that "
        "holds level_zero/ze_api.h.")
    file(GLOB needs_header ${CMAKE_CURRENT_LIST_DIR}/level_zero_*.cpp)
    set_source_files_properties(${needs_header} PROPERTIES HEADER_FILE_ONLY ON)
    set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/absent.cpp PROPERTIES
        COMPILE_DEFINITIONS LATHE_WITHOUT_LEVEL_ZERO)
endif()
