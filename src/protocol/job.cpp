#include "protocol/job.hpp"

#include <csignal>

#include "base/layout.hpp"
#include "process/interrupt.hpp"

namespace jostle {

InputError fatal_file(const fs::path& path, const JobDied& death) {
  return InputError("{}: the model crashed the ONNX checker or the reference ({})", path.string(),
                    death.what());
}

Job::Job(Options options, OnNote on_note) : options_(std::move(options)), on_note_(std::move(on_note)) {
  // The lack of a cache must show now, and not as a failure of whatever first needs it.
  cache_folder();
  start();
}

void Job::start() {
  earlier_cpu_seconds_ += std::exchange(cpu_seconds_, 0);
  build_.reset();
  reading_.clear();
  // Jobs are the parallelism, and one thread keeps sums in one order.
  child_ = std::make_unique<Child>(Names{program_folder() / "jostle-job"},
                                   Names{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"});
  child_->send(pack(message::Open{options_}));
}

void Job::finish_start() {
  for (int starts = 1; !child_ || !build_; ++starts) {
    if (!child_) start();
    try {
      build_ = await().header;
      if (readiness_) make_ready(readiness_->support);
    } catch (const JobDied& death) {
      if (!death.was_killed || starts == 3) throw SystemError("a job could not start: {}", death.what());
    } catch (...) {
      // It would never answer again.
      child_.reset();
      throw;
    }
  }
}

const Build& Job::build() {
  finish_start();
  return *build_;  // NOLINT(bugprone-unchecked-optional-access): set by finish_start
}

const message::Readiness& Job::make_ready(const Json& support) {
  child_->send(pack(message::Prepare{support}));
  return readiness_.emplace(unpack<message::Readiness>(await()));
}

const message::Readiness& Job::prepare(const Json& support) {
  finish_start();
  return make_ready(support);
}

void Job::send(const Message& request) {
  finish_start();
  child_->send(request);
}

Message Job::await() {
  while (true) {
    throw_if_interrupted();
    if (std::optional<Message> reply = poll(50)) return std::move(*reply);
  }
}

std::optional<Message> Job::poll(int wait_ms) {
  std::optional<Reply> reply = child_->poll(job_limits, wait_ms);
  if (!reply) return std::nullopt;
  const fs::path reading = std::exchange(reading_, {});
  const auto end = [&](const std::string& how, bool was_killed) {
    child_.reset();
    if (!reading.empty()) throw fatal_file(reading, {how, was_killed});
    return JobDied(how, was_killed);
  };
  if (const auto* death = std::get_if<Death>(&*reply)) {
    const Names lines = split(death->output, "\n");
    throw end(death->summary + (lines.empty() ? "" : ": " + one_line(lines.back(), 200)),
              death->is_by(SIGKILL));
  }

  auto& sent = std::get<Message>(*reply);
  cpu_seconds_ = sent.header.at("cpu_seconds");
  if (holds<message::Note>(sent)) {
    on_note_(unpack<message::Note>(sent).text);
  } else if (holds<message::Reading>(sent)) {
    reading_ = unpack<message::Reading>(sent).path;
  } else if (holds<message::Refusal>(sent)) {
    const auto [cause, text] = unpack<message::Refusal>(sent);
    if (cause == message::Refusal::Cause::input) throw InputError("{}", text);
    if (cause == message::Refusal::Cause::system) throw SystemError("{}", text);
    throw end(text, false);
  } else {
    return std::move(sent);
  }
  return std::nullopt;
}

}  // namespace jostle
