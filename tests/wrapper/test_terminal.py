import fcntl
import os
import select
import subprocess
import sys
import termios
from pathlib import Path

import psutil
import pytest

from tests.support import LOGWATCH, eventually


class Terminal:
    def __init__(self):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (31, 97))
        self.options = dict.fromkeys(("stdin", "stdout", "stderr"), slave)
        self.options["preexec_fn"] = lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        self._unread = b""

    def type(self, keys):
        os.write(self.master, keys)

    def read_until(self, text):
        while text not in self._unread:
            assert select.select([self.master], [], [], 60)[0], f"no {text} in {self._unread}"
            self._unread += os.read(self.master, 4096)
        before, _, self._unread = self._unread.partition(text)
        return before


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    os.close(terminal.master)
    os.close(terminal.options["stdin"])


def test_the_command_sees_a_terminal_and_line_ends_are_translated_once(start, terminal):
    start("print(os.isatty(1), os.isatty(2), *os.get_terminal_size(2)); print('1%\\r2%\\nend')", **terminal.options)
    assert terminal.read_until(b"end") == b"True True 97 31\r\n1%\r2%\r\n"


def test_only_the_stream_that_is_a_terminal_becomes_one(run, terminal):
    result = run("print(os.isatty(1), os.isatty(2))", **terminal.options | {"stdout": subprocess.PIPE})
    assert result.stdout == b"False True\n"


def test_a_resize_reaches_the_command(start, terminal):
    script = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGWINCH])
        print('up')
        while signal.sigwait([signal.SIGWINCH]):
            print(*os.get_terminal_size(1))
    """
    start(script, **terminal.options)
    terminal.read_until(b"up\r\n")
    termios.tcsetwinsize(terminal.master, (50, 132))
    assert set(terminal.read_until(b"132 50").split()) <= {b"97", b"31"}


def test_ctrl_c_arrives_once_and_ends_the_retries(start, terminal):
    script = """
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGUSR1])
        print('up')
        while (number := signal.sigwait([signal.SIGINT, signal.SIGUSR1])) == signal.SIGINT:
            print('interrupted')
        sys.exit(9)
    """
    process = start(script, **terminal.options)
    terminal.read_until(b"up")
    terminal.type(b"\x03")
    terminal.read_until(b"interrupted")
    process.send_signal(10)
    assert b"interrupted" not in terminal.read_until(b"not retrying: received SIGINT")
    assert process.wait() == 9


def test_a_debugger_can_be_used(start, terminal):
    process = start("answer = 6 * 7; breakpoint(); pass", **terminal.options)
    terminal.read_until(b"(Pdb) ")
    terminal.type(b"p answer\n")
    terminal.read_until(b"42")
    terminal.type(b"c\n")
    assert process.wait() == 0


def test_ctrl_z_and_fg_work_in_a_shell(terminal):
    Path("job.py").write_text("import os; print('pid', os.getpid(), 'up'); print(input().upper())")
    with subprocess.Popen(
        ["bash", "--norc", "+o", "history", "-i"], start_new_session=True, **terminal.options
    ) as shell:
        try:
            terminal.type(f"'{LOGWATCH}' exec -- '{sys.executable}' job.py\n".encode())
            job = psutil.Process(int(terminal.read_until(b" up\r\n").split()[-1]))
            terminal.type(b"\x1a")
            eventually(lambda: job.status() == psutil.STATUS_STOPPED)
            terminal.read_until(b"Stopped")
            terminal.read_until(b"job.py")
            terminal.type(b"fg; exit\n")
            terminal.read_until(b"job.py")
            terminal.type(b"back\n")
            terminal.read_until(b"BACK")
            assert shell.wait() == 0
        finally:
            shell.kill()
