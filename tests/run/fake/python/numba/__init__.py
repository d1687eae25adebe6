"""Stands in for Numba."""

import sys

# An installed numba-cuda would redirect numba.cuda to itself.
sys.meta_path[:] = [
    each for each in sys.meta_path if type(each).__name__ != "NumbaCudaFinder"
]
