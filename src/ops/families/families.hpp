#pragma once

#include "ops/operator.hpp"

namespace jostle {

Operators activation_operators();
Operators arithmetic_operators();
Operators attention_operators();
Operators cast_operators();
Operators classical_operators();
Operators control_operators();
Operators convolution_operators();
Operators creation_operators();
Operators detection_operators();
Operators einsum_operators();
Operators expert_operators();
Operators forerunner_operators();
Operators fused_normalization_operators();
Operators fused_product_operators();
Operators gather_operators();
Operators gating_operators();
Operators group_query_attention_operators();
Operators integer_product_operators();
Operators linear_attention_operators();
Operators logic_operators();
Operators loss_operators();
Operators low_bit_gather_operators();
Operators low_bit_product_operators();
Operators math_operators();
Operators matrix_operators();
Operators multi_head_attention_operators();
Operators normalization_operators();
Operators ordering_operators();
Operators packing_operators();
Operators padding_operators();
Operators pooling_operators();
Operators qlinear_operators();
Operators quantization_operators();
Operators quantized_product_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators resize_operators();
Operators rotary_operators();
Operators sampling_operators();
Operators sequence_operators();
Operators shape_operators();
Operators signal_operators();
Operators slicing_operators();
Operators state_space_operators();
Operators unpooling_operators();
Operators withdrawn_operators();

}  // namespace jostle
