#include "process/interrupt.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>

#include "base/errors.hpp"

namespace jostle {
namespace {

volatile std::sig_atomic_t signalled = 0;
volatile std::sig_atomic_t stops_at_once = 0;
std::atomic<const char*> file_to_remove = nullptr;
bool (*ask_host)() = nullptr;

void stop_if_due() {
  if (signalled == 0 || stops_at_once == 0) return;
  if (const char* file = file_to_remove) unlink(file);
  std::_Exit(static_cast<int>(ExitStatus::interrupted));
}

}  // namespace

void catch_interrupts() {
  const auto note = [](int) {
    signalled = 1;
    stop_if_due();
  };
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  // Under nohup, a hang-up stays ignored.
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

bool interrupted() { return signalled != 0 || (ask_host != nullptr && ask_host()); }

void delegate_interrupts(bool (*ask)()) { ask_host = ask; }

void stop_at_once() {
  stops_at_once = 1;
  stop_if_due();
}

void remove_at_stop(const char* file) { file_to_remove = file; }

Uninterrupted::Uninterrupted() : stopped_at_once_(stops_at_once != 0) { stops_at_once = 0; }

Uninterrupted::~Uninterrupted() {
  if (stopped_at_once_) stop_at_once();
}

}  // namespace jostle
