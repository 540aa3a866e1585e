# Installs the licence notices of what liblathe is made from, out of each dependency's own files.
set(notices ${CMAKE_INSTALL_DATADIR}/lathe/notices)

# lathe_install_notice(NAME INSIDE PACKAGE...): INSIDE is a path that belongs to the copy in use, and the
# PACKAGEs are what package managers call it. LATHE_NOTICE_<NAME> overrides the search.
function(lathe_install_notice name inside)
    string(MAKE_C_IDENTIFIER ${name} variable)
    string(TOUPPER LATHE_NOTICE_${variable} variable)
    set(notice "${${variable}}")

    # The layouts of Conan, then of vcpkg, Debian, and Fedora or Arch, in the nearest folder that has one.
    list(GET inside 0 folder)
    while(NOT notice AND folder MATCHES "^/.")
        set(patterns "${folder}/licenses/LICENSE*")
        foreach(package IN LISTS ARGN)
            list(APPEND patterns "${folder}/share/${package}/copyright" "${folder}/share/doc/${package}/copyright"
                                 "${folder}/share/licenses/${package}/LICENSE*")
        endforeach()
        file(GLOB notice LIST_DIRECTORIES false ${patterns})
        cmake_path(GET folder PARENT_PATH folder)
    endwhile()
    if(NOT notice)
        install(CODE "message(WARNING \"The licence notice of ${name} was not found, so this install lacks it. \"
                                      \"Before passing the install on, set ${variable} to that file.\")")
        return()
    endif()

    list(GET notice 0 notice)
    file(REAL_PATH "${notice}" notice)
    install(FILES "${notice}" DESTINATION ${notices} RENAME ${name}.txt)
    # Debian's notices only point to the text of a common licence.
    file(READ "${notice}" text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[-A-Za-z0-9.]*[A-Za-z0-9]" cited "${text}")
    list(REMOVE_DUPLICATES cited)
    foreach(licence IN LISTS cited)
        cmake_path(GET licence FILENAME title)
        file(REAL_PATH ${licence} licence)
        install(FILES ${licence} DESTINATION ${notices}/common-licenses RENAME ${title} OPTIONAL)
    endforeach()
endfunction()

lathe_install_notice(llvm "${LLVM_INCLUDE_DIRS}" llvm-22-dev llvm)
if(LATHE_LIBCLC)
    lathe_install_notice(libclc "${LATHE_LIBCLC}" libclc-22 libclc)
endif()
# Under Conan, fmt_DIR is in the build tree.
set(inside_fmt ${fmt_INCLUDE_DIRS} ${fmt_DIR})
lathe_install_notice(fmt "${inside_fmt}" libfmt-dev fmt)
if(LATHE_LEVEL_ZERO_INCLUDE_DIR)
    file(REAL_PATH ${LATHE_LEVEL_ZERO_INCLUDE_DIR}/level_zero inside_level_zero)
    lathe_install_notice(level-zero "${inside_level_zero}" libze-dev level-zero level-zero-headers)
endif()
lathe_install_notice(opencl-headers "${LATHE_OPENCL_INCLUDE_DIR}" opencl-c-headers opencl-headers opencl)
# These come in through LLVM, if it was built with them.
if(ZLIB_INCLUDE_DIRS)
    lathe_install_notice(zlib "${ZLIB_INCLUDE_DIRS}" zlib1g-dev zlib)
endif()
if(zstd_INCLUDE_DIR OR zstd_DIR)
    set(inside_zstd ${zstd_INCLUDE_DIR} ${zstd_DIR})
    lathe_install_notice(zstd "${inside_zstd}" libzstd-dev zstd)
endif()
