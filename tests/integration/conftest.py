import pytest


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Everything that these tests need has been installed, so a skip hides a fault."""
    report = yield
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"skipped: {report.longrepr}"
    return report
