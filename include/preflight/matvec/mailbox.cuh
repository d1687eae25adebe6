// Passes one sum from a block to another in the same launch. The value is its own flag, which saves the
// fence and the counter: each is a round trip to L2 at the very end of a kernel.
#pragma once

#include <preflight/support/version.hpp>

#include <cuda_runtime.h>

#include <cstring>
#include <type_traits>

namespace preflight::detail::linalg {
inline namespace PREFLIGHT_RELEASE {

/// How many partial sums a thread fetches before it waits for any.
inline constexpr int sums_at_once = 8;

/// Holds the complement of a sum's bits, or zero when it is empty, as it is between launches.
template <class Sum>
using mailbox = std::conditional_t<sizeof(Sum) == sizeof(unsigned), unsigned, unsigned long long>;

template <class Sum>
__device__ void post(volatile mailbox<Sum>* box, Sum sum) {
  mailbox<Sum> bits = 0;
  memcpy(&bits, &sum, sizeof(sum));
  // The one value that would look empty is a NaN, and so is its neighbour.
  *box = ~bits == 0 ? 1 : ~bits;
}

/// Waits for boxes `first`, `first + step`, ... below `end`, empties them, and adds them up in that order.
template <class Sum>
__device__ Sum collect(volatile mailbox<Sum>* boxes, int first, int step, int end) {
  // Tens of seconds. Only two launches that race for one workspace wait so long, and they would for ever.
  constexpr int most_polls = 1 << 27;
  Sum total = 0;
#pragma unroll 1
  for (; first < end; first += sums_at_once * step) {
    mailbox<Sum> held[sums_at_once];
    bool complete = false;
#pragma unroll 1
    for (int polls = 0; !complete; ++polls) {
      if (polls == most_polls) __trap();
#pragma unroll
      for (int i = 0; i < sums_at_once; ++i) {
        held[i] = first + i * step < end ? boxes[first + i * step] : ~mailbox<Sum>{0};
      }
      complete = true;
#pragma unroll
      for (int i = 0; i < sums_at_once; ++i) complete &= held[i] != 0;
    }
#pragma unroll
    for (int i = 0; i < sums_at_once; ++i) {
      if (first + i * step < end) boxes[first + i * step] = 0;
      const mailbox<Sum> bits = ~held[i];
      Sum sum = 0;
      memcpy(&sum, &bits, sizeof(sum));
      total += sum;
    }
  }
  return total;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::linalg
