"""The search box's results, and a tenant."""

from duetime.operations.context import AppContext
from duetime.operations.queries import search as searching
from duetime.operations.queries.tenant_view import tenant_view
from duetime.store.transaction import Transaction
from duetime.web.pages.reading import Data, reading
from duetime.web.parameters import Parameters


def search(context: AppContext, given: Parameters) -> Data:
    text, page = (given.text("q") or "").strip(), given.number("page") or 1

    def read(tx: Transaction | None, _: int) -> Data:
        found = searching.search(context, tx, text, page) if text else searching.Found()
        return {"q": text, "found": found}

    return reading(context, read)


def tenant(context: AppContext, given: Parameters) -> Data:
    id, page = given.required("id"), given.number("page") or 1
    return reading(context, lambda tx, _: {"target": tenant_view(context, tx, id, page)})
