// Parses an Itanium C++ ABI mangled name into a tree, for the symbols that __cxa_demangle rejects. Names and
// types are parsed in full, and expressions are only skipped.
#pragma once

#include <preflight/support/strings.hpp>

#include <deque>
#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

enum class mangled_kind {
  leaf,       // text
  scoped,     // children[0]::children[1]
  templated,  // children[0]<children[1]...>
  suffixed,   // children[0], and text such as "*" or " const"
  member,     // a pointer to a children[1] in the class children[0]
  array,      // of `text` elements of children[0]
  function,   // returns children[0], and takes the rest
  encoding,   // the function children[0], which returns children[1] if that is not null, and takes the rest
  lambda,     // takes its children; text is its number
  literal,    // text, of type children[0]
  pack,       // the arguments of one template parameter pack
  expansion,  // children[0], once for each item of the pack in it
  parameter,  // the template's argument at `index`
  address,    // of children[0]
};

struct mangled_node {
  mangled_kind kind = mangled_kind::leaf;
  std::string text;
  std::vector<const mangled_node*> children;
  std::size_t index = 0;
};

// Owns the nodes that it returns. On input that it cannot parse, it yields the leaf "..." and stops.
class mangled_parser {
 public:
  using node = const mangled_node*;

  explicit mangled_parser(std::string_view mangled) : rest_(mangled) {}

  // Returns null if not even a name could be parsed.
  node parse() {
    if (!take("_Z")) {
      const node whole = type();
      return failed_ || !rest_.empty() ? nullptr : whole;
    }
    const node whole = encoding();
    return has_name_ ? whole : nullptr;
  }

  static constexpr int max_nesting = 256;

 private:
  // A scope guard that limits the recursion depth.
  struct nesting {
    explicit nesting(mangled_parser& owner) : parser(owner) {
      if (++parser.depth_ > max_nesting) parser.fail();
    }
    nesting(const nesting&) = delete;
    nesting& operator=(const nesting&) = delete;
    ~nesting() { --parser.depth_; }
    mangled_parser& parser;
  };

  node make(mangled_kind kind, std::string_view text, std::vector<node> children = {},
            std::size_t index = 0) {
    return &owned_.emplace_back(mangled_node{kind, std::string(text), std::move(children), index});
  }
  node leaf(std::string_view text) { return make(mangled_kind::leaf, text); }

  node fail() {
    failed_ = true;
    rest_ = {};
    return leaf("...");
  }

  // Registers a node as a candidate for later substitutions, such as "S0_".
  node add_substitution(node seen) { return substitutions_.emplace_back(seen); }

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

  // Parses items with `item` up to the closing E, and appends them.
  std::vector<node> list(node (mangled_parser::*item)(), std::vector<node> items = {}) {
    while (!failed_ && !take("E")) items.push_back((this->*item)());
    return items;
  }

  node encoding() {
    const node entity = name();
    if (!failed_ && (rest_.empty() || peek() == 'E')) return entity;
    node last = entity;
    while (last->kind == mangled_kind::scoped) last = last->children[1];
    std::vector<node> children = {entity, last->kind != mangled_kind::templated ? nullptr
                                          : failed_                             ? leaf("void")
                                                                                : type()};
    while (!rest_.empty() && !is_at_one_of("E.")) children.push_back(type());
    if (failed_) {
      children.resize(2);
      children.push_back(leaf("..."));
    }
    return make(mangled_kind::encoding, "", std::move(children));
  }

  node source_name() {
    const long long length = take_number(rest_);
    if (length <= 0 || static_cast<std::size_t>(length) > rest_.size()) return fail();
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length);
    return leaf(starts_with(text, "_GLOBAL__N") ? "(anonymous namespace)" : text);
  }

  node unqualified_name() {
    take("L");  // internal linkage
    node found = nullptr;
    if (take("Ul")) {
      std::vector<node> parameters = list(&mangled_parser::type);
      found = make(mangled_kind::lambda, std::to_string(take_index(10) + 1), std::move(parameters));
    } else if (take("Ut")) {
      found = leaf("{unnamed type#" + std::to_string(take_index(10) + 1) + "}");
    } else if (take("cl")) {
      found = leaf("operator()");
    } else if (!is_digit(peek()) && rest_.size() > 2) {
      found = leaf("{member}");  // a constructor or another operator, around a lambda
      rest_.remove_prefix(2);
    } else {
      found = source_name();
    }
    while (take("B")) source_name();  // an ABI tag
    return found;
  }

  node with_arguments(node template_name) {
    has_name_ = has_name_ || !failed_;
    return make(mangled_kind::templated, "", list(&mangled_parser::template_argument, {template_name}));
  }

  node substitution() {
    constexpr const char* standard[][2] = {
        {"St", "std"},          {"Sa", "std::allocator"}, {"Sb", "std::basic_string"}, {"Ss", "std::string"},
        {"Si", "std::istream"}, {"So", "std::ostream"},   {"Sd", "std::iostream"}};
    for (const auto& [code, text] : standard) {
      if (take(code)) return leaf(text);
    }
    take("S");
    const std::size_t index = take_index(36);
    return index < substitutions_.size() ? substitutions_[index] : fail();
  }

  node template_parameter() { return make(mangled_kind::parameter, "", {}, take_index(10)); }

  // Parses what follows an N. Each prefix becomes a substitution; the caller registers the whole name.
  node nested_name() {
    while (is_at_one_of("rVKRO")) rest_.remove_prefix(1);
    node prefix = peek() == 'S' ? substitution() : is_at_one_of("TD") ? type() : nullptr;
    while (!failed_ && !take("E")) {
      if (prefix && take("I")) {
        prefix = with_arguments(prefix);
      } else if (!take("M")) {
        const node inner = unqualified_name();
        prefix = prefix ? make(mangled_kind::scoped, "", {prefix, inner}) : inner;
      }
      if (!is_at_one_of("EM")) add_substitution(prefix);
    }
    return prefix ? prefix : fail();
  }

  node name() {
    const nesting level(*this);
    node found = nullptr;
    if (take("N")) {
      found = nested_name();
    } else if (take("Z")) {
      const node function = encoding();
      const node entity = take("E") ? name() : fail();
      found = make(mangled_kind::scoped, "", {function, entity});
      if (take("__")) {
        take_until('_');
      } else if (peek() == '_' && is_digit(peek(1))) {
        rest_.remove_prefix(2);
      }
    } else {
      const bool is_new = peek() != 'S' || peek(1) == 't';
      found = peek() == 'S' ? substitution() : nullptr;
      if (is_new)
        found = found ? make(mangled_kind::scoped, "", {found, unqualified_name()}) : unqualified_name();
      if (take("I")) found = with_arguments(is_new ? add_substitution(found) : found);
    }
    has_name_ = has_name_ || !failed_;
    return found;
  }

  node built_in_type() {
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
      if (take(code)) return leaf(text);
    }
    return nullptr;
  }

  node type() {
    const nesting level(*this);
    if (failed_ || rest_.empty()) return fail();
    if (const node built_in = built_in_type()) return built_in;
    if (is_at_one_of("rVK")) {
      const bool is_restricted = take("r");
      const bool is_volatile = take("V");
      const std::string text = std::string(take("K") ? " const" : "") + (is_volatile ? " volatile" : "") +
                               (is_restricted ? " restrict" : "");
      return add_substitution(make(mangled_kind::suffixed, text, {type()}));
    }
    if (take("P")) return add_substitution(make(mangled_kind::suffixed, "*", {type()}));
    if (take("R")) return add_substitution(make(mangled_kind::suffixed, "&", {type()}));
    if (take("O")) return add_substitution(make(mangled_kind::suffixed, "&&", {type()}));
    if (take("M")) return add_substitution(make(mangled_kind::member, "", {type(), type()}));
    if (take("F") || take("DoF"))
      return add_substitution(make(mangled_kind::function, "", list(&mangled_parser::type, {type()})));
    if (take("Dp")) return add_substitution(make(mangled_kind::expansion, "", {type()}));
    if (take("DT") || take("Dt")) return add_substitution(expressions());
    if (take("A")) {
      const std::string length = is_digit(peek()) || peek() == '_' ? "" : expression()->text;
      const std::string digits(take_until('_'));
      return add_substitution(make(mangled_kind::array, length + digits, {type()}));
    }
    if (peek() == 'T' || (peek() == 'S' && peek(1) != 't')) {
      const node known = take("T") ? add_substitution(template_parameter()) : substitution();
      return take("I") ? add_substitution(with_arguments(known)) : known;
    }
    return is_digit(peek()) || is_at_one_of("NZS") ? add_substitution(name()) : fail();
  }

  node template_argument() {
    const nesting level(*this);
    if (take("J") || take("I")) return make(mangled_kind::pack, "", list(&mangled_parser::template_argument));
    if (take("L")) return literal();
    if (!take("X")) return type();
    const node value = expression();
    return take("E") ? value : fail();
  }

  // Parses what follows an L.
  node literal() {
    if (take("_Z")) {
      const node entity = encoding();
      return take("E") ? entity : fail();
    }
    const node value_type = type();
    const bool is_negative = take("n");
    return make(mangled_kind::literal, (is_negative ? "-" : "") + std::string(take_until('E')), {value_type});
  }

  // Skips expressions up to the closing E.
  node expressions() {
    list(&mangled_parser::expression);
    return leaf("decltype(...)");
  }

  // Parses a member's name in an expression, which is not a substitution candidate.
  node simple_name() {
    const node found = source_name();
    return take("I") ? with_arguments(found) : found;
  }

  node expression() {
    const nesting level(*this);
    if (take("L")) return literal();
    if (take("T")) return template_parameter();
    if (take("adL")) return make(mangled_kind::address, "", {literal()});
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
      is_digit(peek()) ? static_cast<void>(list(&mangled_parser::simple_name)) : static_cast<void>(type());
      simple_name();
    } else if (take("fp")) {
      take_until('_');
    } else if (takes_one_of("st at")) {
      type();
    } else if (take("sP")) {
      list(&mangled_parser::template_argument);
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
    return leaf("decltype(...)");
  }

  std::string_view rest_;
  std::deque<mangled_node> owned_;
  std::vector<node> substitutions_;
  int depth_ = 0;
  bool failed_ = false;
  bool has_name_ = false;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
