#include "cli/verdicts.hpp"

#include "cli/commands.hpp"

namespace jostle {

void VerdictPrinter::check(Job& job, const std::string& name, const fs::path& path) {
  const std::string target = job.build().at("name");
  try {
    const Json reply = job.ask({{"action", "check"}, {"path", path_to_json(path)}}).header;
    print(name, reply.value("target", target), reply.at("verdict"), reply.at("detail"));
    if (reply.at("failed")) status_ = std::max(status_, ExitStatus::failure_seen);
  } catch (const InputError& error) {
    refuse(name, target, error.what());
  } catch (const JobDied& death) {
    refuse(name, target, fatal_file(path, death).what());
  }
}

void VerdictPrinter::refuse(const std::string& name, const std::string& target, const std::string& cause) {
  print(name, target, "invalid", json_ ? one_line(cause, 2000) : "");
  print_error(cause);
  status_ = ExitStatus::bad_input;
}

void VerdictPrinter::print(const std::string& name, const std::string& target, const std::string& verdict,
                           const std::string& detail) const {
  if (json_) {
    fmt::print("{{\"case\": {}, \"target\": {}, \"verdict\": {}, \"detail\": {}}}\n", to_text(name),
               to_text(target), to_text(verdict), to_text(detail));
  } else {
    fmt::print("{:<12}  {}{}{}\n", verdict, one_line(name, 4096), detail.empty() ? "" : ": ", detail);
  }
  std::fflush(stdout);
}

}  // namespace jostle
