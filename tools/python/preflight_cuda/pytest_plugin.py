"""pytest --preflight: a test fails if it makes a launch that preflight-run finds wrong."""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
from collections.abc import Generator
from typing import Any

import pytest

from . import command, hooks


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("preflight").addoption(
        "--preflight",
        action="store_true",
        help="fail each test that makes a wrong CUDA launch",
    )


class _Findings:
    """Gives each phase of each test a number, under which the launcher keeps its findings."""

    def __init__(self) -> None:
        from . import library

        self._library = library
        self._numbers = itertools.count((os.getpid() << 32) + 1)
        self._start_next()

    def _start_next(self) -> None:
        self._number = next(self._numbers)
        self._library.set_test(self._number)
        os.environ["PREFLIGHT_RUN_TEST"] = str(self._number)

    def _take(self) -> str:
        text: bytes = self._library.take_findings(self._number)
        self._start_next()
        return "".join(
            line if line.startswith(" ") else f"preflight: {line}"
            for line in text.decode(errors="replace").splitlines(keepends=True)
        ).rstrip()

    # Before the report is made, so that xfail and other plugins see an ordinary failure.
    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> None:
        findings = self._take()
        if not findings:
            return
        if call.excinfo and not call.excinfo.errisinstance(pytest.skip.Exception):
            item.add_report_section(call.when, "preflight", findings)
            return
        try:
            pytest.fail(findings, pytrace=False)
        except pytest.fail.Exception:
            call.excinfo = pytest.ExceptionInfo.from_current()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        findings = self._take()
        if findings and not report.failed:
            report.outcome, report.longrepr = "failed", findings


def _start_again_watched(config: pytest.Config) -> None:
    """The driver reads its environment once, and the launcher must be the parent. Nothing has been collected yet."""
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    script = f"import sys; sys.path[:] = {sys.path!r}; import pytest; sys.exit(pytest.main())"
    arguments = [os.fspath(each) for each in config.invocation_params.args]
    command.become_launcher(
        [
            "--error-exitcode",
            "0",
            "--",
            sys.executable,
            *flags,
            "-c",
            script,
            *arguments,
        ]
    )


# A wrapper, to come before pytest captures the output.
@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config,
) -> Generator[None, Any, None]:
    if early_config.known_args_namespace.preflight:
        if not hooks.is_watched():
            _start_again_watched(early_config)
        hooks.install()
        early_config.pluginmanager.register(_Findings())
    yield
