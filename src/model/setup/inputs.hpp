#pragma once

#include "model/setup/loading.hpp"

namespace jostle::model {

/// The model of `--model`, the data of `--data`, and the task that joins them.
struct Inputs {
  /// `settled` is as for `load_model_as`, or null.
  explicit Inputs(Context& context, Json settled = {});

  /// Of a few images from all over the data, the one of middling size, with colour if any has it.
  Image example() const;

  std::unique_ptr<Dataset> data;
  LoadedModel model;
  std::unique_ptr<Task> task;
  /// How the data was opened.
  DataOptions reading;

 private:
  /// Opens the data as images if it is, and otherwise as texts.
  Json open_for_function(const Options& options);
  void make_own_task(const Context& context);
};

}  // namespace jostle::model
