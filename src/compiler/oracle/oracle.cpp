#include "compiler/oracle/oracle.hpp"

namespace jostle {

Oracle::Oracle(const Graph& graph, std::int64_t element_limit)
    : reference_(graph, element_limit),
      outputs_(graph.outputs),
      may_refuse_(reference_.notes().refusals() > 0) {
  for (const std::string& name : outputs_) envelopes_.emplace_back(values().at(name));
}

bool Oracle::widen(int members) {
  if (next_member_ >= members || !doubt_.empty()) return false;
  try {
    Noise noise = next_member_ < 0 ? Noise() : Noise(next_member_);
    const std::vector<Tensor> run = reference_.rerun(outputs_, noise);
    for (std::size_t i = 0; i < run.size(); ++i) envelopes_[i].include(run[i]);
    may_refuse_ |= noise.refusals() > 0;
    ++next_member_;
  } catch (const NoAnswer& error) {
    doubt_ = fmt::format("with other rounding: {}", error.what());
  }
  return doubt_.empty();
}

const std::vector<Envelope>& Oracle::envelopes() {
  while (widen(all_members)) {
  }
  return envelopes_;
}

std::vector<std::int64_t> Oracle::wrong_elements(std::size_t index, const Tensor& actual) const {
  std::vector<std::int64_t> wrong;
  for (std::int64_t i = 0, size = actual.size(); i < size; ++i) {
    if (!envelopes_[index].accepts(actual, i)) wrong.push_back(i);
  }
  return wrong;
}

Judgement Oracle::judge(const Outcome& outcome, int members) {
  using Kind = Outcome::Kind;
  if (outcome.kind == Kind::ran) return judge_outputs(outcome.outputs, members);
  if (outcome.kind == Kind::unsupported) return {Verdict::unsupported, outcome.message};
  while (!may_refuse_ && widen(members)) {
  }
  if (may_refuse_)
    return {Verdict::inconclusive, "the case may divide an integer by zero: " + outcome.message};
  if (!doubt_.empty()) return {Verdict::inconclusive, doubt_};
  if (outcome.kind == Kind::error) return {Verdict::error, outcome.message};
  return {outcome.kind == Kind::crash ? Verdict::crash : Verdict::timeout, outcome.message, false,
          outcome.frames};
}

Judgement Oracle::judge_outputs(const std::vector<Tensor>& outputs, int members) {
  if (outputs.size() != outputs_.size()) {
    return {Verdict::wrong_shape, fmt::format("{} outputs, expected {}", outputs.size(), outputs_.size())};
  }
  const auto mismatch = [&](Verdict verdict, std::size_t i) -> Judgement {
    return {verdict, fmt::format("{} is {}, expected {}", outputs_[i], describe_type(outputs[i]),
                                 describe_type(envelopes_[i].rounded()))};
  };
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Envelope& envelope = envelopes_[i];
    if (outputs[i].type != envelope.rounded().type) return mismatch(Verdict::wrong_type, i);
    while (outputs[i].data.sizes() != envelope.rounded().data.sizes() && !envelope.shape_varies()) {
      if (!widen(members))
        return doubt_.empty() ? mismatch(Verdict::wrong_shape, i) : Judgement{Verdict::inconclusive, doubt_};
    }
  }

  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const Envelope& envelope = envelopes_[i];
    for (std::int64_t element = 0, size = outputs[i].size(); element < size && !envelope.shape_varies();
         ++element) {
      while (!envelope.accepts(outputs[i], element)) {
        if (!widen(members))
          return doubt_.empty() ? describe_wrong_result(i, outputs[i])
                                : Judgement{Verdict::inconclusive, doubt_};
      }
    }
  }
  bool judged_any = false;
  for (const Envelope& envelope : envelopes_) {
    for (std::int64_t element = 0; element < envelope.rounded().size() && !judged_any; ++element) {
      judged_any = !envelope.is_open(element);
    }
  }
  return judged_any ? Judgement() : Judgement{Verdict::inconclusive, "no output element could be judged"};
}

Judgement Oracle::describe_wrong_result(std::size_t index, const Tensor& actual) const {
  const std::vector<std::int64_t> wrong = wrong_elements(index, actual);
  const std::int64_t first = wrong.front();
  return {Verdict::wrong_result, fmt::format("{}{} is {}, expected {} ({} of {} wrong)", outputs_[index],
                                             describe_position(actual, first), actual.text_at(first),
                                             envelopes_[index].rounded().text_at(first), wrong.size(),
                                             counted(actual.size(), "element"))};
}

std::string describe_position(const Tensor& tensor, std::int64_t index) {
  Shape position = tensor.shape();
  for (std::int64_t axis = tensor.rank() - 1; axis >= 0; --axis) {
    position[axis] = index % tensor.data.size(axis);
    index /= tensor.data.size(axis);
  }
  return position.empty() ? "" : fmt::format("[{}]", fmt::join(position, ", "));
}

}  // namespace jostle
