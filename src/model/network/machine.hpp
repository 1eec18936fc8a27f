#pragma once

#include "base/thread_pool.hpp"
#include "graph/errors.hpp"
#include "graph/graph.hpp"
#include "protocol/common_options.hpp"
#include "targets/onnxruntime/installation.hpp"

namespace jostle::model {

/// What models are run on.
struct Machine {
  /// From a job's `threads`, `device`, `python` and `binary`. Throws InputError for a device that is missing.
  explicit Machine(const Options& options);

  ThreadPool pool;
  at::Device device;
  /// For a session of ONNX Runtime that has all the threads.
  TargetOptions runtime;
  Installation installation;
};

}  // namespace jostle::model
