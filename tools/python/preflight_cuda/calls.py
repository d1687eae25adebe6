"""Wraps a framework's functions, so that the library knows which call from Python each launch belongs to."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from . import frames, library

# How a call's values become its kernel's arguments: `pairing` in tools/run/inject/python/call.hpp.
LISTED, PACKED, ORDERED, UNORDERED = "lpou"

Function = Callable[..., Any]


class Call(NamedTuple):
    pairing: str
    values: Sequence[str]
    kernel: bytes = b""  # from sources.kernel_record
    is_frameworks_own: bool = False
    line: tuple[str, int] | None = None  # else the stack tells it


def give_up_on(framework: str) -> None:
    """From now on, a launch of the user's that no hook describes counts as not checked."""
    version = (
        vars(sys.modules[framework]).get("__version__", "")
        if framework in sys.modules
        else ""
    )
    library.set_unknown_framework(os.fsencode(f"{framework} {version}".strip()))


def announce(call: Call) -> None:
    """Describes this thread's launches, until the wrapped function returns."""
    file, line = call.line or frames.user_line()
    head = f"{file}\0{line}\0{call.pairing}\0{call.is_frameworks_own:d}\0{len(call.values)}\0"
    text = os.fsencode(head + "".join(call.values))
    library.set_call(text, len(text), call.kernel, len(call.kernel))


def described(
    framework: str, function: Function, describe: Callable[..., Call | None]
) -> Function:
    """`describe` takes the function's arguments, and gives None for a call that needs no description."""

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        is_understood = True
        try:
            try:
                call = describe(*arguments, **keywords)
                if call:
                    announce(call)
            except Exception:  # noqa: BLE001 (the function raises its own, if the arguments are to blame)
                is_understood = False
            result = function(*arguments, **keywords)
        finally:
            library.set_call(b"", 0, b"", 0)
        if not is_understood:
            give_up_on(framework)
        return result

    return wrapper


def describe_calls(
    framework: str, owner: Any, name: str, describe: Callable[..., Call | None]
) -> None:
    setattr(owner, name, described(framework, getattr(owner, name), describe))


def after_calls(framework: str, owner: Any, name: str, observe: Function) -> None:
    """`observe` takes the function's result, and then its arguments."""
    function = getattr(owner, name)

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        try:
            observe(result, *arguments, **keywords)
        except Exception:  # noqa: BLE001 (another version may differ in any way)
            give_up_on(framework)
        return result

    setattr(owner, name, wrapper)


def change_arguments(
    framework: str, owner: Any, name: str, change: Callable[[dict[str, Any]], None]
) -> None:
    """`change` edits the function's arguments, by their names."""
    function = getattr(owner, name)
    signature = inspect.signature(function)

    @functools.wraps(function)
    def wrapper(*arguments: Any, **keywords: Any) -> Any:
        try:
            bound = signature.bind(*arguments, **keywords)
            bound.apply_defaults()
            change(bound.arguments)
            arguments, keywords = bound.args, bound.kwargs
        except Exception:  # noqa: BLE001 (another version may differ in any way)
            give_up_on(framework)
        return function(*arguments, **keywords)

    setattr(owner, name, wrapper)
