// The report's figures, read from the compiler's output, against the runtime's on a real GPU.
#include <cuda_runtime_api.h>
#include <doctest/doctest.h>

#include "verify/command_line.hpp"
#include "verify/gpu/kernels.hpp"
#include "verify/report/report.hpp"

#if !defined(GATE_ARGUMENTS)
#define GATE_ARGUMENTS ""
#endif

namespace verify = preflight::detail::verify;

namespace {

void compare(const verify::report_entry& entry, const void* kernel, const cudaDeviceProp& device) {
  INFO(entry.kernel->name);
  cudaFuncAttributes real{};
  REQUIRE(cudaFuncGetAttributes(&real, kernel) == cudaSuccess);
  const preflight::detail::kernel_facts& facts = entry.build->facts;
  CHECK(facts.registers == real.numRegs);
  CHECK(facts.static_shared == static_cast<int>(real.sharedSizeBytes));
  CHECK(facts.local_bytes == static_cast<int>(real.localSizeBytes));
  CHECK(facts.max_threads == real.maxThreadsPerBlock);

  const int most = static_cast<int>(device.sharedMemPerBlockOptin - real.sharedSizeBytes);
  REQUIRE(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most) == cudaSuccess);
  REQUIRE(!entry.blocks.empty());
  for (const verify::block_occupancy& block : entry.blocks) {
    INFO(block.threads, " threads, ", block.extern_bytes, " B of extern shared memory");
    int blocks = -1;
    REQUIRE(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, block.threads,
                                                          block.extern_bytes) == cudaSuccess);
    CHECK(block.resident.blocks_per_sm == blocks);
  }
}

}  // namespace

TEST_CASE("the report equals the runtime") {
  cudaDeviceProp device{};
  REQUIRE(cudaGetDeviceProperties(&device, 0) == cudaSuccess);
  verify::object_files objects =
      verify::read_objects(verify::parse_command_line({"@" GATE_ARGUMENTS}).objects);
  verify::kernel_index index(objects);

  std::vector<const void*> kernels = whole::kernels();
  for (const void* const kernel : separable::kernels()) kernels.push_back(kernel);

  for (const long long extern_bytes : {0, 5000, 60000}) {
    const std::vector<verify::report_entry> entries = verify::make_entries(index, extern_bytes);
    for (const void* const kernel : kernels) {
      const char* symbol = nullptr;
      REQUIRE(cudaFuncGetName(&symbol, kernel) == cudaSuccess);
      const auto entry = std::find_if(entries.begin(), entries.end(), [&](const verify::report_entry& e) {
        return e.kernel->symbol == symbol && e.build->sm == device.major * 10 + device.minor;
      });
      REQUIRE_MESSAGE(entry != entries.end(), "the report lacks ", std::string(symbol), " for this GPU");
      compare(*entry, kernel, device);
    }
  }
}
