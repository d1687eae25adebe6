// Writes a guarded copy of a kernel: the same code with one more parameter, and a check before each access
// that is asked for.
#pragma once

#include <preflight/binary/ptx_excerpt.hpp>
#include <preflight/guard/function_writer.hpp>
#include <preflight/guard/lookup_code.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

class kernel_rewriter {
 public:
  // `addresses` has each of the source's variables in global and constant memory.
  kernel_rewriter(const kernel_source& source, const provenance_analysis& values,
                  const guard_request& request, const std::map<int, std::uint64_t>& addresses)
      : copy_{source, request, addresses}, source_(source), values_(values) {}

  rewritten_kernel rewrite(int max_registers) && {
    rewritten_kernel& made = copy_.made;
    made.arrays = copy_.request.arrays;
    if (copy_.request.is_for_graph)
      made.first_planned_pointer =
          std::exchange(made.word_count, header_words + static_cast<int>(made.arrays.size()));
    for (std::vector<version> pending{{in_kernel, 0}}; !pending.empty();) {
      const version next = pending.back();
      pending.pop_back();
      if (bodies_.count(next) != 0) continue;
      const written_body& body = bodies_[next] = function_writer(copy_, values_, next).write();
      pending.insert(pending.end(), body.callees.begin(), body.callees.end());
    }

    std::string& out = made.ptx = joined(copy_mark, target_of(source_.module), "\n.address_size 64\n");
    write_file_declarations(out);
    if (made.looks_up) out += lookup_function(source_.module.sm);
    for (const auto& [which, body] : bodies_) {
      if (which.function != 0) write(out, ".func ", head_of(which, ".reg .b64 %pf_thread"), ";\n");
    }
    for (const auto& [which, body] : bodies_) {
      if (which.function != 0)
        write(out, ".func ", head_of(which, ".reg .b64 %pf_thread"), "{\n", body.declarations,
              publish_variables(which.function), body.code, "}\n");
    }
    const written_body& body = bodies_[{in_kernel, 0}];
    const std::string head =
        head_of({in_kernel, 0}, joined(".param .align 8 .b8 __pf_guard[", 8 * made.word_count, "]"));
    write(out, ".visible .entry ", head,
          contains(head, ".maxnreg") ? "" : joined("\n.maxnreg ", max_registers), "\n{\n",
          ".local .align 16 .b8 __pf_thread[", copy_.thread_bytes, "];\n.reg .b64 %pf_thread;\n",
          body.declarations, kernel_prologue(), body.code, "}\n");
    return std::move(made);
  }

 private:
  void write_file_declarations(std::string& out) const {
    for (const auto& each : source_.module.external_functions)
      write(out, ".extern .func ", each.second, ";\n");
    std::map<std::size_t, const ptx_variable*> shared;
    for (const auto& [name, each] : source_.module.shared) shared[each.position] = &each;
    for (const auto& each : shared) out += declaration_of(*each.second);
    for (const symbol& each : source_.symbols) {
      if (each.function > 0 && each.space() == state_space::shared) out += declaration_of(*each.declared);
    }
  }

  // From after .func or .entry, with the version's name and one more parameter.
  std::string head_of(const version& which, const std::string& parameter) const {
    const source_function& function = source_.functions[which.function];
    const ptx_function& original = *function.text;
    const std::string_view text =
        std::string_view(source_.text)
            .substr(original.head_offset, original.body_offset - original.head_offset);
    ptx_lexer in(text);
    while (!in.at_end() && in.peek() != function.name) in.take();
    const std::string start = joined(text.substr(0, in.offset()), which.name(source_), "(");
    in.take();
    const std::size_t first = in.take_if('(') ? in.offset() : 0;
    while (first != 0 && !in.at_end() && !in.is_at(')')) in.take();
    const std::string_view parameters = first != 0 ? text.substr(first, in.offset() - first) : "";
    if (first != 0) in.take();
    const std::size_t rest = in.offset();
    while (!in.at_end() && !in.is_at('{')) in.take();
    return joined(start, parameters, original.parameters.empty() ? "" : ",\n", parameter, ")\n",
                  text.substr(rest, in.offset() - rest));
  }

  // Tells a function's callees where its variables lie.
  std::string publish_variables(int function) const {
    std::string out;
    for (const auto& [variable, offset] : copy_.passed_variables) {
      if (source_.symbols[variable].function == function)
        write(out, copy_.load_address("%pf_t", variable, true), "st.local.u64 [%pf_thread+", offset,
              "], %pf_t;\n");
    }
    if (!copy_.needs_local_ranges) return out;
    for (const symbol& each : source_.symbols) {
      if (each.function != function || !each.is_private() || !each.is_address_taken ||
          (each.argument != none && !source_.has_generic_arguments))
        continue;
      out += copy_.load_address("%pf_t", static_cast<int>(&each - source_.symbols.data()), true);
      out += filled(R"(ld.local.v2.u64 {%pf_a, %pf_limit}, [%pf_thread+$range];
min.u64 %pf_a, %pf_a, %pf_t; add.u64 %pf_t, %pf_t, $bytes; max.u64 %pf_limit, %pf_limit, %pf_t;
st.local.v2.u64 [%pf_thread+$range], {%pf_a, %pf_limit};
)",
                    {{"range", each.argument != none ? offsetof(thread_state, arguments)
                                                     : offsetof(thread_state, stack)},
                     {"bytes", each.declared->bytes}});
    }
    return out;
  }

  // A node's arguments can be changed where preflight does not see it. Its bounds are then stale, and all
  // pass.
  std::string compare_with_plan() {
    std::string out = copy_.load_word(0, "%pf_u", shared_word, 32, 1) +
                      "mov.u32 %pf_v, %dynamic_smem_size; setp.ne.u32 %pf_is_stale, %pf_u, %pf_v;\n";
    int word = copy_.made.first_planned_pointer;
    for (const array_ref& each : copy_.made.arrays) {
      if (each.is_argument()) {
        write(out, copy_.load_word(0, "%pf_a", word), "ld.param.u64 %pf_t, [",
              source_.functions[0].text->parameters[each.origin.argument].name, "+", each.origin.offset,
              "]; setp.ne.or.u64 %pf_is_stale, %pf_a, %pf_t, %pf_is_stale;\n");
      }
      ++word;
    }
    return out;
  }

  std::string kernel_prologue() {
    std::string out = "mov.u64 %pf_thread, __pf_thread;\n";
    if (copy_.request.is_for_graph) {
      out += compare_with_plan() + "mov.u32 %pf_u, %tid.x;\n";
      for (const char* const index : {"%tid.y", "%tid.z", "%ctaid.x", "%ctaid.y", "%ctaid.z"})
        write(out, "mov.u32 %pf_v, ", index, "; or.b32 %pf_u, %pf_u, %pf_v;\n");
      write(out, "setp.ne.u32 %pf_p, %pf_u, 0; @%pf_p bra pf_started;\n", copy_.load_header(0),
            start_replay_code(), "pf_started:\n");
    }
    for (const auto& [word, offset] : copy_.passed_words) {
      out += word == copy_in_progress::is_stale_word ? "selp.b64 %pf_t, 1, 0, %pf_is_stale;\n"
                                                     : copy_.load_word(0, "%pf_t", word);
      write(out, "st.local.u64 [%pf_thread+", offset, "], %pf_t;\n");
    }
    for (const std::size_t range : {offsetof(thread_state, stack), offsetof(thread_state, arguments)}) {
      if (copy_.needs_local_ranges) write(out, "st.local.v2.u64 [%pf_thread+", range, "], {-1, 4096};\n");
    }
    return out + publish_variables(0);
  }

  copy_in_progress copy_;
  const kernel_source& source_;
  const provenance_analysis& values_;
  std::map<version, written_body> bodies_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
