#pragma once

#include "base/thread_pool.hpp"
#include "graph/errors.hpp"
#include "graph/graph.hpp"
#include "protocol/common_options.hpp"
#include "targets/onnxruntime/installation.hpp"

namespace jostle::model {

/// What models are run on.
struct Machine {
  /// From a job's `threads`, `device`, `python` and `binary`. If it `has_function` among its models, `python`
  /// is that function's. Throws InputError for a device that is missing.
  explicit Machine(const Options& options, bool has_function = false);

  /// Of ONNX Runtime. It is looked for at the first call. Throws InputError.
  const Installation& installation();

  ThreadPool pool;
  at::Device device;
  /// For a session of ONNX Runtime that has all the threads.
  TargetOptions runtime;
  /// How much the copies of a large model may take. A copy for each thread is faster than one for all.
  std::size_t session_bytes = 0;
  /// Empty for the bundled one.
  std::string function_python;
  /// "logits" or "probabilities" if the user has said what a function gives.
  std::string stated_scores;

 private:
  std::optional<Installation> installation_;
};

}  // namespace jostle::model
