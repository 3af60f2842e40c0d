"""A stand-in for the CUDA driver, put where Warp's Python calls its native library.

Warp then takes its own CUDA paths: it finds a GPU, allocates on it, loads modules and looks up their kernels. Memory is
the host's, and launches do nothing. Usage: python -m tests.stand_in ARCH DRIVER SCRIPT [ARGS]

STAND_IN_LOG names a file that gets a JSON line for each module that the driver is handed. The driver refuses the
architectures in STAND_IN_REFUSES, and, as a real one does, a cubin that the GPU cannot run.
"""

import ctypes
import hashlib
import io
import itertools
import json
import os
import re
import runpy
import sys
from pathlib import Path


def cubin_arch(data):
    """The architecture in a cubin's ELF header."""
    assert data[:4] == b"\x7fELF" and int.from_bytes(data[18:20], "little") == 190  # EM_CUDA
    flags = int.from_bytes(data[48:52], "little")
    return flags >> 8 & 0xFF if data[8] >= 8 else flags & 0xFF  # It moved in ABI version 8.


def entry_points(data):
    from elftools.elf.elffile import ELFFile

    if not data.startswith(b"\x7fELF"):
        return set(re.findall(r"\.entry (\w+)", data.decode()))
    symbols = ELFFile(io.BytesIO(data)).get_section_by_name(".symtab").iter_symbols()
    return {s.name for s in symbols if s["st_info"]["type"] == "STT_FUNC" and s["st_info"]["bind"] == "STB_GLOBAL"}


def machine_code(data):
    """A cubin's instructions, constants, and the sizes of its memory, by section."""
    from elftools.elf.elffile import ELFFile

    kept = (".text.", ".nv.constant", ".nv.shared", ".nv.global")
    sections = [each for each in ELFFile(io.BytesIO(data)).iter_sections() if each.name.startswith(kept)]
    return {each.name: each["sh_size"] if each["sh_type"] == "SHT_NOBITS" else each.data() for each in sections}


def address(pointer):
    return getattr(pointer, "value", pointer)


class Driver:
    def __init__(self, library, arch, version):
        self._library, self._arch, self._modules, self._context = library, arch, {}, None
        handles = itertools.count(1)
        copy = self._copy
        answers = {
            "wp_cuda_driver_is_initialized": 1,
            "wp_cuda_driver_version": version,
            "wp_cuda_device_get_count": 1,
            "wp_cuda_device_get_name": b"Stand-in",
            "wp_cuda_device_get_arch": arch,
            "wp_cuda_device_get_sm_count": 132,
            "wp_cuda_device_get_max_shared_memory": 232448,
            "wp_cuda_device_is_uva": 1,
            "wp_cuda_device_is_mempool_supported": 1,
            "wp_cuda_device_get_primary_context": 0xC0,
            "wp_cuda_context_is_primary": 1,
            "wp_cuda_configure_kernel_shared_memory": 1,
            "wp_cuda_set_kernel_cluster_attrs": 1,
        }
        self._functions = {name: (lambda *_, value=value: value) for name, value in answers.items()} | {
            "wp_cuda_context_get_current": lambda: self._context,
            "wp_cuda_context_set_current": lambda context: setattr(self, "_context", context),
            "wp_cuda_stream_create": lambda *_: next(handles),
            "wp_cuda_event_create": lambda *_: next(handles),
            "wp_cuda_load_module": self._load,
            "wp_cuda_get_kernel": lambda _, module, name: 1 if name.decode() in self._modules[module] else None,
            "wp_cuda_get_suggested_block_size": self._suggest,
            "wp_alloc_device_async": self._allocate,
            "wp_alloc_device_default": self._allocate,
            "wp_alloc_pinned": lambda size, *_: self._allocate(None, size),
            "wp_memset_device": lambda _, to, value, size, *rest: ctypes.memset(to, value, address(size)) or 1,
            "wp_memtile_device": lambda _, *arguments: library.wp_memtile_host(*arguments),
            **dict.fromkeys(("wp_memcpy_h2d", "wp_memcpy_d2h", "wp_memcpy_d2d"), copy),
        }

    def __getattr__(self, name):
        function = self._functions.get(name)
        if function is None and re.match(r"wp_cuda_(?!compile|toolkit)|.*_device|.*pinned", name):
            function = self._functions[name] = lambda *_: 0
        if function is None:
            return getattr(self._library, name)
        setattr(self, name, lambda *arguments: function(*arguments))  # Warp gives each its argument types.
        return getattr(self, name)

    def _allocate(self, context, size, *rest):
        calloc = ctypes.CDLL(None).calloc
        calloc.restype = ctypes.c_void_p
        return calloc(ctypes.c_size_t(size), 1)

    def _copy(self, context, to, source, size, *rest):
        ctypes.memmove(to, source, address(size))
        return True

    def _suggest(self, context, kernel, shared, block_size, grid_size):
        block_size._obj.value, grid_size._obj.value = 256, 528
        return True

    def _load(self, context, path):
        path = Path(path.decode())
        data = path.read_bytes()
        ptx = path.suffix == ".ptx"
        arch = int(re.search(rb"\.target sm_(\d+)", data)[1]) if ptx else cubin_arch(data)
        fits = arch <= self._arch and (ptx or arch // 10 == self._arch // 10)
        taken = fits and str(arch) not in os.environ.get("STAND_IN_REFUSES", "").split(",")
        if log := os.environ.get("STAND_IN_LOG"):
            line = {"file": path.name, "arch": arch, "ptx": ptx, "taken": taken}
            with open(log, "a") as file:
                print(json.dumps(line | {"sha256": hashlib.sha256(data).hexdigest()}), file=file)
        if not taken:
            return None
        self._modules[len(self._modules) + 1] = entry_points(data)
        return len(self._modules)


def install(arch, driver):
    from warp._src.context import Runtime

    major, minor = map(int, driver.split("."))
    load_dll = Runtime.load_dll

    def load(runtime, path):
        library = load_dll(runtime, path)
        return library if "clang" in os.path.basename(path) else Driver(library, arch, 1000 * major + 10 * minor)

    Runtime.load_dll = load


if __name__ == "__main__":
    _, gpu, driver_version, *sys.argv = sys.argv
    install(int(gpu), driver_version)
    runpy.run_path(sys.argv[0], run_name="__main__")
