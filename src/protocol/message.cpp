#include "protocol/message.hpp"

#include "base/errors.hpp"

namespace jostle {

void to_json(Json& json, const RawPath& path) {
  json = std::vector<char>(path.native().begin(), path.native().end());
}

void from_json(const Json& json, RawPath& path) {
  const auto bytes = json.get<std::vector<char>>();
  path.assign(bytes.begin(), bytes.end());
}

// The header's "folders" has the number of files in each. A file is two blobs: its name and its contents.
void attach(Message& message, Files& files) {
  message.header["folders"].push_back(files.size());
  for (auto& [name, contents] : files) {
    message.blobs.push_back(name);
    message.blobs.push_back(std::move(contents));
  }
}

Files detach(Message& message) {
  Json& counts = message.header["folders"];
  if (counts.empty()) return {};
  const std::size_t count = counts.back();
  counts.erase(counts.size() - 1);
  std::vector<std::string>& blobs = message.blobs;
  if (count > blobs.size() / 2) throw SystemError("a message lacks some of its files");
  Files files;
  for (std::size_t i = 0; i < count; ++i, blobs.resize(blobs.size() - 2))
    files[blobs[blobs.size() - 2]] = std::move(blobs.back());
  return files;
}

std::string name_of(const Message& message) { return message.header.value("message", ""); }

}  // namespace jostle
