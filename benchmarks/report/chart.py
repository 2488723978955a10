"""How many times better than the best peer duetime is, beside how many it aims to be."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from benchmarks.report.verdicts import Verdict
from benchmarks.report.wording import rounded

# Middle tones on no background, to be read on a light page or a dark one.
_INK, _MET, _MISSED = "#7d8590", "#2f81f7", "#e5534b"
_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "duetime",
    "font.size": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), _INK),
}


def draw(verdicts: Sequence[Verdict], path: Path) -> None:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(8.5, 0.8 + 0.24 * len(verdicts)), layout="constrained")
        axes = figure.subplots()
        for row, verdict in enumerate(verdicts):
            achieved = verdict.ratio if verdict.target.at_least else 1 / verdict.ratio
            aim = achieved / verdict.margin
            colour = _MET if verdict.is_met else _MISSED
            axes.plot([aim, achieved], [row, row], color=colour, linewidth=2)
            axes.plot(aim, row, "|", color=_INK, markersize=11, markeredgewidth=2)
            axes.plot(achieved, row, "o", color=colour)
            label = rounded(achieved) + ("" if verdict.is_met else ", missed")
            end = (max(aim, achieved), row)
            axes.annotate(label, end, (7, 0), textcoords="offset points", va="center")
        axes.axvline(1, color=_INK, linewidth=0.6, linestyle=":")
        axes.set_xscale("log")
        axes.margins(x=0.15)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_locator(NullLocator())
        axes.set_xlabel("times better than the best peer\n(the upright mark is the target)")
        axes.set_yticks(range(len(verdicts)), [v.target.work.replace("`", "") for v in verdicts])
        axes.set_ylim(len(verdicts) - 0.4, -0.6)
        axes.tick_params(axis="y", length=0)
        axes.spines[:].set_visible(False)
        figure.savefig(path, transparent=True, metadata={"Date": None})
