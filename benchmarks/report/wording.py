"""Figures as text."""

from collections.abc import Mapping

from benchmarks.harness.plan import Figures


def rounded(value: float) -> str:
    """To three significant digits, which is more than a second run would agree on."""
    short = float(f"{value:.3g}")
    return f"{short:,.0f}" if abs(short) >= 100 else f"{short:g}"


def quantity(figure: str, value: float) -> str:
    unit = figure.split()[-1]
    return f"{rounded(value)}{'' if unit in ('/s', '%') else ' '}{unit}"


def subject(figure: str) -> str:
    return figure.rpartition(" ")[0]


def list_figures(figures: Figures) -> str:
    return "; ".join(f"{subject(name)} {quantity(name, value)}" for name, value in figures.items())


def list_sizes(sizes: Mapping[str, int]) -> str:
    return ", ".join(f"{size:,} {what}" for what, size in sizes.items())
