# Runs one pass on each .ll file here, and checks the result with FileCheck. The tool takes the passes from the
# library's own object files. LLVM's shared library, where there is one, makes it quick to link.
add_executable(lathe-pass lathe_pass.cpp
    "$<FILTER:$<TARGET_OBJECTS:lathe>,INCLUDE,/((compile|ir|model|support)/|unity_(compile|ir|model|support)_)[^/]+$>")
lathe_set_warnings(lathe-pass)
target_include_directories(lathe-pass PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(lathe-pass PRIVATE lathe_llvm_headers fmt::fmt Threads::Threads ${CMAKE_DL_LIBS})
if(TARGET LLVM)
    target_link_libraries(lathe-pass PRIVATE LLVM)
else()
    target_link_libraries(lathe-pass PRIVATE ${LATHE_LLVM_LIBRARIES} LLVMAsmParser)
endif()
target_link_options(lathe-pass PRIVATE "LINKER:--wrap=__cxa_atexit")

file(GLOB inputs CONFIGURE_DEPENDS *.ll)
foreach(input IN LISTS inputs)
    cmake_path(GET input STEM pass)
    lathe_add_test(NAME passes.${pass} JUDGES FILECHECK
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-pass $<TARGET_FILE:lathe-pass> ${input})
endforeach()
