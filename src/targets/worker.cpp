#include "targets/worker.hpp"

#include <sys/personality.h>
#include <sys/prctl.h>

namespace jostle {
namespace {

constexpr int requests_between_leak_checks = 256;

}  // namespace

Response response_of(Reply reply) {
  if (auto* death = std::get_if<Death>(&reply)) return std::move(*death);
  return wire::from_message<wire::Answer>(std::get<Message>(std::move(reply)));
}

void Worker::start() {
  spawn();
  // A compiler in Python may start others, such as a C++ compiler.
  if (greeting_.native) return;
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
  whole_greeting_ = await_start(*child);
  greeting_ = whole_greeting_.get<wire::Greeting>();
  if (greeting_.ending == wire::Ending::missing) throw NotInstalled("{}", greeting_.message);
  if (greeting_.ending != wire::Ending::done) throw InputError("{}", greeting_.message);
  for (const Message& request : warm_up_) {
    child->send(request);
    await_start(*child);
  }
  const bool is_warm = !warm_up_.empty() && (greeting_.native || greeting_.copies);
  child_ = std::move(child);
  if (is_warm && becomes_original()) child_ = std::make_unique<Child>(*original_, CopyOf());
}

bool Worker::becomes_original() {
  // Python can make a copy only as an orphan.
  if (greeting_.copies) prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::unique_ptr<Child> child = std::move(child_);
  child->send(wire::to_message(wire::Request{wire::Action::serve_copies}));
  const bool copies = await_start(*child).get<wire::Answer>().copies;
  (copies ? original_ : child_) = std::move(child);
  return copies;
}

void Worker::copy_as_it_is() {
  warm_up_ = {wire::to_message(wire::Request{wire::Action::warm_up})};
  if (child_ && !original_) becomes_original();
}

const wire::Greeting& Worker::greeting() {
  if (!child_) start();
  return greeting_;
}

const Json& Worker::whole_greeting() {
  greeting();
  return whole_greeting_;
}

void Worker::warm_up_with(const std::vector<wire::Request>& requests) {
  warm_up_.clear();
  std::ranges::transform(requests, std::back_inserter(warm_up_), wire::to_message<wire::Request>);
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
