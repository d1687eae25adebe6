// Writes one of the kernel's own instructions as a copy has it.
#pragma once

#include <preflight/guard/rewritten.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

inline std::string_view text_of(const std::string_view* first, const std::string_view* last) {
  if (first == last) return {};
  const char* const start = &first->front();
  return {start, static_cast<std::size_t>(&last[-1].back() + 1 - start)};
}

class instruction_writer {
 public:
  instruction_writer(const copy_in_progress& copy, const source_function& function, std::string& out)
      : copy_(copy), function_(function), out_(out) {}

  // `runs` is its predicate, and may be empty. So may the `pragma`, which must stand just before it.
  void write(const ptx_statement& statement, const std::string& runs, const std::string& pragma,
             bool replaces_descriptors) {
    std::string operands = replaces_descriptors ? operands_of_wgmma(statement) : operands_of(statement);
    std::string opcode = opcode_of(statement);
    if (is_reduction(statement)) {
      opcode.replace(0, statement.operation().size(), "red");
      operands.erase(0, operands.find('['));
    }
    add(pragma, runs.empty() ? "" : joined("@", runs, " "), opcode, " ", operands, ";");
  }

  // A load that is not made gives 0. That is set first, as it would else wait for a load that is made.
  void clear_results(const ptx_statement& statement, const std::string& bad) {
    const token_range results = result_of(statement);
    for (const std::string_view& token : results) {
      const int result = function_.symbol_at(&token);
      const int bits = result != none ? copy_.source.symbols[result].declared->bits : 0;
      const bool keeps_value = !statement.guard.empty() ||
                               std::find(results.last, statement.tokens.last, token) != statement.tokens.last;
      if (bits == 1 || bits == 16 || bits == 32 || bits == 64)
        add(keeps_value ? joined("@", bad, " ") : "", "mov.", bits == 1 ? "pred" : joined("b", bits), " ",
            token, ", 0;");
    }
  }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    append(out_, {parts..., "\n"});
  }

  // The copy reads the original's constants through their global addresses. Under -G ptxas does not contract
  // a product and a sum, and .rn keeps it so.
  std::string opcode_of(const ptx_statement& statement) const {
    std::string word(statement.word);
    const std::string_view name = statement.operation();
    if (const std::size_t at = word.find(".const"); at != std::string::npos)
      word.replace(at, 6, name == "ld" ? ".global.nc" : ".global");
    if (copy_.source.module.is_debug && is_one_of(name, {"add", "sub", "mul"}) &&
        (contains(word, "f32") || contains(word, "f64") || contains(word, "f16")) && !contains(word, ".r"))
      word.insert(name.size(), ".rn");
    return word;
  }

  // With the original's address in place of each variable in global or constant memory.
  std::string operands_of(const ptx_statement& statement) {
    std::string text;
    int variables = 0;
    const std::string_view* rest = statement.tokens.first;
    for (const std::string_view* token = rest; token != statement.tokens.last;) {
      const auto address = copy_.addresses.find(function_.symbol_at(token));
      const std::string_view* end = token + 1;
      if (address != copy_.addresses.end()) {
        while (end != statement.tokens.last && *end != "," && *end != "]") ++end;
        add("mov.u64 %pf_variable", variables, ", ",
            address->second + constant_in({token + 1, end}).value_or(0), ";");
        detail::write(text, text_of(rest, token), "%pf_variable", variables++);
        rest = end;
      }
      token = end;
    }
    return joined(text, text_of(rest, statement.tokens.last));
  }

  static std::string operands_of_wgmma(const ptx_statement& statement) {
    std::string text;
    int number = 0;
    for (const token_range each : split(statement.tokens)) {
      const bool is_descriptor = (number == 1 || number == 2) && !each.is_in("{");
      detail::write(text, number == 0 ? "" : ", ",
                    is_descriptor ? joined("%pf_descriptor", number) : text_of(each.first, each.last));
      ++number;
    }
    return text;
  }

  // ptxas turns an atomic whose result is not used into a reduction, unless a fence may follow, as ours do.
  bool is_reduction(const ptx_statement& statement) const {
    const int result = statement.operation() == "atom" ? function_.symbol_in(result_of(statement)) : none;
    return result != none && !copy_.source.symbols[result].is_read && !copy_.source.has_fence &&
           !contains(statement.word, ".acq") && !contains(statement.word, ".cas") &&
           !contains(statement.word, ".exch");
  }

  const copy_in_progress& copy_;
  const source_function& function_;
  std::string& out_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
