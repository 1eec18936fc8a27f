#pragma once

#include "targets/adapter.hpp"

namespace jostle {

/// Targets that are given each case as a PyTorch program. Eager mode, which runs the kernels that the program
/// was recorded on, is their unoptimised mode.
std::unique_ptr<Target> open_torch_compile(Adapter adapter);
/// Its answer is the reference's on the exported model.
std::unique_ptr<Target> open_torch_export(Adapter adapter);

}  // namespace jostle
