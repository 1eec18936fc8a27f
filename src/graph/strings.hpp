// A tensor of strings holds a number for each, so that whatever moves or compares integers serves it too.
// Equal strings have equal numbers, which mean nothing outside this process.
#pragma once

#include "base/text.hpp"
#include "graph/tensor.hpp"

namespace jostle {

/// The string that an element stands for. Any number stands for one: a small number for its own digits.
std::string string_of(std::int64_t element);

/// A tensor of rank 1.
Tensor make_strings(const Names& strings);
Names strings_in(const Tensor& tensor);

}  // namespace jostle
