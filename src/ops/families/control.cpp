// Branches and loops.
#include <ranges>

#include "ops/families/families.hpp"

namespace jostle {
namespace {

using BodyDraft = Draft::BodyDraft;

template <class Kind>
Kind attribute_or(const Trace& trace, const std::string& name, Kind fallback) {
  const auto found = trace.node.attributes.find(name);
  if (found == trace.node.attributes.end()) return fallback;
  require(std::holds_alternative<Kind>(found->second), "an attribute is of the wrong kind");
  return std::get<Kind>(found->second);
}

const Subgraph& body_of(const Trace& trace, const std::string& name) {
  const Body body = attribute_or(trace, name, Body());
  require(body != nullptr, "a body is missing");
  return *body;
}

std::string slice_of(Trace& trace, const std::string& whole, std::int64_t axis, std::int64_t index) {
  return trace.add("Gather", {whole, trace.constant(make_scalar(Type::int64, index))}, {{"axis", axis}});
}

std::string stack(Trace& trace, Names slices, std::int64_t axis) {
  if (slices.empty()) throw Unspecified("{}: a scan output has no shape without an iteration", trace.node.op);
  axis = front_axis(axis, trace.value(slices.front()).rank() + 1);
  for (std::string& slice : slices) {
    slice = trace.schema.opset < 13
                ? trace.add("Unsqueeze", {slice}, {{"axes", Shape{axis}}})
                : trace.add("Unsqueeze", {slice, trace.constant({Type::int64, integer_list(Shape{axis})})});
  }
  return trace.add("Concat", std::move(slices), {{"axis", axis}});
}

/// Takes the results of one iteration: the first ones replace `carried`, and the rest join `scanned`.
void advance(Trace& trace, std::span<const std::string> results, Names& carried,
             std::vector<Names>& scanned) {
  require(results.size() == carried.size() + scanned.size(), "the body has the wrong number of outputs");
  for (std::size_t i = 0; i < carried.size(); ++i) {
    require(trace.value(results[i]).type == trace.value(carried[i]).type, "a carried value changes its type");
    carried[i] = results[i];
  }
  for (std::size_t i = 0; i < scanned.size(); ++i) scanned[i].push_back(results[carried.size() + i]);
}

std::size_t scan_outputs(const Trace& trace, const Names& carried) {
  require(trace.node.outputs.size() >= carried.size(), "a carried value has no output");
  return trace.node.outputs.size() - carried.size();
}

bool have_same_shapes(const Trace& trace, const Names& some, const Names& others) {
  const auto shape_of = [&](const std::string& name) { return trace.value(name).shape(); };
  return std::ranges::equal(some, others, {}, shape_of, shape_of);
}

void unroll_if(Trace& trace) {
  require(trace.node.inputs.size() == 1, "If takes one condition");
  const bool taken = trace.decide(trace.node.inputs.front()) != 0;
  const Names others = trace.rehearse(body_of(trace, taken ? "else_branch" : "then_branch"), {});
  const Names results = trace.run(body_of(trace, taken ? "then_branch" : "else_branch"), {});
  if (trace.schema.version < 11 && !others.empty() && !have_same_shapes(trace, others, results))
    trace.allow_refusal();
  trace.finish(results);
}

void draw_if(Draft& draft) {
  draft.subject_shape();
  draft.operand(Shape(draft.random.between(0, 1), 1));
  const bool same_shape = draft.schema.version < 11 || draft.random.chance(0.7);
  const int outputs = draft.random.one_of({1, 1, 2});
  for (const char* branch : {"then_branch", "else_branch"}) {
    draft.body(branch, [&](BodyDraft& body) {
      Names results;
      while (std::ssize(results) < outputs) results.push_back(body.grow(body.subject(), same_shape));
      return results;
    });
  }
  draft.outputs(outputs);
}

/// ONNX's checker overlooks this.
void check_condition(const Trace& trace, const Names& results) {
  require(results.empty() || trace.value(results.front()).type == Type::boolean,
          "the body's condition is not a bool");
}

void unroll_loop(Trace& trace) {
  Names inputs = trace.node.inputs;
  inputs.resize(std::max<std::size_t>(inputs.size(), 2));
  const std::int64_t trips = inputs[0].empty() ? INT64_MAX : trace.decide(inputs[0]);
  // Without a condition among the inputs, the one that the body gives is ignored.
  const bool conditional = !inputs[1].empty();
  std::string condition = conditional ? inputs[1] : trace.constant(make_scalar(Type::boolean, 1));
  Names carried(inputs.begin() + 2, inputs.end());
  std::vector<Names> scanned(scan_outputs(trace, carried));
  for (std::int64_t trip = 0;; ++trip) {
    Names arguments{trace.constant(make_scalar(Type::int64, trip)), condition};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    if (trip >= trips || (conditional && trace.decide(condition) == 0)) {
      if (trip == 0) check_condition(trace, trace.rehearse(body_of(trace, "body"), arguments));
      break;
    }
    const Names results = trace.run(body_of(trace, "body"), arguments);
    require(!results.empty(), "the body gives no condition");
    check_condition(trace, results);
    condition = results.front();
    advance(trace, std::span(results).subspan(1), carried, scanned);
  }
  for (Names& slices : scanned) carried.push_back(stack(trace, std::move(slices), 0));
  trace.finish(carried);
}

void draw_loop(Draft& draft) {
  Random& random = draft.random;
  const bool counts = draft.opset >= 9 && random.chance(0.35);
  if (counts && random.chance(0.4)) {
    draft.omit();
  } else {
    draft.scalar(random.one_of({0, 1, 1, 2, 2, 3, 3, 4}));
  }
  if (!counts && random.chance(0.3)) {
    draft.omit();
  } else {
    draft.scalar(random.chance(0.93) ? 1 : 0);
  }
  draft.subject();
  const bool scans = random.chance(0.5);
  draft.body("body", [&](BodyDraft& body) {
    const std::string trip = body.input(make_scalar(Type::int64, 0));
    const std::string condition = body.input(make_scalar(Type::boolean, 1));
    std::string carried = body.input(draft.subject_value());
    if (random.chance(0.3))
      carried = body.add(
          "Add", {carried, body.add("Cast", {trip}, {{"to", onnx_code(draft.subject_value().type)}})});
    Names results{
        counts ? body.add("Less", {trip, body.constant(make_scalar(Type::int64, random.between(0, 2)))})
               : body.add("Identity", {condition}),
        body.grow(carried, /*same_shape=*/true)};
    if (scans) results.push_back(body.grow(results.back(), /*same_shape=*/false));
    return results;
  });
  draft.outputs(scans ? 2 : 1);
}

/// A list that has one entry for each of `count` scan inputs or outputs, and is zero by default.
Shape scan_setting(const Trace& trace, const std::string& name, std::size_t count) {
  Shape values = attribute_or(trace, name, Shape(count, 0));
  require(values.size() == count, "a list of axes or directions has the wrong length");
  return values;
}

/// The final states and the scan outputs, from the initial states and the scan inputs.
Names scan(Trace& trace, const Names& operands) {
  const std::int64_t count = attribute_or<std::int64_t>(trace, "num_scan_inputs", 0);
  require(count >= 1 && count <= std::ssize(operands), "num_scan_inputs is out of range");
  Names carried(operands.begin(), operands.end() - count);
  const Names wholes(operands.end() - count, operands.end());
  Shape axes = scan_setting(trace, "scan_input_axes", count);
  const Shape backwards =
      scan_setting(trace, trace.schema.version < 9 ? "directions" : "scan_input_directions", count);
  std::int64_t length = 0;
  for (std::int64_t i = 0; i < count; ++i) {
    const at::Tensor& whole = trace.value(wholes[i]).data;
    axes[i] = front_axis(axes[i], whole.dim());
    require(i == 0 || whole.size(axes[i]) == length, "the scan inputs differ in length");
    length = whole.size(axes[i]);
  }

  std::vector<Names> scanned(scan_outputs(trace, carried));
  for (std::int64_t step = 0; step < length; ++step) {
    const Names before = carried;
    Names arguments = carried;
    for (std::int64_t i = 0; i < count; ++i)
      arguments.push_back(slice_of(trace, wholes[i], axes[i], backwards[i] != 0 ? length - 1 - step : step));
    advance(trace, trace.run(body_of(trace, "body"), arguments), carried, scanned);
    require(have_same_shapes(trace, before, carried), "a state changes its shape");
  }
  const Shape output_axes = scan_setting(trace, "scan_output_axes", scanned.size());
  const Shape prepended = scan_setting(trace, "scan_output_directions", scanned.size());
  for (std::size_t i = 0; i < scanned.size(); ++i) {
    if (prepended[i] != 0) std::ranges::reverse(scanned[i]);
    carried.push_back(stack(trace, scanned[i], output_axes[i]));
  }
  return carried;
}

/// In opset 8, every operand has a batch axis in front.
Names scan_batch(Trace& trace) {
  const Names& inputs = trace.node.inputs;
  require(inputs.size() > 1 && trace.value(inputs[1]).rank() > 0, "the operands need a batch axis");
  if (!inputs.front().empty()) throw Unsupported("the reference lacks Scan with sequence_lens");
  const std::int64_t batch = trace.value(inputs[1]).data.size(0);
  Names none;
  std::vector<Names> samples(trace.node.outputs.size());
  for (std::int64_t sample = 0; sample < batch; ++sample) {
    Names operands;
    for (const std::string& whole : inputs | std::views::drop(1)) {
      operands.push_back(slice_of(trace, whole, 0, sample));
      require(trace.value(whole).data.size(0) == batch, "the operands differ in batch size");
    }
    advance(trace, scan(trace, operands), none, samples);
  }
  Names results;
  for (Names& slices : samples) results.push_back(stack(trace, std::move(slices), 0));
  return results;
}

void unroll_scan(Trace& trace) {
  trace.finish(trace.schema.version < 9 ? scan_batch(trace) : scan(trace, trace.node.inputs));
}

void draw_scan(Draft& draft) {
  Random& random = draft.random;
  const bool batched = draft.schema.version < 9;
  Shape state = draft.subject_shape(batched ? 2 : 1);
  const std::int64_t rank = std::ssize(state);
  const std::int64_t axis = batched ? 1 : (random.chance(0.5) ? 0 : random.between(0, rank - 1));
  if (draft.subject_value().size() == 0 || state[axis] > 8) throw Misfit("empty, or too long");
  Tensor slice{draft.subject_value().type, draft.subject_value().data.select(axis, 0).contiguous()};
  if (batched) slice.data = slice.data[0];
  state.erase(state.begin() + axis);

  if (batched) draft.omit();
  draft.bind_subject(1);
  const bool has_state = random.chance(0.7);
  if (has_state) draft.operand(state);
  draft.subject();
  draft.set("num_scan_inputs", 1);
  if (axis != 0) draft.set("scan_input_axes", Shape{draft.spelled(axis, rank)});
  draft.maybe(batched ? "directions" : "scan_input_directions", Shape{random.between(0, 1)});
  draft.maybe("scan_output_directions", Shape{random.between(0, 1)});
  const bool placed =
      draft.maybe("scan_output_axes", Shape{draft.spelled(random.between(0, rank - 1), rank)});
  draft.body("body", [&](BodyDraft& body) -> Names {
    if (!has_state) return {body.grow(body.input(slice), placed)};
    const std::string before = body.input(slice);
    const std::string after = body.add(random.one_of({"Add", "Mul", "Sub"}), {before, body.input(slice)});
    return {after, body.grow(after, placed)};
  });
  draft.outputs(has_state ? 2 : 1);
}

}  // namespace

Operators control_operators() {
  using enum Rounding;
  return {
      {"If", moved, nullptr, draw_if, "Subgraph", 0.5, Operator::result_type, unroll_if},
      {"Loop", moved, nullptr, draw_loop, "Subgraph", 0.4, 2, unroll_loop},
      {"Scan", moved, nullptr, draw_scan, "Subgraph", 0.4, 1, unroll_scan},
  };
}

}  // namespace jostle
