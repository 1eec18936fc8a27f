#include "compiler/against/elements.hpp"

#include "compiler/oracle/oracle.hpp"

namespace jostle::against {
namespace {

/// An element that is within this share of its own size needs no members.
constexpr double element_error = 0x1p-16;
/// A sound element is within so many times the members' spread.
constexpr double spread_margin = 6;

/// A run whose members start from the inputs and the gaps.
SteeredRun unsteered(const Model& model, const Values& values) {
  SteeredRun run{.values = values, .anchors = {model.graph.inputs.begin(), model.graph.inputs.end()}};
  for (const std::size_t index : model.gaps)
    run.anchors.insert(model.graph.nodes[index].outputs.begin(), model.graph.nodes[index].outputs.end());
  return run;
}

}  // namespace

std::optional<Fault> find_wrong_element(const OriginalRun& original, const Model& b, const Walk& walk,
                                        const Values& outputs) try {
  const Model& a = original.model;
  const Weights exact;
  const SteeredRun run_a = unsteered(a, original.values);
  const SteeredRun run_b = unsteered(b, walk.run.values);
  Members of_a(a, a, exact, run_a);
  Members of_b(a, b, exact, run_b);
  for (const auto& [name, whole] : outputs) {
    const std::span<const Tensor> wanted = original.values.at(name).parts();
    for (std::size_t i = 0; i < std::min(wanted.size(), whole.parts().size()); ++i) {
      const Tensor& want = wanted[i];
      const Tensor& got = whole.parts()[i];
      if (!is_float(want.type) || !is_float(got.type) || want.shape() != got.shape()) continue;
      const at::Tensor excess = (got.data - want.data).abs() - element_error * want.data.abs();
      at::Tensor is_wrong = excess > std::numeric_limits<float>::min();
      for (const int count : {1, 4, 16}) {
        if (!any_set(is_wrong)) break;
        is_wrong &= excess > spread_margin * of_b.spread(name, i, got, count);
        if (any_set(is_wrong)) is_wrong &= excess > spread_margin * of_a.spread(name, i, want, count);
      }
      if (!any_set(is_wrong)) continue;
      const auto worst = excess.masked_fill(~is_wrong, 0).argmax().item<std::int64_t>();
      return Fault{Fault::Cause::value, Verdict::wrong_result,
                   fmt::format("'{}'{} is {}, expected {}", name, describe_position(got, worst),
                               got.text_at(worst), want.text_at(worst)),
                   name, name};
    }
  }
  return {};
} catch (const NoAnswer&) {
  // With other rounding, anything may come of it.
  return {};
}

}  // namespace jostle::against
