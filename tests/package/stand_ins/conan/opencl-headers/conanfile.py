"""Stands in for Conan Center's opencl-headers with the system's."""
import os

from conan import ConanFile
from conan.tools.files import copy, save


class OpenclHeaders(ConanFile):
    name = "opencl-headers"
    version = "2023.04.17"
    package_type = "header-library"

    def package(self):
        copy(self, "*.h", "/usr/include/CL", os.path.join(self.package_folder, "include", "CL"))
        save(self, os.path.join(self.package_folder, "licenses", "LICENSE"), "The notice of the stand-in opencl.\n")
