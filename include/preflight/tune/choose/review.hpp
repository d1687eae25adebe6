// Decides which of a tuner's results still hold for its candidates and this GPU, and hands those to its
// calls.
#pragma once

#include <preflight/dry_run/queries.hpp>
#include <preflight/support/fingerprint.hpp>
#include <preflight/tune/choose/state.hpp>

namespace preflight::detail::tune {
inline namespace PREFLIGHT_RELEASE {

inline std::string gpu_words(const std::string& model, int sm_count) {
  return joined(model, " with ", sm_count, " SMs");
}

// Arguments made of a result's sizes alone, so that the options are the same when it is loaded as when it was
// tuned.
class stand_in_arguments {
 public:
  stand_in_arguments(const candidate& way, const std::vector<long long>& sizes)
      : words_(way.tuners_arguments), values_(words_.size() + room_behind_arguments) {
    alignas(copies::alignment) static constexpr char zeros[copies::alignment] = {};
    auto size = sizes.begin();
    for (int i = 0; i < way.tuners_arguments; ++i) {
      const parameter& p = way.described.parameters[i];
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

// Judges a tuner's results on the current GPU. The caller holds the tuner's lock.
class PREFLIGHT_LOCAL reviewer {
 public:
  reviewer(tuner_state& tuner, cudaStream_t stream) : tuner_(tuner), stream_(stream), context_(stream) {
    found_gpu_ = context_.enter();
    if (found_gpu_ == CUDA_SUCCESS) found_gpu_ = query_device(context_.calls, device_);
  }

  // "<hash of the code>-<hash of the launch shape and own arguments>". Files store it, so its form must not
  // change.
  std::string identity_of(const candidate& way, const std::vector<long long>& sizes) {
    text out;
    const binding* const bound = binding_of(way);
    if (const std::uint64_t code = bound ? fingerprint_of(*way.kernel, *bound) : 0) {
      out.add("%016llx", static_cast<unsigned long long>(code));
    } else {
      const std::string facts = bound ? joined(bound->name, " ", bound->kernel.registers, " ",
                                               bound->kernel.static_shared, " ", bound->kernel.local_bytes)
                                      : "";
      out.add("%s%08x", unread, static_cast<unsigned>(fingerprint_with(empty_fingerprint, facts)));
    }
    const std::string settings = shape_words(way, sizes) + way.own_bytes();
    out.add("-%08x", static_cast<unsigned>(fingerprint_with(empty_fingerprint, settings)));
    return out.c_str();
  }

  // Sets why it is stale. One for another GPU stays as it is if that GPU was current at an earlier review.
  void judge(kept_result& kept) {
    tuning_facts& facts = kept.facts;
    if (!is_for_this_gpu(facts)) {
      if (kept.compared != 0) return;
      facts.why_stale = joined("it was tuned on ", gpu_words(facts.gpu, facts.sm_count), ", and this ",
                               found_gpu_ == CUDA_SUCCESS ? "is " + gpu_words(device_.name, device_.sm_count)
                                                          : "process has no GPU",
                               ".");
      return;
    }
    if (facts.sizes.size() != tuner_.kinds.size()) {
      facts.why_stale =
          joined("it is for a call with ", count_of(facts.sizes.size(), "integer argument"), ".");
      return;
    }
    const std::vector<const candidate*>& all = tuner_.settings.candidates;
    for (; kept.compared < all.size(); ++kept.compared) {
      if (kept.change.empty()) kept.change = change_in(*all[kept.compared], facts);
    }
    facts.why_stale = kept.change;
    if (tuner_.by_name.count(facts.best) == 0) {
      facts.why_stale = joined("the tuner does not have its winner, ", in_quotes(facts.best), ".");
    } else if (all[0]->name != facts.candidates[0].name) {
      facts.why_stale = joined("its reference was ", in_quotes(facts.candidates[0].name),
                               ", which is no longer the first candidate.");
    }
  }

  // The new ranking comes before the old one goes, so that no call finds neither.
  void publish(kept_result& kept) {
    if (!is_for_this_gpu(kept.facts)) return;
    std::vector<const candidate*> order =
        kept.facts.why_stale.empty() ? order_of(kept.facts) : std::vector<const candidate*>();
    if (kept.used ? kept.used->order == order && kept.used->struct_sizes == kept.facts.struct_sizes
                  : order.empty())
      return;
    shelf& own = own_shelf();
    ranking* const outdated = std::exchange(
        kept.used,
        order.empty() ? nullptr : &own.add(kept.facts.sizes, std::move(order), kept.facts.struct_sizes));
    if (outdated) own.retire(*outdated);
  }

  // Takes the place of any result with the same key, unless only that one holds.
  void keep(kept_result fresh) {
    const auto [place, is_new] = tuner_.results.try_emplace(key_of(fresh.facts));
    kept_result& kept = place->second;
    if (!is_new && kept.used && !fresh.facts.why_stale.empty()) return;
    fresh.used = kept.used;
    kept = std::move(fresh);
    publish(kept);
  }

 private:
  static constexpr const char* unread = "unread-";

  bool is_for_this_gpu(const tuning_facts& facts) const {
    return found_gpu_ == CUDA_SUCCESS && facts.gpu == device_.name && facts.sm_count == device_.sm_count;
  }

  // This also loads the kernel, which a call then need not.
  const binding* binding_of(const candidate& way) {
    if (!way.kernel) return nullptr;
    binding fresh;
    if (!find_binding(*way.kernel, context_.id())) bind_anew(*way.kernel, context_, fresh);
    return find_binding(*way.kernel, context_.id());
  }

  std::string shape_words(const candidate& way, const std::vector<long long>& sizes) const {
    stand_in_arguments arguments(way, sizes);
    launch_setup setup;
    setup.asked.wants_reason = false;
    if (!arguments.is_possible || !way.configure(setup, stream_, arguments.values())) return {};
    const launch_shape& shape = setup.plan.shape;
    std::string words =
        joined(shape.shared_bytes, " ", shape.carveout, " ", shape.cooperative, " ", shape.overlap_previous);
    for (const dim3 lengths : {shape.grid, shape.block, shape.cluster})
      write(words, " ", lengths.x, " ", lengths.y, " ", lengths.z);
    return words;
  }

  std::string change_in(const candidate& way, const tuning_facts& facts) {
    const auto stored = std::find_if(facts.candidates.begin(), facts.candidates.end(),
                                     [&](const candidate_result& each) { return each.name == way.name; });
    if (stored == facts.candidates.end()) return {};
    const std::string identity = identity_of(way, facts.sizes);
    if (identity == stored->identity) return {};
    if (starts_with(identity, unread) && !starts_with(stored->identity, unread))
      return joined("the code of ", in_quotes(way.name),
                    " cannot be read here; pf::dry_run's remarks say why.");
    return joined("the code or the options of ", in_quotes(way.name), " have changed since it was tuned.");
  }

  std::vector<const candidate*> order_of(const tuning_facts& facts) const {
    std::vector<const candidate*> order;
    for (const candidate_result* const each : by_rank(facts)) {
      const auto found = tuner_.by_name.find(each->name);
      if (each->status.ok() && found != tuner_.by_name.end()) order.push_back(found->second.get());
    }
    return order;
  }

  shelf& own_shelf() {
    for (shelf& each : tuner_.owned_shelves) {
      if (each.is_for(device_)) return each;
    }
    shelf& added = tuner_.owned_shelves.emplace_back(device_);
    push_front(tuner_.shelves, &added);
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
