"""`logwatch exec`: runs and retries a command under the policies, with no daemon.

    command ─▶ relay ─▶ our stdout and stderr
                 └────▶ watcher (matching) ─▶ supervisor (signals, verdicts, retries)

The three are processes, so that a watcher that hangs or crashes holds nothing up, and the command keeps its output
even if the supervisor is killed. All stay in the caller's process group, where job control and schedulers expect them.
"""
