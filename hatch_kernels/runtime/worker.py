"""Compiling in another process, since a compiler may crash, and writes its log to a file descriptor."""

import contextlib
import os
import shutil
import signal
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO

from hatch_kernels.core import adapters, records
from hatch_kernels.core.adapter import Recipe, Toolchain
from hatch_kernels.core.errors import CompileError
from hatch_kernels.core.targets import Target
from hatch_kernels.core.variants import Binary
from hatch_kernels.runtime import entries, scratch

_MAX_LOG_LENGTH = 8000


@dataclass(frozen=True)
class _Order:
    framework: str
    #: Without one, the order is for the toolchain's description.
    recipe: Recipe | None = None
    targets: tuple[Target, ...] = ()


class Worker:
    """A process that compiles one recipe after another. It ends when its parent does."""

    def __init__(self, first_on_path: Sequence[str] = ()) -> None:
        # A worker that is killed cannot remove its own files, such as precompiled headers.
        self._folder = scratch.new_folder()
        self._log = tempfile.TemporaryFile(dir=self._folder.parent)  # noqa: SIM115
        path = [*first_on_path, *filter(None, sys.path)]
        program = "import sys; sys.path[:] = sys.argv[1:]; from hatch_kernels.runtime.worker import serve; serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", program, *path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, "KCACHE_DISABLE": "1", "TMPDIR": str(self._folder)},
        )

    def toolchain(self, framework: str) -> Toolchain:
        self._send(_Order(framework))
        return records.decode(Toolchain, records.parse(self._receive()))

    def compile(self, recipe: Recipe, targets: Sequence[Target]) -> Iterator[tuple[Binary, float]]:
        """Each binary, with the seconds that it took."""
        self._send(_Order(recipe.spec.framework, recipe, tuple(targets)))
        for _ in targets:
            started = time.perf_counter()
            yield entries.decode(self._receive(), "jit"), time.perf_counter() - started

    def kill(self) -> None:
        self._process.terminate()

    def close(self) -> None:
        with contextlib.suppress(OSError, ValueError):
            self._process.communicate()
        self._log.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _send(self, order: _Order) -> None:
        assert self._process.stdin
        self._log.truncate(self._log.seek(0))
        with contextlib.suppress(OSError):  # Receiving reports a worker that has died.
            _write(self._process.stdin, b"?" + records.dump(order))

    def _receive(self) -> bytes:
        assert self._process.stdout
        message = _read(self._process.stdout)
        if message[:1] == b"+":
            return message[1:]
        problem = message[1:].decode() or f"The compiler crashed (exit status {self._process.wait()})."
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").splitlines()
        log = "\n".join(line for line in lines if "Could not find or load the NVIDIA CUDA driver" not in line)
        raise CompileError(f"{problem}\n{log[:_MAX_LOG_LENGTH]}".strip())


def serve() -> None:
    """The worker's side."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is its parent's to handle.
    # NVIDIA's packages look for their libraries there alone, and pip's isolated builds have theirs elsewhere.
    site.getsitepackages = lambda prefixes=None: list(sys.path)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    while message := _read(sys.stdin.buffer):
        try:
            order = records.decode(_Order, records.parse(message[1:]))
            framework = adapters.get(order.framework)
            if order.recipe is None:
                _write(answers, b"+" + records.dump(framework.toolchain()))
                continue
            for binary in framework.compile(order.recipe, order.targets):
                _write(answers, b"+" + entries.encode(binary, 0))
        except BrokenPipeError:
            return
        except Exception as error:
            _write(answers, b"-" + (str(error) or repr(error)).encode(errors="replace"))


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8) + message)
    pipe.flush()


def _read(pipe: IO[bytes]) -> bytes:
    size = int.from_bytes(pipe.read(8))
    message = pipe.read(size)
    return message if len(message) == size else b""
