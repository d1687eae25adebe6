// Decides which of a tuner's results are stale for its candidates and this GPU, and publishes the others.
#pragma once

#include <preflight/dry_run/queries.hpp>
#include <preflight/support/fingerprint.hpp>
#include <preflight/tune/choose/state.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

// Arguments built from a result's sizes alone, so that the options function gives the same launch shape on
// loading as it did on tuning.
class placeholder_arguments {
 public:
  placeholder_arguments(const candidate& candidate, const std::vector<long long>& sizes)
      : words_(candidate.tuner_argument_count), values_(words_.size() + max_appended_arguments) {
    alignas(buffer_copies::alignment) static constexpr char zeros[buffer_copies::alignment] = {};
    auto size = sizes.begin();
    for (int i = 0; i < candidate.tuner_argument_count; ++i) {
      const parameter& p = candidate.described.parameters[i];
      values_[i] = &words_[i];
      if (p.kind == value_kind::pointer) {
        put(i, memory_range{zeros, unknown_length});
      } else if (p.kind == value_kind::real) {
        p.bytes == sizeof(float) ? put(i, 1.0F) : put(i, 1.0);
      } else if (p.kind != value_kind::other) {
        put(i, wide{*size++});
      } else if (p.bytes > sizeof(short)) {
        is_possible = false;  // a struct's value cannot be made up safely; a __half just stays 0
      }
    }
  }

  bool is_possible = true;

  void** values() { return values_.data(); }

 private:
  template <class T>
  void put(int i, const T& value) {
    std::memcpy(&words_[i], &value, sizeof(value));
  }

  std::vector<wide> words_;
  std::vector<void*> values_;
};

// Validates results against the current GPU. The caller holds the tuner's lock.
class PREFLIGHT_LOCAL result_validator {
 public:
  result_validator(tuner_state& tuner, cudaStream_t stream)
      : tuner_(tuner), stream_(stream), context_(stream) {
    found_gpu_ = context_.enter();
    if (found_gpu_ == CUDA_SUCCESS) found_gpu_ = query_device(context_.calls, device_);
  }

  // "<code hash>-<hash of launch shape and extra arguments>". Tuning files store it, so it must not change.
  std::string identity_of(const candidate& candidate, const std::vector<long long>& sizes) {
    text out;
    const binding* const bound = binding_of(candidate);
    if (const std::uint64_t code = bound ? fingerprint_of(*candidate.kernel, *bound) : 0) {
      out.add("%016llx", static_cast<unsigned long long>(code));
    } else {
      const std::string attributes = bound
                                         ? joined(bound->name, " ", bound->kernel.registers, " ",
                                                  bound->kernel.static_shared, " ", bound->kernel.local_bytes)
                                         : "";
      out.add("%s%08x", unread, static_cast<unsigned>(fingerprint_with(empty_fingerprint, attributes)));
    }
    const std::string settings = shape_text(candidate, sizes) + candidate.extra_argument_bytes();
    out.add("-%08x", static_cast<unsigned>(fingerprint_with(empty_fingerprint, settings)));
    return out.c_str();
  }

  // Sets why_stale. A result for another GPU is left alone if it was validated while that GPU was current.
  void update_staleness(result_entry& entry) {
    tuning_record& record = entry.record;
    if (!is_for_this_gpu(record)) {
      if (entry.validated != 0) return;
      const std::string here = found_gpu_ == CUDA_SUCCESS
                                   ? joined("is ", device_.name, " with ", device_.sm_count, " SMs")
                                   : "process has no GPU";
      record.why_stale =
          joined("it was tuned on ", record.gpu, " with ", record.sm_count, " SMs, and this ", here, ".");
      return;
    }
    if (record.sizes.size() != tuner_.kinds.size()) {
      record.why_stale =
          joined("it is for a call with ", count_of(record.sizes.size(), "integer argument"), ".");
      return;
    }
    const std::vector<const candidate*>& all = tuner_.settings.candidates;
    for (; entry.validated < all.size(); ++entry.validated) {
      if (entry.change.empty()) entry.change = change_in(*all[entry.validated], record);
    }
    record.why_stale = entry.change;
    if (tuner_.by_name.count(record.best) == 0) {
      record.why_stale = joined("the tuner does not have its winner, ", in_quotes(record.best), ".");
    } else if (all[0]->name != record.candidates[0].name) {
      record.why_stale = joined("its reference was ", in_quotes(record.candidates[0].name),
                                ", which is no longer the first candidate.");
    }
  }

  // Adds the new ranking before it retires the old one, so that a concurrent call always finds one.
  void publish(result_entry& entry) {
    if (!is_for_this_gpu(entry.record)) return;
    std::vector<const candidate*> order =
        entry.record.why_stale.empty() ? order_of(entry.record) : std::vector<const candidate*>();
    if (entry.used ? entry.used->order == order && entry.used->struct_sizes == entry.record.struct_sizes
                   : order.empty())
      return;
    ranking_table& table = table_for_this_gpu();
    ranking* const outdated = std::exchange(
        entry.used, order.empty()
                        ? nullptr
                        : &table.add(entry.record.sizes, std::move(order), entry.record.struct_sizes));
    if (outdated) table.retire(*outdated);
  }

  // Replaces any result with the same key, unless that one is in use and the new one is stale.
  void insert(result_entry fresh) {
    const auto [place, is_new] = tuner_.results.try_emplace(key_of(fresh.record));
    result_entry& entry = place->second;
    if (!is_new && entry.used && !fresh.record.why_stale.empty()) return;
    fresh.used = entry.used;
    entry = std::move(fresh);
    publish(entry);
  }

 private:
  static constexpr const char* unread = "unread-";

  bool is_for_this_gpu(const tuning_record& record) const {
    return found_gpu_ == CUDA_SUCCESS && record.gpu == device_.name && record.sm_count == device_.sm_count;
  }

  // This also loads the kernel, so that the first call need not.
  const binding* binding_of(const candidate& candidate) {
    if (!candidate.kernel) return nullptr;
    binding fresh;
    if (!find_binding(*candidate.kernel, context_.id())) create_binding(*candidate.kernel, context_, fresh);
    return find_binding(*candidate.kernel, context_.id());
  }

  std::string shape_text(const candidate& candidate, const std::vector<long long>& sizes) const {
    placeholder_arguments arguments(candidate, sizes);
    launch_setup setup;
    setup.asked.wants_message = false;
    if (!arguments.is_possible || !candidate.configure(setup, stream_, arguments.values())) return {};
    const launch_shape& shape = setup.plan.shape;
    std::string words =
        joined(shape.shared_bytes, " ", shape.carveout, " ", shape.cooperative, " ", shape.overlap_previous);
    for (const dim3 lengths : {shape.grid, shape.block, shape.cluster})
      write(words, " ", lengths.x, " ", lengths.y, " ", lengths.z);
    return words;
  }

  std::string change_in(const candidate& candidate, const tuning_record& record) {
    const auto stored =
        std::find_if(record.candidates.begin(), record.candidates.end(),
                     [&](const candidate_result& each) { return each.name == candidate.name; });
    if (stored == record.candidates.end()) return {};
    const std::string identity = identity_of(candidate, record.sizes);
    if (identity == stored->identity) return {};
    if (starts_with(identity, unread) && !starts_with(stored->identity, unread))
      return joined("the code of ", in_quotes(candidate.name),
                    " cannot be read here; pf::dry_run's remarks say why.");
    return joined("the code or the options of ", in_quotes(candidate.name),
                  " have changed since it was tuned.");
  }

  std::vector<const candidate*> order_of(const tuning_record& record) const {
    std::vector<const candidate*> order;
    for (const candidate_result* const each : by_rank(record)) {
      const auto found = tuner_.by_name.find(each->name);
      if (each->status.ok() && found != tuner_.by_name.end()) order.push_back(found->second.get());
    }
    return order;
  }

  ranking_table& table_for_this_gpu() {
    for (ranking_table& each : tuner_.owned_tables) {
      if (each.is_for(device_)) return each;
    }
    ranking_table& added = tuner_.owned_tables.emplace_back(device_);
    push_front(tuner_.tables, &added);
    return added;
  }

  tuner_state& tuner_;
  cudaStream_t stream_;
  stream_context context_;
  CUresult found_gpu_;
  device_facts device_;
};

}  // namespace PREFLIGHT_RELEASE
}  // namespace preflight::detail::tune
