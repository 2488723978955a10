"""`duetime report`."""

from collections import Counter
from itertools import groupby

import click

from duetime.app import App
from duetime.cli.options import json_option, with_optional_source
from duetime.cli.output import cell, print_json, print_table, say
from duetime.operations.readiness.report import Report, assess
from duetime.plurals import counted

_MOST_OF_A_KIND = 20


@click.command()
@click.option("--strict", is_flag=True, help="Also exit 1 for work that failed or did not run.")
@json_option
@with_optional_source
def report(app: App, strict: bool, as_json: bool) -> None:
    """Say whether what is declared will fire.

    Exits 1 if not. It only reads, and needs no source: run it from outside the runners.
    """
    found = assess(app._context)
    (print_json if as_json else _print)(found)
    if not (found.strictly_ready if strict else found.ready):
        raise click.exceptions.Exit(1)


def _print(found: Report) -> None:
    counts = Counter(finding.severity for finding in found.findings)
    tally = [counted(counts[kind], kind) for kind in ("error", "warning") if counts[kind]]
    verdict = "Ready" if found.ready else "Not ready"
    has_caveat = found.ready and not found.strictly_ready
    caveat = " Some work failed or did not run." if has_caveat else ""
    say(verdict + (f": {', '.join(tally)}." if tally else ".") + caveat)
    shown = (finding for finding in found.findings if finding.code != "elevated")
    for (severity, code), alike in groupby(shown, lambda each: (each.severity, each.code)):
        findings = list(alike)
        for finding in findings[:_MOST_OF_A_KIND]:
            say(f"\n{severity} [{code}] {cell(finding.message)}")
            if finding.command:
                say(f"  $ {cell(finding.command)}")
            say(f"  {cell(finding.advice)}")
        if rest := findings[_MOST_OF_A_KIND:]:
            say(f"\n{severity} [{code}] And {len(rest):,} more like these. --json lists them all.")
    if found.elevated:
        say("\nElevated schedules (run_as_sudo):")
        print_table(
            ("schedule", "work", "systems", "doc"),
            (
                (each.schedule, each.work, ", ".join(each.systems), " ".join(each.doc.split()))
                for each in found.elevated
            ),
        )
