// Reads ONNX Runtime's error messages.
#pragma once

#include <string>
#include <string_view>

namespace jostle {

/// The message on one line, without the build machine's folders, C++ signatures and wrapping phrases.
std::string plain_message(std::string_view message);

/// Whether a plain message says that ONNX Runtime lacks something, as opposed to calling a valid model wrong.
bool admits_limitation(const std::string& message);

}  // namespace jostle
