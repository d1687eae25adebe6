#!/bin/bash
# Time to compile launches with preflight, over that with <<<>>>: the median of pairs that take turns.
# Usage: compile_time.sh [nvcc] [pairs]
set -euo pipefail

nvcc=${1:-nvcc}
pairs=${2:-5}
here=$(dirname "$0")
object=$(mktemp)
trap 'rm -f "$object"' EXIT

microseconds() {
  local start=${EPOCHREALTIME/[.,]/}
  "$nvcc" -arch=sm_90 -I "$here/../../include" "$@" -c -o "$object" >&2 || return
  echo $((${EPOCHREALTIME/[.,]/} - start))
}

# compare <pairs> <source> <flag>...
compare() {
  local count=$1 source=$2 pair plain ours
  shift 2
  for ((pair = 0; pair < count; ++pair)); do
    plain=$(microseconds "$here/$source" "$@" -DCHEVRONS)
    ours=$(microseconds "$here/$source" "$@")
    echo "$((1000 * ours / plain)) $plain"
  done | sort -n | awk -v row="$(((count + 1) / 2))" -v label="$source $*" \
    'NR == row { printf "%s: %.2f times <<<>>>, which took %.2f s\n", label, $1 / 1000, $2 / 1e6 }'
}

for standard in c++17 c++20; do
  for level in -O0 -O2 -O3; do
    compare "$pairs" one_launch.cu "-std=$standard" "$level"
  done
done
for variant in -DOWN_TRAITS -DEQUAL_TRAITS -DOWN_BLOCKS; do
  compare "$(((pairs + 1) / 2))" many_launches.cu -std=c++17 -O3 "$variant"
done
