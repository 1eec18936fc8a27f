#pragma once

#include <ATen/ATen.h>

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/lists.hpp"
#include "graph/type.hpp"

namespace jostle {

using Shape = std::vector<std::int64_t>;

inline constexpr std::int64_t max_elements = std::int64_t{1} << 26;
inline constexpr std::int64_t max_rank = 32;

/// The number of elements. Throws Invalid for a negative size, and TooLarge past `limit` or `max_rank`.
std::int64_t checked_size(at::IntArrayRef shape, std::int64_t limit = max_elements);

/// float64, int64 or bool.
at::ScalarType storage_of(Type type);
/// The ATen type that is laid out like `type`. Throws Unsupported for strings and the low-bit types.
at::ScalarType layout_of(Type type);
/// The inverse. Throws Unsupported if there is none.
Type type_with_layout(at::ScalarType layout);

/// `at::empty`, and a contiguous `clone`. They go round ATen's dispatcher, which takes longer than filling a
/// small tensor, unless it has a gradient to track or a recorder to tell.
at::Tensor empty_tensor(at::IntArrayRef shape, at::ScalarType type);
at::Tensor contiguous_copy(const at::Tensor& x);

/// Of a contiguous tensor on the CPU. Throws c10::Error unless `Element` is its type.
template <class Element>
std::span<const Element> elements_of(const at::Tensor& x) {
  const bool is_plain = x.dtype() == caffe2::TypeMeta::Make<Element>() && x.is_cpu();
  return {is_plain ? static_cast<const Element*>(x.const_data_ptr()) : x.const_data_ptr<Element>(),
          static_cast<std::size_t>(x.numel())};
}

/// A value of the graph. Its declared type is separate from its storage, which is wide (`storage_of`).
/// The data is contiguous and is never changed in place, so copies may share it. Only in the interpreter's
/// native mode may floats be float32, strided, or on another device.
struct Tensor {
  Type type = Type::undefined;
  at::Tensor data;
  /// A NaN that was computed stands for "any float". One that was only moved here must stay a NaN.
  bool computed = false;
  /// Set for a sequence. Its `type` is that of its items, and its `data` is an empty list.
  std::shared_ptr<const std::vector<Tensor>> items;

  bool is_sequence() const { return items != nullptr; }
  /// Whether it is a sequence of maps, as `make_maps` gives. No operator takes one.
  bool is_maps() const { return items && items->size() == 2 && items->front().type != type; }
  /// The items of a sequence, or else the tensor itself.
  std::span<const Tensor> parts() const { return items ? std::span(*items) : std::span(this, 1); }

  Shape shape() const { return data.sizes().vec(); }
  std::int64_t rank() const { return data.dim(); }
  std::int64_t size() const { return data.numel(); }

  /// Only for the matching storage.
  std::span<const double> reals() const { return elements_of<double>(data); }
  std::span<const std::int64_t> integers() const { return elements_of<std::int64_t>(data); }

  /// An element of an integer or bool tensor.
  Integer integer_at(std::int64_t index) const;
  /// The shortest text that reads back as the same element.
  std::string text_at(std::int64_t index) const;
  /// The numbers as float64, whatever the type.
  at::Tensor as_real() const;
};

using Values = std::map<std::string, Tensor, std::less<>>;

/// `data` in the storage of `type`, rounded or wrapped to it. A gradient passes through the rounding.
Tensor make_tensor(Type type, const at::Tensor& data);

Tensor make_scalar(Type type, const at::Scalar& number);
Tensor make_sequence(Type type, std::vector<Tensor> items);
/// A sequence of maps from integers or strings to floats, one for each row of `keys` and `values`. Its two
/// items are those matrices, with each row in the order of its keys.
Tensor make_maps(const Tensor& keys, const Tensor& values);
/// The same from a list of keys and a list of values for each map. Throws Invalid unless they are all alike.
Tensor make_maps(const std::vector<std::pair<Tensor, Tensor>>& maps);

/// The same numbers as if they were given rather than computed.
Tensor as_leaf(const Tensor& value);

at::Tensor real_list(std::span<const double> values);
at::Tensor integer_list(std::span<const std::int64_t> values);

/// A copy of `x` with `change` applied to each element in order. `Element` is its storage type.
template <class Element, class Change>
at::Tensor map_elements(const at::Tensor& x, Change change) {
  TORCH_CHECK(x.is_cpu(), "plain loops run on the CPU");
  at::Tensor result = contiguous_copy(x);
  for (Element& element : std::span(result.data_ptr<Element>(), result.numel())) element = change(element);
  return result;
}

/// A tensor whose elements, in order, are what `next` returns.
template <class Element, class Next>
at::Tensor generate_elements(at::IntArrayRef shape, Next next) {
  at::Tensor result = empty_tensor(shape, c10::CppTypeToScalarType<Element>::value);
  std::generate_n(result.data_ptr<Element>(), result.numel(), next);
  return result;
}

/// The length of `to_bytes`.
std::int64_t packed_size(Type type, std::int64_t elements);
/// Little-endian elements of the declared width, as in ONNX's `raw_data`. A string follows its length in 4
/// bytes.
std::string to_bytes(const Tensor& tensor);
/// Throws Invalid if there are too few or too many bytes.
Tensor from_bytes(Type type, const Shape& shape, std::string_view bytes);

/// Such as "float32[2, 3]", or "sequence(int8[2], int8[3])".
std::string describe_type(const Tensor& tensor);

}  // namespace jostle
