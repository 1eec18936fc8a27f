#include "targets/adapter.hpp"

#include <absl/strings/ascii.h>

#include <cmath>

#include "base/layout.hpp"
#include "base/random.hpp"
#include "graph/proto.hpp"
#include "process/machine_faults.hpp"
#include "process/scratch.hpp"
#include "targets/control.hpp"
#include "targets/exchange.hpp"
#include "targets/gpu.hpp"
#include "targets/pytorch.hpp"
#include "targets/rewriting.hpp"

namespace jostle {
namespace {

constexpr std::string_view scratch_mark = "{scratch}";
/// The parameters of `compile` that follow the case and the options, and so are no settings.
constexpr std::array reserved_parameters{"optimize", "without", "dynamic", "device", "screen"};

fs::path native_module() { return program_folder() / "libjostle-crash-trace.so"; }

/// A built-in adapter's text from its first import on, without what only a run needs.
std::string body_of(const fs::path& file) {
  constexpr std::string_view preamble_end = "import annotations\n";
  const std::string text = read_file(file);
  const std::size_t at = text.find(preamble_end);
  const std::string body = text.substr(at == std::string::npos ? 0 : at + preamble_end.size());
  return body.substr(0, body.find("\n\n# Reproducers end here."));
}

/// The user's files that decide what a target does, other than its library.
std::vector<fs::path> sources_of(const TargetName& name, const fs::path& folder) {
  if (!name.is_users()) return {};
  std::vector<fs::path> sources{name.adapter()};
  if (const std::optional<fs::path> manifest = manifest_file(name.adapter())) sources.push_back(*manifest);
  for (const std::string& word :
       name.kind == TargetName::Kind::command ? split(name.command(), " '\"") : Names()) {
    if (std::error_code error; fs::is_regular_file(folder / word, error)) sources.push_back(folder / word);
  }
  return sources;
}

/// The value of `--set key=text`, for a parameter whose default has the Python `type`.
Json typed_setting(const std::string& key, const std::string& text, const std::string& type, bool is_users) {
  if (type == "bool") {
    if (const std::optional<bool> flag = parse_flag(text)) return *flag;
    throw InputError("--set {}={}: expected true or false", key, text);
  }
  if (type != "int" && type != "float") {
    if (is_users || !is_number_or_flag(text)) return text;
    throw InputError("the finding's setting {0} may name a file; if you trust it, add --set {0}={1}", key,
                     text);
  }
  const double number = parse_number(text).value_or(NAN);
  if (type == "float" && std::isfinite(number)) return number;
  if (number == std::trunc(number) && std::abs(number) < 0x1p53) return static_cast<std::int64_t>(number);
  throw InputError("--set {}={}: expected a {}number", key, text, type == "int" ? "whole " : "");
}

/// The worker marks each stage in its output, for when it does not come back.
std::string last_stage_in(const std::string& output) {
  constexpr std::string_view mark = "\nstage ";
  const std::size_t at = output.rfind(mark);
  return at == std::string::npos ? "" : split(output.substr(at + mark.size(), 10) + " run", " \n").front();
}

bool exits_before_adapter(const Response& response) {
  const auto* death = std::get_if<Death>(&response);
  return death != nullptr && death->cause == Death::Cause::exit && last_stage_in(death->output).empty();
}

class AdaptedTarget final : public ControlledTarget {
 public:
  AdaptedTarget(const TargetName& name, const Manifest& manifest, const TargetOptions& options,
                const std::string& python)
      : ControlledTarget(name.is_users() ? Names{"Identity", "Add", "Relu"} : Names{"Add", "Relu"}),
        name_(name),
        traits_{manifest},
        build_{name.build_name(options.device != "cpu")},
        limitations_(manifest.unsupported),
        has_users_python_(!options.python.empty()),
        worker_(command(python), manifest.limits, variables(python, options.device)) {
    // A mistake in either file must not wait for a finding.
    read_file(name.adapter());
    if (!traits_.reproducer.empty()) Script().add(traits_.reproducer, "run");
    greeting_ = start();
    has_started_ = true;
    take_options(options);
    traits_.rewrites = greeting_.transforms;
    traits_.has_evaluator = greeting_.evaluates;
    if (traits_.rewrites && traits_.is_translated) fail("`transform` takes only ONNX models");
    if (!takes("optimize") && !traits_.rewrites) traits_.unoptimized.clear();
    traits_.range.lacks = {greeting_.lacks.begin(), greeting_.lacks.end()};
    for (const char* extension : known_extensions) {
      if (!contains(traits_.extensions, extension)) traits_.range.lacks.insert(extension);
    }
    // NumPy has no such types.
    traits_.range.lacks.insert({"bfloat16", "beyond-numpy"});
    if (!contains(traits_.extensions, ml_domain)) traits_.range.lacks.insert("labels");
    traits_.probe = greeting_.loads ? Traits::Probe::forms : Traits::Probe::operators;
    if (traits_.rewrites) traits_.probe = Traits::Probe::none;
    traits_.can_screen = takes("screen");
    traits_.shows_code = !greeting_.library.empty();
    identify(python, sources_of(name, options.folder));
    if (greeting_.warms_up) worker_.warm_up_with(warm_up());
    // This also has it load what it imports only when it is first used.
    if (name.is_users() || traits_.rewrites) require_sign_of_life();
    if (!greeting_.warms_up && traits_.forks) worker_.copy_as_it_is();
  }

  const Build& build() const override { return build_; }
  const Traits& traits() const override { return traits_; }
  std::optional<double> seconds_at_work() const override { return seconds_; }
  Names suspect_passes(const std::string& /*model*/, const Graph& /*graph*/) override {
    return takes("without") ? greeting_.passes : Names();
  }
  void forget_answer() override { last_request_.reset(); }
  bool stops_forking() override {
    if (greeting_.warms_up || !std::exchange(traits_.forks, false)) return false;
    worker_.warm_up_with({});
    return true;
  }

  void stop_worker() override {
    worker_.stop();
    last_request_.reset();
  }

  Outcome attempt(const std::string& model, const Graph& graph, const Mode& mode) override {
    if (traits_.rewrites && !mode.optimize && !mode.load_only) return run_unchanged(graph);
    // A tool may save over the file that it is given.
    if (traits_.rewrites && !mode.path.empty())
      return {Outcome::Kind::unsupported, {}, "it is too large to be rewritten whole"};
    if (traits_.rewrites && greeting_.newest_opset > 0 && graph.opset > greeting_.newest_opset)
      return {
          Outcome::Kind::unsupported, {}, fmt::format("its onnx ends at opset {}", greeting_.newest_opset)};
    if (!traits_.is_translated) return run_file(model, graph, mode);
    return run_as_program(graph, mode, traits_.exports, std::bind_front(&AdaptedTarget::run_file, this));
  }

  Outcome evaluate(const std::string& model, const Graph& graph) override {
    wire::Request request = request_for(model, graph, {});
    request.action = wire::Action::evaluate;
    start();
    const Response response = ask_to_run(worker_, std::move(request), graph, {});
    require_innocent_adapter(response);
    return outcome_of(response, limitations_);
  }

  std::string placement(const std::string& model, const Graph& graph, const Mode& mode) override {
    if (!greeting_.places || traits_.is_translated) return {};
    wire::Request request = request_for(model, graph, mode);
    request.action = wire::Action::place;
    start();
    const Response response = ask_to_run(worker_, std::move(request), graph, mode);
    const auto* answer = std::get_if<wire::Answer>(&response);
    return answer != nullptr && answer->ending == wire::Ending::done ? one_line(answer->message) : "";
  }

  const BlockMap& watch_blocks() override {
    if (!traits_.shows_code) return Target::watch_blocks();
    if (blocks_) return *blocks_;
    BlockMap map = map_blocks(build_.path, library_fingerprint_);
    const auto [graph, model] = trivial_case("Identity", usual_opset);
    plant_breakpoints(worker_, map, warm_up(),
                      {request_for(model, graph, {.fresh_byte = {}, .traces_blocks = true})});
    return blocks_.emplace(std::move(map));
  }

  void add_run(Script& script, const Graph& graph, const Values& /*values*/, bool optimize) override {
    std::string arguments;
    Script::Holes holes;
    for (const Json keywords = keywords_for(graph, {.optimize = optimize});
         const auto& [key, value] : keywords.items()) {
      holes[absl::AsciiStrToUpper(key)] = python_literal(value);
      arguments += fmt::format(", {}={}", key, python_literal(value));
    }
    if (!traits_.reproducer.empty()) return script.add(traits_.reproducer, "run", holes);

    const fs::path file = template_file("adapter");
    Json variables;
    for (const std::string& pair : traits_.variables) {
      const std::size_t equals = pair.find('=');
      if (!mentions(pair, scratch_mark)) variables[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
    if (!variables.empty()) script.add(file, "variables", {{"VARIABLES", python_literal(variables)}});
    const bool is_loaded = name_.kind == TargetName::Kind::adapter;
    if (is_loaded) {
      script.add(file, "load",
                 {{"NAME", python_literal(name_.name)}, {"SOURCE", python_block(greeting_.source)}});
    } else {
      script.add_code(body_of(name_.adapter()));
    }
    const std::string owner = is_loaded ? "adapter." : "";
    script.add(traits_.rewrites ? template_file("rewriting") : file, "run",
               {{"COMPILE", owner + (traits_.rewrites ? "transform" : "compile")},
                {"DROPS", python_literal(traits_.drops_unused_inputs)},
                {"ARGUMENTS", (greeting_.loads ? owner + "load(path)" : "path") + arguments},
                {"RUN", owner + "run"},
                {"NAMES", is_loaded ? "vars(adapter)" : "globals()"}});
  }

 private:
  Names command(const std::string& python) const {
    Names words = python_command(python, "workers.host");
    words.insert(words.end(), {name_.adapter(), native_module(), scratch_.path()});
    return words;
  }

  Names variables(const std::string& python, const std::string& device) const {
    Names all = traits_.needs_cxx ? compiler_variables(python) : Names();
    for (const std::string& pair : traits_.variables)
      all.push_back(replaced(pair, scratch_mark, scratch_.path().string()));
    // Such a compiler may take a GPU as soon as it reads a model.
    if (traits_.needs_gpu() && device != "cpu") all.push_back(only_gpu(device));
    all.emplace_back("PYTHONHASHSEED=0");
    const char* preloaded = std::getenv("LD_PRELOAD");
    all.push_back(
        fmt::format("LD_PRELOAD={} {}", preloaded != nullptr ? preloaded : "", native_module().string()));
    return all;
  }

  bool takes(const std::string& parameter) const { return greeting_.parameters.contains(parameter); }

  /// Makes the keywords of the options, and notes which keys of `--set` it takes.
  void take_options(const TargetOptions& options) {
    if (options.refuses_ignored && options.device != "cpu" && !takes("device") && !traits_.needs_gpu())
      throw InputError(
          "--device {} does not apply to {}{}", options.device, build_.name,
          name_.kind == TargetName::Kind::adapter ? ", whose compile has no parameter `device`" : "");
    keywords_ = {{"threads", options.threads}, {"device", options.device}};
    if (name_.kind == TargetName::Kind::command) {
      keywords_.update({{"command", name_.command()}, {"folder", options.folder}});
      return;
    }
    if (const auto entries = session_entries(options); !entries.empty() && takes("session"))
      keywords_["session"] = entries;
    for (const auto& [parameter, type] : greeting_.parameters) {
      if (contains(reserved_parameters, parameter)) continue;
      traits_.takes.insert(parameter == "session" ? std::string(session_prefix) : lower_case(parameter));
      for (const auto& [key, text] : options.settings) {
        if (parameter != "session" && lower_case(key) == lower_case(parameter))
          keywords_[parameter] = typed_setting(key, text, type, options.demanded.contains(key));
      }
    }
  }

  /// Completes the build. A run is resumed by its fingerprint, so what goes into that must stay as it is.
  void identify(const std::string& python, const std::vector<fs::path>& sources) {
    const std::string& library = greeting_.library;
    const bool is_users_adapter = name_.kind == TargetName::Kind::adapter;
    Json keywords = keywords_;
    // A command is the same one wherever its files are moved.
    if (name_.kind == TargetName::Kind::command) keywords.erase("folder");
    std::string contents;
    for (const fs::path& file : sources) contents += fingerprint_of(file);
    if (!library.empty()) library_fingerprint_ = fingerprint_of(library);
    // The bundled Python lies elsewhere in each release of Jostle.
    const bool names_python = library.empty() && python != bundled_python();
    const std::string identity = to_text({build_.name, greeting_.version, keywords}) +
                                 (names_python ? python : "") + contents +
                                 (is_users_adapter ? greeting_.loaded_files : "") + library_fingerprint_;
    build_.version = greeting_.version;
    build_.path = !library.empty() ? library : (is_users_adapter ? name_.spec : python);
    build_.fingerprint = fmt::format("{:016x}", stable_hash(identity));
    if (!contents.empty())
      build_.contents = fmt::format("{:016x}", stable_hash(contents + library_fingerprint_));
  }

  std::vector<wire::Request> warm_up() const {
    return std::vector<wire::Request>(greeting_.warms_up || traits_.forks ? 1 : 0,
                                      {.action = wire::Action::warm_up});
  }

  /// Those that `compile` takes.
  Json keywords_for(const Graph& graph, const Mode& mode) const {
    Json all = keywords_;
    all.update(
        {{"optimize", mode.optimize}, {"without", mode.without_pass}, {"dynamic", !graph.symbols.empty()}});
    if (screens) all["screen"] = true;
    std::erase_if(all.get_ref<Json::object_t&>(), [&](const auto& pair) { return !takes(pair.first); });
    return all;
  }

  wire::Request request_for(const std::string& model, const Graph& graph, const Mode& mode) const {
    wire::Request request = run_request(model, graph, mode);
    request.keywords = keywords_for(graph, mode);
    if (traits_.rewrites) {
      request.inputs.clear();
      request.blobs.resize(1);
    }
    request.input_names = graph.inputs;
    request.output_names = graph.outputs;
    return request;
  }

  /// `file` is what the adapter is given: a serialised model, or a program.
  Outcome run_file(const std::string& file, const Graph& graph, const Mode& mode) {
    // A compiler may take a sequence for a tensor, and iterate over that without end.
    const auto is_sequence = [&](const std::string& name) { return graph.leaves.at(name).is_sequence(); };
    if (traits_.range.lacks.contains("sequence") && std::ranges::any_of(graph.inputs, is_sequence))
      return {Outcome::Kind::unsupported, {}, "the target lacks sequences as inputs"};
    wire::Request request = request_for(file, graph, mode);
    // A target with one mode would be asked everything twice.
    std::optional<wire::Request> question;
    if (traits_.unoptimized.empty()) question.emplace(request).traced = false;
    if (question && question == last_request_) return last_outcome_;

    start();
    const Stopwatch clock;
    Response response = ask_to_run(worker_, std::move(request), graph, mode);
    if (exits_before_adapter(response)) {
      // An earlier case has damaged the worker.
      start();
      response = ask_to_run(worker_, request_for(file, graph, mode), graph, mode);
    }
    require_innocent_adapter(response);
    const auto* death = std::get_if<Death>(&response);
    seconds_ += death != nullptr ? clock.seconds() : std::get<wire::Answer>(response).seconds;
    last_outcome_ = outcome_of(response, limitations_);
    if (traits_.rewrites && last_outcome_.kind == Outcome::Kind::ran && !mode.load_only)
      last_outcome_ = outcome_of_models(std::get<wire::Answer>(response), file, graph);
    if (death != nullptr) last_outcome_.stage = last_stage_in(death->output);
    const bool repeats = last_outcome_.kind != Outcome::Kind::timeout || mode.patience >= 1;
    last_request_ = repeats ? std::move(question) : std::nullopt;
    Outcome outcome = last_outcome_;
    if (mode.traces_blocks && blocks_) outcome.blocks = blocks_of(worker_, response);
    return outcome;
  }

  Outcome outcome_of_models(wire::Answer& answer, const std::string& given, const Graph& graph) const {
    onnx::ModelProto original;
    require(original.ParseFromString(given), "the model does not parse");
    std::vector<Outcome> all;
    all.reserve(answer.models.size());
    for (std::size_t i = 0; i < answer.models.size(); ++i)
      all.push_back(run_rewritten({answer.models[i], std::move(answer.blobs.at(i))}, graph, original,
                                  traits_.drops_unused_inputs));
    Outcome first = std::move(all.at(0));
    first.further.assign(all.begin() + 1, all.end());
    return first;
  }

  /// What goes wrong in a built-in adapter is the machine's fault, unless it comes from what the user named.
  [[noreturn]] void fail(const std::string& cause, bool is_misnamed = false) const {
    const std::string message =
        fmt::format("--target {}: {}", name_.kind == TargetName::Kind::adapter ? name_.spec : build_.name,
                    one_line(cause));
    if ((is_misnamed || name_.is_users()) && !blames_machine(cause)) throw InputError("{}", message);
    throw SystemError("{}", message);
  }

  /// Sees to it that there is a worker.
  const wire::Greeting& start() try { return worker_.greeting(); } catch (const std::runtime_error& error) {
    const bool is_missing = dynamic_cast<const NotInstalled*>(&error) != nullptr;
    fail(fmt::format("it does not start: {}", error.what()),
         is_missing && has_users_python_ && !has_started_);
  }

  void require_innocent_adapter(const Response& response) const {
    if (const auto* death = std::get_if<Death>(&response)) {
      if (exits_before_adapter(response) && !traits_.exit_is_crash)
        fail(fmt::format("its worker {}: {}", death->summary, last_line(death->output)));
      if (death->cause == Death::Cause::exit && !traits_.exit_is_crash)
        fail(fmt::format("it {} in the stage {}", death->summary, last_stage_in(death->output)));
      return;
    }
    const auto& answer = std::get<wire::Answer>(response);
    if (answer.ending == wire::Ending::broken)
      throw SystemError("--target {}: {}", build_.name, one_line(answer.message));
    if (answer.ending == wire::Ending::adapter_fault || answer.ending == wire::Ending::missing)
      fail(answer.message, answer.ending == wire::Ending::missing);
  }

  /// An adapter that fails on everything would otherwise make a finding of every operator.
  void require_sign_of_life() {
    std::string cause;
    int hangs = 0;
    for (const char* op : {"Identity", "Add", "Relu"}) {
      // Two outputs show a `run` that gives only the first.
      Graph graph = trivial_case(op, usual_opset).first;
      graph.nodes.push_back({op, graph.nodes.front().inputs, {"z"}});
      graph.outputs.emplace_back("z");
      const Tensor& x = graph.leaves.at("x");
      const Outcome outcome = attempt(to_proto(graph, {{"y", x}, {"z", x}}).SerializeAsString(), graph, {});
      const bool ran = outcome.kind == Outcome::Kind::ran;
      if (faults_model(outcome.stage) || outcome.kind == Outcome::Kind::unsupported ||
          (ran && outcome.outputs.size() == 2))
        return;
      cause = ran ? fmt::format("it gave {} of 2 outputs", outcome.outputs.size()) : outcome.message;
      if (outcome.kind == Outcome::Kind::timeout && ++hangs == 2) break;
    }
    fail("it cannot run even Identity, Add or Relu: " + cause);
  }

  TargetName name_;
  Traits traits_;
  Build build_;
  Limitations limitations_;
  bool has_users_python_;
  bool has_started_ = false;
  Scratch scratch_;
  Worker worker_;
  wire::Greeting greeting_;
  /// From the options, whether or not `compile` takes them.
  Json keywords_;
  std::string library_fingerprint_;
  std::optional<BlockMap> blocks_;
  std::optional<wire::Request> last_request_;
  Outcome last_outcome_;
  double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Target> open_adapter(const TargetName& name, const Manifest& manifest,
                                     const TargetOptions& options, const std::string& python) {
  remove_abandoned_scratch();
  return std::make_unique<AdaptedTarget>(name, manifest, options, python);
}

}  // namespace jostle
