import pytest

from duetime import Target


def test_an_estimate_is_exact_for_few_targets_and_close_for_many(app):
    app.tenants.add_many(Target(str(n), "UTC" if n >= 50 else "Asia/Tokyo") for n in range(10_050))
    with app._context.store.read() as tx:
        assert tx.targets.zones("tenant") == ["Asia/Tokyo", "UTC"]
        assert tx.targets.estimate("tenant", "Asia/Tokyo") == 50
        assert tx.targets.estimate("tenant", "UTC") == pytest.approx(10_000, rel=0.06)
