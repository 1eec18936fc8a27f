// Choices that both the jobs and the main process must know.
#pragma once

namespace jostle {

/// docs/model-measurements.md has the comparison that these were chosen by.
inline constexpr const char* default_model_method = "mutate";
inline constexpr const char* default_model_criterion = "adaptive";

}  // namespace jostle
