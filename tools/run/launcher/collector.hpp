// Reads the ledgers of the program's processes.
#pragma once

#include <sys/shm.h>

#include "run/launcher/call_sites.hpp"
#include "run/report/totals.hpp"

namespace preflight::detail::run {

inline void say(const std::string& lines) {
  std::string out;
  for (std::string_view rest = lines; !rest.empty();) write(out, "preflight-run: ", take_line(rest), "\n");
  static_cast<void>(std::fwrite(out.data(), 1, out.size(), stderr));
}

class collector {
 public:
  totals run;

  // Prints what is new in that ledger.
  void look_at(int segment) {
    const auto [known, is_new] = ledgers_.try_emplace(segment);
    if (is_new) {
      shmid_ds status = {};
      void* const memory = shmctl(segment, IPC_STAT, &status) == 0 && status.shm_segsz >= sizeof(ledger)
                               ? shmat(segment, nullptr, 0)
                               : nullptr;
      if (!memory || reinterpret_cast<std::intptr_t>(memory) == -1) {
        ledgers_.erase(known);
        throw failure(joined("the shared memory of one of the program's processes cannot be read: ",
                             std::strerror(errno), "."));
      }
      known->second.book = static_cast<ledger*>(memory);
      ++run.processes;
    }
    take_findings(known->second);
  }

  // Adds up and lets go of each ledger whose process has ended, or of all.
  void harvest(bool all) {
    for (auto each = ledgers_.begin(); each != ledgers_.end();) {
      shmid_ds status = {};
      if (!all && shmctl(each->first, IPC_STAT, &status) == 0 && status.shm_nattch > 1) {
        ++each;
        continue;
      }
      add_up(each->second);
      shmdt(each->second.book);
      each = ledgers_.erase(each);
    }
  }

  // Prints the running launches, after an `occasion` such as "at Ctrl-C".
  void list_running(const std::string& occasion) {
    // A process that the same signal has ended no longer follows its events, so its last look must do.
    constexpr long long signal_delay = 100000000;
    const long long as_of = nanoseconds_now() - signal_delay;
    suspects found;
    run.running.clear();
    for (auto& [segment, each] : ledgers_) {
      ledger& book = *each.book;
      for (unsigned i = 0; i < std::min(book.journal_count, most_journals); ++i) {
        text list;
        add_running(list, book.journals[i].book, as_of, found);
        const std::string lines = with_sites(list.c_str(), book);
        for (std::string_view rest = lines; !rest.empty();) {
          std::string line(take_line(rest));
          run.running.push_back(line.erase(0, 2));  // add_snapshot indents it
        }
      }
    }
    const std::string subject = found.count == 1 ? "this launch" : joined("these ", found.count, " launches");
    std::string out = found.count == 0 ? joined(occasion, ", no launch was running.")
                                       : joined(occasion, ", ", subject, " ", state_of(found), ":");
    for (const std::string& line : run.running) write(out, "\n  ", line);
    say(out);
  }

 private:
  static constexpr int no_finding = -1;

  struct attached {
    ledger* book = nullptr;
    std::vector<int> findings;  // for each of its rows, an index into the run's
  };

  // "  sum at \x01:7: grid ..." gets the seventh site.
  std::string with_sites(const std::string& words, const ledger& book) {
    const std::string mark = joined(" at ", site_placeholder, ":");
    std::string out;
    std::string_view rest = words;
    for (std::size_t at = 0; (at = rest.find(mark)) != std::string_view::npos;) {
      const std::string_view before = rest.substr(0, at);
      const std::size_t name = before.rfind("  ");
      rest.remove_prefix(at + mark.size());
      const auto site = static_cast<int>(take_number(rest));
      write(
          out, before,
          sites_
              .describe(book, site, std::string(before.substr(name == std::string_view::npos ? 0 : name + 2)))
              .words);
    }
    return joined(out, rest);
  }

  void take_findings(attached& process) {
    const ledger& book = *process.book;
    while (process.findings.size() < book.findings.size())
      process.findings.push_back(take_finding(book.findings.rows[process.findings.size()], book));
  }

  int take_finding(const finding_row& row, const ledger& book) {
    const std::string symbol = book.string_at(row.symbol);
    const std::string sentence = with_sites(book.string_at(row.sentence), book);
    const described_site site = sites_.describe(book, row.site, symbol);
    if (row.kind == finding_kind::missing_opt_in && site.is_preflights_first_try) return no_finding;
    if (row.kind == finding_kind::note) {
      say(sentence);
      return no_finding;
    }
    const auto [known, is_new] = finding_numbers_.emplace(
        joined(symbol, "\n", site.words, "\n", gist_of(sentence)), static_cast<int>(run.findings.size()));
    if (!is_new) return known->second;
    const finding& added = run.findings.emplace_back(finding{
        row.kind, row.code, written_name(symbol), site.words, sentence, book.string_at(row.launch), 0});
    say(joined("finding ", run.findings.size(), ": ", added.message(),
               added.launch.empty() ? "" : "\n  " + added.launch_line()));
    return known->second;
  }

  kernel_total& total_of(const kernel_row& row, const ledger& book) {
    const std::string symbol = book.string_at(row.symbol);
    const std::string why = book.string_at(row.why_not_judged);
    const kernel_facts& facts = row.facts;
    const auto [known, is_new] = run.kernels.try_emplace(
        joined(symbol, "\n", row.device.sm, " ", row.device.sm_count, " ", facts.registers, " ",
               facts.static_shared, " ", facts.local_bytes, " ", facts.max_threads, why));
    if (is_new) known->second = {symbol, written_name(symbol), why, {}, row, {}, {}};
    return known->second;
  }

  static void add_configuration(kernel_total& kernel, const configuration_row& row) {
    std::vector<configuration_row>& all = kernel.configurations;
    const auto same = std::find_if(all.begin(), all.end(), [&](const configuration_row& c) {
      return sizes_of(c.shape) == sizes_of(row.shape);
    });
    if (same == all.end()) {
      if (all.size() < most_configurations_of_kernel) all.push_back(row);
      return;
    }
    same->launches += row.launches;
    same->nanoseconds += row.nanoseconds;
    widen(same->shared_reach, row.shared_reach);
    for (int i = 0; i < recorded_arguments; ++i) widen(same->reaches[i], row.reaches[i]);
  }

  void add_up(attached& process) {
    const ledger& book = *process.book;
    take_findings(process);
    std::map<unsigned, counter> retried;  // by the place of a kernel's symbol
    for (std::size_t i = 0; i < process.findings.size(); ++i) {
      const finding_row& row = book.findings.rows[i];
      if (process.findings[i] != no_finding)
        run.findings[process.findings[i]].count += std::max(row.count, counter{1});
      if (process.findings[i] == no_finding && row.kind == finding_kind::missing_opt_in)
        retried[row.symbol.at] += row.count;
    }
    std::vector<kernel_total*> kernels;
    for (const kernel_row& row : book.kernels) {
      kernel_total& total = *kernels.emplace_back(&total_of(row, book));
      total.launches.add(row.launches);
      total.launches.of[refused] -=
          std::min(total.launches.of[refused], std::exchange(retried[row.symbol.at], 0));
      for (const text_ref& remark : row.remarks) {
        if (remark.bytes != 0) total.remarks.insert(book.string_at(remark));
      }
    }
    for (const configuration_row& row : book.configurations) {
      if (row.launches > 0 && row.kernel < kernels.size()) add_configuration(*kernels[row.kernel], row);
    }
    run.is_cut |= book.is_full;
    run.graph_launches += book.graph_launches;
    run.unwatched_launches += book.unwatched_launches;
  }

  std::map<int, attached> ledgers_;  // by segment
  site_reader sites_;
  std::map<std::string, int> finding_numbers_;
};

}  // namespace preflight::detail::run
