#include "targets/onnxruntime/session.hpp"

#include <ranges>

#include "targets/onnxruntime/messages.hpp"

namespace jostle {

Session::Session(const Installation& installation, const TargetOptions& options, std::string model)
    : worker_(installation.worker_command, options.limits, {"LLVM_PROFILE_FILE=/dev/null"}),
      version_(worker_.greeting().version) {
  if (!worker_.greeting().native)
    throw InputError("ONNX Runtime {} runs only inside Python, which cannot serve model testing", version_);
  // Threads that spin between runs would take the cores from the interpreter.
  wire::Request request{.action = wire::Action::keep,
                        .threads = options.threads,
                        .config = {{"session.intra_op.allow_spinning", "0"}}};
  request.blobs.push_back(std::move(model));
  ask(std::move(request));
}

wire::Answer Session::ask(wire::Request request) {
  Response response = response_of(worker_.ask(wire::to_message(std::move(request))));
  if (const auto* death = std::get_if<Death>(&response))
    throw Invalid("its process ended: {}", death->summary);
  auto& answer = std::get<wire::Answer>(response);
  if (answer.ending != wire::Ending::done) throw Invalid("{}", plain_message(answer.message));
  return std::move(answer);
}

std::vector<std::vector<at::Tensor>> Session::run(std::span<const std::vector<at::Tensor>> inputs) {
  if (inputs.empty()) return {};
  wire::Request request{.blobs = {/*model=*/""}, .runs = static_cast<int>(inputs.size())};
  for (const at::Tensor& input : std::views::join(inputs)) {
    const at::Tensor data = input.contiguous();
    const Type type = type_with_layout(data.scalar_type());
    request.inputs.push_back({onnx_code(type), data.sizes().vec()});
    request.blobs.emplace_back(static_cast<const char*>(data.const_data_ptr()), data.nbytes());
  }
  const wire::Answer answer = ask(std::move(request));
  const std::vector<wire::Value>& outputs = answer.outputs;
  std::vector<std::vector<at::Tensor>> runs(inputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const at::Tensor data = at::empty(outputs[i].shape, layout_of(type_from_onnx(outputs[i].type)));
    answer.blobs.at(i).copy(static_cast<char*>(data.data_ptr()), data.nbytes());
    runs[i * inputs.size() / outputs.size()].push_back(data);
  }
  return runs;
}

}  // namespace jostle
