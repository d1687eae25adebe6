// Which accesses a guarded copy checks, and against which arrays.
#pragma once

#include <preflight/guard/provenance.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

struct array_ref {
  root origin;
  int span = none;  // the argument that is a shared_span in that extern array

  bool is_argument() const { return origin.variable == none; }
  bool operator==(const array_ref& other) const { return origin == other.origin && span == other.span; }
};

struct guard_spec {
  std::vector<int> arrays;       // the access must lie in one of these
  bool may_be_anywhere = false;  // or else in any live memory
  bool checks_alignment = true;  // and the rules on its other operands
  int map_argument = none;       // that holds a tensor copy's map
  int cache = none;              // checks with the same number share their last lookup
};

// A function gets a version for each call path that has guards. A path is an index into
// program::inlined_calls, or one of these.
inline constexpr int in_kernel = -1;
inline constexpr int any_path = -2;  // a call that the dry run did not follow leads to it
inline constexpr int unguarded_path = -3;

struct access_id {
  int path;
  int function;
  int statement;
  int number;  // among the statement's accesses

  auto key() const { return std::tuple(path, function, statement, number); }
  bool operator<(const access_id& other) const { return key() < other.key(); }
};

struct guard_request {
  std::vector<array_ref> arrays;
  std::map<access_id, guard_spec> guards;
  std::map<std::pair<int, int>, int> calls;  // from a path and a statement, to the path of its callee
  bool is_for_graph = false;

  int number_of(const array_ref& array) {
    const auto found = std::find(arrays.begin(), arrays.end(), array);
    if (found != arrays.end()) return static_cast<int>(found - arrays.begin());
    arrays.push_back(array);
    return static_cast<int>(arrays.size() - 1);
  }

  int path_of_call(int path, int statement) const {
    const auto found = calls.find({path, statement});
    return path == any_path ? any_path : found != calls.end() ? found->second : unguarded_path;
  }

  // Requests with the same key give the same copy.
  std::string key() const {
    std::string all = is_for_graph ? "g" : "s";
    for (const array_ref& a : arrays)
      write(all, "a", a.origin.variable, " ", a.origin.argument, " ", a.origin.offset, " ", a.span);
    for (const auto& [from, to] : calls) write(all, "c", from.first, " ", from.second, " ", to);
    for (const auto& [id, spec] : guards) {
      write(all, "h", id.path, " ", id.function, " ", id.statement, " ", id.number, " ", spec.may_be_anywhere,
            spec.checks_alignment, spec.map_argument);
      for (const int each : spec.arrays) write(all, " ", each);
    }
    return all;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
