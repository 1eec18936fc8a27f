#include <fcntl.h>

#include "cli/command_line.hpp"
#include "cli/commands.hpp"
#include "cli/output.hpp"
#include "cluster/station.hpp"
#include "process/interrupt.hpp"
#include "process/scratch.hpp"
#include "programs/commands.hpp"
#include "programs/fronts.hpp"

namespace jostle {
namespace {

std::vector<Command> all_commands() {
  std::vector<Command> commands{{.help = "Jostle finds bugs in deep-learning compilers, libraries and "
                                         "trained models, and hands each over small and reproducible.",
                                 .footer = "Start with `jostle fuzz compiler`, `fuzz library` or `fuzz "
                                           "model`. Every command takes --help.\n\n"
                                           "Exit status: 0 done, 1 a failure was seen, 2 bad usage or input, "
                                           "3 Jostle failed, 4 nothing was judged, 130 interrupted."},
                                {"fuzz", "Search for bugs"},
                                {"coverage", "Measure what a set of tests reaches"}};
  for (const Front* front : fronts()) {
    commands.push_back(fuzz_command(*front));
    std::ranges::move(front->commands(), std::back_inserter(commands));
  }
  commands.insert(commands.end(),
                  {replay_command(), bisect_command(), compare_command(), report_command(), accept_command(),
                   merge_command(), setup_command(), doctor_command(), completion_command()});
  return commands;
}

ExitStatus run(int argc, char** argv) {
  register_fronts();
  // This is for a cluster's workers, so it is in no help.
  if (const Names words(argv + 1, argv + argc); words.size() == 3 && words[0] == "station") {
    serve_as_station(std::stoi(words[1]), std::stoi(words[2]));
    return ExitStatus::done;
  }
  return run_command_line(all_commands(), version_text, argc, argv);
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
