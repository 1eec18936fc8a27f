#include "targets/onnxruntime_script.hpp"

namespace jostle {
namespace {

constexpr std::string_view session = R"py(options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.{}
options.intra_op_num_threads = {}
{}session = ort.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
version = ort.__version__
{})py";

constexpr std::string_view run_with_bfloat16 = R"py(

# NumPy has no bfloat16, so such tensors are float32 here and cross over as their upper 16 bits.
def to_ort(array, info):
    if info.type.tensor_type.elem_type != TensorProto.BFLOAT16:
        return ort.OrtValue.ortvalue_from_numpy(array)
    bits = np.array(array.view(np.uint32) >> 16, np.uint16)
    return ort.OrtValue.ortvalue_from_numpy_with_onnx_type(bits, TensorProto.BFLOAT16)


def from_ort(value):
    if value.data_type() != "tensor(bfloat16)":
        return value.numpy()
    size = int(np.prod(value.shape()))
    bits = np.frombuffer(ctypes.string_at(value.data_ptr(), 2 * size) if size else b"", np.uint16)
    return (bits.astype(np.uint32) << 16).view(np.float32).reshape(value.shape())


feeds = [{info.name: to_ort(inputs[info.name], info) for info in graph.input} for inputs in runs]
results = [from_ort(value) for each in feeds for value in session.run_with_ort_values(None, each)])py";

constexpr std::string_view plain_run =
    "results = [value for inputs in runs for value in session.run(None, inputs)]";

}  // namespace

Script onnxruntime_script(const Graph& graph, const Values& values, bool optimize,
                          const OnnxRuntimeOptions& options) {
  const auto has_bfloat16 = [&](const std::string& name) { return values.at(name).type == Type::bfloat16; };
  const bool bfloat16 =
      std::ranges::any_of(graph.inputs, has_bfloat16) || std::ranges::any_of(graph.outputs, has_bfloat16);
  std::string entries;
  for (const auto& [key, value] : options.config)
    entries += fmt::format("options.add_session_config_entry({}, {})\n", to_text(key), to_text(value));
  return {"numpy, onnx and onnxruntime",
          fmt::format("{}import onnxruntime as ort\n", bfloat16 ? "import ctypes\n" : ""),
          fmt::format(session, optimize ? "ORT_ENABLE_ALL" : "ORT_DISABLE_ALL", options.threads, entries,
                      bfloat16 ? run_with_bfloat16 : plain_run)};
}

}  // namespace jostle
