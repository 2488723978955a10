"""The row that real work writes."""

from benchmarks.work.probe import Probe


class Invoices(Probe):
    def __init__(self, db: str) -> None:
        super().__init__(db)
        self.run("CREATE TABLE invoices (tenant INTEGER PRIMARY KEY, cents INTEGER)")
        self.mark = "%s" if self.is_postgres else "?"
        self.insert = f"INSERT INTO invoices VALUES ({self.mark}, 1000)"
