# Stands in for vcpkg's opencl with the system's headers.
file(COPY /usr/include/CL DESTINATION "${CURRENT_PACKAGES_DIR}/include")
file(WRITE "${CURRENT_PACKAGES_DIR}/share/opencl/copyright" "The notice of the stand-in opencl.\n")
