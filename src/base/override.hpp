#pragma once

#include <type_traits>
#include <utility>

namespace jostle {

/// Gives a variable another value until the end of the scope, however that is left.
template <class T>
class Override {
 public:
  Override(T& variable, std::type_identity_t<T> value)
      : variable_(variable), before_(std::exchange(variable, value)) {}
  Override(const Override&) = delete;
  Override& operator=(const Override&) = delete;
  ~Override() { variable_ = before_; }

 private:
  T& variable_;
  T before_;
};

}  // namespace jostle
