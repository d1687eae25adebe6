"""Runs a program under preflight-run, whose path is in PREFLIGHT_RUN."""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import unittest
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

SKIPPED = 77  # CTest's SKIP_RETURN_CODE


@functools.cache
def capability() -> int:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    try:
        return int(
            subprocess.check_output(query, text=True).split()[0].replace(".", "")
        )
    except (OSError, subprocess.CalledProcessError, IndexError, ValueError):
        return 0


def needs(*modules: str) -> None:
    for module in modules:
        if importlib.util.find_spec(module) is None:
            print(f"skipped: {module} is not installed")
            sys.exit(SKIPPED)


@contextlib.contextmanager
def moved_prefix() -> Iterator[None]:
    """Installs BUILD_DIR by CMAKE, moves it, and has `watch` use that copy."""
    with tempfile.TemporaryDirectory() as folder:
        install = [os.environ["CMAKE"], "--install", os.environ["BUILD_DIR"]]
        subprocess.run(
            [*install, "--prefix", f"{folder}/a"], check=True, stdout=subprocess.DEVNULL
        )
        os.rename(f"{folder}/a", f"{folder}/my prefix")
        with mock.patch.dict(
            os.environ, PREFLIGHT_RUN=f"{folder}/my prefix/bin/preflight-run"
        ):
            yield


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

    def assert_as_marked(self, run: Run, program: Path) -> None:
        """A line "# finding: PATTERN" or "# remark: PATTERN" of the program marks the call below it, and all
        other calls must pass. "# finding 2:" expects two launches. <name> stands for the line that ends in
        "line: name"."""
        self.assertTrue(
            run.report and run.out, run.err
        )  # each program prints at its end
        lines = dict(enumerate(program.read_text().splitlines(), 1))
        named = {
            f"<{match[1]}>": f"{program.name}:{number}\\b"
            for number, line in lines.items()
            if (match := re.search(r"line: (\w+)$", line))
        }
        for kind in ("finding", "remark"):
            marked = {
                f"{program.name}:{number + 1}": match
                for number, line in lines.items()
                if (match := re.fullmatch(f" *# {kind} ?([0-9]*): (.*)", line))
            }
            found = run.report[f"{kind}s"]
            self.assertCountEqual([each["site"] for each in found], marked, run.err)
            for each in found:
                count, pattern = marked[each["site"]].groups()
                for name, line in named.items():
                    pattern = pattern.replace(name, line)
                with self.subTest(each["site"]):
                    self.assertRegex(each["message"], pattern)
                    self.assertEqual(each["count"], int(count or each["count"]))

    def assert_all_checked(self, run: Run) -> None:
        """Each access of the program's own kernels was proved, guarded or violated."""
        own = [each for each in run.report["kernels"] if each["is_own"]]
        self.assertTrue(own, run.err)
        for each in own:
            launches = each["launches"]
            self.assertEqual(
                launches["judged"], launches["all"] - launches["refused"], run.err
            )
