"""Loading an x86-64 ELF object with no linker and no file.

The objects are our own, in the large code model, where each reference is a whole address. So the code can be placed
many times over, each copy with its own shared memory, while all copies use one set of global variables.
"""

import ctypes
import functools
import mmap
import os
import struct
from collections.abc import Iterable
from typing import NamedTuple

from hatch_kernels.core.errors import RefusedError
from hatch_kernels.frameworks.files.launch.abi import PRIVATE_SECTION

_SYMBOL_TABLE, _RELOCATIONS, _NO_BITS = 2, 4, 8  # Section types.
_WRITABLE, _ALLOCATED = 1, 2  # Section flags.
_R_X86_64_64 = 1
# None is the process itself, whose malloc may not be the C library's.
_LIBRARIES = (None, "libm.so.6", "libgcc_s.so.1")


class _Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


class Instance:
    """One copy of the code, for one thread at a time. It is unmapped when it is dropped."""

    def __init__(self, symbols: dict[str, int], memory: list[mmap.mmap]) -> None:
        self.symbols, self._memory = symbols, memory


class Image:
    def __init__(self, data: bytes) -> None:
        self._data = data
        try:
            self._read()
            self._globals: dict[int, int] = {}
            self._kept: list[mmap.mmap] = []
            self.first = self.instantiate()
        except (struct.error, IndexError, KeyError, ValueError, StopIteration):
            raise RefusedError("it is not an object file of hatch-kernels") from None

    def instantiate(self) -> Instance:
        writable = {index for index in self._loaded if self._sections[index].flags & _WRITABLE}
        private = {index for index in writable if self._names[index] == PRIVATE_SECTION}
        starts, memory = dict(self._globals), list(self._kept)
        try:
            code = self._map(self._loaded - writable, starts)
            memory += [code, self._map(private, starts)]
            if not self._kept:
                memory.append(self._map(writable - private, starts))
        except OSError as error:
            raise RefusedError(f"there is no memory for it ({error.strerror})") from None

        addresses = [
            starts.get(home, 0) + value if home or not name else _imported(name) for name, home, value in self._symbols
        ]
        self._relocate(starts.keys() - self._globals.keys(), starts, addresses)
        _make_executable(code)
        if not self._kept:  # Global variables may point into the first copy.
            self._globals, self._kept = {index: starts[index] for index in writable - private}, memory
        return Instance({symbol[0]: at for symbol, at in zip(self._symbols, addresses, strict=True)}, memory)

    def _read(self) -> None:
        magic, machine, table, count, names = struct.unpack_from("<6s12xH20xQ12xHH", self._data)
        if (magic, machine) != (b"\x7fELF\2\1", 62):
            raise ValueError
        self._sections = [
            _Section(*struct.unpack_from("<IIQQQQIIQQ", self._data, table + 64 * n)) for n in range(count)
        ]
        self._names = [self._string(names, section.name) for section in self._sections]
        self._loaded = {
            index
            for index, section in enumerate(self._sections)
            if section.flags & _ALLOCATED and self._names[index] != ".eh_frame"
        }
        symbols = next(section for section in self._sections if section.type == _SYMBOL_TABLE)
        self._symbols = [
            (self._string(symbols.link, name), home, value)
            for name, home, value in struct.iter_unpack("<I2xHQ8x", self._contents(symbols))
        ]

    def _map(self, indices: Iterable[int], starts: dict[int, int]) -> mmap.mmap:
        sections = {index: self._sections[index] for index in sorted(indices)}
        size = sum(section.size + section.alignment for section in sections.values())
        memory = mmap.mmap(-1, size + 1, flags=mmap.MAP_PRIVATE)
        address = _address(memory)
        for index, section in sections.items():
            address += -address % (section.alignment or 1)
            if section.type != _NO_BITS:
                contents = self._contents(section)
                ctypes.memmove(address, contents, len(contents))
            starts[index] = address
            address += section.size
        return memory

    def _relocate(self, indices: set[int], starts: dict[int, int], addresses: list[int]) -> None:
        for section in self._sections:
            if section.type == _RELOCATIONS and section.info in indices:
                for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", self._contents(section)):
                    if kind != _R_X86_64_64 or offset + 8 > self._sections[section.info].size:
                        raise RefusedError(f"it has a relocation of type {kind} that cannot be applied")
                    ctypes.c_uint64.from_address(starts[section.info] + offset).value = addresses[symbol] + addend

    def _contents(self, section: _Section) -> bytes:
        return self._data[section.offset : section.offset + section.size]

    def _string(self, table: int, offset: int) -> str:
        start = self._sections[table].offset + offset
        return self._data[start : self._data.index(b"\0", start)].decode(errors="replace")


@functools.cache
def _imported(name: str) -> int:
    for library in _LIBRARIES:
        try:
            return ctypes.cast(ctypes.CDLL(library)[name], ctypes.c_void_p).value or 0
        except (OSError, AttributeError):
            continue
    raise RefusedError(f"it needs {name}, which the C library does not have")


def free(address: int) -> None:
    """Give back what loaded code got from ``malloc``."""
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(_imported("free"))(address)


def _address(memory: mmap.mmap) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def _make_executable(memory: mmap.mmap) -> None:
    protect = ctypes.CDLL(None, use_errno=True).mprotect
    if protect(ctypes.c_void_p(_address(memory)), ctypes.c_size_t(len(memory)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise RefusedError(f"this system does not let it run ({os.strerror(ctypes.get_errno())})")
