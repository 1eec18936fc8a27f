#include "compiler/service.hpp"

#include "campaign/job.hpp"
#include "compiler/feedback/meter.hpp"
#include "compiler/findings/listing.hpp"
#include "compiler/fuzzer.hpp"
#include "compiler/generate/probe.hpp"
#include "graph/case_file.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

Json describe(const Judgement& judgement) {
  std::string detail = one_line(judgement.detail);
  if (!judgement.frames.empty()) detail += " in " + judgement.frames.front();
  if (judgement.needs_optimizer) detail += " (only with optimisation on)";
  return {{"verdict", format_as(judgement.verdict)}, {"detail", detail}, {"failed", judgement.failed()}};
}

class CompilerService {
 public:
  explicit CompilerService(Channel& main) : main_(main) {}

  Message answer(const Message& message) {
    const Json& request = message.header;
    const std::string action = request.at("action");
    if (action == "open") return {{{"reply", open(request.at("options"))}}};
    if (action == "support") {
      support_ =
          request.at("support").is_null() ? learn_support(target()) : request.at("support").get<Support>();
      return {{{"reply", support_}}};
    }
    if (action == "add-model")
      return {{{"nodes", models_.add(path_from_json(request.at("path")), support_.max_opset)}}};
    if (action == "prepare") return prepare();
    if (action == "meter") {
      meter();
      return {Json::object()};
    }
    if (action == "cover") return {meter().cover(path_from_json(request.at("path")))};
    if (action == "coverage") return {{{"reply", meter().summarize(request.at("blocks"))}}};
    if (action == "describe") return {describe_build()};
    if (action == "self-test") return {describe(self_test())};
    if (action == "check") return {check(path_from_json(request.at("path")))};
    if (action == "reduce") return reduce_case(path_from_json(request.at("path")));
    if (!fuzzer_) throw SystemError("'{}' was requested before 'prepare'", action);
    return serve_fuzzer_request(*fuzzer_, message, main_);
  }

 private:
  Json open(const Json& options) {
    options_ = options;
    settings_ = read_settings(options);
    if (settings_.target == recorded_target) return {{"name", recorded_target}};
    target_ = open_onnxruntime(settings_.runtime);
    return target_->build();
  }

  Target& target() {
    if (!target_)
      throw InputError("the target `recorded` runs nothing, so it serves only `check` and `replay`");
    return *target_;
  }

  void say(const std::string& note) { send_reply(main_, {{{"note", note}}}); }

  Message prepare() {
    const BlockMap* blocks = nullptr;
    try {
      if (settings_.coverage && options_.value("runs-cases", false)) blocks = &target().watch_blocks();
      if (blocks != nullptr && !blocks->has_names)
        say("This build has no symbols, so its coverage is not split into optimiser and kernels.");
    } catch (const Unsupported& error) {
      say(fmt::format("Fuzzing without code coverage: {}.", error.what()));
    }
    // What the probe left behind in the worker must not make one run differ from the next.
    target().restart();
    const Json origin{{"seed", settings_.seed},
                      {"strategy", settings_.strategy},
                      {"set", options_.value("set", Json::object())}};
    fuzzer_ = std::make_unique<CompilerFuzzer>(settings_, support_, models_, target(), blocks, origin);
    return {Json::object()};
  }

  Meter& meter() {
    if (!meter_) meter_ = std::make_unique<Meter>(target(), settings_.runtime.profile_folder);
    return *meter_;
  }

  static Json describe_build() {
    Json operators = Json::object();
    for (const Operator& op : all_operators()) operators[op.name] = static_cast<bool>(op.draw);
    return {{"operators", operators}, {"tunables", describe_tunables()}, {"max_opset", max_opset()}};
  }

  /// Shows that the reference, the worker and the oracle work together.
  Judgement self_test() {
    const Tensor x = make_tensor(Type::float32, at::arange(6));
    return Trial({min_opset, {{"Add", {"x", "x"}, {"y"}}}, {"x"}, {"y"}, {{"x", x}}}).examine(target());
  }

  /// The judgement on a user's case, with the trial unless the reference has no answer.
  std::pair<Judgement, std::optional<Trial>> judge(const fs::path& path) {
    bool made_up_inputs = false;
    try {
      StoredCase stored = read_case(path);
      made_up_inputs = stored.made_up_inputs;
      Trial trial(stored.graph, std::move(stored.model));
      if (target_) require_agreement(stored.inferred, trial.oracle.values());
      Judgement judgement =
          target_ ? trial.examine(*target_) : trial.oracle.judge({.outputs = read_recorded_outputs(stored)});
      if (made_up_inputs && judgement.verdict == Verdict::pass) judgement.detail = "on generated inputs";
      return {judgement, std::move(trial)};
    } catch (const TooLarge& error) {
      throw InputError("{}: {}", path.string(), error.what());
    } catch (const Invalid& error) {
      if (!made_up_inputs) return {{Verdict::invalid, error.what()}, std::nullopt};
      return {
          {Verdict::inconclusive, fmt::format("generated inputs do not suit this model: {}", error.what())},
          std::nullopt};
    } catch (const Unsupported& error) {
      return {{Verdict::unsupported, error.what()}, std::nullopt};
    } catch (const Unspecified& error) {
      return {{Verdict::inconclusive, error.what()}, std::nullopt};
    }
  }

  Json check(const fs::path& path) {
    const Judgement judgement = judge(path).first;
    // What a failure left behind in the worker must not be held against the next case.
    if (target_ && judgement.failed()) target_->restart();
    return describe(judgement);
  }

  Message reduce_case(const fs::path& path) {
    Target& tested = target();
    auto [judgement, trial] = judge(path);
    if (!trial || !judgement.failed()) {
      throw InputError("{}: nothing to reduce: the verdict is {}{}{}", path.string(), judgement.verdict,
                       judgement.detail.empty() ? "" : ": ", judgement.detail);
    }
    const int nodes_before = trial->graph.size();
    const Failure reduced =
        reduce_and_blame({std::move(*trial), judgement}, tested, settings_.reduce_attempts);
    const Trial& result = reduced.trial;
    Message reply{describe(reduced.judgement)};
    reply.header.update({{"nodes_before", nodes_before},
                         {"nodes", result.graph.size()},
                         {"pass", reduced.pass},
                         {"graph", list_graph(result.graph, result.oracle.values())}});
    attach_files(reply, result.files());
    return reply;
  }

  Channel& main_;
  Json options_;
  Settings settings_;
  std::unique_ptr<Target> target_;
  Support support_;
  UserModels models_;
  std::unique_ptr<Meter> meter_;
  std::unique_ptr<CompilerFuzzer> fuzzer_;
};

}  // namespace

Service make_compiler_service(Channel& main) {
  return std::bind_front(&CompilerService::answer, std::make_shared<CompilerService>(main));
}

}  // namespace jostle
