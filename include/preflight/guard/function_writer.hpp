// Writes the body of one version of a function, with its checks. A failed check only sets a bit. The bits are
// flushed to the launch's record before a thread can run that check again, wait for another, or end.
#pragma once

#include <preflight/guard/instruction_writer.hpp>
#include <preflight/guard/loop_test_writer.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

struct version {
  int path;
  int function;

  bool operator<(const version& other) const {
    return std::pair(path, function) < std::pair(other.path, other.function);
  }
  std::string name(const kernel_source& source) const {
    return joined(source.functions[function].name, function == 0 ? "" : joined("$pf", path - unguarded_path));
  }
};

struct written_body {
  std::string declarations;  // those of the outermost scope, and ours
  std::string code;
  std::vector<version> callees;
};

class function_writer {
 public:
  function_writer(copy_in_progress& copy, const provenance_analysis& values, version which)
      : copy_(copy),
        values_(values),
        version_(which),
        function_(copy.source.functions[which.function]),
        statements_(function_.statements()),
        checks_(check_planner(copy.source, copy.request, which.path, which.function).plan()),
        fast_loops_(fast_loop_finder(copy.source, function_, checks_).find()),
        first_check_(static_cast<int>(copy.made.checks.size())) {}

  written_body write() && {
    survey();
    for (int i = 0; i < static_cast<int>(statements_.size()); ++i) {
      write_statement(i);
      if (const auto loop = fast_loops_.find(i); loop != fast_loops_.end())
        i = write_both_versions(i, loop->second);
    }
    flush();
    declare_registers();
    return std::move(body_);
  }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    append(out_, {parts..., "\n"});
  }

  void survey() {
    const std::size_t count = statements_.size();
    needs_flush_.resize(count);
    data_branches_.resize(count + 1);
    waits_.resize(count + 1);
    std::vector<int> scopes;
    std::size_t next_check = 0;
    int segment = 0;
    for (int i = 0; i < static_cast<int>(count); ++i) {
      const ptx_statement& each = statements_[i];
      const std::string_view name = each.kind == statement_kind::instruction ? each.operation() : "";
      const auto before = static_cast<int>(next_check);
      for (; next_check < checks_.all.size() && checks_.all[next_check].statement() == i; ++next_check)
        indices_[checks_.all[next_check].indexed.statement] = checks_.all[next_check].indexed.index;
      if (static_cast<int>(next_check) - segment > checks_per_segment) segment = before;
      segments_.push_back(segment);

      if (each.kind == statement_kind::open_scope) scopes.push_back(i);
      if (each.kind == statement_kind::close_scope) scopes.pop_back();
      // Nothing may come between a call and the stores of its arguments.
      if (name == "call") needs_flush_[scopes.empty() ? i : scopes.back()] = true;
      if (is_one_of(name, {"ret", "exit", "trap", "bar", "barrier"}) && !contains(each.word, ".warp"))
        needs_flush_[i] = true;
      if (name == "bra" && function_.targets[i] != none && function_.targets[i] < i)
        needs_flush_[function_.targets[i]] = true;
      const bool is_decided_by_data = values_.of(function_.predicates[i]).has(provenance::is_data);
      data_branches_[i + 1] =
          data_branches_[i] + int{name == "brx" || name == "call" ||
                                  (is_one_of(name, {"bra", "ret", "exit"}) && is_decided_by_data)};
      waits_[i + 1] = waits_[i] + int{name == "nanosleep" || contains(each.word, ".try_wait")};
    }
    indices_.erase(none);
  }

  void write_statement(int index) {
    const ptx_statement& statement = statements_[index];
    if (statement.kind == statement_kind::location) return;
    depth_ += int{statement.kind == statement_kind::open_scope} -
              int{statement.kind == statement_kind::close_scope};
    if (segments_[index] != segment_ || needs_flush_[index]) flush();
    segment_ = segments_[index];
    if (statement.kind == statement_kind::directive) return write_directive(statement, depth_ == 0);
    if (statement.kind == statement_kind::instruction) return write_instruction(index);
    add(statement.word, statement.kind == statement_kind::label ? ":" : "");
    may_have_failed_ |= failed_at_labels_.count(index) != 0;
  }

  void write_fast_run(const fast_run& run, const std::string& slow, std::string& exits) {
    std::set<int> hoisted;
    for (const fast_stage& stage : run.stages) {
      for (const int each : stage.hoisted) write_instruction(each);
      hoisted.insert(stage.hoisted.begin(), stage.hoisted.end());
      add("mov.pred %pf_fast, 1;");
      tests_.write_tests(stage.checks, run.first);
      passed_.insert(stage.checks.begin(), stage.checks.end());
      add("@!%pf_fast bra ", tests_.exit_that_keeps(stage.hoisted, slow, exits), ";");
    }
    for (int i = run.first; i < run.end; ++i) {
      if (statements_[i].kind == statement_kind::instruction && hoisted.count(i) == 0) write_instruction(i);
    }
  }

  // After the loop's label. The guarded version makes one trip, and then goes back there. Returns its branch.
  int write_both_versions(int head, const fast_loop& loop) {
    flush();
    const std::string fast = copy_.new_label();
    const std::string done = copy_.new_label();
    const auto slow = [&](const fast_run& run) { return joined(fast, "_", run.first); };
    const std::string goes_on = predicate_of(statements_[loop.branch]);
    for (auto each = checks_.by_statement.lower_bound(head);
         each != checks_.by_statement.lower_bound(loop.branch); ++each)
      add("mov.pred %pf_bad", each->second, ", 0;");
    tests_.count_safe_trips(loop.steps, slow(loop.runs[0]));
    for (const auto& each : loop.steps) passed_.insert(each.first);
    add(fast, ":\n.pragma \"nounroll\";");
    std::string exits;
    for (const fast_run& each : loop.runs) write_fast_run(each, slow(each), exits);
    passed_.clear();
    add("sub.s32 %pf_trips, %pf_trips, 1; setp.gt.and.s32 %pf_p, %pf_trips, %pf_last, ", goes_on,
        "; @%pf_p bra ", fast, ";");
    add("@", opposite(goes_on), " bra ", done, "; bra ", slow(loop.runs[0]), ";\n", exits);

    for (const fast_run& each : loop.runs) {
      add(slow(each), ":");
      for (int i = each.first; i < each.end; ++i) write_statement(i);
    }
    count_trip(1);
    add("@", goes_on, " bra ", statements_[head].word, ";\n", done, ":");
    return loop.branch;
  }

  void write_directive(const ptx_statement& directive, bool is_outermost) {
    const bool declares = directive.first_variable < directive.end_variable;
    const bool is_shared =
        declares && function_.text->body.variables[directive.first_variable].space == state_space::shared;
    if (is_shared && version_.function != 0) return;
    std::string& to = is_shared || (declares && is_outermost) ? body_.declarations : out_;
    const bool is_for_next_load =
        directive.word == ".pragma" && contains(directive.tokens[0], "used_bytes_mask");
    detail::write(is_for_next_load ? pragma_ : to, directive.word, " ",
                  text_of(directive.tokens.first, directive.tokens.last), ";\n");
  }

  const char* leave() const { return copy_.source.has_counted_barrier ? "trap" : "exit"; }

  void record() {
    out_ += copy_.load_header(version_.function) + record_code(first_check_ + segment_);
    add("sub.s32 %pf_trips, %pf_trips, ", trips_for_a_bad_access, "; setp.lt.s32 %pf_p, %pf_trips, 0;");
    // A value of 0 in place of a skipped load could make the recursion endless.
    add(function_.is_recursive ? "" : "@%pf_p ", leave(), ";");
  }

  void flush() {
    if (!std::exchange(may_have_failed_, false)) return;
    const std::string done = copy_.new_label();
    add("setp.eq.u32 %pf_p, %pf_failed, 0; @%pf_p bra ", done, ";");
    record();
    add(done, ":");
  }

  // Any cycle has a backward branch that spans its exit. A loop with no branch on data ends by itself, and
  // `record` cuts its bad accesses short, unless a callee makes them.
  void before_backward_branch(int head, int branch) {
    if (data_branches_[branch + 1] == data_branches_[head]) return flush();
    count_trip(waits_[branch] != waits_[head] ? trips_for_a_wait : 1);
  }

  void count_trip(int weight) {
    const std::string done = copy_.new_label();
    add("sub.s32 %pf_trips, %pf_trips, ", weight, ";");
    add("setp.ge.s32 %pf_p, %pf_trips, 0;");
    if (may_have_failed_) add("setp.eq.and.u32 %pf_p, %pf_failed, 0, %pf_p;");
    add("@%pf_p bra ", done, ";");
    if (may_have_failed_) {
      flush();
      add("setp.ge.s32 %pf_p, %pf_trips, 0; @%pf_p bra ", done, ";");
    }
    out_ += copy_.load_header(version_.function) + poll_code(leave());
    add(done, ":");
  }

  void before_branch(int index) {
    const int target = function_.targets[index];
    if (target < index) return before_backward_branch(std::max(target, 0), index);
    if (segments_[target] != segment_) flush();
    if (may_have_failed_) failed_at_labels_.insert(target);
  }

  // Returns the predicate under which the statement runs, or nothing.
  std::string write_checks(int index) {
    const ptx_statement& statement = statements_[index];
    std::string runs = predicate_of(statement);
    std::string bad;
    for (auto [each, last] = checks_.by_statement.equal_range(index); each != last; ++each) {
      if (passed_.count(each->second) != 0) continue;
      const check& planned = checks_.all[each->second];
      bad = joined("%pf_bad", each->second);
      if (planned.statement() == index) {
        copy_.made.checks.push_back(check_writer(copy_, version_.function, planned, caches_, out_)
                                        .write(version_.path, bad, each->second - segment_));
        may_have_failed_ = true;
      }
      if (planned.first.form == access_form::descriptors) {
        replaces_descriptors_ = true;
        return runs;
      }
      if (!runs.empty()) add("and.pred %pf_runs, ", runs, ", !", bad, ";");
      runs = runs.empty() ? opposite(bad) : "%pf_runs";
    }
    if (!bad.empty()) instructions_.clear_results(statement, bad);
    return runs;
  }

  std::string operands_of_call(int index) {
    const version callee{copy_.request.path_of_call(version_.path, index), function_.targets[index]};
    body_.callees.push_back(callee);
    const ptx_call call(statements_[index]);
    const auto listed = [](const std::vector<token_range>& all) {
      return all.empty() ? "" : text_of(all[0].first, all.back().last);
    };
    return joined(call.results.empty() ? "" : joined("(", listed(call.results), "), "),
                  callee.name(copy_.source), ", (", listed(call.arguments),
                  call.arguments.empty() ? "" : ", ", "%pf_thread)");
  }

  void write_instruction(int index) {
    const ptx_statement& statement = statements_[index];
    const std::string_view name = statement.operation();
    if (name == "bra" || name == "brx") before_branch(index);
    if (const auto kept = indices_.find(index); kept != indices_.end())
      add("cvt.u32.u32 %pf_index", index, ", ", kept->second, ";");
    const std::string runs = write_checks(index);
    if (name == "call" && function_.targets[index] != none)
      return add(runs.empty() ? "" : joined("@", runs, " "), statement.word, " ", operands_of_call(index),
                 ";");
    instructions_.write(statement, runs, std::exchange(pragma_, {}),
                        std::exchange(replaces_descriptors_, false));
  }

  void declare_registers() {
    std::string& to = body_.declarations;
    detail::write(to, ".reg .pred %pf_p, %pf_q, %pf_in, %pf_on, %pf_runs, %pf_fast, %pf_is_stale, %pf_bad<",
                  checks_.all.size() + 1, ">;\n",
                  ".reg .b32 %pf_s, %pf_u, %pf_v, %pf_narrow_offset, %pf_failed, %pf_trips, %pf_last;\n"
                  ".reg .b64 %pf_base, %pf_a, %pf_t, %pf_limit, %pf_size, %pf_offset, %pf_device, %pf_host, "
                  "%pf_ticket;\n"
                  ".reg .b64 %pf_variable<4>, %pf_descriptor<3>, %pf_begin<",
                  lookup_caches + 1, ">, %pf_end<", lookup_caches + 1, ">;\n");
    for (const auto& each : indices_) detail::write(to, ".reg .b32 %pf_index", each.first, ";\n");
    detail::write(to, "mov.b32 %pf_failed, 0; mov.b32 %pf_trips, ", trips_between_polls, ";\n");
    for (std::size_t i = 0; i < std::min<std::size_t>(caches_.size(), lookup_caches); ++i)
      detail::write(to, "mov.b64 %pf_begin", i, ", ", nowhere, "; mov.b64 %pf_end", i, ", ", nowhere, ";\n");
    if (copy_.request.is_for_graph && version_.function != 0 && !checks_.all.empty())
      to += copy_.load_word(version_.function, "%pf_u", copy_in_progress::is_stale_word, 32) +
            "setp.ne.u32 %pf_is_stale, %pf_u, 0;\n";
  }

  copy_in_progress& copy_;
  const provenance_analysis& values_;
  version version_;
  const source_function& function_;
  const std::vector<ptx_statement>& statements_;
  const function_checks checks_;
  const std::map<int, fast_loop> fast_loops_;
  int first_check_;  // among the copy's

  // For each statement.
  std::vector<int> segments_;  // the first of the checks that share %pf_failed there
  std::vector<bool> needs_flush_;
  std::vector<int> data_branches_;  // this and the next count those before it
  std::vector<int> waits_;
  std::map<int, std::string_view> indices_;  // that a check needs, by the statement that reads each

  written_body body_;
  std::string& out_ = body_.code;
  std::string pragma_;
  std::set<int> passed_;  // the checks that the fast version of a loop has tested
  int depth_ = 0;
  std::map<int, int> caches_;
  instruction_writer instructions_{copy_, function_, out_};
  loop_test_writer tests_{copy_, version_.function, checks_, caches_, out_};
  std::set<int> failed_at_labels_;
  int segment_ = 0;
  bool may_have_failed_ = false;
  bool replaces_descriptors_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
