// A guarded copy's PTX, and what the host must know to give it its bounds and to read its records.
#pragma once

#include <preflight/guard/checks.hpp>
#include <preflight/guard/layout.hpp>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

// What a check compares with, for one launch. An address's check has two words: the first byte that is
// allowed, and how many may be an access's first. An index's has the same in the halves of one word.
struct bound_slot {
  int array = 0;
  bool writes = false;
  long long span = 0;       // of the access
  int map_argument = none;  // whose box is the span instead
  long long scale = 0;      // this and the rest are for an index
  long long offset = 0;
  long long aligned_offset = 0;  // of the access whose alignment counts
  long long alignment = 1;
  bool is_signed = false;

  auto key() const {
    return std::tuple(array, writes, span, map_argument, scale, offset, aligned_offset, alignment, is_signed);
  }
  bool operator<(const bound_slot& other) const { return key() < other.key(); }
};

// What a failed check leaves in its record. Each is of its lowest byte.
enum class note_form : std::uint8_t {
  address,
  index,
  offset,         // from the first byte that its first array allows
  narrow_offset,  // the same in 32 bits
  shared_address,
};

struct check_description {
  int path;
  int function;
  access_kind kind;
  state_space space;
  note_form note;
  guard_spec spec;
  std::vector<check_member> members;
  long long low;
  long long scale;
  bool is_signed;
  int first_word;  // of its first array's bounds
};

struct rewritten_kernel {
  std::string ptx;
  std::vector<array_ref> arrays;
  std::vector<check_description> checks;
  std::map<bound_slot, int> bounds;  // to the first word of each
  int word_count = header_words;
  int first_planned_pointer =
      none;  // in a graph: a word for each array, with the pointer that its bounds are for
  bool looks_up = false;

  int word_for(const bound_slot& slot) {
    const auto [known, is_new] = bounds.try_emplace(slot, word_count);
    if (is_new) word_count += slot.scale != 0 ? 1 : 2;
    return known->second;
  }
};

// What all functions of a copy share while it is written.
struct copy_in_progress {
  const kernel_source& source;
  const guard_request& request;
  const std::map<int, std::uint64_t>& addresses;  // of the original's variables, by their symbols
  rewritten_kernel made{};

  // What the kernel leaves for its callees after the thread_state, each with its offset.
  std::map<int, int> passed_words{};
  std::map<int, int> passed_variables{};  // generic addresses, by their symbols
  int thread_bytes = sizeof(thread_state);
  bool needs_local_ranges = false;  // the two of the thread_state
  int labels = 0;

  static constexpr int is_stale_word = -1;  // among passed_words

  int pass(std::map<int, int>& passed, int what) {
    const auto [known, is_new] = passed.try_emplace(what, thread_bytes);
    if (is_new) thread_bytes += 8;
    return known->second;
  }

  std::string new_label() { return joined("pf_", labels++); }

  // A callee's shared arrays move to the file's scope, as each version of it must have the same ones.
  bool can_name(int symbol, int in_function) const {
    const int owner = source.symbols[symbol].function;
    return owner == none || owner == in_function ||
           (owner != 0 && source.symbols[symbol].space() == state_space::shared);
  }

  // Loads a word of the extra parameter, or with `bits` 32 one of its halves.
  std::string load_word(int function, const char* to, int word, int bits = 64, int half = 0) {
    return function == 0 ? joined("ld.param.u", bits, " ", to, ", [__pf_guard+", 8 * word + 4 * half, "];\n")
                         : joined("ld.local.u", bits, " ", to, ", [%pf_thread+",
                                  pass(passed_words, word) + 4 * half, "];\n");
  }

  std::string load_header(int function) {
    std::string code = load_word(function, "%pf_device", device_word);
    code += load_word(function, "%pf_host", host_word);
    return code + load_word(function, "%pf_ticket", ticket_word);
  }

  // Of a variable that the function can name.
  std::string load_address(const char* to, int symbol, bool is_generic) const {
    const state_space space = source.symbols[symbol].space();
    if (space == state_space::global) return joined("mov.u64 ", to, ", ", addresses.at(symbol), ";\n");
    const std::string code = joined("mov.u64 ", to, ", ", source.symbols[symbol].declared->name, ";\n");
    const char* const name = space == state_space::shared  ? "shared"
                             : space == state_space::local ? "local"
                                                           : "param";
    return is_generic ? joined(code, "cvta.", name, ".u64 ", to, ", ", to, ";\n") : code;
  }
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
