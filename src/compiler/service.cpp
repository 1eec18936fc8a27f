#include "compiler/service.hpp"

#include <deque>
#include "base/override.hpp"
#include "compiler/against/service.hpp"
#include "compiler/check/piece_write_up.hpp"
#include "compiler/check/user_case.hpp"
#include "compiler/check/versions.hpp"
#include "compiler/feedback/meter.hpp"
#include "compiler/findings/listing.hpp"
#include "compiler/findings/occurrence.hpp"
#include "compiler/findings/write_up.hpp"
#include "compiler/front/case_paths.hpp"
#include "compiler/front/options.hpp"
#include "compiler/front/programs.hpp"
#include "compiler/front/requests.hpp"
#include "compiler/fuzzer.hpp"
#include "compiler/generate/probe.hpp"
#include "compiler/programs.hpp"
#include "setup/target_names.hpp"

namespace jostle {
namespace {

CaseVerdict told(const Judgement& judgement, std::string target = {}) {
  return {judgement.verdict, one_line(judgement.detail, 1200), std::move(target), judgement.judged_nodes,
          judgement.nodes,   judgement.needs_optimizer};
}

message::Matches match_faults(const message::Match& request) {
  message::Matches matches;
  for (const FindingPattern& other : request.others) {
    const auto match = std::ranges::find_if(request.known, [&](const FindingPattern& each) {
      // The job would have given it that id, had it been the accepted fault.
      return !each.pattern.contains("accepted") &&
             each.pattern.value("target", "") == other.pattern.value("target", "") &&
             same_fault(each.pattern, other.pattern);
    });
    if (match != request.known.end()) matches.aliases.emplace(other.id, match->id);
  }
  return matches;
}

message::Reference describe_reference(message::DescribeReference /*request*/) {
  message::Reference reference{static_cast<int>(all_operators().size()), {}, static_cast<int>(max_opset())};
  for (const Operator& op : all_operators()) {
    if (op.draw) reference.generated.push_back(op.name);
  }
  std::ranges::sort(reference.generated);
  return reference;
}

class CompilerBackend final : public Backend {
 public:
  CompilerBackend(Service& service, const Options& options)
      : service_(service),
        options_(options),
        settings_(options),
        targets_(open_targets(settings_.targets, settings_.target)) {
    if (options.has(option::baseline)) open_baseline(options, [this] { start_baseline(); });
    service.on<message::Check>([this](const message::Check& request) {
      return message::Verdicts{check(request.path, /*locates=*/true)};
    });
    service.on<message::Reduce>(std::bind_front(&CompilerBackend::reduce_case, this));
    against::serve_pairs(service, inputs_);
    service.on<message::Match>(match_faults);
    service.on<message::Search>(std::bind_front(&CompilerBackend::search_model, this));
    service.on<message::StartMeter>([this](message::StartMeter /*request*/) {
      meter();
      return message::Done();
    });
    service.on<message::Cover>([this](const message::Cover& request) { return meter().cover(request.path); });
    service.on<message::SummarizeCoverage>([this](const message::SummarizeCoverage& request) {
      return message::CoverageSummary{meter().summarize(request.blocks)};
    });
    service.on<message::DescribeReference>(describe_reference);
    service.on<message::SelfTest>(
        [this](message::SelfTest /*request*/) { return told(self_test(target())); });
  }

  Build build() override {
    if (targets_.empty()) return {settings_.targets.front()};
    if (targets_.size() == 1) {
      Build own = target().build();
      if (target().baseline) own.baselines = {target().baseline->build()};
      return own;
    }
    Build together;
    for (const auto& each : targets_) {
      Build& own = together.targets.emplace_back(each->build());
      own.label = one_line(label_of(together.targets.size() - 1, own.name) + " " + own.version);
      together.name += (together.name.empty() ? "" : " and ") + own.label;
      together.fingerprint += own.fingerprint;
    }
    return together;
  }

  message::Readiness prepare(const Json& stored) override {
    const Json support = take_support(stored);
    for (const std::string& path : options_[option::corpus]) add_models(path);
    if (!settings_.unheeded.empty()) throw InputError("{}", settings_.unheeded);
    const BlockMap* blocks = watch_blocks();
    // What the probe left behind in the worker must not make one run differ from the next.
    for (const auto& each : targets_) each->restart();
    const Json origin{
        {"seed", settings_.seed}, {"strategy", settings_.strategy}, {"set", options_[option::set]}};
    fuzzer_ = std::make_unique<CompilerFuzzer>(settings_, support_, models_, targets_, blocks, origin);
    for (const auto& [id, pattern] : options_[option::accepted]) fuzzer_->investigator().accept(id, pattern);
    for (const std::string& id : options_[option::accepted_ids]) fuzzer_->investigator().list(id);
    fuzzer_->start_with(options_[option::kept].paths());
    serve_fuzzer(service_, *fuzzer_);
    return {support, fuzzer_->keeps_order()};
  }

  std::vector<CaseVerdict> replay(const message::Replay& request) override {
    // The folder that `reduce` writes is the case itself.
    const bool is_case = fs::exists(request.path / "model.onnx") && !fs::exists(request.path / "case");
    const Json fields = read_record(request.path).fields;
    const Json tries = fields.value("tries", Json());
    std::deque<Override<int>> repeated;
    for (const auto& each : targets_)
      repeated.emplace_back(each->tries,
                            tries.is_number_integer() ? std::clamp(tries.get<int>(), 1, 200) : 1);
    std::vector<CaseVerdict> verdicts =
        check(is_case ? fs::path(request.path) : request.path / "case", /*locates=*/false);
    const bool was_lost = fields.contains("lost_support");
    for (CaseVerdict& each : verdicts) {
      if (was_lost && each.verdict == Verdict::unsupported) each.verdict = Verdict::error;
    }
    return verdicts;
  }
  std::vector<Tunable> settings() const override {
    std::vector<Tunable> keys = settings_.keys;
    std::ranges::copy_if(program_tunables, std::back_inserter(keys),
                         [](const Tunable& each) { return !each.help.empty(); });
    return keys;
  }

 private:
  void start_baseline() {
    if (settings_.targets.size() > 1) throw InputError("it serves only one --target");
    const Settings other(baseline_options(options_, settings_.targets.front()));
    TargetOptions options = other.target;
    // An older build need not know every setting.
    options.demanded.clear();
    target().baseline = std::move(open_targets(other.targets, options).front());
    if (target().baseline->traits().is_translated != target().traits().is_translated ||
        target().baseline->traits().rewrites != target().traits().rewrites)
      throw InputError("it is another kind of target than {}", target().build().name);
    // Any answer will do, but a build that gives none would share every failure.
    self_test(*target().baseline);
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
    if (lacking == chosen && (options_[option::runs_cases] || options_[option::is_compared])) {
      service_.say("The target supports none of the chosen operators.");
      return support_ = {.max_opset = max_opset(), .range = support_.range};
    }
    Json table = support_;
    if (!options_.has(option::ops) || lacking.empty() || lacking == chosen) return table;
    service_.say(fmt::format("Leaving out what the target does not support: {}", fmt::join(lacking, ", ")));
    table.update({{"operators_chosen", chosen.size()}, {"operators_left_out", lacking}});
    return table;
  }

  Support common_support() {
    target();
    Support common{.max_opset = max_opset()};
    // A case may depend on earlier ones only in a run with feedback. What --ops leaves out is said at once.
    const bool learns_in_run = options_[option::runs_cases] && settings_.strategy == "jostle" &&
                               settings_.policy.avoid_known && !options_.has(option::ops) &&
                               !options_[option::is_compared];
    const auto support_of = [&](Target& tested) {
      if (learns_in_run && is_slow_to_ask(tested)) return learn_basics(tested);
      return learn_support(tested, settings_.policy.operators, [&] {
        if (tested.traits().probe != Traits::Probe::kernels && tested.traits().probe != Traits::Probe::none)
          service_.say(
              fmt::format("Asking {} what it supports (once; a minute or two)", tested.build().name));
      });
    };
    for (const auto& each : targets_) common.narrow_to(support_of(*each));
    // Support that was lost is a regression.
    if (target().baseline) common.widen_to(support_of(*target().baseline));
    return common;
  }

  Target& target() {
    if (targets_.empty())
      throw InputError("the target `recorded` runs nothing, so it serves only `check` and `replay`");
    return *targets_.front();
  }

  void add_models(const std::string& given) {
    const std::vector<fs::path> paths = find_cases(given);
    std::int64_t usable = 0;
    for (const fs::path& path : paths) {
      service_.send(pack(message::Reading{path}));
      usable += models_.add(path, support_.max_opset) > 0 ? 1 : 0;
    }
    if (usable == 0) throw InputError("{}: no model there has a node that Jostle can run", given);
    service_.say(
        fmt::format("Drawing on {} of {} in {}", usable, counted(std::ssize(paths), "model"), given));
  }

  /// Null if the run goes without code coverage.
  const BlockMap* watch_blocks() try {
    if (!settings_.coverage || !options_[option::runs_cases] || targets_.size() != 1 ||
        !target().traits().shows_code)
      return nullptr;
    const BlockMap& blocks = target().watch_blocks();
    if (!blocks.has_names)
      service_.say("This build has no symbols, so its coverage is not split into optimiser and kernels.");
    return &blocks;
  } catch (const Unsupported& error) {
    service_.say(fmt::format("Fuzzing without code coverage: {}.", error.what()));
    return nullptr;
  }

  Meter& meter() {
    if (!meter_) meter_ = std::make_unique<Meter>(target(), settings_.target.profile_folder);
    return *meter_;
  }

  static Judgement self_test(Target& tested) {
    const Tensor x = make_tensor(Type::float32, at::arange(6));
    return Trial({min_opset, {{"Add", {"x", "x"}, {"y"}}}, {"x"}, {"y"}, {{"x", x}}}).examine(tested);
  }

  std::vector<CaseVerdict> check(const fs::path& path, bool locates) {
    if (targets_.empty()) return {told(UserCase(path, inputs_, targets_, service_.say).judge_recorded())};
    std::vector<CaseVerdict> verdicts;
    for (const Judgement& judgement : check_case(path, inputs_, targets_, service_.say, locates)) {
      const std::size_t index = verdicts.size();
      verdicts.push_back(told(judgement, label_of(index, TargetName(settings_.targets[index]).label())));
    }
    return verdicts;
  }

  message::Places search_model(const message::Search& request) {
    const Outline model(model_file_of(request.path));
    message::Places found;
    for (const auto& [id, folder] : request.findings) {
      if (!sought_.contains(folder))
        sought_.emplace(folder, model_file_of(folder / "case"))
            .first->second.generalize(read_record(folder).fields);
      if (std::vector<Names> places = model.places_of(sought_.at(folder)); !places.empty())
        found.places[id] = std::move(places);
    }
    return found;
  }

  message::Reduced reduce_case(const message::Reduce& request) {
    Target& tested = target();
    if (targets_.size() > 1) throw InputError("reduce takes one --target");
    auto result =
        UserCase(request.path, inputs_, targets_, service_.say, versions_to_load(request.path, tested))
            .reduce(settings_.reduce_attempts_for(tested));
    const Json origin{{"set", options_[option::set]}};
    Files files;
    Files written;
    if (result.failure) {
      const Pattern pattern = pattern_of(*result.failure, tested);
      lower_opset(*result.failure, tested);
      const Trial& trial = result.failure->trial;
      result.listing = list_graph(trial.graph, trial.oracle.values());
      files = trial.files();
      written = write_up(finding_id(pattern, tested.build().name), *result.failure, pattern, tested, targets_,
                         {}, origin)
                    .files;
    } else {
      files = result.piece.files(tested);
      written = write_up_piece(result.piece, result.judgement, result.listing, tested, origin).files;
    }
    std::erase_if(written, [](const auto& file) { return file.first.starts_with("case/"); });
    files.merge(written);
    return {{result.judgement.verdict, one_line(result.judgement.in_words())},
            result.nodes_before,
            result.nodes,
            result.failure ? result.failure->pass : "",
            result.listing,
            files};
  }

  Service& service_;
  Options options_;
  Settings settings_;
  InputOptions inputs_{options_[option::shape], options_[option::input]};
  std::vector<std::unique_ptr<Target>> targets_;
  Support support_;
  UserModels models_;
  /// By the folder of its finding.
  std::map<fs::path, Outline> sought_;
  std::unique_ptr<Meter> meter_;
  std::unique_ptr<CompilerFuzzer> fuzzer_;
};

}  // namespace

std::unique_ptr<Backend> open_compiler(Service& service, const Options& options) {
  if (options[option::strategy] == program_strategy) return open_programs(service, options);
  return std::make_unique<CompilerBackend>(service, options);
}

}  // namespace jostle
