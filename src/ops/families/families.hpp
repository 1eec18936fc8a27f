#pragma once

#include "ops/operator.hpp"

namespace jostle {

Operators activation_operators();
Operators arithmetic_operators();
Operators cast_operators();
Operators convolution_operators();
Operators creation_operators();
Operators gather_operators();
Operators logic_operators();
Operators math_operators();
Operators matrix_operators();
Operators normalization_operators();
Operators ordering_operators();
Operators padding_operators();
Operators pooling_operators();
Operators quantization_operators();
Operators reduction_operators();
Operators resize_operators();
Operators sampling_operators();
Operators shape_operators();
Operators slicing_operators();

}  // namespace jostle
