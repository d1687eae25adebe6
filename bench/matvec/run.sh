#!/bin/sh
# Builds and runs the matrix-vector benchmarks, and redraws docs/matvec.svg.
set -e
cd "$(dirname "$0")/../.."
cmake --preset default
cmake --build --preset default --target run_matvec_suite
