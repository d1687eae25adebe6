// Reads a stored JSON report. Only this needs nlohmann/json, so the program builds without it.
#pragma once

#if __has_include(<nlohmann/json.hpp>)
#include <preflight/support/json_text.hpp>
#define PREFLIGHT_READS_BASELINES
#endif

#include "verify/read/stored_report.hpp"

namespace preflight::detail::verify {

#if defined(PREFLIGHT_READS_BASELINES)

inline const nlohmann::json& field_of(const nlohmann::json& object, const char* name,
                                      bool (nlohmann::json::*is_right)() const noexcept, const char* kind) {
  const auto found = object.find(name);
  if (found == object.end() || !((*found).*is_right)())
    throw bad_input(joined("is not a report of preflight-verify: \"", name, "\" is missing or not ", kind));
  return *found;
}

inline long long count_in(const nlohmann::json& object, const char* name, long long most = 1LL << 50) {
  const auto value = field_of(object, name, &nlohmann::json::is_number, "a number").get<double>();
  if (value < 0 || value > static_cast<double>(most) ||
      value != static_cast<double>(static_cast<long long>(value)))
    throw bad_input(joined("is damaged: \"", name, "\" is no whole number from 0 to ", most));
  return static_cast<long long>(value);
}

inline stored_entry stored_entry_of(const nlohmann::json& kernel) {
  using nlohmann::json;
  const auto text = [&](const char* name) {
    return field_of(kernel, name, &json::is_string, "text").get<std::string>();
  };
  const auto truth = [](const json& object, const char* name) {
    return field_of(object, name, &json::is_boolean, "true or false").get<bool>();
  };
  stored_entry entry{text("symbol"),          text("architecture"),
                     text("location"),        count_in(kernel, "local_bytes"),
                     truth(kernel, "spills"), {}};
  for (const json& block : field_of(kernel, "occupancy", &json::is_array, "a list")) {
    if (!truth(block, "allowed")) continue;
    entry.blocks.push_back({std::max(1, static_cast<int>(count_in(block, "threads", 1024))),
                            count_in(block, "extern_shared_bytes"),
                            static_cast<int>(count_in(block, "blocks_per_sm", 1024))});
  }
  return entry;
}

inline std::vector<stored_entry> parse_baseline(std::string_view text) {
  using nlohmann::json;
  // Some stored reports of version 1 hold a path's bytes as they are.
  const json report = parse_json<bad_input>(as_utf8(text));
  if (const long long version = count_in(report, "version"); version != json_version)
    throw bad_input(
        joined("is a report of version ", version, ", and this program reads version ", json_version));
  std::vector<stored_entry> entries;
  for (const json& kernel : field_of(report, "kernels", &json::is_array, "a list")) {
    const auto registers = kernel.find("registers");
    const bool was_only_ptx = registers != kernel.end() && registers->is_null();
    if (!was_only_ptx) entries.push_back(stored_entry_of(kernel));
  }
  return entries;
}

#else

[[noreturn]] inline std::vector<stored_entry> parse_baseline(std::string_view /*text*/) {
  throw bad_input(
      "cannot be read, because this program was compiled without nlohmann/json. Install that "
      "(nlohmann-json3-dev), and compile the program again.");
}

#endif

}  // namespace preflight::detail::verify
