// Turns the guards of one function into checks. Neighbouring loads share one, and one that has a 32-bit index
// compares just that.
#pragma once

#include <preflight/guard/request.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// "array + index * scale"
struct indexed_address {
  int statement = none;  // that reads the index
  std::string_view index{};
  int symbol = none;  // of the index
  long long scale = 0;
  bool is_signed = false;
};

// An access that a check stands for.
struct check_member {
  int statement;
  long long first_byte;  // from the check's base
  long long bytes;       // 0 if a register has them
  long long unused_bytes;
  long long alignment;
};

struct check {
  access first;
  const guard_spec* spec;
  std::vector<check_member> members;
  long long low;   // from the base: the first byte of any member
  long long high;  // and the end of the last
  indexed_address indexed{};

  int statement() const { return members[0].statement; }
};

struct function_checks {
  std::vector<check> all;                // in the order of their statements
  std::multimap<int, int> by_statement;  // those that decide whether it runs
};

class check_planner {
 public:
  check_planner(const kernel_source& source, const guard_request& request, int path, int function)
      : source_(source),
        request_(request),
        path_(path),
        number_(function),
        function_(source.functions[function]) {}

  function_checks plan() && {
    const std::vector<ptx_statement>& statements = function_.statements();
    auto next = request_.guards.lower_bound({path_, number_, 0, 0});
    for (int i = 0; i < static_cast<int>(statements.size()); ++i) {
      std::vector<access> accesses;
      for (; next != request_.guards.end() && next->first < access_id{path_, number_, i + 1, 0}; ++next) {
        if (accesses.empty()) accesses = accesses_of(source_, number_, i);
        add(i, accesses[next->first.number], next->second);
      }
      close_groups(statements[i]);
    }
    for (check& each : found_.all) each.indexed = index_of(each);
    return std::move(found_);
  }

 private:
  void add(int statement, const access& made, const guard_spec& spec) {
    const check_member member{statement, made.first_byte(), made.bytes, made.unused_bytes, made.alignment};
    const bool may_share =
        made.form == access_form::plain && function_.statements()[statement].operation() == "ld";
    for (const int number : open_) {
      check& group = found_.all[number];
      if (!may_share || !can_join(group, statement, made, spec)) continue;
      group.members.push_back(member);
      group.low = std::min(group.low, member.first_byte);
      group.high = std::max(group.high, member.first_byte + member.bytes);
      found_.by_statement.emplace(statement, number);
      return;
    }
    const auto number = static_cast<int>(found_.all.size());
    found_.all.push_back({made, &spec, {member}, member.first_byte, member.first_byte + member.bytes});
    found_.by_statement.emplace(statement, number);
    constexpr std::size_t max_open = 16;
    if (may_share && open_.size() == max_open) open_.erase(open_.begin());
    if (may_share) open_.push_back(number);
  }

  // A thread that makes the first of them makes all, so a bad one may stop them all.
  bool can_join(const check& group, int statement, const access& made, const guard_spec& spec) const {
    const long long longest = spec.may_be_anywhere ? 256 : 1 << 20;
    const int first = group.statement();
    const int base = function_.symbol_at(made.base);
    return base != none && base == function_.symbol_at(group.first.base) && made.space == group.first.space &&
           function_.predicates[statement] == function_.predicates[first] &&
           function_.statements()[statement].is_negated == function_.statements()[first].is_negated &&
           spec.arrays == group.spec->arrays && spec.may_be_anywhere == group.spec->may_be_anywhere &&
           (!spec.checks_alignment ||
            (group.spec->checks_alignment && made.alignment <= group.first.alignment &&
             (made.offset - group.first.offset) % made.alignment == 0)) &&
           std::max(group.high, made.first_byte() + made.bytes) - std::min(group.low, made.first_byte()) <=
               longest;
  }

  void close_groups(const ptx_statement& statement) {
    if (statement.kind == statement_kind::label ||
        is_one_of(statement.operation(), {"bra", "brx", "ret", "exit", "trap", "call"}))
      open_.clear();
    if (statement.kind != statement_kind::instruction || open_.empty()) return;
    for (const std::string_view& token : result_of(statement)) {
      const int written = function_.symbol_at(&token);
      const auto depends_on_it = [&](int number) {
        const check& group = found_.all[number];
        return written != none && (written == function_.symbol_at(group.first.base) ||
                                   written == function_.predicates[group.statement()]);
      };
      open_.erase(std::remove_if(open_.begin(), open_.end(), depends_on_it), open_.end());
    }
  }

  // The operands of the one statement that sets a register, if that has one of these opcodes.
  std::vector<token_range> definition(token_range operand,
                                      std::initializer_list<std::string_view> words) const {
    const ptx_statement* const found = source_.only_definition(function_.symbol_in(operand));
    return found && is_one_of(found->word, words) ? split(found->tokens) : std::vector<token_range>();
  }

  bool is_pointer_itself(token_range operand, const root& pointer) const {
    for (int steps = 0; steps < 4; ++steps) {
      const std::vector<token_range> copy = definition(operand, {"cvta.to.global.u64", "mov.u64", "mov.b64"});
      if (copy.size() == 2) operand = copy[1];
    }
    const ptx_statement* const load = source_.only_definition(function_.symbol_in(operand));
    const std::vector<token_range> results =
        load ? elements_of(result_of(*load)) : std::vector<token_range>();
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (results[i].only() == operand.only()) return loaded_word(source_, *load, i) == pointer;
    }
    return false;
  }

  indexed_address scaled_by(token_range product, token_range index, std::optional<long long> scale) const {
    const int number = function_.symbol_in(product);
    if (!scale || *scale <= 0 || *scale > 1 << 30 || function_.symbol_in(index) == none) return {};
    const int statement = source_.symbols[number].definition;
    return {statement, index.only(), function_.symbol_in(index), *scale,
            contains(function_.statements()[statement].word, "s32")};
  }

  indexed_address index_in(token_range offset) const {
    if (const auto product = definition(offset, {"mul.wide.s32", "mul.wide.u32"}); product.size() == 3)
      return scaled_by(offset, product[1], constant_in(product[2]));
    long long scale = 1;
    if (const auto shift = definition(offset, {"shl.b64"}); shift.size() == 3) {
      scale = 1LL << std::clamp(constant_in(shift[2]).value_or(31), 0LL, 31LL);
      offset = shift[1];
    }
    const auto widened = definition(offset, {"cvt.s64.s32", "cvt.u64.u32"});
    return widened.size() == 2 ? scaled_by(offset, widened[1], scale) : indexed_address{};
  }

  indexed_address index_of(const check& made) {
    constexpr int max_indexed = 128;  // each takes a word of the parameter
    const guard_spec& spec = *made.spec;
    if (number_ != 0 || made.first.form != access_form::plain || made.first.bytes == 0 ||
        spec.may_be_anywhere || spec.arrays.size() != 1 || !request_.arrays[spec.arrays[0]].is_argument() ||
        indexed_ == max_indexed)
      return {};
    const root& pointer = request_.arrays[spec.arrays[0]].origin;
    const token_range base{made.first.base, made.first.base + 1};
    indexed_address found;
    if (const auto sum = definition(base, {"mad.wide.s32", "mad.wide.u32"}); sum.size() == 4) {
      if (is_pointer_itself(sum[3], pointer)) found = scaled_by(base, sum[1], constant_in(sum[2]));
    } else if (const auto terms = definition(base, {"add.s64", "add.u64"}); terms.size() == 3) {
      for (const int side : {1, 2}) {
        if (is_pointer_itself(terms[side], pointer)) found = index_in(terms[3 - side]);
      }
    }
    if (found.statement == none || (spec.checks_alignment && found.scale % made.first.alignment != 0))
      return {};
    ++indexed_;
    return found;
  }

  const kernel_source& source_;
  const guard_request& request_;
  int path_;
  int number_;
  const source_function& function_;
  function_checks found_;
  std::vector<int> open_;  // the checks that a later load may join
  int indexed_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
