#pragma once

#include "model/front/measures.hpp"
#include "model/search/method.hpp"

namespace jostle::model {

void count_attempt(Tally& tally, const Attempt& attempt, const Subject& subject);

}  // namespace jostle::model
