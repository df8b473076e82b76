import pytest

from logwatch.ledger.local import LocalLedger
from tests.ledger.store_suite import TestStore  # noqa: F401
from tests.support import logwatch


@pytest.fixture
def store(tmp_path):
    return LocalLedger(str(tmp_path))


def test_a_damaged_ledger_is_named_and_left_as_it_is(tmp_path):
    (tmp_path / "ledger.db").write_text("not a database" * 100)
    result = logwatch("status", "--state", tmp_path)
    assert result.returncode == 1 and "ledger.db: file is not a database" in result.stderr
    assert (tmp_path / "ledger.db").read_text() == "not a database" * 100
