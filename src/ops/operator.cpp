#include "ops/operator.hpp"

#include <unordered_map>
#include "base/text.hpp"
#include "ops/families/families.hpp"

namespace jostle {

const Operators& all_operators() {
  static const Operators operators = [] {
    Operators all;
    for (const auto family : {activation_operators,
                              arithmetic_operators,
                              attention_operators,
                              cast_operators,
                              classical_operators,
                              control_operators,
                              convolution_operators,
                              creation_operators,
                              detection_operators,
                              einsum_operators,
                              expert_operators,
                              forerunner_operators,
                              fused_normalization_operators,
                              fused_product_operators,
                              gather_operators,
                              gating_operators,
                              group_query_attention_operators,
                              integer_product_operators,
                              linear_attention_operators,
                              logic_operators,
                              loss_operators,
                              low_bit_gather_operators,
                              low_bit_product_operators,
                              math_operators,
                              matrix_operators,
                              multi_head_attention_operators,
                              normalization_operators,
                              ordering_operators,
                              packing_operators,
                              padding_operators,
                              pooling_operators,
                              qlinear_operators,
                              quantization_operators,
                              quantized_product_operators,
                              recurrent_operators,
                              reduction_operators,
                              resize_operators,
                              rotary_operators,
                              sampling_operators,
                              sequence_operators,
                              shape_operators,
                              signal_operators,
                              slicing_operators,
                              state_space_operators,
                              unpooling_operators,
                              withdrawn_operators}) {
      std::ranges::move(family(), std::back_inserter(all));
    }
    std::ranges::sort(all, {}, &Operator::name);
    return all;
  }();
  return operators;
}

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> all;
    for (const Operator& op : all_operators()) all.emplace(op.name, &op);
    return all;
  }();
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : nullptr;
}

std::string kin_of(const std::string& op) {
  const Operator* known = find_operator(op);
  return known != nullptr && !known->kin.empty() ? known->kin : op;
}

bool is_quantized_operator(std::string_view op) {
  const std::string_view name = bare_name(op);
  // As in QGemm and QLinearAdd.
  if (name.size() > 1 && name[0] == 'Q' && std::isupper(name[1]) != 0) return true;
  return std::ranges::any_of(std::array{"uantize", "NBits", "Bnb4", "Integer", "NhwcMaxPool"},
                             [&](const char* word) { return mentions(name, word); });
}

Operator with_check(std::string name, void (*check)(const Call&), void (*draw)(Draft&), std::string kin,
                    double weight, std::size_t subject_input) {
  return {std::move(name), Rounding::own, nullptr, draw, std::move(kin),
          weight,          subject_input, nullptr, check};
}

void draw_unary(Draft& draft) { draft.subject(); }
void draw_binary(Draft& draft) { draft.two_operands(); }

}  // namespace jostle
