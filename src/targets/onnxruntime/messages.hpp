// Reads ONNX Runtime's error messages.
#pragma once

#include <string>
#include <string_view>

namespace jostle {

/// The message on one line, without the build machine's folders, C++ signatures and wrapping phrases.
std::string plain_message(std::string_view message);

}  // namespace jostle
