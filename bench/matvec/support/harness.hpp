// Runs GPU cases under Google Benchmark and prints them as one narrow table.
#pragma once

#include <benchmark/benchmark.h>

#include <functional>
#include <string>

namespace bench {

/// Adds a row. The body sets its own time, from events; if it throws, the row shows why and has no time.
void add_case(const std::string& name, std::function<void(benchmark::State&)> body);

/// Runs the rows that the command line selects. False if there are none, or if one failed.
bool run_cases();

}  // namespace bench
