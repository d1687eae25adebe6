#include <malloc.h>
#include <support/gpu.hpp>

#include <cstddef>

namespace {

__global__ void tick(unsigned* count) { ++*count; }

std::size_t heap_in_use() {
  pf::synchronize();
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

TEST_CASE("ten million launches leak no memory") {
  const device_array<unsigned> count;
  const owned_stream stream;
  const auto run = [&](int launches) {
    for (int i = 0; i < launches; ++i) {
      const pf::kernel_ref<void(unsigned*)> kernel{tick};
      // A refusal allocates its message, and must free it.
      if (i % 100 == 0) REQUIRE(!kernel.configure(pf::grid(0), pf::block(1)));
      kernel.configure(pf::grid(1), pf::block(1), stream)(count.get());
    }
  };
  run(100000);
  const std::size_t before = heap_in_use();
  run(9900000);
  CHECK(heap_in_use() < before + 1000000);
  CHECK(count.first() == 10000000);
}

}  // namespace
