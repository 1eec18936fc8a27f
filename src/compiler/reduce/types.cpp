// Plainer types, so that a type which remains is part of the fault.
#include <set>

#include "compiler/reduce/reducer.hpp"
#include "graph/edit.hpp"

namespace jostle {
bool reduce_types(Reducer& reducer) {
  std::set<Type> present;
  for (const auto& [name, value] : reducer.values()) present.insert(value.type);
  bool changed = false;
  for (const Type from : present) {
    for (const Type to : {Type::float32, Type::int32}) {
      if (is_float(from) && !is_float(to)) continue;
      for (const bool casts_too : {true, false}) {
        changed |= reducer.attempt_edit([&](Graph& graph) { retype(graph, from, to, casts_too); });
      }
    }
  }
  return changed;
}

}  // namespace jostle
