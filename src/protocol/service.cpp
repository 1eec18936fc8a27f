#include "protocol/service.hpp"

#include "base/errors.hpp"
#include "process/child.hpp"

namespace jostle {

void Service::send(Message message) {
  message.header["cpu_seconds"] = family_cpu_seconds();
  main_.send(message);
}

bool Service::answer_next() {
  std::optional<Message> request = main_.receive();
  if (!request) return false;
  using Cause = message::Refusal::Cause;
  const auto refuse = [&](Cause cause, const std::exception& error) {
    send(pack(message::Refusal{cause, one_line(error.what())}));
  };
  try {
    const auto handler = handlers_.find(name_of(*request));
    if (handler == handlers_.end()) throw SystemError("a job was sent {} out of turn", name_of(*request));
    send(handler->second(std::move(*request)));
  } catch (const InputError& error) {
    refuse(Cause::input, error);
  } catch (const SystemError& error) {
    refuse(Cause::system, error);
  } catch (const std::exception& error) {
    refuse(Cause::unexpected, error);
  }
  return true;
}

}  // namespace jostle
