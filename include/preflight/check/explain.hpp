// Words for each broken rule: the numbers, and the largest value that would work.
#pragma once

#include <preflight/check/settle.hpp>
#include <preflight/check/status.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Neither switch here has a default, so the compiler points to both when a rule is added.
PREFLIGHT_COLD constexpr errc code_of(rule broken) {
  switch (broken) {
    case rule::none:
      return errc::ok;
    case rule::block_not_positive:
    case rule::block_axis:
    case rule::block_threads:
    case rule::exact_block:
    case rule::required_block:
    case rule::max_threads:
    case rule::min_threads:
    case rule::threads_multiple:
    case rule::threads_power_of_two:
    case rule::launch_bounds:
      return errc::block;
    case rule::registers:
      return errc::registers;
    case rule::grid_not_positive:
    case rule::cover_negative:
    case rule::grid_axis:
    case rule::cover_axis:
      return errc::grid;
    case rule::shared_negative:
    case rule::shared_total:
    case rule::static_shared_size:
      return errc::shared_memory;
    case rule::static_shared_understated:
    case rule::local_understated:
      return errc::descriptor;
    case rule::local_size:
      return errc::local_memory;
    case rule::occupancy_range:
    case rule::occupancy_low:
      return errc::occupancy;
    case rule::cooperative_grid:
      return errc::cooperative;
    case rule::cooperative_unsupported:
    case rule::cluster_unsupported:
    case rule::overlap_unsupported:
      return errc::unsupported;
    case rule::cluster_not_positive:
    case rule::cluster_conflict:
    case rule::cluster_missing:
    case rule::cluster_size:
    case rule::cluster_fit:
    case rule::cluster_divides:
      return errc::cluster;
  }
  __builtin_unreachable();
}

PREFLIGHT_COLD inline void add_device(text& out, const device_facts& device) {
  if (device.ordinal < 0) return out.add("sm_%d", device.sm);
  out.add("device %d (%s, sm_%d)", device.ordinal, device.name, device.sm);
}

PREFLIGHT_COLD inline void add_reservation(text& out, long long bytes, const device_facts& device) {
  const long long total = local_reservation(bytes, device);
  out.add("%lld B for each of the %d threads that the device can hold is %lld B (%.1f GB).", bytes,
          device.threads_per_sm * device.sm_count, total, static_cast<double>(total) / 1e9);
}

// The most threads that the kernel, and shared memory that grows with the block, leave room for.
PREFLIGHT_COLD inline int most_threads(const launch_case& c) {
  const description& d = c.described;
  if (d.sizing != shared_sizing::per_thread) return c.kernel.max_threads;
  const long long fit =
      (c.device.shared_per_block - c.kernel.static_shared) / d.arrays[0].element_bytes / d.sizing_count;
  return fit < c.kernel.max_threads ? static_cast<int>(fit) : c.kernel.max_threads;
}

// How far to shrink the largest array, with the others as they are.
PREFLIGHT_COLD inline void add_shared_advice(text& out, const launch_case& c, int threads) {
  const description& d = c.described;
  const long long room = c.device.shared_per_block - c.kernel.static_shared;
  if (d.sizing == shared_sizing::per_thread) {
    const int ceiling = most_threads(c);
    const int fit = largest_allowed_threads(d.bounds, ceiling < threads ? ceiling : threads);
    return fit > 0 ? out.add(" At most %d threads fit.", fit)
                   : out.add(" No block that the descriptor allows fits.");
  }

  wide counts[max_shared_arrays];
  int largest = 0;
  wide largest_bytes = -1;
  for (int i = 0; i < d.array_count; ++i) {
    counts[i] = d.sizing == shared_sizing::fixed ? d.sizing_count : c.asked.shared_counts[i];
    const wide bytes = counts[i] * d.arrays[i].element_bytes;
    if (bytes <= largest_bytes) continue;
    largest = i;
    largest_bytes = bytes;
  }
  long long fit = room / d.arrays[largest].element_bytes;
  if (d.span_count > 0) {
    // Found by bisection, since a span's count also moves the padding of later ones.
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

// The largest block that works, up to `ceiling` threads.
PREFLIGHT_COLD inline void add_block_advice(text& out, const launch_case& c, long long ceiling) {
  if (c.kernel.required_block[0] != 0)
    return out.add(" The kernel requires that block, so change the descriptor.");
  const int most = most_threads(c);
  if (const int largest =
          largest_allowed_threads(c.described.bounds, ceiling < most ? static_cast<int>(ceiling) : most)) {
    return out.add(" The largest block that works, up to that size, has %d threads.", largest);
  }
  const int smallest = smallest_allowed_threads(c.described.bounds, c.device);
  if (smallest > most) return out.add(" No block that the descriptor allows can run.");
  out.add(" The smallest block that works has %d threads.", smallest);
}

// How far to shorten one axis, with the others as they are.
PREFLIGHT_COLD inline void add_axis_advice(text& out, const launch_case& c, int axis) {
  const int most = most_threads(c);
  long long others = 1;
  for (int other = 0; other < 3; ++other) {
    const wide length = other == axis ? 1 : c.asked.block[other];
    others *= length < 1 || length > c.device.max_block[other] ? most + 1 : static_cast<int>(length);
  }
  for (int length = c.device.max_block[axis]; others > 1 && length > 0; --length) {
    const long long threads = others * length;
    if (threads > most || largest_allowed_threads(c.described.bounds, static_cast<int>(threads)) != threads)
      continue;
    return out.add(" With the other axes as they are, block.%c can be %d, which makes %lld threads.",
                   "xyz"[axis], length, threads);
  }
  if (others > 1) return out.add(" The other axes must change too.");
  add_block_advice(out, c, c.device.max_block[axis]);
}

PREFLIGHT_COLD inline void add_extent(text& out, const extent& size) {
  for (int axis = 0; axis < 3; ++axis) out.add(axis == 0 ? "%s" : " x %s", decimal(size[axis]).c_str());
}

// `shape` is as the failed step left it.
PREFLIGHT_COLD inline void explain(text& out, const violation& v, const launch_case& c,
                                   const launch_shape& shape) {
  const decimal given_digits(v.given);
  const char* const given = given_digits.c_str();
  const auto count = static_cast<long long>(v.given);  // for a rule whose value is known to fit
  const long long most = v.limit;
  const char axis = "xyz"[v.which % 3];
  text device_name;
  add_device(device_name, c.device);
  const char* const device = device_name.c_str();

  switch (v.broken) {
    case rule::none:
      return;
    case rule::block_not_positive:
      return out.add("block.%c is %s, but a block needs at least 1 thread along each axis.", axis, given);
    case rule::block_axis:
      out.add("block.%c of %s is over the %lld threads that the axis can have on %s.", axis, given, most,
              device);
      return add_axis_advice(out, c, v.which);
    case rule::exact_block:
      out.add("block.%c is %s, but the descriptor's exact_block is ", axis, given);
      add_extent(out, c.described.bounds.exact);
      return out.add(c.kernel.required_block[0] != 0
                         ? ". The kernel requires another block, so change the descriptor."
                         : ". Use that, or leave the block out.");
    case rule::required_block:
      out.add("the block is ");
      add_extent(out, c.asked.block);
      return out.add(
          ", but the kernel requires %d x %d x %d (.reqntid, from __block_size__ or Triton's num_warps). Use "
          "that, or auto_block(), which picks it.",
          c.kernel.required_block[0], c.kernel.required_block[1], c.kernel.required_block[2]);
    case rule::block_threads:
      out.add("%s threads in all are over the %lld that a block can have on %s.", given, most, device);
      return add_block_advice(out, c, count);
    case rule::max_threads:
      out.add("a block of %s threads is over the descriptor's max_threads<%lld>.", given, most);
      return add_block_advice(out, c, count);
    case rule::min_threads:
      out.add("a block of %s threads is under the descriptor's min_threads<%lld>.", given, most);
      return add_block_advice(out, c, count);
    case rule::threads_multiple:
      out.add("a block of %s threads is no multiple of %lld, as the descriptor's threads_multiple_of asks.",
              given, most);
      return add_block_advice(out, c, count);
    case rule::threads_power_of_two:
      out.add("a block of %s threads is no power of two, as the descriptor's threads_power_of_two asks.",
              given);
      return add_block_advice(out, c, count);
    case rule::launch_bounds:
      out.add("a block of %s threads is over the kernel's __launch_bounds__(%lld).", given, most);
      return add_block_advice(out, c, count);
    case rule::registers:
      out.add(
          "a block of %s threads with %d registers each does not fit the %d registers that a block can have "
          "on %s.",
          given, c.kernel.registers, c.device.registers_per_block, device);
      add_block_advice(out, c, count);
      return out.add(" __launch_bounds__(%s) makes the compiler use fewer.", given);

    case rule::grid_not_positive:
      return out.add(
          "grid.%c is %s, but a grid needs at least 1 block along each axis. For input that may be empty, "
          "use cover(n), which then launches nothing.",
          axis, given);
    case rule::cover_negative:
      return out.add("cover was given %s threads along %c, but a count cannot be negative.", given, axis);
    case rule::grid_axis:
      return out.add("grid.%c of %s is over the %lld blocks that the axis can have on %s.", axis, given, most,
                     device);
    case rule::cover_axis:
      return out.add(
          "covering %s threads takes more than the %d blocks that grid.%c can have on %s. With this block, "
          "at most %lld threads are covered.",
          given, c.device.max_grid[v.which], axis, device, most);

    case rule::shared_negative:
      return out.add("shared size %d is %s elements, but a count cannot be negative.", v.which + 1, given);
    case rule::shared_total:
      out.add("%s B of shared memory (%s extern + %d static) is over the %lld B that a block can have on %s.",
              given, decimal(v.given - c.kernel.static_shared).c_str(), c.kernel.static_shared, most, device);
      return c.described.array_count > 0 ? add_shared_advice(out, c, shape.threads()) : void();
    case rule::static_shared_size:
      return out.add("%s B of static shared memory is over the limit of %lld B. Use extern shared memory.",
                     given, most);
    case rule::static_shared_understated:
      return out.add(
          "the descriptor's static_shared says %lld B, but the compiled kernel has %s B. List every "
          "__shared__ variable in it, those of called functions too.",
          most, given);

    case rule::local_size:
      out.add(
          "%s B of local memory per thread is over the limit of %lld B (512 KiB). Move large local arrays to "
          "global memory: ",
          given, most);
      return add_reservation(out, count, c.device);
    case rule::local_understated:
      return out.add(
          "the descriptor says max_local<%lld>, but the compiled kernel has %s B of local memory per thread. "
          "Shrink its local arrays and spills, or write max_local<%s>.",
          most, given, given);

    case rule::occupancy_range:
      return out.add("min_occupancy is %g, but it takes a fraction from 0 to 1.", c.asked.min_occupancy);
    case rule::occupancy_low: {
      const occupancy o = explain_occupancy(static_cast<int>(count), c.kernel, c.device, shape.threads(),
                                            static_cast<int>(shape.shared_bytes));
      return out.add(
          "occupancy is under min_occupancy(%g) on %s: it is at most %g (%d blocks of %d threads and %u B "
          "of extern shared memory per SM), limited by %s.",
          c.asked.min_occupancy, device, o.fraction, o.blocks_per_sm, shape.threads(), shape.shared_bytes,
          name_of(o.limited_by));
    }

    case rule::cooperative_unsupported:
      return out.add("%s has no cooperative launch.", device);
    case rule::cooperative_grid:
      return out.add(
          "a cooperative grid of %s blocks is over the %lld that are resident at once on the %d SMs in use "
          "on %s. fill_device() gives that many.",
          given, most, c.device.sm_count, device);
    case rule::cluster_not_positive:
      return out.add("cluster.%c is %s, but a cluster needs at least 1 block along each axis.", axis, given);
    case rule::cluster_unsupported:
      return out.add("%s has no clusters; they need sm_90 or later.", device);
    case rule::cluster_conflict:
      return out.add(
          "cluster.%c is %s, but the kernel's __cluster_dims__ fixes it at %lld. Leave the cluster out.",
          axis, given, most);
    case rule::cluster_missing:
      return out.add("the kernel has __cluster_dims__ with no size, so it must be given cluster(x, y, z).");
    case rule::cluster_size:
      out.add("a cluster of ");
      c.asked.has_cluster ? add_extent(out, c.asked.cluster) : add_extent(out, to_extent(shape.cluster));
      return out.add(" blocks is over the %lld that fit, with this block and shared size, on %s.", most,
                     device);
    case rule::cluster_fit:
      return out.add("not one cluster of %s blocks, with this block and shared size, fits on %s.", given,
                     device);
    case rule::cluster_divides: {
      const long long below = count / most * most;
      return out.add(
          "grid.%c of %s is no multiple of cluster.%c of %lld. Use %lld or %lld, or cover(n), which rounds "
          "up.",
          axis, given, axis, most, below > 0 ? below : most, (below > 0 ? below : most) + most);
    }
    case rule::overlap_unsupported:
      return out.add(
          "overlap_previous needs code compiled for compute_%lld or later, but on %s the kernel runs from "
          "compute_%s, in which it cannot wait for the one before. Build for sm_90 or later, or pass false.",
          most, device, given);
  }
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
