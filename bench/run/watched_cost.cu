// One figure for run_cost.sh, from a program that knows nothing of preflight.
//   repeated, counted, two_streams   microseconds for a launch of a kernel that does next to nothing
//   guarded                          the same for one that needs a guard
//   kernel                           microseconds for one that scales 256 MiB
//   memory                           resident MiB after one million launches, and after ten million
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <string_view>
#include <vector>

__global__ void scale(const float* x, float* y, float factor, int count) {
  const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (i < count) y[i] = factor * x[i];
}

__global__ void gather(const float* x, const int* places, float* y) {
  y[threadIdx.x] = x[places[threadIdx.x]];
}

namespace {

// The median of the rounds. Each is timed to its end on the GPU, so a queue cannot hide a cost.
template <class Launch>
double microseconds(int launches, Launch launch) {
  std::vector<double> rounds;
  for (int round = 0; round < 8; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < launches; ++i) launch(i);
    cudaDeviceSynchronize();
    const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
    if (round > 0) rounds.push_back(time.count() / launches);
  }
  std::sort(rounds.begin(), rounds.end());
  return rounds[rounds.size() / 2];
}

double resident_mebibytes() {
  double all = 0;
  double resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  constexpr int count = 32 << 20;
  float* x = nullptr;
  float* y = nullptr;
  cudaStream_t streams[2] = {};
  cudaMalloc(&x, count * sizeof(float));
  cudaMalloc(&y, count * sizeof(float));
  cudaMemset(x, 0, count * sizeof(float));
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);

  if (mode == "repeated")
    std::printf("%.3f\n", microseconds(5000, [&](int) { scale<<<1, 32>>>(x, y, 2, 32); }));
  if (mode == "guarded")
    std::printf("%.3f\n",
                microseconds(5000, [&](int) { gather<<<1, 32>>>(x, reinterpret_cast<const int*>(x), y); }));
  if (mode == "counted")
    std::printf("%.3f\n", microseconds(5000, [&](int i) {
                  scale<<<1, 32>>>(x + i % 64, y, static_cast<float>(i), 32);
                }));
  if (mode == "two_streams")
    std::printf("%.3f\n", microseconds(5000, [&](int i) {
                  scale<<<1, 32, 0, streams[i % 2]>>>(x, y + i % 2 * 32, 2, 32);
                }));
  if (mode == "kernel")
    std::printf("%.3f\n", microseconds(20, [&](int) { scale<<<count / 256, 256>>>(x, y, 2, count); }));
  for (int i = 1; mode == "memory" && i <= 10000000; ++i) {
    scale<<<1 + i % 100, 32>>>(x + i, y, static_cast<float>(i), 1 + i % 50);
    if (i == 1000000 || i == 10000000) std::printf("%.1f\n", resident_mebibytes());
  }
  const cudaError_t error = cudaDeviceSynchronize();
  if (error != cudaSuccess) static_cast<void>(std::fprintf(stderr, "%s\n", cudaGetErrorString(error)));
  return error == cudaSuccess ? 0 : 1;
}
