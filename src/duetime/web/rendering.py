"""A page's data as HTML, or as JSON."""

import json
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from duetime.errors import gist
from duetime.model.identity import use_case_of
from duetime.operations.json_forms import jsonable
from duetime.plurals import counted
from duetime.times import format_time
from duetime.web import actions, plots, wording
from duetime.web.addresses import link


def render(template: str, data: dict[str, Any], program: str) -> str:
    """`program` begins each command that the page quotes."""
    return _templates(program).get_template(f"{template}.html").render(data)


def as_json(value: object) -> str:
    """In the forms that the command line's --json has."""
    return json.dumps(value, default=partial(jsonable, surface="page"))


def _shown(value: object) -> str:
    return json.dumps(value, default=jsonable, ensure_ascii=False)


@cache
def _templates(program: str) -> Environment:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(link=link, load_plot=plots.load_plot, timing_plot=plots.timing_plot)
    templates.filters.update(
        look_of=wording.look_of,
        retimed=wording.retimed,
        standing=wording.standing,
        zoned=wording.zoned,
        caption=wording.caption,
        counts_of=wording.counts_of,
        in_zone=wording.in_zone,
        tally=wording.tally,
        capped=wording.capped,
        gist=gist,
        iso=format_time,
        counted=counted,
        prose=partial(wording.prose, program=program),
        relative=wording.relative,
        seconds=wording.seconds,
        shown=_shown,
        took=wording.took,
        use_case_of=use_case_of,
    )
    templates.tests.update(retriable=actions.is_retriable, cancellable=actions.is_cancellable)
    templates.globals["program"] = program
    return templates
