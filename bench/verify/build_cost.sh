#!/bin/bash
# Measures what preflight_verify adds to a clean build, in CPU time, against the same target without it.
# Usage: build_cost.sh [KERNELS [FILES [ROUNDS]]]
set -euo pipefail

kernels=${1:-200} files=${2:-10} rounds=${3:-3}
for count in "$kernels" "$files" "$rounds"; do
  [[ $count =~ ^[1-9][0-9]*$ ]] || { echo "Usage: $0 [KERNELS [FILES [ROUNDS]]], each at least 1" >&2; exit 2; }
done
preflight=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Small kernels, each with a descriptor and a launch: the less there is to compile, the larger the gate's share.
for ((k = 0; k < kernels; ++k)); do
  source=$work/file_$((k % files)).cu
  [[ -f $source ]] || printf '#include <preflight/preflight.cuh>\nnamespace pf = preflight;\n' > "$source"
  cat >> "$source" << EOF
__global__ void __launch_bounds__(256) sum_$k(const float* in, float* out, int n) {
  extern __shared__ float partial[];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  partial[threadIdx.x] = i < n ? in[i] * $k : 0;
  for (unsigned step = blockDim.x / 2; step > 0; step /= 2) {
    __syncthreads();
    if (threadIdx.x < step) partial[threadIdx.x] += partial[threadIdx.x + step];
  }
  if (threadIdx.x == 0) atomicAdd(out, partial[0]);
}
constexpr pf::kernel<sum_$k, pf::max_threads<256>, pf::extern_shared<float>> sum_${k}_kernel{};
void launch_$k(const float* in, float* out, int n) {
  sum_${k}_kernel.configure(pf::cover(n), pf::block<256>(), pf::shared<float>(256))(in, out, n);
}
EOF
done
cat > "$work/CMakeLists.txt" << 'EOF'
cmake_minimum_required(VERSION 3.25)
project(build_cost LANGUAGES CXX CUDA)
add_subdirectory("${PREFLIGHT}" preflight)
file(GLOB sources *.cu)
foreach(target plain verified)
  add_library(${target} STATIC ${sources})
  target_link_libraries(${target} PRIVATE preflight::preflight)
endforeach()
preflight_verify(verified)
EOF
cmake -S "$work" -B "$work/build" "-DPREFLIGHT=$preflight" -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_CUDA_ARCHITECTURES=90 > /dev/null

cpu_seconds() {
  local TIMEFORMAT='%U %S'
  { time "$@" > "$work/log" 2>&1; } 2> "$work/time" || { cat "$work/log" >&2; exit 1; }
  awk '{ print $1 + $2 }' "$work/time"
}
build() { cpu_seconds cmake --build "$work/build" --target "$1"; }
median() { sort -g | awk '{ v[NR] = $1 } END { print (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'; }

program=$(build preflight-verify)
for ((round = 0; round < rounds; ++round)); do
  touch "$work"/*.cu
  build plain >> "$work/plain"
  build verified >> "$work/verified"
  grep -q "descriptors: $kernels verified" "$work/log" || { cat "$work/log" >&2; exit 1; }
done
gate=$(cpu_seconds "$work/build/preflight-gate/preflight-verify" "@$work/build/preflight-gate/verified.args")

echo "$kernels kernels in $files files, CPU seconds, median of $rounds"
awk -v plain="$(median < "$work/plain")" -v verified="$(median < "$work/verified")" -v gate="$gate" \
  -v program="$program" 'BEGIN {
  printf "  without the gate            %8.2f\n", plain
  printf "  with the gate               %8.2f  ratio %.3f\n", verified, verified / plain
  printf "    of which the check        %8.2f  share %.3f\n", gate, gate / plain
  printf "  the program, once per tree  %8.2f  share %.3f\n", program, program / plain
}'
