"""The Conan 2 recipe, which builds Lathe from this checkout."""
import os
import re

from conan import ConanFile
from conan.errors import ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout
from conan.tools.files import copy, load, rename, rmdir

required_conan_version = ">=2.0.9"


class Lathe(ConanFile):
    name = "lathe"
    description = "GPU kernels written as C++ lambdas. Linux on x86-64 only."
    topics = ("gpu", "jit", "cuda", "level-zero", "spir-v")
    package_type = "shared-library"
    settings = "os", "arch", "compiler", "build_type"
    options = {"llvm": ["system", "conan"]}
    default_options = {"llvm": "system"}
    options_description = {"llvm": "Use an installed LLVM 22, or Conan's llvm-core, which can take hours to build"}

    @property
    def _checkout(self):
        return os.path.dirname(self.recipe_folder)

    def set_version(self):
        project = load(self, os.path.join(self._checkout, "CMakeLists.txt"))
        self.version = re.search(r"project\(lathe VERSION (\S+)", project).group(1)

    def export_sources(self):
        for pattern in ("CMakeLists.txt", "cmake/*", "include/*", "src/*", "tools/*"):
            copy(self, pattern, self._checkout, self.export_sources_folder, excludes=("build/*",))

    def layout(self):
        self.folders.root = ".."
        cmake_layout(self, build_folder="build/conan")

    def requirements(self):
        self.requires("fmt/[>=9]")
        if self.options.llvm == "conan":
            # It is hidden inside the library, so a consumer may use another version.
            self.requires("llvm-core/[>=22.1 <23]", visible=False)

    def validate(self):
        if self.settings.os != "Linux" or self.settings.arch != "x86_64":
            raise ConanInvalidConfiguration("Lathe runs only on Linux on x86-64.")
        if self.settings.compiler.get_safe("cppstd"):
            check_min_cppstd(self, 20)

    def validate_build(self):
        if self.options.llvm == "system" and self.settings.compiler.get_safe("libcxx") != "libstdc++11":
            raise ConanInvalidConfiguration(
                "An installed LLVM uses libstdc++. Pass -s compiler.libcxx=libstdc++11, or -o 'lathe/*:llvm=conan'.")

    def generate(self):
        CMakeDeps(self).generate()
        toolchain = CMakeToolchain(self)
        toolchain.user_presets_path = False
        for option in ("BUILD_TESTS", "BUILD_EXAMPLES", "WARNINGS_AS_ERRORS", "BUNDLE_FMT"):
            toolchain.cache_variables[f"LATHE_{option}"] = False
        toolchain.generate()

    def build(self):
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def package(self):
        CMake(self).install()
        share = os.path.join(self.package_folder, "share")
        rename(self, os.path.join(share, "lathe", "notices"), os.path.join(self.package_folder, "licenses"))
        rmdir(self, share)
        rename(self, os.path.join(self.package_folder, "lib", "cmake", "lathe", "check"),
               os.path.join(self.package_folder, "check"))
        # Conan's generators write these for the consumer.
        for folder in ("cmake", "pkgconfig"):
            rmdir(self, os.path.join(self.package_folder, "lib", folder))

    def package_info(self):
        self.cpp_info.libs = ["lathe"]
        self.cpp_info.set_property("cmake_target_name", "lathe::lathe")
        self.cpp_info.builddirs = ["check"]
        self.cpp_info.set_property("cmake_build_modules", [os.path.join("check", "lathe-check.cmake")])
