#pragma once

#include "base/files.hpp"
#include "targets/target.hpp"

namespace jostle {

/// A compiler behind a Python file with the functions `compile` and `run`. docs/your-compiler.md has the
/// rest.
struct Adapter {
  std::string name;
  /// What the file itself says is added to these.
  Traits traits;
  std::string python;
  fs::path file;
  /// The packages that a reproducer needs beside numpy and onnx.
  std::string needs;
  /// Whether the file is Jostle's. A reproducer then holds its text.
  bool is_built_in = false;
  /// Each is passed to `compile` if that takes it.
  Json keywords = Json::object();
  /// The keywords that `compile` must take, each with the option that would otherwise be ignored.
  std::map<std::string, std::string> demands;
  bool has_users_python = false;
  /// NAME=VALUE.
  std::vector<std::string> variables;
  /// The files that decide what it does, other than its library.
  std::vector<fs::path> sources;
};

/// Here and in every run, a fault of the adapter itself is never an outcome. It is an InputError if the user
/// wrote or named what is at fault, and otherwise a SystemError.
std::unique_ptr<Target> open_adapter(Adapter adapter);

}  // namespace jostle
