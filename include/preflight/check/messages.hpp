// The error code and the message for each broken rule.
#pragma once

#include <preflight/check/advice.hpp>
#include <preflight/check/status.hpp>
#include <preflight/support/text.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Neither switch in this file has a default, so adding a rule makes the compiler flag both.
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

PREFLIGHT_COLD inline void add_extent(text& out, const extent& size) {
  for (int axis = 0; axis < 3; ++axis) out.add(axis == 0 ? "%s" : " x %s", decimal(size[axis]).c_str());
}

// Appends text about one violation, expanding {axis}, {given}, {limit} and {device}. At -O0 that takes less
// code than passing those values to each printf.
class violation_formatter {
 public:
  PREFLIGHT_INLINE violation_formatter(text& out, const violation& v, const device_facts& device)
      : out_(out), v_(v), device_(device) {}

  PREFLIGHT_COLD void operator()(const char* sentence) const {
    for (const char* open = nullptr; (open = std::strchr(sentence, '{')) != nullptr;
         sentence = std::strchr(open, '}') + 1) {
      out_.add("%.*s", static_cast<int>(open - sentence), sentence);
      if (open[1] == 'a') out_.add("%c", "xyz"[v_.which]);
      if (open[1] == 'g') out_.add("%s", decimal(v_.given).c_str());
      if (open[1] == 'l') out_.add("%lld", v_.limit);
      if (open[1] == 'd') add_device(out_, device_);
    }
    out_.add("%s", sentence);
  }

 private:
  text& out_;
  const violation& v_;
  const device_facts& device_;
};

// Appends the message for a violation. `shape` holds what was resolved before the violation.
PREFLIGHT_COLD inline void format_violation(text& out, const violation& v, const resolve_inputs& c,
                                            const launch_shape& shape) {
  const violation_formatter append(out, v, c.device);
  const kernel_facts& kernel = c.kernel;
  const auto count = static_cast<long long>(v.given);  // only used by rules whose value is known to fit
  switch (v.broken) {
    case rule::none:
      return;
    case rule::block_not_positive:
      return append("block.{axis} is {given}, but a block needs at least 1 thread along each axis.");
    case rule::block_axis:
      append("block.{axis} of {given} is over the {limit} threads that the axis can have on {device}.");
      return add_axis_advice(out, c, v.which);
    case rule::exact_block:
      append("block.{axis} is {given}, but the descriptor's exact_block is ");
      add_extent(out, c.described.bounds.exact);
      return append(kernel.required_block[0] != 0
                        ? ". The kernel requires another block, so change the descriptor."
                        : ". Use that, or leave the block out.");
    case rule::required_block:
      append("the block is ");
      add_extent(out, c.requested.block);
      return out.add(
          ", but the kernel requires %d x %d x %d (.reqntid, from __block_size__ or Triton's num_warps). Use "
          "that, or auto_block(), which picks it.",
          kernel.required_block[0], kernel.required_block[1], kernel.required_block[2]);
    case rule::block_threads:
      append("{given} threads in all are over the {limit} that a block can have on {device}.");
      break;
    case rule::max_threads:
      append("a block of {given} threads is over the descriptor's max_threads<{limit}>.");
      break;
    case rule::min_threads:
      append("a block of {given} threads is under the descriptor's min_threads<{limit}>.");
      break;
    case rule::threads_multiple:
      append(
          "a block of {given} threads is no multiple of {limit}, as the descriptor's threads_multiple_of "
          "asks.");
      break;
    case rule::threads_power_of_two:
      append("a block of {given} threads is no power of two, as the descriptor's threads_power_of_two asks.");
      break;
    case rule::launch_bounds:
      append("a block of {given} threads is over the kernel's __launch_bounds__({limit}).");
      break;
    case rule::registers:
      out.add("a block of %lld threads with %d registers each does not fit the %d registers", count,
              kernel.registers, c.device.registers_per_block);
      append(" that a block can have on {device}.");
      add_block_advice(out, c, count);
      return append(" __launch_bounds__({given}) makes the compiler use fewer.");

    case rule::grid_not_positive:
      return append(
          "grid.{axis} is {given}, but a grid needs at least 1 block along each axis. For input that may be "
          "empty, use cover(n), which then launches nothing.");
    case rule::cover_negative:
      return append("cover was given {given} threads along {axis}, but a count cannot be negative.");
    case rule::grid_axis:
      return append("grid.{axis} of {given} is over the {limit} blocks that the axis can have on {device}.");
    case rule::cover_axis:
      append("covering {given} threads takes more than the ");
      out.add("%d blocks", c.device.max_grid[v.which]);
      return append(
          " that grid.{axis} can have on {device}. With this block, at most {limit} threads are covered.");

    case rule::shared_negative:
      out.add("shared size %d", v.which + 1);
      return append(" is {given} elements, but a count cannot be negative.");
    case rule::shared_total:
      append("{given} B of shared memory");
      out.add(" (%s extern + %d static)", decimal(v.given - kernel.static_shared).c_str(),
              kernel.static_shared);
      append(" is over the {limit} B that a block can have on {device}.");
      return c.described.array_count > 0 ? add_shared_advice(out, c, shape.threads()) : void();
    case rule::static_shared_understated:
      return append(
          "the descriptor's static_shared says {limit} B, but the compiled kernel has {given} B. List every "
          "__shared__ variable in it, those of called functions too.");

    case rule::local_size:
      append(
          "{given} B of local memory per thread is over the limit of {limit} B (512 KiB). Move large local "
          "arrays to global memory: ");
      return add_reservation(out, count, c.device);
    case rule::local_understated:
      return append(
          "the descriptor says max_local<{limit}>, but the compiled kernel has {given} B of local memory per "
          "thread. Shrink its local arrays and spills, or write max_local<{given}>.");

    case rule::occupancy_range:
      return out.add("min_occupancy is %g, but it takes a fraction from 0 to 1.", c.requested.min_occupancy);
    case rule::occupancy_low: {
      const int threads = shape.threads();
      const occupancy o = explain_occupancy(static_cast<int>(count), kernel, c.device, threads,
                                            static_cast<int>(shape.shared_bytes));
      out.add("occupancy is under min_occupancy(%g)", c.requested.min_occupancy);
      append(" on {device}: ");
      return out.add(
          "it is at most %g (%d blocks of %d threads and %u B of extern shared memory per SM), limited by "
          "%s.",
          o.fraction, o.blocks_per_sm, threads, shape.shared_bytes, name_of(o.limited_by));
    }

    case rule::cooperative_unsupported:
      return append("{device} has no cooperative launch.");
    case rule::cooperative_grid:
      append("a cooperative grid of {given} blocks is over the {limit} that are resident at once");
      out.add(" on the %d SMs in use", c.device.sm_count);
      return append(" on {device}. fill_device() gives that many.");
    case rule::cluster_not_positive:
      return append("cluster.{axis} is {given}, but a cluster needs at least 1 block along each axis.");
    case rule::cluster_unsupported:
      return append("{device} has no clusters; they need sm_90 or later.");
    case rule::cluster_conflict:
      return append(
          "cluster.{axis} is {given}, but the kernel's __cluster_dims__ fixes it at {limit}. Leave the "
          "cluster out.");
    case rule::cluster_missing:
      return append("the kernel has __cluster_dims__ with no size, so it must be given cluster(x, y, z).");
    case rule::cluster_size:
      append("a cluster of ");
      c.requested.has_cluster ? add_extent(out, c.requested.cluster)
                              : add_extent(out, to_extent(shape.cluster));
      return append(" blocks is over the {limit} that fit, with this block and shared size, on {device}.");
    case rule::cluster_fit:
      return append("not one cluster of {given} blocks, with this block and shared size, fits on {device}.");
    case rule::cluster_divides: {
      const long long below = count < v.limit ? v.limit : count / v.limit * v.limit;
      append("grid.{axis} of {given} is no multiple of cluster.{axis} of {limit}.");
      return out.add(" Use %lld or %lld, or cover(n), which rounds up.", below, below + v.limit);
    }
    case rule::overlap_unsupported:
      return append(
          "overlap_previous needs code compiled for compute_{limit} or later, but on {device} the kernel "
          "runs from compute_{given}, in which it cannot wait for the one before. Build for sm_90 or later, "
          "or pass false.");
  }
  add_block_advice(out, c, count);  // for the thread-count rules, which break out of the switch
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
