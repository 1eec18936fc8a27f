// jostle._core, on which python/jostle builds its API. Like the command, it leaves models and tensors to
// jobs: a crash there cannot take the interpreter down, and no second copy of ATen or protobuf is loaded
// beside the user's.
#include <nanobind/nanobind.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <mutex>

#include "base/layout.hpp"
#include "model/front/options.hpp"
#include "process/interrupt.hpp"
#include "process/resources.hpp"
#include "programs/fronts.hpp"
#include "protocol/job.hpp"
#include "report/summary.hpp"

namespace nb = nanobind;

namespace jostle {
namespace {

/// Python handles signals on this thread alone.
unsigned long main_thread = 0;
/// How many threads wait to close the job that this one is using.
thread_local const std::atomic<int>* closers = nullptr;

/// Runs Python's signal handlers. What one raises stays pending.
bool python_was_interrupted() {
  if (closers != nullptr && *closers > 0) return true;
  if (PyThread_get_thread_ident() != main_thread) return false;
  const nb::gil_scoped_acquire gil;
  return PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
}

template <class Work>
auto without_gil(const Work& work) {
  try {
    const nb::gil_scoped_release release;
    return work();
  } catch (const Interrupted&) {
    if (PyErr_Occurred() == nullptr) throw SystemError("another thread closed it during the call");
    throw nb::python_error();
  }
}

Files to_files(const nb::dict& given) {
  Files files;
  for (const auto& [name, value] : given) {
    const auto contents = nb::cast<nb::bytes>(value);
    files[nb::cast<std::string>(name)] = {contents.c_str(), contents.size()};
  }
  return files;
}

/// A job that any thread may use. One that is interrupted or closed starts again with the next request.
class SharedJob {
 public:
  explicit SharedJob(const Options& options)
      : job_(options, [this](const std::string& note) { notes_.push_back(note); }) {}

  void prepare() {
    use([&] { job_.prepare(); });
  }

  /// Takes the header of a message as JSON, and its files. Gives the same of the reply, with the job's
  /// `notes`.
  nb::tuple ask(const std::string& header, const nb::dict& files) {
    Message request{Json::parse(header)};
    Files given = to_files(files);
    attach(request, given);
    Message reply = use([&] {
      job_.send(request);
      Message answer = job_.await();
      answer.header["notes"] = std::exchange(notes_, {});
      return answer;
    });
    const nb::dict sent;
    for (const auto& [name, contents] : detach(reply))
      sent[name.c_str()] = nb::bytes(contents.data(), contents.size());
    return nb::make_tuple(to_text(reply.header), sent);
  }

  /// Ends a call on another thread too.
  void close() {
    const nb::gil_scoped_release release;
    ++closers_;
    const std::scoped_lock lock(mutex_);
    --closers_;
    job_.stop();
  }

 private:
  template <class Work>
  std::invoke_result_t<Work> use(const Work& work) {
    return without_gil([&] {
      std::unique_lock lock(mutex_, std::defer_lock);
      while (!lock.try_lock_for(std::chrono::milliseconds(50))) throw_if_interrupted();
      closers = &closers_;
      const std::shared_ptr<void> forget(nullptr, [](void*) { closers = nullptr; });
      try {
        return work();
      } catch (const Interrupted&) {
        job_.stop();
        throw;
      }
    });
  }

  std::timed_mutex mutex_;
  std::atomic<int> closers_ = 0;
  Job job_;
  std::vector<std::string> notes_;
};

/// A job for each process that uses it. A fork inherits the channel of its parent's, and perhaps a lock that
/// another thread held, so it leaves all that untouched. The GIL guards this class.
class OwnJob {
 public:
  /// The `words` are JSON, and give options of `fuzz FUZZER` as a command line would.
  OwnJob(const std::string& fuzzer, const std::string& words)
      : options_(options_of(front_named(fuzzer), Json::parse(words))) {
    get();
  }
  OwnJob(const OwnJob&) = delete;
  OwnJob& operator=(const OwnJob&) = delete;
  ~OwnJob() { forget_inherited(); }

  void prepare() { get().prepare(); }
  nb::tuple ask(const std::string& header, const nb::dict& files) { return get().ask(header, files); }
  void close() {
    forget_inherited();
    if (job_) job_->close();
  }

 private:
  static Options options_of(const Front& front, const OptionWords& words) {
    Options options = front.complete(read_options(front.part_of("fuzz").options, words));
    return options.set(option::outlives_thread, true).set(option::threads, usable_cores());
  }

  void forget_inherited() {
    // Its destructor would kill the parent's job.
    if (std::exchange(process_, getpid()) != getpid()) std::ignore = job_.release();
  }

  SharedJob& get() {
    forget_inherited();
    if (!job_) job_ = std::make_unique<SharedJob>(options_);
    return *job_;
  }

  Options options_;
  pid_t process_ = getpid();
  std::unique_ptr<SharedJob> job_;
};

std::string read_run(const fs::path& folder) {
  return without_gil([&] {
    if (!Store::holds_run(folder)) throw InputError("{}: not a run", folder.string());
    const History run = read_history(folder);
    Json summary = runs_json({&run, 1}).at("runs").at(0);
    summary["options"] = run.options;
    return to_text(summary);
  });
}

void save_folder(const fs::path& folder, const nb::dict& given) {
  const Files files = to_files(given);
  without_gil([&] {
    require_unused_folder(folder);
    create_output_folder(folder);
    write_folder(fs::canonical(folder), files);
  });
}

/// The same as `nb::exception`, for messages that need not be UTF-8.
template <class Failure>
void add_error(nb::module_& module, const char* name, const nb::handle& bases) {
  PyObject* type = PyErr_NewException(fmt::format("jostle.{}", name).c_str(), bases.ptr(), nullptr);
  module.attr(name) = nb::handle(type);
  nb::register_exception_translator(
      [](const std::exception_ptr& thrown, void* python_type) {
        try {
          std::rethrow_exception(thrown);
        } catch (const Failure& error) {
          PyErr_SetString(static_cast<PyObject*>(python_type), printable(error.what()).c_str());
        }
      },
      type);
}

}  // namespace
}  // namespace jostle

NB_MODULE(_core, module) {  // NOLINT: nanobind's macro
  using namespace jostle;
  main_thread =
      nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
  register_fronts();
  delegate_interrupts(python_was_interrupted);
  // A job in a global variable lives until the interpreter ends.
  nb::set_leak_warnings(false);
  module.attr("version") = jostle_version;
  add_error<InputError>(module, "InputError", PyExc_ValueError);
  add_error<SystemError>(module, "JostleError", PyExc_RuntimeError);
  add_error<JobDied>(module, "JobDiedError", module.attr("JostleError"));
  nb::class_<OwnJob>(module, "Job")
      .def(nb::init<const std::string&, const std::string&>())
      .def("prepare", &OwnJob::prepare)
      .def("ask", &OwnJob::ask)
      .def("close", &OwnJob::close);
  module.def("criteria", &coverage_criteria);
  module.def("read_run", &read_run);
  module.def("save_folder", &save_folder);
}
