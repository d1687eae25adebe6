// Writes the tests in the fast version of a loop. Each clears %pf_fast unless its checks surely pass.
#pragma once

#include <preflight/guard/check_writer.hpp>
#include <preflight/guard/fast_loops.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

class loop_test_writer {
 public:
  loop_test_writer(copy_in_progress& copy, int function, const function_checks& checks,
                   std::map<int, int>& caches, std::string& out)
      : copy_(copy),
        number_(function),
        function_(copy.source.functions[function]),
        statements_(function_.statements()),
        checks_(checks),
        caches_(caches),
        out_(out) {}

  // Of indices that have the same bounds, only the largest is compared.
  void write_tests(const std::vector<int>& numbers, int first) {
    std::map<int, std::vector<std::string>> indices;
    for (const int number : numbers) {
      const check& planned = checks_.all[number];
      const int product = planned.indexed.statement;
      const std::string index = product >= first && product < planned.statement()
                                    ? std::string(planned.indexed.index)
                                    : joined("%pf_index", product);
      check_writer writer(copy_, number_, planned, caches_, out_);
      if (product != none && statements_[planned.statement()].guard.empty()) {
        indices[writer.word_of_index()].push_back(index);
      } else {
        if (product != none) add("cvt.u32.u32 %pf_s, ", index, ";");
        std::move(writer).write_test("%pf_s");
      }
    }
    for (const auto& [word, all] : indices) {
      add(copy_.load_word(number_, "%pf_v", word, 32), "mov.b32 %pf_u, 0;");
      for (const std::string& each : all)
        add("cvt.u32.u32 %pf_s, ", each, "; sub.u32 %pf_s, %pf_s, %pf_v; max.u32 %pf_u, %pf_u, %pf_s;");
      add(copy_.load_word(number_, "%pf_v", word, 32, 1),
          "setp.lt.and.u32 %pf_fast, %pf_u, %pf_v, %pf_fast;");
    }
  }

  // Leaves in %pf_last the value of %pf_trips at which the fast version ends, before any of those pointers
  // leaves its array.
  void count_safe_trips(const std::map<int, long long>& steps, const std::string& slow) {
    if (steps.empty()) return add("mov.b32 %pf_last, 0;");
    add("mov.pred %pf_fast, 1; mov.b32 %pf_last, %pf_trips;");
    for (const auto& [number, step] : steps) {
      check_writer(copy_, number_, checks_.all[number], caches_, out_).write_test({});
      // Both the low half and a shift by the next power of two can only give too few.
      add("sub.u64 %pf_t, %pf_limit, %pf_t; cvt.u32.u64 %pf_u, %pf_t; shr.u32 %pf_u, %pf_u, ",
          64 - __builtin_clzll(std::max(step - 1, 1LL)), ";");
      add("min.s32 %pf_last, %pf_last, %pf_u;");
    }
    add("sub.s32 %pf_last, %pf_trips, %pf_last; @!%pf_fast bra ", slow, ";");
  }

  // ptxas would sink a hoisted load below its test, so the way out through `exits` stores its value.
  std::string exit_that_keeps(const std::set<int>& hoisted, const std::string& slow, std::string& exits) {
    const std::string label = copy_.new_label();
    detail::write(exits, label, ":\n");
    int kept = 0;
    for (const int each : hoisted) {
      const int loaded = statements_[each].operation() == "ld" && !contains(statements_[each].word, ".param")
                             ? function_.symbol_at(elements_of(result_of(statements_[each]))[0].first)
                             : none;
      const int bits = loaded != none ? copy_.source.symbols[loaded].declared->bits : 0;
      if (bits >= 16 && bits <= 64 && kept < checks_per_segment)
        detail::write(exits, "st.local.b", bits, " [%pf_thread+", 8 * kept++, "], ",
                      elements_of(result_of(statements_[each]))[0].only(), ";\n");
    }
    detail::write(exits, "bra ", slow, ";\n");
    return label;
  }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    append(out_, {parts..., "\n"});
  }

  copy_in_progress& copy_;
  int number_;
  const source_function& function_;
  const std::vector<ptx_statement>& statements_;
  const function_checks& checks_;
  std::map<int, int>& caches_;
  std::string& out_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
