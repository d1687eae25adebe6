// Runs GPU cases under Google Benchmark and prints them as one narrow table.
#pragma once

#include <benchmark/benchmark.h>
#include <preflight/tune/timing.hpp>

#include <functional>
#include <optional>
#include <string>

namespace bench {

/// Removes --chart=FILE from the command line, and gives its file.
std::optional<std::string> take_chart_flag(int& argc, char** argv);

/// Adds a row. The body calls pf::run_benchmark; if it throws, the row shows why and has no time.
void add_case(const std::string& name, std::function<void(benchmark::State&)> body);

/// The microseconds that pf::run_benchmark gave. Throws if it failed.
double microseconds_of(const preflight::timing& taken);

/// Runs the rows that the command line selects. False if there are none, or if one failed.
bool run_cases();

}  // namespace bench
