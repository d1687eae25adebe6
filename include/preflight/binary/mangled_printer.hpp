// Prints a mangled name's tree in the words of __cxa_demangle, so that the two can be compared.
#pragma once

#include <preflight/binary/mangled_tree.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

class mangled_printer {
 public:
  using part = const mangled_part*;

  // Back-references let a short symbol stand for a vast name. Past this many steps the rest is "...".
  static constexpr long long max_steps = 1 << 20;

  std::string print(part whole) && {
    add(whole);
    return std::move(out_);
  }

 private:
  // What a template parameter, or a pack that is being expanded, stands for here.
  part resolved(part p) const {
    if (p->kind != part_kind::parameter || !arguments_ || p->index + 1 >= arguments_->parts.size()) return p;
    p = arguments_->parts[p->index + 1];
    return p->kind == part_kind::pack && item_ < p->parts.size() ? p->parts[item_] : p;
  }

  bool is_spent() { return ++steps_ > max_steps || depth_ > 4 * mangled_reader::max_nesting; }

  // The pack that an expansion's pattern names; null if there is none.
  part pack_in(part pattern) {
    if (pattern->kind == part_kind::parameter)
      return resolved(pattern)->kind == part_kind::pack ? resolved(pattern) : nullptr;
    part found = nullptr;
    ++depth_;
    for (const part inner : pattern->parts) {
      if (inner && !found && inner->kind != part_kind::expansion && !is_spent()) found = pack_in(inner);
    }
    --depth_;
    return found;
  }

  // Adds the parts from `first` on, with commas, and packs opened.
  void add_items(part list, std::size_t first) {
    const std::size_t start = out_.size();
    for (std::size_t i = first; i < list->parts.size() && steps_ <= max_steps; ++i)
      add_item(list->parts[i], start);
  }

  void add_item(part item, std::size_t list_start) {
    const std::size_t before = out_.size();
    if (before > list_start) out_ += ", ";
    const std::size_t after_comma = out_.size();
    add(item);
    if (out_.size() == after_comma) out_.resize(before);  // an empty pack
  }

  void add_expansion(part pattern) {
    const std::size_t outer_item = item_;
    item_ = no_item;
    const part pack = pack_in(pattern);
    const std::size_t start = out_.size();
    for (item_ = 0; item_ < (pack ? pack->parts.size() : 1) && steps_ <= max_steps; ++item_)
      add_item(pattern, start);
    item_ = outer_item;
  }

  void add_parameters(part function, std::size_t first) {
    out_ += '(';
    if (function->parts.size() != first + 1 || function->parts[first]->text != "void")
      add_items(function, first);
    out_ += ')';
  }

  // A function in whose scope something lies is shown without its result.
  void add_encoding(part p, bool with_result) {
    const part outer = arguments_;
    part last = p->parts[0];
    while (last->kind == part_kind::scoped) last = last->parts[1];
    if (last->kind == part_kind::templated) arguments_ = last;
    if (p->parts[1] && with_result) {
      add(p->parts[1]);
      out_ += ' ';
    }
    const part own = arguments_;
    arguments_ = outer;
    add(p->parts[0]);
    arguments_ = own;
    add_parameters(p, 2);
    arguments_ = outer;
  }

  void add_literal(part p) {
    constexpr const char* suffixes[][2] = {{"int", ""},         {"unsigned int", "u"},
                                           {"long", "l"},       {"unsigned long", "ul"},
                                           {"long long", "ll"}, {"unsigned long long", "ull"}};
    const std::string& type = resolved(p->parts[0])->text;
    if (type == "bool") return add_text(p->text == "0" ? "false" : "true");
    for (const auto& [name, suffix] : suffixes) {
      if (type == name) return add_text(p->text + suffix);
    }
    out_ += '(';
    add(p->parts[0]);
    add_text(")" + p->text);
  }

  void add_text(const std::string& text) {
    out_ += text;
    steps_ += static_cast<long long>(text.size() / 16);
  }

  // C writes a pointer to an array or a function inside out. `inside` is what has been wrapped around the
  // type so far, such as "* const".
  void add_type(part p, const std::string& inside) {
    if (p->kind == part_kind::suffixed) return add(p->parts[0], p->text + inside);
    if (p->kind == part_kind::member) {
      const std::size_t start = out_.size();
      add(p->parts[0]);
      const std::string owner = out_.substr(start);
      out_.resize(start);
      return add(p->parts[1],
                 (resolved(p->parts[1])->kind == part_kind::function ? "" : " ") + owner + "::*" + inside);
    }
    if (p->kind == part_kind::array) {
      const std::string outer = inside.empty() ? " " : inside.back() == ']' ? inside : " (" + inside + ") ";
      return add(p->parts[0], outer + "[" + p->text + "]");
    }
    add(p->parts[0]);
    add_text(inside.empty() ? " " : " (" + inside + ")");
    add_parameters(p, 1);
  }

  void add(part p, const std::string& inside = {}) {
    if (is_spent()) return add_text("...");
    ++depth_;
    p = resolved(p);
    bool wants_inside = true;
    switch (p->kind) {
      case part_kind::word:
        add_text(p->text);
        break;
      case part_kind::scoped:
        p->parts[0]->kind == part_kind::encoding ? add_encoding(p->parts[0], false) : add(p->parts[0]);
        out_ += "::";
        add(p->parts[1]);
        break;
      case part_kind::templated:
        add(p->parts[0]);
        out_ += '<';
        add_items(p, 1);
        out_ += out_.back() == '>' ? " >" : ">";
        break;
      case part_kind::suffixed:
      case part_kind::member:
      case part_kind::array:
      case part_kind::function:
        add_type(p, inside);
        wants_inside = false;
        break;
      case part_kind::encoding:
        add_encoding(p, true);
        break;
      case part_kind::lambda:
        out_ += "{lambda";
        add_parameters(p, 0);
        add_text("#" + p->text + "}");
        break;
      case part_kind::literal:
        add_literal(p);
        break;
      case part_kind::pack:
        add_items(p, 0);
        break;
      case part_kind::expansion:
        add_expansion(p->parts[0]);
        break;
      case part_kind::parameter:
        out_ += "auto";  // a generic lambda's
        break;
      case part_kind::address:
        out_ += p->parts[0]->kind == part_kind::encoding ? "&(" : "&";
        add(p->parts[0]);
        if (p->parts[0]->kind == part_kind::encoding) out_ += ')';
        break;
    }
    if (wants_inside) add_text(inside);
    --depth_;
  }

  static constexpr std::size_t no_item = ~std::size_t{0};

  std::string out_;
  part arguments_ = nullptr;  // the template whose parameters are in scope
  std::size_t item_ = no_item;
  long long steps_ = 0;
  int depth_ = 0;
};

// Of a symbol or a type. Empty if it is neither.
inline std::string print_mangled(std::string_view mangled) {
  mangled_reader reader(mangled);
  const mangled_part* const whole = reader.read();
  return whole ? mangled_printer().print(whole) : "";
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
