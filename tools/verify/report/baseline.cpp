// Reads a stored JSON report, and compares the entries with it.
#include <preflight/check/architectures.hpp>
#include <preflight/check/kernel_rules.hpp>
#include <preflight/check/occupancy.hpp>

#include "verify/report/report.hpp"

// Only a baseline needs nlohmann/json, so a project that uses none can build the gate without it.
#if __has_include(<nlohmann/json.hpp>)
#include <preflight/support/json_text.hpp>
#endif

namespace preflight::detail::verify {
namespace {

// `is_same_descriptor` is false if it is unknown which descriptor the stored entry had. Then only the
// code is compared, with the extern shared memory that was stored.
std::string occupancy_regression(const report_entry& entry, const baseline_entry& stored,
                                 bool is_same_descriptor) {
  const kernel_build& build = *entry.build;
  if (!is_known_architecture(build.sm)) return {};
  std::string worst;
  int most_lost = 0;
  int best_before = 0;
  bool has_block_in_common = false;
  for (const baseline_block& block : stored.blocks) {
    const int warps = block.blocks_per_sm * warps_in(block.threads);
    best_before = std::max(best_before, warps);
    if (!allows(*entry.described, block.threads) ||
        (build.launch_bound > 0 && block.threads > build.launch_bound))
      continue;
    has_block_in_common = true;
    const long long bytes = is_same_descriptor && !entry.assumes_extern
                                ? fixed_extern_bytes(*entry.described, block.threads)
                                : block.extern_bytes;
    const occupancy now = occupancy_of(build, block.threads, bytes);
    if (warps - now.warps_per_sm <= most_lost) continue;
    most_lost = warps - now.warps_per_sm;
    worst = joined("with ", block.threads, " threads, ", count_of(now.blocks_per_sm, "block"),
                   " fit on an SM where ", block.blocks_per_sm, " did, limited by ",
                   detail::name_of(now.limited_by));
  }
  const block_occupancy* const best = best_block(entry);
  if (has_block_in_common || !is_same_descriptor || !best || best->resident.warps_per_sm >= best_before)
    return worst;
  return joined("its best block keeps ", best->resident.warps_per_sm, " warps on an SM where ", best_before,
                " were");
}

std::vector<std::string> regressions_of(const report_entry& entry, const baseline_entry& stored,
                                        bool is_same_descriptor) {
  const kernel_build& build = *entry.build;
  std::vector<std::string> found;
  if (build.spills && !stored.spills)
    found.push_back(joined("spills registers on ", build.architecture, ", and did not in the baseline."));
  if (build.facts.local_bytes > stored.local_bytes) {
    found.push_back(joined("has ", build.facts.local_bytes, " B of local memory on ", build.architecture,
                           ", up from ", stored.local_bytes, " B in the baseline."));
  }
  if (const std::string fall = occupancy_regression(entry, stored, is_same_descriptor); !fall.empty())
    found.push_back(
        joined("has a lower occupancy on ", build.architecture, " than in the baseline: ", fall, "."));
  return found;
}

}  // namespace

bool compare_with_baseline(const std::vector<report_entry>& entries,
                           const std::vector<baseline_entry>& baseline, const std::string& path,
                           diagnostic_list& diagnostics) {
  struct same_key {
    std::vector<const baseline_entry*> stored;
    std::vector<const report_entry*> built;
  };
  // A symbol may hold a hash of its file, and a checkout may move. Only a file's name tells static kernels
  // apart.
  std::map<std::string, same_key> by_signature;
  std::map<std::string, same_key> by_file;
  const auto signature_key = [](const std::string& symbol, const std::string& architecture) {
    return joined(demangled_signature(symbol), "\n", architecture, "\n");
  };
  const auto file_of = [](const std::string& location) {
    const std::string file = as_utf8(location.substr(0, location.rfind(':')));
    return file.substr(file.rfind('/') + 1);
  };
  for (const baseline_entry& stored : baseline) {
    const std::string key = signature_key(stored.symbol, stored.architecture);
    by_signature[key].stored.push_back(&stored);
    by_file[key + file_of(stored.location)].stored.push_back(&stored);
  }
  for (const report_entry& entry : entries) {
    if (!entry.build->has_machine_code) continue;
    const std::string key = signature_key(entry.kernel->symbol, entry.build->architecture);
    same_key& in_file = by_file[key + file_of(entry.location)];
    (in_file.stored.empty() && by_signature[key].stored.size() == 1 ? by_signature[key] : in_file)
        .built.push_back(&entry);
  }

  bool is_worse = false;
  std::set<const baseline_entry*> matched;
  for (const auto* const groups : {&by_file, &by_signature}) {
    for (const auto& [key, group] : *groups) {
      const bool is_one_to_one = group.stored.size() == group.built.size();
      if (!group.built.empty()) matched.insert(group.stored.begin(), group.stored.end());
      for (std::size_t i = 0; i < group.built.size(); ++i) {
        const report_entry& entry = *group.built[i];
        if (group.stored.empty()) {
          diagnostics.add({severity::note, joined("is not in the baseline for ", entry.build->architecture,
                                                  ", so it was not compared.")},
                          entry.location, entry.kernel->name);
          continue;
        }
        for (const std::string& text :
             regressions_of(entry, *group.stored[is_one_to_one ? i : 0], is_one_to_one)) {
          diagnostics.add({severity::error, text}, entry.location, entry.kernel->name);
          is_worse = true;
        }
      }
    }
  }
  for (const baseline_entry& stored : baseline) {
    if (matched.count(&stored) != 0) continue;
    diagnostics.add({severity::note, joined("is in the baseline for ", stored.architecture,
                                            ", and no kernel of this build matches it.")},
                    path, kernel_source_name(stored.symbol));
  }
  if (matched.empty() && !entries.empty()) {
    diagnostics.add(
        {severity::not_verified,
         "is a baseline with none of these kernels on these architectures, so nothing was compared"},
        path, "");
  }
  return is_worse;
}

#if __has_include(<nlohmann/json.hpp>)

const bool reads_baselines = true;

namespace {

const nlohmann::json& field_of(const nlohmann::json& object, const char* name,
                               bool (nlohmann::json::*is_right)() const noexcept, const char* kind) {
  const auto found = object.find(name);
  if (found == object.end() || !((*found).*is_right)())
    throw bad_input(joined("is not a report of preflight-verify: \"", name, "\" is missing or not ", kind));
  return *found;
}

long long count_in(const nlohmann::json& object, const char* name, long long most = 1LL << 50) {
  const auto value = field_of(object, name, &nlohmann::json::is_number, "a number").get<double>();
  if (value < 0 || value > static_cast<double>(most) ||
      value != static_cast<double>(static_cast<long long>(value)))
    throw bad_input(joined("is damaged: \"", name, "\" is no whole number from 0 to ", most));
  return static_cast<long long>(value);
}

baseline_entry baseline_entry_of(const nlohmann::json& kernel) {
  using nlohmann::json;
  const auto text = [&](const char* name) {
    return field_of(kernel, name, &json::is_string, "text").get<std::string>();
  };
  const auto truth = [](const json& object, const char* name) {
    return field_of(object, name, &json::is_boolean, "true or false").get<bool>();
  };
  baseline_entry entry{text("symbol"),          text("architecture"),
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

}  // namespace

std::vector<baseline_entry> parse_baseline(std::string_view text) {
  using nlohmann::json;
  // Some stored reports of version 1 hold a path's bytes as they are.
  const json report = parse_json<bad_input>(as_utf8(text));
  if (const long long version = count_in(report, "version"); version != json_version)
    throw bad_input(
        joined("is a report of version ", version, ", and this program reads version ", json_version));
  std::vector<baseline_entry> entries;
  for (const json& kernel : field_of(report, "kernels", &json::is_array, "a list")) {
    const auto registers = kernel.find("registers");
    const bool was_only_ptx = registers != kernel.end() && registers->is_null();
    if (!was_only_ptx) entries.push_back(baseline_entry_of(kernel));
  }
  return entries;
}

#else

const bool reads_baselines = false;

std::vector<baseline_entry> parse_baseline(std::string_view /*text*/) {
  throw bad_input(
      "cannot be read, because this program was compiled without nlohmann/json. Install that "
      "(nlohmann-json3-dev), and compile the program again.");
}

#endif

}  // namespace preflight::detail::verify
