#include <fmt/ranges.h>

#include "graph/array_file.hpp"
#include "model/criteria/causal.hpp"
#include "model/setup/accuracy.hpp"
#include "model/setup/profile.hpp"
#include "model/setup/services.hpp"
#include "model/setup/unused_options.hpp"

namespace jostle::model {
namespace {

/// Commits rows in batches of one size, however they arrive.
class Batcher {
 public:
  Batcher(std::string name, std::unique_ptr<Criterion> criterion, std::int64_t batch)
      : name_(std::move(name)), criterion_(std::move(criterion)), batch_(batch) {}

  void add(Rows rows) {
    inputs_ += rows.size();
    non_finite_ += rows.size() - finite_rows(rows).size();
    if (waiting_.neurons.defined()) {
      rows.neurons = at::cat({waiting_.neurons, rows.neurons});
      rows.classes.insert(rows.classes.begin(), waiting_.classes.begin(), waiting_.classes.end());
      if (rows.inputs.defined()) rows.inputs = concatenate(waiting_.inputs, rows.inputs);
    }
    const std::int64_t whole = rows.size() / batch_ * batch_;
    for (std::int64_t first = 0; first < whole; first += batch_)
      commit(rows.select(all_axes(first + batch_, first)));
    waiting_ = rows.select(all_axes(rows.size(), whole));
  }

  message::NeuronCoverage finish(const Shape& sizes) {
    if (waiting_.neurons.defined() && waiting_.size() > 0) commit(waiting_);
    return {name_, criterion_->value(), counts_, inputs_, non_finite_, criterion_->is_full(), sizes};
  }

 private:
  void commit(const Rows& rows) {
    criterion_->commit(rows);
    counts_.push_back(name_ == "nlc" ? Json(criterion_->count()) : Json(std::llround(criterion_->count())));
  }

  std::string name_;
  std::unique_ptr<Criterion> criterion_;
  std::int64_t batch_;
  Rows waiting_;
  std::vector<Json> counts_;
  std::int64_t inputs_ = 0;
  std::int64_t non_finite_ = 0;
};

/// An .npz file of the arrays layer0, layer1 and so on, and perhaps class.
class ActivationsFile {
 public:
  ActivationsFile(const fs::path& path, const Tunables& tunables) {
    std::map<std::string, std::string> names;
    for (const std::string& name : list_arrays(path)) names[lower_case(name)] = name;
    const auto count =
        std::ranges::count_if(names, [](const auto& entry) { return entry.first.starts_with("layer"); });
    for (std::int64_t layer = 0; layer < std::max<std::int64_t>(count, 1); ++layer) {
      if (!names.contains(fmt::format("layer{}", layer)))
        throw InputError("{}: it has no array layer{}", path.string(), layer);
    }
    for (const std::int64_t layer : chosen_layers(tunables, count)) {
      const ArrayFile& array =
          layers_.emplace_back(open_array(path, names.at(fmt::format("layer{}", layer))));
      if (array.shape().size() != 2 || contains(array.shape(), 0) || array.is_text() ||
          array.size() != size())
        throw InputError("{}: expected {} rows by some neurons, not the shape [{}]", array.name(),
                         std::max<std::int64_t>(size(), 1), fmt::join(array.shape(), ", "));
      sizes.push_back(array.shape()[1]);
    }
    if (!names.contains("class")) return;
    const ArrayFile& array = classes_.emplace(open_array(path, names.at("class")));
    if (array.size() != size() || c10::multiply_integers(array.shape()) != size() || array.is_text())
      throw InputError("{}: expected a number for each of {} rows, not the shape [{}]", array.name(), size(),
                       fmt::join(array.shape(), ", "));
  }

  std::int64_t size() const { return layers_.front().size(); }

  Rows read(std::int64_t first, std::int64_t count) {
    const auto read_layer = [&](ArrayFile& layer) { return layer.rows(first, count).to(at::kFloat); };
    Rows rows{at::cat(map_to_vector(layers_, read_layer), 1)};
    if (classes_) rows.classes = integers_in(classes_->rows(first, count).to(at::kLong));
    return rows;
  }

  Shape sizes;

 private:
  std::vector<ArrayFile> layers_;
  std::optional<ArrayFile> classes_;
};

message::NeuronCoverage measure_file(Context& context, const std::string& name, std::int64_t batch) {
  ActivationsFile file(context.options[option::activations], context.tunables);
  const auto profile = [&] {
    if (!context.options.has(option::profile))
      throw InputError("{} needs the activations of training data; name them with --profile", name);
    const std::string path = context.options[option::profile];
    ActivationsFile training(path, context.tunables);
    if (training.sizes != file.sizes)
      throw InputError("{}: its layers have [{}] neurons, and those of --activations [{}]", path,
                       fmt::join(training.sizes, ", "), fmt::join(file.sizes, ", "));
    Rows rows = finite_rows(training.read(0, training.size()));
    if (rows.size() == 0) throw InputError("{}: no row is finite", path);
    return rows;
  };
  const auto no_model = []() -> std::unique_ptr<Interventions> {
    throw InputError("cac intervenes in a model, so it needs MODEL and --data, not --activations");
  };
  std::vector<std::string> notes;
  Batcher batcher(name,
                  make_criterion(name, {file.sizes, context.tunables, context.machine.pool, profile, no_model,
                                        false, false, notes}),
                  batch);
  refuse_unused_keys(context);
  std::ranges::for_each(notes, context.say);
  for (std::int64_t first = 0; first < file.size(); first += piece_size)
    batcher.add(file.read(first, std::min(piece_size, file.size() - first)));
  return batcher.finish(file.sizes);
}

message::NeuronCoverage measure_model(Context& context, const std::string& name, std::int64_t batch) {
  Inputs inputs(context);
  Network& network = *inputs.model.network;
  refuse_unused_options(context, inputs);
  // Coverage depends on the labels only through the scaling that they choose.
  const bool needs_labels = inputs.model.origin.empty();
  settle_preprocessing(context, inputs);
  observe_layers(context, network, name);
  Batcher batcher(name, make_criterion_for(context, inputs, name, Purpose::measuring), batch);
  refuse_unused_keys(context);
  std::vector<std::int64_t> indices;
  std::vector<Label> answers;
  for_each_piece(context, *inputs.data, choose_all(*inputs.data), network, [&](const Piece& piece) {
    const Pass pass = run_in_batches(network, piece.batch, Detail::neurons);
    indices.insert(indices.end(), piece.indices.begin(), piece.indices.end());
    std::ranges::move(inputs.task->decode(pass.logits), std::back_inserter(answers));
    batcher.add(rows_of(pass, piece.batch));
  });
  const Reading reading = settled_reading(inputs, indices, answers, needs_labels);
  announce_accuracy(context, inputs, reading, std::ssize(indices));
  message::NeuronCoverage result = batcher.finish(network.sizes());
  if (reading.labelled > 0) result.accuracy = reading.accuracy();
  return result;
}

}  // namespace

message::NeuronCoverage measure_coverage(Context& context) {
  const std::string name = context.options[option::measured_criterion];
  if (name == "lg")
    throw InputError(
        "lg compares a mutant with its parent, so it has no value for a test set; use it with `fuzz model`");
  require_criterion(name);
  const std::int64_t batch = context.options[option::batch];
  return context.options.has(option::activations) ? measure_file(context, name, batch)
                                                  : measure_model(context, name, batch);
}

}  // namespace jostle::model
