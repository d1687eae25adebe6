// Puts into sentences what threads do to each other, and the work that they leave undone.
#pragma once

#include <preflight/analysis/short_grid.hpp>
#include <preflight/dry_run/messages.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class PREFLIGHT_LOCAL thread_messages {
 public:
  explicit thread_messages(const checked_launch& checked)
      : checked_(checked), code_(checked.code), arrays_(checked), found_(checked.threads()) {}

  // A barrier that is wrong causes races, and a race can look like a read of unwritten memory.
  std::vector<refusal> refusals() const {
    std::vector<refusal> all;
    for (const errc code : {errc::barrier, errc::race, errc::uninitialised}) {
      const thread_verdict& each = verdict_for(code);
      if (each.result == sample_result::violated && checked_.counts(each))
        all.push_back({code, mistake_text(each), each.first.site});
    }
    for (const unfilled_buffer& each : checked_.unfilled) {
      if (each.found.result == verdict::violated) all.push_back({errc::grid, unfilled_text(each)});
    }
    return all;
  }

  sampled_verdict verdict_of(errc code) const {
    const thread_verdict& own = verdict_for(code);
    return {own.result, own.reason,
            own.result == sample_result::violated  ? mistake_text(own)
            : own.result == sample_result::unknown ? unknown_text(code)
                                                   : ""};
  }

  // A sentence on each check that did not finish.
  std::vector<std::string> gaps() const {
    std::vector<std::string> all;
    for (const errc code : {errc::race, errc::barrier, errc::uninitialised}) {
      const thread_verdict& each = verdict_for(code);
      if (each.result == sample_result::unknown && checked_.counts(each)) all.push_back(unknown_text(code));
    }
    for (const unfilled_buffer& each : checked_.unfilled) {
      if (each.found.result == verdict::unknown) all.push_back(unfilled_text(each));
    }
    return all;
  }

  // What is suspect, and no reason to refuse the launch.
  std::vector<refusal> advice() const {
    std::vector<refusal> all;
    const thread_verdict& lockstep = found_.lockstep;
    if (lockstep.result == sample_result::violated && !checked_.launch.described.allows_races) {
      all.push_back(
          {errc::race,
           "The lanes of a warp share volatile memory with no __syncwarp(): " + race_text(lockstep) +
               ". That relies on lockstep, which GPUs since Volta do not promise. Add __syncwarp(), or use "
               "shuffles.",
           lockstep.first.site});
    }
    if (found_.unused_axes != 0) all.push_back({errc::grid, unused_axes_text()});
    return all;
  }

  std::string short_grid_text(const short_grid& found) const {
    const framework_array* const given = checked_.framework_array_of(found.array);
    const element_type element = checked_.arrays.extent_of(found.array).element;
    const wide bytes = given ? given->item_bytes : element.bytes;
    const std::string noun = given || element.name ? "element" : "byte";
    const std::string first = digits_of(floor_divide(found.unwritten.low, bytes));
    const std::string last = digits_of(floor_divide(found.unwritten.high - 1, bytes));
    const std::string axis(1, "xyz"[found.axis]);
    return (found.is_solid ? noun + "s " + first + " to " + last
                           : noun + " " + first + " and others up to " + last) +
           " of " + arrays_.name_of(found.array) + " are never written. The grid has " +
           count_of(checked_.inputs.grid[found.axis], "block") + " along " + axis +
           ", and the kernel's own bound needs " + std::to_string(found.needed_blocks) +
           ". Round the grid up.";
  }

 private:
  const thread_verdict& verdict_for(errc code) const {
    return code == errc::race ? found_.races : code == errc::barrier ? found_.barriers : found_.uninitialised;
  }

  static bool is_same_block(const witness& a, const witness& b) {
    return std::equal(a.block, a.block + 3, b.block);
  }

  static std::string thread_text(const witness& w, bool names_block) {
    text out;
    out.add("thread (%u, %u, %u)", w.thread[0], w.thread[1], w.thread[2]);
    if (names_block) out.add(" of block (%u, %u, %u)", w.block[0], w.block[1], w.block[2]);
    return out.c_str();
  }
  // The first block goes without saying.
  static std::string thread_text(const witness& w) { return thread_text(w, !is_same_block(w, {})); }

  std::string place_text(std::uint32_t index) const {
    const std::string line = line_text(code_, code_.sites[index]);
    return " at " +
           (line.empty() ? "PTX line " + std::to_string(code_.sites[index].location.ptx_line) : line);
  }

  std::string mistake_text(const thread_verdict& v) const {
    switch (v.mistake) {
      case thread_mistake::race:
      case thread_mistake::lost_update:
        return race_text(v) +
               (is_same_block(v.first, v.second) ? ", with no barrier between them. "
                                                 : ", and nothing orders those blocks. ") +
               race_fix(v);
      case thread_mistake::unfinished_copy:
        return race_text(v) +
               ", by an asynchronous copy that has not been waited for. Wait for the copy, and then add "
               "__syncthreads() if other threads use it.";
      case thread_mistake::different_barriers:
        return thread_text(v.first) + " would wait at the barrier" + place_text(v.first.site) + ", while " +
               thread_text(v.second, false) + " waits at another" + place_text(v.second.site) +
               ". Every live thread of a block must reach the same barrier: move it out of the branch, or "
               "give the loop the "
               "same trips in every thread.";
      case thread_mistake::endless_wait:
        return thread_text(v.first) + " would wait for ever at the barrier" + place_text(v.first.site) +
               ", which needs " + count_of(v.needed, "arrival") + " and gets " + std::to_string(v.arrived) +
               ". Give it the count of the threads that reach it.";
      case thread_mistake::warp_deadlock:
        return thread_text(v.first) + " would wait for ever for lane " + std::to_string(v.needed) +
               " in the " + exchange_text(v.first.site) +
               ", since that lane has gone elsewhere: it waits at the barrier" + place_text(v.second.site) +
               ". Name in the mask only the lanes that get there, or let all of them.";
      case thread_mistake::unwritten_read:
        return thread_text(v.first) + " would " + arrays_.access_text(v.first) + place_text(v.first.site) +
               ", which no thread has written" + use_text(v) +
               ". Write them first, as with zeros: even times 0, a stale NaN stays a NaN.";
      case thread_mistake::missing_lane:
      case thread_mistake::exited_lane:
      case thread_mistake::absent_lane:
        break;
    }
    const bool is_missing = v.mistake == thread_mistake::missing_lane;
    return thread_text(v.first) + " would take lane " + std::to_string(v.needed) + " in the " +
           exchange_text(v.first.site) + ", but lane " + std::to_string(v.needed) +
           (is_missing                                 ? " does not exist"
            : v.mistake == thread_mistake::exited_lane ? " has exited"
                                                       : " has gone elsewhere") +
           use_text(v) +
           (is_missing
                ? ". Make the block a multiple of 32 threads, or leave out the lanes past its end."
                : ". Keep that lane in the exchange, with a neutral value, or leave out what it gives.");
  }

  std::string exchange_text(std::uint32_t site) const {
    const site_kind kind = code_.sites[site].kind;
    return (kind == site_kind::shuffle ? "shuffle"
            : kind == site_kind::vote  ? "vote"
                                       : "__syncwarp") +
           place_text(site);
  }

  std::string use_text(const thread_verdict& v) const {
    const char* const use = v.use == value_use::store     ? "a store"
                            : v.use == value_use::address ? "an address"
                                                          : "a branch";
    return std::string(", and the value reaches ") + use +
           (v.second.site != no_site ? place_text(v.second.site) : "");
  }

  // "thread (0, 1, 0) would read bytes 4 to 7 of the shared array tile at io.cu:14, which thread (1, 0, 0)
  // writes at io.cu:11"
  std::string race_text(const thread_verdict& v) const {
    const witness& other = v.second;
    const bool is_one_block = is_same_block(v.first, other);
    const bool is_one_thread = is_one_block && std::equal(other.thread, other.thread + 3, v.first.thread);
    const site_kind kind = code_.sites[other.site].kind;
    return (is_one_block ? thread_text(v.first) : thread_text(v.first, true)) + " would " +
           arrays_.access_text(v.first) + place_text(v.first.site) + ", which " +
           (is_one_thread ? "it" : thread_text(other, !is_one_block)) +
           (kind == site_kind::atomic ? " updates" : " writes") +
           (are_two_arguments(v) ? " through " + arrays_.name_of(other.array) : "") + place_text(other.site);
  }

  static bool are_two_arguments(const thread_verdict& v) {
    return v.first.array.is_argument() && v.first.array.key() != v.second.array.key();
  }

  const char* race_fix(const thread_verdict& v) const {
    const auto is_write = [&](const witness& w) { return code_.sites[w.site].kind == site_kind::write; };
    if (are_two_arguments(v)) return "The two arguments overlap: give each memory of its own.";
    if (v.mistake == thread_mistake::lost_update &&
        code_.sites[v.first.site].location.source.line == code_.sites[v.second.site].location.source.line)
      return "Both update the same bytes: use an atomic, such as atomicAdd.";
    if (is_write(v.first) && is_write(v.second) &&
        (v.first.site == v.second.site || !is_same_block(v.first, v.second)))
      return "They may store different values: give each thread its own element, let one alone write, or use "
             "an atomic.";
    if (!is_same_block(v.first, v.second))
      return "Write to a second array, or do the two steps in two launches.";
    return v.mistake == thread_mistake::lost_update
               ? "Add __syncthreads(), or use an atomic if both update the same bytes."
               : "Add __syncthreads().";
  }

  std::string unknown_text(errc code) const {
    const thread_verdict& v = verdict_for(code);
    const std::uint32_t index = v.first.site;
    const std::string place =
        index != no_site && !line_text(code_, code_.sites[index]).empty() ? place_text(index) : "";
    const bool names_array =
        index != no_site && code_.sites[index].is_access() && code_.sites[index].is_modelled;
    const std::string subject =
        names_array ? "an access of " + arrays_.name_of(v.first.array) + place : "the code" + place;
    const std::string check = std::string("Not checked: ") +
                              (code == errc::race      ? "races"
                               : code == errc::barrier ? "barriers"
                                                       : "reads of unwritten shared memory") +
                              ", since ";
    if (v.reason == unknown_reason::data)
      return check + subject + " depends on data, or on what is not modelled.";
    if (v.reason == unknown_reason::ordering)
      return check +
             (found_.barriers.result == sample_result::violated
                  ? "a barrier is wrong."
                  : "the order of " + subject + " is not known. It may come from a flag, a lock or a fence.");
    if (v.reason == unknown_reason::instruction)
      return check + std::string(code_.sites[index].opcode()) + place + " is not modelled.";
    if (v.reason == unknown_reason::call) return check + "a call is not inlined.";
    return check + (v.reason == unknown_reason::branch ? "a branch leads into the middle of a loop."
                                                       : "the simulation ran out of budget.");
  }

  std::string unfilled_text(const unfilled_buffer& each) const {
    const filled_buffer& buffer = each.buffer;
    const std::string name =
        buffer.position != 0
            ? "argument " + std::to_string(buffer.position)
            : "the buffer at " + address_text(reinterpret_cast<std::uint64_t>(buffer.range.start));
    if (each.found.result == verdict::unknown) {
      const unknown_reason reason = each.found.reason;
      return "Not checked: whether " + name + " is filled, since " +
             (reason == unknown_reason::length
                  ? "its length is not known. Pass a pf::buffer, or give need.length."
              : reason == unknown_reason::budget ? "its analysis ran out of budget."
                                                 : "its writes depend on data, or on what is not modelled.");
    }
    const wide element = each.found.byte / buffer.element.bytes;
    return "no thread would write " +
           std::string(each.found.byte % buffer.element.bytes != 0 ? "all of " : "") + "element " +
           digits_of(element) + " of " + name + ", which has " +
           length_text(buffer.range.bytes, buffer.element) + ", and the kernel's contract needs it filled. " +
           (each.found.is_first ? "That is the first such element. " : "") +
           "Check the grid, and the kernel's guard and stride.";
  }

  std::string unused_axes_text() const {
    const unsigned* const grid = checked_.inputs.grid;
    std::string axes;
    bool is_whole_grid = true;
    for (int axis = 0; axis < 3; ++axis) {
      const bool is_unused = (found_.unused_axes >> axis & 1) != 0;
      if (is_unused) axes += (axes.empty() ? "blockIdx." : " or blockIdx.") + std::string(1, "xyz"[axis]);
      is_whole_grid &= is_unused || grid[axis] == 1;
    }
    return "The grid has " + std::to_string(grid[0]) + " x " + std::to_string(grid[1]) +
           (grid[2] > 1 ? " x " + std::to_string(grid[2]) : "") +
           " blocks, and no address, branch or value depends on " + axes + ", so every block " +
           (is_whole_grid ? "" : "in such a row ") +
           "does the same work. Check the kernel's index, and the grid.";
  }

  const checked_launch& checked_;
  const program& code_;
  launch_messages arrays_;
  const thread_verdicts& found_;
};

// Of all the checks. One of the bounds comes first, since an overrun can look like a race.
PREFLIGHT_LOCAL inline refusal first_refusal(const checked_launch& checked) {
  if (!checked.is_refused()) return {};
  refusal first = launch_messages(checked).first_refusal();
  return first.code != errc::ok ? first : thread_messages(checked).refusals().front();
}

PREFLIGHT_LOCAL inline std::vector<std::string> remarks_on(const checked_launch& checked,
                                                           const std::vector<bool>& is_guarded = {}) {
  std::vector<std::string> all = launch_messages(checked).remarks(is_guarded);
  const thread_messages threads(checked);
  for (std::string& each : threads.gaps()) all.push_back(std::move(each));
  for (refusal& each : threads.advice()) all.push_back(std::move(each.why));
  return all;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
