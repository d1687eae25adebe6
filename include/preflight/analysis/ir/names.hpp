// Resolves a name in a function's body to a register, a variable or a special register.
#pragma once

#include <preflight/analysis/ir/frame.hpp>
#include <preflight/analysis/ir/opcode.hpp>

#include <unordered_map>

namespace preflight::detail::analysis {
inline namespace PREFLIGHT_RELEASE {

struct named_entity {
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
  std::unordered_map<std::string_view, named_entity> names;
  std::unordered_map<std::string_view, const ptx_variable*> numbered;  // by the %r of %r<8>
  std::unordered_map<std::string_view, block_id> labels;
  std::unordered_map<std::string_view, token_range> target_lists;
  std::vector<std::pair<block_id, std::string_view>> branches;  // whose label may come later
  std::size_t first_variable = 0;
  std::map<long long, int> frame;  // for a function, the variable that starts at each offset from %SP
  bool has_cells = false;          // it declares variables in local memory, or parameters
  bool is_function = false;        // name lookup stops here
};

class name_table {
 public:
  std::vector<scope> scopes;

  name_table(builder& out, const ptx_module& module) : out_(out), module_(module) {}

  // Adds a declaration to the innermost scope. The registers of %r<8> are made when they are first used.
  named_entity declare(const ptx_variable& declared) {
    scope& innermost = scopes.back();
    const bool is_register = declared.space == state_space::registers;
    if (declared.count > 0) {
      if (is_register) innermost.numbered[declared.name] = &declared;
      return {};
    }
    innermost.has_cells |= declared.space == state_space::local || declared.space == state_space::parameter;
    return innermost.names[declared.name] = is_register ? register_for(declared) : variable_for(declared);
  }

  // Empty for a name that is neither a modelled register nor a variable.
  named_entity find(std::string_view name) {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    for (auto each = scopes.rbegin(); each != scopes.rend(); ++each) {
      if (const auto known = each->names.find(name); known != each->names.end()) return known->second;
      for (std::size_t end = digits; end < name.size() && end < digits + 4; ++end) {
        const auto family = each->numbered.find(name.substr(0, end));
        std::string_view number = name.substr(end);
        if (family != each->numbered.end() && take_number(number) < family->second->count)
          return each->names[name] = register_for(*family->second);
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
      object.frame_offset = *start;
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

  // The value of a special register such as %tid.x; 0 for one that the launch does not determine.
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
                                                          : out_.subtract(out_.number(pow2(32)), edge);
  }

 private:
  named_entity register_for(const ptx_variable& declared) {
    return {declared.bits > 0 && declared.bits <= 64 ? out_.add_register(declared.bits) : 0, -1};
  }

  named_entity variable_for(const ptx_variable& declared) {
    variable added{declared.name,
                   declared.space == state_space::constant ? state_space::global : declared.space,
                   declared.bytes == huge_ptx_size ? 0 : declared.bytes, declared.alignment};
    added.is_extern_shared = declared.is_dynamic;
    added.caller = out_.location.caller;
    // A function that is inlined twice has one copy of its shared and global variables.
    const auto next = static_cast<int>(out_.made.variables.size());
    const int index =
        added.is_private() ? next : static_variables_.try_emplace(&declared, next).first->second;
    if (index == next) out_.made.variables.push_back(std::move(added));
    return {0, index};
  }

  named_entity find_in_file(std::string_view name) {
    if (const auto shared = module_.shared.find(name); shared != module_.shared.end())
      return variable_for(shared->second);
    const auto global = module_.globals.find(name);
    return global != module_.globals.end() ? variable_for(global->second) : named_entity{};
  }

  builder& out_;
  const ptx_module& module_;
  std::unordered_map<std::string_view, named_entity> of_file_;
  std::unordered_map<const ptx_variable*, int> static_variables_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::analysis
