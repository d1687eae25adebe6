// Numbers the guarded launches, and reads what their guards have recorded. Nothing here waits for the GPU.
#pragma once

#include <preflight/guard/messages.hpp>
#include <preflight/support/per_thread.hpp>

#include <deque>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

struct guard_fault {
  std::uint64_t ticket = 0;
  std::uint64_t bad_accesses = 0;  // that were not seen before
  bool is_new = false;             // else this only adds to the count of an earlier one
  worded_fault words{};
  launch_snapshot launch{};  // its name is empty if the launch is no longer known
  int device = 0;
  std::shared_ptr<const void> note{};  // as given to `issue`
};

// All that a report needs of a launch. Its exact repeats share it.
struct PREFLIGHT_LOCAL issued_launch {
  guard_plan plan;
  std::shared_ptr<const void> note;
  int device;
  launch_snapshot launch;
};

struct PREFLIGHT_LOCAL latest_launch {
  std::vector<std::uint64_t> words;
  std::vector<void*> arguments;  // the launch's own, and then the words
  std::shared_ptr<const issued_launch> issued;

  void take(const guard_plan& plan, const watched_launch& launch, const std::shared_ptr<const void>& note) {
    words = plan.words;
    arguments.assign(launch.arguments, launch.arguments + launch.described.parameter_count);
    arguments.push_back(words.data());
    launch_snapshot now;
    take_snapshot(now, launch);
    const launch_snapshot* const before = issued ? &issued->launch : nullptr;
    if (!before || !(plan == issued->plan) || note != issued->note || now.line != before->line ||
        now.stream != before->stream || std::strcmp(now.file, before->file) != 0 ||
        !have_same_values(now, *before))
      issued =
          std::make_shared<const issued_launch>(issued_launch{plan, note, launch.bound.device.ordinal, now});
  }
};

class PREFLIGHT_LOCAL guarded_launches {
 public:
  // Returns the arguments for a launch of the plan's copy, which last until the thread's next call.
  void** issue(const guard_plan& plan, const watched_launch& launch,
               const std::shared_ptr<const void>& note) {
    latest_launch& own = per_thread<latest_launch>();
    own.take(plan, launch, note);
    if (launch.is_for_graph) plan.copy->is_in_graph = true;

    const std::lock_guard<std::mutex> lock(mutex_);
    ring& latest = rings_[launch.is_for_graph];
    const std::uint64_t number = ++latest.count;
    if (latest.entries.size() <= number % remembered) latest.entries.resize(number % remembered + 1);
    entry& added = latest.entries[number % remembered];
    own.words[ticket_word] = added.ticket =
        launch.is_for_graph ? 2 * number + 1
                            : 2 * number | plan.copy->memory->table.generation() << address_bits;
    added.issued = own.issued;
    added.has_fault = false;
    return own.arguments.data();
  }

  static bool has_news() {
    for (const context_memory* each = the_context_memories().first(); each; each = each->next) {
      if (__atomic_load_n(&each->shared.has_news, __ATOMIC_RELAXED) != 0) return true;
    }
    return false;
  }

  // In the order of the launches.
  std::vector<guard_fault> collect() {
    const std::lock_guard<std::mutex> lock(mutex_);
    std::vector<guard_fault> found;
    for (context_memory* each = the_context_memories().first(); each; each = each->next) {
      if (__atomic_exchange_n(&each->shared.has_news, 0, __ATOMIC_ACQ_REL) == 0) continue;
      for (unsigned slot = 0; slot < slot_count; ++slot)
        read_slot(each->shared.records[slot], each->counts_seen[slot], found);
    }
    std::sort(found.begin(), found.end(), [](const guard_fault& a, const guard_fault& b) {
      return a.ticket << (64 - address_bits) < b.ticket << (64 - address_bits);
    });
    return found;
  }

  // Whether the address lies between the end of one of the launch's allocations and where the next could
  // start.
  bool is_slack(std::uint64_t ticket, std::uint64_t address) {
    const std::lock_guard<std::mutex> lock(mutex_);
    const entry* const known = find(ticket);
    return known && std::any_of(known->issued->plan.limits.begin(), known->issued->plan.limits.end(),
                                [&](const array_limits& each) {
                                  const auto end = static_cast<std::uint64_t>(each.pointer + each.reads.high);
                                  return each.is_allocation && address >= end &&
                                         address < round_up<std::uint64_t>(end, allocation_alignment);
                                });
  }

 private:
  static constexpr std::size_t remembered = 16384;

  struct entry {
    std::uint64_t ticket = 0;
    std::shared_ptr<const issued_launch> issued;
    bool has_fault = false;
  };

  // A graph may run long after many launches on streams, so each kind has its own.
  struct ring {
    std::deque<entry> entries;
    std::uint64_t count = 0;
  };

  entry* find(std::uint64_t ticket) {
    std::deque<entry>& entries = rings_[ticket % 2].entries;
    const std::size_t index = ticket / 2 % remembered;
    return index < entries.size() && entries[index].issued && entries[index].ticket == ticket
               ? &entries[index]
               : nullptr;
  }

  void read_slot(fault_record& shared, std::uint64_t& count_seen, std::vector<guard_fault>& found) {
    const bool is_full = __atomic_load_n(&shared.is_full, __ATOMIC_ACQUIRE) != 0;
    const std::uint64_t count =
        std::max(__atomic_load_n(&shared.count, __ATOMIC_RELAXED), count_seen + (is_full ? 1 : 0));
    if (count == count_seen) return;
    const std::uint64_t ticket = __atomic_load_n(&shared.ticket, __ATOMIC_RELAXED);
    entry* const known = find(ticket);
    // A count may arrive before its record.
    if (!is_full && (!known || !known->has_fault)) return;
    guard_fault fault{ticket, count - std::exchange(count_seen, count), is_full};
    if (is_full && known && shared.check < known->issued->plan.copy->code.checks.size()) {
      fault.words = fault_messages(known->issued->plan, shared).words();
      fault.launch = known->issued->launch;
      fault.device = known->issued->device;
    } else if (is_full) {
      fault.words.sentence = joined("a launch tried to make a bad access. It is no longer known, as ",
                                    remembered, " others have followed it.");
    }
    if (is_full) __atomic_store_n(&shared.is_full, 0, __ATOMIC_RELEASE);
    if (known) known->has_fault = true;
    if (known) fault.note = known->issued->note;
    if (!known || !known->issued->plan.is_reported) found.push_back(std::move(fault));
  }

  std::mutex mutex_;
  ring rings_[2];  // for streams, and for graphs
};

// Never destroyed, since a destructor may launch.
PREFLIGHT_LOCAL inline guarded_launches& the_guarded_launches() {
  static auto* const all = new guarded_launches;
  return *all;
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
