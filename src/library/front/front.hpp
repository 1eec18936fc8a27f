#pragma once

#include "campaign/front.hpp"

namespace jostle {

const Front& library_front();

}  // namespace jostle
