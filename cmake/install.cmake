# The installed package: headers, the library, what find_package and pkg-config read, notices, and the archive.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/lathe)

install(DIRECTORY include/lathe TYPE INCLUDE)
install(TARGETS lathe EXPORT lathe)
install(EXPORT lathe NAMESPACE lathe:: FILE lathe-targets.cmake DESTINATION ${package_folder})
install(FILES cmake/lathe-config.cmake DESTINATION ${package_folder})
install(DIRECTORY cmake/check DESTINATION ${package_folder})
write_basic_package_version_file(lathe-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/lathe-version.cmake DESTINATION ${package_folder} RENAME lathe-config-version.cmake)

block()
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE libdir)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
        OUTPUT_VARIABLE includedir)
    cmake_path(RELATIVE_PATH CMAKE_INSTALL_PREFIX BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
        OUTPUT_VARIABLE up_to_prefix)
    configure_file(cmake/lathe.pc.in lathe.pc @ONLY)
    install(FILES ${PROJECT_BINARY_DIR}/lathe.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endblock()

include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)

# A build has one CPack configuration, which belongs to the top project.
if(PROJECT_IS_TOP_LEVEL)
    set(CPACK_GENERATOR TGZ)
    set(CPACK_PACKAGE_FILE_NAME lathe-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
    set(CPACK_STRIP_FILES ON)
    include(CPack)
endif()
