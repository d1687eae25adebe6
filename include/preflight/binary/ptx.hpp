// Parses a PTX file into its syntax tree.
#pragma once

#include <preflight/binary/ptx_lexer.hpp>
#include <preflight/binary/ptx_uses.hpp>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

// Whether the text stops inside a comment, a string, brackets or a statement's head, or before it has a
// target. This uses no grammar, so it also works on a later version of PTX.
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
  return in.fault ? in.fault.kind == read_fault_kind::truncated : open > 0 || in_head || !has_target;
}

// Bodies take about four times the memory of their text, and are views of it.
enum class ptx_bodies { drop, keep };

class ptx_parser {
 public:
  ptx_parser(std::string_view text, ptx_bodies bodies) : text_(text), in_(text), bodies_(bodies) {}

  ptx_module read() && {
    if (!starts_with(".version", in_.peek()))
      in_.fail("it does not start with .version", read_fault_kind::damaged);
    while (!in_.at_end()) read_file_statement();
    if (result_.sm == 0) in_.fail("it names no target");
    result_.fault = in_.fault;
    if (result_.fault.kind == read_fault_kind::unknown && is_cut_short(text_))
      result_.fault.kind = read_fault_kind::truncated;
    return std::move(result_);
  }

 private:
  void read_file_statement() {
    if (in_.peek() == ".file") note_file(in_.rest_of_line());
    if (in_.peek() == ".loc" || in_.peek() == ".file") return in_.skip_line();
    bool is_local = true;
    const bool is_external = in_.peek() == ".extern";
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
      read_function(word == ".entry", is_local, is_external);
    } else if (word == ".section") {
      in_.skip_past('{');
      in_.skip_group('{', '}');
    } else if (word == ".alias") {
      read_alias();
    } else if (starts_with(word, ".shared") || starts_with(word, ".global") || starts_with(word, ".const")) {
      read_file_variables(word, is_local);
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
      result_.is_debug |= target == "debug";
      if (!starts_with(target, "sm_") && !starts_with(target, "compute_")) continue;
      target.remove_prefix(target.find('_') + 1);
      result_.sm = static_cast<int>(std::clamp(take_number(target), 0LL, huge_ptx_size));
      result_.variant = target;
    } while (in_.take_if(','));
  }

  void read_alias() {
    ptx_function& alias = result_.functions[std::string(in_.take())];
    in_.expect(',');
    alias.is_alias = true;
    alias.is_local = false;
    alias.calls.emplace_back(in_.take());
    in_.expect(';');
  }

  void read_function(bool is_kernel, bool is_local, bool is_external) {
    ptx_function function;
    function.head_offset = in_.offset();
    // Attributes and the return value come before the name.
    std::string_view name = in_.take();
    for (; !is_ptx_name(name) && !in_.fault; name = in_.take()) {
      if (name == ".attribute" && in_.take_if('(')) in_.skip_group('(', ')');
      if (name == "(") read_parameters(function.results);
    }
    function.is_kernel = is_kernel;
    function.is_local = is_local;
    while (!in_.take_if('{')) {
      if (is_external && in_.is_at(';'))
        result_.external_functions[std::string(name)] =
            text_.substr(function.head_offset, in_.offset() - function.head_offset);
      const std::string_view word = in_.take();
      if (word == ";" || in_.fault) return;
      if (word == "(") read_parameters(function.parameters);
      long long largest_block[3];
      if (word == ".maxntid" || word == ".reqntid")
        function.launch_bound = read_extent(word == ".reqntid" ? function.required_block : largest_block);
      if (word == ".reqnctapercluster") read_extent(function.required_cluster);
      if (word == ".explicitcluster") function.needs_cluster = true;
      if (word == ".pragma") in_.skip_past(';');
    }
    function.body_offset = in_.offset();
    read_body(function.body);
    function.end_offset = in_.at_end() ? text_.rfind('}') + 1 : in_.offset();  // NULs may follow
    if (!in_.fault) ptx_use_finder(result_, function).summarise();
    if (bodies_ == ptx_bodies::drop) function.body = {};
    result_.functions[std::string(name)] = std::move(function);
  }

  // From after the opening bracket.
  void read_parameters(std::vector<ptx_variable>& parameters) {
    std::vector<std::string_view> tokens;
    while (!in_.take_if(')') && !in_.fault) tokens.push_back(in_.take());
    for (const token_range each : split(range_of(tokens))) parse_declaration(each, parameters);
  }

  // From after the opening brace.
  void read_body(ptx_body& body) {
    std::vector<std::size_t> ends;  // of each statement's tokens, which move while their vector grows
    for (long long depth = 1; !in_.fault;) {
      if (in_.take_if(';')) continue;
      const ptx_statement statement = read_statement(body);
      depth += int{statement.word == "{"} - int{statement.word == "}"};
      if (depth == 0) break;
      body.statements.push_back(statement);
      ends.push_back(body.tokens.size());
    }
    const std::string_view* const tokens = body.tokens.data();
    for (std::size_t i = 0; i < ends.size(); ++i)
      body.statements[i].tokens = {tokens + (i > 0 ? ends[i - 1] : 0), tokens + ends[i]};
  }

  // Appends the statement's tokens and variables to `body`.
  ptx_statement read_statement(ptx_body& body) {
    ptx_statement read;
    read.line = in_.line();
    if (in_.peek() == ".loc" || in_.peek() == ".file") {
      read.kind = in_.peek() == ".loc" ? statement_kind::location : statement_kind::directive;
      ptx_lexer line(in_.rest_of_line());
      for (read.word = line.take(); !line.at_end();) body.tokens.push_back(line.take());
      in_.skip_line();
      return read;
    }
    if (in_.take_if('@')) {
      read.is_negated = in_.take_if('!');
      read.guard = in_.take();
    }
    read.word = in_.take();
    read.kind = read.word == "{"              ? statement_kind::open_scope
                : read.word == "}"            ? statement_kind::close_scope
                : in_.take_if(':')            ? statement_kind::label
                : starts_with(read.word, ".") ? statement_kind::directive
                                              : statement_kind::instruction;
    if (read.kind < statement_kind::directive) return read;
    if (read.kind == statement_kind::instruction && !is_ptx_name(read.word))
      in_.fail("an instruction is missing");
    const std::size_t first = body.tokens.size();
    while (!in_.take_if(';') && !in_.fault) body.tokens.push_back(in_.take());
    if (read.kind == statement_kind::instruction) return read;

    std::vector<std::string_view> declaration{read.word};
    declaration.insert(declaration.end(), body.tokens.data() + first,
                       body.tokens.data() + body.tokens.size());
    read.first_variable = static_cast<std::uint32_t>(body.variables.size());
    if (!parse_declaration(range_of(declaration), body.variables))
      in_.fail("a variable's declaration is not understood");
    read.end_variable = static_cast<std::uint32_t>(body.variables.size());
    return read;
  }

  // From after the state space. An initialiser may be huge, so it is not kept.
  void read_file_variables(std::string_view space, bool is_local) {
    constexpr std::size_t max_text = 200;
    std::vector<std::string_view> declaration{space};
    while (!in_.is_at(';') && !in_.is_at('=') && !in_.fault) declaration.push_back(in_.take());
    std::string text;
    for (in_.take_if('='); (in_.take_if('{') || in_.take_if(',')) && text.size() < max_text;) {
      const auto letter = static_cast<unsigned char>(literal_of(in_.take()).value_or(0));
      if (letter != 0) text += letter < ' ' ? ' ' : static_cast<char>(letter);
    }
    in_.skip_past(';');
    std::vector<ptx_variable> variables;
    if (!parse_declaration(range_of(declaration), variables) && starts_with(space, ".shared"))
      in_.fail("a variable's declaration is not understood");
    for (ptx_variable& each : variables) {
      each.is_local = is_local;
      each.position = result_.shared.size();
      if (each.space == state_space::shared) result_.shared[each.name] = each;
      if (each.space != state_space::shared) result_.globals.try_emplace(each.name, ptx_global{each, text});
    }
  }

  // Reads up to three lengths, and returns their product.
  long long read_extent(long long* lengths) {
    long long product = 1;
    for (int axis = 0; axis < 3; ++axis) {
      lengths[axis] = axis == 0 || in_.take_if(',') ? std::max(in_.take_count(), 1LL) : 1;
      product = std::min(product * lengths[axis], huge_ptx_size);
    }
    return product;
  }

  std::string_view text_;
  ptx_lexer in_;
  ptx_bodies bodies_;
  ptx_module result_;
};

inline ptx_module read_ptx(std::string_view text, ptx_bodies bodies = ptx_bodies::drop) {
  return ptx_parser(text, bodies).read();
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
