import pytest

from logwatch.ledger.local import LocalLedger
from tests.quarantine.suite import TestQuarantine  # noqa: F401


@pytest.fixture
def store(tmp_path):
    return LocalLedger(str(tmp_path))
