#include "targets/session.hpp"

#include <ranges>

#include "targets/onnxruntime_messages.hpp"

namespace jostle {

Session::Session(const Installation& installation, const OnnxRuntimeOptions& options, std::string model)
    : worker_(installation.worker_command, options.limits, {"LLVM_PROFILE_FILE=/dev/null"}),
      version_(worker_.greeting().at("version")) {
  if (!worker_.greeting().value("native", false))
    throw InputError("ONNX Runtime {} runs only inside Python, which cannot serve model testing", version_);
  Message request{
      {{"keep", true}, {"optimize", true}, {"threads", options.threads}, {"config", options.config}}};
  // Threads that spin between runs would take the cores from the interpreter.
  request.header["config"]["session.intra_op.allow_spinning"] = "0";
  request.blobs.push_back(std::move(model));
  ask(request);
}

Message Session::ask(const Message& request) {
  Reply reply = worker_.ask(request);
  if (const auto* death = std::get_if<Death>(&reply)) throw Invalid("its process ended: {}", death->summary);
  auto& message = std::get<Message>(reply);
  if (message.header.contains("error"))
    throw Invalid("{}", plain_message(message.header.at("error").get<std::string>()));
  return std::move(message);
}

std::vector<std::vector<at::Tensor>> Session::run(std::span<const std::vector<at::Tensor>> inputs) {
  if (inputs.empty()) return {};
  Message request{{{"runs", inputs.size()}}, {/*model=*/""}};
  for (const at::Tensor& input : std::views::join(inputs)) {
    const at::Tensor data = input.contiguous();
    const Type type = type_with_layout(data.scalar_type());
    request.header["inputs"].push_back({{"type", onnx_code(type)}, {"shape", data.sizes().vec()}});
    request.blobs.emplace_back(static_cast<const char*>(data.const_data_ptr()), data.nbytes());
  }
  const Message reply = ask(request);
  const Json& outputs = reply.header.at("outputs");
  std::vector<std::vector<at::Tensor>> runs(inputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const at::Tensor data =
        at::empty(outputs[i].at("shape").get<Shape>(), layout_of(type_from_onnx(outputs[i].at("type"))));
    reply.blobs.at(i).copy(static_cast<char*>(data.data_ptr()), data.nbytes());
    runs[i * inputs.size() / outputs.size()].push_back(data);
  }
  return runs;
}

}  // namespace jostle
