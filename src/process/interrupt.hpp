// Ctrl-C, and the signals that a scheduler or a closed terminal sends, ask the main process to stop in order.
#pragma once

#include <exception>

namespace jostle {

struct Interrupted : std::exception {};

/// From now on those signals only make `interrupted` true.
void catch_interrupts();
bool interrupted();
/// For a host that handles the signals itself: has `interrupted` ask it.
void delegate_interrupts(bool (*ask)());

inline void throw_if_interrupted() {
  if (interrupted()) throw Interrupted();
}

}  // namespace jostle
