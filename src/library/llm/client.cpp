#include "library/llm/client.hpp"

#include <fmt/ranges.h>

#include <thread>

#include "base/random.hpp"
#include "setup/http.hpp"

namespace jostle::library {
namespace {

constexpr const char* llama_cpp = "llama.cpp";
constexpr const char* ollama = "Ollama";
constexpr const char* server_file = "server.json";
constexpr double first_wait_seconds = 0.5;

/// The server says that its model cannot fill in the middle.
struct NoInfill : CodeModelError {
  using CodeModelError::CodeModelError;
};

Json parsed(const std::string& text) { return Json::parse(text, nullptr, /*allow_exceptions=*/false); }

std::string explanation_of(const HttpReply& reply, const std::string& key) {
  const Json body = parsed(reply.body);
  Json error = body.is_object() ? body.value("error", body) : Json();
  if (error.is_object()) error = error.value("message", Json());
  std::string text = error.is_string() ? error.get<std::string>() : reply.body;
  for (std::size_t at = 0; !key.empty() && (at = text.find(key, at)) != std::string::npos; at += 3)
    text.replace(at, key.size(), "***");
  text = one_line(text, 200);
  if (reply.status == 0) return text;
  if (reply.status == 401 || reply.status == 403)
    return fmt::format("it refuses the key (status {}); set {}", reply.status, llm_key_variable);
  if (mentions(reply.body, "exceed_context_size") || mentions(lower_case(text), "context length"))
    return "a prompt does not fit in the model's context; start the server with a larger one";
  return fmt::format("status {}: {}", reply.status, text);
}

std::string only_model(const Json& listed, const char* field, const CodeModelSettings& settings) {
  if (!settings.name.empty()) return settings.name;
  Words names;
  for (const Json& each : listed) names.push_back(each.at(field));
  if (names.size() == 1) return names.front();
  if (names.empty()) throw InputError("--llm {}: the server has no model", settings.url);
  throw InputError("--llm {}: name one of its models with --set llm_model=NAME: {}", settings.url,
                   one_line(fmt::format("{}", fmt::join(names, ", ")), 300));
}

}  // namespace

CodeModel::CodeModel(CodeModelSettings settings) : settings_(std::move(settings)) {
  if (const char* key = std::getenv(llm_key_variable)) key_ = one_line(key, 8192);
  try {
    server_ = settings_.url.empty()
                  ? Json::parse(read_file(fs::path(settings_.replay_folder) / server_file)).get<Server>()
                  : identify();
    if (server_.fim.empty()) server_.fim = settle_fim();
  } catch (const CodeModelError& error) {
    throw InputError("--llm {}: {}", settings_.url, error.what());
  } catch (const Json::exception&) {
    throw InputError("--llm {}{}: it describes its models in a form that Jostle does not know", settings_.url,
                     settings_.replay_folder);
  }
}

Server CodeModel::identify() const {
  const auto get = [&](const char* path) {
    HttpReply reply = http_request(settings_.url + path, {}, key_, std::min(settings_.seconds, 30.0));
    // It is still loading its model.
    for (int waited = 0; reply.status == 503 && waited < settings_.seconds; ++waited) {
      std::this_thread::sleep_for(std::chrono::seconds(1));
      reply = http_request(settings_.url + path, {}, key_, 30);
    }
    if (reply.status == 0 || reply.status == 401) throw CodeModelError("{}", explanation_of(reply, key_));
    const Json body = parsed(reply.body);
    return reply.status == 200 && body.is_object() ? body : Json::object();
  };
  if (const Json properties = get("/props"); properties.contains("total_slots")) {
    const std::string file = fs::path(properties.value("model_path", "")).filename();
    return {llama_cpp, settings_.name.empty() ? file : settings_.name, "",
            std::clamp(properties["total_slots"].get<int>(), 1, 64)};
  }
  if (const Json tags = get("/api/tags"); tags.contains("models"))
    return {ollama, only_model(tags["models"], "name", settings_), "", 4};
  const Json models = get("/v1/models");
  if (!models.contains("data") && settings_.name.empty())
    throw CodeModelError("it answers, but not as llama.cpp, Ollama or an OpenAI-compatible server does");
  return {"OpenAI-compatible", only_model(models.value("data", Json()), "id", settings_), "", 8};
}

std::string CodeModel::settle_fim() {
  if (settings_.fim != "auto") return settings_.fim;
  // Such servers refuse a suffix or silently ignore it, so only the model's name can tell.
  if (server_.kind != llama_cpp && server_.kind != ollama) {
    const std::string name = lower_case(server_.model);
    return mentions(name, "qwen") && mentions(name, "coder") ? "template" : "none";
  }
  try {
    server_.fim = "native";
    request({"x = ", "\n"}, {1, 1, 0, 1}, 0);
    return "native";
  } catch (const NoInfill&) {
    return "none";
  }
}

Json CodeModel::post(const std::string& path, const Json& body) const {
  for (int attempt = 0;; ++attempt) {
    const HttpReply reply = http_request(settings_.url + path, body, key_, settings_.seconds);
    if (Json answer = parsed(reply.body); reply.status == 200 && answer.is_structured()) return answer;
    const std::string cause = reply.status == 200 ? "its reply is not JSON" : explanation_of(reply, key_);
    if (reply.status == 501 || mentions(cause, "does not support insert")) throw NoInfill("{}", cause);
    const bool may_pass =
        reply.status < 300 || reply.status == 408 || reply.status == 429 || reply.status >= 500;
    if (!may_pass || attempt == settings_.retries) throw CodeModelError("{}", cause);
    std::this_thread::sleep_for(std::chrono::duration<double>(first_wait_seconds * (1 << attempt)));
  }
}

std::vector<Completion> CodeModel::request(const Prompt& prompt, const Sampling& sampling,
                                           std::uint32_t seed) const try {
  const bool is_native = prompt.suffix && server_.fim == "native";
  std::string text = prompt.prefix;
  if (prompt.suffix && !is_native)
    text = spelled(settings_.fim_template, {{"prefix", prompt.prefix}, {"suffix", *prompt.suffix}});
  Json body{{"temperature", sampling.temperature}, {"top_p", sampling.top_p}, {"seed", seed}};
  // The defaults of these two would narrow the sampling.
  if (server_.kind == llama_cpp || server_.kind == ollama) body.update({{"top_k", 0}, {"min_p", 0}});

  std::vector<Completion> completions;
  if (server_.kind == llama_cpp) {
    body.update({{"n_predict", sampling.tokens},
                 {"n_cmpl", std::min(sampling.samples, server_.slots)},
                 {"model", server_.model}});
    body.update(is_native ? Json{{"input_prefix", text}, {"input_suffix", *prompt.suffix}}
                          : Json{{"prompt", text}});
    const Json reply = post(is_native ? "/infill" : "/completion", body);
    for (const Json& each : reply.is_array() ? reply : Json::array({reply}))
      completions.push_back({each.at("content"), each.at("stop_type") == "limit"});
  } else if (server_.kind == ollama) {
    body["num_predict"] = sampling.tokens;
    body = {{"model", server_.model},
            {"prompt", text},
            {"stream", false},
            {"raw", !is_native},
            {"options", body}};
    // An empty suffix would select the chat template.
    if (is_native) body["suffix"] = prompt.suffix->empty() ? "\n" : *prompt.suffix;
    const Json reply = post("/api/generate", body);
    completions.push_back({reply.at("response"), reply.value("done_reason", "") == "length"});
  } else {
    body.update({{"model", server_.model},
                 {"prompt", text},
                 {"max_tokens", sampling.tokens},
                 {"n", sampling.samples}});
    if (is_native) body["suffix"] = *prompt.suffix;
    for (const Json reply = post("/v1/completions", body); const Json& each : reply.at("choices"))
      completions.push_back({each.at("text"), each.value("finish_reason", Json()) == "length"});
  }
  if (completions.empty()) throw CodeModelError("its reply holds no completion");
  return completions;
} catch (const Json::exception&) {
  throw CodeModelError("its reply lacks the fields of a completion");
}

std::vector<Completion> CodeModel::complete(const Prompt& prompt, const Sampling& sampling,
                                            std::uint32_t seed) const {
  const Json question{prompt.prefix,
                      prompt.suffix.value_or("-"),
                      sampling.samples,
                      sampling.tokens,
                      sampling.temperature,
                      sampling.top_p,
                      seed};
  const std::string name = fmt::format("{:016x}.json", stable_hash(to_text(question)));
  std::vector<Completion> completions;
  for (const fs::path folder : {settings_.reply_folder, settings_.replay_folder}) {
    try {
      if (completions.empty() && !folder.empty())
        completions = Json::parse(read_file(folder / name)).at("completions");
    } catch (const std::exception&) {
      // It was never stored, or is damaged.
    }
  }
  if (completions.empty() && settings_.url.empty())
    throw CodeModelError("the earlier run has no reply to this request");
  while (!settings_.url.empty() && std::ssize(completions) < sampling.samples) {
    Sampling rest = sampling;
    rest.samples -= static_cast<int>(completions.size());
    std::ranges::move(request(prompt, rest, seed + completions.size()), std::back_inserter(completions));
  }
  completions.resize(sampling.samples);
  const fs::path folder = settings_.reply_folder;
  if (folder.empty() || fs::exists(folder / name)) return completions;
  create_output_folder(folder);
  if (!fs::exists(folder / server_file)) write_file(folder / server_file, to_text(server_));
  write_file(folder / name, to_text({{"request", question}, {"completions", completions}}));
  return completions;
}

}  // namespace jostle::library
