#include "compiler/against/service.hpp"

#include "compiler/against/reduction.hpp"
#include "compiler/against/user_pair.hpp"
#include "graph/errors.hpp"

namespace jostle::against {

void serve_pairs(Service& service, const InputOptions& options) {
  service.on<message::CheckPair>([options](const message::CheckPair& request) {
    return UserPair(request.path, request.against, options).verdict();
  });
  service.on<message::ReducePair>([options](const message::ReducePair& request) {
    const UserPair pair(request.path, request.against, options);
    const CaseVerdict& verdict = pair.verdict().verdict;
    const std::optional<Fault> fault =
        pair.comparison() != nullptr ? pair.comparison()->fault() : std::nullopt;
    if (!fault)
      throw InputError("{}: nothing to reduce: the verdict is {}: {}", request.path.string(), verdict.verdict,
                       verdict.detail);
    try {
      message::ReducedPair reduced = reduce_pair(*pair.comparison(), *fault);
      reduced.whole = pair.verdict();
      return reduced;
    } catch (const NoAnswer& error) {
      throw InputError("{}: the pair fails, but cannot be cut down: {}", request.path.string(), error.what());
    }
  });
}

}  // namespace jostle::against
