"""Write a bundle's binaries as plain files, for cuobjdump and profilers."""

import argparse
from pathlib import Path

from cache_tool import options
from cache_tool.output import show_files
from hatch_kernels.core import hardware
from hatch_kernels.core.bundle import Bundle
from hatch_kernels.core.text import file_name


def configure(parser: argparse.ArgumentParser) -> None:
    options.add_what(parser, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="other platforms' code gets subfolders")


def run(arguments: argparse.Namespace) -> int:
    written = []
    with options.bundles_of(arguments.what) as folders:
        for shipped in (shipped for folder in folders for shipped in Bundle(folder).shipped):
            spec, fit = shipped.variant.spec, shipped.variant.fit
            folder = arguments.out / ("" if fit.platform in ("", hardware.this_platform()) else file_name(fit.platform))
            folder.mkdir(parents=True, exist_ok=True)
            written.append(folder / f"{file_name(spec.identifier)}.{spec.key[:12]}.{fit.target}.{fit.target.extension}")
            written[-1].write_bytes(shipped.read().data)
    show_files(arguments, written)
    return 0
