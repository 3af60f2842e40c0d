"""The README's chart: each headline figure as a share of plain Warp's."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure as Canvas

from benchmarks.measuring import Figure


def draw(figures: Sequence[Figure], path: Path) -> None:
    shown = sorted((figure for figure in figures if figure.headline), key=lambda figure: -figure.ratio)
    labels = [figure.headline for figure in shown]
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "chart", "font.size": 10})
    canvas = Canvas(figsize=(8.5, 0.8 + 0.34 * len(shown)), layout="constrained")
    axes = canvas.subplots()
    theirs = axes.barh(labels, 1, color="#d9dde3", label="plain Warp")
    axes.barh(labels, [figure.ratio for figure in shown], color="#1f6fb2", label="hatch-kernels")
    notes = [f"{each.ratio:.2f}: {each.ours:.3g} against {each.peer:.3g} {each.unit}" for each in shown]
    axes.bar_label(theirs, notes, padding=6)
    axes.set(xlim=(0, 1.55), xticks=[])
    axes.tick_params(left=False)
    axes.spines[:].set_visible(False)
    canvas.legend(loc="outside upper center", ncols=2, frameon=False, reverse=True)
    canvas.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
