// The addresses that one PTX statement touches, in the order of the analysis's sites.
#pragma once

#include <preflight/analysis/ir/opcode.hpp>
#include <preflight/guard/source.hpp>
#include <preflight/support/format.hpp>

#include <array>
#include <utility>

namespace preflight::detail::guard {
inline namespace PREFLIGHT_RELEASE {

enum class access_form : std::uint8_t {
  plain,
  matrix_rows,  // ldmatrix and stmatrix: `count` lanes give an address each
  fragment,     // wmma: `count` rows of `bytes`, each `stride` elements of `element_bits` after the last
  box,          // the shared side of a tensor copy, whose size is in its map
  descriptors,  // wgmma
  harmless,     // it cannot fault
  unsupported,
};

struct access {
  access_form form = access_form::plain;
  access_kind kind = access_kind::read;
  state_space space = state_space::generic;
  bool may_be_remote = false;              // in another block of the cluster
  const std::string_view* base = nullptr;  // a register, a variable or a number
  long long offset = 0;                    // of the address from that
  long long unused_bytes = 0;              // at the address, in front of those that count
  long long bytes = 0;                     // 0 if `size` has them
  long long alignment = 1;
  std::string_view size{};       // a register, of whose bytes at most `max_size` are touched
  long long max_size = 0;        // 0 for any multiple of 16
  token_range is_ignored{};      // a predicate
  std::string_view multicast{};  // a mask of blocks
  std::string_view stride{};
  long long count = 0;
  int element_bits = 0;
  const std::string_view* map = nullptr;  // the base of a tensor map's address

  long long first_byte() const { return offset + unused_bytes; }
};

// The lengths of "m16n16k8".
inline std::array<long long, 3> matrix_shape(const analysis::opcode& code) {
  std::array<long long, 3> lengths{};
  for (std::string_view shape : code.modifiers) {
    for (int i = 0; i < 3 && shape.size() > 1 && shape[0] == "mnk"[i]; ++i)
      lengths[i] = take_number(shape = shape.substr(1));
  }
  return lengths;
}

// The sum of "+ - 8", or of "16". Nothing if it is not one.
inline std::optional<long long> constant_in(token_range tokens) {
  long long sum = 0;
  bool is_negative = false;
  for (const std::string_view token : tokens) {
    is_negative ^= token == "-";
    if (token == "+" || token == "-") continue;
    const std::optional<wide> number = literal_of(token);
    if (!number) return {};
    sum = static_cast<long long>(sum + (std::exchange(is_negative, false) ? -*number : *number));
  }
  return sum;
}

class access_decoder {
 public:
  access_decoder(const kernel_source& source, const source_function& function, int index)
      : source_(source), function_(function), statement_(function.statements()[index]) {}

  std::vector<access> decode() && {
    const bool has_address = std::count(statement_.tokens.begin(), statement_.tokens.end(), "[") != 0;
    if (statement_.kind != statement_kind::instruction ||
        !(has_address || starts_with(statement_.word, "wgmma.mma_async")))
      return {};
    code_.read(statement_.word);
    operands_ = split(statement_.tokens);
    const std::string_view name = code_.name;
    if (is_one_of(name, {"prefetch", "prefetchu", "applypriority", "createpolicy", "fence", "txq", "suq"}))
      return {};
    const bool is_known = decode_modelled();
    const bool signals = std::any_of(code_.modifiers.begin(), code_.modifiers.end(),
                                     [](std::string_view each) { return starts_with(each, "mbarrier"); });
    for (std::size_t i = operands_.size(); (signals || name == "mbarrier") && i-- > 0;) {
      if (!at(i).is_in("[")) continue;
      add(access_kind::atomic, i, 0, 8);
      break;
    }
    if (!is_known) decode_other();
    return std::move(found_);
  }

 private:
  token_range at(std::size_t i) const { return i < operands_.size() ? operands_[i] : token_range{}; }

  // `space` counts among those that the opcode names.
  access& add(access_kind kind, std::size_t operand, int space, long long bytes) {
    access& added = found_.emplace_back();
    added.kind = kind;
    added.space = code_.space_at(space);
    added.may_be_remote =
        added.space == state_space::generic ? source_.has_remote_shared : code_.has("shared::cluster");
    added.bytes = added.alignment = bytes;
    const token_range address = at(operand).is_in("[") ? at(operand).inside() : token_range{};
    const std::optional<long long> offset =
        address.empty() ? std::nullopt : constant_in({address.first + 1, address.last});
    if (offset) added.base = address.first;
    added.offset = offset.value_or(0);
    if (!offset) added.form = access_form::unsupported;
    return added;
  }

  access& add(access_form form, access_kind kind, std::size_t operand, int space, long long bytes) {
    access& added = add(kind, operand, space, bytes);
    if (added.base) added.form = form;
    return added;
  }

  bool decode_modelled() {
    const std::string_view name = code_.name;
    const long long count = code_.has("v2") ? 2 : code_.has("v4") ? 4 : code_.has("v8") ? 8 : 1;
    const long long bytes = code_.type().bits / 8 * count;
    if (is_one_of(name, {"ld", "ldu"}) && bytes != 0) {
      trim_load(add(access_kind::read, 1, 0, bytes), bytes / count);
    } else if (is_one_of(name, {"st", "atom", "red"}) && bytes != 0 && !code_.has("bulk")) {
      add(name == "st" ? access_kind::write : access_kind::atomic, name == "atom" ? 1 : 0, 0, bytes);
    } else if (is_one_of(name, {"ldmatrix", "stmatrix"}) && code_.has("m8n8")) {
      const bool loads = name == "ldmatrix";
      add(access_form::matrix_rows, loads ? access_kind::read : access_kind::write, loads ? 1 : 0, 0, 16)
          .count = code_.has("x4")   ? 32
                   : code_.has("x2") ? 16
                                     : 8;
    } else {
      return name == "cp" ? decode_copy() : name == "wmma" ? decode_fragment() : name == "mbarrier";
    }
    return true;
  }

  // Compilers widen an aligned load past what the source reads.
  void trim_load(access& load, long long element_bytes) const {
    constexpr std::string_view pragma = "used_bytes_mask";
    for (const ptx_statement* before = &statement_; before != function_.statements().data();) {
      --before;
      if (before->kind == statement_kind::instruction) break;
      const std::size_t at = before->word == ".pragma" ? before->tokens[0].find(pragma) : std::string::npos;
      if (at == std::string::npos) continue;
      const unsigned long long used =
          std::strtoull(std::string(before->tokens[0].substr(at + pragma.size())).c_str(), nullptr, 0) &
          ((1ULL << std::min(load.bytes, 63LL)) - 1);
      if (used == 0) break;
      load.unused_bytes = __builtin_ctzll(used);
      load.bytes = 64 - __builtin_clzll(used) - load.unused_bytes;
      return;
    }
    const std::vector<token_range> results = elements_of(at(0));
    for (std::size_t i = results.size(); i-- > 1; load.bytes -= element_bytes) {
      const int result = function_.symbol_in(results[i]);
      if (result != none && source_.symbols[result].is_read) break;
    }
  }

  bool decode_copy() {
    if (code_.has("mbarrier")) return true;
    if (code_.has("prefetch") || code_.has("tensor") || code_.has("cp_mask") || code_.has("ignore_oob"))
      return false;
    const bool is_bulk = code_.has("bulk");
    const long long bytes = constant_in(at(2)).value_or(0);
    const auto add_side = [&](access_kind kind, int operand) -> access& {
      access& added = add(kind, operand, operand, bytes);
      if (is_bulk) added.alignment = 16;
      if (is_bulk && (bytes == 0 || bytes % 16 != 0)) set_size(added, at(2), 0);
      return added;
    };
    access& read = add_side(access_kind::read, 1);
    if (!is_bulk && operands_.size() > (code_.has("L2::cache_hint") ? 4U : 3U)) {
      const int fourth = function_.symbol_in(at(3));
      if (at(3).is_in("!") || (fourth != none && source_.symbols[fourth].declared->bits == 1)) {
        read.is_ignored = at(3);
      } else if (constant_in(at(3)) != bytes) {
        set_size(read, at(3), bytes);
      }
    }
    access& written = add_side(code_.has("reduce") ? access_kind::atomic : access_kind::write, 0);
    if (code_.has("multicast::cluster")) written.multicast = at(4).only();
    return true;
  }

  static void set_size(access& copy, token_range size, long long max_size) {
    copy.bytes = 0;
    copy.size = size.only();
    copy.max_size = max_size;
    if (copy.size.empty()) copy.form = access_form::unsupported;
  }

  bool decode_fragment() {
    const std::array<long long, 3> shape = matrix_shape(code_);
    long long rows = shape[code_.has("b") ? 2 : 0];
    long long columns = shape[code_.has("a") ? 2 : 1];
    const int bits = code_.type().bits;
    if (std::min(rows, columns) < 1 || std::max(rows, columns) > 256 || bits == 0) return false;
    if (code_.has("col")) std::swap(rows, columns);
    const bool loads = code_.has("load");
    access& added = add(access_form::fragment, loads ? access_kind::read : access_kind::write, loads ? 1 : 0,
                        0, columns * bits / 8);
    added.alignment =
        std::clamp(static_cast<int>(elements_of(at(loads ? 0 : 1)).size()) * (bits == 64 ? 8 : 4), 4, 32);
    added.count = rows;
    added.element_bits = bits;
    added.stride = at(2).only();
    return true;
  }

  void decode_other() {
    const bool is_copy = code_.name == "cp";
    if (is_copy && code_.has("tensor") && !code_.has("prefetch")) {
      const int side = code_.space_at() == state_space::shared ? 0 : 1;
      access& box = add(access_form::box, side == 0 ? access_kind::write : access_kind::read, side, side, 0);
      box.alignment = 128;
      if (at(1 - side).is_in("[")) box.map = at(1 - side).first + 1;
      return;
    }
    access& added = found_.emplace_back();
    added.space = state_space::shared;
    added.form = code_.name == "wgmma" && !code_.has("sp") ? access_form::descriptors
                 : is_copy && code_.has("prefetch")        ? access_form::harmless
                                                           : access_form::unsupported;
  }

  const kernel_source& source_;
  const source_function& function_;
  const ptx_statement& statement_;
  analysis::opcode code_;
  std::vector<token_range> operands_;
  std::vector<access> found_;
};

inline std::vector<access> accesses_of(const kernel_source& source, int function, int statement) {
  return access_decoder(source, source.functions[function], statement).decode();
}

// Whether it names a variable or the frame, at an offset that lies inside.
inline bool is_fixed(const kernel_source& source, const source_function& function, const access& made) {
  if (!made.base || made.form != access_form::plain || made.bytes == 0) return false;
  if (analysis::is_frame_pointer(*made.base)) return true;
  const int named = function.symbol_at(made.base);
  if (named == none || source.symbols[named].is_register()) return false;
  const ptx_variable& variable = *source.symbols[named].declared;
  return made.first_byte() >= 0 && (made.first_byte() + made.bytes <= variable.bytes ||
                                    (variable.space == state_space::parameter && variable.bytes == 0));
}

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::guard
