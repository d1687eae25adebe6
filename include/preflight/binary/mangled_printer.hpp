// Prints a mangled name's tree in __cxa_demangle's format, so that the two outputs can be compared.
#pragma once

#include <preflight/binary/mangled_tree.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class mangled_printer {
 public:
  using node = const mangled_node*;

  // Substitutions can make a name exponentially longer than its symbol. After this many steps, print "...".
  static constexpr long long max_steps = 1 << 20;

  std::string print(node whole) && {
    add(whole);
    return std::move(out_);
  }

 private:
  // Substitutes the argument for a template parameter, or the current item for a pack being expanded.
  node resolved(node p) const {
    if (p->kind != mangled_kind::parameter || !arguments_ || p->index + 1 >= arguments_->children.size())
      return p;
    p = arguments_->children[p->index + 1];
    return p->kind == mangled_kind::pack && item_ < p->children.size() ? p->children[item_] : p;
  }

  bool is_over_budget() { return ++steps_ > max_steps || depth_ > 4 * mangled_parser::max_nesting; }

  // Returns the pack that an expansion's pattern refers to, or null.
  node pack_in(node pattern) {
    if (pattern->kind == mangled_kind::parameter)
      return resolved(pattern)->kind == mangled_kind::pack ? resolved(pattern) : nullptr;
    node found = nullptr;
    ++depth_;
    for (const node inner : pattern->children) {
      if (inner && !found && inner->kind != mangled_kind::expansion && !is_over_budget())
        found = pack_in(inner);
    }
    --depth_;
    return found;
  }

  // Prints the children from `first` on, separated by commas and with packs expanded.
  void add_items(node list, std::size_t first) {
    const std::size_t start = out_.size();
    for (std::size_t i = first; i < list->children.size() && steps_ <= max_steps; ++i)
      add_item(list->children[i], start);
  }

  void add_item(node item, std::size_t list_start) {
    const std::size_t before = out_.size();
    if (before > list_start) out_ += ", ";
    const std::size_t after_comma = out_.size();
    add(item);
    if (out_.size() == after_comma) out_.resize(before);  // an empty pack
  }

  void add_expansion(node pattern) {
    const std::size_t outer_item = item_;
    item_ = no_item;
    const node pack = pack_in(pattern);
    const std::size_t start = out_.size();
    for (item_ = 0; item_ < (pack ? pack->children.size() : 1) && steps_ <= max_steps; ++item_)
      add_item(pattern, start);
    item_ = outer_item;
  }

  void add_parameters(node function, std::size_t first) {
    out_ += '(';
    if (function->children.size() != first + 1 || function->children[first]->text != "void")
      add_items(function, first);
    out_ += ')';
  }

  // A function that is the scope of a local entity is printed without its return type.
  void add_encoding(node p, bool with_result) {
    const node outer = arguments_;
    node last = p->children[0];
    while (last->kind == mangled_kind::scoped) last = last->children[1];
    if (last->kind == mangled_kind::templated) arguments_ = last;
    if (p->children[1] && with_result) {
      add(p->children[1]);
      out_ += ' ';
    }
    const node own = arguments_;
    arguments_ = outer;
    add(p->children[0]);
    arguments_ = own;
    add_parameters(p, 2);
    arguments_ = outer;
  }

  void add_literal(node p) {
    constexpr const char* suffixes[][2] = {{"int", ""},         {"unsigned int", "u"},
                                           {"long", "l"},       {"unsigned long", "ul"},
                                           {"long long", "ll"}, {"unsigned long long", "ull"}};
    const std::string& type = resolved(p->children[0])->text;
    if (type == "bool") return add_text(p->text == "0" ? "false" : "true");
    for (const auto& [name, suffix] : suffixes) {
      if (type == name) return add_text(p->text + suffix);
    }
    out_ += '(';
    add(p->children[0]);
    add_text(")" + p->text);
  }

  void add_text(const std::string& text) {
    out_ += text;
    steps_ += static_cast<long long>(text.size() / 16);
  }

  // C declarators for pointers to arrays and functions nest inside out. `inside` is the declarator so far,
  // such as "* const".
  void add_type(node p, const std::string& inside) {
    if (p->kind == mangled_kind::suffixed) return add(p->children[0], p->text + inside);
    if (p->kind == mangled_kind::member) {
      const std::size_t start = out_.size();
      add(p->children[0]);
      const std::string owner = out_.substr(start);
      out_.resize(start);
      return add(p->children[1], (resolved(p->children[1])->kind == mangled_kind::function ? "" : " ") +
                                     owner + "::*" + inside);
    }
    if (p->kind == mangled_kind::array) {
      const std::string outer = inside.empty() ? " " : inside.back() == ']' ? inside : " (" + inside + ") ";
      return add(p->children[0], outer + "[" + p->text + "]");
    }
    add(p->children[0]);
    add_text(inside.empty() ? " " : " (" + inside + ")");
    add_parameters(p, 1);
  }

  void add(node p, const std::string& inside = {}) {
    if (is_over_budget()) return add_text("...");
    ++depth_;
    p = resolved(p);
    bool wants_inside = true;
    switch (p->kind) {
      case mangled_kind::leaf:
        add_text(p->text);
        break;
      case mangled_kind::scoped:
        p->children[0]->kind == mangled_kind::encoding ? add_encoding(p->children[0], false)
                                                       : add(p->children[0]);
        out_ += "::";
        add(p->children[1]);
        break;
      case mangled_kind::templated:
        add(p->children[0]);
        out_ += '<';
        add_items(p, 1);
        out_ += out_.back() == '>' ? " >" : ">";
        break;
      case mangled_kind::suffixed:
      case mangled_kind::member:
      case mangled_kind::array:
      case mangled_kind::function:
        add_type(p, inside);
        wants_inside = false;
        break;
      case mangled_kind::encoding:
        add_encoding(p, true);
        break;
      case mangled_kind::lambda:
        out_ += "{lambda";
        add_parameters(p, 0);
        add_text("#" + p->text + "}");
        break;
      case mangled_kind::literal:
        add_literal(p);
        break;
      case mangled_kind::pack:
        add_items(p, 0);
        break;
      case mangled_kind::expansion:
        add_expansion(p->children[0]);
        break;
      case mangled_kind::parameter:
        out_ += "auto";  // a generic lambda's
        break;
      case mangled_kind::address:
        out_ += p->children[0]->kind == mangled_kind::encoding ? "&(" : "&";
        add(p->children[0]);
        if (p->children[0]->kind == mangled_kind::encoding) out_ += ')';
        break;
    }
    if (wants_inside) add_text(inside);
    --depth_;
  }

  static constexpr std::size_t no_item = ~std::size_t{0};

  std::string out_;
  node arguments_ = nullptr;  // the template whose parameters are in scope
  std::size_t item_ = no_item;
  long long steps_ = 0;
  int depth_ = 0;
};

// Demangles a symbol or a type. Returns "" if it is neither.
inline std::string print_mangled(std::string_view mangled) {
  mangled_parser parser(mangled);
  const mangled_node* const whole = parser.parse();
  return whole ? mangled_printer().print(whole) : "";
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
