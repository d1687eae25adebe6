#include "verify/command_line.hpp"

#include <map>

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

const char* const usage = R"(Usage: preflight-verify [OPTION]... OBJECT...

Checks each kernel in the object files as nvcc compiled it, for every architecture built, checks each preflight
descriptor against its kernel, and reports occupancy. It needs no GPU.

Compile every source with -DPREFLIGHT_VERIFY, and have nvcc keep its intermediate files:
  mkdir -p a.o.keep && nvcc -DPREFLIGHT_VERIFY --keep --keep-dir a.o.keep -c a.cu -o a.o
They are looked for in OBJECT.keep, beside the object, and in the current folder.

  --keep-dir FOLDER      look for them here too; may repeat
  --linked OBJECT        take kernels and device functions from it, but do not check it; may repeat
  --strict               make errors of warnings, and of all that is not verified
  --require-descriptors  refuse a kernel of your own sources that has no descriptor
  --baseline FILE        fail if spills or local memory grow, or occupancy falls, against a stored --json
  --table                print the report, the worst kernels first
  --summary              print one line of it for each kernel
  --json FILE            write the report as JSON; - is standard output
  --html FILE            write the report as a page with charts; - is standard output
  --only PATTERN         report only kernels whose name or place has this text, with * and ?; may repeat
  --shared BYTES         extern shared memory to assume in the report where the caller gives it (default 0)
  @FILE                  read more arguments from FILE, one on each line
  --version              print the version
  --help                 print this

Exit status: 0 if nothing is refused, 1 if something is, 2 for input that is missing or damaged.
)";

namespace {

[[noreturn]] void throw_usage_error(const std::string& why) {
  throw bad_input(joined("preflight-verify: error: ", why, ". See --help."));
}

// False if no option of that name takes a value.
bool set_option(command_line& options, const std::string& name, const std::string& given) {
  const auto value = [&]() -> const std::string& {
    if (given.empty() || starts_with(given, "--")) throw_usage_error(joined(name, " needs a value"));
    return given;
  };
  if (name == "--keep-dir") {
    if (modified_at(value() + "/") < 0) throw_usage_error(joined("--keep-dir names no folder: ", given));
    options.keep_folders.push_back(given);
  } else if (name == "--linked" || name == "--only") {
    (name == "--linked" ? options.linked : options.only).push_back(value());
  } else if (name == "--baseline") {
    options.baseline = value();
  } else if (name == "--shared") {
    std::string_view digits = value();
    options.assumed_extern = take_number(digits);
    if (options.assumed_extern < 0 || !digits.empty())
      throw_usage_error(joined("--shared needs a count of bytes, not ", given));
  } else if (name == "--json" || name == "--html") {
    // A forgotten file name would make the first object the report.
    if (ends_with(value(), ".o"))
      throw_usage_error(joined(name, " needs a file to write, and ", given, " is named like an object"));
    (name == "--json" ? options.json : options.html) = given;
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::vector<std::string> lines_of(std::string_view text) {
  if (starts_with(text, "\xEF\xBB\xBF")) text.remove_prefix(3);
  if (contains(text, {"\0", 1})) throw bad_input("not a list of arguments in UTF-8");
  std::vector<std::string> lines;
  while (!text.empty()) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    while (!line.empty() && is_space(line.back())) line.remove_suffix(1);
    while (!line.empty() && is_space(line.front())) line.remove_prefix(1);
    if (!line.empty()) lines.emplace_back(line);
  }
  return lines;
}

command_line parse_command_line(const std::vector<std::string>& given) {
  std::vector<std::string> arguments;
  for (const std::string& argument : given) {
    const auto more = starts_with(argument, "@") ? parse_file(argument.substr(1), lines_of, max_text_mib)
                                                 : std::vector{argument};
    arguments.insert(arguments.end(), more.begin(), more.end());
  }

  command_line options;
  const std::map<std::string_view, bool*> flags{{"--help", &options.help},
                                                {"-h", &options.help},
                                                {"--version", &options.version},
                                                {"--table", &options.table},
                                                {"--summary", &options.summary},
                                                {"--strict", &options.strict},
                                                {"--require-descriptors", &options.require_descriptors}};
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (const auto flag = flags.find(argument); flag != flags.end()) {
      *flag->second = true;
    } else if (starts_with(argument, "-")) {
      const std::size_t equals = argument.find('=');
      const std::string value = equals != std::string::npos ? argument.substr(equals + 1)
                                : ++i < arguments.size()    ? arguments[i]
                                                            : "";
      if (!set_option(options, argument.substr(0, equals), value))
        throw_usage_error(joined("unknown option ", argument));
    } else {
      options.objects.push_back(argument);
    }
  }
  if (options.objects.empty() && !options.help && !options.version)
    throw_usage_error("no object file was given");
  if (is_same_file(options.baseline, options.json) || is_same_file(options.baseline, options.html))
    throw_usage_error("the report would overwrite the baseline. To store a new one, leave out --baseline");
  return options;
}

}  // namespace preflight::detail::verify
