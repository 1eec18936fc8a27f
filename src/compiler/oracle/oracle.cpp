#include "compiler/oracle/oracle.hpp"

#include "compiler/oracle/signal.hpp"
#include "ops/readings.hpp"

namespace jostle {
namespace {

/// Only an overflow or a pole on the way excuses an answer that is all NaN, and the first members show those.
/// The rest are not worth the wait in a graph that has more than `costly_elements`.
constexpr int members_for_nan = 2;
constexpr std::int64_t costly_elements = 1 << 20;

bool is_all_nan(const Tensor& value) {
  return is_float(value.type) && value.size() > 0 &&
         std::ranges::all_of(value.reals(), [](double number) { return std::isnan(number); });
}

/// An answer may depart from the reference in one open element of this many, and still count as judged.
constexpr std::int64_t elements_per_open_one = 10;

bool is_loosely_accepted(const Envelope& envelope, const Tensor& actual) {
  const Tensor& rounded = envelope.rounded();
  const at::Tensor want = rounded.as_real();
  const at::Tensor departs = (want.isfinite() & (actual.as_real() != want)).contiguous();
  std::int64_t open = 0;
  for (std::int64_t i = 0; const bool each : std::span(departs.const_data_ptr<bool>(), departs.numel()))
    open += envelope.is_open(i++) && each ? 1 : 0;
  return open * elements_per_open_one > actual.size() || is_mostly_lost(rounded, actual) ||
         Erasure(rounded, actual).stands();
}

/// Whether a float32 or float64 answer is so far off that a fault of a percent could pass for its rounding.
bool departs_coarsely(const Tensor& rounded, const Tensor& actual) {
  constexpr double coarse_share = 0x1p-9;
  return is_float(actual.type) && byte_width(actual.type) >= 4 &&
         largest_in(actual.data - rounded.data) > coarse_share * largest_in(rounded.data);
}

bool is_costly(const Values& values) {
  std::int64_t elements = 0;
  for (const auto& [name, value] : values) elements += value.size();
  return elements > costly_elements;
}

}  // namespace

Oracle::Oracle(const Graph& graph, std::int64_t element_limit, std::optional<Interpreter> first_run)
    : outputs_(graph.outputs), element_limit_(element_limit), unread_(other_readings(graph)) {
  runs_.push_back(first_run ? std::move(*first_run) : Interpreter(graph, element_limit));
  if (!graph.second_inputs.empty()) runs_.emplace_back(graph.second_run(), element_limit);
  for (const Interpreter& run : runs_) {
    may_refuse_ |= run.notes().refusals() > 0;
    for (const std::string& output : outputs_) {
      const Tensor& value = run.values().at(output);
      const std::string name = &run == &reference() ? output : "the second run's " + output;
      for (const Tensor& part : value.parts()) {
        const std::ptrdiff_t index = &part - value.parts().data();
        part_names_.push_back(value.is_maps()
                                  ? name + (index == 0 ? ".keys" : ".values")
                                  : (value.is_sequence() ? fmt::format("{}[{}]", name, index) : name));
        envelopes_.emplace_back(part);
      }
    }
  }
}

std::vector<const Values*> Oracle::values_of_runs() const {
  return map_to_vector(runs_, [](const Interpreter& run) { return &run.values(); });
}

std::vector<Tensor> Oracle::rerun(Noise& noise) const {
  std::vector<Tensor> parts;
  for (const Interpreter& run : runs_)
    std::ranges::move(parts_of(run.rerun(outputs_, noise)), std::back_inserter(parts));
  if (parts.size() != envelopes_.size()) throw Unspecified("a sequence has another length");
  return parts;
}

bool Oracle::widen(int members) {
  if (next_member_ >= members || !doubt_.empty()) return false;
  try {
    Noise noise = next_member_ < 0 ? Noise() : Noise(next_member_);
    const std::vector<Tensor> parts = rerun(noise);
    for (std::size_t i = 0; i < parts.size(); ++i) envelopes_[i].include(parts[i]);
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
  for (std::int64_t i = 0; (i = envelopes_[index].next_rejected(actual, i)) < actual.size(); ++i)
    wrong.push_back(i);
  return wrong;
}

void Oracle::take_other_readings() {
  const auto are_alike = [](const Envelope& a, const Envelope& b) {
    return a.rounded().shape() == b.rounded().shape() && to_bytes(a.rounded()) == to_bytes(b.rounded());
  };
  for (const Graph& graph : std::exchange(unread_, {})) {
    try {
      Oracle other(graph, element_limit_);
      if (!std::ranges::equal(envelopes_, other.envelopes_, are_alike))
        other_readings_.push_back(std::move(other));
    } catch (const NoAnswer& error) {
      doubt_ = fmt::format("by another reading of the specification: {}", error.what());
    }
  }
}

Judgement Oracle::judge(const Outcome& outcome, int members) {
  Judgement first = judge_as_read(outcome, members);
  if (first.verdict == Verdict::pass || first.verdict == Verdict::unsupported) return first;
  take_other_readings();
  for (Oracle& other : other_readings_) {
    other.tells_looseness_ = tells_looseness_;
    Judgement own = other.judge_as_read(outcome, members);
    if (own.verdict == Verdict::pass || (first.failed() && !own.failed())) first = std::move(own);
  }
  return first.failed() && !doubt_.empty() ? Judgement{Verdict::inconclusive, doubt_} : first;
}

Judgement Oracle::judge_as_read(const Outcome& outcome, int members) {
  using Kind = Outcome::Kind;
  if (outcome.kind == Kind::ran) {
    const std::size_t expected = runs_.size() * outputs_.size();
    if (outcome.outputs.size() != expected)
      return {Verdict::wrong_shape, fmt::format("{} outputs, expected {}", outcome.outputs.size(), expected)};
    for (std::size_t i = 0; i < expected; ++i) {
      const std::string& name = outputs_[i % outputs_.size()];
      const Tensor& want = runs_[i / outputs_.size()].values().at(name);
      const Tensor& got = outcome.outputs[i];
      if (got.is_sequence() == want.is_sequence() && got.parts().size() == want.parts().size()) continue;
      while (widen(members)) {
      }
      if (!doubt_.empty()) return {Verdict::inconclusive, doubt_};
      return {Verdict::wrong_shape,
              fmt::format("{} is {}, expected {}", name, describe_type(got), describe_type(want))};
    }
    return judge_parts(parts_of(outcome.outputs), members);
  }
  if (outcome.kind == Kind::unsupported) return {Verdict::unsupported, outcome.message};
  // Rounding seldom excuses a refusal, so a mere suspicion does not pay for asking.
  while (members > few_members && !may_refuse_ && widen(members)) {
  }
  if (may_refuse_)
    return {Verdict::inconclusive, "the specification lets a target refuse this case: " + outcome.message};
  if (!doubt_.empty()) return {Verdict::inconclusive, doubt_};
  if (outcome.kind == Kind::error) return {Verdict::error, outcome.message};
  return {.verdict = outcome.kind == Kind::crash ? Verdict::crash : Verdict::timeout,
          .detail = outcome.message,
          .frames = outcome.frames,
          .exceeds_memory = outcome.exceeds_memory};
}

Judgement Oracle::judge_parts(const std::vector<Tensor>& parts, int members) {
  const auto mismatch = [&](Verdict verdict, std::size_t i) -> Judgement {
    return {verdict, fmt::format("{} is {}, expected {}", part_names_[i], describe_type(parts[i]),
                                 describe_type(envelopes_[i].rounded()))};
  };
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Envelope& envelope = envelopes_[i];
    if (parts[i].type != envelope.rounded().type) return mismatch(Verdict::wrong_type, i);
    while (parts[i].data.sizes() != envelope.rounded().data.sizes() && !envelope.shape_varies()) {
      if (!widen(members))
        return doubt_.empty() ? mismatch(Verdict::wrong_shape, i) : Judgement{Verdict::inconclusive, doubt_};
    }
  }

  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Envelope& envelope = envelopes_[i];
    if (is_all_nan(parts[i]) && is_costly(values())) members = std::min(members, members_for_nan);
    for (std::int64_t element = 0; !envelope.shape_varies() &&
                                   (element = envelope.next_rejected(parts[i], element)) < parts[i].size();) {
      if (!widen(members))
        return doubt_.empty() ? describe_wrong_result(i, parts[i]) : Judgement{Verdict::inconclusive, doubt_};
    }
  }
  // Of an empty tensor or sequence, the shape and the type are all that there is to judge.
  bool judged_any = envelopes_.empty();
  bool is_loose = false;
  bool is_coarse = false;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const Envelope& envelope = envelopes_[i];
    if (envelope.shape_varies()) continue;
    judged_any |= parts[i].size() == 0;
    for (std::int64_t element = 0; element < parts[i].size() && !judged_any; ++element)
      judged_any = !envelope.is_open(element);
    is_loose |= tells_looseness_ && next_member_ >= 0 && is_loosely_accepted(envelope, parts[i]);
    is_coarse |= tells_looseness_ && next_member_ >= 0 && departs_coarsely(envelope.rounded(), parts[i]);
  }
  if (judged_any) return {.is_loose = is_loose, .is_coarse = is_coarse};
  return {
      .verdict = Verdict::inconclusive, .detail = "no output element could be judged", .is_loose = is_loose};
}

Judgement Oracle::find_erasure(const Outcome& outcome) const try {
  const std::vector<Tensor> parts = parts_of(outcome.outputs);
  if (parts.size() != envelopes_.size()) return {};
  for (std::size_t i = 0; i < parts.size(); ++i) {
    Erasure erasure(rounded_part(i), parts[i]);
    for (int member = -1; member < all_members && erasure.stands(); ++member) {
      Noise noise = member < 0 ? Noise() : Noise(member);
      erasure.weigh(rerun(noise)[i]);
    }
    if (!erasure.stands()) continue;
    const at::Tensor erased = erasure.elements().flatten().nonzero();
    return describe_wrong_result(i, parts[i], erased[0].item<std::int64_t>(), erased.numel(), "erased");
  }
  return {};
} catch (const NoAnswer&) {
  // With other rounding, anything may come of it.
  return {};
}

Judgement Oracle::describe_wrong_result(std::size_t index, const Tensor& actual) const {
  const std::vector<std::int64_t> wrong = wrong_elements(index, actual);
  return describe_wrong_result(index, actual, wrong.front(), std::ssize(wrong), "wrong");
}

Judgement Oracle::describe_wrong_result(std::size_t index, const Tensor& actual, std::int64_t first,
                                        std::int64_t count, std::string_view how) const {
  return {Verdict::wrong_result,
          fmt::format("{}{} is {}, expected {} ({} of {} {})", part_names_[index],
                      describe_position(actual, first), actual.text_at(first),
                      rounded_part(index).text_at(first), count, counted(actual.size(), "element"), how)};
}

std::vector<Tensor> parts_of(const std::vector<Tensor>& values) {
  std::vector<Tensor> parts;
  for (const Tensor& value : values) std::ranges::copy(value.parts(), std::back_inserter(parts));
  return parts;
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
