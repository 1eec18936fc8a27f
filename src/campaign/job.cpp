#include "campaign/job.hpp"

#include <fmt/ranges.h>
#include "base/layout.hpp"
#include "campaign/case_paths.hpp"
#include "process/interrupt.hpp"

namespace jostle {

std::string identity_of(const Json& build) {
  std::vector<std::string> all;
  for (const Json& each : build.value("targets", Json::array({build}))) {
    const std::string path = each.value("path", "");
    const std::string version = each.value("version", "");
    // Only the fingerprints of a shared library and of a model depend on nothing but their contents.
    const bool is_hashed = mentions(fs::path(path).filename().string(), ".so") ||
                           (version.empty() && lower_case(path).ends_with(".onnx"));
    const auto text_of = [&](const char* key) {
      return each.contains(key) && each[key].is_string() ? each[key].get<std::string>() : "";
    };
    std::string mark = text_of("contents");
    if (mark.empty()) mark = text_of(is_hashed ? "fingerprint" : "revision");
    all.push_back(one_line(
        fmt::format("{} {} {}", each.value("name", ""), version, mark.empty() ? "" : "(" + mark + ")")));
  }
  return fmt::to_string(fmt::join(all, " and "));
}

Job::Job(Json options) : options_(std::move(options)) {
  // The lack of a cache must show now, and not as a failure of whatever first needs it.
  cache_folder();
  start();
}

void Job::start() {
  earlier_cpu_seconds_ += std::exchange(cpu_seconds_, 0);
  build_.reset();
  // Jobs are the parallelism, and one thread keeps sums in one order.
  child_ = std::make_unique<Child>(std::vector<std::string>{program_folder() / "jostle-job"},
                                   std::vector<std::string>{"OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1"});
  child_->send({{{"action", "open"}, {"options", options_}}});
}

void Job::finish_start() {
  for (int starts = 1; !child_ || !build_; ++starts) {
    if (!child_) start();
    try {
      build_ = await().header.at("reply");
      if (!support_.is_null()) make_ready(support_);
    } catch (const JobDied& death) {
      if (!was_killed(death) || starts == 3) throw SystemError("a job could not start: {}", death.what());
    } catch (...) {
      // It would never answer again.
      child_.reset();
      throw;
    }
  }
}

const Json& Job::build() {
  finish_start();
  return *build_;  // NOLINT(bugprone-unchecked-optional-access): set by finish_start
}

Json Job::make_ready(const Json& support) {
  const auto exchange = [&](const Json& request) {
    child_->send({request});
    return await().header;
  };
  Json table = exchange({{"action", "support"}, {"support", support}}).at("reply");

  for (const std::string& given : options_.value("corpus", std::vector<std::string>())) {
    const std::vector<fs::path> paths = find_cases(given);
    std::int64_t usable = 0;
    for (const fs::path& path : paths) {
      try {
        usable += exchange({{"action", "add-model"}, {"path", path_to_json(path)}}).at("nodes") > 0 ? 1 : 0;
      } catch (const JobDied& death) {
        throw fatal_file(path, death);
      }
    }
    if (usable == 0) throw InputError("{}: no model there has a node that Jostle can run", given);
    on_note(fmt::format("Drawing on {} of {} in {}", usable, counted(std::ssize(paths), "model"), given));
  }
  readiness_ = exchange({{"action", "prepare"}});
  return table;
}

Json Job::prepare(const Json& support) {
  finish_start();
  return support_ = make_ready(support);
}

Message Job::ask(const Json& request) {
  send({request});
  return await();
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
  if (const auto* death = std::get_if<Death>(&*reply)) {
    const std::vector<std::string> lines = split(death->output, "\n");
    const std::string cause = death->summary + (lines.empty() ? "" : ": " + one_line(lines.back(), 200));
    child_.reset();
    throw JobDied("{}", cause);
  }
  auto& message = std::get<Message>(*reply);
  cpu_seconds_ = message.header.at("cpu_seconds");
  if (message.header.contains("note")) {
    on_note(message.header.at("note"));
    return std::nullopt;
  }
  if (!message.header.contains("error")) return std::move(message);
  const std::string error = message.header.at("error");
  if (message.header.at("kind") == "input") throw InputError("{}", error);
  if (message.header.at("kind") == "system") throw SystemError("{}", error);
  child_.reset();
  throw JobDied("{}", error);
}

InputError fatal_file(const fs::path& path, const JobDied& death) {
  return InputError("{}: the model crashed the ONNX checker or the reference ({})", path.string(),
                    death.what());
}

void send_reply(Channel& main, Message reply) {
  reply.header["cpu_seconds"] = family_cpu_seconds();
  main.send(reply);
}

void serve_requests(Channel& main, const Service& answer) {
  while (const std::optional<Message> request = main.receive()) {
    const auto failure = [](const char* kind, const std::exception& error) {
      return Message{{{"error", one_line(error.what())}, {"kind", kind}}};
    };
    try {
      send_reply(main, answer(*request));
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

void attach_files(Message& message, const Files& files, const std::string& folder) {
  for (const auto& [name, contents] : files) {
    message.header["folders"][folder][name] = message.blobs.size();
    message.blobs.push_back(contents);
  }
}

Files attached_files(const Message& message, const std::string& folder) {
  Files files;
  const auto folders = message.header.find("folders");
  if (folders == message.header.end() || !folders->contains(folder)) return files;
  for (const auto& [name, blob] : folders->at(folder).items()) files[name] = message.blobs.at(blob);
  return files;
}

}  // namespace jostle
