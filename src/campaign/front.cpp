#include "campaign/front.hpp"

#include "protocol/common_options.hpp"

namespace jostle {
namespace {

std::vector<const Front*> registered_fronts;

}  // namespace

void register_front(const Front& front) { registered_fronts.push_back(&front); }

const std::vector<const Front*>& fronts() { return registered_fronts; }

const Front* find_front(const std::string& name) {
  const auto found = std::ranges::find(fronts(), name, [](const Front* each) { return each->traits.name; });
  return found != fronts().end() ? *found : nullptr;
}

const Front& front_named(const std::string& name) {
  if (const Front* front = find_front(name)) return *front;
  throw InputError("this release of Jostle has no fuzzer '{}'", one_line(name, 100));
}

const Front& front_of(const Options& options) {
  return front_named(options[option::fuzzer]).variant_for(options);
}

}  // namespace jostle
