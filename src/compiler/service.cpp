#include "compiler/service.hpp"

#include "campaign/job.hpp"
#include "campaign/kept_corpus.hpp"
#include "compiler/check/user_case.hpp"
#include "compiler/feedback/meter.hpp"
#include "compiler/fuzzer.hpp"
#include "compiler/generate/probe.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

Json describe(const Judgement& judgement) {
  Json line{{"verdict", format_as(judgement.verdict)},
            {"detail", one_line(judgement.detail, 1200)},
            {"failed", judgement.failed()}};
  if (judgement.verdict == Verdict::partial)
    line.update({{"judged_nodes", judgement.judged_nodes}, {"nodes", judgement.nodes}});
  return line;
}

/// For each of the `others` that is one of the `known` faults, the id of that. Both list {"id", "pattern"}.
Json match_faults(const Json& known, const Json& others) {
  Json ids = Json::object();
  for (const Json& other : others) {
    const auto match = std::find_if(known.begin(), known.end(), [&](const Json& each) {
      const Json& pattern = each.at("pattern");
      // The job would have given it that id, had it been the accepted fault.
      return !pattern.contains("accepted") &&
             pattern.value("target", "") == other.at("pattern").value("target", "") &&
             same_fault(pattern, other.at("pattern"));
    });
    if (match != known.end()) ids.emplace(other.at("id").get<std::string>(), match->at("id"));
  }
  return ids;
}

class CompilerService {
 public:
  explicit CompilerService(Channel& main) : main_(main) {}

  Message answer(const Message& message) {
    const Json& request = message.header;
    const std::string action = request.at("action");
    if (action == "open") return {{{"reply", open(request.at("options"))}}};
    if (action == "support") return {{{"reply", take_support(request.at("support"))}}};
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
    if (action == "check")
      return {check(path_from_json(request.at("path")), request.value("locates", false))};
    if (action == "reduce") return reduce_case(path_from_json(request.at("path")));
    if (action == "match") return {{{"ids", match_faults(request.at("known"), request.at("others"))}}};
    if (!fuzzer_) throw SystemError("'{}' was requested before 'prepare'", action);
    return serve_fuzzer_request(*fuzzer_, message, main_);
  }

 private:
  Json open(const Json& options) {
    options_ = options;
    settings_ = read_settings(options);
    inputs_ = {options.value("shape", Names()), options.value("input", Names())};
    targets_ = open_targets(settings_.targets, settings_.target);
    if (targets_.empty()) return {{"name", settings_.targets.front()}};
    if (targets_.size() == 1) return targets_.front()->build();
    Json all = Json::array();
    for (const auto& each : targets_) all.push_back(each->build());
    Names labels;
    std::string fingerprints;
    for (std::size_t i = 0; i < targets_.size(); ++i) {
      const Build& build = targets_[i]->build();
      labels.push_back(all[i]["label"] = one_line(label_of(i, build.name) + " " + build.version));
      fingerprints += build.fingerprint;
    }
    const Json together{{"name", fmt::format("{}", fmt::join(labels, " and "))},
                        {"version", ""},
                        {"path", ""},
                        {"fingerprint", fingerprints},
                        {"targets", all}};
    return together;
  }

  /// `usual`, unless two adapters or commands share it.
  std::string label_of(std::size_t index, const std::string& usual) const {
    const TargetName own(settings_.targets[index]);
    const auto namesakes =
        std::ranges::count(targets_, own.name, [](const auto& each) { return each->build().name; });
    return namesakes > 1 && own.is_users() ? one_line(own.spec) : usual;
  }

  /// Learns the table unless it is `stored`, and returns it with what it leaves out of --ops.
  Json take_support(const Json& stored) {
    support_ = stored.is_null() ? common_support() : stored.get<Support>();
    const Names& chosen = settings_.policy.operators;
    const Names lacking = unsupported_among(chosen, support_);
    // A run goes on without a table, and so shows that it judges nothing.
    if (lacking == chosen && (options_.value("runs-cases", false) || options_.contains("is-compared"))) {
      say("The target supports none of the chosen operators.");
      return support_ = {.max_opset = max_opset(), .range = support_.range};
    }
    Json table = support_;
    if (!options_.contains("ops") || lacking.empty() || lacking == chosen) return table;
    say(fmt::format("Leaving out what the target does not support: {}", fmt::join(lacking, ", ")));
    table.update({{"operators_chosen", chosen.size()}, {"operators_left_out", lacking}});
    return table;
  }

  Support common_support() {
    target();
    Support common{.max_opset = max_opset()};
    for (const auto& each : targets_) {
      common.narrow_to(learn_support(*each, settings_.policy.operators, [&] {
        if (each->traits().probe != Traits::Probe::kernels)
          say(fmt::format("Asking {} what it supports (once; a minute or two)", each->build().name));
      }));
    }
    return common;
  }

  Target& target() {
    if (targets_.empty())
      throw InputError("the target `recorded` runs nothing, so it serves only `check` and `replay`");
    return *targets_.front();
  }

  void say(const std::string& note) { send_reply(main_, {{{"note", note}}}); }

  Message prepare() {
    require_heeded_by_strategy(settings_, options_);
    const BlockMap* blocks = nullptr;
    try {
      const bool may_show_code = targets_.size() == 1 && target().traits().shows_code;
      if (settings_.coverage && may_show_code && options_.value("runs-cases", false))
        blocks = &target().watch_blocks();
      if (blocks != nullptr && !blocks->has_names)
        say("This build has no symbols, so its coverage is not split into optimiser and kernels.");
    } catch (const Unsupported& error) {
      say(fmt::format("Fuzzing without code coverage: {}.", error.what()));
    }
    // What the probe left behind in the worker must not make one run differ from the next.
    for (const auto& each : targets_) each->restart();
    const Json origin{{"seed", settings_.seed},
                      {"strategy", settings_.strategy},
                      {"set", options_.value("set", Json::object())}};
    fuzzer_ = std::make_unique<CompilerFuzzer>(settings_, support_, models_, targets_, blocks, origin);
    for (const Json& each : options_.value("accepted", Json::array()))
      fuzzer_->accept(each.at("id"), each.at("pattern"));
    fuzzer_->start_with(kept_cases(options_));
    return {{{"keeps_order", fuzzer_->keeps_order()}}};
  }

  Meter& meter() {
    if (!meter_) meter_ = std::make_unique<Meter>(target(), settings_.target.profile_folder);
    return *meter_;
  }

  Json describe_build() const {
    Json operators = Json::object();
    for (const Operator& op : all_operators()) operators[op.name] = static_cast<bool>(op.draw);
    return {{"operators", operators},
            {"tunables", describe_tunables(settings_.targets)},
            {"max_opset", max_opset()}};
  }

  /// Shows that the reference, the worker and the oracle work together.
  Judgement self_test() {
    const Tensor x = make_tensor(Type::float32, at::arange(6));
    return Trial({min_opset, {{"Add", {"x", "x"}, {"y"}}}, {"x"}, {"y"}, {{"x", x}}}).examine(target());
  }

  Json check(const fs::path& path, bool locates) {
    UserCase user_case(path, inputs_, targets_);
    if (targets_.empty()) return describe(user_case.judge_recorded());
    Json verdicts = Json::array();
    for (const Judgement& judgement : user_case.judge(locates)) {
      Json verdict = describe(judgement);
      verdict["target"] = label_of(verdicts.size(), TargetName(settings_.targets[verdicts.size()]).label());
      verdicts.push_back(std::move(verdict));
    }
    return {{"verdicts", verdicts}};
  }

  Message reduce_case(const fs::path& path) {
    Target& tested = target();
    if (targets_.size() > 1) throw InputError("reduce takes one --target");
    const auto result = UserCase(path, inputs_, targets_).reduce(settings_.reduce_attempts_for(tested));
    Message reply{describe(result.judgement)};
    reply.header["detail"] = one_line(result.judgement.in_words());
    reply.header.update({{"nodes_before", result.nodes_before},
                         {"nodes", result.nodes},
                         {"pass", result.pass},
                         {"graph", result.listing}});
    attach_files(reply, result.piece.files(tested));
    return reply;
  }

  Channel& main_;
  Json options_;
  Settings settings_;
  InputOptions inputs_;
  std::vector<std::unique_ptr<Target>> targets_;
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
