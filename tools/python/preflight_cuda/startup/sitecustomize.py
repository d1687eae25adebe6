"""Starts the package in each interpreter that has this folder in its PYTHONPATH, and then steps aside.

The library runs it again when CUDA starts. Any Python may run this, so it has no syntax that an old one lacks.
"""

import os
import sys

folder = os.path.dirname(os.path.abspath(__file__))
try:
    if sys.version_info >= (3, 9):  # noqa: UP036
        import importlib.util

        # By its path: it need not be installed, and must be the one that belongs to the library.
        spec = importlib.util.spec_from_file_location(
            "preflight_cuda", os.path.join(os.path.dirname(folder), "__init__.py")
        )
        if spec and spec.loader and spec.name not in sys.modules:
            sys.modules[spec.name] = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(sys.modules[spec.name])
        importlib.import_module("preflight_cuda.hooks").install()
        if __name__ != "sitecustomize" and importlib.util.find_spec("_ctypes"):
            importlib.import_module("preflight_cuda.frames")
finally:
    if __name__ == "sitecustomize":
        sys.path[:] = [each for each in sys.path if os.path.abspath(each) != folder]
        this_module = sys.modules.pop(__name__)
        # If the user has none, site passes over the error as it would have.
        __import__(__name__)
