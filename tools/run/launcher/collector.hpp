// Reads the shared records of the program's processes, prints their findings, and adds them up.
#pragma once

#include <map>

#include "run/report/report.hpp"

namespace preflight::detail::run {

class collector {
 public:
  explicit collector(totals& run) : run_(run) {}

  // Prints the new findings in a process's shared memory, which is attached if it is new.
  void read_findings(int segment);
  // Prints the running launches, after an `occasion` such as "at Ctrl-C".
  void list_running(const std::string& occasion);
  // Adds up and detaches the records of each process that has ended.
  void collect_ended();
  // Adds up all the others, and gives the run its kernels.
  void finish();

 private:
  struct process {
    const shared_records* records = nullptr;
    std::vector<int> findings;  // for each finding_row, an index into the run's findings
  };

  void add_new_findings(process& source);
  int add_finding(const finding_row& row, const shared_records& records);
  void add_up(process& source);

  totals& run_;
  std::map<int, process> processes_;  // by segment
  std::map<std::string, int> finding_indices_;
  std::map<std::string, kernel_total> kernels_;  // by kernel_key
};

}  // namespace preflight::detail::run
