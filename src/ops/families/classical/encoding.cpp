// The steps of a pipeline that look up categories, and pick, join or name columns.
#include "graph/strings.hpp"
#include "ops/families/classical/common.hpp"

namespace jostle::classical {
namespace {

/// Integers that are equal where the elements match. Any NaN matches any other.
at::Tensor match_codes(const Tensor& x) {
  if (!is_float(x.type)) return x.data.cpu();
  const at::Tensor reals = x.as_real().detach().cpu() + 0.0;
  return reals.masked_fill(reals.isnan(), NAN).contiguous().view(at::kLong);
}

/// For each element of `x`, its last position among the `keys`, or their number if it is none of them.
at::Tensor positions_among(const Tensor& keys, const Tensor& x) {
  std::unordered_map<std::int64_t, std::int64_t> positions;
  const Tensor codes{Type::int64, match_codes(keys)};
  for (std::int64_t i = 0; i < keys.size(); ++i) positions[codes.integers()[i]] = i;
  return map_elements<std::int64_t>(match_codes(x), [&](std::int64_t code) {
    const auto found = positions.find(code);
    return found == positions.end() ? keys.size() : found->second;
  });
}

Tensor default_label(const Call& call, Type type) {
  if (const std::optional<Tensor> given = list_in(call.node, "default_tensor")) {
    require(given->type == type && given->size() == 1, "the default must be one of the values' type");
    return *given;
  }
  if (type == Type::string) return make_strings({call.text("default_string")});
  const char* own = type == Type::float32 ? "default_float" : (type == Type::int64 ? "default_int64" : "");
  for (const std::string_view name : {"default_float", "default_int64", "default_string"}) {
    if (name != own && call.node.attributes.contains(name))
      throw Unspecified("the default is of another type");
  }
  return is_float(type) ? make_scalar(type, call.real("default_float"))
                        : make_scalar(type, call.integer("default_int64"));
}

Results encode_labels(const Call& call) {
  if (call.node.attributes.contains("classes_strings"))
    throw Unsupported("the reference lacks the first version of LabelEncoder");
  const Tensor keys = one_list_in(call.node, {"keys_int64s", "keys_floats", "keys_strings", "keys_tensor"});
  const Tensor values =
      one_list_in(call.node, {"values_int64s", "values_floats", "values_strings", "values_tensor"});
  require(keys.type == call.type() && keys.size() == values.size(),
          "it needs a key of the input's type for each value");
  const at::Tensor table = at::cat({values.data, default_label(call, values.type).data.flatten()});
  at::Tensor positions =
      positions_among(keys, is_float(keys.type) ? compared_with(call, keys.reals()) : call.operand(0));
  if (call.operand(0).computed)
    positions = call.noise.any_position(positions, call[0].isnan(), table.numel());
  return Tensor{values.type, table.take(positions)};
}

Results encode_one_hot(const Call& call) {
  const Tensor categories = one_list_in(call.node, {"cats_int64s", "cats_strings"});
  require((categories.type == Type::string) == (call.type() == Type::string),
          "the categories must be of the input's kind");
  if (has_repeats(categories)) throw Unspecified("a category is repeated");
  Shape shape = call.operand(0).shape();
  shape.push_back(categories.size());
  call.reserve(shape);
  const at::Tensor x =
      is_float(call.type()) ? truncate_to(call.operand(0).as_real(), Type::int64, call.noise) : call[0];
  const at::Tensor hot = x.unsqueeze(-1) == categories.data;
  require(call.flag("zeros") || !any_set(~hot.any(-1)), "an element is in no category");
  if (!is_float(call.type())) return hot.to(at::kDouble);
  return nan_where(~(call[0].abs() < 0x1p63).unsqueeze(-1), hot.to(at::kDouble));
}

/// As in ONNX's reference, the indices are read as one list, and a list of features as one row.
Results extract_features(const Call& call) {
  require(call[0].dim() > 0, "the input must have an axis");
  if (call[1].numel() == 0) throw Unspecified("there are no indices");
  require(!any_set((call[1] < 0) | (call[1] >= call[0].size(-1))), "an index is out of range");
  const at::Tensor rows = at::atleast_2d(call[0]);
  Shape shape = rows.sizes().vec();
  shape.back() = call[1].numel();
  call.reserve(shape);
  return rows.index_select(-1, call[1].flatten());
}

Results vectorize_features(const Call& call) {
  std::vector<at::Tensor> blocks;
  Shape widths;
  for (const Tensor& operand : call.operands) {
    require(operand.data.defined() && (operand.rank() == 1 || operand.rank() == 2),
            "an input must have rank 1 or 2");
    widths.push_back(blocks.emplace_back(at::atleast_2d(operand.as_real())).size(1));
    require(blocks.back().size(0) == blocks.front().size(0), "the inputs must have the same number of rows");
  }
  if (call.list("inputdimensions") != widths) throw Unspecified("inputdimensions are not the inputs' widths");
  return at::cat(blocks, 1);
}

Results zip_map(const Call& call) {
  const Tensor keys = labels_in(call.node);
  require(call[0].dim() == 1 || call[0].dim() == 2, "the input must have rank 1 or 2");
  require(call[0].size(-1) == keys.size(), "it needs a key for each column");
  if (has_repeats(keys)) throw Unspecified("a key is repeated");
  if (call[0].numel() == 0) throw Unsupported("the reference lacks an empty sequence of maps");
  const at::Tensor rows = at::atleast_2d(call[0]);
  return make_maps({keys.type, keys.data.expand_as(rows)}, {call.type(), rows, call.operand(0).computed});
}

/// Sets a list in the attribute for its type, or in the one that takes any tensor.
void set_typed_list(Draft& draft, const std::string& prefix, const Tensor& list, bool as_tensor) {
  if (!as_tensor && list.type == Type::int64) {
    draft.set(prefix + "_int64s", Shape(list.integers().begin(), list.integers().end()));
  } else if (!as_tensor && list.type == Type::float32) {
    draft.set(prefix + "_floats", std::vector(list.reals().begin(), list.reals().end()));
  } else {
    draft.set(prefix + "_tensor", list);
  }
}

void draw_label_encoder(Draft& draft) {
  draft.subject();
  Random& random = draft.random;
  std::vector<double> keys(random.between(1, 8));
  for (double& key : keys) key = std::clamp(draw_threshold(draft), -0x1p62, 0x1p62);
  const Type key_type = draft.subject_value().type;
  if (is_float(key_type) && random.chance(0.3)) keys.back() = NAN;
  Tensor key_list = make_tensor(key_type, real_list(keys));
  if (random.chance(0.9))
    key_list.data =
        key_list.data.masked_select(positions_among(key_list, key_list) == at::arange(key_list.size()));
  const Type type = random.chance(0.7) ? random.one_of({Type::int64, Type::float32})
                                       : draft.type_of(draft.schema.output(0));
  const auto draw_values = [&](std::int64_t count) {
    return make_tensor(type, real_list(draw_reals(random, count, 20)));
  };
  const bool as_tensors = random.chance(0.3) || (type != Type::int64 && type != Type::float32);
  set_typed_list(draft, "keys", key_list, as_tensors);
  set_typed_list(draft, "values", draw_values(key_list.size()), as_tensors);
  if (as_tensors) {
    draft.maybe("default_tensor", draw_values(1));
  } else {
    is_float(type) ? draft.maybe("default_float", random.normal())
                   : draft.maybe("default_int64", random.between(-9, 9));
  }
}

void draw_one_hot_encoder(Draft& draft) {
  draft.subject();
  const Shape categories = draw_labels(draft.random, draw_class_count(draft));
  const Shape order = draft.random.permutation(std::ssize(categories));
  draft.set("cats_int64s", map_to_vector(order, [&](std::int64_t at) { return categories[at]; }));
  if (draft.random.chance(0.1)) draft.flag("zeros");
}

void draw_feature_extractor(Draft& draft) {
  const std::int64_t features = draft.filled_subject(1).back();
  Shape shape(draft.random.one_of({0, 1, 1, 1, 2}));
  for (std::int64_t& size : shape) size = draft.random.between(1, 4);
  draft.positions(shape, features);
}

void draw_feature_vectorizer(Draft& draft) {
  const auto [rows, features] = draw_rows(draft);
  Shape widths{features};
  for (std::int64_t more = draft.random.between(0, 3); more > 0; --more) {
    const std::int64_t width = widths.emplace_back(draft.random.between(1, 5));
    draft.operand(rows == 1 && draft.random.chance(0.3) ? Shape{width} : Shape{rows, width});
  }
  draft.set("inputdimensions", widths);
}

void draw_zip_map(Draft& draft) {
  const Shape keys = draw_labels(draft.random, draw_rows(draft).second);
  const Shape order = draft.random.permutation(std::ssize(keys));
  draft.set("classlabels_int64s", map_to_vector(order, [&](std::int64_t at) { return keys[at]; }));
}

}  // namespace

bool has_repeats(const Tensor& keys) { return !positions_among(keys, keys).equal(at::arange(keys.size())); }

Operators encoding_operators() {
  return {
      {"ArrayFeatureExtractor", Rounding::moved, extract_features, draw_feature_extractor, "", 0.25},
      {"FeatureVectorizer", Rounding::basic, vectorize_features, draw_feature_vectorizer, "", 0.2},
      {"LabelEncoder", Rounding::moved, encode_labels, draw_label_encoder, "", 0.4},
      {"OneHotEncoder", Rounding::own, encode_one_hot, draw_one_hot_encoder, "", 0.25},
      {"ZipMap", Rounding::moved, zip_map, draw_zip_map, "", 0.1},
  };
}

}  // namespace jostle::classical
