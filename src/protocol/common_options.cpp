#include "protocol/common_options.hpp"

#include <regex>

#include "base/errors.hpp"

namespace jostle {

std::vector<fs::path> KeptCases::paths() const {
  std::vector<fs::path> all;
  all.reserve(cases.size());
  for (const std::string& name : cases) all.push_back(fs::path(folder) / name);
  return all;
}

Json as_targets(const Given& given) {
  Names specs;
  for (const std::string& word : given.words) {
    if (const TargetName target(word); !contains(specs, target.spec)) specs.push_back(target.spec);
  }
  return specs.size() == 1 ? Json(specs.front()) : Json(specs);
}

Json as_device(const Given& given) {
  const std::string device = as_name(given);
  if (!std::regex_match(device, std::regex(R"(cpu|cuda(:\d{1,3})?)")))
    throw InputError("--device {}: expected cpu, cuda or cuda:N", given.words.back());
  return device;
}

Json as_program(const Given& given) {
  // One that is named by a path stays the same when the run is resumed from another folder.
  const std::string program = as_text(given);
  return mentions(program, "/") ? fs::absolute(program).string() : program;
}

Json as_settings(const Given& given) {
  SettingValues values;
  for (const std::string& pair : given.words) {
    const std::size_t equals = pair.find('=');
    if (equals == std::string::npos) throw InputError("--set {}: expected KEY=VALUE", pair);
    values[one_line(pair.substr(0, equals))] = one_line(pair.substr(equals + 1), 4096);
  }
  return values;
}

std::string power_of_target(const std::string& spec, const Circumstances& circumstances) {
  return TargetName(spec).is_users() ? names_program(spec, circumstances) : "";
}

}  // namespace jostle
