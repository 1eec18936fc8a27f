#include "compiler/check/inputs.hpp"

#include <ranges>
#include <regex>

#include "compiler/check/categories.hpp"
#include "graph/array_file.hpp"
#include "graph/errors.hpp"
#include "graph/model_file.hpp"
#include "graph/proto.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

/// Tokens, sides of images and frames of sound, the likeliest first.
constexpr std::array usual_sizes{32, 64, 224, 256, 512, 576, 16,  8,    128,  5,
                                 4,  3,  2,   1,   320, 384, 640, 1024, 16000};
/// The tokens of a large model, whose every one is dear.
constexpr std::int64_t few_tokens = 12;
/// For a model that leaves the width of its cache open, although only one will do.
constexpr std::array head_widths{64, 128, 96, 80, 256, 32, 16, 8};
constexpr std::size_t most_candidates = 300;
/// Of one input, unless the user or the model says so.
constexpr std::int64_t most_retried_elements = 1 << 21;
constexpr std::size_t most_plain_candidates = 8;
/// Other sizes seldom help a model that runs, but gives `no_number`.
constexpr int most_without_number = 2;
constexpr double sample_rate = 16000;

bool says(const std::string& name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return mentions(lower_case(name), word); });
}

bool has_word(const std::string& name, std::initializer_list<std::string_view> words) {
  static const std::regex hump("([a-z])([A-Z])");
  const Names own = split(lower_case(std::regex_replace(name, hump, "$1 $2")), " _-.:/0123456789");
  return std::ranges::find_first_of(own, words) != own.end();
}

bool is_token_type(const std::string& name) {
  return says(name, {"token_type"}) || has_word(name, {"segment"});
}

bool is_width(const std::string& name) { return says(name, {"cache_dim", "head_dim", "head_size"}); }
bool is_position(const std::string& name) { return has_word(name, {"position", "positions"}); }

/// How many of the last axis's places come before the padding. Each row of the batch has its own number.
at::Tensor unpadded_lengths(const Shape& shape) {
  const std::int64_t rows = shape.size() > 1 ? shape.front() : 1;
  Shape column(shape.size(), 1);
  column.front() = rows;
  const at::Tensor padding = (at::arange(1, rows + 1) * shape.back()).div(rows + 1, "floor");
  return (shape.back() - padding).reshape(column);
}

/// For a graph that starts with trees, the thresholds of each of its `features`. Numbers far from them would
/// all reach the same leaves.
std::vector<std::vector<double>> splits_of(const onnx::GraphProto& graph, std::int64_t features) {
  if (graph.node_size() == 0 || !graph.node(0).op_type().starts_with("TreeEnsemble")) return {};
  const auto& attributes = graph.node(0).attribute();
  const auto ids = std::ranges::find(attributes, "nodes_featureids", &onnx::AttributeProto::name);
  const auto values = std::ranges::find(attributes, "nodes_values", &onnx::AttributeProto::name);
  if (ids == attributes.end() || values == attributes.end()) return {};
  std::vector<std::vector<double>> splits(features);
  for (int i = 0; i < std::min(ids->ints_size(), values->floats_size()); ++i) {
    // A leaf has the threshold 0.
    if (ids->ints(i) >= 0 && ids->ints(i) < features && values->floats(i) != 0)
      splits[ids->ints(i)].push_back(values->floats(i));
  }
  return splits;
}

Tensor read_value(const fs::path& file) {
  if (lower_case(file.extension().string()) == ".pb") return from_proto(read_tensor(file));
  ArrayFile array(open_stream(file));
  if (array.is_text()) throw InputError("{}: it holds text, and no numbers", file.string());
  const at::Tensor data = array.all();
  return make_tensor(type_with_layout(data.scalar_type()), data);
}

}  // namespace

std::string dimension_name(const std::string& input, const onnx::TensorShapeProto::Dimension& dimension,
                           int axis) {
  return is_named(dimension) ? dimension.dim_param() : fmt::format("{}[{}]", input, axis);
}

InputSearch::InputSearch(const StoredCase& stored, const InputOptions& options, bool is_large)
    : stored_(stored), proto_(stored.inferred.graph()), is_large_(is_large) {
  for (const std::string& input : stored.graph.inputs) {
    const auto& dimensions = declared(input).tensor_type().shape().dim();
    for (int axis = 0; axis < dimensions.size(); ++axis) {
      if (is_open(dimensions[axis])) open_.emplace(dimension_name(input, axis), axis == 0);
    }
  }
  if (!stored.made_up_inputs && !options.shapes.empty())
    throw InputError("--shape is for generated inputs, and the case has its own; name its model.onnx");
  for (const std::string& option : options.shapes) take_shape(option);
  for (const std::string& option : options.inputs) take_input(option);
}

const onnx::TypeProto& InputSearch::declared(const std::string& input) const {
  return std::ranges::find(proto_.input(), input, &onnx::ValueInfoProto::name)->type();
}

std::string InputSearch::dimension_name(const std::string& input, int axis) const {
  return jostle::dimension_name(input, declared(input).tensor_type().shape().dim(axis), axis);
}

void InputSearch::pin(const std::string& input, const Shape& shape, const std::string& option) {
  const auto& dimensions = declared(input).tensor_type().shape().dim();
  if (dimensions.size() != std::ssize(shape))
    throw InputError("{}: it has {}, and the model's input {}", option,
                     counted(std::ssize(shape), "dimension"), dimensions.size());
  for (int axis = 0; axis < dimensions.size(); ++axis) {
    const std::int64_t size = is_open(dimensions[axis])
                                  ? pinned_.emplace(dimension_name(input, axis), shape[axis]).first->second
                                  : dimensions[axis].dim_value();
    if (size != shape[axis]) throw InputError("{}: axis {} must have the size {}", option, axis, size);
  }
}

void InputSearch::take_shape(const std::string& option) {
  const std::size_t equals = option.rfind('=');
  const std::string name = option.substr(0, equals);
  Shape shape;
  for (const std::string& size : split(lower_case(option.substr(equals + 1)), "x, []()")) {
    const double number = parse_number(size).value_or(-1);
    if (equals == std::string::npos || number < 0 || number > max_elements || number != std::trunc(number))
      throw InputError("--shape {}: expected INPUT=1x3x224x224 or DIMENSION=64", option);
    shape.push_back(static_cast<std::int64_t>(number));
  }
  if (stored_.graph.is_input(name)) return pin(name, shape, "--shape " + option);
  if (!open_.contains(name) || shape.size() != 1) {
    Names names = stored_.graph.inputs;
    for (const auto& [dimension, is_first] : open_) names.push_back(dimension);
    throw InputError("--shape {}: the model's inputs and open dimensions are {}", option,
                     fmt::join(names, ", "));
  }
  pinned_[name] = shape.front();
}

void InputSearch::take_input(const std::string& option) try {
  const Names& inputs = stored_.graph.inputs;
  const auto named =
      std::ranges::find_if(inputs, [&](const std::string& name) { return option.starts_with(name + "="); });
  if (named == inputs.end())
    throw InputError("--input {}: expected NAME=FILE or NAME=NUMBER, and the model's inputs are {}", option,
                     fmt::join(inputs, ", "));
  const std::string source = option.substr(named->size() + 1);
  if (!declared(*named).has_tensor_type()) throw InputError("--input {}: that input is a sequence", option);
  const onnx::TypeProto::Tensor& type = declared(*named).tensor_type();
  const Type wanted = type_from_onnx(type.elem_type());
  const std::optional<double> number = parse_number(source);
  const Tensor read = number ? make_scalar(Type::float64, *number) : read_value(source);
  // NumPy's defaults are float64 and int64, whatever a model takes.
  Tensor value = make_tensor(wanted, is_float(wanted) ? read.as_real() : read.data);
  if (!is_float(wanted) && !value.as_real().equal(read.as_real()))
    throw InputError("--input {}: it does not fit the input's type, {}", option, wanted);
  if (number) {
    fills_[*named] = *number;
    return;
  }
  if (type.shape().dim_size() == 0 && value.size() == 1) value.data = value.data.reshape({});
  pin(*named, value.shape(), "--input " + option);
  given_[*named] = value;
} catch (const NoAnswer& error) {
  throw InputError("--input {}: {}", option, error.what());
}

std::vector<InputSearch::Sizes> InputSearch::candidates() const {
  Shape sizes(usual_sizes.begin(), usual_sizes.end());
  const auto counts_tokens = [](const auto& each) { return says(each.first, {"seq", "token", "phoneme"}); };
  if (is_large_ && std::ranges::any_of(open_, counts_tokens)) sizes.insert(sizes.begin(), few_tokens);
  // An open size is often fixed by the weights that it meets, as it is or as a square's side.
  for (const onnx::TensorProto& weights : proto_.initializer()) {
    for (const std::int64_t size : weights.dims()) {
      for (const std::int64_t each : {size, static_cast<std::int64_t>(std::sqrt(size))}) {
        if (each > 0 && size % each == 0 && !contains(sizes, each)) sizes.push_back(each);
      }
    }
  }
  std::vector<Sizes> all;
  const auto add = [&](std::int64_t size, std::int64_t past, std::int64_t first, const Sizes& odd = {}) {
    Sizes chosen = pinned_;
    chosen.insert(odd.begin(), odd.end());
    for (const auto& [name, is_first] : open_) {
      if (says(name, {"total"})) continue;
      const std::int64_t usual = says(name, {"batch"}) ? 1 : (is_first ? first : size);
      const std::int64_t taken =
          chosen.emplace(name, says(name, {"past"}) ? past : (says(name, {"channel"}) ? 3 : usual))
              .first->second;
      if (says(name, {"past"})) past = taken;
    }
    // The mask of a decoder covers the past and the new tokens.
    for (const auto& [name, taken] : Sizes(chosen)) {
      if (says(name, {"seq", "token"}) && !says(name, {"past", "total"})) size = taken;
    }
    const bool has_past =
        std::ranges::any_of(open_, [](const auto& each) { return says(each.first, {"past"}); });
    for (const auto& [name, is_first] : open_) chosen.emplace(name, size + (has_past ? past : 0));
    for (auto& [name, taken] : chosen) {
      if (says(name, {"past"}) && mentions(name, "+") && !pinned_.contains(name)) taken = past + size;
    }
    if (all.size() < most_candidates && !contains(all, chosen)) all.push_back(std::move(chosen));
  };
  for (const std::int64_t width : head_widths) {
    Sizes widths;
    for (const auto& [name, is_first] : open_) {
      if (is_width(name)) widths[name] = width;
    }
    for (const std::int64_t past : {2, 0}) add(sizes.front(), past, 1, widths);
  }
  for (const std::int64_t size : sizes) {
    for (const std::int64_t past : {2, 0}) add(size, past, 1);
  }
  for (const std::int64_t size : sizes) add(size, 0, size);
  for (const std::int64_t size : sizes) {
    for (const auto& [name, is_first] : open_) add(usual_sizes.front(), 0, 1, {{name, size}});
  }
  return all;
}

std::int64_t InputSearch::rows_indexed_by(const std::string& input) const {
  std::set<std::string> copies{input};
  std::int64_t fewest = 0;
  for (const onnx::NodeProto& node : proto_.node()) {
    if (node.input_size() == 0 || node.output_size() == 0) continue;
    if (copies.contains(node.input(0)) &&
        contains(std::array{"Cast", "Identity", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten"},
                 node.op_type()))
      copies.insert(node.output(0));
    if (node.op_type() != "Gather" || node.input_size() != 2 || !copies.contains(node.input(1))) continue;
    const auto table = std::ranges::find(proto_.initializer(), node.input(0), &onnx::TensorProto::name);
    const bool by_rows = node.attribute_size() == 0 || node.attribute(0).i() == 0;
    if (table != proto_.initializer().end() && table->dims_size() > 0 && by_rows)
      fewest = fewest == 0 ? table->dims(0) : std::min(fewest, table->dims(0));
  }
  return fewest;
}

bool InputSearch::is_mask(const std::string& input) const {
  if (has_word(input, {"mask", "masks"})) return true;
  // An exporter's own names, such as "input.3", say nothing. A mask has a whole number for each token.
  const Tensor& own = stored_.graph.leaves.at(input);
  const auto holds_tokens = [&](const std::string& other) {
    return rows_indexed_by(other) > 0 && stored_.graph.leaves.at(other).rank() == own.rank();
  };
  return !own.is_sequence() && is_integer(own.type) && own.rank() > 1 && rows_indexed_by(input) == 0 &&
         !is_token_type(input) && !is_position(input) &&
         std::ranges::any_of(stored_.graph.inputs, holds_tokens);
}

std::int64_t InputSearch::token_count() const {
  for (const std::string& input : stored_.graph.inputs) {
    const auto& dimensions = declared(input).tensor_type().shape().dim();
    if (dimensions.size() != 2 || rows_indexed_by(input) == 0) continue;
    return is_open(dimensions[1]) ? sizes_.at(dimension_name(input, 1)) : dimensions[1].dim_value();
  }
  return 0;
}

Tensor InputSearch::make(const std::string& input) const {
  if (given_.contains(input)) return given_.at(input);
  const Tensor& own = stored_.graph.leaves.at(input);
  if (own.is_sequence() || (!stored_.made_up_inputs && !fills_.contains(input))) return own;
  Shape shape = own.shape();
  for (int axis = 0; stored_.made_up_inputs && axis < own.rank(); ++axis) {
    if (is_open(declared(input).tensor_type().shape().dim(axis)))
      shape[axis] = sizes_.at(dimension_name(input, axis));
  }
  checked_size(shape, tried_ == 1 || set_ > 0 ? max_elements : std::max(most_retried_elements, own.size()));
  Random random(stable_hash(input), set_);
  const auto filled = [&](double value) {
    return make_tensor(own.type, at::full(shape, value, at::kDouble));
  };
  const auto spread = [&](const at::Tensor& numbers) {
    return make_tensor(own.type, numbers.to(at::kLong).expand(shape));
  };
  const at::Tensor places = at::arange(shape.empty() ? 0 : shape.back());
  const bool is_padded = is_padded_ && !shape.empty();
  const std::int64_t rows = rows_indexed_by(input);
  if (fills_.contains(input)) return filled(fills_.at(input));
  if (is_mask(input)) {
    const bool marks_padding = says(input, {"pad"});
    if (!is_padded) return filled(marks_padding ? 0 : 1);
    return spread(marks_padding ? places >= unpadded_lengths(shape) : places < unpadded_lengths(shape));
  }
  if (const std::vector<std::vector<double>> splits = splits_of(proto_, shape.empty() ? 0 : shape.back());
      !splits.empty() && is_float(own.type) && stored_.graph.inputs.size() == 1) {
    return make_tensor(own.type, generate_elements<double>(shape, [&, next = std::size_t{0}]() mutable {
                         const std::vector<double>& near = splits[next++ % splits.size()];
                         return near.empty() ? random.normal()
                                             : random.pick(near) * (1 + 0.05 * random.normal());
                       }));
  }
  // A voice's speed and its like.
  if (is_float(own.type) && own.rank() <= 1 && has_word(input, {"speed", "scale", "scales", "temperature"}))
    return make_tensor(own.type, generate_elements<double>(shape, [&] { return random.uniform(0.8, 1.2); }));
  if (is_float(own.type))
    return make_tensor(own.type, generate_elements<double>(shape, [&] {
                         return is_plain_ ? random.uniform(0.1, 1) : random.normal();
                       }));
  if (is_plain_) return filled(1);
  if (is_token_type(input)) {
    // The second sentence starts in the middle of what is not padding.
    return has_token_types_ && !shape.empty() && rows != 1 ? spread(2 * places >= unpadded_lengths(shape))
                                                           : filled(0);
  }
  if (const std::int64_t tokens = token_count();
      tokens > 0 && own.rank() <= 1 && has_word(input, {"lengths", "lens"})) {
    return is_padded ? make_tensor(own.type, unpadded_lengths({shape.front(), tokens}).reshape(shape))
                     : filled(static_cast<double>(tokens));
  }
  if (has_word(input, {"sr", "rate", "samplerate"})) return filled(sample_rate);
  if (is_position(input) && !shape.empty()) {
    // Positions that start again, as in packed rows, are not those that a runtime would assume.
    return spread(is_padded && shape.back() > 0 ? places % unpadded_lengths(shape) : places);
  }
  const bool is_byte = byte_width(own.type) == 1;
  const auto highest = static_cast<std::int64_t>(
      std::min<Integer>(rows > 0 ? rows - 1 : (is_byte ? UINT8_MAX : 2), max_integer(own.type)));
  const at::Tensor drawn = generate_elements<double>(
      shape, [&] { return static_cast<double>(random.between(rows > 0 || is_byte ? 0 : 1, highest)); });
  // Ones alone are what a mask holds.
  if (drawn.numel() > 1 && !any_set(drawn != 1)) drawn.view(-1)[0] = highest;
  return make_tensor(own.type, drawn);
}

void InputSearch::bind(Graph& graph) const {
  for (const std::string& input : graph.inputs) graph.leaves[input] = make(input);
  if (!stored_.made_up_inputs) return;
  Names drawn = graph.inputs;
  std::erase_if(drawn,
                [&](const std::string& input) { return given_.contains(input) || fills_.contains(input); });
  Random random(0, set_);
  draw_categories(graph, drawn, random);
}

std::optional<Objection> InputSearch::run(Graph& graph, const Test& objection) {
  const std::vector<Sizes> all = stored_.made_up_inputs ? candidates() : std::vector<Sizes>(1);
  Objection first;
  Sizes best = all.front();
  tried_ = 0;
  for (const bool is_plain : {false, true}) {
    is_plain_ = is_plain;
    const std::size_t count =
        is_plain ? (stored_.made_up_inputs ? std::min(all.size(), most_plain_candidates) : 0) : all.size();
    int without_number = 0;
    for (const Sizes& sizes : std::span(all).first(count)) {
      ++tried_;
      try {
        first_sizes_ = sizes_ = sizes;
        bind(graph);
        const std::optional<Objection> objected = objection(graph);
        if (!objected) return std::nullopt;
        if (tried_ == 1 || (objected->is_blank && !first.is_blank && !is_plain)) {
          first = *objected;
          best = sizes;
        }
        if (objected->is_blank && ++without_number == most_without_number) break;
      } catch (const TooLarge&) {
        if (tried_ == 1) throw;
      }
    }
  }
  const std::size_t tried = std::exchange(tried_, 1);
  is_plain_ = false;
  first_sizes_ = sizes_ = best;
  bind(graph);
  tried_ = tried;
  return first;
}

std::vector<InputSearch::Sizes> InputSearch::uneven_forms_of(const Sizes& even) const {
  constexpr std::int64_t least_size = 8;
  // A change depends on the input in which a dimension first occurs, and on the axes that follow it there.
  const auto changed = [&](const auto& change) {
    Sizes sizes;
    for (std::int64_t place = 0; const std::string& input : stored_.graph.inputs) {
      const auto& dimensions = declared(input).tensor_type().shape().dim();
      for (int axis = 0; axis < dimensions.size(); ++axis) {
        const std::string name = is_open(dimensions[axis]) ? dimension_name(input, axis) : "";
        if (even.contains(name) && even.at(name) >= least_size && !pinned_.contains(name) && !is_width(name))
          sizes.emplace(name, even.at(name) + change(place, dimensions.size() - 1 - axis));
      }
      ++place;
    }
    sizes.insert(even.begin(), even.end());
    return sizes;
  };
  const Sizes odd = changed([](std::int64_t, int) { return -1; });
  // The lengths of a decoder's cache and of its mask must add up.
  if (std::ranges::any_of(even, [](const auto& each) { return says(each.first, {"past", "total"}); }))
    return {odd};
  return {changed([](std::int64_t place, int later) { return 6 * (place % 2) - 1 - 2 * (later % 3); }),
          changed([](std::int64_t, int later) { return -1 - 2 * (later % 3); }), odd,
          // A network that halves its image and joins the levels takes only multiples.
          changed([](std::int64_t, int later) { return later % 2 == 0 ? 32 : 0; })};
}

bool InputSearch::vary(Graph& graph, std::int64_t batch, const Test& objection) {
  if (!generates()) return false;
  ++set_;
  Sizes larger = first_sizes_;
  for (auto& [name, size] : larger) {
    if (size == 1 && !pinned_.contains(name) && (says(name, {"batch"}) || open_.at(name))) size = batch;
  }
  std::vector<Sizes> forms = batch < 3 ? uneven_forms_of(larger) : std::vector<Sizes>();
  forms.insert(forms.end(), {larger, first_sizes_});
  std::vector<Values> refused;
  for (const auto& [pads, has_token_types] : {std::pair{true, true}, {true, false}, {false, false}}) {
    for (const Sizes& sizes : forms) {
      sizes_ = sizes;
      is_padded_ = pads;
      has_token_types_ = has_token_types;
      try {
        bind(graph);
        const auto is_same = [&](const Values& earlier) {
          return std::ranges::all_of(graph.inputs, [&](const std::string& name) {
            return earlier.at(name).data.equal(graph.leaves.at(name).data);
          });
        };
        if (std::ranges::any_of(refused, is_same)) continue;
        refused.push_back(graph.leaves);
        if (!objection(graph)) return true;
      } catch (const TooLarge&) {
        // A smaller batch is next.
      }
    }
  }
  return false;
}

std::string InputSearch::describe(const std::vector<Sizes>& sets) const {
  if (!generates()) return {};
  Names sizes;
  for (const auto& entry : sets.front()) {
    const std::string& name = entry.first;
    const auto size_in = [&](const Sizes& set) { return set.at(name); };
    const auto [least, most] = std::ranges::minmax(sets | std::views::transform(size_in));
    sizes.push_back(
        fmt::format("{}={}{}", one_line(name, 40), least, most > least ? fmt::format(" to {}", most) : ""));
  }
  return fmt::format("on {}generated inputs{}",
                     sets.size() > 1 ? fmt::format("{} sets of ", sets.size()) : "",
                     sizes.empty() ? "" : fmt::format(" ({})", fmt::join(sizes, ", ")));
}

std::string InputSearch::describe() const {
  const auto is_own_mask = [&](const std::string& input) {
    return is_mask(input) && !given_.contains(input) && !fills_.contains(input);
  };
  const std::string text = describe(std::vector(1, sizes_));
  return is_padded_ && std::ranges::any_of(stored_.graph.inputs, is_own_mask) ? text + " with padding" : text;
}

std::string InputSearch::advice() const {
  return fmt::format("none of {} of inputs suits this model; give {}--input NAME=FILE",
                     counted(static_cast<std::int64_t>(tried_), "generated set"),
                     open_.empty() ? "" : "--shape NAME=SIZES or ");
}

}  // namespace jostle
