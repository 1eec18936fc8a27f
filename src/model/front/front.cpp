#include "model/front/front.hpp"

#include <fmt/chrono.h>
#include "base/layout.hpp"
#include "cli/moved_files.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/runs.hpp"
#include "cli/verdicts.hpp"
#include "model/front/causes.hpp"
#include "model/front/gallery.hpp"
#include "model/front/known_copy.hpp"
#include "model/front/measures.hpp"
#include "model/front/options.hpp"
#include "model/front/replay_caveats.hpp"
#include "model/front/requests.hpp"
#include "model/front/saved_sets.hpp"
#include "model/front/score/command.hpp"
#include "model/front/sources.hpp"
#include "process/interrupt.hpp"
#include "report/shortfall.hpp"

namespace jostle {
namespace {

/// What says which model and data a finding was made from, beside MODEL.
OptionList subject_options() {
  return {option::source_group, option::task_group, option::data_group, option::preprocessing_group};
}

/// What tests a finding whose copy has neither the seed nor the mutant.
Json command_for(const History& run, const fs::path& folder, const Json& record) {
  const auto is_styled = [](const Json& step) { return step.value("kind", "") == "style"; };
  const Json steps = record.value("steps", Json::array());
  const bool is_remade =
      record.value("input", "image") == "text" || (!steps.empty() && std::ranges::none_of(steps, is_styled));
  if (!is_remade) return {"python", fs::canonical(folder) / "repro.py"};
  Json words{program_folder() / "jostle", "replay", ".", "--no-config"};
  for (const OptionEntry& entry : OptionList{option::model, option::against, subject_options()}) {
    for (const std::string& word : words_of(run.options.json(entry)))
      words.insert(words.end(), {"--" + entry.key, word});
  }
  for (const auto& [key, value] : run.options[option::set]) {
    if (contains(std::array{"seeds", "label_offset", "max_tokens"}, lower_case(key)))
      words.insert(words.end(), {"--set", fmt::format("{}={}", key, value)});
  }
  return words;
}

/// Finds the models of a finding, which may have been moved with it.
Json models_of(const fs::path& folder, const Json& models, std::set<std::string>& announced) {
  // The name of an output may look like a path too.
  Json files = Json::array();
  for (const Json flat = models.flatten(); const auto& [place, value] : flat.items()) {
    if (place.ends_with("/path") || place.ends_with("/tokenizer")) files.push_back(value);
  }
  const Move move(Options().put(option::model, files), {}, folder);
  if (const std::string note = move.describe(); !note.empty() && announced.insert(note).second)
    print_note(note);
  return move.of(models);
}

void save_mutants_of(const std::vector<fs::path>& runs, const fs::path& folder) {
  const std::vector<History> histories = read_histories(runs);
  if (histories.empty() || &histories.front().front() != &model_front())
    throw InputError("--save-mutants needs a run of `fuzz model`");
  save_mutants(histories, folder);
}

constexpr std::size_t causes_in_summary = 5;

class ModelFront final : public Front {
 public:
  ModelFront()
      : Front({.name = "model",
               .settings_heading = "For models. A default such as 10|1000 is for images of up to 64 pixels a "
                                   "side, and for larger ones.",
               .subject = &option::model,
               // Its mutants share one corpus and one coverage state.
               .is_threaded = true,
               // Seeds break by the hundred, which the page shows better.
               .most_announced = 5,
               // An id names only the seed.
               .worst_kind = "non-finite"}) {}

  Command part_of(std::string_view command) const override {
    const OptionList own{option::model, option::search_group, option::seed, option::build_group,
                         subject_options()};
    if (command == "fuzz") {
      return {.help = "Find the small, realistic changes to images or texts that break a trained model",
              .options = {option::save_mutants, own},
              .footer =
                  "Examples:\n  jostle fuzz model model.onnx --data images/\n"
                  "  jostle fuzz model model.onnx --data images/ --against model-int8.onnx\n"
                  "  jostle fuzz model hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english --data "
                  "reviews.csv\n"
                  "  jostle fuzz model hf:microsoft/resnet-50 --data photos/ --criterion lg"};
    }
    if (command == "compare")
      return {
          .options = {own, methods_options()},
          .footer =
              "\n  jostle compare model.onnx --data images/ --criterion nc,nlc --method dlfuzz --cases 5000"};
    if (command == "report")
      return {.options =
                  option::save_mutants.as("Also write the mutants of model runs as a labelled data set")};
    OptionEntry other =
        option::model.as("For findings of `fuzz model`: test this model in place of the one that they name");
    other.name = "--model";
    return {.options = {other, option::against.as("The same for the models that it was held against"),
                        subject_options()},
            .footer = "\n  jostle replay jostle-runs/*-model --model retrained.onnx"};
  }

  std::vector<Command> commands() const override {
    return {score_command(), neuron_coverage_command(), export_command()};
  }

  bool has_result_in(const fs::path& folder) const override { return holds_score(folder); }
  void add_results(Page& page, const std::vector<fs::path>& folders) const override {
    add_scores_in(page, folders);
  }
  std::string text_of_results(const std::vector<fs::path>& folders,
                              const std::string& format) const override {
    return text_of_scores_in(folders, format);
  }

  Options complete(Options given) const override {
    return resolve_models(given.set(option::fuzzer, traits.name));
  }

  Options complete_for_run(const Options& given, bool resumes) const override {
    if (!resumes && (!given.has(option::model) || !given.has(option::data)))
      throw InputError("name the model and its images or texts: MODEL --data PATH");
    if (given.has(option::save_mutants)) require_unused_folder(given[option::save_mutants]);
    if (given.has(option::save_mutants) && given[option::split] == "test")
      throw InputError(
          "--save-mutants writes nothing of a test set, which training must not see; leave out --split");
    Options options = complete(given);
    if (given.has(option::save_mutants) && !resumes) options.set(option::split, "train");
    if (given.has(option::cluster) && names_callable(options[option::model]))
      throw InputError("--cluster cannot send a function with all that it needs; leave it out");
    const auto names_lg = [&](const OptionEntry& entry) {
      return entry.name == option::criterion.name && contains(words_of(given.json(entry)), "lg");
    };
    if (given.has(option::model) && !given.has(option::embedder) &&
        (names_lg(option::criterion) || std::ranges::any_of(methods_options(), names_lg)))
      options.set(option::embedder, usual_embedder());
    return options;
  }

  Replayer make_replayer(const Options& given, const Record& /*first*/) const override {
    if (given[option::target] != Options()[option::target])
      throw InputError("--target is for the findings of `fuzz compiler`");
    const auto job = std::make_shared<Job>(complete(given));
    job->ask(message::ReadModels());
    std::optional<ReplayCaveats> caveats;
    if (given.has(option::model)) caveats.emplace(given[option::model]);
    return [job, caveats, announced = std::set<std::string>()](const fs::path& folder, const Record& record,
                                                               VerdictPrinter& printer) mutable {
      message::Replay request{folder};
      if (record.fields.contains("models"))
        request.changes["models"] = models_of(folder, record.fields.at("models"), announced);
      printer.check(*job, request);
      if (caveats) printer.set_remark(caveats->after(record));
    };
  }

  const Comparison* comparison() const override { return &comparison_of_methods(); }

  void on_report(const Options& given, const std::vector<fs::path>& runs) const override {
    if (given.has(option::save_mutants)) save_mutants_of(runs, given[option::save_mutants]);
  }

  void add_measures(Json& sum, const Json& more) const override { jostle::add_measures(sum, more); }

  void finish(Store& store, const Options& options, int jobs) const override {
    store.set(day_fact, today());
    store.commit();
    throw_if_interrupted();
    const Json support = store[fact::support];
    if (store.totals().findings.size() < 2 || support.value("input", "image") != "image") return;
    Job job(Options(options).set(option::threads, jobs));
    store.set(naturalness_fact,
              job.ask(message::MeasureNaturalness{store.folder(), support.at("extractor")}).figures);
    store.commit();
  }

  void after_summary(Store& store) const override {
    const auto unsaved = fact::of<RawPath>(option::save_mutants);
    if (!store.has(unsaved)) return;
    const fs::path folder = store[unsaved];
    store.clear(unsaved);
    store.commit();
    save_mutants_of({store.folder()}, folder);
  }

  std::string subject_of(const History& run) const override {
    return fmt::format("{} by {}", run.build.identity(), run.support.value("coverage_name", ""));
  }

  /// No job will take up the search of a merged run.
  void prepare_merge(History& run, Json& /*support*/) const override {
    Json& measures = run.totals.measures;
    if (measures.is_null()) return;
    measures.erase("turn");
    measures.erase("memory");
    measures.emplace("class_count", run.support.at("class_names").size());
  }

  Files copy_of(const fs::path& /*folder*/, const Record& record) const override {
    return {{"finding.json", to_text(record_without_data(record), 2) + "\n"}};
  }

  std::string public_title(const Record& record) const override { return title_without_data(record); }
  bool quotes_data(const History& run) const override { return noun_of(run) == "text"; }

  Files test_files(const History& run, const fs::path& folder, const Record& record) const override {
    if (std::error_code error; !fs::exists(folder / "repro.py", error)) return {};
    return {{"repro.py", read_file(package_folder() / "exported_repro.py")},
            {"command.json", to_text(command_for(run, folder, record.fields), 2) + "\n"}};
  }

  std::vector<Accuracy> accuracies_of(const History& run) const override {
    const Json& support = run.support;
    if (support.is_null()) return {};
    if (support.contains("accuracies")) return support.at("accuracies");
    // The first release stored only the first model's share.
    const Json& share = support.at("accuracy");
    const std::int64_t labelled = share.is_null() ? 0 : support.at("images").get<std::int64_t>();
    return {{noun_of(run), std::ssize(support.at("class_names")), labelled,
             share.is_null() ? 0 : std::llround(share.get<double>() * static_cast<double>(labelled))}};
  }

  Json figures_of(const History& run) const override {
    const Json& support = run.support;
    Json figures = run.totals.measures.is_null() ? Json{{"coverage", 0}, {"mutants", 0}, {"faults", 0}}
                                                 : figures_in(run.totals.measures);
    figures.update({{"seeds", 0},
                    {"seeds_broken", count_broken_seeds(run)},
                    {"seconds", run.totals.seconds},
                    {"naturalness", run.facts[naturalness_fact]}});
    if (support.is_null()) return figures;
    for (const char* key : {"seeds", "accuracy", "method", "criterion", "coverage_name", "already_disagree"})
      figures[key] = support.at(key);
    for (const char* key : {"input", "language"}) figures[key] = support.value(key, Json());
    figures["path"] = fs::absolute(run.folder);
    figures["task"] = support.value("task", task_names.front());
    const std::vector<BrokenSeed> seeds = broken_seeds({&run, 1});
    figures["causes"] = map_to_vector(causes_of(seeds, noun_of(run)), [](const Cause& cause) {
      return Json{{"title", cause.title},
                  {"change", cause.change},
                  {"label", cause.label},
                  {"answer", cause.answer},
                  {"seeds", cause.seeds.size()}};
    });
    figures["preprocessing"] = support.at("models")[0].at("preprocessing");
    return figures;
  }

  std::string summary_of(const History& run) const override {
    const Json figures = figures_of(run);
    if (run.totals.measures.is_null()) return "";
    std::string text = fmt::format("\nBroke {} of {}. Of {}, {} were faults.", count_broken_seeds(run),
                                   counted(figures.at("seeds"), "seed"),
                                   counted(figures.at("mutants"), "mutant"), to_text(figures.at("faults")));
    if (!names_callable(run.options[option::model]))
      text += fmt::format(" Coverage: {:.4g} by {}.", figures.at("coverage").get<double>(),
                          figures.at("coverage_name").get<std::string>());
    const std::vector<BrokenSeed> seeds = broken_seeds({&run, 1});
    const std::vector<Cause> causes = causes_of(seeds, noun_of(run));
    if (!causes.empty()) text += fmt::format("\nBy change: {}. The main causes:", totals_by_change(causes));
    for (std::size_t i = 0; i < std::min(causes.size(), causes_in_summary); ++i)
      text += "\n  " + causes[i].title;
    return text +
           "\nThat count grows with the budget. For an accuracy under these changes, run `jostle score`.";
  }

  std::string shortfall_of(const History& run) const override { return usual_shortfall(run); }

  std::string approach_of(const Options& options) const override {
    const std::string method = options[option::method];
    return options.find(option::entrant)
        .value_or(method == "mutate" ? "mutate, " + options[option::criterion] : method);
  }

  Page page_of(const std::vector<History>& runs, const fs::path& folder) const override {
    return model_page(runs, folder);
  }
};

}  // namespace

std::string day_of(std::time_t moment) {
  std::tm local{};
  localtime_r(&moment, &local);
  return fmt::format("{:%Y-%m-%d}", local);
}

const Front& model_front() {
  static const ModelFront front;
  return front;
}

}  // namespace jostle
