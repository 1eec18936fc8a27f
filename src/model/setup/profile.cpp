#include "model/setup/profile.hpp"

#include <fmt/ranges.h>

#include "model/data/formats.hpp"
#include "model/setup/interventions.hpp"

namespace jostle::model {
namespace {

const Setting profile_size{"profile_size", "",
                           "most inputs to profile; by default 10000, or fewer if they would pass 128 MB", 1,
                           most_count};

constexpr std::int64_t max_profile_bytes = 1 << 27;

class Profiler {
 public:
  Profiler(Context& context, Inputs& inputs, Purpose purpose)
      : context_(context), inputs_(inputs), purpose_(purpose) {}

  bool has_own_data() { return training() != nullptr; }

  /// For the model's taps as they are now.
  Rows run(const std::string& criterion) {
    if (!has_own_data() && purpose_ == Purpose::measuring)
      throw InputError("{} needs a profile of training data; name it with --profile", criterion);
    Dataset& data = has_own_data() ? *training() : *inputs_.data;
    Network& network = *inputs_.model.network;
    const std::int64_t neurons = c10::sum_integers(network.sizes());
    const std::int64_t usual =
        std::clamp<std::int64_t>(max_profile_bytes / 4 / neurons, 1, criterion == "cac" ? 1000 : 10000);
    const std::vector<std::int64_t> indices =
        choose_balanced(data, context_.tunables.count(profile_size, affordable_count(data, network, usual)));
    Rows rows{at::empty({std::ssize(indices), neurons})};
    bool was_cached = true;
    for_each_piece(context_, data, indices, network, [&](const Piece& piece) {
      const Rows more =
          finite_rows(rows_of(run_cached(network, piece.batch, Detail::neurons, &was_cached), {}));
      rows.neurons.narrow(0, std::ssize(rows.classes), more.size()).copy_(more.neurons);
      rows.classes.insert(rows.classes.end(), more.classes.begin(), more.classes.end());
    });
    if (rows.classes.empty())
      throw InputError("no input of the profile can be read and gives finite activations");
    rows.neurons = rows.neurons.narrow(0, 0, std::ssize(rows.classes));
    if (std::exchange(has_spoken_, true)) return rows;
    context_.say(fmt::format("Profile: {} of the {} of {}{}.", rows.size(),
                             counted(data.size(), network.noun()),
                             has_own_data() ? source_ : "the data itself, since there is no --profile",
                             was_cached ? ", from the cache" : ""));
    if (has_own_data()) std::ranges::for_each(data.notes, context_.say);
    return rows;
  }

 private:
  Dataset* training() {
    if (!source_.empty()) return training_.get();
    DataOptions options = inputs_.reading;
    options.labels.clear();
    options.classes = inputs_.model.network->classes();
    options.part = Part::training;
    const bool is_named = context_.options.has(option::profile);
    const fs::path path = context_.options[is_named ? option::profile : option::data];
    training_ = is_named ? open_dataset(path, options) : open_training_part(path, options);
    if (training_) training_->second.is_read = inputs_.data->second.is_read;
    source_ = is_named ? path.string() : "the data's training part";
    return training_.get();
  }

  Context& context_;
  Inputs& inputs_;
  Purpose purpose_;
  std::unique_ptr<Dataset> training_;
  std::string source_;
  bool has_spoken_ = false;
};

}  // namespace

std::vector<std::int64_t> chosen_layers(const Tunables& tunables, std::int64_t count) {
  std::set<std::int64_t> chosen;
  for (const std::int64_t layer :
       tunables.counts(layers_setting.within(static_cast<double>(-count), static_cast<double>(count - 1))))
    chosen.insert(layer < 0 ? layer + count : layer);
  return chosen.empty() ? all_axes(count) : std::vector(chosen.begin(), chosen.end());
}

void observe_layers(const Context& context, Network& network, const std::string& criterion) {
  const std::vector<Tap> all =
      criterion == "cac" ? without_steps(network.anatomy().layers) : network.anatomy().layers;
  network.observe(all);
  const bool picks = criterion == "cac" && !context.tunables.has(layers_setting);
  const std::vector<std::int64_t> chosen =
      picks ? causal_layers(network) : chosen_layers(context.tunables, std::ssize(all));
  if (chosen.size() < all.size())
    network.observe(map_to_vector(chosen, [&](std::int64_t layer) { return all[layer]; }));
}

Rows rows_of(const Pass& pass, const at::Tensor& batch) {
  return {pass.neurons, predictions_of(pass.logits), batch};
}

std::unique_ptr<Criterion> make_criterion_for(Context& context, Inputs& inputs, const std::string& name,
                                              Purpose purpose) {
  Network& network = *inputs.model.network;
  Profiler profiler(context, inputs, purpose);
  std::optional<Rows> profile;
  std::vector<std::string> notes;
  const CriterionSetup setup{
      .sizes = network.sizes(),
      .tunables = context.tunables,
      .pool = context.machine.pool,
      .profile = [&] { return profile ? *profile : profile.emplace(profiler.run(name)); },
      .interventions = [&] { return intervene_in(network, [&] { return profiler.run(name).neurons; }); },
      .has_large_images = network.has_large_images(),
      .warms = purpose == Purpose::fuzzing && profiler.has_own_data(),
      .notes = notes};
  std::unique_ptr<Criterion> criterion = make_criterion(name, setup);
  if (name == "cac") {
    notes.push_back(
        fmt::format("cac links layers of {} neurons, and runs a part of the model {} times for each input.",
                    fmt::join(setup.sizes, ", "), setup.neurons() - setup.sizes.back()));
  }
  std::ranges::for_each(notes, context.say);
  return criterion;
}

}  // namespace jostle::model
