#include "campaign/job.hpp"

#include "process/interrupt.hpp"

namespace jostle {

Job::Job(Json options) : options_(std::move(options)) { start(); }

void Job::start() {
  earlier_cpu_seconds_ += std::exchange(cpu_seconds_, 0);
  build_.reset();
  // Jobs are the parallelism, and one thread keeps sums in one order.
  child_ = std::make_unique<Child>(std::vector<std::string>{program_folder() / "jostle-job"},
                                   std::vector<std::string>{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"});
  child_->send({{{"action", "open"}, {"options", options_}}});
}

void Job::finish_start() {
  if (!child_) start();
  if (build_) return;
  try {
    build_ = await().header.at("reply");
    if (support_.is_null()) return;
    child_->send({{{"action", "prepare"}, {"support", support_}}});
    await();
  } catch (const JobDied& error) {
    throw SystemError("a job could not start: {}", error.what());
  }
}

const Json& Job::build() {
  finish_start();
  return *build_;  // NOLINT(bugprone-unchecked-optional-access): set by finish_start
}

Json Job::prepare(const Json& support) {
  return support_ = ask({{"action", "prepare"}, {"support", support}}).header.at("reply");
}

Message Job::ask(const Json& request) {
  send(request);
  return await();
}

void Job::send(const Json& request) {
  finish_start();
  child_->send({request});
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
  if (const auto* death = std::get_if<Death>(&*reply)) {
    const std::vector<std::string> lines = split(death->output, "\n");
    const std::string cause = death->summary + (lines.empty() ? "" : ": " + one_line(lines.back(), 200));
    child_.reset();
    throw JobDied("{}", cause);
  }
  auto& message = std::get<Message>(*reply);
  cpu_seconds_ = message.header.at("cpu_seconds");
  if (!message.header.contains("error")) return std::move(message);
  const std::string error = message.header.at("error");
  if (message.header.at("kind") == "input") throw InputError("{}", error);
  if (message.header.at("kind") == "system") throw SystemError("{}", error);
  child_.reset();
  throw JobDied("{}", error);
}

void send_reply(Channel& main, Message reply) {
  reply.header["cpu_seconds"] = family_cpu_seconds();
  main.send(reply);
}

void serve_requests(Channel& main, const std::function<Message(const Json&)>& answer) {
  while (const std::optional<Message> request = main.receive()) {
    const auto failure = [](const char* kind, const std::exception& error) {
      return Message{{{"error", one_line(error.what())}, {"kind", kind}}};
    };
    try {
      send_reply(main, answer(request->header));
    } catch (const InputError& error) {
      send_reply(main, failure("input", error));
    } catch (const SystemError& error) {
      send_reply(main, failure("system", error));
    } catch (const std::exception& error) {
      send_reply(main, failure("unexpected", error));
    }
  }
}

Json path_to_json(const fs::path& path) {
  return std::vector<char>(path.native().begin(), path.native().end());
}

fs::path path_from_json(const Json& bytes) {
  const auto letters = bytes.get<std::vector<char>>();
  return {letters.begin(), letters.end()};
}

void attach_files(Message& message, const Files& files) {
  for (const auto& [name, contents] : files) {
    message.header["files"].push_back(name);
    message.blobs.push_back(contents);
  }
}

Files attached_files(const Message& message) {
  Files files;
  for (std::size_t i = 0; i < message.blobs.size(); ++i)
    files[message.header.at("files").at(i)] = message.blobs[i];
  return files;
}

}  // namespace jostle
