// Operators outside ONNX's default domain. A node's `op` has the domain in front, as in ONNX's text format:
// "com.microsoft.Gelu".
#pragma once

#include <string>
#include <string_view>

namespace jostle {

inline constexpr std::string_view ml_domain = "ai.onnx.ml";
inline constexpr std::string_view microsoft_domain = "com.microsoft";
/// For the operators that ONNX Runtime adds to the default domain, such as SimplifiedLayerNormalization. No
/// file has this name: it only keeps them apart from ONNX's.
inline constexpr std::string_view runtime_domain = "onnxruntime";

/// Empty for the default domain.
inline std::string_view domain_of(std::string_view op) {
  return op.substr(0, op.rfind('.') == std::string_view::npos ? 0 : op.rfind('.'));
}

inline std::string_view bare_name(std::string_view op) { return op.substr(op.rfind('.') + 1); }

inline bool is_default_domain(std::string_view domain) { return domain.empty() || domain == "ai.onnx"; }

inline std::string qualified_name(std::string_view domain, std::string_view name) {
  return (is_default_domain(domain) ? "" : std::string(domain) + ".") + std::string(name);
}

/// Whether ONNX Runtime defines the operator, so that ONNX can neither check it nor infer its results.
inline bool is_contrib(std::string_view op) {
  return domain_of(op) == microsoft_domain || domain_of(op) == runtime_domain;
}

}  // namespace jostle
