// What a name in a function's body stands for: a register, a variable or a number of the launch.
#pragma once

#include <preflight/dry_run/code/frame.hpp>
#include <preflight/dry_run/code/syntax.hpp>

#include <unordered_map>

namespace preflight::detail::dry {
inline namespace PREFLIGHT_RELEASE {

struct meaning {
  slot in_register = 0;
  int variable = -1;
};

// A constant offset from a variable.
struct variable_offset {
  int variable = -1;
  wide offset = 0;
};

// The names between two braces.
struct scope {
  std::unordered_map<std::string_view, meaning> names;
  std::unordered_map<std::string_view, declared_name> numbered;  // by the %r of %r<8>
  std::unordered_map<std::string_view, block_id> labels;
  std::unordered_map<std::string_view, std::vector<std::string_view>> target_lists;
  std::vector<std::pair<block_id, std::string_view>> branches;  // whose label may come later
  std::size_t first_variable = 0;
  std::map<long long, int> frame;  // for a function, the variable that starts at each offset from %SP
  bool has_cells = false;          // variables in local memory or parameters
  bool is_function = false;        // it sees nothing of the scopes before it
};

class name_table {
 public:
  std::vector<scope> scopes;

  name_table(builder& out, std::string_view text, const ptx_module& module)
      : out_(out), text_(text), module_(module) {}

  // `space_word` is the directive, such as ".reg".
  std::vector<meaning> declare(std::string_view space_word, token_range rest) {
    std::vector<meaning> all;
    std::vector<std::string_view> tokens;
    // The type may be joined to the space, as in ".reg.b32".
    if (const std::size_t dot = space_word.find('.', 1); dot != std::string_view::npos) {
      tokens.push_back(space_word.substr(dot));
      tokens.insert(tokens.end(), rest.begin(), rest.end());
      rest = range_of(tokens);
      space_word = space_word.substr(0, dot);
    }
    const space lives_in = opcode::space_named(space_word.substr(1));
    if (lives_in == space::generic && space_word != ".reg") return all;
    for (const declared_name& each : names_in(rest)) {
      if (each.count > 0) {
        if (space_word == ".reg") scopes.back().numbered[each.name] = each;
        continue;
      }
      all.push_back(space_word == ".reg" ? register_for(each) : variable_for(each, lives_in));
      scopes.back().names[each.name] = all.back();
      scopes.back().has_cells =
          scopes.back().has_cells || lives_in == space::local || lives_in == space::parameter;
    }
    return all;
  }

  // Empty for a name that is neither a register that is followed nor a variable.
  meaning find(std::string_view name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    for (auto each = scopes.rbegin(); each != scopes.rend(); ++each) {
      if (const auto known = each->names.find(name); known != each->names.end()) return known->second;
      for (std::size_t end = digits; end < name.size() && end < digits + 4; ++end) {
        const auto family = each->numbered.find(name.substr(0, end));
        std::string_view number = name.substr(end);
        if (family != each->numbered.end() && take_number(number) < family->second.count)
          return each->names[name] = register_for(family->second);
      }
      if (each->is_function) break;
    }
    const auto [known, is_new] = of_file_.try_emplace(name);
    if (is_new) known->second = find_in_file(name);
    return known->second;
  }

  // Gives each object of the frame a variable of its own, so that an index cannot run from one into the next.
  void split_frame(int whole, const std::set<long long>& starts) {
    std::vector<variable>& variables = out_.made.variables;
    const variable frame = variables[whole];
    if (starts.empty() || *starts.rbegin() >= frame.bytes || !scopes.back().is_function) return;
    for (auto start = starts.begin(); start != starts.end(); ++start) {
      scopes.back().frame[*start] = static_cast<int>(variables.size());
      variable& object = variables.emplace_back(frame);
      object.bytes = (std::next(start) != starts.end() ? *std::next(start) : frame.bytes) - *start;
      if (*start != 0) object.alignment = std::min(frame.alignment, *start & -*start);
    }
  }

  // Where `name` plus `offset` lies, if that name is a variable's or the frame's.
  variable_offset place_of(std::string_view name, wide offset) {
    if (!is_frame_pointer(name)) return {find(name).variable, offset};
    const auto function =
        std::find_if(scopes.rbegin(), scopes.rend(), [](const scope& each) { return each.is_function; });
    if (function == scopes.rend() || function->frame.empty()) return {};
    const auto object = std::prev(
        function->frame.upper_bound(static_cast<long long>(std::clamp<wide>(offset, 0, huge_ptx_size))));
    return {object->second, offset - object->first};
  }

  // The text that a variable of the file starts out with.
  std::string string_in(int index) const {
    constexpr std::size_t longest = 200;
    std::string text;
    const auto found = module_.globals.find(out_.made.variables[index].name);
    if (found == module_.globals.end()) return text;
    ptx_lexer in(text_, found->second);
    while (!in.at_end() && !in.is_at('{') && !in.is_at(';')) in.take();
    while ((in.take_if('{') || in.take_if(',')) && text.size() < longest) {
      const auto letter = static_cast<unsigned char>(literal_of(in.take()).value_or(0));
      if (letter != 0) text += letter < ' ' ? ' ' : static_cast<char>(letter);
    }
    return text;
  }

  // 0 for one that does not follow from the launch.
  slot special(std::string_view name) {
    const int axis = name.size() > 2 && name[name.size() - 2] == '.' ? name.back() - 'x' : -1;
    const auto in_cluster = [&](int i) {
      const slot index = out_.launch(block_index + i);
      return out_.modulo(index, out_.launch(cluster_length + i));
    };
    if (axis >= 0 && axis < 3) {
      name.remove_suffix(2);
      if (name == "%tid") return out_.launch(thread_index + axis);
      if (name == "%ntid") return out_.launch(block_length + axis);
      if (name == "%ctaid") return out_.launch(block_index + axis);
      if (name == "%nctaid") return out_.launch(grid_length + axis);
      if (name == "%cluster_nctaid") return out_.launch(cluster_length + axis);
      if (name == "%cluster_ctaid") return in_cluster(axis);
      if (name != "%clusterid" && name != "%nclusterid") return 0;
      const slot blocks = out_.launch((name == "%clusterid" ? block_index : grid_length) + axis);
      return out_.quotient(blocks, out_.launch(cluster_length + axis));
    }
    if (name == "WARP_SZ") return out_.number(32);
    if (name == "%laneid") return out_.lane();
    if (name == "%dynamic_smem_size") return out_.launch(extern_shared_bytes);
    if (name == "%cluster_ctarank") return out_.rank(cluster_length, in_cluster);
    if (name == "%cluster_nctarank") return out_.cluster_blocks();
    if (!starts_with(name, "%lanemask_")) return 0;
    const slot own = out_.power_of_two(out_.lane(), 32);
    const slot edge = ends_with(name, "le") || ends_with(name, "gt") ? out_.add(own, own) : own;
    if (ends_with(name, "eq")) return own;
    return ends_with(name, "lt") || ends_with(name, "le") ? out_.add(edge, out_.number(-1))
                                                          : out_.subtract(out_.number(two_to(32)), edge);
  }

 private:
  meaning register_for(const declared_name& declared) {
    return {declared.bits > 0 && declared.bits <= 64 ? out_.add_register(declared.bits) : 0, -1};
  }

  meaning variable_for(const declared_name& declared, space lives_in) {
    // A function that is inlined twice has one copy of its shared and global variables.
    const bool is_static = lives_in != space::local && lives_in != space::parameter;
    const auto next = static_cast<int>(out_.made.variables.size());
    const int index = is_static ? static_at_.try_emplace(declared.name.data(), next).first->second : next;
    if (index == next) {
      out_.made.variables.push_back({std::string(declared.name), lives_in, declared.bytes, declared.alignment,
                                     -1, lives_in == space::shared && declared.bytes == 0});
    }
    return {0, index};
  }

  meaning find_in_file(std::string_view name) {
    if (const auto shared = module_.shared.find(name); shared != module_.shared.end()) {
      const long long alignment = shared->second.alignment;
      return variable_for({shared->first, shared->second.bytes, is_power_of_two(alignment) ? alignment : 1},
                          space::shared);
    }
    const auto global = module_.globals.find(name);
    if (global == module_.globals.end()) return {};
    std::vector<std::string_view> tokens;
    for (ptx_lexer in(text_, global->second); !in.at_end() && !in.is_at(';') && !in.is_at('=');)
      tokens.push_back(in.take());
    const std::vector<declared_name> declared = names_in(range_of(tokens));
    return declared.empty() ? meaning{} : variable_for(declared[0], space::global);
  }

  builder& out_;
  std::string_view text_;
  const ptx_module& module_;
  std::unordered_map<std::string_view, meaning> of_file_;
  std::unordered_map<const char*, int> static_at_;  // by where it is declared
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::dry
