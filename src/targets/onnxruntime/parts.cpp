#include "targets/onnxruntime/parts.hpp"

#include <set>

#include "process/stack.hpp"

namespace jostle {
namespace {

using Words = std::initializer_list<std::string_view>;

bool mentions_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return mentions(text, word); });
}

/// The code behind a std::function is named after the lambda that it holds, which is the last argument.
std::string name_of(std::string_view signature) {
  constexpr std::string_view wrapper = "std::_Function_handler<";
  if (!signature.starts_with(wrapper)) return bare_function_name(signature);
  std::size_t start = 0;
  std::size_t end = wrapper.size();
  for (int depth = 0; end < signature.size() && depth >= 0; ++end) {
    if (signature[end] == ',' && depth == 0) start = end + 1;
    depth += signature[end] == '<' || signature[end] == '('
                 ? 1
                 : (signature[end] == '>' || signature[end] == ')' ? -1 : 0);
  }
  return bare_function_name(signature.substr(start, end - 1 - start)) +
         bare_function_name(signature.substr(end)).insert(0, "::");
}

/// `a::B` from `a::B::f` or `a::B::f::lambda`, for each `a::B` that is in `classes`.
std::optional<std::string> class_of(std::string name, const std::set<std::string>& classes) {
  while (!classes.contains(name)) {
    const std::size_t last = name.rfind("::");
    if (last == std::string::npos) return std::nullopt;
    name.resize(last);
  }
  return name;
}

std::set<std::string> classes_with(const std::vector<BlockMap::Function>& functions, Words methods) {
  std::set<std::string> classes;
  for (const auto& [name, part] : functions) {
    for (const std::string_view method : methods) {
      if (name.starts_with("onnxruntime::") && name.ends_with(method))
        classes.insert(name.substr(0, name.size() - method.size()));
    }
  }
  return classes;
}

std::set<std::string> pass_classes(const std::vector<BlockMap::Function>& functions) {
  return classes_with(functions, {"::ApplyImpl", "::SatisfyCondition"});
}

bool is_foreign(std::string_view name) {
  return std::ranges::any_of(
      Words{"std::", "absl::", "gsl::", "google::", "onnx::", "re2::", "nlohmann::", "OrtApis::"},
      [&](std::string_view prefix) { return name.starts_with(prefix); });
}

/// What loads a model and runs a session, whoever calls it.
bool is_framework(std::string_view name) {
  return is_foreign(name) ||
         mentions_any(name,
                      {"::Graph::", "::Node::", "::Tensor::", "::OpKernel", "Session", "Schema", "Inference",
                       "Planner", "Provider", "MakeString", "::concurrency::", "ExecuteKernel", "Kernels"}) ||
         name.ends_with("BuildKernelCreateInfo") ||
         (mentions(name, "::utils::") && !mentions(name, "Dispatch"));
}

bool is_optimizer_support(std::string_view name) {
  return !is_foreign(name) && !mentions_any(name, {"Session", "::contrib::"}) &&
         mentions_any(
             name, {"optimizer_utils::", "graph_utils::", "transpose_optimization::",
                    "layout_transformation::", "::QDQ::", "::Initializer::", "::Api", "Fusion", "Transformer",
                    "Optimizer", "Rewrite", "Selector", "::actions::", "::selectors::"});
}

bool is_kernel_support(std::string_view name, std::string_view signature) {
  return mentions_any(name, {"Mlas", "MLAS", "Eigen::", "::contrib::", "::math::", "::functors::", "::rnn::",
                             "::scan::", "Broadcast", "Reduce", "Gemm", "Quant", "StridedCopy", "Dispatch",
                             "BuildKernelCreateInfo::", "_internal::", "_helper::"}) ||
         mentions_any(signature, {"OpKernelContext", "OpKernelInfo", "BroadcastHelper", "ThreadPool*"});
}

}  // namespace

std::vector<BlockMap::Function> classify_functions(const std::vector<CodeFunction>& functions) {
  std::vector<BlockMap::Function> result;
  result.reserve(functions.size());
  for (const CodeFunction& function : functions) result.push_back({name_of(function.signature)});
  const std::set<std::string> passes = pass_classes(result);
  const std::set<std::string> kernels = classes_with(result, {"::Compute"});

  std::vector<bool> settled(functions.size());
  const auto settle = [&](Part part, const auto& belongs) {
    bool any = false;
    for (std::size_t i = 0; i < functions.size(); ++i) {
      if (settled[i] || !belongs(i)) continue;
      result[i].part = part;
      any = settled[i] = true;
    }
    return any;
  };
  // A helper whose name says nothing belongs where all its callers do.
  const auto adopt_helpers = [&](Part part) {
    const auto is_inside = [&](std::uint32_t caller) { return result[caller].part == part; };
    while (settle(part, [&](std::size_t i) {
      return !functions[i].callers.empty() && std::ranges::all_of(functions[i].callers, is_inside);
    })) {
    }
  };
  settle(Part::optimizer, [&](std::size_t i) {
    return class_of(result[i].name, passes) || is_optimizer_support(result[i].name);
  });
  settle(Part::other, [&](std::size_t i) { return is_framework(result[i].name); });
  adopt_helpers(Part::optimizer);
  settle(Part::kernels, [&](std::size_t i) {
    return class_of(result[i].name, kernels) || is_kernel_support(result[i].name, functions[i].signature);
  });
  adopt_helpers(Part::kernels);
  return result;
}

std::vector<Pass> find_passes(const std::vector<BlockMap::Function>& functions) {
  const std::set<std::string> classes = pass_classes(functions);
  std::map<std::string, Pass> by_name;
  for (std::size_t i = 0; i < functions.size(); ++i) {
    const std::optional<std::string> owner = class_of(functions[i].name, classes);
    if (!owner) continue;
    Pass& pass = by_name[owner->substr(owner->rfind(':') + 1)];
    pass.functions.push_back(i);
    if (functions[i].name.ends_with("::Apply") || functions[i].name.ends_with("::ApplyImpl") ||
        functions[i].name.ends_with("::ApplySelectorsAndActions"))
      pass.entries.push_back(i);
  }
  std::vector<Pass> passes;
  for (auto& [name, pass] : by_name) {
    pass.name = name;
    if (!pass.entries.empty()) passes.push_back(std::move(pass));
  }
  return passes;
}

}  // namespace jostle
