// Turns a kernel's PTX into blocks of instructions, with a copy of each function at each call of it.
#pragma once

#include <preflight/dry_run/code/memory_instructions.hpp>
#include <preflight/dry_run/code/moving_instructions.hpp>

#include <array>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

class decoder {
 public:
  // A kernel past the first is not judged. Past the second, calls are no longer looked into.
  static constexpr long long most_statements = 300000;
  static constexpr long long most_for_calls = 150000;

  decoder(std::string_view text, const ptx_module& module)
      : text_(text), module_(module), names_(out_, text, module), s_(out_, names_) {}

  // The blocks are in no order, and block 1 ends the thread.
  program decode(const ptx_function& kernel) && {
    out_.add_block();
    flags_ = {out_.add_register(1), out_.add_register(1)};
    open_scope(true);
    for (const std::vector<std::string_view>& parameter : head_of(kernel).parameters) {
      for (const meaning each :
           names_.declare(parameter[0], {parameter.data() + 1, parameter.data() + parameter.size()})) {
        if (each.variable != made().parameter_count)
          fail("a parameter of the kernel is not in the parameter space");
        if (each.variable >= 0) made().variables[each.variable].argument = made().parameter_count++;
      }
    }
    decode_body(kernel, thread_end);
    trim_vector_loads();
    made().files.assign(module_.files.begin(), module_.files.end());
    for (const auto& [name, shared] : module_.shared) {
      if (shared.is_dynamic) made().extern_alignment = std::max(made().extern_alignment, shared.alignment);
    }
    return std::move(made());
  }

  static constexpr block_id thread_end = 1;

 private:
  static constexpr std::size_t most_scopes = 96;

  struct function_head {
    std::vector<std::vector<std::string_view>> results;
    std::vector<std::vector<std::string_view>> parameters;
  };

  program& made() { return out_.made; }

  void fail(const std::string& why) {
    if (made().fault.empty()) made().fault = why;
  }

  function_head head_of(const ptx_function& function) {
    function_head head;
    bool is_named = false;
    for (ptx_lexer in(text_.substr(0, function.body), function.head); !in.at_end(); ++statements_) {
      const std::string_view word = in.take();
      is_named = is_named || is_ptx_name(word);
      if (word == ".attribute" && in.take_if('(')) in.skip_group('(', ')');
      if (word != "(") continue;
      auto& list = is_named ? head.parameters : head.results;
      for (bool starts = true; !in.at_end() && !in.take_if(')'); starts = in.take_if(','), ++statements_)
        (starts ? list.emplace_back() : list.back()).push_back(in.take());
    }
    return head;
  }

  void open_scope(bool is_function) {
    if (names_.scopes.size() >= most_scopes) fail("its braces are nested too deeply");
    scope& added = names_.scopes.emplace_back();
    added.is_function = is_function;
    added.first_variable = made().variables.size();
  }

  void close_scope() {
    scope closed = std::move(names_.scopes.back());
    names_.scopes.pop_back();
    for (const auto& [from, label] : closed.branches) {
      if (const auto found = closed.labels.find(label); found != closed.labels.end()) {
        made().blocks[from].taken = found->second;
      } else if (closed.is_function) {
        fail("a branch has no label");
      } else {
        names_.scopes.back().branches.emplace_back(from, label);
      }
    }
    if (closed.has_cells)
      out_.emit(operation::release,
                {out_.number(closed.first_variable), out_.number(made().variables.size())});
  }

  // Ends the block, and goes on in a new one where `test` does not hold.
  block_id branch(slot test, block_id target) {
    const block_id from = out_.current;
    const block_id next = out_.add_block();
    basic_block& ended = out_.block();
    ended.test = test;
    ended.taken = target;
    ended.next = next;
    ended.at = out_.at;
    ended.in_kernel = out_.in_kernel;
    out_.current = next;
    return from;
  }

  void branch_to_label(slot test, std::string_view label) {
    names_.scopes.back().branches.emplace_back(branch(test, thread_end), label);
  }

  // The function's scope is open, and this closes it.
  void decode_body(const ptx_function& function, block_id afterwards) {
    const std::size_t depth = names_.scopes.size();
    const source_line caller = out_.in_kernel;
    active_.push_back(&function);
    const block_id returned = out_.add_block();
    ptx_lexer in(text_, function.body);
    ptx_statement_reader reader(in);
    std::string_view last_label;
    for (ptx_statement statement; made().fault.empty() && reader.next(statement);) {
      statements_ += 1 + static_cast<long long>(statement.tokens.size()) / 16;
      if (statements_ > most_statements)
        fail("it has over " + std::to_string(most_statements) + " statements");
      switch (statement.kind) {
        case statement_kind::open_scope:
          open_scope(false);
          break;
        case statement_kind::close_scope:
          close_scope();
          break;
        case statement_kind::label:
          branch(0, no_block);
          names_.scopes.back().labels[last_label = statement.word] = out_.current;
          break;
        case statement_kind::location:
          note_location(statement.tokens, caller);
          break;
        case statement_kind::declaration:
          decode_declaration(statement, function, last_label);
          break;
        case statement_kind::instruction:
          decode_instruction(statement, returned);
          break;
      }
    }
    out_.block().next = returned;
    out_.current = returned;
    while (names_.scopes.size() >= depth) close_scope();
    out_.block().next = afterwards;
    out_.current = afterwards;
    active_.pop_back();
  }

  void decode_declaration(const ptx_statement& statement, const ptx_function& function,
                          std::string_view last_label) {
    if (statement.word == ".branchtargets") names_.scopes.back().target_lists[last_label] = statement.tokens;
    if (statement.word == ".pragma") return note_pragma(statement.tokens);
    for (const meaning each : names_.declare(statement.word, range_of(statement.tokens))) {
      if (each.variable < 0 || !is_frame(made().variables[each.variable].name)) continue;
      const auto [objects, is_new] = frames_.try_emplace(&function);
      if (is_new) objects->second = frame_objects(text_, function.body);
      names_.split_frame(each.variable, objects->second);
    }
  }

  // nvcc writes the mask of "used_bytes_mask 4095" in decimal, and Triton in hexadecimal.
  void note_pragma(const std::vector<std::string_view>& tokens) {
    constexpr std::string_view name = "used_bytes_mask";
    for (const std::string_view token : tokens) {
      if (const std::size_t at = token.find(name); at != std::string_view::npos)
        s_.used_bytes = std::strtoull(std::string(token.substr(at + name.size())).c_str(), nullptr, 0);
    }
  }

  // ".loc 2 107 3, function_name $L__info_string0, inlined_at 1 20 3"
  void note_location(const std::vector<std::string_view>& tokens, const source_line& caller) {
    const auto place_at = [&](std::size_t first) {
      std::array<long long, 3> place{};
      for (std::size_t i = 0; i < 3 && first + i < tokens.size(); ++i)
        place[i] = static_cast<long long>(literal_of(tokens[first + i]).value_or(0) & 0x7FFFFFFF);
      return place;
    };
    const auto own = place_at(0);
    if (own[1] == 0) return;
    out_.at = out_.in_kernel = {own[0], own[1]};
    if (const auto inlined = std::find(tokens.begin(), tokens.end(), "inlined_at"); inlined != tokens.end()) {
      const auto outer = place_at(inlined - tokens.begin() + 1);
      out_.in_kernel = outermost_.try_emplace(outer, source_line{outer[0], outer[1]}).first->second;
    }
    outermost_[own] = out_.in_kernel;
    if (caller.line != 0) out_.in_kernel = caller;
  }

  void decode_instruction(const ptx_statement& statement, block_id returned) {
    s_.start(statement);
    const std::string_view name = s_.code.name;
    if (name == "call") return decode_call();
    if (name == "bra" && s_.at(0).size() == 1) return branch_to_label(s_.guard, *s_.at(0).first);
    if (name == "bra" || name == "brx") return decode_switch();
    if (name == "trap") out_.emit(operation::arrive, {s_.guard}, {}, out_.add_site(site_kind::trap));
    if (name == "trap" && s_.is_guarded()) return;
    if (name == "ret" || name == "exit" || name == "trap")
      return static_cast<void>(branch(s_.guard, name == "ret" ? returned : thread_end));
    made().waits_for_previous =
        made().waits_for_previous || (name == "griddepcontrol" && s_.code.has("wait"));
    if (!decode_moving(s_) && !decode_memory(s_, vector_loads_) && !decode_integer(s_, flags_) &&
        !decode_real(s_))
      decode_unknown(statement);
    decode_signalled_barrier(s_);
    if (!is_hint() && (s_.has_unread_address() || (name == "wgmma" && s_.code.has("mma_async"))))
      note_unfollowed_addresses(statement);
    s_.finish();
    s_.used_bytes = 0;
  }

  void decode_unknown(const ptx_statement& statement) {
    const std::string_view name = s_.code.name;
    const bool has_no_result = opcode::is_among(name, {"nanosleep", "setmaxnreg"}) ||
                               (opcode::is_among(name, {"bar", "barrier"}) && !s_.code.has("red"));
    if (!has_no_result) s_.write_unknown(s_.at(0));
    for (const std::string_view token : statement.tokens) {
      if (is_ptx_name(token)) s_.known_of(names_.find(token).in_register).is_read = true;
    }
    if (s_.code.has("cc")) {
      for (const slot flag : {flags_.carry, flags_.borrow}) s_.write_register(flag, out_.unknown({'p', 1}));
    }
  }

  // These name an address, and touch nothing there.
  bool is_hint() const {
    return opcode::is_among(
        s_.code.name, {"prefetch", "prefetchu", "applypriority", "createpolicy", "fence", "txq", "suq"});
  }

  void note_unfollowed_addresses(const ptx_statement& statement) {
    out_.emit(operation::arrive, {s_.guard}, {},
              out_.add_site(site_kind::unknown_instruction, std::string(statement.word.substr(0, 80))));
    const bool takes_handle = opcode::is_among(s_.code.name, {"tex", "tld4", "suld", "sust", "sured"});
    if (!takes_handle && (s_.code.space_at() == space::generic || s_.code.space_at() == space::local))
      out_.emit(operation::forget, {s_.guard});
  }

  void decode_switch() {
    const std::vector<std::string_view>* labels = nullptr;
    for (const scope& each : names_.scopes) {
      const auto found =
          s_.at(1).size() == 1 ? each.target_lists.find(*s_.at(1).first) : each.target_lists.end();
      if (found != each.target_lists.end()) labels = &found->second;
    }
    if (!labels) return fail("an indirect branch has no list of labels");
    const slot index = s_.read(0, u32);
    statements_ += static_cast<long long>(labels->size());
    for (std::size_t i = 0; i < labels->size(); i += 2) {
      const slot is_this = i + 2 >= labels->size()
                               ? out_.number(1)
                               : out_.emit(operation::same_bits, {index, out_.number(i / 2)}, u32);
      branch_to_label(s_.is_guarded() ? out_.decide(s_.guard, is_this, 0) : is_this, (*labels)[i]);
    }
  }

  // "call (retval0), f, (param0, param1)"
  void decode_call() {
    const std::size_t callee_at = s_.at(0).is_in("(") ? 1 : 0;
    const std::string_view name = s_.at(callee_at).size() == 1 ? *s_.at(callee_at).first : "";
    const auto list_at = [&](std::size_t index) {
      return s_.at(index).is_in("(") ? split(s_.at(index).inside()) : std::vector<token_range>();
    };
    const std::vector<token_range> results = list_at(0);
    const std::vector<token_range> arguments = list_at(callee_at + 1);
    const block_id afterwards = out_.add_block();
    if (s_.is_guarded()) branch(out_.opposite(s_.guard), afterwards);
    const auto found = module_.functions.find(name);
    const ptx_function* const callee =
        found != module_.functions.end() && found->second.body != 0 ? &found->second : nullptr;
    if (callee && statements_ < most_for_calls && names_.scopes.size() < most_scopes - 8 &&
        std::count(active_.begin(), active_.end(), callee) == 0)
      return inline_call(*callee, results, arguments, afterwards);

    s_.guard = out_.number(1);
    if (name == "__assertfail") {
      const int parameter =
          !arguments.empty() && arguments[0].size() == 1 ? names_.find(*arguments[0].first).variable : -1;
      const int text = s_.holds_address.try_emplace(parameter, -1).first->second;
      out_.emit(operation::arrive, {s_.guard}, {},
                out_.add_site(site_kind::failed_assert, text >= 0 ? names_.string_in(text) : ""));
      branch(s_.guard, thread_end);
    } else if (!opcode::is_among(name, {"vprintf", "malloc", "free"})) {
      made().calls_unknown_code = true;
      out_.emit(operation::arrive, {s_.guard}, {},
                out_.add_site(site_kind::unknown_call, starts_with(name, "%") ? "" : std::string(name)));
      out_.emit(operation::forget, {s_.guard});
      branch(out_.unknown({'p', 1}), thread_end);
    }
    for (const token_range result : results) {
      s_.write_unknown(result);
      const int returned_in = result.size() == 1 ? names_.find(*result.first).variable : -1;
      if (returned_in >= 0)
        out_.emit(operation::release, {out_.number(returned_in), out_.number(returned_in + 1)});
    }
    s_.finish();
    out_.block().next = afterwards;
    out_.current = afterwards;
  }

  void inline_call(const ptx_function& callee, const std::vector<token_range>& results,
                   const std::vector<token_range>& arguments, block_id afterwards) {
    const function_head head = head_of(callee);
    if (head.results.size() != results.size() || head.parameters.size() != arguments.size())
      return fail("a call does not match its function");
    // A variable in the parameter space is shared with the callee, and a register is copied.
    std::vector<meaning> given;
    for (const auto* list : {&results, &arguments}) {
      for (const token_range each : *list) {
        given.push_back(each.size() == 1 ? names_.find(*each.first) : meaning{});
        if (list == &arguments && given.back().variable < 0)
          given.back().in_register = s_.read(each, {'b', 64});
      }
    }
    open_scope(true);
    std::vector<std::pair<slot, slot>> copied_back;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const auto& tokens = i < results.size() ? head.results[i] : head.parameters[i - results.size()];
      const token_range rest{tokens.data() + 1, tokens.data() + tokens.size()};
      if (given[i].variable >= 0) {
        for (const declared_name& own : names_in(rest)) names_.scopes.back().names[own.name] = given[i];
        continue;
      }
      for (const meaning own : names_.declare(tokens[0], rest)) {
        if (own.in_register != 0 && i >= results.size())
          out_.assign(own.in_register, given[i].in_register, false);
        if (given[i].in_register != 0 && i < results.size())
          copied_back.emplace_back(given[i].in_register, own.in_register);
      }
    }
    const source_line at = out_.at;
    const source_line in_kernel = out_.in_kernel;
    decode_body(callee, out_.add_block());
    for (const auto& [to, from] : copied_back) out_.assign(to, from != 0 ? from : out_.unknown({}), false);
    out_.block().next = afterwards;
    out_.current = afterwards;
    out_.at = at;
    out_.in_kernel = in_kernel;
  }

  void trim_vector_loads() {
    for (vector_load& load : vector_loads_) {
      while (load.results.size() > 1 &&
             (load.results.back() == 0 || !s_.known_of(load.results.back()).is_read))
        load.results.pop_back();
      const slot bytes = out_.number(static_cast<wide>(load.results.size()) * load.element_bytes);
      made().blocks[load.block].code[load.access].in[1] = bytes;
    }
  }

  std::string_view text_;
  const ptx_module& module_;
  builder out_;
  name_table names_;
  statement_operands s_;
  carry_flags flags_;
  std::vector<const ptx_function*> active_;
  std::vector<vector_load> vector_loads_;
  std::map<const ptx_function*, std::set<long long>> frames_;
  std::map<std::array<long long, 3>, source_line> outermost_;
  long long statements_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
