"""Many processes load real Warp modules from one cache, while they are killed and it is damaged and cleaned.

Usage: python -m tests.soak [--processes 16] [--loads 1000] [--seed 1]
"""

import argparse
import contextlib
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter

from tests.support import Sandbox

WORKER = """
import random, sys, time
import hatch_kernels
hatch_kernels.activate()
import warp as wp
wp.config.log_level = wp.LOG_WARNING

def make(value):
    @wp.kernel(module="unique", enable_backward=False)
    def store(out: wp.array(dtype=wp.float64)):
        out[0] = wp.float64(value)
    return store

# To Warp's own hash, each pair of these is one kernel.
kernels = {value: make(value) for value in (0.1, 0.100000000001, 0.3, 0.300000000001, 5.0, 7.0)}
chance = random.Random(sys.argv[1])
for _ in range(40):
    value, kernel = chance.choice(list(kernels.items()))
    out = wp.zeros(1, dtype=wp.float64, device="cpu")
    kernel.module.unload()
    wp.launch(kernel, dim=1, inputs=[out], device="cpu")
    print("right" if out.numpy()[0] == value else "wrong", flush=True)
    time.sleep(chance.random() / 5)
"""
SECONDS_FOR_A_PROCESS = 300
SECONDS_FOR_ALL = 900


def disturb(box, chance, running):
    """Do one harmful thing, and give its name."""
    what = chance.choice(["kill", "kill", "flip", "flip", "cut", "clean", "clean --all", "remove"])
    entries = []
    with contextlib.suppress(OSError):
        entries = sorted(box.cache.rglob("*.entry"))
    if what == "kill":
        chance.choice(running)[0].kill()
    elif what.startswith("clean"):
        box.kcache(*what.split())
    elif what == "remove":
        shutil.rmtree(box.cache, ignore_errors=True)
    elif entries:
        with contextlib.suppress(OSError, ValueError), open(chance.choice(entries), "r+b") as file:
            data = file.read()
            at = file.seek(chance.randrange(len(data)))
            file.truncate() if what == "cut" else file.write(bytes([data[at] ^ 1 << chance.randrange(8)]))
    return what


def soak(box, processes, loads, chance):
    worker, running, counts = box.write("worker.py", WORKER), [], Counter()
    end, next_disturbance = time.monotonic() + SECONDS_FOR_ALL, 0
    while running or (counts["right"] + counts["wrong"] < loads and time.monotonic() < end):
        wanted = counts["right"] + counts["wrong"] < loads and time.monotonic() < end
        while wanted and len(running) < processes:
            running.append((box.start(sys.executable, worker, chance.random()), time.monotonic()))
        if time.monotonic() > next_disturbance:
            counts[disturb(box, chance, running)] += 1
            next_disturbance = time.monotonic() + chance.random() * processes / 8
        for process, started in list(running):
            hung = time.monotonic() - started > SECONDS_FOR_A_PROCESS
            if hung:
                process.kill()
            with contextlib.suppress(subprocess.TimeoutExpired):
                out, err = process.communicate(timeout=0.01)
                running.remove((process, started))
                counts.update(out.split())
                counts["hangs"] += hung
                if process.returncode not in (0, -9):
                    counts["failures"] += 1
                    print(err, file=sys.stderr)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("--processes", 16), ("--loads", 1000), ("--seed", 1)):
        parser.add_argument(name, type=int, default=default)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        box = Sandbox(folder)
        counts = soak(box, arguments.processes, arguments.loads, random.Random(arguments.seed))
        sources = Counter(box.sources())
    right, wrong, hangs, failures = (counts.pop(name, 0) for name in ("right", "wrong", "hangs", "failures"))
    print(f"Disturbances: {dict(counts)}. Sources: {dict(sources)}.")
    print(f"{right + wrong} loads: {wrong} wrong results, {hangs} hangs, {failures} failures")
    return int(bool(wrong or hangs or failures or right < arguments.loads))


if __name__ == "__main__":
    sys.exit(main())
