# Stands in for vcpkg's level-zero with the system's headers.
file(COPY /usr/include/level_zero DESTINATION "${CURRENT_PACKAGES_DIR}/include")
file(WRITE "${CURRENT_PACKAGES_DIR}/share/level-zero/copyright" "The notice of the stand-in level-zero.\n")
