#pragma once

#include "base/override.hpp"
#include "targets/target.hpp"

namespace jostle {

/// Does the `work` with the target in its cheap way, if the case at hand may use that. Such work only
/// nominates: a finding rests on runs that are made outside it.
template <class Work>
auto screened(Target& target, const Work& work) {
  const Override screens(target.screens, target.may_screen);
  return work();
}

}  // namespace jostle
