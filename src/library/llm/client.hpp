// Speaks to llama.cpp, Ollama or an OpenAI-compatible server. They differ in how they take a suffix, how many
// samples they give at once, and what they call everything.
#pragma once

#include "base/errors.hpp"
#include "library/settings.hpp"

namespace jostle::library {

/// The server gave nothing of use, even after retries. The message names the cause, and never holds the key.
using CodeModelError = Error<struct CodeModelTag>;

struct Prompt {
  std::string prefix;
  /// Set to fill in the middle.
  std::optional<std::string> suffix;
};

struct Completion {
  std::string text;
  bool hit_limit = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Completion, text, hit_limit)

/// What a server is and can do.
struct Server {
  /// llama.cpp, Ollama or OpenAI-compatible.
  std::string kind;
  std::string model;
  /// How it fills in the middle: native, template or none.
  std::string fim;
  int slots = 1;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Server, kind, model, fim, slots)

/// Replies are kept in a folder, by their request, and taken from there when it comes again. Thread-safe.
class CodeModel {
 public:
  /// Asks the server what it is. Throws InputError.
  explicit CodeModel(CodeModelSettings settings);

  const Server& server() const { return server_; }
  const CodeModelSettings& settings() const { return settings_; }
  /// Sample i has `seed` + i. Throws CodeModelError.
  std::vector<Completion> complete(const Prompt& prompt, const Sampling& sampling, std::uint32_t seed) const;

 private:
  Server identify() const;
  std::string settle_fim();
  std::vector<Completion> request(const Prompt& prompt, const Sampling& sampling, std::uint32_t seed) const;
  Json post(const std::string& path, const Json& body) const;

  CodeModelSettings settings_;
  std::string key_;
  Server server_;
};

}  // namespace jostle::library
