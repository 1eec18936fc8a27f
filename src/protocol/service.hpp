#pragma once

#include <functional>

#include "protocol/requests.hpp"

namespace jostle {

/// Gets what the user should know, one line at a time.
using OnNote = std::function<void(const std::string&)>;

/// A job's end of its conversation with the main process.
class Service {
 public:
  explicit Service(Channel& main) : main_(main) {}

  /// From now on, `answer` is given each such request, and returns its `Reply`.
  template <class Request>
  void on(std::function<typename Request::Reply(Request)> answer) {
    handlers_[std::string(Request::message_name)] = [own = std::move(answer)](Message request) {
      return pack(own(unpack<Request>(std::move(request))));
    };
  }

  /// Answers the next request. An exception becomes the reply. False once the main process has gone.
  bool answer_next();

  /// For what comes before a reply.
  void send(Message message);
  std::optional<Message> receive() { return main_.receive(); }
  const OnNote say = [this](const std::string& text) { send(pack(message::Note{text})); };

 private:
  Channel& main_;
  std::map<std::string, std::function<Message(Message)>> handlers_;
};

/// What a fuzzer keeps in a job. Making it starts the target, and adds the fuzzer's own requests to the
/// service.
class Backend {
 public:
  virtual ~Backend() = default;
  virtual Build build() = 0;
  /// Must also call `serve_fuzzer`.
  virtual message::Readiness prepare(const Json& support) = 0;
  virtual std::vector<CaseVerdict> replay(const message::Replay& request) = 0;
  virtual std::vector<Tunable> settings() const = 0;
};

}  // namespace jostle
