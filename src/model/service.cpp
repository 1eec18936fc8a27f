#include "model/service.hpp"

#include "model/findings/naturalness.hpp"
#include "model/findings/replay.hpp"
#include "model/fuzzer.hpp"
#include "model/score/grading.hpp"
#include "model/setup/services.hpp"

namespace jostle::model {
namespace {

Names model_paths(const Options& options) {
  Names paths = options[option::against];
  if (options.has(option::model)) paths.insert(paths.begin(), options[option::model]);
  return paths;
}

class ModelBackend final : public Backend {
 public:
  ModelBackend(Service& service, const Options& options)
      : service_(service), context_(options, service.say), replay_(context_) {
    service.on<message::ReadModels>([this](message::ReadModels /*request*/) {
      message::ModelsRead read;
      for (const std::string& path : model_paths(context_.options))
        read.reads_text |= open_model_file(path, {}).anatomy.reads_text;
      return read;
    });
    service.on<message::CheckPixels>([](const message::CheckPixels& request) {
      check_pixels(request.model, request.probes);
      return message::Done();
    });
    service.on<message::MeasureCoverage>(
        [this](message::MeasureCoverage /*request*/) { return measure_coverage(context_); });
    service.on<message::MeasureNaturalness>([this](const message::MeasureNaturalness& request) {
      return message::Naturalness{measure_naturalness(context_, request.run, request.extractor)};
    });
    serve_criterion(service, context_);
    serve_score(service, context_);
  }

  Build build() override {
    const Options& options = context_.options;
    Build build{.path = options[option::model]};
    for (const std::string& path : model_paths(options)) {
      build.name += (build.name.empty() ? "" : " against ") + model_name(path);
      build.fingerprint += fingerprint_of_model(path);
    }
    // A mistake here must not show only when the run is over.
    if (options.has(option::extractor) && options[option::runs_cases])
      check_extractor(options[option::extractor], options[option::model]);
    return build;
  }

  message::Readiness prepare(const Json& support) override {
    fuzzer_ = std::make_unique<ModelFuzzer>(context_, support);
    serve_fuzzer(service_, *fuzzer_);
    return {.support = fuzzer_->facts(), .shard_size = fuzzer_->shard_size()};
  }

  std::vector<CaseVerdict> replay(const message::Replay& request) override { return {replay_.run(request)}; }

  std::vector<Tunable> settings() const override {
    std::vector<Tunable> all = declared_settings;
    std::ranges::sort(all, {}, [](const Tunable& each) { return std::tie(each.key, each.help); });
    return all;
  }

 private:
  Service& service_;
  Context context_;
  Replay replay_;
  std::unique_ptr<ModelFuzzer> fuzzer_;
};

}  // namespace

std::unique_ptr<Backend> open_model(Service& service, const Options& options) {
  if (options[option::runs_cases]) check_method(options);
  return std::make_unique<ModelBackend>(service, options);
}

}  // namespace jostle::model
