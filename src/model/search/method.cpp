#include "model/search/method.hpp"

#include <fmt/ranges.h>

#include "model/setup/heads.hpp"
#include "model/setup/profile.hpp"

namespace jostle::model {
namespace {

void require_images(const Network& network, const std::string& what) {
  if (network.tokenizer) throw InputError("{} is for images, and {} reads texts", what, network.name());
}

void require_classes(const Network& network, const std::string& what) {
  if (network.engine().head != Head::classes)
    throw InputError("{} is for classifiers, and the task of {} is {}", what, network.name(),
                     task_name(network.engine().head));
}

Detail for_criterion(const Context& context, Network& network, const std::string& criterion) {
  if (context.options.has(option::style)) require_images(network, "--style");
  if (criterion == "lg") {
    require_images(network, "--criterion lg");
    require_classes(network, "--criterion lg");
    network.interpreter("--criterion lg");
    return Detail::logits;
  }
  if (contains(plain_guides, criterion) && network.anatomy().layers.empty()) return Detail::logits;
  observe_layers(context, network, criterion);
  return Detail::neurons;
}

Detail for_gradients(const Context& context, Network& network, const std::string& /*criterion*/) {
  require_images(network, "--method " + context.options[option::method]);
  network.interpreter("--method " + context.options[option::method]);
  return Detail::logits;
}

Detail for_gradients_of_classes(const Context& context, Network& network, const std::string& criterion) {
  require_classes(network, "--method " + context.options[option::method]);
  return for_gradients(context, network, criterion);
}

Detail for_non_finite_values(const Context& context, Network& network, const std::string& /*criterion*/) {
  require_images(network, "--method tensorfuzz");
  return for_criterion(context, network, "none");
}

Detail for_last_hidden_layer(const Context& /*context*/, Network& network, const std::string& /*criterion*/) {
  const std::vector<Tap>& layers = network.anatomy().layers;
  network.observe(layers.empty() ? layers : std::vector<Tap>{{.value = layers.back().input, .dense = true}});
  return Detail::neurons;
}

const std::vector<MethodKind> methods{{"mutate", for_criterion, make_guided_mutation},
                                      {"dlfuzz", for_gradients_of_classes, make_dlfuzz},
                                      {"deepxplore", for_gradients_of_classes, make_deepxplore},
                                      {"tensorfuzz", for_non_finite_values, make_tensorfuzz},
                                      {"embedding", for_last_hidden_layer, make_embedding_fuzzer},
                                      {"pgd", for_gradients, make_pgd}};

}  // namespace

void remake_all(const Search& search, const Mutator& mutator, const Json& journal,
                const std::function<void(std::vector<Mutant>)>& visit) {
  for (std::int64_t first = 0; first < std::ssize(journal); first += search.batch_size) {
    std::vector<Mutant> mutants(std::min(search.batch_size, std::ssize(journal) - first));
    search.context.machine.pool.for_each(
        std::ssize(mutants), [&](std::int64_t i) { mutants[i] = mutator.remake(journal[first + i]); });
    visit(std::move(mutants));
  }
}

const MethodKind& method_named(const std::string& name) {
  const auto found = std::ranges::find(methods, name, &MethodKind::name);
  if (found != methods.end()) return *found;
  throw InputError("--method {}: no such method; the methods are {}", name,
                   fmt::join(map_to_vector(methods, &MethodKind::name), ", "));
}

}  // namespace jostle::model
