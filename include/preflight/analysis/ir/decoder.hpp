// Lowers a kernel's PTX to basic blocks, and inlines its calls.
#pragma once

#include <preflight/analysis/ir/memory_instructions.hpp>
#include <preflight/analysis/ir/move_instructions.hpp>
#include <preflight/analysis/ir/shared_layout.hpp>
#include <preflight/analysis/ir/sync_instructions.hpp>
#include <preflight/analysis/ir/unknown_instructions.hpp>

#include <array>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

class decoder {
 public:
  explicit decoder(const ptx_module& module) : module_(module), names_(out_, module), s_(out_, names_) {}

  // The blocks are in no order, and block 1 ends the thread.
  program decode(const ptx_function& kernel) && {
    out_.add_block();
    flags_ = {out_.add_register(1), out_.add_register(1)};
    open_scope(true);
    for (const ptx_variable& parameter : kernel.parameters) {
      const int index = names_.declare(parameter).variable;
      if (index != made().parameter_count) fail(lowering_error::bad_parameter);
      if (index >= 0) made().variables[index].argument = made().parameter_count++;
    }
    decode_body(kernel, thread_end);
    trim_vector_loads();
    mark_callable_sites();
    infer_shared_layout(made(), module_);
    made().files.assign(module_.files.begin(), module_.files.end());
    return std::move(made());
  }

  static constexpr block_id thread_end = 1;

 private:
  static constexpr long long max_statements_to_inline = max_statements / 2;
  static constexpr std::size_t max_scopes = 96;

  program& made() { return out_.made; }
  void fail(lowering_error error) {
    if (made().error == lowering_error::none) made().error = error;
  }

  void open_scope(bool is_function) {
    if (names_.scopes.size() >= max_scopes) fail(lowering_error::too_many_scopes);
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
        fail(lowering_error::missing_label);
      } else {
        names_.scopes.back().branches.emplace_back(from, label);
      }
    }
    if (closed.has_cells)
      out_.emit(operation::end_lifetime,
                {out_.number(closed.first_variable), out_.number(made().variables.size())});
  }

  // Ends the current block with a conditional branch, and continues in its fall-through block.
  block_id branch(slot test, block_id target) {
    const block_id from = out_.current;
    const block_id next = out_.add_block();
    basic_block& ended = out_.block();
    ended.test = test;
    ended.taken = target;
    ended.next = next;
    ended.location = out_.location;
    out_.current = next;
    return from;
  }

  void branch_to_label(slot test, std::string_view label) {
    names_.scopes.back().branches.emplace_back(branch(test, thread_end), label);
  }

  // Closes the function's scope, which the caller has opened.
  void decode_body(const ptx_function& function, block_id afterwards) {
    const std::size_t depth = names_.scopes.size();
    const source_line caller = out_.location.in_kernel;
    active_.push_back(&function);
    const block_id returned = out_.add_block();
    std::string_view last_label;
    for (const ptx_statement& statement : function.body.statements) {
      if (made().error != lowering_error::none) break;
      out_.statement = &statement;
      out_.location.ptx_line = statement.line;
      out_.location.statement = static_cast<int>(&statement - function.body.statements.data());
      statements_ += 1 + static_cast<long long>(statement.tokens.size()) / 16;
      if (statements_ > max_statements) fail(lowering_error::too_many_statements);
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
        case statement_kind::directive:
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
    for (std::uint32_t i = statement.first_variable; i < statement.end_variable; ++i) {
      const named_entity each = names_.declare(function.body.variables[i]);
      if (each.variable < 0 || !is_frame(made().variables[each.variable].name)) continue;
      const auto [objects, is_new] = frames_.try_emplace(&function);
      if (is_new) objects->second = frame_objects(function.body);
      names_.split_frame(each.variable, objects->second);
    }
  }

  // nvcc writes the mask of "used_bytes_mask 4095" in decimal, and Triton in hexadecimal.
  void note_pragma(token_range tokens) {
    constexpr std::string_view name = "used_bytes_mask";
    for (const std::string_view token : tokens) {
      if (const std::size_t at = token.find(name); at != std::string_view::npos)
        s_.used_bytes = std::strtoull(std::string(token.substr(at + name.size())).c_str(), nullptr, 0);
    }
  }

  // ".loc 2 107 3, function_name $L__info_string0, inlined_at 1 20 3"
  void note_location(token_range tokens, const source_line& caller) {
    const auto place_at = [&](std::size_t first) {
      std::array<long long, 3> place{};
      for (std::size_t i = 0; i < 3 && first + i < tokens.size(); ++i)
        place[i] = static_cast<long long>(literal_of(tokens[first + i]).value_or(0) & 0x7FFFFFFF);
      return place;
    };
    const auto own = place_at(0);
    if (own[1] == 0) return;
    source_line& in_kernel = out_.location.in_kernel;
    out_.location.source = in_kernel = {own[0], own[1]};
    if (const auto inlined = std::find(tokens.begin(), tokens.end(), "inlined_at"); inlined != tokens.end()) {
      const auto outer = place_at(inlined - tokens.begin() + 1);
      in_kernel = outermost_.try_emplace(outer, source_line{outer[0], outer[1]}).first->second;
    }
    outermost_[own] = in_kernel;
    if (caller.line != 0) in_kernel = caller;
  }

  void decode_instruction(const ptx_statement& statement, block_id returned) {
    s_.start(statement);
    const std::string_view name = s_.code.name;
    if (name == "call") return decode_call(ptx_call(statement));
    if (name == "bra" && s_.at(0).size() == 1) return branch_to_label(s_.guard, s_.at(0).only());
    if (name == "bra" || name == "brx") return decode_switch();
    if (name == "trap") out_.emit_failure(s_.guard, check_kind::assertion, out_.add_site(site_kind::trap));
    if (name == "trap" && s_.is_guarded()) return;
    if (name == "ret" || name == "exit" || name == "trap")
      return static_cast<void>(branch(s_.guard, name == "ret" ? returned : thread_end));
    decode_synchronisation(s_);
    if (decode_memory(s_, vector_loads_)) {
      s_.mark_as_read(1);
    } else if (!decode_move_or_compare(s_) && !decode_integer(s_, flags_) && !decode_float(s_)) {
      decode_unknown(s_, flags_);
    }
    decode_mbarrier_access(s_);
    decode_mbarrier_event(s_);
    if (!is_hint() && (s_.has_unread_address() || (name == "wgmma" && s_.code.has("mma_async"))))
      decode_unmodelled_access();
    s_.finish();
    s_.used_bytes = 0;
  }

  // These name an address, and touch nothing there.
  bool is_hint() const {
    return opcode::is_among(
        s_.code.name, {"prefetch", "prefetchu", "applypriority", "createpolicy", "fence", "txq", "suq"});
  }

  void emit_unmodelled(site_kind kind, std::string callee = {}) {
    out_.emit(operation::unmodelled, {s_.guard}, {}, out_.add_site(kind, std::move(callee)));
    made().sites.back().is_modelled = false;
  }

  // PTX puts the destination first, so an instruction that starts with an address writes there.
  void decode_unmodelled_access() {
    const bool is_atomic = s_.code.name == "sured" || s_.code.has("red") || s_.code.has("reduce");
    emit_unmodelled(is_atomic ? site_kind::atomic : s_.at(0).is_in("[") ? site_kind::write : site_kind::read);
    if (s_.code.name == "wgmma") emit_matrix_rows(s_);
    const bool takes_handle = opcode::is_among(s_.code.name, {"tex", "tld4", "suld", "sust", "sured"});
    if (!takes_handle &&
        (s_.code.space_at() == state_space::generic || s_.code.space_at() == state_space::local))
      out_.emit(operation::clobber, {s_.guard});
  }

  void decode_switch() {
    const token_range* labels = nullptr;
    for (const scope& each : names_.scopes) {
      const auto found = each.target_lists.find(s_.at(1).only());
      if (found != each.target_lists.end()) labels = &found->second;
    }
    if (!labels) return fail(lowering_error::missing_branch_table);
    const slot index = s_.read(0, u32);
    statements_ += static_cast<long long>(labels->size());
    for (std::size_t i = 0; i < labels->size(); i += 2) {
      const slot is_this = i + 2 >= labels->size()
                               ? out_.number(1)
                               : out_.emit(operation::same_bits, {index, out_.number(i / 2)}, u32);
      branch_to_label(s_.is_guarded() ? out_.if_then_else(s_.guard, is_this, 0) : is_this, (*labels)[i]);
    }
  }

  void decode_call(const ptx_call& call) {
    const block_id afterwards = out_.add_block();
    if (s_.is_guarded()) branch(out_.opposite(s_.guard), afterwards);
    const auto found = module_.functions.find(call.callee);
    const ptx_function* const callee =
        found != module_.functions.end() && !found->second.is_alias ? &found->second : nullptr;
    if (callee && statements_ < max_statements_to_inline && names_.scopes.size() < max_scopes - 8 &&
        std::count(active_.begin(), active_.end(), callee) == 0) {
      inline_call(*callee, call);
    } else {
      decode_opaque_call(call);
    }
    out_.block().next = afterwards;
    out_.current = afterwards;
  }

  void decode_opaque_call(const ptx_call& call) {
    s_.guard = out_.number(1);
    s_.mark_as_read(0);
    if (call.callee == "__assertfail") {
      const std::string_view text = call.arguments.empty() ? "" : call.arguments[0].only();
      out_.emit_failure(s_.guard, check_kind::assertion,
                        out_.add_site(site_kind::failed_assert, string_passed_in(text)));
      branch(s_.guard, thread_end);
    } else if (call.callee == "vprintf") {
      out_.emit(operation::consume, {s_.guard});
    } else if (!opcode::is_among(call.callee, {"malloc", "free"})) {
      made().calls_unknown_code = true;
      emit_unmodelled(site_kind::call, starts_with(call.callee, "%") ? "" : std::string(call.callee));
      out_.emit(operation::clobber, {s_.guard});
      branch(out_.unknown({'p', 1}), thread_end);  // the callee may never return
    }
    for (const token_range result : call.results) {
      s_.write_unknown(result);
      if (const int returned_in = names_.find(result.only()).variable; returned_in >= 0)
        out_.emit(operation::end_lifetime, {out_.number(returned_in), out_.number(returned_in + 1)});
    }
    s_.finish();
  }

  // The text of the string literal whose address was stored in `parameter`; empty if it is not known.
  std::string string_passed_in(std::string_view parameter) {
    const auto held = s_.holds_address.find(names_.find(parameter).variable);
    if (held == s_.holds_address.end() || held->second < 0) return {};
    const auto global = module_.globals.find(made().variables[held->second].name);
    return global != module_.globals.end() ? global->second.initial_text : "";
  }

  void inline_call(const ptx_function& callee, const ptx_call& call) {
    const std::size_t results = call.results.size();
    if (callee.results.size() != results || callee.parameters.size() != call.arguments.size())
      return fail(lowering_error::mismatched_call);
    // A variable in the parameter space is shared with the callee, and a register is copied.
    std::vector<named_entity> given;
    for (const auto* list : {&call.results, &call.arguments}) {
      for (const token_range each : *list) {
        given.push_back(names_.find(each.only()));
        if (list == &call.arguments && given.back().variable < 0)
          given.back().in_register = s_.read(each, {'b', 64});
      }
    }
    statements_ += 4 * static_cast<long long>(given.size() + 1);
    open_scope(true);
    std::vector<std::pair<slot, slot>> copied_back;
    for (std::size_t i = 0; i < given.size(); ++i) {
      const ptx_variable& declared = i < results ? callee.results[i] : callee.parameters[i - results];
      if (given[i].variable >= 0) {
        names_.scopes.back().names[declared.name] = given[i];
        continue;
      }
      const slot own = names_.declare(declared).in_register;
      if (own != 0 && i >= results) out_.assign(own, given[i].in_register, false);
      if (given[i].in_register != 0 && i < results) copied_back.emplace_back(given[i].in_register, own);
    }
    const code_location at_call = out_.location;
    out_.location.caller = static_cast<int>(made().inlined_calls.size());
    made().inlined_calls.push_back(at_call);
    inlined_callees_.push_back(&callee);
    decode_body(callee, out_.add_block());
    for (const auto& [to, from] : copied_back) out_.assign(to, from != 0 ? from : out_.unknown({}), false);
    out_.location = at_call;
  }

  // A call that is not inlined can run a function that is also inlined, with other arguments.
  void mark_callable_sites() {
    std::vector<std::string_view> pending;
    bool may_call_any = false;
    for (const site& each : made().sites) {
      if (each.kind == site_kind::call) pending.emplace_back(each.detail);
    }
    std::set<const ptx_function*> callable;
    while (!pending.empty()) {
      const auto found = module_.functions.find(pending.back());
      // Code that is not known may call back into any function.
      may_call_any |= found == module_.functions.end() || found->second.calls_indirectly;
      pending.pop_back();
      if (found != module_.functions.end() && callable.insert(&found->second).second)
        pending.insert(pending.end(), found->second.calls.begin(), found->second.calls.end());
    }
    for (site& each : made().sites) {
      const int caller = each.location.caller;
      each.may_be_called = caller >= 0 && (may_call_any || callable.count(inlined_callees_[caller]) != 0);
    }
  }

  void trim_vector_loads() {
    for (vector_load& load : vector_loads_) {
      while (load.results.size() > 1 &&
             (load.results.back() == 0 || !s_.known_of(load.results.back()).is_read))
        load.results.pop_back();
      const slot bytes = out_.number(static_cast<wide>(load.results.size()) * load.element_bytes);
      made().blocks[load.block].code[load.access].in[2] = bytes;
    }
  }

  const ptx_module& module_;
  builder out_;
  name_table names_;
  statement_operands s_;
  carry_flags flags_;
  std::vector<const ptx_function*> active_;
  std::vector<const ptx_function*> inlined_callees_;  // for each of program::inlined_calls
  std::vector<vector_load> vector_loads_;
  std::map<const ptx_function*, std::set<long long>> frames_;
  std::map<std::array<long long, 3>, source_line> outermost_;
  long long statements_ = 0;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
