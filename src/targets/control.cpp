#include "targets/control.hpp"

#include "graph/proto.hpp"
#include "targets/exchange.hpp"

namespace jostle {
namespace {

bool has_failed(const Outcome& outcome) {
  return outcome.kind != Outcome::Kind::ran && outcome.kind != Outcome::Kind::unsupported &&
         !faults_model(outcome.stage);
}

}  // namespace

Outcome ControlledTarget::run(const std::string& model, const Graph& graph, const Mode& mode) {
  Mode own = mode;
  own.patience = std::min(mode.patience, patience);
  if (is_hasty) own.fresh_byte = quick_byte();
  Outcome outcome = attempt(model, graph, own);
  if (!has_failed(outcome)) return outcome;
  std::string symptom = outcome.message;
  std::erase_if(symptom, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  if (controlled_.insert(symptom).second && has_failed(control())) {
    // The case may have spoilt only this worker.
    stop_worker();
    const Outcome fresh = control();
    if (!has_failed(fresh)) return outcome;
    // An adapter may count on a state that its forks all begin with again.
    if (!stops_forking())
      throw SystemError("{} is broken, since it cannot run even {}: {}", build().name,
                        fmt::join(operators_, " or "), fresh.message);
    restart();
    return run(model, graph, mode);
  }
  return outcome;
}

Outcome ControlledTarget::control() {
  Outcome outcome;
  for (const std::string& op : operators_) {
    Graph graph = trivial_case(op, usual_opset).first;
    Tensor& x = graph.leaves.at("x");
    // A compiler that keeps its kernels would not miss its C++ compiler for a size that it has seen.
    if (traits().is_translated) x.data = at::ones({++size_}, at::kDouble);
    outcome = attempt(to_proto(graph, {{"x", x}, {"y", x}}).SerializeAsString(), graph, {});
    if (!has_failed(outcome)) break;
  }
  return outcome;
}

}  // namespace jostle
