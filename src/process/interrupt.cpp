#include "process/interrupt.hpp"

#include <csignal>

namespace jostle {
namespace {

volatile std::sig_atomic_t signalled = 0;
bool (*ask_host)() = nullptr;

}  // namespace

void catch_interrupts() {
  const auto note = [](int) { signalled = 1; };
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  // Under nohup, a hang-up stays ignored.
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
}

bool interrupted() { return signalled != 0 || (ask_host != nullptr && ask_host()); }

void delegate_interrupts(bool (*ask)()) { ask_host = ask; }

}  // namespace jostle
