#include "matvec/support/cold_race.hpp"

#include <algorithm>
#include <memory>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

constexpr std::size_t pool_bytes = std::size_t{4} << 30;
constexpr std::size_t piece_alignment = 512;
constexpr int rounds = 7;

using graph = std::unique_ptr<CUgraphExec_st, decltype(&cudaGraphExecDestroy)>;
using event = std::unique_ptr<CUevent_st, decltype(&cudaEventDestroy)>;

event make_event() {
  cudaEvent_t made = nullptr;
  check(cudaEventCreate(&made), "cudaEventCreate");
  return {made, cudaEventDestroy};
}

graph capture(const cold_job& job, std::size_t pieces, std::size_t step) {
  job(cold_pool().data());  // a library may set itself up on its first call, which a capture forbids
  cudaGraph_t captured = nullptr;
  check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal), "cudaStreamBeginCapture");
  try {
    for (std::size_t i = 0; i < pieces; ++i) job(cold_pool().data() + i * step);
  } catch (...) {
    if (cudaStreamEndCapture(stream(), &captured) == cudaSuccess) cudaGraphDestroy(captured);
    throw;
  }
  check(cudaStreamEndCapture(stream(), &captured), "cudaStreamEndCapture");
  cudaGraphExec_t ready = nullptr;
  const cudaError_t result = cudaGraphInstantiate(&ready, captured, 0);
  cudaGraphDestroy(captured);
  check(result, "cudaGraphInstantiate");
  return {ready, cudaGraphExecDestroy};
}

double time_replay(const graph& calls) {
  const event start = make_event();
  const event stop = make_event();
  // An untimed replay keeps the GPU busy while the host submits the timed one.
  check(cudaGraphLaunch(calls.get(), stream()), "cudaGraphLaunch");
  check(cudaEventRecord(start.get(), stream()), "cudaEventRecord");
  check(cudaGraphLaunch(calls.get(), stream()), "cudaGraphLaunch");
  check(cudaEventRecord(stop.get(), stream()), "cudaEventRecord");
  check(cudaEventSynchronize(stop.get()), "a timed kernel");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), stop.get()), "cudaEventElapsedTime");
  return milliseconds * 1e-3;
}

}  // namespace

const device_array<std::byte>& cold_pool() {
  static const device_array<std::byte> pool([] {
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "cudaMemGetInfo");
    return std::min(pool_bytes, free / 2);
  }());
  return pool;
}

void require_room(std::size_t bytes) {
  if (bytes <= cold_pool().size()) return;
  throw std::runtime_error("needs " + std::to_string(bytes >> 20) + " MiB, and this GPU can spare " +
                           std::to_string(cold_pool().size() >> 20));
}

std::vector<double> cold_race(std::size_t piece_bytes, const std::vector<cold_job>& jobs,
                              std::size_t most_calls) {
  require_room(piece_bytes);
  const std::size_t step = (piece_bytes + piece_alignment - 1) / piece_alignment * piece_alignment;
  const std::size_t pieces = std::min((cold_pool().size() - piece_bytes) / step + 1, most_calls);

  std::vector<graph> graphs;
  graphs.reserve(jobs.size());
  for (const cold_job& job : jobs) graphs.push_back(capture(job, pieces, step));

  std::vector<std::vector<double>> samples(jobs.size());
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t j = 0; j < jobs.size(); ++j) samples[j].push_back(time_replay(graphs[j]));
  }

  std::vector<double> seconds;
  for (std::vector<double>& times : samples) {
    std::sort(times.begin(), times.end());
    seconds.push_back(times[rounds / 2] / static_cast<double>(pieces));
  }
  return seconds;
}

}  // namespace bench
