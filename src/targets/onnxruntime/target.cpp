#include "targets/onnxruntime/target.hpp"

#include "base/files.hpp"
#include "graph/errors.hpp"
#include "targets/control.hpp"
#include "targets/exchange.hpp"
#include "targets/onnxruntime/installation.hpp"
#include "targets/onnxruntime/messages.hpp"
#include "targets/onnxruntime/variations.hpp"
#include "targets/saturation.hpp"

namespace jostle {
namespace {

constexpr const char* disabled_passes_key = "optimization.disable_specified_optimizers";

/// The log names only the pass that holds these rules. Those that merely remove a node come last, since they
/// more often expose a pattern to a faulty rule than go wrong themselves.
constexpr std::array rewrite_rules{"DivMulFusion",
                                   "FuseReluClip",
                                   "GemmSumFusion",
                                   "GemmTransposeFusion",
                                   "NotWhereFusion",
                                   "ConvAddFusion",
                                   "ConvMulFusion",
                                   "ConvBNFusion",
                                   "Pad_Fusion",
                                   "MatMul_BatchNormalization_Fusion",
                                   "ClipQuantRewrite",
                                   "ReluQuantRewrite",
                                   "NoopElimination",
                                   "CastChainElimination",
                                   "PreShapeNodeElimination",
                                   "ExpandElimination",
                                   "UnsqueezeElimination",
                                   "EliminateSlice",
                                   "CastElimination",
                                   "EliminateDropout",
                                   "EliminateIdentity"};

/// The passes that a verbose log names just before `ending`, each once.
std::vector<std::string> logged_passes(std::string_view log, std::string_view ending) {
  std::vector<std::string> passes;
  for (std::size_t end = 0; (end = log.find(ending, end + 1)) != std::string::npos;) {
    std::string_view pass = log.substr(0, end).substr(log.rfind(' ', end - 1) + 1);
    for (const std::string_view suffix : {"_CPUExecutionProvider", "L1", "L2"}) {
      if (pass.ends_with(suffix)) pass.remove_suffix(suffix.size());
    }
    if (!contains(passes, pass)) passes.emplace_back(pass);
  }
  return passes;
}

std::string level_of(const wire::Request& request) {
  std::string level = "ORT_ENABLE_" + request.level;
  std::ranges::transform(level, level.begin(), [](unsigned char letter) { return std::toupper(letter); });
  return level;
}

class OnnxRuntime final : public ControlledTarget {
 public:
  OnnxRuntime(const Installation& installation, const Manifest& manifest, const TargetOptions& options)
      : ControlledTarget({"Add", "Relu"}),
        options_(options),
        traits_{manifest},
        limitations_(manifest.unsupported),
        worker_(installation.worker_command, manifest.limits,
                {"LLVM_PROFILE_FILE=" +
                 (options.profile_folder.empty() ? "/dev/null" : options.profile_folder + "/%m.profraw")}),
        racer_(installation.worker_command, manifest.limits, {"LLVM_PROFILE_FILE=/dev/null"}),
        build_{onnxruntime_name, worker_.greeting().version, installation.library,
               fingerprint_of(installation.library)} {
    traits_.takes = {"threads", "repeats", std::string(session_prefix)};

    traits_.variations = session_variations(options);
    options_.limits = manifest.limits;
    traits_.saturates = cpu_saturates();
    traits_.shows_code = true;
    // The first session registers every schema and kernel, which takes longer than thirty cases.
    if (!is_native()) return;
    worker_.warm_up_with({idle_request()});
    racer_.warm_up_with({idle_request()});
  }

  const Build& build() const override { return build_; }
  const Traits& traits() const override { return traits_; }
  void stop_worker() override {
    worker_.stop();
    racer_.stop();
  }
  void write_profile() override {
    worker_.ask(wire::to_message(wire::Request{wire::Action::exit}), /*patience=*/100);
  }

  Outcome attempt(const std::string& model, const Graph& graph, const Mode& mode) override {
    Worker& worker = mode.traces_blocks ? worker_ : worker_for(graph);
    try {
      worker.greeting();
    } catch (const InputError& error) {
      throw SystemError("{} no longer starts: {}", build_.path, error.what());
    }
    const Response response = ask_to_run(worker, request(model, graph, mode), graph, mode);
    Outcome outcome = outcome_of(response, limitations_, plain_message);
    if (mode.traces_rewrites) outcome.rewrites = logged_passes(worker.output(), " modified: 1");
    if (mode.traces_blocks && blocks_) outcome.blocks = blocks_of(worker_, response);
    return outcome;
  }

  const BlockMap& watch_blocks() override {
    if (blocks_) return *blocks_;
    if (!is_native()) throw Unsupported("this build runs only inside Python");
    BlockMap map = map_blocks(build_.path, build_.fingerprint);
    // A second session takes other paths than the first.
    plant_breakpoints(worker_, map, {idle_request()}, {idle_request(), idle_request()});
    return blocks_.emplace(std::move(map));
  }

  std::vector<Outcome> run_without_shortcuts(const std::string& model, const Graph& graph) override {
    Graph lossless = graph;
    if (std::erase_if(lossless.settings, [](const auto& each) { return contains(lossy_keys, each.first); }) >
        0) {
      std::vector<Outcome> outcomes = run_without_shortcuts(model, lossless);
      outcomes.push_back(attempt(model, lossless, {}));
      return outcomes;
    }
    std::set<std::string_view> operators;
    for_each_node(graph.nodes, [&](const Node& node) { operators.insert(bare_name(node.op)); });
    const auto has = [&](const char* op) { return operators.contains(op); };
    if (!has("DequantizeLinear") ||
        std::ranges::none_of(std::array{"MatMul", "Gemm", "Conv", "ConvTranspose"}, has))
      return {};
    // That pass rounds float weights to 8 bits, and the default level does the same to activations.
    wire::Request exact = request(model, graph, {.without_pass = "WeightBiasQuantization"});
    exact.config["session.qdq_matmulnbits_accuracy_level"] = "1";
    const auto ask = [&] {
      return outcome_of(ask_to_run(worker_for(graph), exact, graph, {}), limitations_, plain_message);
    };
    std::vector<Outcome> outcomes{ask()};
    // A fused product saturates as targets/saturation.hpp says. This entry brings in passes of its own, which
    // have their own faults, so it is tried apart.
    exact.config["session.x64quantprecision"] = "1";
    outcomes.push_back(ask());
    return outcomes;
  }

  std::vector<std::string> suspect_passes(const std::string& model, const Graph& graph) override {
    std::vector<std::string> applied =
        attempt(model, graph, {.load_only = true, .traces_rewrites = true}).rewrites;
    // Of two passes that a failure needs, the earlier one usually only prepared the ground.
    std::vector<std::string> suspects(rewrite_rules.begin(), rewrite_rules.end());
    const auto eliminations = std::ranges::find(suspects, "CastChainElimination");
    std::erase_if(applied, [](const std::string& pass) { return mentions(pass, "RuleBased"); });
    suspects.insert(eliminations, applied.rbegin(), applied.rend());
    // A pass that throws or crashes is never logged, but the log of a model that does nothing names them all.
    if (all_passes_.empty()) {
      wire::Request verbose = idle_request();
      verbose.verbose = true;
      verbose.traced = false;
      worker_.ask(wire::to_message(verbose));
      all_passes_ = logged_passes(worker_.output(), " modified: ");
      std::ranges::reverse(all_passes_);
      std::ranges::stable_partition(all_passes_,
                                    [](const std::string& pass) { return !mentions(pass, "RuleBased"); });
    }
    std::ranges::copy_if(all_passes_, std::back_inserter(suspects),
                         [tried = suspects](const std::string& pass) { return !contains(tried, pass); });
    return suspects;
  }

  std::string optimized(const Graph& graph) const override {
    return fmt::format("with `{}`", level_of(request({}, graph, {})));
  }

  void add_run(Script& script, const Graph& graph, const Values& values, bool optimize) override {
    const fs::path file = template_file(onnxruntime_name);
    const wire::Request set = request({}, graph, {});
    script.add(
        file, "options",
        {{"LEVEL", optimize ? level_of(set) : "ORT_DISABLE_ALL"}, {"THREADS", python_literal(set.threads)}});
    if (!set.memory_pattern) script.add(file, "no_memory_pattern");
    if (!set.arena) script.add(file, "no_arena");
    if (set.parallel) script.add(file, "parallel");
    for (const auto& [key, value] : set.config)
      script.add(file, "entry", {{"KEY", python_literal(key)}, {"VALUE", python_literal(value)}});
    script.add(file, "session");
    const auto numpy_lacks = [&](const std::string& name) {
      return values.at(name).type == Type::bfloat16 || is_low_bit(values.at(name).type);
    };
    const bool needs_bytes =
        std::ranges::any_of(graph.inputs, numpy_lacks) || std::ranges::any_of(graph.outputs, numpy_lacks);
    script.add(file, needs_bytes ? "run_with_bytes" : "run");
    const auto is_sequence = [&](const std::string& name) { return values.at(name).is_sequence(); };
    if (tries > 1 && set.repeats > 1 && !needs_bytes && std::ranges::none_of(graph.outputs, is_sequence))
      script.add(file, "repeat");
  }

 private:
  bool is_native() { return worker_.greeting().native; }

  Worker& worker_for(const Graph& graph) { return blocks_ && asks_for_threads(graph) ? racer_ : worker_; }

  /// Runs a model that does nothing.
  wire::Request idle_request() const {
    const auto [graph, model] = trivial_case("Identity");
    return request(model, graph, {.fresh_byte = {}, .traces_blocks = true});
  }

  wire::Request request(const std::string& model, const Graph& graph, const Mode& mode) const {
    wire::Request request = run_request(model, graph, mode);
    request.optimize = mode.optimize;
    request.verbose = mode.traces_rewrites;
    configure_session(request, options_, graph);
    // What threads left in memory differs from run to run.
    if (asks_for_threads(graph)) {
      if (request.fresh_byte == wire::unfilled) request.fresh_byte = usual_fresh_byte;
      request.small_heap = false;
    }
    if (!mode.without_pass.empty()) {
      std::string& disabled = request.config[disabled_passes_key];
      // Some passes run several times, each under a name of its own.
      disabled += fmt::format("{1}{0};{0}_CPUExecutionProvider;{0}L1;{0}L2", mode.without_pass,
                              disabled.empty() ? "" : ";");
    }
    return request;
  }

  TargetOptions options_;
  Traits traits_;
  Limitations limitations_;
  Worker worker_;
  /// For threaded cases while blocks are watched. Their timing would decide which of the other's breakpoints
  /// are left, and how its heap is laid out.
  Worker racer_;
  Build build_;
  std::optional<BlockMap> blocks_;
  std::vector<std::string> all_passes_;
};

}  // namespace

std::unique_ptr<Target> open_onnxruntime(const Manifest& manifest, const TargetOptions& options) {
  // A bad setting is no fault of the installation.
  wire::Request trial;
  configure_session(trial, options, {});
  std::unique_ptr<Target> target;
  with_installation(options, [&](const Installation& installation) {
    target = std::make_unique<OnnxRuntime>(installation, manifest, options);
  });
  return target;
}

}  // namespace jostle
