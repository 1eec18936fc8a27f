#include <fcntl.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/config_file.hpp"
#include "cluster/station.hpp"
#include "process/interrupt.hpp"
#include "process/scratch.hpp"

namespace jostle {
namespace {

ExitStatus run(int argc, char** argv) {
  CLI::App app(
      "Jostle finds bugs in deep-learning compilers, libraries and trained models, and hands each over small "
      "and "
      "reproducible.",
      "jostle");
  app.set_version_flag("--version", std::function(version_text),
                       "Print the build, and the versions of its targets");
  app.require_subcommand(0, 1);
  app.footer(
      "Start with `jostle fuzz compiler`, `fuzz library` or `fuzz model`. Every command takes --help.\n\n"
      "Exit status: 0 done, 1 a failure was seen, 2 bad usage or input, 3 Jostle failed, 4 nothing was "
      "judged, 130 interrupted.");
  std::vector<Command> commands = add_fuzz(app);
  commands.insert(commands.end(), {add_generate(app), add_check(app), add_reduce(app), add_replay(app)});
  CLI::App& coverage =
      *app.add_subcommand("coverage", "Measure what a set of tests reaches")->require_subcommand(1);
  commands.insert(commands.end(), {add_code_coverage(coverage), add_neuron_coverage(coverage),
                                   add_compare(app), add_report(app), add_accept(app), add_merge(app),
                                   add_export(app), add_setup(app), add_doctor(app)});
  for (const Command& command : commands) add_config_options(*command.app);
  commands.push_back(add_completion(app));

  // These two are for programs, so they are in no help.
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 3 && words[0] == "station") {
    serve_as_station(std::stoi(words[1]), std::stoi(words[2]));
    return ExitStatus::done;
  }
  if (!words.empty() && words[0] == "complete") {
    print_completions(app, {words.begin() + 1, words.end()});
    return ExitStatus::done;
  }
  try {
    app.parse(argc, argv);
    for (const Command& command : commands) {
      if (!command.app->parsed()) continue;
      if (command.app->get_name() != "completion") apply_config_file(*command.app);
      return command.run();
    }
  } catch (const CLI::Success& request) {
    app.exit(request);
    return ExitStatus::done;
  } catch (const CLI::ParseError& error) {
    throw InputError("{} (see --help)", error.what());
  }
  std::fputs(app.help().c_str(), stderr);
  return ExitStatus::bad_input;
}

ExitStatus run_and_report(int argc, char** argv) {
  try {
    const ExitStatus status = run(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw SystemError("cannot write to standard output");
    return status;
  } catch (const Interrupted&) {
    return ExitStatus::interrupted;
  } catch (const InputError& error) {
    print_error(error.what());
    return ExitStatus::bad_input;
  } catch (const std::exception& error) {
    print_error(error.what());
    return ExitStatus::broken;
  }
}

}  // namespace

void print_error(std::string_view message) {
  std::fputs(("jostle: " + one_line(message, 2000) + "\n").c_str(), stderr);
}

void print_note(const std::string& note) { std::fputs((one_line(note) + "\n").c_str(), stderr); }

}  // namespace jostle

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only running out of memory escapes
  // With a standard stream closed, the first file or socket would take its place.
  for (int stream = 0; stream < 3; ++stream) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
  jostle::catch_interrupts();
  const jostle::ExitStatus status = jostle::run_and_report(argc, argv);
  // Jobs are killed when they are no longer needed, so they cannot clear up after themselves.
  jostle::remove_abandoned_scratch();
  return static_cast<int>(status);
}
