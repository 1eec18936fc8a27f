#include "targets/pytorch.hpp"

#include <onnx/inliner/inliner.h>

#include "graph/proto.hpp"
#include "graph/validate.hpp"
#include "interp/interpreter.hpp"
#include "interp/torch_program.hpp"

namespace jostle {
namespace {

constexpr std::string_view compile_run =
    R"py(compiled = torch.compile(program, dynamic={}, options={{"emulate_precision_casts": True}})
tensors = [torch.tensor(value, device={}) for value in runs[0].values()]
results = [output.numpy(force=True) for output in compiled(*tensors)]
version = torch.__version__)py";

constexpr std::string_view export_run = R"py(
class Module(torch.nn.Module):
    def forward(self, *inputs):
        return program(*inputs)


(inputs,) = runs
tensors = tuple(map(torch.tensor, inputs.values()))
model = torch.onnx.export(Module().eval(), tensors, input_names=list(inputs)).model_proto
onnx.checker.check_model(model, full_check=True)
results = [np.array(value) for value in onnx.reference.ReferenceEvaluator(model).run(None, inputs)]
version = torch.__version__)py";

/// What the reference makes of the exported model in `outcome`.
Outcome run_export(const Outcome& outcome, const Graph& signature) {
  onnx::ModelProto model;
  if (!model.ParseFromString(to_bytes(outcome.outputs.at(0))))
    return {Outcome::Kind::error, {}, "the export is no ONNX model"};
  try {
    validate(model = with_function_defaults(std::move(model)));
    if (model.functions_size() > 0) onnx::inliner::InlineLocalFunctions(model, /*convert_version=*/true);
    Graph graph = from_proto(model);
    for (const std::string& name : graph.inputs) {
      if (!signature.is_input(name)) throw Unsupported("the export has renamed an input");
      graph.leaves[name] = signature.leaves.at(name);
    }
    const Interpreter run(graph);
    // Where ONNX leaves a result open, another runtime may give what PyTorch does.
    if (run.notes().open_results() > 0) throw Unspecified("ONNX leaves a result of the export open");
    Outcome answer;
    for (const std::string& name : graph.outputs) answer.outputs.push_back(run.values().at(name));
    return answer;
  } catch (const Invalid& error) {
    return {Outcome::Kind::error, {}, fmt::format("the export is invalid: {}", error.what())};
  } catch (const NoAnswer& error) {
    return {Outcome::Kind::unsupported, {}, error.what()};
  }
}

class PyTorch final : public Target {
 public:
  PyTorch(Adapter adapter, bool exports)
      : exports_(exports), device_(adapter.keywords.value("device", "cpu")) {
    adapter.traits.is_translated = true;
    adapter.traits.unoptimized = "in eager mode";
    adapter.traits.optimized = exports ? "in the exported model" : "under `torch.compile`";
    worker_ = open_adapter(std::move(adapter));
  }

  const Build& build() const override { return worker_->build(); }
  const Traits& traits() const override { return worker_->traits(); }
  std::optional<double> seconds_at_work() const override { return worker_->seconds_at_work(); }
  void restart() override { worker_->restart(); }
  std::vector<std::string> suspect_passes(const std::string& model, const Graph& graph) override {
    return worker_->suspect_passes(model, graph);
  }

  Outcome run(const std::string& /*model*/, const Graph& graph, const Mode& mode) override {
    TorchProgram program;
    try {
      program = record_program(graph);
    } catch (const NoAnswer& error) {
      return {Outcome::Kind::unsupported, {}, fmt::format("it has no PyTorch program: {}", error.what())};
    }
    if (mode.load_only) return {};
    // The time limit grows with the nodes.
    program.signature.nodes = graph.nodes;
    const Outcome outcome = worker_->run("import torch\n" + program.text, program.signature, mode);
    const bool is_export = exports_ && mode.optimize && outcome.kind == Outcome::Kind::ran;
    return is_export ? run_export(outcome, program.signature) : outcome;
  }

  Script script(const Graph& graph, const Values& /*values*/, bool /*optimize*/) override {
    auto [text, signature] = record_program(graph);
    if (exports_)
      return {"numpy, onnx, onnxscript and torch", "import onnx\nimport onnx.reference\nimport torch\n",
              std::string(export_run), std::move(text), std::move(signature)};
    return {"numpy and torch", "import torch\n",
            fmt::format(compile_run, graph.symbols.empty() ? "False" : "True", to_text(device_)),
            std::move(text), std::move(signature)};
  }

 private:
  bool exports_;
  std::string device_;
  std::unique_ptr<Target> worker_;
};

}  // namespace

std::unique_ptr<Target> open_torch_compile(Adapter adapter) {
  adapter.traits.library_calls = {"MatMul", "Gemm", "Einsum", "Conv", "ConvTranspose", "Attention",
                                  "LSTM",   "GRU",  "RNN",    "Det",  "DFT",           "STFT"};
  return std::make_unique<PyTorch>(std::move(adapter), /*exports=*/false);
}

std::unique_ptr<Target> open_torch_export(Adapter adapter) {
  return std::make_unique<PyTorch>(std::move(adapter), /*exports=*/true);
}

}  // namespace jostle
