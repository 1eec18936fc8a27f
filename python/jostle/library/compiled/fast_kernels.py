"""A fast way to build Inductor's C++ kernels, which may nominate a failure and never confirms one.

All the kernels that wait are put in one file when the first is called. Clang compiles that without
optimisation, against a header whose templates are already instantiated, and no library is linked.
"""

import contextlib
import ctypes
import itertools
import re
import shlex
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from torch._inductor import async_compile, cpp_builder, cpu_vec_isa

INCLUDE = re.compile(r"#include .*cpp_prefix\.h.")
HEADER = "#include <torch/csrc/inductor/cpp_prefix.h>\n"
# The first stands for the C library's start-up code. An entry gives the message of a kernel that throws.
PRELUDE = '__attribute__((visibility("hidden"))) void* __dso_handle;\n'
ENTRY = """
extern "C" const char* {name}({parameters}) try {{
  {name}_body({arguments});
  return nullptr;
}} catch (const std::exception& error) {{
  return strdup(error.what());
}}
"""
SCALARS = {
    "int64_t": ctypes.c_int64,
    "uintptr_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
}


class Kernel:
    def __init__(self, builder: "Builder", types: list[str], source: str) -> None:
        self.builder, self.source = builder, source
        self.types = [each.removeprefix("const ") for each in types]
        self.function: Any = None

    def text(self, name: str) -> str:
        parameters = ", ".join(f"{each} a{index}" for index, each in enumerate(self.types))
        arguments = ", ".join(f"a{index}" for index in range(len(self.types)))
        body = re.sub(
            r'extern "C"\s+void\s+kernel\(', f"static void {name}_body(", INCLUDE.sub("", self.source)
        )
        return body + ENTRY.format(name=name, parameters=parameters, arguments=arguments)

    def __call__(self, *args: Any) -> None:
        if self.function is None:
            self.builder.build_waiting()
        values = [
            arg.data_ptr() if kind.endswith("*") else arg for kind, arg in zip(self.types, args, strict=True)
        ]
        if message := self.function(*values):
            raise RuntimeError(message.decode(errors="replace"))


class Builder:
    """Making one starts to compile the header, in the folder."""

    def __init__(self, clang: str, folder: Path) -> None:
        self.clang, self.folder = clang, folder
        self.waiting: list[Kernel] = []
        self.numbers = itertools.count()
        options = cpp_builder.CppTorchOptions(vec_isa=cpu_vec_isa.pick_vec_isa())
        stock = shlex.split(cpp_builder.CppBuilder("kernel", "kernel.cpp", options).get_command_line())
        words = " ".join(stock).replace("-D ", "-D").split()
        self.flags = [word for word in words if word.startswith(("-D", "-I", "-m", "-std="))]
        self.flags += ["-O0", "-w", "-fPIC", "-ffp-contract=off", "-fvisibility-inlines-hidden"]
        (folder / "prefix.h").write_text(HEADER)
        command = [
            clang,
            *self.flags,
            "-c",
            "-xc++-header",
            "-fpch-instantiate-templates",
            "prefix.h",
            "-o",
            "prefix.pch",
        ]
        self.header = subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )

    def finish(self) -> None:
        """Raises OSError if this way does not work here."""
        if self.header.wait():
            raise OSError("clang does not compile Inductor's header")
        command = [
            self.clang,
            *self.flags,
            "-include-pch",
            str(self.folder / "prefix.pch"),
            "-c",
            "kernels.cpp",
            "-###",
        ]
        Path(self.folder, "kernels.cpp").write_text("")
        listing = subprocess.run(command, cwd=self.folder, capture_output=True, text=True).stderr
        if "-cc1" not in listing:
            raise OSError(listing.splitlines()[-1])
        # The driver would take as long to start as the compiler itself.
        self.compile = [*shlex.split(listing.splitlines()[-1]), "-fno-validate-pch"]
        self.link = [str(Path(self.clang).with_name("ld")), "-shared", "kernels.o", "-o"]
        # Kernels take Sleef's functions and the C++ library from here.
        mapped = re.search(r"/.*/libtorch_cpu\.so", Path("/proc/self/maps").read_text())
        ctypes.CDLL(mapped[0] if mapped else "libtorch_cpu.so", ctypes.RTLD_GLOBAL)

    def build_waiting(self) -> None:
        kernels = {f"kernel{next(self.numbers)}": kernel for kernel in self.waiting}
        self.waiting = []
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "kernels.cpp").write_text(
                PRELUDE + "".join(each.text(name) for name, each in kernels.items())
            )
            for command in (self.compile, [*self.link, "kernels.so"]):
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
                if done.returncode:
                    raise KernelError(done.stderr)
            library = ctypes.CDLL(f"{folder}/kernels.so")
        for name, kernel in kernels.items():
            kernel.function = library[name]
            kernel.function.argtypes = [SCALARS.get(each, ctypes.c_void_p) for each in kernel.types]
            kernel.function.restype = ctypes.c_char_p

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        def enqueue(_: Any, types: list[str], source: str) -> Kernel:
            self.waiting.append(Kernel(self, types, source))
            return self.waiting[-1]

        self.waiting = []
        with mock.patch.object(async_compile.AsyncCompile, "cpp_pybinding", enqueue):
            yield


class KernelError(Exception):
    """Clang does not build a kernel, which the stock compiler still may."""
