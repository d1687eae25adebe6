// The JSON of a tuning file, version 1.
#pragma once

#include <preflight/support/json_text.hpp>
#include <preflight/tune/choose/state.hpp>

#include <set>
#include <stdexcept>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline constexpr const char* format_name = "preflight tuning";
inline constexpr int format_version = 1;

// Its message continues a sentence that starts with the file's name.
struct bad_file : std::runtime_error {
  using std::runtime_error::runtime_error;
};

[[noreturn]] inline void refuse_field(const char* name, const char* kind) {
  throw bad_file(joined("is damaged: \"", name, "\" is missing, or not ", kind));
}

inline const nlohmann::json& field_in(const nlohmann::json& object, const char* name,
                                      bool (nlohmann::json::*is_right)() const noexcept, const char* kind) {
  const auto found = object.find(name);
  if (found == object.end() || !((*found).*is_right)()) refuse_field(name, kind);
  return *found;
}

inline std::string text_in(const nlohmann::json& object, const char* name) {
  return field_in(object, name, &nlohmann::json::is_string, "text").get<std::string>();
}

// Some programs write 4096 as 4096.0.
inline long long whole_number(const nlohmann::json& value, const char* name) {
  constexpr double exact = 0x1p53;
  const double real = value.is_number() ? value.get<double>() : 0.5;
  if (!value.is_number_integer() && (real != std::floor(real) || std::abs(real) > exact))
    refuse_field(name, "made of whole numbers");
  return value.get<long long>();
}

inline double amount_in(const nlohmann::json& object, const char* name) {
  constexpr double limit = 1e15;
  const auto value = field_in(object, name, &nlohmann::json::is_number, "a number").get<double>();
  if (value < 0 || value > limit) refuse_field(name, "a number from 0 to 1e15");
  return value;
}

inline int count_in(const nlohmann::json& object, const char* name) {
  const long long value = whole_number(field_in(object, name, &nlohmann::json::is_number, "a number"), name);
  if (value < 1 || value > INT_MAX) refuse_field(name, "a count from 1");
  return static_cast<int>(value);
}

inline errc code_named(const std::string& name) {
  for (int code = 1; code <= static_cast<int>(errc::uninitialised); ++code) {
    if (name == to_string(static_cast<errc>(code))) return static_cast<errc>(code);
  }
  refuse_field("refused", "the name of a pf::errc");
}

inline candidate_result candidate_from(const nlohmann::json& stored) {
  candidate_result read{text_in(stored, "name"), {}, {}, text_in(stored, "identity")};
  if (stored.contains("refused")) {
    read.status = {code_named(text_in(stored, "refused")), text_in(stored, "why").c_str()};
  } else {
    read.timing = {amount_in(stored, "microseconds"), amount_in(stored, "spread"),
                   count_in(stored, "samples"),
                   field_in(stored, "cold", &nlohmann::json::is_boolean, "true or false").get<bool>(),
                   stored.contains("remark") ? text_in(stored, "remark") : ""};
  }
  return read;
}

inline tuning_record record_from(const nlohmann::json& stored) {
  using nlohmann::json;
  tuning_record read{text_in(stored, "tuner"), text_in(stored, "gpu"), count_in(stored, "sms")};
  read.best = text_in(stored, "best");
  for (const json& size : field_in(stored, "sizes", &json::is_array, "a list"))
    read.sizes.push_back(whole_number(size, "sizes"));
  std::set<std::string> names;
  bool has_best = false;
  for (const json& each : field_in(stored, "candidates", &json::is_array, "a list")) {
    const candidate_result& added = read.candidates.emplace_back(candidate_from(each));
    if (!names.insert(added.name).second)
      throw bad_file(joined("is damaged: a result has ", in_quotes(shortened(added.name)), " twice"));
    if (each.contains("struct_sizes")) read.struct_sizes[added.name] = text_in(each, "struct_sizes");
    has_best = has_best || (added.name == read.best && added.status.ok());
  }
  if (!has_best) refuse_field("best", "the name of a candidate with a time");
  return read;
}

inline nlohmann::json json_of(const candidate_result& result) {
  const auto rounded = [](double value) { return std::round(value * 1e4) / 1e4; };
  nlohmann::json stored{{"name", result.name}, {"identity", result.identity}};
  if (result.status.ok()) {
    const timing& taken = result.timing;
    stored.update({{"microseconds", rounded(taken.microseconds)},
                   {"spread", rounded(taken.spread)},
                   {"samples", taken.samples},
                   {"cold", taken.is_cold}});
    if (!taken.remark.empty()) stored["remark"] = taken.remark;
  } else {
    stored.update({{"refused", to_string(result.status.code())}, {"why", result.status.message()}});
  }
  return stored;
}

inline nlohmann::json json_of(const tuning_record& record) {
  nlohmann::json stored{{"tuner", record.tuner},
                        {"gpu", record.gpu},
                        {"sms", record.sm_count},
                        {"sizes", record.sizes},
                        {"best", record.best}};
  for (const candidate_result& each : record.candidates) {
    nlohmann::json& added = stored["candidates"].emplace_back(json_of(each));
    if (const auto sizes = record.struct_sizes.find(each.name); sizes != record.struct_sizes.end())
      added["struct_sizes"] = sizes->second;
  }
  return stored;
}

// A file's results, kept as the JSON that was read, so that saving loses no field that someone added.
class stored_results {
 public:
  stored_results() = default;

  explicit stored_results(std::string_view text) : rest_(parse_json<bad_file>(text)) {
    if (!rest_.contains("format") || rest_["format"] != format_name)
      throw bad_file("is not a file of a tuner's results");
    if (const int version = count_in(rest_, "version"); version > format_version)
      throw bad_file(joined("has the newer version ", version,
                            ", and this release of preflight reads version ", format_version));
    field_in(rest_, "results", &nlohmann::json::is_array, "a list");
    for (nlohmann::json& each : rest_["results"]) {
      const result_key key = key_of(record_from(each));
      results_[key] = std::move(each);
    }
  }

  std::vector<tuning_record> of_tuner(const std::string& name) const {
    std::vector<tuning_record> found;
    for (const auto& each : results_) {
      if (std::get<0>(each.first) == name) found.push_back(record_from(each.second));
    }
    return found;
  }

  void put(const tuning_record& record, bool replaces) {
    if (replaces || results_.count(key_of(record)) == 0) results_[key_of(record)] = json_of(record);
  }

  // Results are sorted by key, so that a change makes a small diff.
  std::string text() && {
    nlohmann::json& list = rest_["results"] = nlohmann::json::array();
    for (auto& each : results_) list.push_back(std::move(each.second));
    return rest_.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
  }

 private:
  nlohmann::json rest_{{"format", format_name}, {"version", format_version}};
  std::map<result_key, nlohmann::json> results_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
