# liblathe.so, with LLVM linked in and hidden.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/targets/spirv/helper/")

add_library(lathe SHARED ${sources})
add_library(lathe::lathe ALIAS lathe)
lathe_set_warnings(lathe)
target_compile_features(lathe PUBLIC cxx_std_20)
# On Arm the compiler would otherwise fuse the arithmetic that makes kernels' constants.
target_compile_options(lathe PRIVATE -ffp-contract=off)
target_include_directories(lathe
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(lathe PRIVATE
    $<BUILD_INTERFACE:lathe_llvm_headers> ${LATHE_LLVM_LIBRARIES} fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
# Parsing these is most of the work of compiling each file.
target_precompile_headers(lathe PRIVATE <llvm/IR/IRBuilder.h> <llvm/IR/IntrinsicInst.h> <llvm/IR/Module.h>
    <llvm/Analysis/LoopInfo.h> <llvm/IR/Dominators.h> <fmt/format.h>)
# A folder's files go a dozen at a time. Those that stay alone use a name, such as `Value`, that their neighbours
# give another meaning.
lathe_compile_together(lathe)
set_target_properties(lathe PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(source IN LISTS sources)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} folder)
    math(EXPR files_in_${folder} "${files_in_${folder}} + 1")
    math(EXPR dozen "(${files_in_${folder}} - 1) / 12")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${dozen})
endforeach()
set_source_files_properties(saved/format_1.cpp trace/branches.cpp trace/formulas.cpp trace/laws.cpp trace/member_names.cpp
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# build-id: it is part of the cache's key.
# wrap: see support/fork_and_exit.cpp.
# nodelete: worker threads and compiled kernels may outlive a plug-in that loaded the library.
target_link_options(lathe PRIVATE
    "LINKER:--gc-sections,--exclude-libs,ALL,--as-needed,--no-undefined,--build-id,-z,nodelete"
    "LINKER:--wrap=__cxa_atexit"
    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(lathe PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON
    VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Each release of fmt has its own soname, so a shared fmt travels with the library, in the build tree as when
# installed. Its header-only form would compile the formatter again in most files.
get_target_property(fmt_type fmt::fmt TYPE)
if(LATHE_BUNDLE_FMT AND fmt_type STREQUAL SHARED_LIBRARY)
    set(fmt_copy $<TARGET_FILE_DIR:lathe>/lathe/$<TARGET_SONAME_FILE_NAME:fmt::fmt>)
    add_custom_command(TARGET lathe POST_BUILD
        COMMAND ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:fmt::fmt> ${fmt_copy} VERBATIM)
    install(FILES ${fmt_copy} DESTINATION ${CMAKE_INSTALL_LIBDIR}/lathe)
    set_property(TARGET lathe APPEND PROPERTY INSTALL_RPATH "$ORIGIN/lathe")
    set_target_properties(lathe PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# This is all that GCC 12 takes from its libstdc++ and GCC 11's lacks. exports.map keeps the copy private.
if(LATHE_OLD_LIBSTDCXX)
    file(CONFIGURE OUTPUT old_libstdcxx.cpp CONTENT [[
#include <condition_variable>
void std::condition_variable::wait(std::unique_lock<std::mutex>& lock) {
    pthread_cond_wait(native_handle(), lock.mutex()->native_handle());
}
]])
    target_sources(lathe PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/old_libstdcxx.cpp)
endif()

# A target or a driver that needs more than its sources says so in its own folder.
file(GLOB parts CONFIGURE_DEPENDS */*/build.cmake)
foreach(part IN LISTS parts)
    include(${part})
endforeach()

# Building a program of the enclosing project builds the SPIR-V helper too, even under EXCLUDE_FROM_ALL.
if(NOT PROJECT_IS_TOP_LEVEL)
    add_library(lathe_helpers INTERFACE)
    add_dependencies(lathe_helpers lathe-spirv)
    # The helper links the library as well, and must not wait for itself.
    target_link_libraries(lathe INTERFACE
        $<BUILD_INTERFACE:$<$<NOT:$<STREQUAL:$<TARGET_PROPERTY:NAME>,lathe-spirv>>:lathe_helpers>>)
endif()
