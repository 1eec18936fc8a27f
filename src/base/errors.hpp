// Jostle's own failures. A target that crashes, hangs or disagrees is a result, never one of these.
#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <stdexcept>

namespace jostle {

enum class ExitStatus : std::uint8_t {
  done = 0,
  failure_seen = 1,
  bad_input = 2,
  broken = 3,
  /// In place of `done`, when too little was judged for that to mean anything.
  nothing_judged = 4,
  interrupted = 130
};

/// An exception whose message is formatted. `Tag` only tells the kinds apart.
template <class Tag, class Base = std::runtime_error>
class Error : public Base {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : Base(fmt::format(format, std::forward<Args>(args)...)) {}
};

/// Bad usage or a bad file. The message is one line that names the cause.
using InputError = Error<struct InputTag>;

/// Jostle or its environment failed: a full disk, a missing program, a broken invariant.
using SystemError = Error<struct SystemTag>;

}  // namespace jostle
