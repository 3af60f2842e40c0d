"""Looks for two programs that generate different code and share a key."""

import argparse
import difflib
import sys
import tempfile

import warp as wp

from tests.differential.comparing import compare


def show(title, pairs, most):
    for one, two in pairs[:most]:
        print(f"--- {title}")
        print("".join(line for line in difflib.ndiff(one.splitlines(True), two.splitlines(True)) if line[0] != "?"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.differential", description=__doc__)
    parser.add_argument("--pairs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", type=int, default=3, help="how many pairs of each sort to print")
    parser.add_argument("--first-scheme", action="store_true", help="try the key warp-1, unchecked, as 0.1.0 used it")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        wp.config.kernel_cache_dir = folder
        wp.config.log_level = wp.LOG_ERROR
        report = compare(arguments.pairs, arguments.seed, unchecked_first_scheme=arguments.first_scheme)
    show("equal code, different keys", report.wasteful, arguments.show)
    show("STALE", report.stale, arguments.show)
    print(report)
    return int(bool(report.stale))


sys.exit(main())
