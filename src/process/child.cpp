#include "process/child.hpp"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>
#include <fstream>
#include <map>
#include <mutex>

#include "base/errors.hpp"
#include "base/files.hpp"
#include "base/layout.hpp"
#include "process/interrupt.hpp"
#include "process/own_time.hpp"

namespace jostle {
namespace {

constexpr int watch_interval_ms = 20;

/// The Python API starts children from several threads.
std::mutex children_mutex;
/// For each, whether its own children count too.
std::map<pid_t, bool> living_children;
/// A fork of that Python must not inherit the lock while it is held.
[[maybe_unused]] const int fork_handlers = pthread_atfork(
    [] { children_mutex.lock(); }, [] { children_mutex.unlock(); }, [] { children_mutex.unlock(); });

void note_child(pid_t pid, bool with_descendants) {
  const std::scoped_lock lock(children_mutex);
  living_children[pid] = with_descendants;
}

std::vector<std::string> environment_with(const std::vector<std::string>& variables) {
  std::vector<std::string> all = variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view name(*entry, std::strcspn(*entry, "=") + 1);
    if (std::ranges::none_of(variables, [&](const std::string& given) { return given.starts_with(name); })) {
      all.emplace_back(*entry);
    }
  }
  return all;
}

std::string signal_name(int signal) {
  // Not static, since a static child may be stopped after later statics are gone.
  const std::map<int, const char*> names{{SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},
                                         {SIGILL, "SIGILL"},   {SIGKILL, "SIGKILL"}, {SIGSEGV, "SIGSEGV"},
                                         {SIGTERM, "SIGTERM"}, {SIGTRAP, "SIGTRAP"}};
  return names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal);
}

double cpu_seconds_of(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1e-6;
}

double cpu_seconds_of_process(pid_t pid, bool with_descendants) {
  clockid_t clock = 0;
  timespec used{};
  if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &used) != 0) return 0;
  double seconds = static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) * 1e-9;
  if (!with_descendants) return seconds;
  std::string status;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), status);
  // After the name come the state and twelve more fields, then the ticks of the children that have ended.
  const std::vector<std::string> fields = split(status.substr(status.rfind(')') + 1), " ");
  if (fields.size() > 14)
    seconds += (std::stod(fields[13]) + std::stod(fields[14])) / static_cast<double>(sysconf(_SC_CLK_TCK));
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", pid));
  for (pid_t child = 0; children >> child;) seconds += cpu_seconds_of_process(child, true);
  return seconds;
}

/// Of the process, or of its largest descendant if that is more.
double resident_mb_of(pid_t pid, bool with_descendants) {
  double total = 0;
  double resident = 0;
  std::ifstream(fmt::format("/proc/{}/statm", pid)) >> total >> resident;
  double most = resident * static_cast<double>(sysconf(_SC_PAGESIZE)) / (1 << 20);
  if (!with_descendants) return most;
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", pid));
  for (pid_t child = 0; children >> child;) most = std::max(most, resident_mb_of(child, true));
  return most;
}

}  // namespace

std::vector<char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

void Child::count_descendants() const { note_child(pid_, true); }

double Child::cpu_seconds() const { return pid_ > 0 ? cpu_seconds_of_process(pid_, false) : 0; }

Channel Child::connect() {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw SystemError("cannot create a socket: {}", std::strerror(errno));
  }
  channel_ = std::make_unique<Channel>(ends[0]);
  output_ = static_cast<int>(syscall(SYS_memfd_create, "output", 1 /* close on exec */));
  fcntl(output_, F_SETFL, O_APPEND);
  return Channel(ends[1]);
}

Child::Child(Child& original, CopyOf /*tag*/) {
  const Channel far_end = connect();
  original.channel_->send_descriptors({far_end.descriptor(), output_});
  std::int64_t pid = -1;
  while (read(original.descriptor(), &pid, sizeof(pid)) < 0 && errno == EINTR) {
  }
  pid_ = static_cast<pid_t>(pid);
  if (pid_ <= 0) {
    close(output_);
    throw SystemError("a process could not copy itself");
  }
  setpgid(pid_, pid_);
  note_child(pid_, false);
}

Child::Child(const std::vector<std::string>& command, const std::vector<std::string>& variables) {
  const Channel far_end = connect();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output_, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output_, STDERR_FILENO);
  posix_spawn_file_actions_adddup2(&actions, far_end.descriptor(), child_descriptor);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  const std::vector<std::string> environment = environment_with(variables);
  const int error = posix_spawnp(&pid_, command.front().c_str(), &actions, &attributes,
                                 c_strings(command).data(), c_strings(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    close(output_);
    throw NotInstalled("{}: cannot start: {}", command.front(), std::strerror(error));
  }
  note_child(pid_, false);
}

Child::~Child() {
  if (pid_ > 0) stop();
  close(output_);
}

void Child::send(const Message& message) {
  std::ignore = ftruncate(output_, 0);
  waiting_ = {};
  channel_->send(message);
}

std::optional<Reply> Child::poll(const Limits& limits, int wait_ms) {
  std::optional<Message> message = channel_->take();
  pollfd readable{.fd = descriptor(), .events = POLLIN};
  for (; !message && ::poll(&readable, 1, wait_ms) > 0; wait_ms = 0) {
    if (!channel_->read_some()) return stop();
    message = channel_->take();
  }
  if (message) {
    waiting_ = {};
    return std::move(*message);
  }
  // Most answers come sooner than memory can grow, and reading /proc is not free.
  if (waiting_.seconds() * 2000 >= watch_interval_ms && resident_mb() > limits.memory_mb)
    return stop(Death::Cause::memory_limit, limits);
  if (waiting_.seconds() > limits.seconds) return stop(Death::Cause::time_limit, limits);
  return std::nullopt;
}

Reply Child::receive(const Limits& limits) {
  // What comes of this wait may be a verdict, which the machine's load must not decide.
  for (OwnTime time(pid_, limits.seconds); !time.is_up();) {
    if (std::optional<Reply> reply = poll({INFINITY, limits.memory_mb}, watch_interval_ms))
      return std::move(*reply);
  }
  return stop(Death::Cause::time_limit, limits);
}

Death Child::wait() {
  for (siginfo_t ended{};
       waitid(P_PID, pid_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;) {
    throw_if_interrupted();
    usleep(2000);
  }
  return stop();
}

double Child::resident_mb() const { return resident_mb_of(pid_, caps_descendants_); }

std::string Child::output(off_t most_bytes) const {
  const off_t size = lseek(output_, 0, SEEK_END);
  std::string tail(std::clamp<off_t>(size, 0, most_bytes), '\0');
  const ssize_t count = pread(output_, tail.data(), tail.size(), size - static_cast<off_t>(tail.size()));
  tail.resize(std::max<ssize_t>(count, 0));
  return tail;
}

Death Child::stop() {
  int status = 0;
  if (pid_ > 0) {
    // A process that is already dying keeps the status that it has.
    kill(-pid_, SIGKILL);
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    // What it started may have been adopted by this process.
    while (waitpid(-pid_, nullptr, 0) > 0) {
    }
    const std::scoped_lock lock(children_mutex);
    living_children.erase(pid_);
    pid_ = -1;
  }
  if (WIFSIGNALED(status))
    return {Death::Cause::signal, WTERMSIG(status), "killed by " + signal_name(WTERMSIG(status)), output()};
  const int code = WEXITSTATUS(status);
  return {Death::Cause::exit, code, fmt::format("exited with status {}", code), output()};
}

Death Child::stop(Death::Cause passed, const Limits& limits) {
  return {.cause = passed,
          .summary = passed == Death::Cause::time_limit
                         ? fmt::format("gave no answer in {} s", limits.seconds)
                         : fmt::format("used more than {} MB of memory", limits.memory_mb),
          .output = stop().output};
}

void serve_copies(Channel& channel, const std::function<void()>& before_each) {
  while (const std::optional<std::array<int, 2>> descriptors = channel.receive_descriptors()) {
    const auto [socket, output] = *descriptors;
    before_each();
    // Unlike fork, this makes a sibling, which the parent can then wait for and measure like any child.
    const std::int64_t pid = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, 0, 0, 0, 0);
    if (pid == 0) {
      dup2(socket, channel.descriptor());
      dup2(output, STDOUT_FILENO);
      dup2(output, STDERR_FILENO);
    }
    close(socket);
    close(output);
    if (pid == 0) return die_with_parent();
    // Written without the heap, so that every copy starts from the same one.

    std::ignore = write(channel.descriptor(), &pid, sizeof(pid));
  }
  _exit(0);
}

Json await_start(Child& child) {
  Reply reply = child.receive({.seconds = 300, .memory_mb = 16384});
  if (const auto* death = std::get_if<Death>(&reply)) {
    const std::string line = last_line(death->output);
    throw InputError("{}", line.empty() ? "it " + death->summary : line);
  }
  return std::get<Message>(reply).header;
}

std::vector<std::string> python_command(const std::string& python, const std::string& module) {
  return {python, "-B", package_folder() / "start.py", "jostle." + module};
}

std::string run_program(const std::vector<std::string>& command) {
  Child child(command);
  if (const Death death = child.wait(); death.cause != Death::Cause::exit || death.code != 0)
    throw SystemError("{} failed: {}", command.front(), one_line(child.output(600)));
  return child.output(INT32_MAX);
}

double own_cpu_seconds() { return cpu_seconds_of(RUSAGE_SELF); }

double family_cpu_seconds() {
  double seconds = own_cpu_seconds() + cpu_seconds_of(RUSAGE_CHILDREN);
  const std::scoped_lock lock(children_mutex);
  for (const auto& [child, with_descendants] : living_children)
    seconds += cpu_seconds_of_process(child, with_descendants);
  return seconds;
}

int available_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

}  // namespace jostle
