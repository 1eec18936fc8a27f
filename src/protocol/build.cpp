#include "protocol/build.hpp"

#include <fmt/ranges.h>

namespace jostle {

std::string Build::identity() const {
  std::vector<std::string> all;
  for (const Build& build : each()) {
    // Only the fingerprints of a shared library and of a model depend on nothing but their contents.
    const bool is_hashed = mentions(fs::path(build.path).filename().string(), ".so") ||
                           (build.version.empty() && lower_case(build.path).ends_with(".onnx"));
    std::string mark = build.contents;
    if (mark.empty()) mark = is_hashed ? build.fingerprint : build.revision;
    all.push_back(one_line(build.title() + (mark.empty() ? "" : " (" + mark + ")")));
  }
  return fmt::format("{}{}", fmt::join(all, " and "),
                     baselines.empty() ? "" : " against " + baselines.front().identity());
}

void to_json(Json& json, const Build& build) {
  json = {{"name", build.name},
          {"version", build.version},
          {"path", build.path},
          {"fingerprint", build.fingerprint},
          {"contents", build.contents}};
  if (!build.revision.empty()) json["revision"] = build.revision;
  if (!build.targets.empty()) json["targets"] = build.targets;
  if (!build.label.empty()) json["label"] = build.label;
  if (!build.baselines.empty()) json["baselines"] = build.baselines;
}

void from_json(const Json& json, Build& build) {
  const auto text = [&](const char* key) {
    return json.value(key, Json()).is_string() ? json.at(key).get<std::string>() : "";
  };
  build = {text("name"),
           text("version"),
           text("path"),
           text("fingerprint"),
           text("contents"),
           text("revision"),
           json.value("targets", std::vector<Build>()),
           text("label"),
           json.value("baselines", std::vector<Build>())};
}

}  // namespace jostle
