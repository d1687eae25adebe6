#!/bin/bash
# Time to compile one launch with preflight, over that with <<<>>>: the median of pairs that take turns.
# Usage: compile_time.sh [nvcc] [pairs]
set -euo pipefail

nvcc=${1:-nvcc}
pairs=${2:-7}
here=$(dirname "$0")
object=$(mktemp)
trap 'rm -f "$object"' EXIT

microseconds() {
  local start=${EPOCHREALTIME/[.,]/}
  "$nvcc" -arch=sm_90 -I "$here/../../include" "$@" -c "$here/one_launch.cu" -o "$object" >&2 || return
  echo $((${EPOCHREALTIME/[.,]/} - start))
}

for standard in c++17 c++20; do
  for level in -O0 -O3; do
    for ((pair = 0; pair < pairs; ++pair)); do
      plain=$(microseconds "-std=$standard" "$level" -DCHEVRONS)
      checked=$(microseconds "-std=$standard" "$level")
      echo "$((1000 * checked / plain)) $plain"
    done | sort -n | awk -v row="$(((pairs + 1) / 2))" -v flags="$standard $level" \
      'NR == row { printf "%s: %.2f times <<<>>>, which took %.2f s\n", flags, $1 / 1000, $2 / 1e6 }'
  done
done
