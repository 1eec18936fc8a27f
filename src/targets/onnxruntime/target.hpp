#pragma once

#include "targets/target.hpp"

namespace jostle {

/// The one target that has a worker in C++, which is many times faster than an adapter.
inline constexpr const char* onnxruntime_name = "onnxruntime";

/// On the CPU. Throws InputError if the build that the user named cannot be used, and SystemError if the
/// bundled one cannot.
std::unique_ptr<Target> open_onnxruntime(const Manifest& manifest, const TargetOptions& options);

}  // namespace jostle
