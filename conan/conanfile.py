"""The Conan 2 recipe, which builds Lathe from this checkout or installs its archive."""
import os
import re

from conan import ConanFile
from conan.errors import ConanException, ConanInvalidConfiguration
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeDeps, CMakeToolchain, cmake_layout
from conan.tools.files import copy, get, load, rename, rmdir

required_conan_version = ">=2.0.9"


class Lathe(ConanFile):
    name = "lathe"
    description = "GPU kernels written as C++ lambdas. Linux only."
    topics = ("gpu", "jit", "cuda", "level-zero", "spir-v")
    package_type = "shared-library"
    settings = "os", "arch", "compiler", "build_type"
    options = {"archive": [None, "ANY"], "archive_sha256": [None, "ANY"]}
    default_options = {"archive": None, "archive_sha256": None}
    options_description = {"archive": "The absolute path or URL of a prebuilt archive, which needs no LLVM",
                           "archive_sha256": "That archive's checksum"}

    @property
    def _prebuilt(self):
        return bool(self.options.archive or self.options.archive_sha256)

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
        if self._prebuilt:
            return
        self.requires("fmt/[>=9]")
        # Only their headers are used. The loaders are the system's, and are opened at run time.
        for headers in ("level-zero/[>=1.8]", "opencl-headers/[>=2023]"):
            self.requires(headers, libs=False, run=False, visible=False)

    def package_id(self):
        # One archive serves every compiler and build type, wherever it came from.
        if self.info.options.archive_sha256:
            self.info.settings.rm_safe("compiler")
            self.info.settings.rm_safe("build_type")
            self.info.options.rm_safe("archive")

    def validate(self):
        if self.settings.os != "Linux" or self.settings.arch not in ("x86_64", "armv8"):
            raise ConanInvalidConfiguration("Lathe runs only on Linux, on x86-64 or aarch64.")
        if self._prebuilt and self.settings.arch != "x86_64":
            raise ConanInvalidConfiguration("The archive is for x86-64. On aarch64, build Lathe from source.")
        if self.settings.compiler.get_safe("cppstd"):
            check_min_cppstd(self, 20)
        if self.settings.compiler.get_safe("libcxx") != "libstdc++11":
            raise ConanInvalidConfiguration("Lathe uses libstdc++. Pass -s compiler.libcxx=libstdc++11.")
        if self._prebuilt and not re.fullmatch("[0-9a-fA-F]{64}", str(self.options.archive_sha256)):
            raise ConanInvalidConfiguration("Give the archive's checksum: -o 'lathe/*:archive_sha256=<64 digits>'.")

    def validate_build(self):
        if self._prebuilt and not re.match("/|[a-z]+://", str(self.options.archive)):
            raise ConanInvalidConfiguration("Give the archive's absolute path or URL: -o 'lathe/*:archive=<where>'.")

    def generate(self):
        if self._prebuilt:
            return
        CMakeDeps(self).generate()
        toolchain = CMakeToolchain(self)
        toolchain.user_presets_path = False
        for option in ("BUILD_TESTS", "BUILD_EXAMPLES", "WARNINGS_AS_ERRORS", "BUNDLE_FMT"):
            toolchain.cache_variables[f"LATHE_{option}"] = False
        toolchain.cache_variables["LATHE_REQUIRE_COMPLETE"] = True
        for name, package in (("LEVEL_ZERO", "level-zero"), ("OPENCL", "opencl-headers")):
            toolchain.cache_variables[f"LATHE_{name}_INCLUDE_DIR"] = os.path.join(
                self.dependencies[package].package_folder, "include")
        toolchain.generate()

    def build(self):
        if self._prebuilt:
            self._unpack()
            return
        cmake = CMake(self)
        cmake.configure()
        cmake.build()

    def _unpack(self):
        where = str(self.options.archive)
        get(self, f"file://{where}" if where.startswith("/") else where, filename="lathe.tar.gz",
            sha256=str(self.options.archive_sha256).lower(), destination="unpacked", strip_root=True)
        if not os.path.exists(os.path.join("unpacked", "lib", f"liblathe.so.{self.version}")):
            raise ConanException(f"{where} is not an archive of Lathe {self.version}.")

    def package(self):
        if self._prebuilt:
            copy(self, "*", os.path.join(self.build_folder, "unpacked"), self.package_folder)
        else:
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
