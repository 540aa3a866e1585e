# Builds in the math functions of libclc, for machines that have NVIDIA's driver but not its toolkit.
find_file(LATHE_LIBCLC nvptx64--.bc PATHS /usr/lib/clc /usr/lib64/clc PATH_SUFFIXES share/clc lib/clc
    DOC "libclc's bitcode for NVPTX, from the same release as LLVM")
if(NOT LATHE_LIBCLC)
    lathe_build_without(libclc "on NVIDIA GPUs, functions such as sin and exp need the CUDA toolkit at run time"
        "On Debian, install libclc-22. Elsewhere, set LATHE_LIBCLC to the path of nvptx64--.bc.")
    return()
endif()

set(unary rsqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan asin acos atan sinh cosh tanh asinh acosh
    atanh erf erfc tgamma lgamma)
set(symbols)
foreach(name IN LISTS unary ITEMS pow atan2 hypot fmod remainder)
    string(LENGTH ${name} length)
    if(name IN_LIST unary)
        list(APPEND symbols _Z${length}${name}f _Z${length}${name}d)
    else()
        list(APPEND symbols _Z${length}${name}ff _Z${length}${name}dd)
    endif()
endforeach()
list(TRANSFORM symbols PREPEND --func=)

set(subset ${CMAKE_CURRENT_BINARY_DIR}/libclc-math.bc)
add_custom_command(OUTPUT ${subset}
    COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} ${LLVM_TOOLS_BINARY_DIR}/llvm-extract --recursive --keep-const-init
            ${symbols} ${LATHE_LIBCLC} -o ${subset}
    DEPENDS ${LATHE_LIBCLC} VERBATIM)
set_source_files_properties(${CMAKE_CURRENT_LIST_DIR}/math.cpp PROPERTIES
    OBJECT_DEPENDS ${subset} COMPILE_DEFINITIONS LATHE_LIBCLC_SUBSET="${subset}")
