#include "model/search/method.hpp"

#include <fmt/ranges.h>

#include "model/setup/profile.hpp"

namespace jostle::model {
namespace {

Detail for_criterion(const Workshop& shop, Classifier& classifier, const std::string& criterion) {
  if (contains(plain_guides, criterion) && classifier.anatomy().layers.empty()) return Detail::logits;
  observe_layers(shop, classifier, criterion);
  return Detail::neurons;
}

Detail for_gradients(const Workshop& shop, Classifier& classifier, const std::string& /*criterion*/) {
  classifier.interpreter("--method " + shop.options.value("method", ""));
  return Detail::logits;
}

Detail for_non_finite_values(const Workshop& shop, Classifier& classifier, const std::string& /*criterion*/) {
  return for_criterion(shop, classifier, "none");
}

const std::vector<MethodKind> methods{{"mutate", for_criterion, make_guided_mutation},
                                      {"dlfuzz", for_gradients, make_dlfuzz},
                                      {"deepxplore", for_gradients, make_deepxplore},
                                      {"tensorfuzz", for_non_finite_values, make_tensorfuzz},
                                      {"pgd", for_gradients, make_pgd}};

}  // namespace

const MethodKind& method_named(const std::string& name) {
  const auto found = std::ranges::find(methods, name, &MethodKind::name);
  if (found != methods.end()) return *found;
  std::vector<std::string> names;
  std::ranges::transform(methods, std::back_inserter(names), &MethodKind::name);
  throw InputError("--method {}: no such method; the methods are {}", name, fmt::join(names, ", "));
}

}  // namespace jostle::model
