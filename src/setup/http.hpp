#pragma once

#include <functional>

#include "base/files.hpp"
#include "base/text.hpp"

namespace jostle {

/// The variable that holds the key of a model's server.
inline constexpr const char* llm_key_variable = "JOSTLE_LLM_KEY";

struct HttpReply {
  /// 0 if no answer came, and then `body` says why.
  long status;
  std::string body;
};

/// A GET if `body` is null, else a POST. `key` is a bearer token, or empty. No redirect is followed, so it
/// goes only to `url`. Throws InputError, and sends nothing, if it would leave this machine in the clear.
HttpReply http_request(const std::string& url, const Json& body, const std::string& key, double seconds);

/// The size that the server announces, or 0. Throws SystemError if there is no such file.
std::int64_t download_size(const std::string& url);

/// Throws SystemError or Interrupted, and then leaves no file.
void download(const std::string& url, const fs::path& file);

}  // namespace jostle
