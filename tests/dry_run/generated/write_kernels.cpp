// write_kernels <file> <first seed> <count>: a source file that defines compiled_kernels().
#include <fstream>

#include "dry_run/generated/generator.hpp"

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  std::string bodies;
  std::string entries;
  for (unsigned long seed = std::stoul(argv[2]), end = seed + std::stoul(argv[3]); seed < end; ++seed) {
    const generated::kernel_text made = generated::generator(seed).make();
    bodies += made.source;
    entries += "entry_for<body_" + std::to_string(seed) + ">(" + std::to_string(seed) + "),\n";
  }
  std::ofstream out(argv[1]);
  out << "#include \"dry_run/generated/compiled.cuh\"\nnamespace generated {\n"
      << bodies << "std::vector<compiled_kernel> compiled_kernels() {\nreturn {" << entries << "};\n}\n}\n";
  return out.flush() ? 0 : 1;
}
