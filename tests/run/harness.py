"""Runs a program under preflight-run, whose path is in PREFLIGHT_RUN."""

import json
import os
import signal
import subprocess
import tempfile
import unittest
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SKIPPED = 77  # CTest's SKIP_RETURN_CODE


@dataclass
class Run:
    status: int
    out: str
    err: str
    report: Any  # None if none was written


def watch(
    *words: str | Path,
    options: tuple[str, ...] = (),
    env: dict[str, str] | None = None,
    given: str = "",
    interrupt_after: str = "",
) -> Run:
    """`interrupt_after` is a line of the program's output, at which Ctrl-C is sent."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.json")
        command = [
            os.environ["PREFLIGHT_RUN"],
            "--json",
            report,
            *options,
            "--",
            *words,
        ]
        with subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **(env or {})},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # noqa: PLW1509
        ) as process:
            try:
                if interrupt_after:
                    assert process.stdout and f"{interrupt_after}\n" in process.stdout
                    try:
                        process.wait(1)
                    except subprocess.TimeoutExpired:
                        process.send_signal(signal.SIGINT)
                out, err = process.communicate(given, timeout=240)
            finally:
                process.kill()
        stored = json.loads(report.read_bytes()) if report.exists() else None
        return Run(process.returncode, out, err, stored)


class Case(unittest.TestCase):
    def assert_clean(self, run: Run) -> None:
        self.assertEqual((run.status, run.report["findings"]), (0, []), run.err)
        self.assertGreater(run.report["launches"]["all"], 0, run.err)

    def assert_finds(self, run: Run, pattern: str) -> Any:
        """Gives the first finding, which must match and be printed once."""
        self.assertTrue(run.report and run.report["findings"], run.err)
        finding = run.report["findings"][0]
        self.assertRegex(finding["message"], f"(?s){pattern}")
        self.assertEqual(run.err.count(finding["message"].split("\n")[0]), 1, run.err)
        return finding
