# lathe_check_kernels(TARGET...): runs lathe-check.yaml with clang-tidy on each source as it is compiled, so
# that plain C++ which a kernel's branch or loop would run only once is an error.
function(lathe_check_kernels)
    find_program(LATHE_CLANG_TIDY NAMES clang-tidy-22 clang-tidy DOC "clang-tidy 22 or later, for lathe_check_kernels")
    set(help "")
    if(LATHE_CLANG_TIDY)
        execute_process(COMMAND "${LATHE_CLANG_TIDY}" --help OUTPUT_VARIABLE help ERROR_QUIET)
    endif()
    if(NOT help MATCHES "--experimental-custom-checks")
        unset(LATHE_CLANG_TIDY CACHE)
        message(FATAL_ERROR "lathe_check_kernels needs clang-tidy 22 or later. On Debian: apt install clang-tidy-22. "
                            "For one installed elsewhere, set LATHE_CLANG_TIDY.")
    endif()

    set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
    # The compiler gives its own warnings, and clang-tidy may not know their flags.
    set(check "${LATHE_CLANG_TIDY}" --quiet --experimental-custom-checks "--config-file=${here}/lathe-check.yaml"
        --extra-arg=-w)
    list(LENGTH check check_words)
    foreach(target IN LISTS ARGN)
        get_target_property(own ${target} CXX_CLANG_TIDY)
        if(NOT own)
            set_property(TARGET ${target} PROPERTY CXX_CLANG_TIDY ${check})
        else()
            list(LENGTH own own_words)
            set_property(TARGET ${target} PROPERTY CXX_CLANG_TIDY
                bash "${here}/run-both" ${check_words} ${own_words} ${check} ${own})
        endif()
    endforeach()
endfunction()
