#pragma once

#include <onnxruntime_c_api.h>

#include "process/channel.hpp"

namespace jostle {

/// A libonnxruntime, opened for the life of the process.
class Runtime {
 public:
  /// Throws InputError if the file is no such library.
  explicit Runtime(const std::string& library);

  const std::string& version() const { return version_; }
  /// Loads the request's model and runs it. A refusal by ONNX Runtime is an answer too.
  Message answer(const Message& request) const;

 private:
  template <class Object>
  using Owned = std::unique_ptr<Object, void (*)(Object*)>;

  void check(OrtStatus* status) const;
  Owned<OrtSession> load(const Message& request) const;
  Message run(OrtSession* session, const Message& request) const;
  void append_output(OrtValue* value, Message& reply) const;

  const OrtApi* api_ = nullptr;
  OrtEnv* environment_ = nullptr;
  OrtAllocator* allocator_ = nullptr;
  OrtMemoryInfo* memory_ = nullptr;
  std::string version_;
};

}  // namespace jostle
