#include "compiler/against/service.hpp"

#include "compiler/against/reduction.hpp"
#include "compiler/against/user_pair.hpp"
#include "graph/errors.hpp"
#include "graph/model_file.hpp"

namespace jostle::against {
namespace {

/// For a B that is invalid as it is written, which writing it anew might mend.
message::ReducedPair untouched_pair(const message::ReducePair& request, const message::PairVerdict& told) {
  message::ReducedPair pair{.whole = told, .verdict = told.verdict};
  const auto take = [&](const char* file, const fs::path& path) {
    const onnx::ModelProto model = read_model(model_file_of(path));
    pair.files[file] = model.SerializeAsString();
    pair.nodes_before = pair.nodes += model.graph().node_size();
    return fmt::format("the whole model, of {}\n", counted(model.graph().node_size(), "node"));
  };
  pair.listing = take("model.onnx", request.path);
  pair.against_listing = take(message::against_file, request.against);
  return pair;
}

}  // namespace

void serve_pairs(Service& service, const InputOptions& options) {
  service.on<message::CheckPair>([options](const message::CheckPair& request) {
    return UserPair(request.path, request.against, options).verdict();
  });
  service.on<message::ReducePair>([options](const message::ReducePair& request) {
    const UserPair pair(request.path, request.against, options);
    const CaseVerdict& verdict = pair.verdict().verdict;
    const std::optional<Fault> fault =
        pair.comparison() != nullptr ? pair.comparison()->fault() : std::nullopt;
    if (!is_failure(verdict.verdict))
      throw InputError("{}: nothing to reduce: the verdict is {}: {}", request.path.string(), verdict.verdict,
                       verdict.detail);
    try {
      if (!fault) return untouched_pair(request, pair.verdict());
      message::ReducedPair reduced = reduce_pair(*pair.comparison(), *fault);
      reduced.whole = pair.verdict();
      return reduced;
    } catch (const NoAnswer& error) {
      throw InputError("{}: the pair fails, but cannot be cut down: {}", request.path.string(), error.what());
    }
  });
}

}  // namespace jostle::against
