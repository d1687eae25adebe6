#!/bin/bash
# guard_cost.sh GUARD_COST PREFLIGHT_RUN COMPUTE_SANITIZER
# Each kernel's time with guards and under compute-sanitizer, as a ratio to its plain time. It fails unless
# every launch is checked and every output has the plain run's bits.
set -euo pipefail
program=$1 preflight_run=$2 sanitizer=$3

plain=$("$program" 15)
guarded=$("$preflight_run" --require-checked -- "$program" 15)
sanitized=
[ ! -x "$sanitizer" ] || sanitized=$("$sanitizer" "$program" 1 | grep -v '^=')

paste <(echo "$plain") <(echo "$guarded") <(echo "$sanitized") | awk '
  BEGIN { printf "%-20s %10s %8s %18s\n", "", "plain, us", "guarded", "compute-sanitizer" }
  {
    printf "%-20s %10.1f %8.2f %18s%s\n", $1, $2, $5 / $2, $8 ? sprintf("%.0f", $8 / $2) : "-", $3 == $6 ? "" : "  differs"
    guarded += log($5 / $2); if ($8) sanitized += log($8 / $2); if ($3 != $6) differs = 1
  }
  END {
    printf "%-31s %8.3f %18s\n", "geometric mean", exp(guarded / NR), sanitized ? sprintf("%.0f", exp(sanitized / NR)) : "-"
    exit differs
  }'
