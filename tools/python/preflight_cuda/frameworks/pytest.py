"""Gives pytest the plugin where pip has not installed it."""

from __future__ import annotations

from typing import Any

from .. import calls


def add_plugin(config: Any) -> None:
    def load(_: None, manager: Any) -> None:
        manager.import_plugin("preflight_cuda.pytest_plugin")

    calls.after_calls("pytest", config.PytestPluginManager, "consider_env", load)
