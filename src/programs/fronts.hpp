#pragma once

#include "compiler/front/front.hpp"
#include "library/front/front.hpp"
#include "model/front/front.hpp"

namespace jostle {

/// A new fuzzer is added here, and in job_main.cpp.
inline void register_fronts() {
  for (const Front* front : {&compiler_front(), &library_front(), &model_front()}) register_front(*front);
}

}  // namespace jostle
