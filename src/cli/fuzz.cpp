#include "campaign/job.hpp"
#include "cli/commands.hpp"
#include "cli/library_options.hpp"
#include "cli/model_options.hpp"
#include "cli/options.hpp"
#include "cli/runs.hpp"
#include "cli/sitting.hpp"
#include "cli/verdicts.hpp"
#include "cluster/cluster_crew.hpp"
#include "process/interrupt.hpp"
#include "report/digest.hpp"
#include "report/summary.hpp"

namespace jostle {
namespace {

ExitStatus fuzz(const CLI::App& app, const Json& options) {
  Sitting sitting{.budget = budget_of(app),
                  .cluster = text_of(app, "--cluster"),
                  .jobs = count_of(app, "--jobs"),
                  .kept_corpus = text_of(app, "--keep-corpus"),
                  .mutants_folder = text_of(app, "--save-mutants")};
  if (sitting.cluster == "" || sitting.kept_corpus == "")
    throw InputError("--cluster or --keep-corpus is empty");
  if (sitting.cluster && lower_case(*sitting.cluster) == local_cluster) sitting.cluster = local_cluster;
  if (const auto file = text_of(app, "--known")) sitting.known = read_known_file(*file);
  const bool resume = flag_of(app, "--resume");
  const auto out = text_of(app, "--out");
  NewFolder dated;
  const fs::path folder =
      out ? fs::path(*out) : (resume ? latest_run_folder(app.get_name()) : dated.make(app.get_name()));

  if (sitting.mutants_folder) require_unused_folder(*sitting.mutants_folder);

  Store store(folder, resume);
  // An interrupted CI run must fail, or not, as it would have done uninterrupted.
  const bool fail_on_findings =
      remembered(store, "fail_on_findings", flag_of(app, "--fail-on-findings") ? Json(true) : Json(), false);
  const std::int64_t attempts_before = store.totals().attempts();
  continue_run(store, options, sitting);

  const History run = read_history(folder);
  fmt::print("{}", flag_of(app, "--json") ? to_text(summary_json(run)) + "\n" : summary_text(run));
  if (interrupted()) {
    print_error(fmt::format("interrupted; continue with --resume --out {}", folder.string()));
    return ExitStatus::interrupted;
  }
  if (const Json unsaved = store.get("save_mutants"); !unsaved.is_null()) {
    store.set("save_mutants", Json());
    store.commit(store.totals().seconds, store.totals().cpu_seconds);
    save_mutants_of({folder}, path_from_json(unsaved));
  }
  if (resume && store.totals().attempts() == attempts_before)
    print_error("the run's budget was already spent; raise --time or --cases");
  const ExitStatus status = status_of({&run, 1});
  return fail_on_findings && Digest({&run, 1}).new_count() > 0 ? ExitStatus::failure_seen : status;
}

ExitStatus fuzz_model(const CLI::App& app) {
  if (!flag_of(app, "--resume") && (!text_of(app, "MODEL") || !text_of(app, "--data")))
    throw InputError("name the model and its images or texts: jostle fuzz model MODEL --data PATH");
  return fuzz(app, model_options(app));
}

void add_run_options(CLI::App& app) {
  add_budget_options(app, "");
  add_text(app, "--out", "DIR",
           fmt::format("The run's folder (default: jostle-runs/<time>-{})", app.get_name()));
  app.add_flag("--resume",
               "Continue the run in --out, or the latest; --time and --cases count from its start");
  add_text(app, "--known", "FILE", "The findings that do not count as new, as `jostle accept` lists them");
  add_text(app, "--cluster", "ADDRESS",
           "Run on a Dask scheduler's workers, or with `local` on --jobs workers here");
  if (app.get_name() != "model")
    add_text(app, "--keep-corpus", "DIR",
             "Start with the cases that earlier runs kept there, and add this run's");
  app.add_flag("--fail-on-findings", "Exit with status 1 if there is a new finding");
  app.add_flag("--json", "Print the summary as one JSON object");
}

}  // namespace

std::vector<Command> add_fuzz(CLI::App& parent) {
  CLI::App* group = parent.add_subcommand("fuzz", "Search for bugs")->require_subcommand(1);
  CLI::App* compiler = group->add_subcommand(
      "compiler", "Run generated ONNX graphs on a compiler, and reduce each distinct failure");
  add_run_options(*compiler);
  add_generator_options(*compiler, "random");
  add_target_options(*compiler);
  compiler->footer(
      "Examples:\n  jostle fuzz compiler --time 10m\n  jostle fuzz compiler --binary build/libonnxruntime.so "
      "--ops Resize,Pad\n  jostle setup tvm && jostle fuzz compiler --target tvm");

  CLI::App* library = group->add_subcommand(
      "library", "Evolve Python programs that call a library's API, and reduce each distinct failure");
  add_library_options(*library);
  add_run_options(*library);
  library->footer(
      "Examples:\n  jostle fuzz library torch --time 10m\n  jostle fuzz library torch --api 'torch.linalg.*' "
      "--python venv/bin/python\n"
      "  jostle fuzz library jax --llm http://localhost:8080");

  CLI::App* model = group->add_subcommand(
      "model", "Find the small, realistic changes to images or texts that break a trained classifier");
  add_search_options(*model,
                     "mutate (default), dlfuzz, deepxplore, tensorfuzz, embedding, or the control pgd");
  add_data_options(*model,
                   "What guides mutate: adaptive (default), nc, kmnc, nbc, snac, tknc, tknp, cc, lsc, dsc, "
                   "mdsc, cac, nlc, lg, none, all, random or margin");
  add_run_options(*model);
  add_text(*model, "--save-mutants", "DIR", "Also write the findings' mutants as a labelled data set");
  add_seed_option(*model, "random");
  add_build_options(*model);
  model->footer(
      "Examples:\n  jostle fuzz model model.onnx --data images/\n  jostle fuzz model model.onnx --data "
      "images/ --against model-int8.onnx\n  jostle fuzz model "
      "hf:distilbert/distilbert-base-uncased-finetuned-sst-2-english --data reviews.csv\n  jostle fuzz model "
      "hf:microsoft/resnet-50 --data photos/ --criterion lg");
  return {{compiler, [compiler] { return fuzz(*compiler, job_options(*compiler)); }},
          {library, [library] { return fuzz(*library, library_run_options(*library)); }},
          {model, [model] { return fuzz_model(*model); }}};
}

}  // namespace jostle
