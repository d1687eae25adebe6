// Before a launch: the pointer checks and the dry run.
#pragma once

#include <preflight/watch/pointers.hpp>

#include "run/inject/limits.hpp"

namespace preflight::detail::run {

struct verdict {
  outcome reached = not_judged;
  configuration_row* configuration = nullptr;
  finding_row* finding = nullptr;
};

// Null once the kernel has as many as are kept. Its mutex is held.
inline configuration_row* configuration_for(watched_kernel& kernel, const launch_shape& shape) {
  const auto sizes = sizes_of(shape);
  for (configuration_row* const known : kernel.configurations) {
    if (sizes_of(known->shape) == sizes) return known;
  }
  if (kernel.configurations.size() == most_configurations_of_kernel) return nullptr;
  ledger& book = the_recorder().book();
  const auto index = static_cast<unsigned>(kernel.row - book.kernels.rows);
  const std::string key =
      joined(index, " ", std::string_view(reinterpret_cast<const char*>(sizes.data()), sizeof(sizes)));
  configuration_row* const added = the_recorder().row_for(book.configurations, key, [&] {
    return configuration_row{index, shape, occupancy_of(kernel.bound, shape), 0, 0, {}, {}};
  });
  if (added) kernel.configurations.push_back(added);
  return added;
}

inline void keep_remark(kernel_row& row, const std::string& remark) {
  if (row.remarks[most_remarks - 1].bytes != 0) return;
  const text_ref kept = the_recorder().keep(remark);
  *std::find_if(row.remarks, row.remarks + most_remarks - 1,
                [&](const text_ref& known) { return known.bytes == 0 || known.at == kept.at; }) = kept;
}

inline configuration_row* keep_findings(watched_kernel& kernel, const launch_shape& shape,
                                        const dry_findings& found) {
  const std::lock_guard<std::mutex> lock(kernel.mutex);
  for (const std::string& remark : found.remarks) keep_remark(*kernel.row, remark);
  configuration_row* const row = configuration_for(kernel, shape);
  if (!row) return nullptr;
  widen(row->shared_reach, found.shared_reach);
  for (std::size_t i = 0; i < std::min<std::size_t>(found.reaches.size(), recorded_arguments); ++i)
    widen(row->reaches[i], found.reaches[i]);
  return row;
}

inline dry_outcome dry_run_of(const seen_launch& launch, const launch_shape& shape) {
  const image_findings& code = launch.kernel.code;
  dry_outcome dry;
  if (!code.followed) return dry;
  if (code.reads_cluster_size &&
      (launch.call.may_change_cluster || (launch.call.is_node && shape.cluster.x == 0))) {
    dry.found.remarks = {"The launch is not judged: its cluster size is chosen later."};
    return dry;
  }
  dry = follow_launch(*code.followed, launch.as_watched(shape, launch.arguments.with_lengths()),
                      launch.call.is_node);
  launch.kernel.deciding_arguments |= dry.arguments_read;
  return dry;
}

inline outcome outcome_of(const watched_kernel& kernel, const dry_findings& found) {
  outcome reached = kernel.code.followed ? judged : not_judged;
  for (const std::string& remark : found.remarks) {
    if (starts_with(remark, "The launch is not judged")) return not_judged;
    if (starts_with(remark, "Not judged")) reached = judged_in_part;
  }
  return reached;
}

inline verdict judge_launch(const seen_launch& launch) {
  watched_kernel& kernel = launch.kernel;
  if (!kernel.is_loaded || !launch.arguments.missing().empty()) return {};
  const limit_check limits(launch);
  if (!limits.passes()) return {};
  const dry_outcome dry = dry_run_of(launch, limits.shape());
  verdict found{outcome_of(kernel, dry.found), keep_findings(kernel, limits.shape(), dry.found)};

  text why;
  if (!kernel.is_from_library)
    find_bad_pointer(launch.as_watched(limits.shape(), launch.arguments.with_lengths()), dry.pointers, why);
  if (!why.empty() || dry.code != errc::ok)
    found.finding = launch.report(finding_kind::before_launch, why.empty() ? dry.code : errc::pointer,
                                  why.empty() ? dry.why : why.c_str());
  return found;
}

// Changes with each call that maps, frees or shares memory.
inline std::atomic<counter> memory_epoch{0};

// A thread's latest verdicts, so that a launch which is repeated costs no query.
class verdict_memo {
 public:
  verdict of(const seen_launch& launch) {
    const counter epoch = memory_epoch.load(std::memory_order_relaxed);
    const counter key = key_of(launch, epoch);
    if (const entry& known = entries_[key % size]; known.key == key) {
      if (known.found.finding) count_one(known.found.finding->count);
      return known.found;
    }
    const verdict found = judge_launch(launch);
    const counter new_key = key_of(launch, epoch);  // the dry run may have read more arguments
    entries_[new_key % size] = {new_key, found};
    return found;
  }

 private:
  static constexpr counter size = 1024;

  static counter key_of(const seen_launch& launch, counter epoch) {
    counter key = launch.kernel.serial;
    const auto mix = [&](counter word) {
      const auto product = __uint128_t{key ^ 0x243F6A8885A308D3ULL} * 0x9E3779B97F4A7C15ULL;
      key = (static_cast<counter>(product >> 64) ^ static_cast<counter>(product)) + word;
    };
    const counter deciding = launch.kernel.deciding_arguments.load(std::memory_order_relaxed);
    const description& d = launch.arguments.described();
    for (const counter word :
         {epoch, deciding, static_cast<counter>(launch.site), static_cast<counter>(d.parameter_count),
          counter{launch.is_for_graph} + launch.call.is_node + counter{launch.call.may_change_cluster} * 4})
      mix(word);
    for (const unsigned length : sizes_of(launch.call.shape)) mix(length);
    for (int i = 0; i < d.parameter_count; ++i) {
      const parameter& p = d.parameters[i];
      if ((deciding >> (i % 64) & 1) == 0 && p.kind != value_kind::pointer) continue;
      mix(i);
      for (unsigned at = 0; at < p.bytes; at += sizeof(counter)) {
        counter word = 0;
        std::memcpy(&word, static_cast<const char*>(launch.arguments.addresses()[i]) + at,
                    std::min<std::size_t>(sizeof(word), p.bytes - at));
        mix(word);
      }
    }
    mix(0);
    return key;
  }

  struct entry {
    counter key = 0;
    verdict found;
  };
  entry entries_[size];
};

}  // namespace preflight::detail::run
