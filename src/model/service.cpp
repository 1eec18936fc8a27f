#include "model/service.hpp"

#include <fmt/ranges.h>

#include "model/findings/naturalness.hpp"
#include "model/findings/replay.hpp"
#include "model/fuzzer.hpp"
#include "model/setup/fed_criterion.hpp"
#include "model/setup/measure.hpp"
#include "model/setup/pixel_check.hpp"

namespace jostle::model {
namespace {

std::vector<fs::path> model_paths(const Json& options) {
  std::vector<fs::path> paths = options.value("against", std::vector<fs::path>());
  if (options.contains("model")) paths.insert(paths.begin(), options.at("model").get<fs::path>());
  return paths;
}

class ModelService {
 public:
  explicit ModelService(Channel& main) : main_(main) {}

  Message answer(const Message& message) {
    const Json& request = message.header;
    const std::string action = request.at("action");
    if (action == "open") return {{{"reply", open(request.at("options"))}}};
    if (action == "describe") return {{{"tunables", describe_model_tunables()}}};
    if (action == "support") {
      fuzzer_ = std::make_unique<ModelFuzzer>(*shop_, request.at("support"));
      return {{{"reply", fuzzer_->facts()}}};
    }
    if (action == "prepare") return {Json::object()};
    if (action == "measure") return {{{"reply", measure_coverage(*shop_)}}};
    if (action == "check-pixels") {
      check_pixels(path_from_json(request.at("path")), path_from_json(request.at("probes")));
      return {Json::object()};
    }
    if (action == "criteria") return {{{"names", criterion_names()}}};
    if (action == "criterion") {
      criterion_ = std::make_unique<FedCriterion>(*shop_, message);
      return criterion_->describe();
    }
    if (action == "feed") {
      if (!criterion_)
        throw SystemError("the criterion's state was lost when a call was cut short; make a new one");
      return criterion_->feed(message);
    }
    if (action == "naturalness")
      return {{{"reply",
                measure_naturalness(*shop_, path_from_json(request.at("path")), request.at("extractor"))}}};
    if (action == "read-models") {
      bool reads_text = false;
      for (const fs::path& path : model_paths(shop_->options))
        reads_text |= ModelFile(path).anatomy.reads_text;
      return {{{"reads_text", reads_text}}};
    }
    if (action == "check")
      return {replay_->run(path_from_json(request.at("path")), request.value("models", Json()))};
    if (!fuzzer_) throw SystemError("'{}' was requested before 'support'", action);
    return serve_fuzzer_request(*fuzzer_, message, main_);
  }

 private:
  Json open(const Json& options) {
    if (options.contains("runs-cases")) check_method(options);
    shop_ = std::make_unique<Workshop>(
        options, [this](const std::string& note) { send_reply(main_, {{{"note", note}}}); });
    replay_ = std::make_unique<Replay>(*shop_);
    std::vector<std::string> names;
    std::string fingerprint;
    for (const fs::path& path : model_paths(options)) {
      names.push_back(model_name(path));
      fingerprint += fingerprint_of(path);
    }
    // A mistake here must not show only when the run is over.
    if (options.contains("extractor") && options.contains("runs-cases"))
      check_extractor(options.at("extractor").get<std::string>(), options.at("model").get<std::string>());
    return {{"name", fmt::to_string(fmt::join(names, " against "))},
            {"version", ""},
            {"path", options.value("model", "")},
            {"fingerprint", fingerprint}};
  }

  Channel& main_;
  std::unique_ptr<Workshop> shop_;
  std::unique_ptr<Replay> replay_;
  std::unique_ptr<ModelFuzzer> fuzzer_;
  std::unique_ptr<FedCriterion> criterion_;
};

}  // namespace

Service make_service(Channel& main) {
  return std::bind_front(&ModelService::answer, std::make_shared<ModelService>(main));
}

}  // namespace jostle::model
