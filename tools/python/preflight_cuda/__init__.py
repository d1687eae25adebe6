"""Tells preflight-run what only Python knows of a launch: its arrays, their types and its line.

Nothing here is for programs to import. pytest would warn that this package was imported before it started, but for
this word: PYTEST_DONT_REWRITE
"""
