#include "targets/control.hpp"

#include "graph/proto.hpp"
#include "targets/exchange.hpp"

namespace jostle {
namespace {

bool has_failed(const Outcome& outcome) {
  return outcome.kind != Outcome::Kind::ran && outcome.kind != Outcome::Kind::unsupported;
}

class Controlled final : public Target {
 public:
  Controlled(std::unique_ptr<Target> target, Names operators)
      : target_(std::move(target)), operators_(std::move(operators)) {}

  Outcome run(const std::string& model, const Graph& graph, const Mode& mode) override {
    Outcome outcome = target_->run(model, graph, mode);
    if (!has_failed(outcome)) return outcome;
    std::string symptom = outcome.message;
    std::erase_if(symptom, [](unsigned char letter) { return std::isdigit(letter) != 0; });
    if (controlled_.insert(symptom).second && has_failed(control())) {
      // The case may have spoilt only this worker.
      target_->restart();
      if (const Outcome fresh = control(); has_failed(fresh))
        throw SystemError("{} is broken, since it cannot run even {}: {}", build().name,
                          fmt::join(operators_, " or "), fresh.message);
    }
    return outcome;
  }

  /// Every finding is confirmed after a restart, and so gets a control of its own.
  void restart() override {
    controlled_.clear();
    target_->restart();
  }

  const Build& build() const override { return target_->build(); }
  const Traits& traits() const override { return target_->traits(); }
  std::vector<Outcome> run_without_shortcuts(const std::string& model, const Graph& graph) override {
    return target_->run_without_shortcuts(model, graph);
  }
  Names suspect_passes(const std::string& model, const Graph& graph) override {
    return target_->suspect_passes(model, graph);
  }
  std::string placement(const std::string& model, const Graph& graph, const Mode& mode) override {
    return target_->placement(model, graph, mode);
  }
  void add_run(Script& script, const Graph& graph, const Values& values, bool optimize) override {
    target_->add_run(script, graph, values, optimize);
  }
  std::optional<double> seconds_at_work() const override { return target_->seconds_at_work(); }
  const BlockMap& watch_blocks() override { return target_->watch_blocks(); }
  void write_profile() override { target_->write_profile(); }

 private:
  Outcome control() {
    Outcome outcome;
    for (const std::string& op : operators_) {
      Graph graph = trivial_case(op, usual_opset).first;
      Tensor& x = graph.leaves.at("x");
      // A compiler that keeps its kernels would not miss its C++ compiler for a size that it has seen.
      if (traits().is_translated) x.data = at::ones({++size_}, at::kDouble);
      outcome = target_->run(to_proto(graph, {{"x", x}, {"y", x}}).SerializeAsString(), graph, {});
      if (!has_failed(outcome)) break;
    }
    return outcome;
  }

  std::unique_ptr<Target> target_;
  Names operators_;
  /// A reduction repeats one failure hundreds of times, and pays for one control.
  std::set<std::string> controlled_;
  std::int64_t size_ = 100;
};

}  // namespace

std::unique_ptr<Target> with_control(std::unique_ptr<Target> target, Names operators) {
  return std::make_unique<Controlled>(std::move(target), std::move(operators));
}

}  // namespace jostle
