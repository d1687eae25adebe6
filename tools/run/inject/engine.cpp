#include "run/inject/engine.hpp"

#include <preflight/dry_run/judge/verdict.hpp>

namespace preflight::detail::run {

struct followed_kernel {
  std::shared_ptr<dry::known_kernel> known;
};

namespace {

// ".param .u64 .ptr .global .align 1 name", ".param .align 8 .b8 name[16]"
std::vector<value_kind> declared_kinds(std::string_view ptx, const ptx_function& kernel,
                                       std::map<std::string_view, std::size_t>& positions) {
  std::vector<value_kind> kinds;
  ptx_lexer head(ptx, kernel.head);
  while (!head.at_end() && !head.is_at(')') && head.offset() < kernel.body) {
    const std::string_view word = head.take();
    if (starts_with(word, ".param")) kinds.push_back(value_kind::signed_integer);
    if (kinds.empty()) continue;
    if (word == ".f32" || word == ".f64") kinds.back() = value_kind::real;
    if (contains(word, ".ptr")) kinds.back() = value_kind::pointer;
    if (word == "[") kinds.back() = value_kind::other;
    if (is_ptx_name(word)) positions[word] = kinds.size() - 1;
  }
  return kinds;
}

// nvcc declares a pointer as an integer, and turns it into a global address before it uses it.
std::vector<value_kind> parameter_kinds(std::string_view ptx, const ptx_function& kernel) {
  std::map<std::string_view, std::size_t>
      positions;  // of each parameter's name, and of each register that holds one
  std::vector<value_kind> kinds = declared_kinds(ptx, kernel, positions);
  ptx_lexer in(ptx, kernel.body);
  ptx_statement_reader body(in);
  for (ptx_statement statement; body.next(statement);) {
    const std::vector<std::string_view>& tokens = statement.tokens;
    if (statement.kind != statement_kind::instruction || tokens.size() < 3) continue;
    const bool is_load = starts_with(statement.word, "ld.param") && tokens.size() == 5;
    const auto source = positions.find(tokens[is_load ? 3 : 2]);
    if (source == positions.end() || kinds[source->second] != value_kind::signed_integer) {
      positions.erase(tokens[0]);
    } else if (is_load) {
      positions[tokens[0]] = source->second;
    } else if (starts_with(statement.word, "cvta.to.global")) {
      kinds[source->second] = value_kind::pointer;
    }
  }
  return kinds;
}

void take_program(const dry::program& code, image_findings& found) {
  for (const dry::variable& each : code.variables) {
    found.uses_extern_shared |= each.is_extern_shared;
    if (each.lives_in == dry::space::shared && each.bytes > 0) found.static_variables.push_back(each.bytes);
  }
  for (const dry::basic_block& block : code.blocks) {
    for (const dry::instruction& step : block.code) {
      found.reads_cluster_size |=
          step.op == dry::operation::remote_window ||
          (step.op == dry::operation::launch_number && step.index >= dry::cluster_length &&
           step.index < dry::extern_shared_bytes);
    }
  }
}

}  // namespace

image_findings find_kernel(const std::vector<std::string_view>& images, const std::string& symbol,
                           const binding& bound) {
  static auto* const one_search = new std::mutex;
  static auto* const finder = new dry::finder;
  const std::lock_guard<std::mutex> lock(*one_search);
  image_findings found;
  found.why_not = "the image that it was loaded from was not seen.";
  for (const std::string_view& image : images) {
    dry::kernel_code code = finder->in_image(image, {}, symbol, {bound.device.sm, bound.kernel.compiled_for});
    if (&image == images.data()) {
      found.why_not = code.followed.fault;
      std::copy_n(code.facts.required_block, 3, found.required_block);
    }
    if (!code.followed.fault.empty()) continue;
    found.why_not.clear();
    const dry::kernel_reader& reader = finder->reader();
    found.parameter_kinds = parameter_kinds(reader.text(), reader.module().functions.find(symbol)->second);
    take_program(code.followed, found);
    found.followed = std::make_shared<followed_kernel>(
        followed_kernel{dry::knowledge::of_process().adopt(std::move(code))});
    break;
  }
  return found;
}

dry_outcome follow_launch(followed_kernel& kernel, const watched_launch& launch, bool is_node) {
  const binding& bound = launch.bound;
  dry::judged_launch given{launch.described,           launch.shape, launch.arguments, bound.device,
                           bound.kernel.static_shared, &launch};
  given.may_lack_pointers = is_node;
  given.may_skip_wait = true;  // nobody has said that it depends on the launch before it
  dry::judgement judged = dry::judge(*kernel.known, given, true).give_verdict();
  dry_outcome outcome{judged.code, std::move(judged.why), judged.pointers, 0, std::move(judged.found)};
  for (const dry::argument_read& read : dry::knowledge::of_process().reads_of(*kernel.known))
    outcome.arguments_read |= 1ULL << (read.argument % 64);
  return outcome;
}

}  // namespace preflight::detail::run
