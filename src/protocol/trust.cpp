#include "protocol/trust.hpp"

#include <fmt/format.h>

#include "base/paths.hpp"
#include "protocol/common_options.hpp"
#include "protocol/job.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

/// The most that Jostle itself gives a program in the sandbox, and any other target.
struct Cap {
  std::string_view key;
  double in_sandbox;
  double elsewhere;
};
constexpr std::array caps{Cap{"timeout_seconds", 10, 300}, Cap{"memory_mb", 1024, 12288}};

bool is_own_setting(const std::string& key) {
  static const std::vector<Tunable> own = Job({}).ask(message::ListSettings()).settings;
  return std::ranges::find(own, lower_case(key), &Tunable::key) != own.end();
}

}  // namespace

std::string may_bring_programs(const std::string& /*value*/, const Circumstances& circumstances) {
  return circumstances.last(option::no_sandbox).empty() ? "" : "names programs that --no-sandbox would run";
}

std::string names_output(const std::string& path, const Circumstances& /*circumstances*/) {
  return power_of_writing({path});
}

std::string power_of_setting(const std::string& pair, const Circumstances& circumstances) {
  const std::size_t equals = std::min(pair.find('='), pair.size());
  const std::string key = one_line(pair.substr(0, equals));
  const std::string value = equals < pair.size() ? one_line(pair.substr(equals + 1), 4096) : "";
  if (const auto cap = std::ranges::find(caps, lower_case(key), &Cap::key); cap != caps.end()) {
    const double most = circumstances.uses_sandbox ? cap->in_sandbox : cap->elsewhere;
    return parse_number(value) > most ? fmt::format("lifts {} above {}", key, most) : "";
  }
  const auto named = circumstances.words.find(option::target.key);
  const Names targets = named != circumstances.words.end() ? named->second : Names();
  // Jostle's own tunables have no dot, and none of them names a file. But where a target is named, any other
  // key may be a text for its adapter, and even "1" is the name of a file.
  const bool names_no_file =
      !mentions(key, ".") &&
      (targets.empty() || (circumstances.is_replayed && is_number_or_flag(value)) || is_own_setting(key));
  if (names_no_file || is_harmless_setting(key, targets)) return "";
  return fmt::format("has {}, which may write or load files", key);
}

std::string power_of_writing(const std::vector<fs::path>& paths) {
  for (const fs::path& each : paths) {
    if (!stays_in(each, ".")) return "writes outside the current folder";
    if (const auto link = link_out_of(".", each))
      return fmt::format("could write outside the current folder, through the link {}", link->string());
    // Its hooks and its configuration name programs.
    if (contains(fs::weakly_canonical(fs::current_path() / each), ".git")) return "writes among git's files";
  }
  return "";
}

bool is_other_file(const fs::path& path, bool (*is_ours)(std::string_view)) {
  std::error_code error;
  return fs::is_regular_file(path, error) && !is_ours(read_file(path));
}

}  // namespace jostle
