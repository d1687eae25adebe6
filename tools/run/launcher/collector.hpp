// Reads the shared records of the program's processes, prints their findings, and adds them up.
#pragma once

#include <map>

#include "run/launcher/suppressions.hpp"
#include "run/report/report.hpp"

namespace preflight::detail::run {

class collector {
 public:
  collector(totals& run, suppression_list suppressions) : run_(run), suppressions_(std::move(suppressions)) {}

  // Prints the new findings in a process's shared memory, which is attached if it is new.
  void read_findings(int segment);
  // The findings of one of pytest's tests, each with its own numbers.
  std::string take_findings_of(counter test);
  // Prints the running launches, after an `occasion` such as "at Ctrl-C".
  void list_running(const std::string& occasion);
  // Adds up and detaches the records of each process that has ended.
  void collect_ended();
  // Adds up all the others, and gives the run its kernels.
  void finish();

 private:
  // A finding, a suppressed one or a remark. The list is null for a row that is none of those.
  struct finding_place {
    std::vector<finding>* list = nullptr;
    std::size_t index = 0;
  };

  struct process {
    const shared_records* records = nullptr;
    std::vector<finding_place> findings;  // for each finding_row
  };

  void add_new_findings(process& source);
  finding_place add_finding(const finding_row& row, const shared_records& records);
  void add_up(process& source);

  totals& run_;
  suppression_list suppressions_;
  std::map<int, process> processes_;  // by segment
  std::map<std::string, finding_place> finding_places_;
  std::map<counter, std::string> findings_by_pytest_;  // those that it has yet to take
  std::map<std::string, kernel_total> kernels_;        // by kernel_key
};

}  // namespace preflight::detail::run
