"""Which GPU a line of the kernel log is about."""

import re
from contextlib import suppress
from pathlib import Path

DRIVER = "/proc/driver/nvidia/gpus"
_ADDRESS = re.compile(r"NVRM: .*?\b([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})\b", re.IGNORECASE)
_MINOR = re.compile(rb"^Device Minor:\s*(\d+)", re.MULTILINE)


class Gpus:
    def __init__(self, driver: str = DRIVER) -> None:
        self._driver = Path(driver)
        self._devices: dict[str, str] = {}
        # A GPU that has fallen off the bus may be gone from the driver's list by the time that it is asked for.
        self._look()

    def device_in(self, line: str) -> str | None:
        """Such as `/dev/nvidia3`."""
        if (found := _ADDRESS.search(line)) is None:
            return None
        if (address := found[1].lower()) not in self._devices:
            self._look()
        return self._devices.get(address)

    def _look(self) -> None:
        for folder in self._driver.glob("*"):
            address = folder.name.partition(".")[0].lower()
            with suppress(OSError):
                if address not in self._devices and (minor := _MINOR.search((folder / "information").read_bytes())):
                    self._devices[address] = f"/dev/nvidia{int(minor[1])}"
