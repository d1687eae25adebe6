#!/bin/sh
# Builds and runs the matrix-vector benchmarks, and redraws docs/matvec.svg.
# With --peers, Triton and torch.compile are timed too, from the python3 on the PATH.
set -e
case "$*" in
  "") target=run_matvec_suite ;;
  --peers) target=run_matvec_suite_with_peers ;;
  *) echo "usage: $0 [--peers]" >&2 && exit 2 ;;
esac
cd "$(dirname "$0")/../.."
cmake --preset default
cmake --build --preset default --target "$target"
