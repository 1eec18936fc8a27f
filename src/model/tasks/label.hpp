#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace jostle::model {

/// An answer, or the right one: a class, the classes that are present in ascending order, or some values.
using Label = std::vector<double>;

/// It agrees with nothing.
inline const Label no_answer{NAN};

inline bool is_answer(const Label& label) { return label.empty() || !std::isnan(label.front()); }

/// For what works only on classifiers. -1 for `no_answer`.
inline std::int64_t class_of(const Label& label) {
  return is_answer(label) ? static_cast<std::int64_t>(label.at(0)) : -1;
}

}  // namespace jostle::model
