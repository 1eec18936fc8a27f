#include "model/front/score/command.hpp"

#include "base/layout.hpp"
#include "base/lists.hpp"
#include "cli/options.hpp"
#include "cli/output.hpp"
#include "cli/runs.hpp"
#include "model/front/front.hpp"
#include "model/front/options.hpp"
#include "model/front/saved_sets.hpp"
#include "model/front/score/reports.hpp"
#include "process/interrupt.hpp"
#include "process/resources.hpp"
#include "report/terminal.hpp"

namespace jostle {
namespace {

constexpr const char* score_file = "score.json";
constexpr int score_format = 1;
constexpr std::int64_t usual_cases = 100000;
constexpr double wide_margin = 0.2;
constexpr std::size_t groups_on_terminal = 20;

/// From 0 to 1. It is given as that, or in percent: with the sign, or as a number from `least_percent` up.
std::function<Json(const Given&)> as_share(double least_percent) {
  return [=](const Given& given) {
    const std::string& word = given.words.back();
    const bool has_sign = word.ends_with('%');
    const double number = parse_number(word.substr(0, word.size() - (has_sign ? 1 : 0))).value_or(-1);
    const double share = has_sign || number >= least_percent ? number / 100 : number;
    if (share != std::clamp(share, 0.0, 1.0))
      throw InputError("{} {}: expected a share such as 0.02, or 2%", given.name, word);
    return share;
  };
}

const Option<double> loss_margin(
    "--margin X", "A smaller loss is no regression; half a point is 0.005 or 0.5%",
    {.fallback = Gate().margin, .read = as_share(1), .trust = harmless, .scope = Scope::command});
const Option<double> min_accuracy("--min-accuracy X",
                                  "Fail below this clean accuracy, such as 0.9 or 90% (default: chance)",
                                  {.read = as_share(1.001), .trust = harmless, .scope = Scope::command});
const Option<Names> trained_on(
    "--trained-on DIR",
    "A set of --save-mutants that a model was trained on, or `none` (default: those that were saved "
    "here, or from this data)",
    {.repeats = true, .trust = harmless, .scope = Scope::command});

message::ScoreSums sums_of(const Options& options, const message::Score& request) {
  Countdown countdown;
  Job job(options, [&](const std::string& note) {
    countdown.clear_line();
    print_note(note);
  });
  job.send(pack(request));
  while (true) {
    Message reply = job.await();
    if (!holds<message::ScoreProgress>(reply)) return unpack<message::ScoreSums>(std::move(reply));
    const auto [done, cases] = unpack<message::ScoreProgress>(std::move(reply));
    countdown.update(done, cases);
  }
}

/// Two files of one name are told apart by their folders.
void name_apart(std::vector<ScoredModel>& models, const Options& options) {
  const std::array<fs::path, 2> paths{options[option::model], options[option::baseline_model]};
  if (models.size() < 2 || models[0].name != models[1].name || paths[0] == paths[1]) return;
  for (std::size_t i = 0; i < paths.size(); ++i) {
    if (paths.at(i).filename() == models[i].name)
      models[i].name = paths.at(i).parent_path().filename() / models[i].name;
  }
}

void print_scorecard(const Json& card) {
  print_table(table_of_kinds(card));
  if (card.contains("groups")) {
    fmt::print("\n");
    print_table(table_of_slices(card, "groups", groups_on_terminal));
  }
  fmt::print("\n{}\n", printable(headline_of(card)));
  for (const std::string& line : findings_of(card)) fmt::print("{}\n", printable(line));
}

ExitStatus score(const Options& given) {
  if (given.has(option::out)) require_unused_folder(given[option::out]);
  if (given[loss_margin] > wide_margin)
    print_note(fmt::format("Warning: the margin is {:g} points. Half a point is 0.005, or 0.5%.",
                           100 * given[loss_margin]));
  NewFolder dated;
  const fs::path folder = given.has(option::out) ? fs::path(given[option::out]) : dated.make("score");
  Options options = model_front().complete(given);
  options.set(option::threads, given.find(option::jobs).value_or(usual_jobs()))
      .set(option::seed, given[option::seed]);
  const message::Score request{
      given.find(option::cases).value_or(usual_cases),
      sources_trained_on(options[option::data], options[option::model], given.find(trained_on))};
  create_output_folder(folder);
  message::ScoreSums sums = sums_of(options, request);
  name_apart(sums.models, options);
  Json card = scorecard_of(sums, {given[loss_margin], given.find(min_accuracy)});
  card.update({{"format", score_format},
               {"jostle", jostle_version},
               {"date", today()},
               {"data", (fs::path(options[option::data]) / "").lexically_normal().parent_path().filename()},
               {"seed", options[option::seed]}});
  if (card.contains("groups")) card["by"] = given[option::by];
  {
    const Uninterrupted whole;
    write_output_files(folder, {{score_file, to_text(card, 1) + "\n"},
                                {"junit.xml", scores_as_junit({&card, 1})},
                                {"summary.md", scores_as_markdown({&card, 1})}});
  }
  const fs::path page = write_report({}, folder, {folder});
  if (given[option::json]) {
    fmt::print("{}\n", to_text(card));
  } else {
    print_scorecard(card);
  }
  std::fflush(stdout);
  for (const Json& caveat : given[option::json] ? card.at("caveats") : Json::array()) print_note(caveat);
  if (given[option::json] && card.at("verdict") != "pass")
    print_note(fmt::format("{}. {}", headline_of(card), fmt::join(card.at("reasons").get<Names>(), " ")));
  if (!given[option::json] || !given.has(option::out))
    print_note(
        fmt::format("The page is {}, beside junit.xml, summary.md and {}.", page.string(), score_file));
  if (card.at("verdict") == "inconclusive") return ExitStatus::nothing_judged;
  return card.at("verdict") == "pass" ? ExitStatus::done : ExitStatus::failure_seen;
}

/// What `use` makes of the scorecards in the folders.
auto with_scorecards(const std::vector<fs::path>& folders, const auto& use) try {
  return use(map_to_vector(folders, [](const fs::path& folder) {
    Json card = Json::parse(read_file(folder / score_file));
    if (card.at("format") > score_format)
      throw InputError("{}: a later release of Jostle wrote it", folder.string());
    return card;
  }));
} catch (const Json::exception& error) {
  throw InputError(
      "{}: {} is damaged: {}",
      fmt::join(map_to_vector(folders, [](const fs::path& each) { return each.string(); }), " or "),
      score_file, error.what());
}

}  // namespace

Command score_command() {
  return {
      "score",
      "Measure a model's accuracy under realistic changes, and gate a release on it",
      {required(option::model), option::baseline_model, loss_margin, min_accuracy, option::by, trained_on,
       option::cases.as(fmt::format(
           "How many inputs, changed or not, each model is run on at most (default: {})", usual_cases)),
       option::seed.as("The same seed gives the same draws (default: 0)"),
       option::jobs.as("Threads (default: one for each core)"),
       option::out.as("The folder for the page and the reports (default: a new one in jostle-runs)"),
       option::json.as("Print one JSON object"), option::synonyms, option::build_group, option::source_group,
       option::task_group, option::data_group, required(option::data), option::preprocessing_group},
      "Status 1 means a regression or a missed floor, and 4 too few inputs for a verdict.\n\nExamples:\n"
      "  jostle score model.onnx --data images/\n"
      "  jostle score new.onnx --data images/ --baseline old.onnx",
      score};
}

bool holds_score(const fs::path& folder) {
  std::error_code error;
  return fs::is_regular_file(folder / score_file, error);
}

void add_scores_in(Page& page, const std::vector<fs::path>& folders) {
  with_scorecards(folders, [&](const std::vector<Json>& cards) { add_scores(page, cards); });
}

std::string text_of_scores_in(const std::vector<fs::path>& folders, const std::string& format) {
  return with_scorecards(folders, [&](const std::vector<Json>& cards) {
    if (format == "junit") return scores_as_junit(cards);
    if (format == "markdown") return scores_as_markdown(cards);
    if (format != "json") throw InputError("--format {}: a score has html, junit, markdown and json", format);
    std::string lines;
    for (const Json& card : cards) lines += to_text(card) + "\n";
    return lines;
  });
}

}  // namespace jostle
