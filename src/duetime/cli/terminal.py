"""Tables and progress bars on a terminal. Only this module imports rich."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

_GAP = 2
_NARROWEST_PROSE = 20
_STATE_COLUMNS = ("status", "state", "severity", "outcome", "switch")
_COLOURS = {
    word: colour
    for colour, words in (
        ("green", "completed on ok"),
        ("cyan", "running"),
        ("yellow", "pending paused disabled warning"),
        ("red", "failed dead error"),
        ("dim", "skipped cancelled retired unknown"),
    )
    for word in words.split()
}


def draw_table(headers: Sequence[str], rows: list[list[str]], optional: Sequence[str]) -> None:
    console = Console(highlight=False)
    columns = dict(zip(headers, zip(headers, *rows, strict=True), strict=True))
    least = {header: _least_width(column) for header, column in columns.items()}

    def spare() -> int:
        return console.width + _GAP - sum(least[header] + _GAP for header in columns)

    for header in optional:
        if set(columns[header][1:]) == {"-"}:
            del columns[header]
    hidden: list[str] = []
    for header in reversed(optional):
        if header in columns and spare() < 0:
            hidden.insert(0, header)
            del columns[header]
    if spare() < 0:
        _draw_records(console, headers, rows)
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header, width in _widths(columns, least, spare()).items():
        table.add_column(Text(header), width=width)
    for row in list(zip(*columns.values(), strict=True))[1:]:
        table.add_row(*map(_styled, columns, row))
    console.print(table)
    if hidden:
        console.print(Text(f"No room for {', '.join(hidden)}: see --json, or pipe this.", "dim"))


def _least_width(column: Sequence[str]) -> int:
    longest_word = max(cell_len(word) for text in column for word in text.split(" "))
    return max(longest_word, min(max(map(cell_len, column)), _NARROWEST_PROSE))


def _widths(
    columns: dict[str, tuple[str, ...]], least: dict[str, int], spare: int
) -> dict[str, int]:
    """Share the spare room evenly among the columns that would otherwise wrap."""
    wanted = {header: max(map(cell_len, columns[header])) - least[header] for header in columns}
    widths = {header: least[header] for header in columns}
    for served, header in enumerate(sorted(wanted, key=wanted.__getitem__)):
        share = min(wanted[header], spare // (len(wanted) - served))
        widths[header] += share
        spare -= share
    return widths


def _draw_records(console: Console, headers: Sequence[str], rows: list[list[str]]) -> None:
    """Too wide for columns. The terminal does the wrapping, so that a long id copies whole."""
    for first, *rest in rows:
        console.print(Text(first, "bold"), soft_wrap=True)
        fields = [
            Text.assemble((f"{header} ", "dim"), _styled(header, text))
            for header, text in zip(headers[1:], rest, strict=True)
            if text != "-"
        ]
        console.print(Text("  ") + Text("  ").join(fields), soft_wrap=True)


def _styled(header: str, text: str) -> Text:
    return Text(text, _COLOURS.get(text.partition(" ")[0], "") if header in _STATE_COLUMNS else "")


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int | None], None]]:
    from rich import progress

    with progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(what, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
