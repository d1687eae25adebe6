// Reads a cubin's DWARF line tables, which ptxas writes in version 2 with one extension.
#pragma once

#include <preflight/binary/reading.hpp>

#include <vector>

namespace preflight::detail {
inline namespace PREFLIGHT_RELEASE {

struct line_row {
  std::uint64_t address = 0;  // from the start of its function
  std::uint64_t file = 1;     // from 1
  std::uint64_t line = 1;
  std::uint64_t inlined_at = 0;  // the row of the call, from 1; 0 if the code is not inlined
};

struct line_table {
  std::vector<std::string> files;
  std::vector<std::vector<line_row>> functions;  // the rows of each, by address
};

// Reads the first unit of a section, and stops at the first fault.
class line_table_reader {
 public:
  explicit line_table_reader(std::string_view section) : rest_(section) {}

  line_table read() && {
    const auto unit_bytes = take<std::uint32_t>();
    rest_ = slice(rest_, 0, unit_bytes, "a line table", fault_);
    const auto version = take<std::uint16_t>();
    const auto header_bytes = take<std::uint32_t>();
    if (version != 2 || header_bytes > rest_.size()) return {};
    const std::string_view program = rest_.substr(header_bytes);
    read_header();
    for (rest_ = program; !rest_.empty() && !fault_ && line_range_ != 0;) step(take<std::uint8_t>());
    return std::move(table_);
  }

 private:
  template <class T>
  T take() {
    const T value = read_at<T>(rest_, 0, "a line table", fault_);
    rest_.remove_prefix(std::min(sizeof(T), rest_.size()));
    return value;
  }

  // LEB128. A negative number wraps around.
  std::uint64_t take_varint(bool is_signed = false) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = take<std::uint8_t>();
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return is_signed && byte >= 0x40 && shift < 57 ? value | ~0ULL << (shift + 7) : value;
    }
    return value;
  }

  std::string_view take_string() {
    const std::string_view text = rest_.substr(0, rest_.find('\0'));
    rest_.remove_prefix(std::min(text.size() + 1, rest_.size()));
    return text;
  }

  void read_header() {
    instruction_bytes_ = take<std::uint8_t>();
    take<std::uint8_t>();              // is_stmt
    line_base_ = take<std::int8_t>();  // NOLINT(bugprone-signed-char-misuse): it is a number
    line_range_ = take<std::uint8_t>();
    operand_counts_.resize(take<std::uint8_t>());
    for (std::size_t i = 1; i < operand_counts_.size(); ++i) operand_counts_[i] = take<std::uint8_t>();
    std::vector<std::string_view> folders{""};
    for (std::string_view name; !(name = take_string()).empty();) folders.push_back(name);
    for (std::string_view name; !(name = take_string()).empty();) {
      const std::uint64_t folder = take_varint();
      take_varint();  // its time
      take_varint();  // its size
      const bool has_folder =
          folder != 0 && folder < folders.size() && folders[folder].size() <= max_path_bytes;
      table_.files.push_back((has_folder ? std::string(folders[folder]) + "/" : "") + std::string(name));
    }
  }

  void advance(std::uint64_t special) { state_.address += special / line_range_ * instruction_bytes_; }

  void step(std::size_t opcode) {
    enum : std::uint8_t {
      extended,
      copy,
      advance_pc,
      advance_line,
      set_file,
      const_add_pc = 8,
      fixed_advance_pc
    };
    if (opcode >= operand_counts_.size()) {
      const std::size_t special = opcode - operand_counts_.size();
      advance(special);
      state_.line += line_base_ + special % line_range_;
      return rows_.push_back(state_);
    }
    switch (opcode) {
      case extended:
        return step_extended();
      case copy:
        return rows_.push_back(state_);
      case advance_pc:
        state_.address += take_varint() * instruction_bytes_;
        return;
      case advance_line:
        state_.line += take_varint(true);
        return;
      case set_file:
        state_.file = take_varint();
        return;
      case const_add_pc:
        return advance(255 - operand_counts_.size());
      case fixed_advance_pc:
        state_.address += take<std::uint16_t>();
        return;
      default:
        for (int i = 0; i < operand_counts_[opcode]; ++i) take_varint();
    }
  }

  void step_extended() {
    enum : std::uint8_t { end_sequence = 1, set_address = 2, inlined_call = 0x90 };
    const std::uint64_t bytes = take_varint();
    const std::string_view after = rest_.substr(std::min<std::uint64_t>(bytes, rest_.size()));
    const int opcode = bytes != 0 ? take<std::uint8_t>() : 0;
    if (opcode == set_address) state_.address = take<std::uint64_t>();
    if (opcode == inlined_call) state_.inlined_at = take_varint();
    if (opcode == end_sequence) {
      table_.functions.emplace_back().swap(rows_);
      state_ = {};
    }
    rest_ = after;
  }

  static constexpr std::size_t max_path_bytes = 4096;

  std::string_view rest_;
  read_fault fault_;
  std::uint64_t instruction_bytes_ = 1;
  long long line_base_ = 0;
  std::uint64_t line_range_ = 0;
  std::vector<std::uint8_t> operand_counts_;  // of each standard opcode
  line_row state_;
  std::vector<line_row> rows_;
  line_table table_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail
