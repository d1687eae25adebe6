// Suggests a fix in an error message: the largest block or shared size that would work.
#pragma once

#include <preflight/check/resolve.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// The largest thread count that the kernel and any per-thread shared memory allow.
PREFLIGHT_COLD inline int max_feasible_threads(const resolve_inputs& c) {
  const description& d = c.described;
  if (d.sizing != shared_sizing::per_thread) return c.kernel.max_threads;
  const long long fit =
      (c.device.shared_per_block - c.kernel.static_shared) / d.arrays[0].element_bytes / d.sizing_count;
  return fit < c.kernel.max_threads ? static_cast<int>(fit) : c.kernel.max_threads;
}

// Suggests a size for the largest shared array, with the others unchanged.
PREFLIGHT_COLD inline void add_shared_advice(text& out, const resolve_inputs& c, int threads) {
  const description& d = c.described;
  const long long room = c.device.shared_per_block - c.kernel.static_shared;
  if (d.sizing == shared_sizing::per_thread) {
    const int ceiling = max_feasible_threads(c);
    const int fit = largest_allowed_threads(d.bounds, ceiling < threads ? ceiling : threads);
    return fit > 0 ? out.add(" At most %d threads fit.", fit)
                   : out.add(" No block that the descriptor allows fits.");
  }

  wide counts[max_shared_arrays];
  int largest = 0;
  wide largest_bytes = -1;
  for (int i = 0; i < d.array_count; ++i) {
    counts[i] = d.sizing == shared_sizing::fixed ? d.sizing_count : c.requested.shared_counts[i];
    const wide bytes = counts[i] * d.arrays[i].element_bytes;
    if (bytes <= largest_bytes) continue;
    largest = i;
    largest_bytes = bytes;
  }
  long long fit = room / d.arrays[largest].element_bytes;
  if (d.span_count > 0) {
    // Bisect, since a span's count also changes the padding of later spans.
    long long too_many = fit + 1;
    for (fit = -1; too_many - fit > 1;) {
      const long long middle = fit + (too_many - fit) / 2;
      counts[largest] = middle;
      (extern_shared_bytes(d, counts, threads, c.kernel.static_shared) <= room ? fit : too_many) = middle;
    }
    if (fit < 0) return out.add(" More than one span must shrink, to %lld B in all.", room);
  }
  out.add(" At most %lld ", fit);
  out.add_name(d.arrays[largest].element);
  d.array_count > 1 ? out.add(" elements fit in span %d.", largest + 1) : out.add(" elements fit.");
}

// Suggests the largest block that works, up to `ceiling` threads.
PREFLIGHT_COLD inline void add_block_advice(text& out, const resolve_inputs& c, long long ceiling) {
  if (c.kernel.required_block[0] != 0)
    return out.add(" The kernel requires that block, so change the descriptor.");
  const int maximum = max_feasible_threads(c);
  if (const int largest = largest_allowed_threads(c.described.bounds,
                                                  ceiling < maximum ? static_cast<int>(ceiling) : maximum)) {
    return out.add(" The largest block that works, up to that size, has %d threads.", largest);
  }
  const int smallest = smallest_allowed_threads(c.described.bounds, c.device);
  if (smallest > maximum) return out.add(" No block that the descriptor allows can run.");
  out.add(" The smallest block that works has %d threads.", smallest);
}

// Suggests a length for one axis of the block, with the others unchanged.
PREFLIGHT_COLD inline void add_axis_advice(text& out, const resolve_inputs& c, int axis) {
  const int maximum = max_feasible_threads(c);
  long long others = 1;
  for (int other = 0; other < 3; ++other) {
    const wide length = other == axis ? 1 : c.requested.block[other];
    others *= length < 1 || length > c.device.max_block[other] ? maximum + 1 : static_cast<int>(length);
  }
  for (int length = c.device.max_block[axis]; others > 1 && length > 0; --length) {
    const long long threads = others * length;
    if (threads > maximum ||
        largest_allowed_threads(c.described.bounds, static_cast<int>(threads)) != threads)
      continue;
    return out.add(" With the other axes as they are, block.%c can be %d, which makes %lld threads.",
                   "xyz"[axis], length, threads);
  }
  if (others > 1) return out.add(" The other axes must change too.");
  add_block_advice(out, c, c.device.max_block[axis]);
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
