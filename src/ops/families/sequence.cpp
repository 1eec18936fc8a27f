// Sequences of tensors, and the operators on optionals, which also take a value that is plainly there.
#include <numeric>

#include "ops/families/families.hpp"

namespace jostle {
namespace {

const std::vector<Tensor>& items_of(const Call& call) { return *call.operand(0).items; }

/// The position that an operand names, counted from the front, or else the last one.
std::int64_t position(const Call& call, std::size_t index, bool past_end) {
  const std::int64_t length = std::ssize(items_of(call));
  const std::int64_t last = past_end ? length : length - 1;
  require(!call.has(index) || call[index].dim() <= 1, "position must be a scalar");
  const std::int64_t given = call.has(index) ? call.scalar(index) : last;
  require(given >= -length && given <= last, "position is out of range");
  return given < 0 ? given + length : given;
}

/// The `draw` of an operator that takes a position as its last input.
void draw_position(Draft& draft) {
  const Tensor sequence = draft.sequence_subject();
  const std::int64_t length = std::ssize(*sequence.items);
  const bool inserts = draft.schema.op == "SequenceInsert";
  if (inserts) {
    draft.bind(1, sequence.type);
    draft.operand(length == 0 ? Shape{draft.size()} : sequence.items->front().shape());
  }
  if (length == 0 && !inserts) throw Misfit("empty");
  if (draft.schema.inputs.back().optional && draft.random.chance(0.3)) return;
  draft.scalar(static_cast<double>(draft.random.between(-length, inserts ? length : length - 1)));
}

Results item_at(const Call& call) { return items_of(call)[position(call, 1, false)]; }

Results insert(const Call& call) {
  std::vector<Tensor> items = items_of(call);
  items.insert(items.begin() + position(call, 2, true), call.operand(1));
  return make_sequence(call.type(), std::move(items));
}

Results erase(const Call& call) {
  std::vector<Tensor> items = items_of(call);
  items.erase(items.begin() + position(call, 1, false));
  return make_sequence(call.type(), std::move(items));
}

void draw_construct(Draft& draft) {
  Shape shape = draft.subject();
  for (std::int64_t more = draft.random.between(0, 3); more > 0; --more) {
    if (!shape.empty() && draft.random.chance(0.2)) shape.front() = draft.size();
    draft.operand(shape);
  }
}

Results empty_sequence(const Call& call) {
  return make_sequence(type_from_onnx(call.integer_or("dtype", onnx_code(Type::float32))), {});
}

void draw_empty(Draft& draft) { draft.set("dtype", onnx_code(draft.subject_value().type)); }

Results split_to_sequence(const Call& call) {
  const std::int64_t axis = call.axis(call[0].dim());
  const std::int64_t length = call[0].size(axis);
  if (length == 0) throw Unspecified("an empty axis may give no chunk or an empty one");
  std::vector<at::Tensor> chunks;
  if (!call.has(1)) {
    chunks = call.flag("keepdims") ? call[0].split(1, axis) : call[0].unbind(axis);
  } else if (call[1].dim() == 0) {
    require(call.scalar(1) > 0, "split must be positive");
    chunks = call[0].split(std::min(call.scalar(1), length), axis);
  } else {
    const Shape sizes = call.required_list("split");
    const auto within = [&](std::int64_t size) { return size >= 0 && size <= length; };
    require(std::ranges::all_of(sizes, within) && std::reduce(sizes.begin(), sizes.end()) == length,
            "the parts do not add up to the axis");
    chunks = call[0].split_with_sizes(sizes, axis);
  }
  const auto item = [&](const at::Tensor& chunk) {
    return Tensor{call.type(), chunk.contiguous(), call.operand(0).computed};
  };
  return make_sequence(call.type(), map_to_vector(chunks, item));
}

void draw_split_to_sequence(Draft& draft) {
  const Shape shape = draft.subject(1);
  const std::int64_t length = shape[draft.axis(std::ssize(shape))];
  if (length == 0 || length > 16) throw Misfit("empty, or too long");
  draft.flag("keepdims");
  const std::int64_t first = draft.random.between(1, length);
  if (draft.random.chance(0.4)) return;
  if (draft.random.chance(0.5)) {
    draft.scalar(static_cast<double>(first));
  } else {
    draft.list("split", first < length ? Shape{first, length - first} : Shape{length});
  }
}

Results concat_from_sequence(const Call& call) {
  if (items_of(call).empty()) throw Unspecified("the sequence is empty");
  const bool stacks = call.flag("new_axis");
  const std::int64_t axis = call.axis(items_of(call).front().rank() + (stacks ? 1 : 0));
  Shape common;
  std::vector<at::Tensor> parts;
  for (const Tensor& item : items_of(call)) {
    require(item.rank() == items_of(call).front().rank(), "the items differ in rank");
    Shape others = parts.emplace_back(stacks ? item.data.unsqueeze(axis) : item.data).sizes().vec();
    others[axis] = 0;
    require(parts.size() == 1 || others == common, "the items differ off the axis");
    common = others;
  }
  return Tensor{call.type(), at::cat(parts, axis)};
}

void draw_concat_from_sequence(Draft& draft) {
  const Tensor sequence = draft.sequence_subject();
  if (sequence.items->empty()) throw Misfit("empty");
  const std::int64_t rank = sequence.items->front().rank() + (draft.flag("new_axis") ? 1 : 0);
  if (rank == 0) throw Misfit("scalars");
  draft.axis(rank);
}

void draw_map(Draft& draft) {
  const Tensor sequence = draft.sequence_subject();
  if (sequence.items->empty()) throw Misfit("empty");
  draft.body("body", [&](Draft::BodyDraft& body) -> Names {
    return {body.grow(body.input(sequence.items->front()), true)};
  });
}

Results has_element(const Call& call) { return at::scalar_tensor(call.has(0), at::kBool); }

}  // namespace

Operators sequence_operators() {
  using enum Rounding;
  const auto construct = [](const Call& call) { return make_sequence(call.type(), call.operands); };
  const auto length = [](const Call& call) {
    return at::scalar_tensor(std::ssize(items_of(call)), at::kLong);
  };
  return {
      {"SequenceConstruct", moved, construct, draw_construct, "", 0.5},
      {"SequenceEmpty", moved, empty_sequence, draw_empty, "", 0.03, Operator::result_type},
      {"SplitToSequence", moved, split_to_sequence, draw_split_to_sequence, "", 0.5},
      {"SequenceAt", moved, item_at, draw_position, "", 0.1},
      {"SequenceInsert", moved, insert, draw_position, "", 0.1},
      {"SequenceErase", moved, erase, draw_position, "", 0.06},
      {"SequenceLength", own, length, [](Draft& draft) { draft.sequence_subject(); }, "", 0.02},
      {"ConcatFromSequence", moved, concat_from_sequence, draw_concat_from_sequence, "", 0.15},
      {"SequenceMap", moved, nullptr, draw_map, "Subgraph", 0.03},
      {"OptionalHasElement", own, has_element},
      {"OptionalGetElement", moved, [](const Call& call) { return call.operand(0); }},
  };
}

}  // namespace jostle
