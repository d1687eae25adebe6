"""The command preflight-run, as pip installs it."""

from __future__ import annotations

import os
import signal
import sys
from typing import NoReturn


def become_launcher(arguments: list[str]) -> NoReturn:
    """Replaces this process with the program that lies in the package."""
    launcher = os.path.join(os.path.dirname(__file__), "preflight-run")
    # Python ignores these, and the watched program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    sys.stdout.flush()
    sys.stderr.flush()
    os.execv(launcher, [launcher, *arguments])


def main() -> NoReturn:
    become_launcher(sys.argv[1:])
