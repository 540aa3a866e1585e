"""Stands in for Conan Center's level-zero with the system's headers. Its loader is absent, so linking that fails."""
import os

from conan import ConanFile
from conan.tools.files import copy, save


class LevelZero(ConanFile):
    name = "level-zero"
    version = "1.17.39"
    package_type = "shared-library"

    def package(self):
        copy(self, "*", "/usr/include/level_zero", os.path.join(self.package_folder, "include", "level_zero"))
        save(self, os.path.join(self.package_folder, "licenses", "LICENSE"), "The notice of the stand-in level-zero.\n")

    def package_info(self):
        self.cpp_info.components["ze-loader"].libs = ["absent_ze_loader"]
