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

/// For a command that has nothing to save: from now on those signals end the process with status 130.
void stop_at_once();
/// Names the one file that such an end removes, or with null none.
void remove_at_stop(const char* file);

/// Holds that back while it lives, so that no file is left half written.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;
  ~Uninterrupted();

 private:
  bool stopped_at_once_;
};

inline void throw_if_interrupted() {
  if (interrupted()) throw Interrupted();
}

}  // namespace jostle
