#include "model/search/ascent.hpp"

#include <numeric>

namespace jostle::model {
namespace {

void normalise(std::span<float> gradient) {
  const double squares = std::transform_reduce(gradient.begin(), gradient.end(), 0.0, std::plus(),
                                               [](double value) { return value * value; });
  const auto scale =
      static_cast<float>(1 / (std::sqrt(squares / static_cast<double>(gradient.size())) + 1e-5));
  for (float& value : gradient) value *= scale;
}

/// Clips the position, and says whether its pixels changed.
bool settle(Walker& walker) {
  const std::vector<std::uint8_t> before = walker.image.values;
  for (float& value : walker.position) value = std::clamp(value, 0.0F, 255.0F);
  std::ranges::transform(walker.position, walker.image.values.begin(), to_pixel);
  return walker.image.values != before;
}

}  // namespace

std::int64_t NeuronCounts::add(std::span<const float> scaled) {
  std::int64_t fresh = 0;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (scaled[i] > threshold && counts[i]++ == 0) ++fresh;
  }
  return fresh;
}

std::vector<std::int64_t> NeuronCounts::uncovered() const {
  std::vector<std::int64_t> neurons;
  for (std::int64_t i = 0; i < std::ssize(counts); ++i) {
    if (counts[i] == 0) neurons.push_back(i);
  }
  return neurons;
}

Ascent::Ascent(Search& given, std::size_t models, const Tunable& threshold, const Tunable& steps)
    : search(given),
      most_steps_(search.context.tunables.count(steps)),
      laps_(search.context.tunables.count(laps_setting, INT64_MAX)),
      walkers_(std::min(search.batch_size, std::ssize(search.subject.seeds))),
      order_(Random(search.random_seed).permutation(std::ssize(search.subject.seeds))) {
  for (std::size_t index = 0; index < models; ++index) {
    Network& model = search.subject.model(index);
    model.interpreter("a gradient");
    model.observe(model.anatomy().stages);
    neuron_counts.emplace_back(c10::sum_integers(model.sizes()), search.context.tunables.number(threshold));
  }
}

void Ascent::set_out(Walker& walker) {
  Random random(~search.random_seed, begun_);
  std::int64_t seed = 0;
  do {
    if (cursor_ / std::ssize(order_) >= laps_) return;
    seed = order_[cursor_++ % std::ssize(order_)];
  } while (!search.wants(seed, random));
  const Image& image = search.subject.seeds[seed].image;
  walker = {.seed = seed,
            .number = ++begun_,
            .position = {image.values.begin(), image.values.end()},
            .image = image,
            .random = random};
  walker.neurons.resize(neuron_counts.size());
}

Weights Ascent::objective(std::size_t model, const Pass& pass, std::int64_t first) {
  const std::span walkers = std::span(walkers_).subspan(first, pass.logits.size(0));
  if (std::ranges::all_of(walkers, [&](const Walker& walker) { return walker.steps == most_steps_; }))
    return {};
  const Weights weights{at::zeros_like(pass.logits), at::zeros_like(pass.neurons)};
  for (std::int64_t row = 0; row < std::ssize(walkers); ++row) {
    aim(walkers[row], model, pass, row, mutable_row_of(weights.logits, row));
    for (const auto& [neuron, weight] : walkers[row].neurons[model])
      mutable_row_of(weights.neurons, row)[neuron] += weight;
  }
  return weights;
}

Progress Ascent::advance(std::int64_t /*turn*/, std::int64_t most) {
  for (Walker& walker : std::span(walkers_).first(std::min(most, std::ssize(walkers_)))) {
    if (walker.seed < 0) set_out(walker);
  }
  const auto idle =
      std::ranges::stable_partition(walkers_, [](const Walker& walker) { return walker.seed >= 0; });
  const std::span walkers = std::span(walkers_).first(std::min(most, idle.begin() - walkers_.begin()));
  if (walkers.empty()) return {.is_over = true};
  const at::Tensor batch = stack(map_to_vector(walkers, [](const Walker& each) { return &each.image; }));
  Passes passes;
  at::Tensor gradient;
  for (std::size_t model = 0; model < search.subject.models(); ++model) {
    const bool steers = model < neuron_counts.size();
    const Pass& pass = passes.emplace_back(search.subject.model(model).run(
        batch, steers ? Query{Detail::scaled, std::bind_front(&Ascent::objective, this, model)} : Query()));
    if (steers) gradient = model == 0 ? pass.gradient : gradient + pass.gradient;
  }
  gradient = gradient.flatten(1);

  Progress progress;
  for (std::int64_t row = 0; row < std::ssize(walkers); ++row) {
    Walker& walker = walkers[row];
    Attempt attempt{{walker.seed, walker.image}, search.subject.answer(passes, row, walker.seed)};
    const bool is_done = arrive(walker, passes, row, attempt) || walker.steps == most_steps_;
    if (walker.steps > 0 && walker.is_new) progress.attempts.push_back(std::move(attempt));
    if (walker.steps > 0 && !walker.is_new) ++progress.wasted;
    walker.steps = is_done ? 0 : walker.steps + 1;
    if (is_done && walker.queue.empty()) walker.seed = -1;
  }
  search.context.machine.pool.for_each(std::ssize(walkers), [&](std::int64_t row) {
    Walker& walker = walkers[row];
    if (walker.steps > 0) {
      normalise(mutable_row_of(gradient, row));
      move(walker, row_of(gradient, row));
    } else if (walker.seed >= 0) {
      walker.position = std::move(walker.queue.front());
      walker.queue.erase(walker.queue.begin());
    }
    walker.is_new = settle(walker);
  });
  return progress;
}

double Ascent::coverage() const {
  const std::vector<std::int64_t>& counts = neuron_counts.front().counts;
  return 1 - static_cast<double>(std::ranges::count(counts, 0)) / static_cast<double>(counts.size());
}

Json Ascent::memory() const {
  // Only whether a neuron is covered, four to a digit, since this is sent with every batch.
  Json covered = Json::array();
  for (const NeuronCounts& model : neuron_counts) {
    std::string digits((model.counts.size() + 3) / 4, 'a');
    for (std::size_t i = 0; i < model.counts.size(); ++i)
      digits[i / 4] += model.counts[i] > 0 ? 1 << (i % 4) : 0;
    covered.push_back(digits);
  }
  return {{"cursor", cursor_}, {"begun", begun_}, {"covered", covered}};
}

void Ascent::restore(const Json& memory, const Json& /*journal*/) {
  cursor_ = memory.at("cursor");
  begun_ = memory.at("begun");
  for (std::size_t model = 0; model < neuron_counts.size(); ++model) {
    const std::string digits = memory.at("covered").at(model);
    std::vector<std::int64_t>& counts = neuron_counts[model].counts;
    for (std::size_t i = 0; i < counts.size(); ++i) counts[i] = (digits.at(i / 4) - 'a') >> (i % 4) & 1;
  }
}

}  // namespace jostle::model
