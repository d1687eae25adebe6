#!/bin/bash
# run_cost.sh WATCHED_COST PREFLIGHT_RUN COMPUTE_SANITIZER [memory]
# What watching costs, as a ratio to the plain program. Each time is the median of three runs, taken in turn.
set -euo pipefail
program=$1 preflight_run=$2 sanitizer=$3

figure() { "$@" 2> /dev/null | grep -E '^[0-9.]+$'; }
median() { printf '%s\n' "$@" | sort -g | sed -n 2p; }
ratio() { awk -v time="$1" -v plain="$2" 'BEGIN { printf "%.2f", time / plain }'; }

"$program" > /dev/null
printf '%-12s %10s %14s %18s\n' '' 'plain, us' preflight-run compute-sanitizer
for mode in repeated guarded counted two_streams kernel; do
  plain=() watched=()
  for _ in 1 2 3; do
    plain+=("$(figure "$program" "$mode")")
    watched+=("$(figure "$preflight_run"  -- "$program" "$mode")")
  done
  base=$(median "${plain[@]}")
  sanitized=-
  [ ! -x "$sanitizer" ] || sanitized=$(ratio "$(figure "$sanitizer" "$program" "$mode")" "$base")
  printf '%-12s %10s %14s %18s\n' "$mode" "$base" "$(ratio "$(median "${watched[@]}")" "$base")" "$sanitized"
done

if [ "${4-}" = memory ]; then
  echo 'Resident MiB under preflight-run, after one million launches and after ten million:'
  figure "$preflight_run"  -- "$program" memory
fi
