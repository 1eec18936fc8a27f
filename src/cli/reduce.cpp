#include "cli/commands.hpp"
#include "cli/options.hpp"
#include "cli/verdicts.hpp"

namespace jostle {
namespace {

ExitStatus reduce(const CLI::App& app) {
  const fs::path path = list_of(app, "CASE").front();
  const auto out = text_of(app, "--out");
  if (!out) throw InputError("reduce needs --out (see --help)");
  require_unused_folder(*out);
  Job job(job_options(app));
  Message reply;
  try {
    reply = job.ask({{"action", "reduce"}, {"path", path_to_json(path)}});
  } catch (const JobDied& death) {
    throw fatal_file(path, death);
  }
  for (const auto& [name, contents] : attached_files(reply)) {
    create_output_folder((fs::path(*out) / name).parent_path());
    write_file(fs::path(*out) / name, contents);
  }

  const auto text = [&](const char* key) { return printable(reply.header.at(key).get<std::string>()); };
  fmt::print("{}\n\n{}: {}\n", text("graph"), text("verdict"), text("detail"));
  if (!text("pass").empty()) fmt::print("Disabling {} cures it.\n", text("pass"));
  fmt::print("Reduced {} to {}, in {}\n", counted(reply.header.at("nodes_before"), "node"),
             reply.header.at("nodes").get<int>(), printable(*out));
  return ExitStatus::done;
}

}  // namespace

Command add_reduce(CLI::App& parent) {
  CLI::App* app = parent.add_subcommand("reduce", "Shrink a failing case while it fails in the same way");
  app->add_option("CASE")->description("A case folder or an .onnx file that `check` fails")->required();
  app->add_option("--out")
      ->description("A new or empty folder, which becomes the reduced case (required)")
      ->type_name("DIR");
  add_input_options(*app);
  add_target_options(*app);
  app->footer("Example:\n  jostle reduce model.onnx --out small");
  return {app, [app] { return reduce(*app); }};
}

}  // namespace jostle
