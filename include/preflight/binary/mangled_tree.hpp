// Reads a mangled name, by the Itanium C++ ABI, into a tree. It is for the symbols that __cxa_demangle
// refuses. Names and types are read in full; of an expression only the extent is found.
#pragma once

#include <preflight/support/strings.hpp>

#include <deque>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class part_kind {
  word,       // text
  scoped,     // parts[0]::parts[1]
  templated,  // parts[0]<parts[1]...>
  suffixed,   // parts[0], and text such as "*" or " const"
  member,     // a pointer to a parts[1] in the class parts[0]
  array,      // of `text` elements of parts[0]
  function,   // returns parts[0], and takes the rest
  encoding,   // the function parts[0], which returns parts[1] if that is not null, and takes the rest
  lambda,     // takes its parts; text is its number
  literal,    // text, of type parts[0]
  pack,       // the template arguments that one parameter stands for
  expansion,  // parts[0], once for each item of the pack in it
  parameter,  // the template's argument at `index`
  address,    // of parts[0]
};

struct mangled_part {
  part_kind kind = part_kind::word;
  std::string text;
  std::vector<const mangled_part*> parts;
  std::size_t index = 0;
};

// Owns the parts that it returns. What it cannot read becomes the word "...", and ends the reading.
class mangled_reader {
 public:
  using part = const mangled_part*;

  explicit mangled_reader(std::string_view mangled) : rest_(mangled) {}

  // Null if not even a name was read.
  part read() {
    if (!take("_Z")) {
      const part whole = type();
      return failed_ || !rest_.empty() ? nullptr : whole;
    }
    const part whole = encoding();
    return has_name_ ? whole : nullptr;
  }

  static constexpr int max_nesting = 256;

 private:
  // Counts the depth of the recursion while it lives.
  struct nesting {
    explicit nesting(mangled_reader& its_reader) : reader(its_reader) {
      if (++reader.depth_ > max_nesting) reader.fail();
    }
    nesting(const nesting&) = delete;
    nesting& operator=(const nesting&) = delete;
    ~nesting() { --reader.depth_; }
    mangled_reader& reader;
  };

  part make(part_kind kind, std::string_view text, std::vector<part> parts = {}, std::size_t index = 0) {
    return &owned_.emplace_back(mangled_part{kind, std::string(text), std::move(parts), index});
  }
  part word(std::string_view text) { return make(part_kind::word, text); }

  part fail() {
    failed_ = true;
    rest_ = {};
    return word("...");
  }

  // "S0_" and the like refer back to the parts that pass through here.
  part remember(part seen) { return seen_.emplace_back(seen); }

  char peek(std::size_t ahead = 0) const { return ahead < rest_.size() ? rest_[ahead] : '\0'; }
  bool is_at_one_of(std::string_view letters, std::size_t ahead = 0) const {
    return letters.find(peek(ahead)) != std::string_view::npos;
  }

  bool take(std::string_view start) {
    if (!starts_with(rest_, start)) return false;
    rest_.remove_prefix(start.size());
    return true;
  }

  std::string_view take_until(char end) {
    const std::string_view taken = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(taken.size());
    if (!take({&end, 1})) fail();
    return taken;
  }

  // "_" is 0, and "0_" is 1.
  std::size_t take_index(std::size_t base) {
    const std::string_view digits = take_until('_');
    std::size_t index = 0;
    for (const char c : digits) index = index * base + (is_digit(c) ? c - '0' : c - 'A' + 10);
    return digits.empty() ? 0 : index + 1;
  }

  // Appends what `item` reads, up to the closing E.
  std::vector<part> list(part (mangled_reader::*item)(), std::vector<part> items = {}) {
    while (!failed_ && !take("E")) items.push_back((this->*item)());
    return items;
  }

  part encoding() {
    const part its_name = name();
    if (!failed_ && (rest_.empty() || peek() == 'E')) return its_name;
    part last = its_name;
    while (last->kind == part_kind::scoped) last = last->parts[1];
    std::vector<part> parts = {its_name, last->kind != part_kind::templated ? nullptr
                                         : failed_                          ? word("void")
                                                                            : type()};
    while (!rest_.empty() && !is_at_one_of("E.")) parts.push_back(type());
    if (failed_) {
      parts.resize(2);
      parts.push_back(word("..."));
    }
    return make(part_kind::encoding, "", std::move(parts));
  }

  part source_name() {
    const long long length = take_number(rest_);
    if (length <= 0 || static_cast<std::size_t>(length) > rest_.size()) return fail();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return word(starts_with(text, "_GLOBAL__N") ? "(anonymous namespace)" : text);
  }

  part unqualified_name() {
    take("L");  // internal linkage
    part found = nullptr;
    if (take("Ul")) {
      std::vector<part> parameters = list(&mangled_reader::type);
      found = make(part_kind::lambda, std::to_string(take_index(10) + 1), std::move(parameters));
    } else if (take("Ut")) {
      found = word("{unnamed type#" + std::to_string(take_index(10) + 1) + "}");
    } else if (take("cl")) {
      found = word("operator()");
    } else if (!is_digit(peek()) && rest_.size() > 2) {
      found = word("{member}");  // a constructor or another operator, around a lambda
      rest_.remove_prefix(2);
    } else {
      found = source_name();
    }
    while (take("B")) source_name();  // an ABI tag
    return found;
  }

  part with_arguments(part its_template) {
    has_name_ = has_name_ || !failed_;
    return make(part_kind::templated, "", list(&mangled_reader::template_argument, {its_template}));
  }

  part substitution() {
    constexpr const char* standard[][2] = {
        {"St", "std"},          {"Sa", "std::allocator"}, {"Sb", "std::basic_string"}, {"Ss", "std::string"},
        {"Si", "std::istream"}, {"So", "std::ostream"},   {"Sd", "std::iostream"}};
    for (const auto& [code, text] : standard) {
      if (take(code)) return word(text);
    }
    take("S");
    const std::size_t index = take_index(36);
    return index < seen_.size() ? seen_[index] : fail();
  }

  part template_parameter() { return make(part_kind::parameter, "", {}, take_index(10)); }

  // After the N. Each prefix is remembered, and the whole is left to the caller.
  part nested_name() {
    while (is_at_one_of("rVKRO")) rest_.remove_prefix(1);
    part prefix = peek() == 'S' ? substitution() : is_at_one_of("TD") ? type() : nullptr;
    while (!failed_ && !take("E")) {
      if (prefix && take("I")) {
        prefix = with_arguments(prefix);
      } else if (!take("M")) {
        const part inner = unqualified_name();
        prefix = prefix ? make(part_kind::scoped, "", {prefix, inner}) : inner;
      }
      if (!is_at_one_of("EM")) remember(prefix);
    }
    return prefix ? prefix : fail();
  }

  part name() {
    const nesting level(*this);
    part found = nullptr;
    if (take("N")) {
      found = nested_name();
    } else if (take("Z")) {
      const part function = encoding();
      const part entity = take("E") ? name() : fail();
      found = make(part_kind::scoped, "", {function, entity});
      if (take("__")) {
        take_until('_');
      } else if (peek() == '_' && is_digit(peek(1))) {
        rest_.remove_prefix(2);
      }
    } else {
      const bool is_new = peek() != 'S' || peek(1) == 't';
      found = peek() == 'S' ? substitution() : nullptr;
      if (is_new)
        found = found ? make(part_kind::scoped, "", {found, unqualified_name()}) : unqualified_name();
      if (take("I")) found = with_arguments(is_new ? remember(found) : found);
    }
    has_name_ = has_name_ || !failed_;
    return found;
  }

  part built_in_type() {
    constexpr const char* types[][2] = {{"v", "void"},
                                        {"b", "bool"},
                                        {"c", "char"},
                                        {"a", "signed char"},
                                        {"h", "unsigned char"},
                                        {"s", "short"},
                                        {"t", "unsigned short"},
                                        {"i", "int"},
                                        {"j", "unsigned int"},
                                        {"l", "long"},
                                        {"m", "unsigned long"},
                                        {"x", "long long"},
                                        {"y", "unsigned long long"},
                                        {"n", "__int128"},
                                        {"o", "unsigned __int128"},
                                        {"f", "float"},
                                        {"d", "double"},
                                        {"e", "long double"},
                                        {"g", "__float128"},
                                        {"w", "wchar_t"},
                                        {"Ds", "char16_t"},
                                        {"Di", "char32_t"},
                                        {"Du", "char8_t"},
                                        {"Dh", "half"},
                                        {"DF16_", "_Float16"},
                                        {"DF16b", "std::bfloat16_t"},
                                        {"Dn", "decltype(nullptr)"},
                                        {"Da", "auto"},
                                        {"z", "..."}};
    for (const auto& [code, text] : types) {
      if (take(code)) return word(text);
    }
    return nullptr;
  }

  part type() {
    const nesting level(*this);
    if (failed_ || rest_.empty()) return fail();
    if (const part built_in = built_in_type()) return built_in;
    if (is_at_one_of("rVK")) {
      const bool is_restricted = take("r");
      const bool is_volatile = take("V");
      const std::string text = std::string(take("K") ? " const" : "") + (is_volatile ? " volatile" : "") +
                               (is_restricted ? " restrict" : "");
      return remember(make(part_kind::suffixed, text, {type()}));
    }
    if (take("P")) return remember(make(part_kind::suffixed, "*", {type()}));
    if (take("R")) return remember(make(part_kind::suffixed, "&", {type()}));
    if (take("O")) return remember(make(part_kind::suffixed, "&&", {type()}));
    if (take("M")) return remember(make(part_kind::member, "", {type(), type()}));
    if (take("F") || take("DoF"))
      return remember(make(part_kind::function, "", list(&mangled_reader::type, {type()})));
    if (take("Dp")) return remember(make(part_kind::expansion, "", {type()}));
    if (take("DT") || take("Dt")) return remember(expressions());
    if (take("A")) {
      const std::string length = is_digit(peek()) || peek() == '_' ? "" : expression()->text;
      const std::string digits(take_until('_'));
      return remember(make(part_kind::array, length + digits, {type()}));
    }
    if (peek() == 'T' || (peek() == 'S' && peek(1) != 't')) {
      const part known = take("T") ? remember(template_parameter()) : substitution();
      return take("I") ? remember(with_arguments(known)) : known;
    }
    return is_digit(peek()) || is_at_one_of("NZS") ? remember(name()) : fail();
  }

  part template_argument() {
    const nesting level(*this);
    if (take("J") || take("I")) return make(part_kind::pack, "", list(&mangled_reader::template_argument));
    if (take("L")) return literal();
    if (!take("X")) return type();
    const part value = expression();
    return take("E") ? value : fail();
  }

  // After the L.
  part literal() {
    if (take("_Z")) {
      const part entity = encoding();
      return take("E") ? entity : fail();
    }
    const part its_type = type();
    const bool is_negative = take("n");
    return make(part_kind::literal, (is_negative ? "-" : "") + std::string(take_until('E')), {its_type});
  }

  // Up to the closing E.
  part expressions() {
    list(&mangled_reader::expression);
    return word("decltype(...)");
  }

  // A member's name in an expression, which is not remembered.
  part simple_name() {
    const part found = source_name();
    return take("I") ? with_arguments(found) : found;
  }

  part expression() {
    const nesting level(*this);
    if (take("L")) return literal();
    if (take("T")) return template_parameter();
    if (take("adL")) return make(part_kind::address, "", {literal()});
    const auto takes_one_of = [&](std::string_view codes) {
      for (std::size_t at = 0; at < codes.size(); at += 3) {
        if (take(codes.substr(at, 2))) return true;
      }
      return false;
    };
    int operands = 0;
    if (is_digit(peek())) {
      simple_name();
    } else if (take("sr")) {
      is_digit(peek()) ? static_cast<void>(list(&mangled_reader::simple_name)) : static_cast<void>(type());
      simple_name();
    } else if (take("fp")) {
      take_until('_');
    } else if (takes_one_of("st at")) {
      type();
    } else if (take("sP")) {
      list(&mangled_reader::template_argument);
    } else if (takes_one_of("cl il")) {
      expressions();
    } else if (take("tl")) {
      type();
      expressions();
    } else if (takes_one_of("cv sc rc cc")) {
      type();
      take("_") ? expressions() : expression();
    } else if (takes_one_of("ps ng ad de co nt sz az sp sZ gs nx")) {
      operands = 1;
    } else if (takes_one_of("pl mi ml dv rm an or eo ls rs eq ne lt gt le ge aa oo cm ix dt pt")) {
      operands = 2;
    } else if (take("qu")) {
      operands = 3;
    } else {
      return fail();
    }
    for (; operands > 0; --operands) expression();
    return word("decltype(...)");
  }

  std::string_view rest_;
  std::deque<mangled_part> owned_;
  std::vector<part> seen_;
  int depth_ = 0;
  bool failed_ = false;
  bool has_name_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
