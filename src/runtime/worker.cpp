#include "runtime/worker.hpp"

#include "base/errors.hpp"

namespace jostle {
namespace {

constexpr Limits start_limits{.seconds = 120, .memory_mb = 16384};
constexpr int requests_between_leak_checks = 256;

}  // namespace

const Json& Worker::greeting() {
  if (child_) return greeting_;
  auto child = std::make_unique<Child>(command_);
  Reply reply = child->receive(start_limits);
  if (const auto* death = std::get_if<Death>(&reply)) {
    const std::vector<std::string> lines = split(death->output, "\n");
    throw InputError("{}", lines.empty() ? "it " + death->summary : one_line(lines.back()));
  }
  greeting_ = std::get<Message>(reply).header;
  child_ = std::move(child);
  return greeting_;
}

Reply Worker::ask(const Message& request, double patience) {
  // A slow leak must not be charged to whichever case happens to cross the cap.
  if (child_ && ++requests_ % requests_between_leak_checks == 0 &&
      child_->resident_mb() > limits_.memory_mb / 2)
    stop();
  greeting();
  child_->send(request);
  Reply reply = child_->receive({limits_.seconds * patience, limits_.memory_mb});
  if (const auto* death = std::get_if<Death>(&reply)) {
    last_output_ = death->output;
    stop();
  }
  return reply;
}

}  // namespace jostle
