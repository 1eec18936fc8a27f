#pragma once

#include "compiler/generate/policy.hpp"
#include "runtime/onnxruntime.hpp"

namespace jostle {

/// Everything that the command line can say about testing a compiler.
struct Settings {
  std::string target = "onnxruntime";
  std::uint64_t seed = 0;
  std::string strategy = "jostle";
  Policy policy;
  OnnxRuntimeOptions runtime{.limits = {.seconds = 10, .memory_mb = 2048}};
  int reduce_attempts = 2000;
  double unoptimized_chance = 0.1;
  bool coverage = true;
  bool code_feedback = true;
};

/// The target that answers with a case's stored outputs.
inline constexpr std::string_view recorded_target = "recorded";

/// Reads the options as `cli` sends them. Throws InputError for a name or a value that makes no sense.
Settings read_settings(const Json& options);

/// Each key that `--set` takes, as {"key", "default", "help"}.
Json describe_tunables();

}  // namespace jostle
