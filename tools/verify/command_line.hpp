// The program's options.
#pragma once

#include "verify/read/input.hpp"

namespace preflight::detail::verify {

inline constexpr const char* usage = R"(Usage: preflight-verify [OPTION]... OBJECT...

Judges each kernel in the object files as nvcc compiled it, for every architecture built, holds each preflight
descriptor against its kernel, and reports occupancy. It needs no GPU.

Compile every source with -DPREFLIGHT_VERIFY, and have nvcc keep its intermediate files:
  mkdir -p a.o.keep && nvcc -DPREFLIGHT_VERIFY --keep --keep-dir a.o.keep -c a.cu -o a.o
They are looked for in OBJECT.keep, beside the object, and in the current folder.

  --keep-dir FOLDER      look for them here too; may repeat
  --linked OBJECT        take kernels and device functions from it, but do not judge it; may repeat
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
  --help                 print this

Exit status: 0 if nothing is refused, 1 if something is, 2 for input that is missing or damaged.
)";

struct command_line {
  std::vector<std::string> objects;
  std::vector<std::string> linked;
  std::vector<std::string> keep_folders;
  bool help = false;
  bool strict = false;
  bool require_descriptors = false;
  std::string baseline;
  bool table = false;
  bool summary = false;
  std::vector<std::string> only;
  std::string json;
  std::string html;
  long long assumed_extern = 0;

  bool wants_report() const { return table || summary || !json.empty() || !html.empty(); }
};

inline std::vector<std::string> lines_of(std::string_view text) {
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

[[noreturn]] inline void refuse_usage(const std::string& why) {
  throw bad_input(joined("preflight-verify: error: ", why, ". See --help."));
}

inline void set_option(command_line& options, const std::string& name, const std::string& value) {
  if (name == "--keep-dir") {
    if (modified_at(value + "/") < 0) refuse_usage(joined("--keep-dir names no folder: ", value));
    options.keep_folders.push_back(value);
  } else if (name == "--linked") {
    options.linked.push_back(value);
  } else if (name == "--only") {
    options.only.push_back(value);
  } else if (name == "--baseline") {
    options.baseline = value;
  } else if (name == "--shared") {
    std::string_view digits = value;
    options.assumed_extern = take_number(digits);
    if (options.assumed_extern < 0 || !digits.empty())
      refuse_usage(joined("--shared needs a count of bytes, not ", value));
  } else {
    (name == "--json" ? options.json : options.html) = value;
  }
}

inline command_line parse_command_line(const std::vector<std::string>& given) {
  std::vector<std::string> arguments;
  for (const std::string& argument : given) {
    const auto more = starts_with(argument, "@")
                          ? parse_file(argument.substr(1), lines_of, most_mebibytes_of_text)
                          : std::vector{argument};
    arguments.insert(arguments.end(), more.begin(), more.end());
  }

  command_line options;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    const std::string name = argument.substr(0, argument.find('='));
    if (argument == "--help" || argument == "-h") {
      options.help = true;
    } else if (argument == "--table") {
      options.table = true;
    } else if (argument == "--summary") {
      options.summary = true;
    } else if (argument == "--strict") {
      options.strict = true;
    } else if (argument == "--require-descriptors") {
      options.require_descriptors = true;
    } else if (name == "--keep-dir" || name == "--linked" || name == "--shared" || name == "--json" ||
               name == "--html" || name == "--only" || name == "--baseline") {
      const bool is_attached = name != argument;
      const std::string value = is_attached              ? argument.substr(name.size() + 1)
                                : ++i < arguments.size() ? arguments[i]
                                                         : "";
      if (value.empty() || starts_with(value, "--")) refuse_usage(joined(name, " needs a value"));
      // A forgotten file name would make the first object the report.
      if ((name == "--json" || name == "--html") && ends_with(value, ".o")) {
        refuse_usage(joined(name, " needs a file to write, and ", value, " is named like an object"));
      }
      set_option(options, name, value);
    } else if (starts_with(argument, "-")) {
      refuse_usage(joined("unknown option ", argument));
    } else {
      options.objects.push_back(argument);
    }
  }
  if (options.objects.empty() && !options.help) refuse_usage("no object file was given");
  if (is_same_file(options.baseline, options.json) || is_same_file(options.baseline, options.html))
    refuse_usage("the report would overwrite the baseline. To store a new one, leave out --baseline");
  return options;
}

}  // namespace preflight::detail::verify
