// A scanner that knows little of the grammar of C++, and records nothing where it is in doubt.
#include "verify/read/source_index.hpp"

#include <preflight/binary/symbol.hpp>

#include <set>
#include <utility>

namespace preflight::detail::verify {
namespace {

// Splits preprocessed C++ into names, literals and punctuation, and tracks the line and namespace of each.
class source_lexer {
 public:
  explicit source_lexer(std::string_view text) : text_(text) {}

  // Empty at the end.
  std::string_view next() {
    skip_blanks();
    start_ = at_;
    if (at_ == text_.size()) return {};
    const char first = text_[at_++];
    if (first == '"' || first == '\'') skip_literal(first);
    // A quote within a number separates its digits.
    while (is_name_character(first) && (is_name_character(peek()) || (is_digit(first) && peek() == '\'')))
      ++at_;
    const std::string_view token = text_.substr(start_, at_ - start_);
    follow_scope(token);
    return token;
  }

  // The first character of the next token.
  char peek_token() {
    const long long line = line_;
    const std::size_t at = at_;
    const std::string_view file = file_;
    skip_blanks();
    const char found = peek();
    line_ = line;
    at_ = at;
    file_ = file;
    return found;
  }

  std::string_view before() const { return text_.substr(0, start_); }
  std::string_view rest() const { return text_.substr(at_); }
  std::string_view file() const { return file_; }
  long long line() const { return line_; }
  bool is_in_system_header() const { return system_headers_.count(file_) != 0; }

  long long parentheses() const { return parentheses_; }
  long long braces() const { return braces_; }  // other than those of namespaces

  // "a::b::". A name in an inline or anonymous namespace is also found without it.
  const std::string& scope() const { return scope_; }
  const std::string& scope_for_lookup() const { return lookup_scope_; }

  // The rest of the statement. A macro from a system header puts line markers in the middle of one.
  // Empty once it has been asked for too often, which bounds the time spent on one statement.
  std::string statement() {
    if (++reads_of_statement_ > max_reads_of_statement) return {};
    const std::string_view window = rest().substr(0, max_statement_length);
    std::string text(window.substr(0, window.find(';')));
    erase_all(text, "\n#", "\n");
    return text;
  }

 private:
  static constexpr std::size_t max_statement_length = 4000;
  static constexpr int max_reads_of_statement = 16;
  static constexpr std::size_t max_scope_length = 1000;

  char peek() const { return at_ < text_.size() ? text_[at_] : '\0'; }

  void skip_blanks() {
    for (;;) {
      for (; is_space(peek()); ++at_) line_ += int{peek() == '\n'};
      if (peek() != '#' || (at_ != 0 && text_[at_ - 1] != '\n')) return;
      const std::size_t end = std::min(text_.find('\n', at_), text_.size());
      read_marker(text_.substr(at_, end - at_));
      at_ = end;
    }
  }

  // # 12 "file.cu" 1 3, where 1 enters the file and 3 makes it a system header.
  void read_marker(std::string_view marker) {
    if (!starts_with(marker, "# ")) return;
    marker.remove_prefix(2);
    const long long line = take_number(marker);
    if (line < 0 || !starts_with(marker, " \"")) return;
    line_ = line - 1;
    const std::size_t quote = marker.rfind('"');
    file_ = marker.substr(2, quote - 2);
    if (starts_with(marker.substr(quote), "\" 1 3")) system_headers_.insert(file_);
  }

  void skip_literal(char quote) {
    if (quote == '"' && ends_with(before(), "R")) {
      const std::string_view mark = rest().substr(0, rest().substr(0, 17).find('('));
      const std::size_t end = std::min(text_.find(joined(")", mark, "\""), at_), text_.size());
      line_ += std::count(text_.begin() + at_, text_.begin() + end, '\n');
      at_ = std::min(end + mark.size() + 2, text_.size());
      return;
    }
    while (at_ < text_.size() && peek() != quote && peek() != '\n') at_ += peek() == '\\' ? 2 : 1;
    at_ = std::min(at_ + int{peek() == quote}, text_.size());
  }

  void follow_scope(std::string_view token) {
    parentheses_ = std::max(parentheses_ + int{token == "("} - int{token == ")"}, 0LL);
    if (token == "namespace" && previous_ != "using") {
      opens_namespace_ = true;
      opens_inline_ = previous_ == "inline";
    } else if (token == "{" && braces_ == 0 && (opens_namespace_ || starts_with(previous_, "\""))) {
      outer_lengths_.emplace_back(scope_.size(), lookup_scope_.size());
      if (scope_.size() + opening_.size() < max_scope_length) {
        scope_ += opening_;
        if (!opens_inline_) lookup_scope_ += opening_;
      }
    } else if (token == "}" && braces_ == 0 && !outer_lengths_.empty()) {
      scope_.resize(outer_lengths_.back().first);
      lookup_scope_.resize(outer_lengths_.back().second);
      outer_lengths_.pop_back();
    } else if (opens_namespace_ && parentheses_ == 0 && is_name_character(token[0]) &&
               token != "__attribute__") {
      write(opening_, token, "::");
    } else {
      braces_ = std::max(braces_ + int{token == "{"} - int{token == "}"}, 0LL);
    }
    if (token == "{" || token == ";") {
      opens_namespace_ = false;
      opening_.clear();
    }
    if (token == ";" || (token == "}" && braces_ == 0)) reads_of_statement_ = 0;
    previous_ = token;
  }

  std::string_view text_;
  std::size_t start_ = 0;
  std::size_t at_ = 0;
  std::string_view previous_;
  std::string_view file_;
  long long line_ = 1;
  std::set<std::string_view> system_headers_;
  long long parentheses_ = 0;
  long long braces_ = 0;
  long long reads_of_statement_ = 0;
  bool opens_namespace_ = false;
  bool opens_inline_ = false;
  std::string opening_;
  std::string scope_;
  std::string lookup_scope_;
  std::vector<std::pair<std::size_t, std::size_t>> outer_lengths_;
};

std::string without_blanks(std::string_view text) {
  std::string kept;
  for (const char c : text) {
    if (!is_space(c) && c != '&') kept += c;
  }
  return kept;
}

// The items of a list, up to `end`; none if it has no end.
std::vector<std::string> items_until(std::string_view text, std::string_view end) {
  std::vector<std::string> items(1);
  long long depth = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (depth == 0 && starts_with(text.substr(i), end)) return items;
    // A comma between angle brackets may be a template's, and then no item is known.
    if (depth == 0 && text[i] == ',' && contains(items.back(), "<") && !contains(items.back(), ">")) break;
    depth += int{contains("([{", text.substr(i, 1))} - int{contains(")]}", text.substr(i, 1))};
    if (depth == 0 && text[i] == ',') {
      items.emplace_back();
    } else {
      items.back() += text[i];
    }
  }
  return {};
}

// The value of "512", "(2*256u)" or "dim3(32,16)"; 0 if it is not a product of decimal literals.
long long literal_product(std::string_view text) {
  constexpr long long saturated = 1 << 30;
  const bool is_list = starts_with(text, "dim3") || starts_with(text, "{");
  if (starts_with(text, "dim3")) text.remove_prefix(4);
  long long product = 1;
  for (; !text.empty(); text.remove_prefix(std::min<std::size_t>(1, text.size()))) {
    text.remove_prefix(std::min(text.find_first_not_of("({"), text.size()));
    const long long factor = starts_with(text, "0") ? 0 : take_number(text);
    text.remove_prefix(std::min(text.find_first_not_of("uUlL)}"), text.size()));
    if (factor <= 0 || !(text.empty() || text[0] == '*' || (is_list && text[0] == ','))) return 0;
    product = std::min(product * std::min(factor, saturated), saturated);
  }
  return product;
}

// `before` ends with the kernel's name, and `after` follows the <<<. The kernel is empty if it has no name.
launch_site read_launch(std::string_view before, std::string_view after) {
  constexpr std::size_t max_name_length = 1000;
  before.remove_prefix(before.size() - std::min(before.size(), max_name_length));
  before = before.substr(0, before.find_last_not_of(" \t\r\n") + 1);
  std::size_t start = before.size();
  for (long long angles = 0; start > 0; --start) {
    const char c = before[start - 1];
    if (angles == 0 && !is_name_character(c) && c != ':' && (c != '>' || start != before.size())) break;
    angles += int{c == '>'} - int{c == '<'};
  }
  const std::vector<std::string> items = items_until(without_blanks(after), ">>>");
  launch_site launch;
  if (items.size() < 2 || ends_with(before.substr(0, start), ".") || ends_with(before.substr(0, start), "->"))
    return launch;
  launch.kernel = without_blanks(before.substr(start));
  launch.threads = literal_product(items[1]);
  launch.lacks_shared_size = items.size() == 2 || items[2] == "0";
  return launch;
}

// Only built-in type names surely mean the same where the descriptor is written.
bool is_built_in(std::string_view word) {
  constexpr std::string_view types =
      " bool char short int long signed unsigned float double uint uchar ushort ulong size_t half __half "
      "__nv_bfloat ";
  if (ends_with(word, "_t") && word != "size_t") word.remove_suffix(2);
  return contains(types, joined(" ", word.substr(0, word.find_last_not_of("0123456789") + 1), " "));
}

// 0 for a type of one byte, and for a vector such as float4: either is often declared for its alignment
// alone.
long long scalar_bytes(const std::string& type) {
  const bool is_vector = !type.empty() && is_digit(type.back()) && type != "__nv_bfloat16";
  const auto has = [&](std::initializer_list<const char*> words) {
    return std::any_of(words.begin(), words.end(), [&](const char* word) { return contains(type, word); });
  };
  if (type.empty() || is_vector || has({"char", "bool", "int8"})) return 0;
  return has({"double", "long", "size_t", "64"}) ? 8 : has({"short", "half", "16"}) ? 2 : 4;
}

// Parses "__attribute__((aligned(16))) unsigned char name", and returns the name.
std::string read_extern_array(std::string text, extern_declaration& declared) {
  erase_all(text, "__attribute__((aligned(", ")))");
  erase_all(text, "volatile ");
  std::string word;
  bool is_sure = true;
  for (const char c : text) {
    if (!is_space(c)) word += c;
    if (!is_space(c) || word.empty()) continue;
    is_sure = is_sure && is_built_in(word);
    write(declared.type, declared.type.empty() ? "" : " ", std::exchange(word, {}));
  }
  if (!is_sure) declared.type.clear();
  declared.bytes = scalar_bytes(declared.type);
  return word;
}

class source_scanner {
 public:
  explicit source_scanner(std::string_view text) : in_(text) {}

  source_index scan() && {
    for (std::string_view token; !(token = in_.next()).empty();) {
      if (token == "global" && ends_with(in_.before(), "__attribute__((")) {
        awaits_kernel_name_ = true;
      } else if (token == "shared" && ends_with(in_.before(), "__attribute__((")) {
        add_extern_array();
      } else if (token == "kernel" && in_.peek_token() == '<' && !starts_with(in_.rest(), "<<<")) {
        add_descriptor();
      } else if (token == "constexpr") {
        add_alias();
      } else if (token == "<" && starts_with(in_.rest(), "<<") && !in_.is_in_system_header()) {
        add_launch();
      } else if (token == "using" && in_.braces() == 0 && in_.scope_for_lookup().empty()) {
        add_using();
      } else {
        follow_functions(token);
      }
    }
    mark_overloads();
    return std::move(index_);
  }

 private:
  // The functions of one name in one namespace.
  struct overload_set {
    int definitions_of_kernels = 0;
    std::set<std::ptrdiff_t> parameter_counts;  // of the kernels
    bool has_other_function = false;
  };

  std::string location() const { return joined(in_.file(), ":", in_.line()); }

  void follow_functions(std::string_view token) {
    if (open_kernel_) return follow_kernel(token);
    if (token == ";" || token == "{") awaits_kernel_name_ = false;
    if (in_.parentheses() != 0 || !is_name_character(token[0]) || (in_.braces() != 0 && !awaits_kernel_name_))
      return;
    if (in_.peek_token() != '(' || token == "__attribute__" || token == "decltype") return;
    const std::string name = joined(in_.scope_for_lookup(), token);
    if (!std::exchange(awaits_kernel_name_, false)) {
      overloads_[name].has_other_function = true;
      return;
    }
    kernel_names_.push_back(name);
    open_name_ = token;
    braces_outside_ = in_.braces();
    open_kernel_ = &index_.kernel_sites.emplace_back();
    open_kernel_->file = in_.file();
    open_kernel_->scope = in_.scope_for_lookup();
    open_kernel_->line = in_.line();
    open_kernel_->is_in_system_header = in_.is_in_system_header();
    const std::string rest = in_.statement();
    const std::vector<std::string> parameters = items_until(rest.substr(rest.find('(') + 1), ")");
    for (const std::string& parameter : parameters) {
      write(open_kernel_->parameters, &parameter == &parameters.front() ? "(" : ",",
            parameter.substr(0, parameter.find('=')), &parameter == &parameters.back() ? ")" : "");
    }
    std::replace_if(open_kernel_->parameters.begin(), open_kernel_->parameters.end(), is_space, ' ');
    overloads_[name].parameter_counts.insert(
        std::count(rest.begin(), std::find(rest.begin(), rest.end(), ')'), ','));
  }

  void follow_kernel(std::string_view token) {
    if (in_.braces() > braces_outside_) open_kernel_->has_statements |= token != "{";
    if (in_.braces() > braces_outside_ || in_.parentheses() != 0 || (token != ";" && token != "}")) return;
    if (token == "}") {
      open_kernel_->last_line = in_.line();
      ++overloads_[kernel_names_.back()].definitions_of_kernels;
    }
    for (const std::string& key : {joined(in_.scope(), open_name_), joined("?", open_name_)}) {
      const auto [known, is_new] = index_.kernels.emplace(key, index_.kernel_sites.size() - 1);
      if (token == "}") known->second = index_.kernel_sites.size() - 1;
    }
    open_kernel_ = nullptr;
  }

  // using namespace std; using std::fill;
  void add_using() {
    const std::string rest = without_blanks(in_.statement());
    constexpr std::size_t max_directives = 64;
    if (!starts_with(in_.rest(), " namespace ")) {
      if (!contains(rest, "=")) overloads_[bare_name(rest)].has_other_function = true;
    } else if (used_namespaces_.size() < max_directives) {
      used_namespaces_.insert(rest.substr(std::min(rest.find_first_not_of(':', 9), rest.size())) + "::");
    }
  }

  void mark_overloads() {
    for (std::size_t i = 0; i < kernel_names_.size(); ++i) {
      const overload_set& set = overloads_[kernel_names_[i]];
      bool& is_overloaded = index_.kernel_sites[i].is_overloaded;
      is_overloaded =
          set.has_other_function || set.definitions_of_kernels > 1 || set.parameter_counts.size() > 1;
      for (const std::string& used : used_namespaces_)
        is_overloaded = is_overloaded || overloads_.count(used + kernel_names_[i]) != 0;
    }
  }

  // extern __attribute__((shared)) __attribute__((aligned(16))) unsigned char name[];
  void add_extern_array() {
    const std::string rest = in_.statement();
    if (!starts_with(rest, "))") || !ends_with(rest, "[]")) return;
    extern_declaration declared;
    const std::string name = read_extern_array(rest.substr(2, rest.size() - 4), declared);
    const auto [known, is_new] = index_.extern_arrays.emplace(name, declared);
    if (known->second.type != declared.type) known->second = {};
  }

  // constexpr void (*pointer)(int*) = name;
  void add_alias() {
    std::string_view rest = in_.rest().substr(0, 400);
    rest = rest.substr(0, rest.find_first_of(";{"));
    const std::size_t equals = rest.find('=');
    if (equals == std::string_view::npos || !(contains(rest, "(*") || starts_with(rest, " auto "))) return;
    const std::string declared =
        without_blanks(rest.substr(starts_with(rest, " auto ") ? 6 : rest.find("(*") + 2));
    aliases_[declared.substr(0, declared.find_first_of(")="))] =
        bare_name(without_blanks(rest.substr(equals + 1)));
  }

  void add_descriptor() {
    const std::string rest = without_blanks(in_.statement());
    const std::size_t end = end_of_arguments(rest, 0);
    if (end == std::string::npos || rest[0] != '<') return;
    const descriptor_site site{location(), rest.substr(0, end)};
    std::size_t name_end = site.text.find_first_of("<,>", 1);
    if (name_end < end && site.text[name_end] == '<') name_end = end_of_arguments(site.text, name_end);
    const std::string written = unqualified(site.text.substr(1, name_end - 1));
    const auto alias = aliases_.find(bare_name(written));
    index_.descriptors[alias == aliases_.end() ? bare_name(written) : alias->second].push_back(site);
    if (contains(written, "<")) index_.descriptors[written].push_back(site);
  }

  void add_launch() {
    const std::string rest = in_.statement();
    if (rest.empty()) return;
    launch_site launch = read_launch(in_.before(), std::string_view(rest).substr(2));
    launch.location = location();
    if (!launch.kernel.empty()) index_.launches.push_back(std::move(launch));
  }

  source_lexer in_;
  bool awaits_kernel_name_ = false;
  kernel_site* open_kernel_ = nullptr;  // until its declaration or its body ends
  std::string_view open_name_;
  long long braces_outside_ = 0;
  std::vector<std::string> kernel_names_;  // for each site, as lookup finds it
  std::map<std::string, overload_set> overloads_;
  std::set<std::string> used_namespaces_;
  std::map<std::string, std::string> aliases_;
  source_index index_;
};

}  // namespace

const kernel_site* source_index::kernel_named(const std::string& name) const {
  auto found = kernels.find(name.substr(0, name.find('<')));
  if (found == kernels.end()) found = kernels.find("?" + bare_name(name));
  return found == kernels.end() ? nullptr : &kernel_sites[found->second];
}

source_index index_source(std::string_view text) { return source_scanner(text).scan(); }

std::string unqualified(std::string_view name) {
  return without_spaces(joined(bare_name(name), name.substr(std::min(name.find('<'), name.size()))));
}

}  // namespace preflight::detail::verify
