// From a job's options to a model that is ready to run.
#pragma once

#include "model/front/options.hpp"
#include "model/network/network.hpp"
#include "model/tasks/task.hpp"
#include "model/tunables.hpp"

namespace jostle::model {

/// What every task on a model works with.
struct Context {
  Context(Options given, std::function<void(const std::string&)> teller);

  Options options;
  Tunables tunables;
  Machine machine;
  /// Tells the user one line at once.
  std::function<void(const std::string&)> say;
  /// What runs the models unless `--set engine` says.
  std::string usual_runner = "auto";
};

struct LoadedModel {
  std::unique_ptr<Network> network;
  /// Where its scaling comes from, such as "from preprocessing.json". Empty if it is still to be chosen.
  std::string origin;
};

/// The ONNX file, or for a function one that reads texts if the JSON form of a `recipe` is for those.
ModelFile open_model_file(const fs::path& path, const Json& recipe);

inline Head as_classes(const Network& /*network*/) { return Head::classes; }

/// Preprocessing or a tokenizer comes from a file beside the model, and over that from the options, and
/// otherwise from `fallback`. `example` gives an image if the model leaves its size open.
LoadedModel load_model(Context& context, ModelFile file, const std::function<Image()>& example,
                       const Json& fallback = {}, const HeadChoice& choose = as_classes);

/// The same with the JSON form of a preprocessing that is already settled.
LoadedModel load_model_as(Context& context, const fs::path& path, const Json& preprocessing,
                          const HeadChoice& choose = as_classes);

/// The part of a text model after its sentence embedding, as a model of its own in the cache folder. From
/// then on, the neurons of `whole` are that embedding. Throws InputError.
LoadedModel head_of(Context& context, Network& whole);

}  // namespace jostle::model
