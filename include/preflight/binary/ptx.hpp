// Reads a PTX file.
#pragma once

#include <preflight/binary/ptx_uses.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Whether the text stops inside a comment, a string, brackets or a statement's head, or before it has a
// target. It knows no grammar, so it is as right about a later version's PTX.
inline bool is_cut_short(std::string_view text) {
  long long open = 0;
  bool in_head = false;
  bool has_target = false;
  std::string_view last;
  ptx_lexer in(text);
  for (; !in.at_end(); last = in.take()) {
    const std::string_view word = in.peek();
    open += int{word == "{" || word == "("} - int{word == "}" || word == ")"};
    has_target = has_target || last == ".target";
    if (word == "{" || word == ";") in_head = false;
    for (const char* const start :
         {".entry", ".func", ".visible", ".extern", ".weak", ".global", ".const", ".shared"})
      in_head = in_head || word == start;
  }
  return in.fault ? in.fault.kind == flaw::truncated : open > 0 || in_head || !has_target;
}

class ptx_reader {
 public:
  explicit ptx_reader(std::string_view text) : text_(text), in_(text) {}

  ptx_module read() && {
    if (!starts_with(".version", in_.peek())) in_.fail("it does not start with .version", flaw::damaged);
    while (!in_.at_end()) read_file_statement();
    if (result_.sm == 0) in_.fail("it names no target");
    result_.fault = in_.fault;
    if (result_.fault.kind == flaw::unknown && is_cut_short(text_)) result_.fault.kind = flaw::truncated;
    return std::move(result_);
  }

 private:
  void read_file_statement() {
    if (in_.peek() == ".file") note_file(in_.rest_of_line());
    if (in_.peek() == ".loc" || in_.peek() == ".file") return in_.skip_line();
    bool is_local = true;
    std::string_view word = in_.take();
    for (; word == ".visible" || word == ".weak" || word == ".extern" || word == ".common"; word = in_.take())
      is_local = false;

    if (word == ".version") {
      result_.version = in_.take();
    } else if (word == ".target") {
      read_target();
    } else if (word == ".address_size") {
      in_.take_count();
    } else if (word == ".entry" || word == ".func") {
      read_function(word == ".entry", is_local);
    } else if (word == ".section") {
      in_.skip_past('{');
      in_.skip_group('{', '}');
    } else if (word == ".alias") {
      read_alias();
    } else if (starts_with(word, ".shared")) {
      for (shared_variable& variable : read_variables(in_, word)) {
        variable.is_local = is_local;
        result_.shared[variable.name] = variable;
      }
    } else if (starts_with(word, ".global") || starts_with(word, ".const")) {
      const std::size_t start = in_.offset();
      while (!is_ptx_name(in_.peek()) && !in_.is_at(';') && !in_.fault) in_.take();
      if (word == ".global" || word == ".const") result_.globals.emplace(in_.peek(), start);
      in_.skip_past(';');
    } else if (starts_with(word, ".local") || starts_with(word, ".tex") || word == ".pragma") {
      in_.skip_past(';');
    } else {
      in_.fail("the directive " + std::string(word.substr(0, 40)) + " is not known");
    }
  }

  // .file 1 "solver.cu"
  void note_file(std::string_view line) {
    ptx_lexer words(line);
    words.take();
    const long long number = words.take_count();
    const std::string_view name = words.take();
    if (!words.fault && name.size() >= 2) result_.files[number] = name.substr(1, name.size() - 2);
  }

  // ".target sm_90a, debug"
  void read_target() {
    do {
      std::string_view target = in_.take();
      if (!starts_with(target, "sm_") && !starts_with(target, "compute_")) continue;
      target.remove_prefix(target.find('_') + 1);
      result_.sm = static_cast<int>(std::clamp(take_number(target), 0LL, huge_ptx_size));
      result_.variant = target;
    } while (in_.take_if(','));
  }

  void read_alias() {
    ptx_function& alias = result_.functions[std::string(in_.take())];
    in_.expect(',');
    alias.is_local = false;
    alias.calls.emplace_back(in_.take());
    in_.expect(';');
  }

  void read_function(bool is_kernel, bool is_local) {
    ptx_function function;
    function.head = in_.offset();
    // Attributes and the return value come before the name.
    std::string_view name = in_.take();
    for (; !is_ptx_name(name) && !in_.fault; name = in_.take()) {
      if (name == "(") in_.skip_group('(', ')');
    }
    function.is_kernel = is_kernel;
    function.is_local = is_local;
    while (!in_.take_if('{')) {
      const std::string_view word = in_.take();
      if (word == ";" || in_.fault) return;
      if (word == "(") in_.skip_group('(', ')');
      long long largest_block[3];
      if (word == ".maxntid" || word == ".reqntid")
        function.launch_bound = read_extent(word == ".reqntid" ? function.required_block : largest_block);
      if (word == ".reqnctapercluster") read_extent(function.required_cluster);
      if (word == ".explicitcluster") function.needs_cluster = true;
      if (word == ".pragma") in_.skip_past(';');
    }
    function.body = in_.offset();
    ptx_use_finder(in_, result_, function).read();
    result_.functions[std::string(name)] = std::move(function);
  }

  // Gives the product of the three lengths.
  long long read_extent(long long* lengths) {
    long long product = 1;
    for (int axis = 0; axis < 3; ++axis) {
      lengths[axis] = axis == 0 || in_.take_if(',') ? std::clamp(in_.take_count(), 1LL, huge_ptx_size) : 1;
      product = std::min(product * lengths[axis], huge_ptx_size);
    }
    return product;
  }

  std::string_view text_;
  ptx_lexer in_;
  ptx_module result_;
};

inline ptx_module read_ptx(std::string_view text) { return ptx_reader(text).read(); }

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
