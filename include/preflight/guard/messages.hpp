// Puts the record of a bad access into a sentence.
#pragma once

#include <preflight/guard/plan.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

struct worded_fault {
  errc code = errc::pointer;
  std::string sentence;
  access_place place{};
};

class PREFLIGHT_LOCAL fault_messages {
 public:
  fault_messages(const guard_plan& plan, const fault_record& record)
      : plan_(plan), record_(record), check_(plan.copy->code.checks[record.check]) {
    locate();
    // A check that several loads share is about the first of them that is bad.
    const auto first_bad =
        std::find_if(check_.members.begin(), check_.members.end(), [&](const check_member& each) {
          return array_ != none ? is_outside(each) || is_misaligned(each)
                                : is_misaligned(each) || !is_live(each);
        });
    member_ = first_bad != check_.members.end() ? first_bad - check_.members.begin() : 0;
  }

  worded_fault words() const {
    const access_place& place = plan_.copy->places[record_.check][member_];
    const char* const verb = check_.kind == access_kind::read    ? "read "
                             : check_.kind == access_kind::write ? "write "
                                                                 : "update ";
    const std::uint32_t* const t = record_.thread;
    const std::uint32_t* const b = record_.block;
    return {array_ != none                             ? (*plan_.labels)[array_].overrun
            : check_.note == note_form::shared_address ? errc::shared_memory
            : check_.space == state_space::local       ? errc::local_memory
                                                       : errc::pointer,
            joined("thread (", t[0], ", ", t[1], ", ", t[2], ") of block (", b[0], ", ", b[1], ", ", b[2],
                   ") tried to ", verb, array_ != none ? in_array_text() : elsewhere_text(), " See ",
                   place.text, "."),
            place};
  }

 private:
  static std::string digits_of(wide number) { return decimal(number).c_str(); }
  const array_limits& limits() const { return plan_.limits[array_]; }
  const analysis::interval& allowed() const { return limits().for_access(check_.kind != access_kind::read); }

  // Sets the array, if there is one, and the offset or the address of the check's base.
  void locate() {
    const auto narrow = static_cast<std::uint32_t>(record_.noted);
    base_ = wide{record_.noted} - check_.low;
    if (check_.note == note_form::shared_address) {
      base_ = wide{static_cast<std::int32_t>(narrow)} - check_.low;
    } else if (check_.note == note_form::address) {
      find_nearest_array();
    } else if (array_ = check_.spec.arrays[0]; check_.note == note_form::index) {
      base_ = (check_.is_signed ? wide{static_cast<std::int32_t>(narrow)} : wide{narrow}) * check_.scale;
    } else {
      const wide offset = check_.note == note_form::offset ? static_cast<std::int64_t>(record_.noted)
                                                           : static_cast<std::int32_t>(narrow);
      base_ = offset + static_cast<std::int64_t>(plan_.words[check_.first_word]) - check_.low;
    }
  }

  void find_nearest_array() {
    const auto offset_in = [&](int array) {
      return wide{static_cast<std::int64_t>(record_.noted - plan_.limits[array].pointer)};
    };
    const auto distance_to = [&](int array) {
      return std::max(plan_.limits[array].reads.low - offset_in(array),
                      offset_in(array) - plan_.limits[array].reads.high);
    };
    for (const int each : check_.spec.arrays) {
      if (plan_.copy->code.arrays[each].is_argument() &&
          (array_ == none || distance_to(each) < distance_to(array_)))
        array_ = each;
    }
    if (array_ != none) base_ = offset_in(array_) - check_.low;
  }

  wide begin_of(const check_member& member) const { return base_ + member.first_byte; }
  bool is_outside(const check_member& member) const {
    return begin_of(member) < allowed().low ||
           begin_of(member) + std::max(member.bytes, 1LL) > allowed().high;
  }
  bool is_misaligned(const check_member& member) const {
    return (begin_of(member) - member.unused_bytes + (array_ != none ? limits().pointer : 0)) %
               member.alignment !=
           0;
  }
  bool is_live(const check_member& member) const {
    const auto address = static_cast<std::uint64_t>(begin_of(member));
    return allocated_around(address).end >= address + member.bytes;
  }

  std::string misaligned_text(const check_member& member) const {
    return joined(", misaligned: the access needs ", member.alignment,
                  " B alignment. Check the pointer's offset, and any pitch.");
  }

  static std::string bytes_text(wide first, long long count) {
    return count == 0   ? "from byte " + digits_of(first)
           : count == 1 ? "byte " + digits_of(first)
                        : joined("bytes ", digits_of(first), " to ", digits_of(first + count - 1));
  }

  std::string in_array_text() const {
    const check_member& member = check_.members[member_];
    const array_label& label = (*plan_.labels)[array_];
    const std::string start =
        joined(bytes_text(begin_of(member) - limits().origin, member.bytes), " of ", label.name);
    if (!is_outside(member) && is_misaligned(member)) return start + misaligned_text(member);
    const wide length = allowed().high - limits().origin;
    const std::string size =
        joined(digits_of(length), " B",
               label.element.empty()
                   ? ""
                   : joined(" (", digits_of(length / label.element_bytes), " ", label.element, ")"),
               limits().is_allocation ? " left in its allocation" : "");
    if (begin_of(member) < allowed().low) return joined(start, ", before its start. It has ", size, ".");
    return joined(start, ", which has ", size, ".",
                  is_outside(member) ? ""
                  : member.bytes == 0
                      ? " The access is too long for that, or its size or stride is not allowed."
                      : " The access needs more alignment than the array has, or names a block that its "
                        "cluster lacks.");
  }

  std::string elsewhere_text() const {
    const check_member& member = check_.members[member_];
    const bool is_shared = check_.note == note_form::shared_address;
    text address;
    address.add("0x%llx", static_cast<unsigned long long>(
                              is_shared ? static_cast<std::uint32_t>(begin_of(member)) : begin_of(member)));
    const std::string start = joined(member.bytes != 0 ? joined(member.bytes, " B ") : "", "at ",
                                     is_shared ? "the shared address " : "", address.c_str());
    constexpr wide near_null = 65536;
    if (!is_shared && analysis::magnitude(static_cast<std::int64_t>(begin_of(member))) < near_null)
      return start + ", through a null pointer.";
    if (is_misaligned(member)) return start + misaligned_text(member);
    if (is_shared) return start + ", outside its block's shared memory.";
    if (check_.space == state_space::local) return start + ", outside its thread's local arrays.";
    const auto first = static_cast<std::uint64_t>(begin_of(member));
    const live_range before = allocated_around((first - 1) / allocation_alignment * allocation_alignment);
    if (before.end != 0 && before.end < first + member.bytes)
      return joined(start, ", past the end of an allocation of ", before.end - before.begin, " B.");
    return start + ", which is in no live allocation: the memory was freed, or the pointer is junk.";
  }

  const guard_plan& plan_;
  const fault_record& record_;
  const check_description& check_;
  int array_ = none;
  wide base_ = 0;
  std::size_t member_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
