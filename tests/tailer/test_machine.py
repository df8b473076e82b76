"""Random writes, rotations, truncations and crashes, against a model that only counts what was written."""

import asyncio
import os
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from tests.daemon import append
from tests.tailer.following import caught_up, following, rotate

names = st.sampled_from(["a.log", "b.log"])
lines = st.sampled_from(["FAULT x\n", "fine\n", "bar\r", "y" * 300 + " FAULT x\r\n", "fine\n" * 20_000])


class Logs(RuleBasedStateMachine):
    """Only what no reader could get is kept out: bytes destroyed unread, and a rotation of a file never seen."""

    def __init__(self):
        super().__init__()
        self.folder, self.runner = Path(tempfile.mkdtemp()), asyncio.Runner()
        self.logs, self.engine = self.folder / "logs", None
        self.written, self.unfinished, self.unread, self.writes = Counter(), {}, set(), 0

    @initialize(pattern=st.sampled_from(["*.log", "*"]), live=st.booleans())
    def begin(self, pattern, live):
        self.pattern, self.live = pattern, live
        for name in ("a.log", "b.log"):
            append(self.logs / name, "")
        self.read()

    async def _serve(self, ready, done):
        async with following(self.folder, self.pattern, live=self.live) as engine:
            ready.set_result(engine)
            await done.wait()

    @precondition(lambda self: self.engine is None)
    @rule()
    def start(self):
        loop = self.runner.get_loop()
        ready, self.done = loop.create_future(), asyncio.Event()
        self.serving = loop.create_task(self._serve(ready, self.done))
        self.engine = loop.run_until_complete(ready)

    @precondition(lambda self: self.engine)
    @rule(crash=st.booleans())
    def stop(self, crash):
        if crash:
            self.engine.recorder.commit = lambda: None
        self.done.set()
        self.runner.get_loop().run_until_complete(self.serving)
        self.engine = None

    @precondition(lambda self: self.engine)
    @rule(steps=st.integers(1, 30), save=st.booleans())
    def work_a_little(self, steps, save):
        async def work():
            await self.engine.tailer.find()
            for _ in range(steps):
                await asyncio.sleep(0)
            if save:
                await self.engine.tailer.save()
                self.engine.recorder.commit()

        self.runner.run(work())

    @rule()
    def read(self):
        if self.engine is None:
            self.start()
        for name in list(self.unfinished):
            self.write(name, "", 0)
        assert self.runner.run(caught_up(self.engine)) == +self.written
        assert self.engine.recorder.totals["lost_bytes"] == 0
        self.runner.run(self.engine.tailer.save())
        self.engine.recorder.commit()
        self.unread.clear()

    @rule(name=names, line=lines, held=st.integers(0, 6))
    def write(self, name, line, held):
        """The last `held` characters wait for the next write."""
        cut = max(0, len(line) - held)
        self._append(self.logs / name, self.unfinished.pop(name, "") + line[:cut])
        if line[cut:]:
            self.unfinished[name] = line[cut:]
        self.written[name] += "FAULT" in line
        self.unread.add(name)

    @rule(name=names)
    def rename(self, name):
        if not os.path.exists(self.logs / f"{name}.9"):
            self.write(name, "", 0)
            rotate(self.logs / name, "")
            self._append(self.logs / name, "")

    @rule(name=names, delete=st.booleans())
    def start_over(self, name, delete):
        if name in self.unread:
            self.read()
        if delete:
            (self.logs / name).unlink()
        (self.logs / name).write_text("")
        # Content is all that tells a file from the one before it.
        self._append(self.logs / name, f"run {self.writes}\n")
        self.unread.add(name)
        if delete:
            self.read()

    def _append(self, path, text):
        """A file system's clock ticks too slowly to put these writes in order."""
        append(path, text)
        self.writes += 1
        os.utime(path, (0, 2**32 + self.writes))

    def teardown(self):
        try:
            if hasattr(self, "pattern"):
                self.read()
        finally:
            if self.engine:
                self.stop(crash=False)
            self.runner.close()
            shutil.rmtree(self.folder)


TestLogs = Logs.TestCase
TestLogs.settings = settings(max_examples=40, stateful_step_count=25)
