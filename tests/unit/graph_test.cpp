#include "compiler/findings/listing.hpp"
#include "graph/edit.hpp"
#include "graph/proto.hpp"
#include "helpers.hpp"
#include "properties.hpp"

namespace jostle {
namespace {

TEST(Rounding, RoundsOnceToNearestEven) {
  const FloatFormat& half = format_of(Type::float16);
  EXPECT_EQ(half.round(1 + 0x1p-11), 1);
  EXPECT_EQ(half.round(1 + 0x3p-11), 1 + 0x1p-9);
  // Through float32 this would first become the tie, and then 1.
  EXPECT_EQ(half.round(1 + 0x1p-11 + 0x1p-40), 1 + 0x1p-10);
  EXPECT_EQ(half.round(65519.9), 65504);
  EXPECT_EQ(half.round(-65520), -HUGE_VAL);
  EXPECT_EQ(half.round(0x1.1p-25), 0x1p-24);
  EXPECT_TRUE(std::signbit(half.round(-0x1p-26)));
  EXPECT_TRUE(std::isnan(half.round(NAN)));
}

TEST(Rounding, AgreesWithATenOnEveryFloat32) {
  expect_property(2000, [] {
    const auto value = std::bit_cast<float>(*rc::gen::resize(100, rc::gen::arbitrary<std::uint32_t>()));
    RC_PRE(!std::isnan(value));
    RC_ASSERT(format_of(Type::float16).round(value) == static_cast<double>(at::Half(value)));
    RC_ASSERT(format_of(Type::bfloat16).round(value) == static_cast<double>(at::BFloat16(value)));
  });
}

TEST(Wrapping, IsModuloTheTypesRange) {
  EXPECT_EQ(wrap(200, Type::int8), -56);
  EXPECT_EQ(wrap(-1, Type::uint16), 65535);
  EXPECT_EQ(wrap(Integer{1} << 31, Type::int32), INT32_MIN);
  EXPECT_EQ(integers({-1}, Type::uint64).text_at(0), "18446744073709551615");
}

TEST(Tensor, BytesAndTextSurviveTheRoundTrip) {
  expect_property(300, [](const std::vector<double>& numbers, const Shape& whole) {
    const Type type = *rc::gen::elementOf(all_types);
    const Tensor tensor = is_float(type) ? floats(numbers, type) : integers(whole, type);
    RC_ASSERT(from_proto(to_proto(tensor, "x")).data.equal(tensor.data));
    for (std::int64_t i = 0; is_float(type) && i < tensor.size(); ++i) {
      RC_ASSERT(format_of(type).round(std::strtod(tensor.text_at(i).c_str(), nullptr)) == tensor.reals()[i]);
    }
  });
}

TEST(Tensor, ReadsTheTypedFieldsOfAProto) {
  onnx::TensorProto proto;
  proto.set_data_type(onnx::TensorProto::FLOAT16);
  proto.add_dims(1);
  proto.add_int32_data(0xc100);
  EXPECT_EQ(from_proto(proto).reals()[0], -2.5);
  proto.add_dims(2);
  EXPECT_THROW(from_proto(proto), Invalid);
}

TEST(Tensor, SizesPastTheLimitAreRefusedWithoutOverflow) {
  EXPECT_EQ(checked_size({3, 0, 2}), 0);
  EXPECT_THROW(checked_size({INT64_MAX, INT64_MAX, 0}), TooLarge);
  EXPECT_THROW(checked_size(Shape(max_rank + 1, 1)), TooLarge);
  EXPECT_THROW(checked_size({-1}), Invalid);
}

TEST(Graph, SurvivesTheRoundTripThroughOnnx) {
  // Reading inlines local functions, and a second run is no part of the model.
  const CaseSource generator({.second_run_chance = 0, .local_function_chance = 0});
  expect_property(200, [&](std::uint64_t index) {
    const Trial trial = generator.generate(1, index);
    onnx::ModelProto model;
    RC_ASSERT(model.ParseFromString(trial.model));
    Graph read = from_proto(model);
    for (const std::string& name : read.inputs) read.leaves[name] = trial.graph.leaves.at(name);
    RC_ASSERT(Trial(read).model == trial.model);
  });
}

TEST(Edit, ACutKeepsTheRestComputedAndObserved) {
  const Graph graph =
      graph_of({{"Abs", {"x"}, {"a"}}, {"Neg", {"a"}, {"b"}}, {"Relu", {"b"}, {"c"}}}, {{"x", floats({-2})}});
  const Graph rest = with_plain_names(cut_nodes(graph, {1}, Interpreter(graph).values(), Binding::input));
  EXPECT_EQ(list_graph(rest, Interpreter(rest).values()),
            "input x0: float32[1] = {-2}\ninput x1: float32[1] = {-2}\n"
            "y0: float32[1] = Abs(x0)\ny1: float32[1] = Relu(x1)\noutput y1, y0");
}

}  // namespace
}  // namespace jostle
