// The reasons why a graph has no reference answer.
#pragma once

#include "base/errors.hpp"

namespace jostle {

/// Base of the reasons, for callers to whom any of them means "not this graph".
class NoAnswer : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <class Tag>
using Reason = Error<Tag, NoAnswer>;

/// The graph breaks the ONNX specification.
using Invalid = Reason<struct InvalidTag>;
/// The graph needs an operator, type or opset that Jostle lacks.
using Unsupported = Reason<struct UnsupportedTag>;
/// The specification does not say what the graph computes.
using Unspecified = Reason<struct UnspecifiedTag>;
/// A tensor is past Jostle's limits.
using TooLarge = Reason<struct TooLargeTag>;

/// Throws Invalid unless the specification's `condition` holds.
inline void require(bool condition, std::string_view rule) {
  if (!condition) throw Invalid("{}", rule);
}

}  // namespace jostle
