#pragma once

#include <onnxruntime_c_api.h>

#include "targets/wire.hpp"

namespace jostle {

/// A libonnxruntime, opened for the life of the process.
class Runtime {
 public:
  /// Throws InputError if the file is no such library.
  explicit Runtime(const std::string& library);

  const std::string& version() const { return version_; }
  /// Where the library is loaded.
  std::uint8_t* image() const { return image_; }
  /// Loads the request's model and runs it. A refusal by ONNX Runtime is an answer too. After a request to
  /// `keep` a model, all requests run that one.
  wire::Answer answer(const wire::Request& request);

 private:
  template <class Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  void check(OrtStatus* status) const;
  Owned<OrtSession> load(const wire::Request& request) const;
  wire::Answer repeat(OrtSession* session, const wire::Request& request) const;
  wire::Answer run(OrtSession* session, const wire::Request& request) const;
  /// `blob` is where the value's data starts, and moves past it.
  OrtValue* make_input(const wire::Value& input, const std::string*& blob,
                       std::vector<Owned<OrtValue>>& owned) const;
  OrtValue* make_tensor(const wire::Value& input, const std::string& bytes) const;
  OrtValue* make_strings(const wire::Value& input, std::string_view bytes) const;
  std::string read_strings(const OrtValue* value, std::size_t count) const;
  /// Returns the value's description, and adds its data to `blobs`.
  wire::Value read_output(OrtValue* value, std::vector<std::string>& blobs) const;

  std::uint8_t* image_ = nullptr;
  const OrtApi* api_ = nullptr;
  OrtEnv* environment_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  OrtMemoryInfo* memory_ = nullptr;
  std::string version_;
  Owned<OrtSession> kept_{nullptr, nullptr};
};

}  // namespace jostle
