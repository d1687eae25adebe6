#include "run/inject/value_uses.hpp"

#include <unordered_map>

namespace preflight::detail::run {
namespace {

constexpr int no_parameter = -1;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

// The types among an opcode's modifiers: "f32" and "s32", of "cvt.rn.f32.u32". A pair counts as its element.
std::vector<std::string> types_in(std::string_view opcode) {
  std::vector<std::string> types;
  for (std::size_t dot = 0; (dot = opcode.find('.', dot)) != std::string_view::npos;) {
    ++dot;
    std::string word(opcode.substr(dot, opcode.find('.', dot) - dot));
    if (ends_with(word, "x2")) word.resize(word.size() - 2);
    if (starts_with(word, "u")) word[0] = 's';
    if (is_one_of(word, {"f16", "bf16", "f32", "f64", "s16", "s32", "s64"})) types.push_back(word);
  }
  return types;
}

// Compilers give nearly every value a register of its own, so one pass in the order of the text will do.
class use_finder {
 public:
  use_finder(const ptx_function& kernel, const std::vector<value_kind>& kinds)
      : kinds_(kinds), uses_(kinds.size()) {
    for (std::size_t i = 0; i < kinds.size(); ++i)
      parameters_[kernel.parameters[i].name] = static_cast<int>(i);
    for (const ptx_statement& each : kernel.body.statements) {
      if (each.kind == statement_kind::instruction && !each.tokens.empty()) take(each, split(each.tokens));
    }
  }

  std::vector<value_uses> uses() && { return std::move(uses_); }

 private:
  struct register_facts {
    int points_into = no_parameter;
    int value_of = no_parameter;  // it holds that scalar, or an element of that array
    bool is_new_value = false;
    std::string computed_as;  // the type of the arithmetic that made it
    long long scale = 0;      // it is a multiple of this
  };

  register_facts facts_of(std::string_view name) const {
    const auto known = registers_.find(name);
    if (known != registers_.end()) return known->second;
    register_facts constant;  // or a special register
    constant.is_new_value = literal_of(name).value_or(1) != 0;
    return constant;
  }

  void define(token_range operand, const register_facts& facts) {
    for (const token_range each : elements_of(operand)) registers_[each[0]] = facts;
  }

  void take(const ptx_statement& statement, const std::vector<token_range>& operands) {
    const std::string_view operation = statement.operation();
    if (operands.size() < 2) return;
    if (is_one_of(operation, {"ld", "ldu"})) return take_load(statement, operands);
    if (is_one_of(operation, {"st", "atom", "red"})) return take_write(statement, operands);
    const bool is_copy =
        operation == "cvta" || (operation == "mov" && operands[0].size() == 1 && operands[1].size() == 1);
    if (is_copy) return define(operands[0], facts_of(operands[1][0]));
    take_computation(statement, operands);
  }

  void take_load(const ptx_statement& statement, const std::vector<token_range>& operands) {
    register_facts loaded;
    if (const auto parameter = parameters_.find(operands[1][1]); parameter != parameters_.end()) {
      const int index = parameter->second;
      loaded.is_new_value = true;
      if (kinds_[index] != value_kind::other)
        (kinds_[index] == value_kind::pointer ? loaded.points_into : loaded.value_of) = index;
    } else if (!contains(statement.word, ".param")) {
      loaded.value_of = facts_of(operands[1][1]).points_into;
      if (loaded.value_of != no_parameter) uses_[loaded.value_of].is_loaded = true;
    }
    define(operands[0], loaded);
  }

  void take_write(const ptx_statement& statement, const std::vector<token_range>& operands) {
    const bool has_result = statement.operation() == "atom";
    const int array = facts_of(operands[has_result ? 1 : 0][1]).points_into;
    if (has_result) define(operands[0], {});
    if (array == no_parameter) return;
    value_uses& uses = uses_[array];
    if (statement.operation() == "st") {
      for (const token_range each : elements_of(operands[1])) {
        const std::string type = facts_of(each[0]).computed_as;
        uses.gets_new_values |= facts_of(each[0]).is_new_value;
        if (type == "bits") uses.has_bit_operations = true;
        if (type != "bits" && !type.empty()) uses.types.insert(type);
      }
    } else if (contains(statement.word, ".add.")) {
      for (const std::string& type : types_in(statement.word)) uses.types.insert(type);
    } else {
      uses.has_bit_operations = true;  // the others also serve for floats, by their bits
    }
  }

  void take_computation(const ptx_statement& statement, const std::vector<token_range>& operands) {
    const std::string_view operation = statement.operation();
    const std::vector<std::string> types = types_in(statement.word);
    const bool is_arithmetic =
        !types.empty() &&
        is_one_of(operation, {"add", "sub", "mul", "mad", "fma", "div", "rem", "neg", "abs", "rcp", "sqrt",
                              "rsqrt", "ex2", "lg2", "sin", "cos", "tanh", "cvt"});
    // Floats are also ordered as integers, by their bits.
    const bool is_comparison = !types.empty() && is_one_of(operation, {"setp", "min", "max"});
    const bool is_bitwise = is_one_of(operation, {"and", "or", "xor", "not", "lop3", "shr", "shf", "bfe",
                                                  "bfi", "prmt", "popc", "dp4a", "dp2a", "mov"});
    register_facts result;
    result.is_new_value = operation != "shfl";
    if (is_arithmetic) result.computed_as = contains(statement.word, ".wide.") ? "" : types[0];
    if (is_bitwise) result.computed_as = "bits";
    long long least_scale = 0;
    for (std::size_t i = 1; i < operands.size(); ++i) {
      const register_facts source = facts_of(operands[i][0]);
      if (is_one_of(operation, {"add", "sub", "mad"}) && source.points_into != no_parameter)
        result.points_into = source.points_into;
      if (source.scale != 0 && (least_scale == 0 || source.scale < least_scale)) least_scale = source.scale;
      if (source.value_of == no_parameter) continue;
      value_uses& uses = uses_[source.value_of];
      uses.has_bit_operations |= is_bitwise;
      const bool is_scalar = kinds_[source.value_of] != value_kind::pointer;
      if (is_arithmetic || (is_comparison && (is_scalar || types.back()[0] != 's')))
        uses.types.insert(types.back());
    }
    const auto constant =
        static_cast<long long>(operands.size() > 2 ? literal_of(operands[2].only()).value_or(0) : 0);
    if (is_one_of(operation, {"mul", "mad"})) least_scale = constant;
    if (operation == "shl") least_scale = constant > 0 && constant < 16 ? 1 << constant : 0;
    if (result.points_into == no_parameter) {
      if (is_one_of(operation, {"mul", "shl"})) result.scale = least_scale;
    } else if (long long& known = uses_[result.points_into].index_scale; least_scale > 0) {
      known = known == 0 ? least_scale : std::min(known, least_scale);
    }
    define(operands[0], result);
  }

  const std::vector<value_kind>& kinds_;
  std::vector<value_uses> uses_;
  std::unordered_map<std::string_view, int> parameters_;
  std::unordered_map<std::string_view, register_facts> registers_;
};

}  // namespace

std::vector<value_uses> find_value_uses(const ptx_function& kernel, const std::vector<value_kind>& kinds) {
  return use_finder(kernel, kinds).uses();
}

}  // namespace preflight::detail::run
