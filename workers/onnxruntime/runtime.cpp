#include "runtime.hpp"

#include <dlfcn.h>
#include <malloc.h>

#include "base/errors.hpp"

namespace jostle {
namespace {

/// The oldest API that has every function used here, so that old builds load.
constexpr std::uint32_t api_version = 4;

struct Refusal : std::runtime_error {
  Refusal(OrtErrorCode status, const char* message) : std::runtime_error(message), code(status) {}
  OrtErrorCode code;
};

std::size_t element_bytes(ONNXTensorElementDataType type) {
  // By ONNX's type code. Types that Jostle lacks are sent without data.
  constexpr std::array<std::size_t, 17> widths{0, 4, 1, 1, 2, 2, 4, 8, 0, 1, 2, 8, 4, 8, 0, 0, 2};
  return type < widths.size() ? widths[type] : 0;
}

}  // namespace

Runtime::Runtime(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw InputError("{}", dlerror());
  const auto get_base = reinterpret_cast<const OrtApiBase* (*)()>(dlsym(handle, "OrtGetApiBase"));
  if (get_base == nullptr) throw InputError("it is not ONNX Runtime: it has no OrtGetApiBase");
  version_ = get_base()->GetVersionString();
  api_ = get_base()->GetApi(api_version);
  if (api_ == nullptr) throw InputError("ONNX Runtime {} is too old", version_);
  check(api_->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "jostle", &environment_));
  check(api_->DisableTelemetryEvents(environment_));
  check(api_->GetAllocatorWithDefaultOptions(&allocator_));
  check(api_->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &memory_));
}

void Runtime::check(OrtStatus* status) const {
  if (status == nullptr) return;
  const Owned<OrtStatus> owned(status, api_->ReleaseStatus);
  throw Refusal(api_->GetErrorCode(status), api_->GetErrorMessage(status));
}

Message Runtime::answer(const Message& request) const {
  mallopt(M_PERTURB, request.header.value("fresh_byte", 0xff) ^ 0xff);
  try {
    const Owned<OrtSession> session = load(request);
    if (request.header.value("load_only", false)) return {{{"outputs", Json::array()}}};
    return run(session.get(), request);
  } catch (const Refusal& refusal) {
    return {{{"error", refusal.what()}, {"not_implemented", refusal.code == ORT_NOT_IMPLEMENTED}}};
  }
}

Runtime::Owned<OrtSession> Runtime::load(const Message& request) const {
  const Json& header = request.header;
  OrtSessionOptions* options = nullptr;
  check(api_->CreateSessionOptions(&options));
  const Owned<OrtSessionOptions> owned(options, api_->ReleaseSessionOptions);
  check(api_->SetIntraOpNumThreads(options, header.at("threads")));
  check(api_->SetSessionGraphOptimizationLevel(options,
                                               header.at("optimize") ? ORT_ENABLE_ALL : ORT_DISABLE_ALL));
  check(api_->SetSessionLogSeverityLevel(
      options, header.value("verbose", false) ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_FATAL));
  for (const auto& [key, value] : header.at("config").items()) {
    check(api_->AddSessionConfigEntry(options, key.c_str(), value.get<std::string>().c_str()));
  }
  const std::string& model = request.blobs.at(0);
  OrtSession* session = nullptr;
  check(api_->CreateSessionFromArray(environment_, model.data(), model.size(), options, &session));
  return {session, api_->ReleaseSession};
}

Message Runtime::run(OrtSession* session, const Message& request) const {
  std::vector<std::unique_ptr<char, std::function<void(char*)>>> owned_names;
  const auto names = [&](auto get_count, auto get_name) {
    std::size_t count = 0;
    check(get_count(session, &count));
    std::vector<char*> list(count);
    for (std::size_t i = 0; i < count; ++i) {
      check(get_name(session, i, allocator_, &list[i]));
      owned_names.emplace_back(list[i], [this](char* name) { allocator_->Free(allocator_, name); });
    }
    return list;
  };
  const std::vector<char*> input_names = names(api_->SessionGetInputCount, api_->SessionGetInputName);
  const std::vector<char*> output_names = names(api_->SessionGetOutputCount, api_->SessionGetOutputName);
  if (input_names.size() + 1 != request.blobs.size())
    throw Refusal(ORT_FAIL, "the session's inputs are not the model's");

  std::vector<Owned<OrtValue>> owned_values;
  std::vector<OrtValue*> inputs(input_names.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Json& input = request.header.at("inputs").at(i);
    const std::vector<std::int64_t> shape = input.at("shape");
    const std::string& bytes = request.blobs[i + 1];
    check(api_->CreateTensorWithDataAsOrtValue(memory_, const_cast<char*>(bytes.data()), bytes.size(),
                                               shape.data(), shape.size(), input.at("type"), &inputs[i]));
    owned_values.emplace_back(inputs[i], api_->ReleaseValue);
  }
  std::vector<OrtValue*> outputs(output_names.size());
  check(api_->Run(session, nullptr, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                  outputs.size(), outputs.data()));
  for (OrtValue* output : outputs) owned_values.emplace_back(output, api_->ReleaseValue);

  Message reply{{{"outputs", Json::array()}}};
  for (OrtValue* output : outputs) append_output(output, reply);
  return reply;
}

void Runtime::append_output(OrtValue* value, Message& reply) const {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  check(api_->GetTensorTypeAndShape(value, &info));
  const Owned<OrtTensorTypeAndShapeInfo> owned(info, api_->ReleaseTensorTypeAndShapeInfo);
  ONNXTensorElementDataType type{};
  std::size_t rank = 0;
  std::size_t size = 0;
  check(api_->GetTensorElementType(info, &type));
  check(api_->GetDimensionsCount(info, &rank));
  check(api_->GetTensorShapeElementCount(info, &size));
  std::vector<std::int64_t> shape(rank);
  check(api_->GetDimensions(info, shape.data(), rank));
  void* data = nullptr;
  check(api_->GetTensorMutableData(value, &data));
  reply.header["outputs"].push_back({{"type", type}, {"shape", shape}});
  reply.blobs.push_back(size == 0 ? ""
                                  : std::string(static_cast<const char*>(data), size * element_bytes(type)));
}

}  // namespace jostle
