// Writes the PTX of a check. It has no branch unless it needs a lookup, so that ptxas schedules and contracts
// the kernel's own instructions as it did.
#pragma once

#include <preflight/guard/device_code.hpp>
#include <preflight/guard/rewritten.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// A shared address has its block's rank in the cluster above these bits.
inline constexpr int shared_offset_bits = 24;
inline constexpr int lookup_caches = 4;

inline std::string opposite(const std::string& predicate) {
  return predicate[0] == '!' ? predicate.substr(1) : "!" + predicate;
}

inline std::string predicate_of(const ptx_statement& statement) {
  return joined(statement.is_negated ? "!" : "", statement.guard);
}

class check_writer {
 public:
  // `caches` has the function's lookup caches, by guard_spec::cache.
  check_writer(copy_in_progress& copy, int function, const check& planned, std::map<int, int>& caches,
               std::string& out)
      : copy_(copy),
        number_(function),
        function_(copy.source.functions[function]),
        check_(planned),
        access_(planned.first),
        spec_(*planned.spec),
        statement_(function_.statements()[planned.statement()]),
        caches_(caches),
        out_(out) {}

  // Sets `bad` where the access would be made wrongly, and notes that under `bit`.
  check_description write(int path, const std::string& bad, int bit) && {
    find_active_threads();
    if (access_.form == access_form::descriptors) {
      check_descriptors();
    } else if (check_.indexed.statement != none) {
      check_index(joined("%pf_index", check_.indexed.statement));
    } else {
      check_address();
    }
    if (copy_.request.is_for_graph) add("or.pred %pf_in, %pf_in, %pf_is_stale;");
    is_on_.empty() ? add("not.pred ", bad, ", %pf_in;") : add("and.pred ", bad, ", ", is_on_, ", !%pf_in;");
    const bool is_wide = note_ == note_form::address || note_ == note_form::offset;
    add("@", bad, " st.local.u", is_wide ? 64 : 32, " [%pf_thread+", 8 * bit, "], ", noted_, ";");
    add("@", bad, " or.b32 %pf_failed, %pf_failed, ", 1LL << bit, ";");
    // All lanes make such an access, or none.
    if (access_.form == access_form::matrix_rows || access_.form == access_form::fragment)
      add(statement_.guard.empty() ? "" : joined("@", predicate_of(statement_), " "), "vote.sync.any.pred ",
          bad, ", ", bad, ", -1;");
    return {path,       number_,        access_.kind, access_.space,        note_,
            spec_,      check_.members, check_.low,   check_.indexed.scale, check_.indexed.is_signed,
            first_word_};
  }

  // Clears %pf_fast unless the check surely passes. It looks nothing up and notes nothing. For an address in
  // one array of global memory, it leaves the offset in %pf_t and its limit in %pf_limit.
  void write_test(const std::string& index) && {
    is_test_ = true;
    find_active_threads();
    check_.indexed.statement != none ? check_index(index) : check_address();
    if (!is_on_.empty()) add("or.pred %pf_in, %pf_in, ", opposite(is_on_), ";");
    add("and.pred %pf_fast, %pf_fast, %pf_in;");
  }

  // Of a check that has an index.
  int word_of_index() const {
    bound_slot slot = slot_for(spec_.arrays[0]);
    slot.scale = check_.indexed.scale;
    slot.offset = check_.low;
    slot.aligned_offset = access_.offset;
    slot.alignment = spec_.checks_alignment ? access_.alignment : 1;
    slot.is_signed = check_.indexed.is_signed;
    return copy_.made.word_for(slot);
  }

 private:
  template <class... Parts>
  void add(const Parts&... parts) {
    append(out_, {parts..., "\n"});
  }

  void load_word(const char* to, int word, int bits = 64, int half = 0) {
    out_ += copy_.load_word(number_, to, word, bits, half);
  }

  bool has_clusters() const { return copy_.source.module.sm >= 90; }
  bool has_size_register() const { return !access_.size.empty() || access_.form == access_form::fragment; }
  long long span() const { return has_size_register() ? 0 : check_.high - check_.low; }

  void require_active(const std::string& condition) {
    is_on_.empty() ? add("mov.pred %pf_on, ", condition, ";")
                   : add("and.pred %pf_on, ", is_on_, ", ", condition, ";");
    is_on_ = "%pf_on";
  }

  void find_active_threads() {
    is_on_ = predicate_of(statement_);
    if (access_.form == access_form::matrix_rows && access_.count < 32) {
      add("mov.u32 %pf_u, %laneid; setp.lt.u32 %pf_p, %pf_u, ", access_.count, ";");
      require_active("%pf_p");
    }
    if (!access_.is_ignored.empty()) {
      add(access_.is_ignored.size() == 2 ? "mov" : "not", ".pred %pf_p, ", access_.is_ignored.last[-1], ";");
      require_active("%pf_p");
    }
    if (!access_.size.empty()) {
      add("mov.b32 %pf_u, ", access_.size, ";");
      if (access_.max_size != 0) add("min.u32 %pf_u, %pf_u, ", access_.max_size, ";");
      add("cvt.u64.u32 %pf_size, %pf_u; setp.ne.u32 %pf_p, %pf_u, 0;");
      require_active("%pf_p");
    } else if (access_.form == access_form::fragment) {
      add("mov.b32 %pf_u, ",
          access_.stride.empty() ? joined(access_.bytes * 8 / access_.element_bits) : access_.stride, ";");
      add("mul.wide.u32 %pf_size, %pf_u, ", (access_.count - 1) * access_.element_bits, ";");
      add("shr.u64 %pf_size, %pf_size, 3; add.u64 %pf_size, %pf_size, ", access_.bytes, ";");
    }
  }

  bound_slot slot_for(int array) const {
    return {array, access_.kind != access_kind::read, span(), spec_.map_argument};
  }

  void check_index(const std::string& index) {
    const int word = word_of_index();
    note_ = note_form::index;
    noted_ = index;
    load_word("%pf_u", word, 32);
    load_word("%pf_v", word, 32, 1);
    add("sub.u32 %pf_u, ", noted_, ", %pf_u; setp.lt.u32 %pf_in, %pf_u, %pf_v;");
  }

  // Leaves the check's lowest byte in %pf_a, and its low half in %pf_s.
  void load_address() {
    const int base = function_.symbol_at(access_.base);
    if (base != none && !copy_.source.symbols[base].is_register()) {
      out_ += copy_.load_address("%pf_a", base, access_.space == state_space::generic);
    } else {
      const bool is_narrow = base != none && copy_.source.symbols[base].declared->bits == 32;
      add(is_narrow ? "cvt.u64.u32" : "mov.b64", " %pf_a, ", *access_.base, ";");
    }
    add("mov.b64 %pf_base, %pf_a; cvt.u32.u64 %pf_s, %pf_a;");
    if (check_.low != 0)
      add("add.s64 %pf_a, %pf_a, ", check_.low, "; add.s32 %pf_s, %pf_s, ", static_cast<int>(check_.low),
          ";");
  }

  void check_address() {
    load_address();
    add("mov.pred %pf_in, 0;");
    if (spec_.may_be_anywhere && access_.space == state_space::shared) {
      note_ = note_form::shared_address;
      noted_ = "%pf_s";
      check_shared_memory();
    } else {
      for (const int each : spec_.arrays) check_array(each);
      if (spec_.may_be_anywhere) look_up();
    }
    if (spec_.checks_alignment) check_operands();
  }

  void require(const char* value, long long zero_bits) {
    add("and.b32 %pf_u, ", value, ", ", zero_bits, "; setp.eq.and.u32 %pf_in, %pf_u, 0, %pf_in;");
  }

  void check_operands() {
    if (access_.alignment > 1) {
      add("add.s32 %pf_v, %pf_s, ", static_cast<int>(access_.offset - check_.low), ";");
      require("%pf_v", access_.alignment - 1);
    }
    if (!access_.size.empty() && access_.max_size == 0) {
      add("cvt.u32.u64 %pf_v, %pf_size;");
      require("%pf_v", 15);
    }
    if (!access_.stride.empty()) {
      add("mul.lo.u32 %pf_v, ", access_.stride, ", ", access_.element_bits, ";");
      require("%pf_v", 8 * std::min(access_.alignment, 16LL) - 1);
    }
    if (!access_.multicast.empty()) {
      add("cvt.u32.u16 %pf_v, ", access_.multicast,
          "; mov.u32 %pf_u, %cluster_nctarank; shr.u32 %pf_v, %pf_v, %pf_u;");
      require("%pf_v", -1);
    }
  }

  // Sets %pf_p where %pf_s names a block of the cluster, and leaves its offset there in %pf_v.
  void split_rank() {
    add("shr.u32 %pf_v, %pf_s, ", shared_offset_bits, "; mov.u32 %pf_u, ",
        has_clusters() ? "%cluster_nctarank" : "1", ";");
    add("setp.lt.u32 %pf_p, %pf_v, %pf_u; and.b32 %pf_v, %pf_s, ", (1 << shared_offset_bits) - 1, ";");
  }

  // Adds to %pf_in where %pf_p holds, and the access lies within %pf_limit of the offset in %pf_t.
  void accept_offset() {
    if (has_size_register())
      add("setp.lt.and.u64 %pf_p, %pf_t, %pf_limit, %pf_p; add.u64 %pf_t, %pf_t, %pf_size;");
    add("setp.lt.and.u64 %pf_p, %pf_t, %pf_limit, %pf_p; or.pred %pf_in, %pf_in, %pf_p;");
  }

  void load_origin(int variable, bool is_generic) {
    if (copy_.can_name(variable, number_))
      return static_cast<void>(out_ += copy_.load_address("%pf_t", variable, is_generic));
    add("ld.local.u64 %pf_t, [%pf_thread+", copy_.pass(copy_.passed_variables, variable), "];");
    if (!is_generic)
      add("cvta.to.", copy_.source.symbols[variable].space() == state_space::shared ? "shared" : "local",
          ".u64 %pf_t, %pf_t;");
  }

  void check_array(int number) {
    const array_ref& array = copy_.request.arrays[number];
    const int word = copy_.made.word_for(slot_for(number));
    const int variable = array.origin.variable;
    const bool is_first = number == spec_.arrays[0];
    if (is_first) first_word_ = word;
    add("mov.pred %pf_p, 1;");
    if (variable != none && copy_.source.symbols[variable].space() == state_space::shared &&
        (access_.space == state_space::shared || access_.may_be_remote))
      return check_shared_array(variable, word, is_first);
    if (variable != none) load_origin(variable, access_.space == state_space::generic);
    // All but the last step stays the same in a loop.
    load_word("%pf_limit", word);
    if (variable != none) add("add.u64 %pf_limit, %pf_limit, %pf_t;");
    add("sub.s64 %pf_limit, %pf_limit, ", check_.low, "; sub.u64 %pf_t, %pf_base, %pf_limit;");
    if (is_first && variable != none) {
      note_ = note_form::offset;
      noted_ = "%pf_offset";
      add("mov.b64 %pf_offset, %pf_t;");
    }
    load_word("%pf_limit", word + 1);
    accept_offset();
  }

  void check_shared_array(int variable, int word, bool is_first) {
    load_origin(variable, false);
    access_.may_be_remote ? split_rank() : add("mov.b32 %pf_v, %pf_s;");
    add("cvt.u32.u64 %pf_u, %pf_t;");
    if (access_.may_be_remote) add("and.b32 %pf_u, %pf_u, ", (1 << shared_offset_bits) - 1, ";");
    if (access_.space == state_space::generic)
      add("isspacep.shared::cluster %pf_q, %pf_a; and.pred %pf_p, %pf_p, %pf_q;");
    add("sub.u32 %pf_v, %pf_v, %pf_u;");
    load_word("%pf_u", word, 32);
    add("sub.u32 %pf_v, %pf_v, %pf_u;");
    if (is_first) {
      note_ = note_form::narrow_offset;
      noted_ = "%pf_narrow_offset";
      add("mov.b32 %pf_narrow_offset, %pf_v;");
    }
    load_word("%pf_u", word + 1, 32);
    if (!has_size_register())
      return add("setp.lt.and.u32 %pf_p, %pf_v, %pf_u, %pf_p; or.pred %pf_in, %pf_in, %pf_p;");
    add("cvt.u64.u32 %pf_t, %pf_v; cvt.u64.u32 %pf_limit, %pf_u;");
    accept_offset();
  }

  // For an address whose array is not known: it must lie in the block's shared memory.
  void check_shared_memory() {
    split_rank();
    load_word("%pf_u", shared_word, 32);
    add("cvt.u64.u32 %pf_t, %pf_v; add.u64 %pf_t, %pf_t, ", span(),
        "; cvt.u64.u32 %pf_limit, %pf_u; add.u64 %pf_limit, %pf_limit, 1;");
    accept_offset();
  }

  // Sets %pf_in where the access lies between two registers.
  void compare_with(const std::string& begin, const std::string& end) {
    add("sub.u64 %pf_t, ", end, ", ", has_size_register() ? "%pf_size" : joined(span()), ";");
    add("setp.ge.u64 %pf_p, %pf_a, ", begin, "; setp.le.and.u64 %pf_in, %pf_a, %pf_t, %pf_p;");
  }

  // An address that has no array of its own keeps the last range that it was found in.
  void look_up() {
    const bool is_local = access_.space == state_space::local;
    const bool has_cache = spec_.arrays.empty();
    const int cache = has_cache
                          ? caches_.try_emplace(spec_.cache, caches_.size() % lookup_caches).first->second
                          : lookup_caches;
    const std::string begin = joined("%pf_begin", cache);
    const std::string end = joined("%pf_end", cache);
    const std::string done = copy_.new_label();
    const std::string found = copy_.new_label();
    if (is_local) add("cvta.local.u64 %pf_a, %pf_a;");
    if (has_cache) compare_with(begin, end);
    if (is_test_) return;
    add("mov.pred %pf_p, %pf_in;");
    if (!is_on_.empty()) add("or.pred %pf_p, %pf_p, ", opposite(is_on_), ";");
    add("@%pf_p bra ", done, ";");
    if (access_.space == state_space::generic) find_shared_window(begin, end, found);
    if (access_.space == state_space::generic || is_local) find_local_range(begin, end, found);
    if (!is_local && copy_.source.has_grid_barrier) find_grid_barrier(begin, end, found);
    if (!is_local) {
      copy_.made.looks_up = true;
      out_ += copy_.load_header(number_);
      add("{ .param .align 16 .b8 pf_range[16];\ncall (pf_range), __pf_lookup, (%pf_a, %pf_device, "
          "%pf_ticket);");
      add("ld.param.v2.b64 {", begin, ", ", end, "}, [pf_range]; }");
    }
    add(found, ":");
    compare_with(begin, end);
    add(done, ":");
  }

  void find_shared_window(const std::string& begin, const std::string& end, const std::string& found) {
    add("isspacep.shared", has_clusters() ? "::cluster" : "", " %pf_q, %pf_a;");
    add("cvta.to.shared.u64 %pf_t, %pf_a; and.b64 %pf_t, %pf_t, ", (1 << shared_offset_bits) - 1, ";");
    add("sub.u64 ", begin, ", %pf_a, %pf_t;");
    has_clusters() ? split_rank() : add("mov.pred %pf_p, 1;");
    load_word("%pf_u", shared_word, 32);
    add("selp.b32 %pf_u, %pf_u, 0, %pf_p; cvt.u64.u32 %pf_t, %pf_u; add.u64 ", end, ", ", begin, ", %pf_t;");
    add("@%pf_q bra ", found, ";");
  }

  // As cooperative_groups finds it. The address is 0 unless the launch is cooperative.
  void find_grid_barrier(const std::string& begin, const std::string& end, const std::string& found) {
    add("mov.u32 %pf_u, %envreg2; mov.u32 %pf_v, %envreg1; mov.b64 ", begin, ", {%pf_u, %pf_v}; add.u64 ",
        end, ", ", begin, ", 256;");
    add("sub.u64 %pf_t, %pf_a, ", begin, "; setp.ne.u64 %pf_p, ", begin,
        ", 0; setp.lt.and.u64 %pf_p, %pf_t, 256, %pf_p; @%pf_p bra ", found, ";");
  }

  void find_local_range(const std::string& begin, const std::string& end, const std::string& found) {
    if (!copy_.source.has_local_addresses)
      return add("mov.b64 ", begin, ", ", nowhere, "; mov.b64 ", end, ", ", nowhere, ";");
    copy_.needs_local_ranges = true;
    for (const std::size_t range : {offsetof(thread_state, arguments), offsetof(thread_state, stack)}) {
      add("ld.local.v2.u64 {", begin, ", ", end, "}, [%pf_thread+", range, "];");
      add("setp.ge.u64 %pf_p, %pf_a, ", begin, "; setp.lt.and.u64 %pf_p, %pf_a, ", end,
          ", %pf_p; @%pf_p bra ", found, ";");
    }
    // The frame of alloca has no known size.
    if (!copy_.source.has_alloca) return;
    add("isspacep.local %pf_p, %pf_a; mov.b64 ", begin, ", %pf_a; add.u64 ", end, ", %pf_a, ", span(),
        "; @%pf_p bra ", found, ";");
  }

  // wgmma cannot be skipped, so a bad descriptor is replaced by one that reads the first bytes of shared
  // memory.
  void check_descriptors() {
    analysis::opcode code;
    code.read(statement_.word);
    const std::vector<token_range> operands = split(statement_.tokens);
    const bool has_first = !operands[1].is_in("{");
    const bool may_transpose = operands.size() == (has_first ? 8U : 7U);
    note_ = note_form::shared_address;
    noted_ = "%pf_s";
    add("mov.pred %pf_in, 1; mov.b32 %pf_s, 0;");
    if (has_first) check_descriptor(1, operands[1].only(), 64, may_transpose && operands[6].only() != "0");
    check_descriptor(2, operands[2].only(), matrix_shape(code)[1],
                     may_transpose && operands.back().only() != "0");
  }

  // The layouts are the PTX ISA's canonical ones. All lengths count 16 B, and a matrix is 32 B deep.
  void check_descriptor(int operand, std::string_view descriptor, long long rows, bool is_transposed) {
    out_ += filled(R"({
.reg .b32 start, leading, stride, swizzle, width, plain, swizzled;
mov.b64 %pf_t, $descriptor;
mov.b64 {start, stride}, %pf_t;
bfe.u32 leading, start, 16, 14; and.b32 start, start, 0x3FFF;
shr.u32 swizzle, stride, 30; and.b32 stride, stride, 0x3FFF;
shr.u32 width, 16, swizzle;
mad.lo.u32 plain, stride, $last_group, leading; add.u32 plain, plain, 8;
)",
                   {{"descriptor", descriptor}, {"last_group", rows / 8 - 1}});
    if (is_transposed) {
      add("shl.b32 swizzled, ", rows / 8 - 1, ", swizzle; shr.u32 swizzled, swizzled, 4;");
      add("mad.lo.u32 swizzled, swizzled, leading, stride; min.u32 %pf_u, width, ", rows / 8,
          "; add.u32 swizzled, swizzled, %pf_u;");
    } else {
      add("mad.lo.u32 swizzled, stride, ", rows / 8 - 1, ", 2;");
    }
    add("mad.lo.u32 swizzled, width, 7, swizzled; setp.eq.u32 %pf_p, swizzle, 0; selp.b32 %pf_v, plain, "
        "swizzled, %pf_p;");
    add("add.u32 %pf_v, %pf_v, start; shl.b32 %pf_v, %pf_v, 4;");
    load_word("%pf_u", shared_word, 32);
    add("setp.le.u32 %pf_p, %pf_v, %pf_u;");
    if (copy_.request.is_for_graph) add("or.pred %pf_p, %pf_p, %pf_is_stale;");
    add("sub.u32 %pf_v, %pf_v, 1; selp.b32 %pf_s, %pf_s, %pf_v, %pf_p;");
    add("selp.b64 %pf_descriptor", operand, ", %pf_t, 0, %pf_p; and.pred %pf_in, %pf_in, %pf_p;\n}");
  }

  copy_in_progress& copy_;
  int number_;
  const source_function& function_;
  const check& check_;
  const access& access_;
  const guard_spec& spec_;
  const ptx_statement& statement_;
  std::map<int, int>& caches_;
  std::string& out_;
  std::string is_on_;  // a predicate: the thread makes the access. Empty if all do
  note_form note_ = note_form::address;
  int first_word_ = 0;
  bool is_test_ = false;
  std::string noted_ = "%pf_a";
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
