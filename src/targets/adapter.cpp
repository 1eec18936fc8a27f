#include "targets/adapter.hpp"

#include "base/layout.hpp"
#include "base/random.hpp"
#include "graph/proto.hpp"
#include "process/breakage.hpp"
#include "process/scratch.hpp"
#include "targets/exchange.hpp"
#include "targets/installation.hpp"

namespace jostle {
namespace {

constexpr std::string_view script_run = R"py(with tempfile.TemporaryDirectory() as folder:
    onnx.save(model, path := folder + "/model.onnx")
    compiled = {0}compile({1}{2})
    results = [value for inputs in runs for value in {3}]
version = {4})py";

constexpr std::string_view users_outputs = R"py(

def outputs_of(answer):
    if isinstance(answer, dict):
        answer = [answer[output.name] for output in graph.output]
    answer = answer if isinstance(answer, (list, tuple)) else [answer]
    return [each if isinstance(each, list) else np.array(each) for each in answer]


)py";

fs::path native_module() { return program_folder() / "libjostle-crash-trace.so"; }

std::string plain_line(std::string_view message) { return one_line(message); }

/// An adapter's text from its first import on.
std::string body_of(const fs::path& file) {
  constexpr std::string_view preamble_end = "import annotations\n\n";
  const std::string text = read_file(file);
  return text.substr(text.find(preamble_end) + preamble_end.size());
}

class AdaptedTarget final : public Target {
 public:
  explicit AdaptedTarget(Adapter adapter)
      : adapter_(std::move(adapter)), worker_(command(), adapter_.traits.limits, variables()) {
    greeting_ = start();
    for (const auto& [keyword, option] : adapter_.demands) {
      if (takes(keyword)) continue;
      throw InputError(
          "{} does not apply to {}{}", option, adapter_.name,
          adapter_.is_built_in ? "" : fmt::format(", whose compile has no parameter `{}`", keyword));
    }
    if (!takes("session")) adapter_.keywords.erase("session");
    Traits& traits = adapter_.traits;
    if (!takes("optimize")) traits.unoptimized.clear();
    traits.range.lacks = greeting_.at("lacks");
    // NumPy has no such type.
    traits.range.lacks.insert("bfloat16");
    traits.probe = greeting_.at("loads") ? Traits::Probe::forms : Traits::Probe::operators;

    const std::string library = greeting_.at("library");
    traits.shows_code = !library.empty();
    Json keywords = adapter_.keywords;
    // A command is the same one wherever its files are moved.
    keywords.erase("folder");
    std::string identity = to_text({adapter_.name, greeting_.at("version"), keywords});
    if (library.empty()) identity += adapter_.python;
    std::string sources;
    for (const fs::path& file : adapter_.sources) sources += fingerprint_of(file);
    identity += sources;
    if (!adapter_.is_built_in) identity += greeting_.at("loaded_files").get<std::string>();
    if (!library.empty()) identity += library_fingerprint_ = fingerprint_of(library);
    build_ = {adapter_.name, greeting_.at("version"),
              !library.empty() ? library : (adapter_.is_built_in ? adapter_.python : adapter_.file.string()),
              fmt::format("{:016x}", stable_hash(identity))};
    if (!sources.empty())
      build_.contents = fmt::format("{:016x}", stable_hash(sources + library_fingerprint_));
    if (greeting_.at("copies")) worker_.warm_up_with({warm_up_});
    if (!adapter_.sources.empty()) require_sign_of_life();
  }

  const Build& build() const override { return build_; }
  const Traits& traits() const override { return adapter_.traits; }
  std::optional<double> seconds_at_work() const override { return seconds_; }
  std::vector<std::string> suspect_passes(const std::string& /*model*/, const Graph& /*graph*/) override {
    return takes("without") ? greeting_.at("passes").get<Names>() : Names();
  }
  void restart() override {
    worker_.stop();
    last_request_ = {};
  }

  Outcome run(const std::string& model, const Graph& graph, const Mode& mode) override {
    // TVM takes a sequence for a tensor, and iterates over that without end.
    const auto is_sequence = [&](const std::string& name) { return graph.leaves.at(name).is_sequence(); };
    if (traits().range.lacks.contains("sequence") && std::ranges::any_of(graph.inputs, is_sequence))
      return {Outcome::Kind::unsupported, {}, "the target lacks sequences as inputs"};
    const Message request = request_for(model, graph, mode);
    // A target with one mode would be asked everything twice.
    const bool remembers = traits().unoptimized.empty();
    Message question = remembers ? request : Message{Json::object()};
    question.header.erase("traced");
    if (remembers && question.header == last_request_.header && question.blobs == last_request_.blobs)
      return last_outcome_;

    start();
    const Stopwatch clock;
    const Reply reply = ask_to_run(worker_, request, graph, mode);
    require_innocent_adapter(reply);
    const auto* death = std::get_if<Death>(&reply);
    seconds_ +=
        death != nullptr ? clock.seconds() : std::get<Message>(reply).header.at("seconds").get<double>();
    last_outcome_ = outcome_of(reply, plain_line);
    if (death != nullptr) last_outcome_.stage = last_stage_in(death->output);
    const bool repeats = last_outcome_.kind != Outcome::Kind::timeout || mode.patience >= 1;
    last_request_ = repeats && remembers ? std::move(question) : Message();
    Outcome outcome = last_outcome_;
    if (mode.traces_blocks && blocks_) outcome.blocks = blocks_of(worker_, reply);
    return outcome;
  }

  std::string placement(const std::string& model, const Graph& graph, const Mode& mode) override {
    if (!greeting_.at("places")) return {};
    Message request = request_for(model, graph, mode);
    request.header["placement"] = true;
    start();
    const Reply reply = ask_to_run(worker_, request, graph, mode);
    const auto* message = std::get_if<Message>(&reply);
    return message != nullptr ? one_line(message->header.value("placement", "")) : "";
  }

  const BlockMap& watch_blocks() override {
    if (blocks_) return *blocks_;
    BlockMap map = map_blocks(build_.path, library_fingerprint_);
    const auto [graph, model] = trivial_case("Identity", usual_opset);
    const Message idle = request_for(model, graph, {.fresh_byte = {}, .traces_blocks = true});
    std::vector<Message> opening(greeting_.at("copies") ? 1 : 0, warm_up_);
    const std::vector<Message> plain_opening = opening;
    opening.insert(opening.end(), {plant_request(map), idle});
    try {
      worker_.warm_up_with(std::move(opening));
      worker_.greeting();
    } catch (const InputError& error) {
      worker_.warm_up_with(plain_opening);
      throw Unsupported("{}", error.what());
    }
    return blocks_.emplace(std::move(map));
  }

  Script script(const Graph& graph, const Values& /*values*/, bool optimize) override {
    std::string keywords;
    for (const Json given = keywords_for(graph, {.optimize = optimize});
         const auto& [key, value] : given.items()) {
      if (key == "without") continue;
      keywords +=
          fmt::format(", {}={}", key, value.is_boolean() ? (value ? "True" : "False") : to_text(value));
    }
    const std::string prefix = adapter_.is_built_in ? "" : "adapter.";
    const std::string model = greeting_.at("loads") ? prefix + "load(path)" : "path";
    const std::string needs = "numpy, onnx and " + adapter_.needs;
    if (adapter_.is_built_in)
      return {needs, "import tempfile\n",
              fmt::format("{}\n\n", body_of(adapter_.file)) +
                  fmt::format(script_run, prefix, model, keywords, "run(compiled, inputs)",
                              build_.version.empty() ? "\"\"" : "VERSION")};
    return {needs, "import importlib.machinery\nimport os\nimport tempfile\n",
            fmt::format("file = os.path.expanduser({})\nsys.path.append(os.path.dirname(file))\n"
                        "adapter = importlib.machinery.SourceFileLoader(\"adapter\", file).load_module()\n{}",
                        to_text(adapter_.file), users_outputs) +
                fmt::format(script_run, prefix, model, keywords, "outputs_of(adapter.run(compiled, inputs))",
                            R"(getattr(adapter, "VERSION", ""))")};
  }

 private:
  std::vector<std::string> command() const {
    std::vector<std::string> words = python_command(adapter_.python, "adapters.host");
    words.insert(words.end(), {adapter_.file, native_module(), scratch_.path()});
    return words;
  }

  std::vector<std::string> variables() const {
    std::vector<std::string> all = adapter_.variables;
    // Inductor would keep every kernel for good.
    all.push_back("TORCHINDUCTOR_CACHE_DIR=" + scratch_.path().string());
    all.emplace_back("PYTHONHASHSEED=0");
    const char* preloaded = std::getenv("LD_PRELOAD");
    all.push_back(
        fmt::format("LD_PRELOAD={} {}", preloaded != nullptr ? preloaded : "", native_module().string()));
    return all;
  }

  bool takes(const std::string& keyword) const {
    return contains(greeting_.at("keywords").get<Names>(), keyword);
  }

  Json keywords_for(const Graph& graph, const Mode& mode) const {
    Json all = adapter_.keywords;
    all.update(
        {{"optimize", mode.optimize}, {"without", mode.without_pass}, {"dynamic", !graph.symbols.empty()}});
    Json taken = Json::object();
    for (const auto& [key, value] : all.items()) {
      if (takes(key)) taken[key] = value;
    }
    return taken;
  }

  Message request_for(const std::string& model, const Graph& graph, const Mode& mode) const {
    Message request = run_request(model, graph, mode);
    request.header.update({{"keywords", keywords_for(graph, mode)},
                           {"input_names", graph.inputs},
                           {"output_names", graph.outputs}});
    return request;
  }

  static std::string last_stage_in(const std::string& output) {
    constexpr std::string_view mark = "\nstage ";
    const std::size_t at = output.rfind(mark);
    return at == std::string::npos ? "" : split(output.substr(at + mark.size(), 10) + " run", " \n").front();
  }

  /// What goes wrong in a built-in adapter is the machine's fault, unless it comes from what the user named.
  [[noreturn]] void fail(const std::string& cause, bool is_misnamed = false) const {
    const std::string message = fmt::format(
        "--target {}: {}", adapter_.is_built_in ? adapter_.name : adapter_.file.string(), one_line(cause));
    const bool is_users = is_misnamed || !adapter_.sources.empty();
    if (is_users && !blames_machine(cause)) throw InputError("{}", message);
    throw SystemError("{}", message);
  }

  /// Sees to it that there is a worker, and returns its greeting.
  const Json& start() try { return worker_.greeting(); } catch (const std::runtime_error& error) {
    const std::string cause = fmt::format("it does not start: {}", error.what());
    const bool lacks_target = mentions(cause, "ModuleNotFoundError") || mentions(cause, "cannot start") ||
                              mentions(cause, "has no CUDA");
    fail(cause, greeting_.is_null() && adapter_.has_users_python && lacks_target);
  }

  void require_innocent_adapter(const Reply& reply) const {
    const auto* death = std::get_if<Death>(&reply);
    const Json header = death == nullptr ? std::get<Message>(reply).header : Json::object();
    if (header.contains("broken"))
      throw SystemError("--target {}: {}", adapter_.name, one_line(header.at("broken").get<std::string>()));
    if (header.contains("adapter_fault")) {
      const std::string cause = header.at("adapter_fault");
      fail(cause, mentions(cause, "has no CUDA"));
    }
    // LLVM, for one, exits on its own errors. In a user's process nobody can tell who did.
    if (death != nullptr && !adapter_.is_built_in && death->cause == Death::Cause::exit)
      fail(fmt::format("it {} in the stage {}", death->summary, last_stage_in(death->output)));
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
      const Outcome outcome = run(to_proto(graph, {{"y", x}, {"z", x}}).SerializeAsString(), graph, {});
      const bool ran = outcome.kind == Outcome::Kind::ran;
      if (outcome.kind == Outcome::Kind::unsupported || (ran && outcome.outputs.size() == 2)) return;
      cause = ran ? fmt::format("it gave {} of 2 outputs", outcome.outputs.size()) : outcome.message;
      if (outcome.kind == Outcome::Kind::timeout && ++hangs == 2) break;
    }
    fail("it cannot run even Identity, Add or Relu: " + cause);
  }

  const Message warm_up_{{{"warm_up", true}}};
  Adapter adapter_;
  Scratch scratch_;
  Worker worker_;
  Json greeting_;
  Build build_;
  std::string library_fingerprint_;
  std::optional<BlockMap> blocks_;
  Message last_request_;
  Outcome last_outcome_;
  double seconds_ = 0;
};

}  // namespace

std::unique_ptr<Target> open_adapter(Adapter adapter) {
  remove_abandoned_scratch();
  return std::make_unique<AdaptedTarget>(std::move(adapter));
}

}  // namespace jostle
