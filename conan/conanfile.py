"""Conan 2 recipe: `conan create conan`."""

import re
from pathlib import Path
from typing import Any, ClassVar

from conan import ConanFile
from conan.tools.build import check_min_cppstd
from conan.tools.cmake import CMake, CMakeToolchain, cmake_layout
from conan.tools.files import copy


class Tenure(ConanFile):
    name = "tenure"
    description = "Leader election and graceful shutdown for Kubernetes operators and stateful servers"
    topics = ("kubernetes", "leader-election", "header-only")
    package_type = "header-library"
    # Conan replaces these two with objects of its own.
    settings: Any = ("os", "arch", "compiler", "build_type")
    options: Any = {"kubernetes": [True, False], "cache": [True, False]}
    default_options: ClassVar[dict[str, bool | str]] = {
        "kubernetes": True,
        "cache": True,
        # Only on OpenSSL does libcurl take every certificate and key from memory.
        "libcurl/*:with_ssl": "openssl",
        # Without HTTP/2, each watch takes a socket.
        "libcurl/*:with_nghttp2": True,
        # Without it, a name server that hangs holds up every request.
        "libcurl/*:with_threaded_resolver": True,
    }

    def set_version(self) -> None:
        header = Path(self.recipe_folder, "..", "include", "tenure", "version.hpp").read_text()
        self.version = ".".join(re.findall(r"#define TENURE_VERSION_\w+ (\d+)", header))

    def export_sources(self) -> None:
        for pattern in ("CMakeLists.txt", "include/*", "conan/cmake/*"):
            copy(self, pattern, str(Path(self.recipe_folder).parent), self.export_sources_folder, excludes="build*")

    def requirements(self) -> None:
        libraries = ["boost/[>=1.74 <2]", "range-v3/[>=0.11 <1]", "nlohmann_json/[>=3.10 <4]"]
        if self.options.get_safe("kubernetes"):
            libraries += ["libcurl/[>=7.81 <9]", "yaml-cpp/[>=0.7 <1]"]
            if self.options.get_safe("cache"):
                libraries.append("simdjson/[>=3.0 <5]")
        for library in libraries:
            self.requires(library)

    def validate(self) -> None:
        if self.settings.get_safe("compiler.cppstd"):
            check_min_cppstd(self, 20)

    def layout(self) -> None:
        cmake_layout(self)

    def generate(self) -> None:
        toolchain = CMakeToolchain(self)
        toolchain.cache_variables["TENURE_BUILD_TESTS"] = False
        toolchain.cache_variables["TENURE_BUILD_EXAMPLES"] = False
        toolchain.cache_variables["CMAKE_INSTALL_DATADIR"] = "share"
        toolchain.generate()

    def build(self) -> None:
        CMake(self).configure()

    def package(self) -> None:
        CMake(self).install()

    def package_id(self) -> None:
        self.info.clear()

    def package_info(self) -> None:
        # The project's own CMake package finds the dependencies, whether Conan or the system provides them.
        self.cpp_info.set_property("cmake_find_mode", "none")
        self.cpp_info.builddirs = ["share/cmake/tenure"]
        self.cpp_info.bindirs = []
        self.cpp_info.libdirs = []
        self.cpp_info.system_libs = ["pthread"]
