"""The functions of libpreflight_run.so, which tools/run/inject/python/interpreter.cpp defines."""

from __future__ import annotations

import ctypes
from ctypes import c_bool, c_char_p, c_int, c_size_t, c_uint64, c_ulong, c_void_p
from typing import Any

from .hooks import LIBRARY_PATH

LineFinder = ctypes.CFUNCTYPE(c_int, c_ulong, c_void_p, c_size_t)

_quick = ctypes.PyDLL(LIBRARY_PATH)  # its calls keep the interpreter's lock
_waiting = ctypes.CDLL(LIBRARY_PATH)


def _function(library: ctypes.CDLL, name: str, result: Any, *parameters: Any) -> Any:
    function = library[f"preflight_run_{name}"]
    function.restype = result
    function.argtypes = parameters
    return function


set_call = _function(_quick, "set_call", None, c_char_p, c_size_t, c_char_p, c_size_t)
add_block = _function(_quick, "add_block", None, c_uint64, c_uint64)
remove_block = _function(_quick, "remove_block", None, c_uint64)
set_line_finder = _function(_quick, "set_line_finder", None, c_void_p)
set_unknown_framework = _function(_quick, "set_unknown_framework", None, c_char_p)
shares_cupti = _function(_quick, "shares_cupti", c_bool)
set_test = _function(_quick, "set_test", None, c_uint64)
print_note = _function(_waiting, "print", None, c_char_p)
take_findings = _function(_waiting, "take_findings", c_char_p, c_uint64)
