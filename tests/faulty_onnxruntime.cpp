// A libonnxruntime that passes everything on to the real one at $JOSTLE_REAL_ONNXRUNTIME, except that a model
// misbehaves if it holds one of these operators:
//   Sin crashes, Cos hangs, Atan hogs memory, Floor gives a wrong value, Ceil a wrong shape, Round a wrong
//   type, Sign an error, and Abs a wrong value only in a worker that has run many models. Sinh gives a
//   wrong value only where `new` does not take from `malloc`, and Cosh deletes an object twice.
// It also refuses a model with the operator in $JOSTLE_REFUSED, or a second run if that is "again".
#include <dlfcn.h>
#include <onnxruntime_c_api.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <string>
#include <vector>

namespace {

const OrtApi* real = nullptr;
std::string model;
int models_run = 0;
int runs_of_model = 0;

/// Looks for the operator as protobuf writes NodeProto's field 4.
bool holds(const std::string& op) {
  return model.find(std::string{'\x22', static_cast<char>(op.size())} + op) != std::string::npos;
}

void must(OrtStatus* status) {
  if (status != nullptr) std::abort();
}

OrtStatus* create_session(const OrtEnv* environment, const void* bytes, size_t size,
                          const OrtSessionOptions* options, OrtSession** session) noexcept {
  model.assign(static_cast<const char*>(bytes), size);
  runs_of_model = 0;
  return real->CreateSessionFromArray(environment, bytes, size, options, session);
}

[[noreturn]] void hog_memory() {
  for (std::vector<std::vector<char>> hoard;; usleep(1000)) {
    // Bounded, in case nothing stops it.
    if (hoard.size() < 256) hoard.emplace_back(8 << 20, 'x');
  }
}

/// Jostle's small heap lies within its worker's image.
bool is_on_small_heap() {
  const std::vector<char> object(1);
  Dl_info image{};
  return dladdr(object.data(), &image) != 0;
}

void delete_twice() {
  void* volatile object = operator new(24);
  operator delete(object);
  operator delete(object);  // NOLINT(clang-analyzer-cplusplus.NewDelete)
}

void spoil(OrtValue*& output) {
  OrtTensorTypeAndShapeInfo* info = nullptr;
  must(real->GetTensorTypeAndShape(output, &info));
  ONNXTensorElementDataType type{};
  size_t size = 0;
  size_t rank = 0;
  must(real->GetTensorElementType(info, &type));
  must(real->GetTensorShapeElementCount(info, &size));
  must(real->GetDimensionsCount(info, &rank));
  std::vector<int64_t> shape(rank);
  must(real->GetDimensions(info, shape.data(), rank));
  real->ReleaseTensorTypeAndShapeInfo(info);

  if (holds("Ceil") || holds("Round")) {
    if (holds("Ceil")) shape.push_back(2);
    if (!holds("Ceil")) type = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8;
    OrtAllocator* allocator = nullptr;
    must(real->GetAllocatorWithDefaultOptions(&allocator));
    real->ReleaseValue(output);
    must(real->CreateTensorAsOrtValue(allocator, shape.data(), shape.size(), type, &output));
  } else if ((holds("Floor") || (holds("Abs") && models_run > 20) || (holds("Sinh") && is_on_small_heap())) &&
             type == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT && size > 0) {
    void* data = nullptr;
    must(real->GetTensorMutableData(output, &data));
    static_cast<float*>(data)[size - 1] += 100;
  }
}

OrtStatus* run(OrtSession* session, const OrtRunOptions* options, const char* const* input_names,
               const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
               size_t output_count, OrtValue** outputs) noexcept {
  ++models_run;
  if (holds("Sin")) std::raise(SIGSEGV);
  if (holds("Cos")) sleep(600);
  if (holds("Atan")) hog_memory();
  if (holds("Cosh")) delete_twice();
  const std::string refused =
      std::getenv("JOSTLE_REFUSED") != nullptr ? std::getenv("JOSTLE_REFUSED") : "Sign";
  if (refused == "again" ? ++runs_of_model == 2 : holds(refused))
    return real->CreateStatus(ORT_FAIL, "planted refusal");
  OrtStatus* status =
      real->Run(session, options, input_names, inputs, input_count, output_names, output_count, outputs);
  if (status == nullptr && refused == "Sign") spoil(outputs[0]);
  return status;
}

const OrtApi* get_api(uint32_t version) noexcept {
  void* library = dlopen(std::getenv("JOSTLE_REAL_ONNXRUNTIME"), RTLD_NOW);
  real = reinterpret_cast<const OrtApiBase* (*)()>(dlsym(library, "OrtGetApiBase"))()->GetApi(version);
  static OrtApi api = *real;
  api.CreateSessionFromArray = create_session;
  api.Run = run;
  return &api;
}

}  // namespace

const OrtApiBase* OrtGetApiBase() noexcept {  // NOLINT(readability-identifier-naming)
  static const OrtApiBase base{get_api, []() noexcept { return "0.0-faulty"; }};
  return &base;
}
