// Configures a kernel that keeps a table in shared memory, and falls back to a slower one if that is refused.
#include "example.hpp"

__global__ void look_up_staged(const int* table, int* values, pf::shared_span<int> staged) {
  for (unsigned i = threadIdx.x; i < staged.size(); i += blockDim.x) staged[i] = table[i];
  __syncthreads();
  values[threadIdx.x] = staged[values[threadIdx.x]];
}

__global__ void look_up_direct(const int* table, int* values) {
  values[threadIdx.x] = table[values[threadIdx.x]];
}

void look_up(const int* table, int table_size, int* values) {
  const auto staged =
      pf::kernel<look_up_staged>{}.configure(pf::grid(1), pf::block<256>(), pf::shared<int>(table_size));
  if (staged.status().code() != pf::errc::shared_memory) return staged(table, values);

  std::printf("Falling back. %s\n", staged.status().message());
  pf::kernel<look_up_direct>{}.configure(pf::grid(1), pf::block<256>())(table, values);
}

int main() try {
  int* values = filled(256, 0);
  const int* small = filled(1000, 5);
  const int* large = filled(100000, 7);
  look_up(small, 1000, values);
  look_up(large, 100000, values);
  pf::synchronize();
  return expect(values[255], 7);
} catch (const pf::error& error) {
  return report(error);
}
