#include "runtime.hpp"

#include <dlfcn.h>
#include <malloc.h>

#include <cstring>
#include "base/clock.hpp"

#include "base/errors.hpp"

namespace jostle {
namespace {

/// The oldest API that has every function used here, so that old builds load.
constexpr std::uint32_t api_version = 4;

struct Refusal : std::runtime_error {
  Refusal(OrtErrorCode status, const char* message) : std::runtime_error(message), code(status) {}
  OrtErrorCode code;
};

struct ElementType {
  std::int64_t onnx_code;
  std::size_t bits;
};

/// By the C API's code, which is ONNX's only up to 23. Types that Jostle lacks are sent without data.
constexpr std::array<ElementType, 27> element_types{
    {{0, 0},  {1, 32},  {2, 8},   {3, 8},   {4, 16},  {5, 16}, {6, 32}, {7, 64},  {8, 0},
     {9, 8},  {10, 16}, {11, 64}, {12, 32}, {13, 64}, {14, 0}, {15, 0}, {16, 16}, {17, 8},
     {18, 8}, {19, 8},  {20, 8},  {21, 4},  {22, 4},  {23, 4}, {25, 2}, {26, 2},  {24, 8}}};

ONNXTensorElementDataType api_code(std::int64_t onnx_code) {
  const auto* type = std::ranges::find(element_types, onnx_code, &ElementType::onnx_code);
  if (type == element_types.end()) throw Refusal(ORT_NOT_IMPLEMENTED, "the C API lacks the type of an input");
  return static_cast<ONNXTensorElementDataType>(type - element_types.begin());
}

}  // namespace

Runtime::Runtime(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw InputError("{}", dlerror());
  const auto get_base = reinterpret_cast<const OrtApiBase* (*)()>(dlsym(handle, "OrtGetApiBase"));
  if (get_base == nullptr) throw InputError("it is not ONNX Runtime: it has no OrtGetApiBase");
  version_ = get_base()->GetVersionString();
  if (Dl_info library_info{}; dladdr(reinterpret_cast<void*>(get_base), &library_info) != 0)
    image_ = static_cast<std::uint8_t*>(library_info.dli_fbase);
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

wire::Answer Runtime::answer(const wire::Request& request) {
  // glibc fills new memory with the complement of this value, and leaves it alone at 0.
  mallopt(M_PERTURB, request.fresh_byte ^ 0xff);
  try {
    if (kept_) return run(kept_.get(), request);
    Owned<OrtSession> session = load(request);
    if (request.action == wire::Action::keep) kept_ = std::move(session);
    if (kept_ || request.load_only) return {};
    return repeat(session.get(), request);
  } catch (const Refusal& refusal) {
    return {refusal.code == ORT_NOT_IMPLEMENTED ? wire::Ending::unsupported : wire::Ending::error,
            refusal.what()};
  }
}

Runtime::Owned<OrtSession> Runtime::load(const wire::Request& request) const {
  OrtSessionOptions* options = nullptr;
  check(api_->CreateSessionOptions(&options));
  const Owned<OrtSessionOptions> owned(options, api_->ReleaseSessionOptions);
  check(api_->SetIntraOpNumThreads(options, request.threads));
  const GraphOptimizationLevel level =
      request.level == "basic" ? ORT_ENABLE_BASIC
                               : (request.level == "extended" ? ORT_ENABLE_EXTENDED : ORT_ENABLE_ALL);
  check(api_->SetSessionGraphOptimizationLevel(options, request.optimize ? level : ORT_DISABLE_ALL));
  if (!request.memory_pattern) check(api_->DisableMemPattern(options));
  if (!request.arena) check(api_->DisableCpuMemArena(options));
  if (request.parallel) {
    check(api_->SetSessionExecutionMode(options, ORT_PARALLEL));
    check(api_->SetInterOpNumThreads(options, 2));
  }
  check(api_->SetSessionLogSeverityLevel(options,
                                         request.verbose ? ORT_LOGGING_LEVEL_INFO : ORT_LOGGING_LEVEL_FATAL));
  for (const auto& [key, value] : request.config)
    check(api_->AddSessionConfigEntry(options, key.c_str(), value.c_str()));
  const std::string& model = request.blobs.at(0);
  OrtSession* session = nullptr;
  check(!request.path.empty()
            ? api_->CreateSession(environment_, request.path.c_str(), options, &session)
            : api_->CreateSessionFromArray(environment_, model.data(), model.size(), options, &session));
  return {session, api_->ReleaseSession};
}

wire::Answer Runtime::repeat(OrtSession* session, const wire::Request& request) const {
  constexpr std::size_t most_variants = 4;
  const Stopwatch clock;
  std::vector<wire::Answer> variants;
  for (int turn = 0; turn < request.repeats && variants.size() < most_variants; ++turn) {
    // A second run also shows what the first left behind.
    if (turn > 1 && clock.seconds() > request.repeat_seconds) break;
    wire::Answer next = run(session, request);
    const auto is_same = [&](const wire::Answer& earlier) {
      return earlier.blobs == next.blobs && earlier.outputs == next.outputs;
    };
    if (std::ranges::none_of(variants, is_same)) variants.push_back(std::move(next));
  }
  wire::Answer all{.variants = static_cast<int>(variants.size())};
  for (wire::Answer& each : variants) {
    std::ranges::move(each.outputs, std::back_inserter(all.outputs));
    std::ranges::move(each.blobs, std::back_inserter(all.blobs));
  }
  return all;
}

wire::Answer Runtime::run(OrtSession* session, const wire::Request& request) const {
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
  const std::vector<wire::Value>& given = request.inputs;
  const std::size_t runs = request.runs;
  if (runs * input_names.size() != given.size())
    throw Refusal(ORT_FAIL, "the session's inputs are not the model's");

  wire::Answer reply;
  const std::string* blob = request.blobs.data() + 1;
  for (std::size_t turn = 0; turn < runs; ++turn) {
    std::vector<Owned<OrtValue>> owned;
    std::vector<OrtValue*> inputs(input_names.size());
    for (std::size_t i = 0; i < inputs.size(); ++i)
      inputs[i] = make_input(given[turn * inputs.size() + i], blob, owned);
    std::vector<OrtValue*> outputs(output_names.size());
    check(api_->Run(session, nullptr, input_names.data(), inputs.data(), inputs.size(), output_names.data(),
                    outputs.size(), outputs.data()));
    for (OrtValue* output : outputs) owned.emplace_back(output, api_->ReleaseValue);
    for (OrtValue* output : outputs) reply.outputs.push_back(read_output(output, reply.blobs));
  }
  return reply;
}

OrtValue* Runtime::make_input(const wire::Value& input, const std::string*& blob,
                              std::vector<Owned<OrtValue>>& owned) const {
  OrtValue* value = nullptr;
  if (input.is_sequence) {
    std::vector<OrtValue*> items;
    items.reserve(input.items.size());
    for (const wire::Value& item : input.items) items.push_back(make_input(item, blob, owned));
    if (items.empty()) throw Refusal(ORT_NOT_IMPLEMENTED, "the C API cannot pass an empty sequence");
    check(api_->CreateValue(items.data(), items.size(), ONNX_TYPE_SEQUENCE, &value));
  } else {
    value = input.type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING ? make_strings(input, *blob++)
                                                               : make_tensor(input, *blob++);
  }
  return owned.emplace_back(value, api_->ReleaseValue).get();
}

OrtValue* Runtime::make_tensor(const wire::Value& input, const std::string& bytes) const {
  OrtValue* value = nullptr;
  const auto create = [&](std::int64_t code) {
    return api_->CreateTensorWithDataAsOrtValue(memory_, const_cast<char*>(bytes.data()), bytes.size(),
                                                input.shape.data(), input.shape.size(),
                                                static_cast<ONNXTensorElementDataType>(code), &value);
  };
  // Some releases, such as 1.26, take ONNX's code here, though they answer with their own.
  const ONNXTensorElementDataType own = api_code(input.type);
  if (own != input.type && !Owned<OrtStatus>(create(input.type), api_->ReleaseStatus)) {
    Owned<OrtValue> made(value, api_->ReleaseValue);
    if (std::vector<std::string> unused; read_output(value, unused).type == input.type) return made.release();
  }
  check(create(own));
  return value;
}

OrtValue* Runtime::make_strings(const wire::Value& input, std::string_view bytes) const {
  std::vector<std::string> strings;
  for (std::uint32_t length = 0; bytes.size() >= sizeof(length); bytes.remove_prefix(strings.back().size())) {
    std::memcpy(&length, bytes.data(), sizeof(length));
    bytes.remove_prefix(sizeof(length));
    if (strings.emplace_back(bytes.substr(0, length)).find('\0') != std::string::npos)
      throw Refusal(ORT_NOT_IMPLEMENTED, "the C API cannot pass a string with a zero byte");
  }
  std::vector<const char*> texts(strings.size());
  std::ranges::transform(strings, texts.begin(), &std::string::c_str);
  OrtValue* value = nullptr;
  check(api_->CreateTensorAsOrtValue(allocator_, input.shape.data(), input.shape.size(),
                                     ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING, &value));
  Owned<OrtValue> made(value, api_->ReleaseValue);
  check(api_->FillStringTensor(value, texts.data(), texts.size()));
  return made.release();
}

std::string Runtime::read_strings(const OrtValue* value, std::size_t count) const {
  std::vector<std::size_t> starts(count + 1);
  check(api_->GetStringTensorDataLength(value, &starts.back()));
  std::string joined(starts.back(), '\0');
  check(api_->GetStringTensorContent(value, joined.data(), joined.size(), starts.data(), count));
  std::string bytes;
  for (std::size_t i = 0; i < count; ++i) {
    const auto length = static_cast<std::uint32_t>(starts[i + 1] - starts[i]);
    bytes.append(reinterpret_cast<const char*>(&length), sizeof(length)).append(joined, starts[i], length);
  }
  return bytes;
}

wire::Value Runtime::read_output(OrtValue* value, std::vector<std::string>& blobs) const {
  ONNXType kind{};
  check(api_->GetValueType(value, &kind));
  // A map has two values: its keys, and what they map to.
  if (kind == ONNX_TYPE_SEQUENCE || kind == ONNX_TYPE_MAP) {
    std::size_t count = 0;
    check(api_->GetValueCount(value, &count));
    wire::Value sequence{.is_sequence = true};
    for (std::size_t i = 0; i < count; ++i) {
      OrtValue* item = nullptr;
      check(api_->GetValue(value, static_cast<int>(i), allocator_, &item));
      sequence.items.push_back(read_output(Owned<OrtValue>(item, api_->ReleaseValue).get(), blobs));
    }
    return sequence;
  }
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
  if (type == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
    blobs.push_back(read_strings(value, size));
    return {type, std::move(shape)};
  }
  void* data = nullptr;
  check(api_->GetTensorMutableData(value, &data));
  if (type == 0 || type >= element_types.size())
    throw Refusal(ORT_NOT_IMPLEMENTED, "the C API lacks the type of an output");
  const auto [onnx_code, bits] = element_types[type];
  blobs.push_back(size == 0 ? "" : std::string(static_cast<const char*>(data), (size * bits + 7) / 8));
  return {onnx_code, std::move(shape)};
}

}  // namespace jostle
