// Holds a launch's footprint against the memory that it was given.
#pragma once

#include <preflight/dry_run/judge/allocations.hpp>
#include <preflight/dry_run/judge/extent.hpp>
#include <preflight/dry_run/judge/judged_launch.hpp>
#include <preflight/dry_run/report.hpp>
#include <preflight/support/words.hpp>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

struct judgement {
  errc code = errc::ok;
  std::string why;
  pointer_uses pointers;
  dry_findings found;  // only if they were asked for
};

class PREFLIGHT_LOCAL judge {
 public:
  judge(known_kernel& kernel, const judged_launch& launch, bool wants_findings)
      : kernel_(kernel), code_(kernel.code.followed), launch_(launch), wants_findings_(wants_findings) {}

  judgement give_verdict() && {
    if (facts_.why_not) {
      result_.found.is_followed = false;
      result_.found.remarks = {std::string("The launch is not judged: ") + facts_.why_not};
      return std::move(result_);
    }
    const std::shared_ptr<const footprint> touched =
        knowledge::of_process().footprint_of(kernel_, facts_, grouping::by_origin);
    // A span's own assert says less than the overrun that it stands for.
    const bool is_span_assert =
        touched->failure && starts_with(code_.sites[touched->failure->site].detail,
                                        "static_cast<unsigned long long>(index) < size_");
    if (touched->missing_rank) refuse_rank(*touched->missing_rank);
    if (touched->failure && !is_span_assert) refuse_failure(*touched->failure, errc::argument);
    if (touched->misaligned) refuse_misaligned(*touched->misaligned);
    if (wants_findings_) result_.found.reaches.resize(code_.parameter_count);
    for (const reach& each : touched->reaches) check(each);
    if (is_span_assert) refuse_failure(*touched->failure, errc::shared_memory);
    if (touched->endless) {
      refuse(errc::argument, *touched->endless,
             " would stay in a loop that never ends. Check its step and its bound: 2^32 threads make a "
             "32-bit stride of 0.");
    }
    if (launch_.shape.overlap_previous && !code_.waits_for_previous && !code_.calls_unknown_code)
      note_missing_wait();
    result_.pointers.in_bounds &= ~out_of_bounds_;
    if (!touched->hides_accesses) result_.pointers.unused = ~used_;
    for (const std::uint32_t site : touched->unjudged) remark([&] { return unjudged_words(code_, site); });
    for (const std::uint32_t site : touched->doubted_operands) {
      remark([&] {
        return "Not judged: " + site_words(code_, site) +
               ", whose alignment, size or block rank depends on data.";
      });
    }
    if (touched->is_spent)
      remark([] { return "Not judged: the rest of the kernel, since following it spent the budget."; });
    return std::move(result_);
  }

 private:
  template <class Words>
  void remark(const Words& words) {
    if (!wants_findings_) return;
    std::vector<std::string>& all = result_.found.remarks;
    if (const std::string added = words(); std::count(all.begin(), all.end(), added) == 0)
      all.push_back(added);
  }

  void refuse(errc code, const witness& w, const std::string& what) {
    if (result_.code != errc::ok) return;
    const std::string line = line_words(code_, code_.sites[w.site]);
    result_.code = code;
    result_.why = thread_words(w) + what + (line.empty() ? "" : " See " + line + ".");
  }

  void note_missing_wait() {
    constexpr const char* words =
        "launch overlaps the one before it, and the kernel never waits for that one: its PTX has no "
        "griddepcontrol.wait. Call cudaGridDependencySynchronize() before it touches that one's memory, or "
        "do not overlap it.";
    if (launch_.may_skip_wait) return remark([&] { return std::string("The ") + words; });
    if (result_.code != errc::ok) return;
    result_.code = errc::unsupported;
    result_.why = std::string("the ") + words;
  }

  // Whether what follows from a null pointer must be passed over.
  bool lacks_pointer() {
    const auto is_null = [](const argument_view& given) {
      for (unsigned at = 0; at + 8 <= given.bytes &&
                            (given.kind == argument_kind::pointer || given.kind == argument_kind::object);
           at += 8) {
        if (given.word_at(at, 8) == 0) return true;
      }
      return false;
    };
    if (!launch_.may_lack_pointers ||
        std::none_of(facts_.arguments, facts_.arguments + code_.parameter_count, is_null))
      return false;
    remark([] { return "Not judged: a node's null pointer, which may be set later."; });
    return true;
  }

  void refuse_rank(const witness& w) {
    const unsigned blocks = facts_.cluster[0] * facts_.cluster[1] * facts_.cluster[2];
    refuse(errc::cluster, w,
           " would use the shared memory of " +
               (w.begin < past_any_cluster ? "the block of rank " + digits_of(w.begin)
                                           : "a block whose rank is negative or huge") +
               ", and its cluster has " + count_of(blocks, "block") +
               ". Check the rank, and the cluster's size.");
  }

  void refuse_failure(const witness& w, errc code) {
    const site& place = code_.sites[w.site];
    if (place.kind == site_kind::broken_rule) return refuse(code, w, " would " + place.detail);
    if (lacks_pointer()) return;
    refuse(
        code, w,
        place.kind == site_kind::trap
            ? " would reach a trap."
            : " would fail " + (place.detail.empty() ? "an assert." : "the assert `" + place.detail + "`."));
  }

  // `rest` follows "would write bytes 4 to 7 of argument 2".
  void refuse_access(const witness& w, const std::string& rest) {
    const extent_of_origin e = memory_.extent_of(w.from);
    const site_kind kind = code_.sites[w.site].kind;
    const wide start = w.from.kind == base_kind::span ? e.start : 0;
    const std::string bytes =
        w.end - w.begin == 1 ? "byte " + digits_of(w.begin - start)
                             : "bytes " + digits_of(w.begin - start) + " to " + digits_of(w.end - 1 - start);
    const std::string place = w.from.kind == base_kind::absolute
                                  ? digits_of(w.end - w.begin) + " B at " + address_words(w.begin)
                                  : bytes + " of " + memory_.name_of(w.from);
    refuse(e.is_shared ? errc::shared_memory : e.overrun, w,
           (kind == site_kind::read    ? " would read "
            : kind == site_kind::write ? " would write "
                                       : " would update ") +
               place + rest);
  }

  void refuse_misaligned(const witness& w) {
    refuse_access(w, ", which are misaligned: the access needs " +
                         std::to_string(code_.sites[w.site].alignment) +
                         " B alignment. Check the pointer's offset, and any pitch.");
  }

  // `is_allocation` if the extent is what is left of one.
  void refuse_outside(const witness& w, const extent_of_origin& e, bool is_allocation) {
    if (w.begin < e.start) {
      return refuse_access(
          w, std::string(", before ") + (is_allocation ? "its allocation" : "its start") +
                 ". A negative offset comes from an index that overflows 32 bits, or from a missing guard.");
    }
    const wide first = w.from.kind == base_kind::span ? e.start : 0;
    const std::string needs =
        w.from.kind == base_kind::variable ? "The kernel needs at least " : "The launch needs at least ";
    if (w.from.kind == base_kind::absolute) return refuse_access(w, ", past the end of an allocation.");
    if (e.start + e.bytes < first)
      return refuse_access(
          w, ", which points " + digits_of(first - e.start - e.bytes) + " B past the end of its array.");
    refuse_access(w, ", which has " + length_words(e.start + e.bytes - first, e.element) +
                         (is_allocation ? " left in its allocation. " : ". ") + needs +
                         count_words(w.end - first, e.element) +
                         (is_allocation && e.element.bytes > 1 ? ", or " + digits_of(w.end) + " B." : "."));
  }

  void check(const reach& r) {
    extent_of_origin e = memory_.extent_of(r.from);
    const std::optional<reach::ends> touched = r.sure_ends();
    if (r.is_possible() && e.argument >= 0) used_ |= bit_of(e.argument);
    if (touched) note_reach(r.from, *touched, e);
    if (touched && e.has_address && e.address == 0 &&
        magnitude(touched->low.begin) < (r.from.kind == base_kind::absolute ? 65536 : likely_addresses.low)) {
      if (lacks_pointer()) return;
      return refuse_access(touched->low, r.from.kind == base_kind::absolute ? ", through a null pointer."
                                                                            : ", which is null.");
    }
    if (e.is_sized()) {
      if (r.low.furthest && r.low.furthest->begin < e.start) refuse_outside(*r.low.furthest, e, false);
      if (r.high.furthest && r.high.furthest->end > e.start + e.bytes)
        refuse_outside(*r.high.furthest, e, false);
    } else if (e.has_address && launch_.on_gpu && r.is_possible()) {
      check_allocations(r, e);
    } else if (touched) {
      remark([&] {
        return "Not judged: the accesses of " + memory_.name_of(r.from) + ", whose length is not known." +
               (e.argument >= 0 && !e.is_shared ? " Pass pf::pretend or a pf::buffer." : "");
      });
    }
    for (const std::optional<doubt>* each : {&r.low.beyond, &r.high.beyond}) {
      if (!*each || (e.is_sized() && (each == &r.low.beyond ? (*each)->offset >= e.start
                                                            : (*each)->offset <= e.start + e.bytes)))
        continue;
      remark([&] {
        return "Not judged: " + site_words(code_, (*each)->site) + " of " + memory_.name_of(r.from) +
               ((*each)->is_by_data ? ", whose reach depends on data, or on what is not followed."
                                    : ", since the search spent its budget.");
      });
    }
  }

  void note_reach(const origin& from, const reach::ends& touched, const extent_of_origin& e) {
    if (!wants_findings_) return;
    const auto widen_to = [&](byte_range& range, wide start) {
      const auto begin = static_cast<long long>(touched.low.begin - start);
      const auto end = static_cast<long long>(std::min<wide>(touched.high.end - start, unknown_length));
      range = range.begin == range.end ? byte_range{begin, end}
                                       : byte_range{std::min(range.begin, begin), std::max(range.end, end)};
    };
    if (from.kind == base_kind::extern_shared || from.kind == base_kind::span)
      widen_to(result_.found.shared_reach, 0);
    if (e.argument < 0) return;
    byte_range& own = result_.found.reaches[e.argument];
    if (own.begin == own.end || e.is_shared) widen_to(own, e.is_shared ? e.start : 0);
  }

  static void size_by(const allocated_range& home, extent_of_origin& e) {
    e.start = wide{home.begin} - e.address;
    e.bytes = home.end != 0 ? static_cast<long long>(home.end - home.begin) : unknown_length;
  }

  // Leaves `e` with the allocation that the accesses lie in, if that is one.
  void check_allocations(const reach& r, extent_of_origin& e) {
    const allocation_check memory(*launch_.on_gpu, kernel_, facts_, e.address);
    const unsigned long long bit = r.from.kind == base_kind::pointer ? bit_of(e.argument) : 0;
    const std::optional<reach::ends> touched = r.sure_ends();
    if (!touched) {
      // An offset that has all 64 bits of some data may lead anywhere.
      const bool has_any_offset = r.high.beyond && r.high.beyond->offset >= likely_addresses.high;
      if (bit != 0 && (has_any_offset || memory.is_just_before_allocation()))
        result_.pointers.in_bounds |= bit;
      return size_by(memory.around(0), e);
    }
    size_by(memory.holding(touched->low, touched->high), e);
    result_.pointers.in_bounds |= bit;
    if (e.is_sized()) return;

    std::optional<stray_access> furthest;
    bool is_all_allocated = true;
    const std::shared_ptr<const footprint> by_site =
        knowledge::of_process().footprint_of(kernel_, facts_, grouping::by_site);
    const wide own_end = wide{memory.around(0).end} - e.address;
    const bool fills_own =
        std::any_of(by_site->reaches.begin(), by_site->reaches.end(), [&](const reach& each) {
          return each.from.key() == r.from.key() && each.high.furthest && each.high.furthest->end == own_end;
        });
    for (const reach& each : by_site->reaches) {
      const std::optional<reach::ends> ends = each.sure_ends();
      if (each.from.key() != r.from.key() || !ends) continue;
      const std::optional<stray_access> stray = memory.find_stray(ends->low, ends->high, fills_own);
      if (stray && (!furthest || stray->by.end > furthest->by.end)) furthest = stray;
      is_all_allocated = is_all_allocated && memory.holding(ends->low, ends->high).end != 0;
    }
    if (!is_all_allocated && memory.around(touched->low.begin).end == 0 &&
        memory.around(touched->high.begin).end == 0)
      out_of_bounds_ |= bit;
    if (furthest && furthest->home.end != 0) {
      size_by(furthest->home, e);
      refuse_outside(furthest->by, e, true);
    } else if (furthest) {
      refuse_access(furthest->by,
                    (r.from.kind == base_kind::absolute ? "" : " (" + address_words(e.address) + ")") +
                        ", which " + furthest->fault);
    } else {
      remark([&] {
        return "Not judged: the accesses of " + memory_.name_of(r.from) +
               ", which lie in several allocations, or in memory whose size CUDA does not tell. Pass a "
               "pf::buffer.";
      });
    }
  }

  known_kernel& kernel_;
  const program& code_;
  const judged_launch& launch_;
  bool wants_findings_;
  const facts_of_launch facts_{kernel_.code, launch_};
  launch_memory memory_{code_, launch_.described, facts_, launch_.static_shared};
  judgement result_;
  unsigned long long out_of_bounds_ = 0;  // this and the next have a bit for each argument
  unsigned long long used_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
