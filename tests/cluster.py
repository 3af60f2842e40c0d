"""A real Dask scheduler and workers on loopback, each in a folder and with caches of its own."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time

from tests.support import Sandbox


class Cluster(contextlib.ExitStack):
    def __init__(self, root):
        super().__init__()
        self._root, self._count = root, 0
        file = root / "scheduler.json"
        self._start("scheduler", "--port", 0, "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file)
        deadline = time.monotonic() + 120
        while not (file.exists() and file.read_text().rstrip().endswith("}")):
            assert time.monotonic() < deadline
            time.sleep(0.1)
        self.address = json.loads(file.read_text())["address"]

    def add_worker(self, **env):
        """Gives a function that kills it, with its compilers."""
        return self._start("worker", self.address, "--nthreads", 1, "--no-nanny", **env)

    def wait_for(self, workers):
        from distributed import Client

        with Client(self.address) as client:
            client.wait_for_workers(workers, timeout=120)

    def _start(self, *arguments, **env):
        self._count += 1
        box = Sandbox(self._root / f"node-{self._count}")
        command = [sys.executable, "-m", "dask", *map(str, arguments), "--host", "127.0.0.1", "--no-dashboard"]
        with open(box.root / "log", "w") as log:
            process = subprocess.Popen(command, cwd=box.root, env=box.env | env, stderr=log, start_new_session=True)

        def kill():
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()

        self.callback(kill)
        return kill
