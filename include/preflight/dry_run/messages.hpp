// Puts verdicts into sentences. No code reads these back.
#pragma once

#include <preflight/binary/symbol.hpp>
#include <preflight/dry_run/check/launch_checker.hpp>
#include <preflight/dry_run/report.hpp>
#include <preflight/support/format.hpp>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

inline std::string digits_of(wide number) { return decimal(number).c_str(); }

// "4092 B (1023 float)"
inline std::string length_text(wide bytes, const element_type& element) {
  text out;
  add_length(out, bytes, element.bytes, element.name);
  return out.c_str();
}

// "1024 float", rounded up.
inline std::string count_text(wide bytes, const element_type& element) {
  if (!element.name) return digits_of(bytes) + " B";
  text out;
  out.add("%s ", decimal(ceiling_divide(bytes, element.bytes)).c_str());
  out.add_name(element.name);
  return out.c_str();
}

inline std::string address_text(wide address) {
  text out;
  out.add("0x%llx", static_cast<unsigned long long>(address));
  return out.c_str();
}

// "the shared array tile", of "_ZZ4scanPfE4tile"
inline std::string variable_text(const variable& v) {
  if (v.argument >= 0) return "argument " + std::to_string(v.argument + 1);
  if (v.is_private()) return "a local array";
  const std::string name = demangled_signature(v.name);
  const std::size_t scope = name.rfind("::");
  return (v.space == state_space::shared ? "the shared array " : "the variable ") +
         (scope == std::string::npos ? name : name.substr(scope + 2));
}

// Null without -lineinfo.
inline const std::string* file_of(const program& code, const source_line& at) {
  const auto file = std::lower_bound(code.files.begin(), code.files.end(), at.file,
                                     [](const auto& each, long long number) { return each.first < number; });
  return file != code.files.end() && file->first == at.file && at.line != 0 ? &file->second : nullptr;
}

// "solver.cu:12", or "helpers.cuh:7, from solver.cu:12". Empty without -lineinfo.
inline std::string line_text(const program& code, const site& place) {
  const auto one = [&](const source_line& at) {
    const std::string* const file = file_of(code, at);
    return file ? base_name(file->c_str()) + (":" + std::to_string(at.line)) : "";
  };
  const std::string own = one(place.location.source);
  const std::string outer = one(place.location.in_kernel);
  return own.empty() || outer.empty() || outer == own ? own : own + ", from " + outer;
}

// "the read at solver.cu:12", or "a read"
inline std::string site_text(const program& code, const site& place) {
  constexpr const char* nouns[] = {"read",   "write", "atomic update", "call",
                                   "assert", "trap",  "loop",          "branch"};
  const bool is_instruction = !place.is_modelled && place.kind != site_kind::call;
  const std::string noun = is_instruction ? "instruction" : nouns[static_cast<int>(place.kind)];
  const std::string line = line_text(code, place);
  return line.empty() ? (contains("ai", noun.substr(0, 1)) ? "an " : "a ") + noun
                      : "the " + noun + " at " + line;
}

// A guard against a whole pool says nothing of the array.
inline bool is_left_open(const site_verdict& v, const std::vector<bool>& is_guarded) {
  return v.result == verdict::unknown &&
         (is_guarded.empty() || !is_guarded[v.at.site] || v.reason == unknown_reason::pool);
}

struct refusal {
  errc code = errc::ok;
  std::string why;
  std::uint32_t site = no_site;
};

class PREFLIGHT_LOCAL launch_messages {
 public:
  explicit launch_messages(const checked_launch& checked) : checked_(checked), code_(checked.code) {}

  // Of the checks of single accesses.
  refusal first_refusal() const {
    if (const site_verdict* const first = checked_.verdicts.first_violation())
      return {code_of(*first), violation_text(*first), first->at.site};
    if (checked_.misses_wait() && !checked_.launch.may_skip_wait)
      return {errc::unsupported, std::string("the ") + missing_wait};
    return {};
  }

  // Several verdicts may share one remark. A site that `is_guarded` gets none.
  std::vector<std::string> remarks(const std::vector<bool>& is_guarded = {}) const {
    if (!checked_.touched) return {not_analysed_remark(checked_.inputs.why_not)};
    std::vector<std::string> all;
    std::set<std::string> seen;
    for (const site_verdict& each : checked_.verdicts.all()) {
      if (!is_left_open(each, is_guarded)) continue;
      if (const auto [added, is_new] = seen.insert(text_of(each)); is_new) all.push_back(*added);
    }
    if (checked_.misses_wait() && checked_.launch.may_skip_wait)
      all.push_back(std::string("The ") + missing_wait);
    return all;
  }

  std::string text_of(const site_verdict& v) const {
    return v.result == verdict::violated ? violation_text(v) : "Not checked: " + unknown_text(v);
  }

  // For one of checked_launch::reads_outside_views.
  std::string outside_view_text(const witness& w) const {
    return sentence_on(
        w, access_text(w) + ", outside that view. Check the mask or the guard, if the values are used.");
  }

  // "a write of argument 2, whose reach depends on data."
  std::string unknown_text(const site_verdict& v) const {
    return v.check == check_kind::execution ? unexecuted_text(v.reason) : reason_text(v);
  }

  std::string name_of(const array_id& array) const {
    if (const framework_array* const given = checked_.framework_array_of(array);
        given && !given->name.empty())
      return "argument " + given->name;
    const framework_facts* const framework = checked_.launch.framework;
    const auto argument = [&] {
      return framework ? framework->argument_name(array.index)
                       : "argument " + std::to_string(array.index + 1);
    };
    switch (array.kind) {
      case base_kind::pointer:
        return argument();
      case base_kind::word:
        return checked_.inputs.arguments[array.index].kind == argument_kind::object
                   ? "the pointer at byte " + std::to_string(array.byte) + " of " + argument()
                   : "the address in " + argument();
      case base_kind::span:
        return "shared_span " + std::to_string(checked_.arrays.span_index(array.index) + 1);
      case base_kind::extern_shared:
        return "extern shared memory";
      case base_kind::variable:
        return variable_text(code_.variables[array.index]);
      case base_kind::absolute:
      case base_kind::window:
        break;
    }
    return array.kind == base_kind::window ? "shared memory" : "global memory";
  }

  // "write bytes 4 to 7 of argument 2"
  std::string access_text(const witness& w) const {
    const site_kind kind = code_.sites[w.site].kind;
    const std::string verb = kind == site_kind::read    ? "read "
                             : kind == site_kind::write ? "write "
                                                        : "update ";
    if (w.array.kind == base_kind::absolute)
      return verb + digits_of(w.end - w.begin) + " B at " + address_text(w.begin);
    const wide origin = origin_of(w.array);
    const std::string first = digits_of(w.begin - origin);
    const framework_array* const given = checked_.framework_array_of(w.array);
    return verb +
           (w.end - w.begin == 1 ? "byte " + first
                                 : "bytes " + first + " to " + digits_of(w.end - 1 - origin)) +
           " of " + name_of(w.array) + (given ? layout_text(*given) : "");
  }

  // The offset that messages count an array's bytes from.
  wide origin_of(const array_id& array) const {
    return array.kind == base_kind::span ? checked_.arrays.extent_of(array).start : 0;
  }

 private:
  static constexpr const char* missing_wait =
      "launch overlaps the one before it, and the kernel never waits for that one: its PTX has no "
      "griddepcontrol.wait. Call cudaGridDependencySynchronize() before it touches that one's memory, or "
      "do not overlap it.";

  static constexpr const char* negative_offset =
      "A negative offset comes from an index that overflows 32 bits, or from a missing guard.";

  errc code_of(const site_verdict& v) const {
    if (v.check == check_kind::cluster_rank) return errc::cluster;
    if (checked_.is_span_assert(v)) return errc::shared_memory;
    if (v.check < check_kind::alignment || v.check == check_kind::termination) return errc::argument;
    const array_extent extent = checked_.arrays.extent_of(v.at.array);
    return extent.is_shared ? errc::shared_memory : extent.overrun;
  }

  std::string violation_text(const site_verdict& v) const { return sentence_on(v.at, action_text(v)); }

  std::string sentence_on(const witness& w, const std::string& action) const {
    text thread;
    thread.add("thread (%u, %u, %u) of block (%u, %u, %u) would ", w.thread[0], w.thread[1], w.thread[2],
               w.block[0], w.block[1], w.block[2]);
    const std::string line = line_text(code_, code_.sites[w.site]);
    return thread.c_str() + action + (line.empty() ? "" : " See " + line + ".");
  }

  // Finishes "thread (0, 0, 0) of block (0, 0, 0) would ".
  std::string action_text(const site_verdict& v) const {
    const site& place = code_.sites[v.at.site];
    const bool is_absolute = v.at.array.kind == base_kind::absolute;
    switch (v.check) {
      case check_kind::cluster_rank:
        return "use the shared memory of " +
               (v.at.begin < max_rank ? "the block of rank " + digits_of(v.at.begin)
                                      : "a block whose rank is negative or huge") +
               ", and its cluster has " + count_of(cluster_blocks(), "block") +
               ". Check the rank, and the cluster's size.";
      case check_kind::assertion:
        return place.kind == site_kind::trap ? "reach a trap."
               : place.detail.empty()        ? "fail an assert."
                                             : "fail the assert `" + place.detail + "`.";
      case check_kind::bulk_size:
        return "make a bulk copy whose size is no multiple of 16 B.";
      case check_kind::multicast_mask:
        return "multicast to a block that its cluster does not have. Check the mask, and the cluster's size.";
      case check_kind::wmma_stride:
        return "give wmma a stride that is no multiple of " + std::to_string(std::min(place.alignment, 16)) +
               " B. Pad the matrix's rows.";
      case check_kind::termination:
        return "stay in a loop that never ends. Check its step and its bound: 2^32 threads make a 32-bit "
               "stride of 0.";
      case check_kind::alignment:
        return access_text(v.at) + ", which are misaligned: the access needs " +
               std::to_string(place.alignment) + " B alignment. Check the pointer's offset, and any pitch.";
      case check_kind::not_null:
        return access_text(v.at) + (is_absolute ? ", through a null pointer." : ", which is null.");
      case check_kind::live_address:
      case check_kind::mapped:
        return access_text(v.at) + address_error_text(v);
      case check_kind::bounds:
      case check_kind::execution:
        break;
    }
    return access_text(v.at) + overrun_text(v);
  }

  unsigned cluster_blocks() const {
    const unsigned* const lengths = checked_.inputs.cluster;
    return lengths[0] * lengths[1] * lengths[2];
  }

  std::string address_error_text(const site_verdict& v) const {
    const std::uint64_t pointer = checked_.arrays.extent_of(v.at.array).address;
    const char* const error =
        v.check == check_kind::mapped
            ? "is reserved, and not mapped."
            : unregistered_pointer_error(*checked_.launch.on_gpu,
                                         pointer + static_cast<std::uint64_t>(v.at.begin),
                                         pointee_kind::memory);
    return (v.at.array.kind == base_kind::absolute ? "" : " (" + address_text(pointer) + ")") + ", which " +
           (error ? error : "was in no live allocation.");
  }

  std::string framework_overrun_text(const site_verdict& v, const framework_array& given) const {
    const wide pointer = checked_.arrays.extent_of(v.at.array).address;
    const wide bytes = wide{given.view.end} - given.view.begin;
    const auto items = [&](wide length) {
      return digits_of(ceiling_divide(length, given.item_bytes)) + " " + given.dtype;
    };
    const std::string size =
        (given.is_contiguous ? "has " : "spans ") + digits_of(bytes) + " B (" + items(bytes) + ")";
    if (v.at.begin < v.bounds.allowed.low) return ", before its start. It " + size + ". " + negative_offset;
    const wide room = pointer + v.bounds.allowed.high - given.view.begin;
    return ", which " + size +
           (room != bytes ? ", in storage that ends after " + digits_of(room) + " B" : "") +
           ". The launch needs at least " + items(pointer + v.at.end - given.view.begin) + ".";
  }

  std::string overrun_text(const site_verdict& v) const {
    const witness& w = v.at;
    if (const framework_array* const given = checked_.framework_array_of(w.array))
      return framework_overrun_text(v, *given);
    const bool is_allocation = v.bounds.is_allocation;
    if (w.begin < v.bounds.allowed.low) {
      return std::string(", before ") + (is_allocation ? "its allocation" : "its start") + ". " +
             negative_offset;
    }
    if (w.array.kind == base_kind::absolute) return ", past the end of an allocation.";
    const element_type element = checked_.arrays.extent_of(w.array).element;
    const wide origin = origin_of(w.array);
    const wide length = v.bounds.allowed.high - origin;
    if (length < 0) return ", which points " + digits_of(-length) + " B past the end of its array.";
    return ", which has " + length_text(length, element) + (is_allocation ? " left in its allocation" : "") +
           (w.array.kind == base_kind::variable ? ". The kernel needs at least "
                                                : ". The launch needs at least ") +
           count_text(w.end - origin, element) +
           (is_allocation && element.bytes > 1 ? ", or " + digits_of(w.end) + " B." : ".");
  }

  static std::string unexecuted_text(unknown_reason reason) {
    return reason == unknown_reason::budget ? "the rest of the kernel, since its analysis ran out of budget."
           : reason == unknown_reason::call ? "the accesses of functions that such a call may run again."
                                            : "the accesses that threads may reach by that branch.";
  }

  std::string reason_text(const site_verdict& v) const {
    const site& place = code_.sites[v.at.site];
    const auto of_array = [&] { return site_text(code_, place) + " of " + name_of(v.at.array); };
    const auto all_of_array = [&] { return "the accesses of " + name_of(v.at.array); };
    switch (v.reason) {
      case unknown_reason::data:
        return v.check == check_kind::bounds
                   ? of_array() + ", whose reach depends on data, or on what is not modelled."
                   : site_text(code_, place) + ", whose alignment, size or block rank depends on data.";
      case unknown_reason::length:
        return all_of_array() + ", whose length is not known." +
               (v.at.array.is_argument() ? " Pass pf::pretend or a pf::buffer." : "");
      case unknown_reason::allocation:
        return all_of_array() +
               ", which do not all lie in its own allocation, or lie in memory whose size CUDA "
               "does not tell." +
               (checked_.arrays.extent_of(v.at.array).is_sized() ? "" : " Pass a pf::buffer.");
      case unknown_reason::layout:
        return of_array() + (v.check == check_kind::bounds
                                 ? ", which lies past its end, in padding that may not be there."
                                 : ", which needs " + std::to_string(place.alignment) +
                                       " B alignment, and has it only if ptxas happens to place the array "
                                       "so. Declare it with alignas.");
      case unknown_reason::instruction:
        return site_text(code_, place) + ", " + std::string(place.opcode()) +
               ", whose addresses are not modelled.";
      case unknown_reason::call:
        return site_text(code_, place) +
               (place.detail.empty()
                    ? " through a pointer."
                    : " of " + kernel_source_name(place.detail) +
                          ", which is recursive, in another file, or past the limit of size.");
      case unknown_reason::branch:
        return site_text(code_, place) + " into the middle of a loop.";
      case unknown_reason::null_pointer:
        return "a node's null pointer, which may be set later.";
      case unknown_reason::pool:
        return all_of_array() + ", which lies in a framework's pool, where its own bounds are not known.";
      case unknown_reason::budget:
      case unknown_reason::ordering:
      case unknown_reason::none:
        break;
    }
    return (v.check == check_kind::bounds ? of_array() : site_text(code_, place)) +
           ", since its analysis ran out of budget.";
  }

  const checked_launch& checked_;
  const program& code_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
