#include "run/launcher/collector.hpp"

#include <preflight/watch/suspects.hpp>

#include <sys/shm.h>

#include <optional>
#include <sstream>

#include "common/descriptor_text.hpp"
#include "run/launcher/call_sites.hpp"
#include "run/launcher/command_line.hpp"

namespace preflight::detail::run {
namespace {

// Replaces each placeholder, as in "  sum at \x01:7: grid ...", with its call site.
std::string resolve_sites_in(const std::string& message, const shared_records& records) {
  const std::string mark = joined(" at ", site_placeholder, ":");
  std::string out;
  std::string_view rest = message;
  for (std::size_t at = 0; (at = rest.find(mark)) != std::string_view::npos;) {
    const std::string_view before = rest.substr(0, at);
    const std::size_t indent = before.rfind("  ");
    const std::string kernel(before.substr(indent == std::string_view::npos ? 0 : indent + 2));
    rest.remove_prefix(at + mark.size());
    write(out, before, resolve_call_site(records, static_cast<int>(take_number(rest)), kernel).suffix);
  }
  return joined(out, rest);
}

void add_configuration(kernel_total& kernel, const configuration_row& row) {
  std::vector<configuration_row>& all = kernel.configurations;
  const auto same = std::find_if(all.begin(), all.end(), [&](const configuration_row& c) {
    return sizes_of(c.shape) == sizes_of(row.shape);
  });
  if (same == all.end()) {
    if (all.size() < max_configurations_per_kernel) all.push_back(row);
    return;
  }
  same->launches += row.launches;
  same->nanoseconds += row.nanoseconds;
  widen(same->shared_reach, row.shared_reach);
  for (int i = 0; i < recorded_arguments; ++i) widen(same->reaches[i], row.reaches[i]);
}

// Empty for a row that the program has overwritten.
std::optional<watched_access> read_access(const access_row& row, const shared_records& records) {
  if (row.kind > access_kind::call || row.result > verdict::violated || row.reason > unknown_reason::pool)
    return {};
  access_verdict access{row.result,
                        row.kind,
                        records.string_at(row.statement),
                        row.ptx_line,
                        {},
                        {records.string_at(row.file), row.line},
                        {records.string_at(row.kernel_file), row.kernel_line},
                        records.string_at(row.array),
                        row.argument,
                        row.reason,
                        row.witness,
                        records.string_at(row.message)};
  std::istringstream calls(records.string_at(row.call_lines));
  for (int line = 0; calls >> line;) access.call_lines.push_back(line);
  return watched_access{access, row.is_guarded};
}

// Sorts a kernel's accesses into the order of its PTX, and keeps the worst verdict of each.
void merge_accesses(std::vector<watched_access>& accesses) {
  std::map<std::tuple<std::vector<int>, access_kind, std::string>, watched_access> worst;
  for (watched_access& each : accesses) {
    std::vector<int> lines(each.call_lines.rbegin(), each.call_lines.rend());
    lines.push_back(each.ptx_line);
    watched_access& kept = worst.try_emplace({lines, each.kind, each.statement}, each).first->second;
    if (supersedes(each, kept)) kept = std::move(each);
  }
  accesses.clear();
  for (auto& [place, each] : worst) accesses.push_back(std::move(each));
}

tools::kernel_outline outline_of(const kernel_total& kernel) {
  const kernel_row& first = kernel.first;
  tools::kernel_outline made;
  made.symbol = kernel.symbol;
  const kernel_facts& facts = first.facts;
  made.required_block = {facts.required_block[0], facts.required_block[1], facts.required_block[2]};
  if (facts.max_threads < first.device.threads_per_block) made.max_threads = facts.max_threads;
  made.static_variables.assign(
      first.static_variables,
      std::find(first.static_variables, first.static_variables + max_static_variables, 0));
  made.local_bytes = facts.local_bytes;
  bool uses_extern = first.uses_extern_shared;
  made.is_cooperative = !kernel.configurations.empty();
  for (const configuration_row& each : kernel.configurations) {
    uses_extern |= each.shape.shared_bytes > 0;
    made.is_cooperative &= each.shape.cooperative;
  }
  if (uses_extern) made.extern_element = "std::byte";
  return made;
}

}  // namespace

void collector::read_findings(int segment) {
  if (processes_.count(segment) == 0) {
    shmid_ds status = {};
    const void* const memory =
        shmctl(segment, IPC_STAT, &status) == 0 && status.shm_segsz >= sizeof(shared_records)
            ? shmat(segment, nullptr, 0)
            : nullptr;
    if (!memory || reinterpret_cast<std::intptr_t>(memory) == -1)
      throw_errno("the shared memory of one of the program's processes cannot be read", errno);
    processes_[segment].records = static_cast<const shared_records*>(memory);
    ++run_.processes;
  }
  add_new_findings(processes_[segment]);
}

void collector::list_running(const std::string& occasion) {
  // A process that the same signal has ended no longer polls its events, so its last poll must do.
  constexpr long long signal_delay = 100000000;
  const long long as_of = nanoseconds_now() - signal_delay;
  suspects found;
  run_.running.clear();
  for (const auto& [segment, each] : processes_) {
    const shared_records& records = *each.records;
    for (unsigned i = 0; i < std::min(records.journal_count, max_journals); ++i) {
      text list;
      add_running(list, records.journals[i].log, as_of, found);
      const std::string lines = resolve_sites_in(list.c_str(), records);
      for (std::string_view rest = lines; !rest.empty();) {
        std::string line(take_line(rest));
        run_.running.push_back(line.erase(0, 2));  // add_snapshot indents it
      }
    }
  }
  const std::string subject = found.count == 1 ? "this launch" : joined("these ", found.count, " launches");
  std::string out = found.count == 0 ? joined(occasion, ", no launch was running.")
                                     : joined(occasion, ", ", subject, " ", state_of(found), ":");
  for (const std::string& line : run_.running) write(out, "\n  ", line);
  print_message(out);
}

void collector::collect_ended() {
  for (auto each = processes_.begin(); each != processes_.end();) {
    shmid_ds status = {};
    const bool has_ended = shmctl(each->first, IPC_STAT, &status) != 0 || status.shm_nattch <= 1;
    if (has_ended) add_up(each->second);
    each = has_ended ? processes_.erase(each) : std::next(each);
  }
}

void collector::finish() {
  for (auto& [segment, each] : processes_) add_up(each);
  processes_.clear();
  std::multimap<counter, kernel_total*, std::greater<>> by_launches;
  std::map<std::string, std::set<std::string>> symbols_by_name;
  for (auto& [key, kernel] : kernels_) {
    by_launches.emplace(kernel.launches.all(), &kernel);
    symbols_by_name[kernel.name].insert(kernel.symbol);
  }
  tools::descriptor_writer writer;
  for (const auto& [launches, kernel] : by_launches) {
    tools::kernel_outline outline = outline_of(*kernel);
    outline.is_overloaded = symbols_by_name[kernel->name].size() > 1;
    kernel->descriptor_line = writer.line_for(outline);
    kernel->is_gap_suppressed =
        kernel->has_gap() && suppressions_.matches(kernel->symbol, {not_checked_kind});
    for (const finding& each : run_.remarks) {
      if (each.kernel == kernel->name) kernel->remarks.insert(each.message());
    }
    run_.kernels.push_back(std::move(*kernel));
  }
  run_.unused_suppressions = suppressions_.unused();
}

void collector::add_new_findings(process& source) {
  const shared_records& records = *source.records;
  while (source.findings.size() < records.findings.size())
    source.findings.push_back(add_finding(records.findings.rows[source.findings.size()], records));
}

collector::finding_place collector::add_finding(const finding_row& row, const shared_records& records) {
  const std::string symbol = records.string_at(row.symbol);
  const std::string explanation = resolve_sites_in(records.string_at(row.explanation), records);
  const resolved_site site = resolve_call_site(records, row.site, symbol);
  if (row.kind == finding_kind::missing_opt_in && site.is_retried_by_preflight) return {};
  if (row.kind == finding_kind::note) {
    print_message(explanation);
    return {};
  }
  const finding found{row.kind,
                      row.code,
                      kernel_source_name(symbol),
                      site.suffix,
                      explanation,
                      records.string_at(row.launch),
                      site.line,
                      {records.string_at(row.source_file), row.source_line}};
  const std::string text = joined(found.message(), found.launch.empty() ? "" : "\n  " + found.launch_line());
  std::vector<finding>& list = row.kind == finding_kind::remark ? run_.remarks
                               : suppressions_.matches(symbol, {found.kind_name(), to_string(found.code)})
                                   ? run_.suppressed
                                   : run_.findings;
  row.is_suppressed = &list == &run_.suppressed;
  if (&list == &run_.findings && row.test != 0) write(findings_by_pytest_[pytest_of(row.test)], text, "\n");
  const auto [known, is_new] = finding_places_.try_emplace(
      joined(symbol, "\n", site.line.file, site.suffix, "\n", without_numbers(explanation)),
      finding_place{&list, list.size()});
  if (!is_new) return known->second;
  list.push_back(found);
  if (&list == &run_.findings) print_message(joined("finding ", list.size(), ": ", text));
  if (&list == &run_.remarks) print_message("remark: " + found.message());
  return known->second;
}

std::string collector::take_findings_of(counter test) {
  const auto taken = findings_by_pytest_.extract(pytest_of(test));
  return taken ? taken.mapped() : "";
}

void collector::add_up(process& source) {
  const shared_records& records = *source.records;
  add_new_findings(source);
  std::map<unsigned, counter> retried;  // refusals that preflight retried, by the offset of a kernel's symbol
  for (std::size_t i = 0; i < source.findings.size(); ++i) {
    const finding_row& row = records.findings.rows[i];
    const auto [list, index] = source.findings[i];
    if (list) (*list)[index].count += std::max(row.count, counter{1});
    if (list) (*list)[index].stopped_accesses += row.stopped_accesses;
    if (!list && row.kind == finding_kind::missing_opt_in) retried[row.symbol.at] += row.count;
  }
  std::vector<kernel_total*> kernels;
  for (const kernel_row& row : records.kernels) {
    const std::string symbol = records.string_at(row.symbol);
    const std::string why = records.string_at(row.why_not_checked);
    const auto [known, is_new] = kernels_.try_emplace(kernel_key(symbol, row.device, row.facts, why));
    kernel_total& total = *kernels.emplace_back(&known->second);
    if (is_new) total = {symbol, kernel_source_name(symbol), {}, why, {}, {}, row, {}, {}};
    for (const outcome kind : {checked_in_part, not_checked}) {
      if (total.first_gaps[kind].empty()) total.first_gaps[kind] = records.string_at(row.first_gaps[kind]);
    }
    if (total.thread_gap.empty()) total.thread_gap = records.string_at(row.thread_gap);
    total.launches.add(row.launches, row.guarded_launches);
    total.launches.of[refused] -=
        std::min(total.launches.of[refused], std::exchange(retried[row.symbol.at], 0));
    for (const text_ref& remark : row.remarks) {
      if (remark.bytes != 0) total.remarks.insert(records.string_at(remark));
    }
  }
  for (const configuration_row& row : records.configurations) {
    if (row.launches > 0 && row.kernel < kernels.size()) add_configuration(*kernels[row.kernel], row);
  }
  for (const access_row& row : records.accesses) {
    std::optional<watched_access> access = read_access(row, records);
    if (access && row.kernel < kernels.size()) kernels[row.kernel]->accesses.push_back(std::move(*access));
  }
  for (kernel_total* const each : kernels) merge_accesses(each->accesses);
  run_.is_truncated |= records.is_full;
  run_.graph_launches += records.graph_launches;
  run_.unwatched_launches += records.unwatched_launches;
  shmdt(&records);
}

}  // namespace preflight::detail::run
