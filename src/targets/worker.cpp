#include "targets/worker.hpp"

#include <sys/personality.h>
#include <sys/prctl.h>

#include "base/errors.hpp"

namespace jostle {
namespace {

constexpr int requests_between_leak_checks = 256;

}  // namespace

void Worker::start() {
  spawn();
  // A compiler in Python may start others, such as a C++ compiler.
  if (greeting_.value("native", false)) return;
  child_->count_descendants();
  child_->cap_descendants();
}

void Worker::spawn() {
  if (original_) {
    try {
      child_ = std::make_unique<Child>(*original_, CopyOf());
      return;
    } catch (const SystemError&) {
      // Something has killed the original, so start another.
      original_.reset();
    }
  }
  // Addresses decide the order of hash tables, and so which code a case reaches.
  personality(personality(0xffffffff) | ADDR_NO_RANDOMIZE);
  auto child = std::make_unique<Child>(command_, variables_);
  greeting_ = await_start(*child);
  for (const Message& request : warm_up_) {
    child->send(request);
    await_start(*child);
  }
  // Python can make a copy only as an orphan.
  if (greeting_.value("copies", false)) prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (!warm_up_.empty() && (greeting_.value("native", false) || greeting_.value("copies", false))) {
    child->send({{{"serve_copies", true}}});
    if (await_start(*child).at("copies")) original_.swap(child);
  }
  child_ = child ? std::move(child) : std::make_unique<Child>(*original_, CopyOf());
}

const Json& Worker::greeting() {
  if (!child_) start();
  return greeting_;
}

void Worker::warm_up_with(std::vector<Message> requests) {
  warm_up_ = std::move(requests);
  child_.reset();
  original_.reset();
}

Reply Worker::ask(const Message& request, double patience, double more_mb) {
  // A slow leak must not be charged to whichever case happens to cross the cap.
  if (child_ && ++requests_ % requests_between_leak_checks == 0 &&
      child_->resident_mb() > limits_.memory_mb / 2)
    stop();
  greeting();
  child_->send(request);
  Reply reply = child_->receive({limits_.seconds * patience, limits_.memory_mb + more_mb});
  if (const auto* death = std::get_if<Death>(&reply)) {
    last_output_ = death->output;
    stop();
  }
  return reply;
}

}  // namespace jostle
