// Fakes the driver's libraries. An image has each fake::kernel named in it, and a 40 B variable ns::table.
#include <runtime/fake/entries.hpp>

#include <preflight/binary/elf.hpp>
#include <preflight/binary/fatbin.hpp>
#include <preflight/guard/layout.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <utility>

namespace fake {
namespace {

using library = std::vector<kernel*>;

int loaded = 0;

// Like the driver, this gets no size and reads it from the image's headers.
std::string_view whole_image(const char* start) {
  namespace detail = preflight::detail;
  if (start[0] == detail::elf::magic[0]) {
    detail::elf::file_header header{};
    std::memcpy(&header, start, sizeof(header));
    return {start, header.sections_at};
  }
  if (start[0] != detail::fatbin_magic[0]) return start;
  std::uint64_t body_bytes = 0;
  std::memcpy(&body_bytes, start + 8, sizeof(body_bytes));
  return {start, body_bytes};
}

CUresult wait_for_context() {
  while (has_endless_work) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return CUDA_SUCCESS;
}

void expect_idle() {
  if (!has_endless_work) return;
  std::fputs("This load would never return.\n", stderr);
  std::abort();
}

CUresult lock_process(int /*process*/, const unsigned* timeout_ms) {
  if (is_profiled) return CUDA_ERROR_NOT_SUPPORTED;
  if (!has_endless_work) return answer(&is_process_locked, true);
  std::this_thread::sleep_for(std::chrono::milliseconds(*timeout_ms));
  return CUDA_ERROR_NOT_READY;
}

CUresult draw_graph(CUgraph /*graph*/, const char* path, unsigned /*flags*/) {
  std::FILE* const file = std::fopen(path, "w");
  if (!file) return CUDA_ERROR_OPERATING_SYSTEM;
  const int number = graphs_made;
  std::fprintf(file, "digraph dot {\nsubgraph cluster_%d {\nlabel=\"graph_%d\"\n}\n}\n", number, number);
  return std::fclose(file) == 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

// A copy is never freed, as it stays in the list of kernels.
CUresult load_copy(library** out, std::string_view ptx) {
  expect_idle();
  if (const CUresult error = std::exchange(error_of_next_copy, CUDA_SUCCESS)) return error;
  guarded_copies().emplace_back(ptx);
  *out = new library;
  for (kernel* each = first_kernel(); each; each = each->next) {
    if (each->original || !preflight::detail::contains(ptx, std::string(".entry ") + each->symbol + "("))
      continue;
    kernel* const copy = (*out)->emplace_back(
        new kernel(nullptr, each->symbol, std::exchange(facts_of_next_copy, {}).value_or(each->facts)));
    copy->original = each;
    copy->parameter_bytes = each->parameter_bytes;
  }
  ++loaded;
  return CUDA_SUCCESS;
}

CUresult load(library** out, const char* image, CUjit_option* /*options*/, void** /*values*/,
              unsigned /*count*/, CUlibraryOption* /*own_options*/, void** /*own_values*/,
              unsigned /*own_count*/) {
  const std::string_view bytes = whole_image(image);
  if (preflight::detail::contains(bytes, "not_an_instruction")) return CUDA_ERROR_INVALID_PTX;
  if (preflight::detail::starts_with(bytes, preflight::detail::guard::copy_mark))
    return load_copy(out, bytes);
  *out = new library;
  for (kernel* each = first_kernel(); each; each = each->next) {
    if (!each->original && preflight::detail::contains(bytes, each->symbol)) (*out)->push_back(each);
  }
  ++loaded;
  return CUDA_SUCCESS;
}

CUresult parameter_info(kernel* requested, std::size_t index, std::size_t* offset, std::size_t* bytes) {
  if (requested->needs_linking) return CUDA_ERROR_NOT_FOUND;
  if (index >= requested->parameter_bytes.size()) return CUDA_ERROR_INVALID_VALUE;
  *offset = *bytes = 0;
  for (std::size_t i = 0; i <= index; ++i) {
    const std::size_t size = requested->parameter_bytes[i];
    const std::size_t alignment = size & -size;
    *offset = (*offset + *bytes + alignment - 1) / alignment * alignment;
    *bytes = size;
  }
  return CUDA_SUCCESS;
}

CUresult load_module(CUmodule* /*out*/, const void* /*image*/, unsigned /*count*/, CUjit_option* /*options*/,
                     void** values) {
  std::snprintf(static_cast<char*>(values[0]), reinterpret_cast<std::size_t>(values[1]),
                "the compiler's log");
  return CUDA_ERROR_INVALID_PTX;
}

}  // namespace

int loaded_libraries() { return loaded; }

std::vector<std::string>& guarded_copies() {
  static auto* const all = new std::vector<std::string>;
  return *all;
}

void stop_accesses(const launch& guarded, unsigned check, std::uint64_t noted, unsigned count) {
  namespace guard = preflight::detail::guard;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  auto& host = *reinterpret_cast<guard::host_state*>(guarded.guard_header.at(guard::host_word));
  const std::uint64_t ticket = guarded.guard_header.at(guard::ticket_word);
  guard::fault_record& record = host.records[ticket % guard::slot_count];
  record = {0, check, noted, ticket, record.count + count, {3, 0, 0}, {0, 0, 0}, 0};
  __atomic_store_n(&record.is_full, 1, __ATOMIC_RELEASE);
  __atomic_store_n(&host.has_news, 1, __ATOMIC_RELEASE);
}

std::vector<entry> library_entries() {
  return {
      {"cuLibraryLoadData", load, 12000},
      {"cuLibraryUnload",
       [](library* unloaded) {
         delete unloaded;
         return answer(&loaded, loaded - 1);
       },
       12000},
      {"cuLibraryGetModule", [](void** out, library* requested) { return answer(out, requested); }, 12000},
      {"cuLibraryGetKernelCount",
       [](unsigned* out, library* requested) { return answer(out, requested->size()); }, 12040},
      {"cuLibraryEnumerateKernels",
       [](kernel** out, unsigned count, library* requested) {
         std::copy_n(requested->begin(), count, out);
         return CUDA_SUCCESS;
       },
       12040},
      {"cuLibraryGetGlobal",
       [](CUdeviceptr* out, std::size_t* bytes, library* /*requested*/, const char* symbol) {
         if (std::string_view(symbol) != "_ZN2ns5tableE") return CUDA_ERROR_NOT_FOUND;
         *bytes = 40;
         return answer(out, memory_of(current_context()->device));
       },
       12000},
      {"cuLibraryGetManaged", [](void*, void*, void*, void*) { return CUDA_ERROR_NOT_FOUND; }, 12000},
      {"cuKernelGetFunction",
       [](function** out, kernel* requested) {
         if (requested->original && before_copy_loads) before_copy_loads();
         if (requested->original) expect_idle();
         return answer(out, &requested->functions[current_context()->device]);
       },
       12000},
      {"cuKernelGetName", [](const char** out, kernel* requested) { return answer(out, requested->symbol); },
       12030},
      {"cuKernelGetParamInfo", parameter_info, 12040},
      {"cuLibraryGetKernel",
       [](kernel** out, library* requested, const char* /*symbol*/) { return answer(out, requested->at(0)); },
       12000},
      {"cuFuncGetModule", [](void** out, function* requested) { return answer(out, requested); }},
      {"cuModuleGetGlobal",
       [](CUdeviceptr* out, std::size_t* bytes, CUmodule /*module*/, const char* /*symbol*/) {
         *bytes = 64;
         return answer(out, memory_of(current_context()->device));
       }},
      {"cuModuleLoadData",
       [](void** out, const void* /*image*/) {
         expect_idle();
         return answer(out, &loaded);
       }},
      {"cuModuleLoadDataEx", load_module},
      {"cuModuleUnload", [](CUmodule /*module*/) { return wait_for_context(); }},
      {"cuCtxSynchronize",
       [] {
         ++context_synchronisations;
         return wait_for_context();
       }},
      {"cuGraphCreate",
       [](CUgraph* out, unsigned /*flags*/) {
         ++graphs_made;
         return answer(out, graph());
       }},
      {"cuCheckpointProcessLock", lock_process, 12080},
      {"cuCheckpointProcessUnlock",
       [](int /*process*/, void* /*empty*/) { return answer(&is_process_locked, false); }, 12080},
      {"cuGraphDebugDotPrint", draw_graph},
      {"cuGraphDestroy", [](CUgraph /*graph*/) { return CUDA_SUCCESS; }},
  };
}

}  // namespace fake
