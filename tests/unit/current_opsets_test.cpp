// The low-bit types and the newest opsets: what ONNX's node tests leave out, and how they are drawn.
#include "compiler/generate/jostle/mutation.hpp"
#include "helpers.hpp"

namespace jostle {
namespace {

Tensor answer_of(const Graph& graph) { return Interpreter(graph).values().at(graph.outputs.front()); }

std::vector<double> numbers_of(const Graph& graph) {
  const Tensor y{Type::float64, answer_of(graph).as_real()};
  return {y.reals().begin(), y.reals().end()};
}

bool rejects(const Graph& graph, const Tensor& answer) {
  Outcome outcome;
  outcome.kind = Outcome::Kind::ran;
  outcome.outputs = {answer};
  return Oracle(graph).judge(outcome, all_members).verdict == Verdict::wrong_result;
}

Graph cast_to(Type type, const std::vector<double>& x, Attributes attributes = {}) {
  attributes["to"] = onnx_code(type);
  return single("Cast", {floats(x)}, attributes, 28);
}

Graph quantization_to(Type type, double x, double scale) {
  return single("QuantizeLinear", {floats({x}), make_scalar(Type::float32, scale), make_scalar(type, 0)}, {},
                28);
}

using Numbers = std::vector<double>;

TEST(LowBits, CastsFollowTheTables) {
  EXPECT_EQ(numbers_of(cast_to(Type::float8e4m3fn, {17, 19, 1e6, -HUGE_VAL})), (Numbers{16, 20, 448, -448}));
  EXPECT_EQ(numbers_of(cast_to(Type::float8e5m2, {61439, 61440}, {{"saturate", 0}})),
            (Numbers{57344, HUGE_VAL}));
  EXPECT_EQ(numbers_of(cast_to(Type::float4e2m1, {0.25, 0.75, 2.5, 5, 100})), (Numbers{0, 1, 2, 4, 6}));
  const Numbers x{1, 1.25, 1.5, 0, HUGE_VAL};
  EXPECT_EQ(numbers_of(cast_to(Type::float8e8m0, x)), (Numbers{1, 2, 2, 0x1p-127, 0x1p127}));
  EXPECT_EQ(numbers_of(cast_to(Type::float8e8m0, x, {{"round_mode", "down"}})),
            (Numbers{1, 1, 1, 0x1p-127, 0x1p127}));
  EXPECT_EQ(numbers_of(cast_to(Type::float8e8m0, x, {{"round_mode", "nearest"}})),
            (Numbers{1, 1, 2, 0x1p-127, 0x1p127}));
}

TEST(LowBits, AFloatThatIsOneStepOffIsWrong) {
  for (const Type type : low_bit_types) {
    if (!is_float(type) || type == Type::float8e8m0) continue;
    for (unsigned code = 1; decode_float(code, type) < format_of(type).max; ++code) {
      const double below = decode_float(code - 1, type);
      const double near = decode_float(code, type);
      const double above = decode_float(code + 1, type);
      const double x = near + (above - near) * 0.45;
      for (const Graph& graph : {cast_to(type, {x}), quantization_to(type, 0.3 * x, 0.3)}) {
        EXPECT_FALSE(rejects(graph, floats({near}, type))) << name_of(type) << " " << x;
        EXPECT_TRUE(rejects(graph, floats({below}, type))) << name_of(type) << " " << x;
        EXPECT_TRUE(rejects(graph, floats({above}, type))) << name_of(type) << " " << x;
      }
    }
  }
}

TEST(LowBits, OnlyWhatIsOpenIsExcused) {
  EXPECT_TRUE(rejects(quantization_to(Type::int4, 2.49, 1), integers({3}, Type::int4)));
  EXPECT_FALSE(rejects(quantization_to(Type::int4, 0.75, 0.3), integers({3}, Type::int4)));
  EXPECT_TRUE(rejects(quantization_to(Type::uint2, 9, 1), integers({1}, Type::uint2)));
  EXPECT_TRUE(rejects(cast_to(Type::int4, {2.25}), integers({3}, Type::int4)));
  EXPECT_FALSE(rejects(cast_to(Type::int4, {2.75}), integers({3}, Type::int4)));
  EXPECT_TRUE(
      rejects(cast_to(Type::float8e4m3fn, {500}, {{"saturate", 0}}), floats({448}, Type::float8e4m3fn)));
  EXPECT_FALSE(rejects(cast_to(Type::float4e2m1, {NAN}), floats({-6}, Type::float4e2m1)));
  EXPECT_FALSE(rejects(cast_to(Type::float8e8m0, {-4}), floats({4}, Type::float8e8m0)));
}

TEST(LowBits, BitCastNeedsOneWidth) {
  const auto bit_cast_to = [](Type type) {
    return single("BitCast", {integers({3, -1}, Type::int4)}, {{"to", onnx_code(type)}}, 26);
  };
  EXPECT_EQ(numbers_of(bit_cast_to(Type::float4e2m1)), (Numbers{1.5, -6}));
  EXPECT_THROW(numbers_of(bit_cast_to(Type::uint8)), Invalid);
}

TEST(LowBits, AreInAFewCasesAndStayInside) {
  const auto cases_with_them = [](const Support& support) {
    const CaseSource source({}, "jostle", support);
    int count = 0;
    for (int index = 0; index < 1000; ++index) {
      const Trial trial = source.generate(1, index);
      const auto is_narrow = [&](const std::string& name) {
        return is_low_bit(trial.oracle.values().at(name).type);
      };
      EXPECT_TRUE(std::ranges::none_of(trial.graph.inputs, is_narrow));
      EXPECT_TRUE(std::ranges::none_of(trial.graph.outputs, is_narrow));
      const auto takes_them = [&](const Node& node) { return std::ranges::any_of(node.uses(), is_narrow); };
      count += std::ranges::any_of(trial.graph.nodes, takes_them) ? 1 : 0;
    }
    return count;
  };
  const int count = cases_with_them({.max_opset = max_opset()});
  EXPECT_GT(count, 15);
  EXPECT_LT(count, 100);
  EXPECT_EQ(cases_with_them({.max_opset = max_opset(), .range = {{"low-bit", "com.microsoft"}}}), 0);
}

TEST(Quantisation, KeepsTheWeightOfTheBias) {
  const Repertoire repertoire({}, {.max_opset = max_opset()});
  const auto waves = [](const Shape& shape) {
    return make_tensor(Type::float32, at::arange(checked_size(shape), at::kDouble).sin().reshape(shape));
  };
  const Evaluated plain = [&] {
    Graph graph = single("Gemm", {waves({4, 5}), waves({5, 3}), floats({2, -3, 2.5})}, {}, 13);
    return Evaluated{graph, Interpreter(graph)};
  }();
  int close = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Random random(seed);
    Recipe recipe(repertoire, random, 13, Type::float32);
    Edit edit{plain.graph, plain.run.values(), recipe};
    try {
      quantize_node(edit, 0);
      const std::string sum = std::ranges::find(edit.graph.nodes, "Gemm", &Node::op)->outputs.front();
      close +=
          Interpreter(edit.graph).values().at(sum).data.allclose(plain.run.values().at("y").data, 0, 0.5);
    } catch (const NoAnswer&) {
      // Some scales for each slice leave the bias without one.
    }
  }
  EXPECT_GE(close, 20);
}

TEST(NewOpsets, OlderOnesKeepTheirRules) {
  const std::vector<Tensor> remainder{floats({-7}), floats({3})};
  EXPECT_EQ(numbers_of(single("Mod", remainder, {}, 28)), Numbers{2});
  EXPECT_THROW(numbers_of(single("Mod", remainder, {}, 27)), Invalid);
  const std::vector<Tensor> product{floats({1, 2}), shaped(floats({3, 4}), {2, 1}), floats({NAN})};
  EXPECT_EQ(numbers_of(single("Gemm", product, {{"beta", 0.0}}, 29)), Numbers{11});
  EXPECT_THROW(numbers_of(single("Gemm", product, {}, 28)), Invalid);
  const std::vector<Tensor> whole{integers({1, -2}), shaped(integers({}), {2, 0}),
                                  shaped(integers({2, -3, 4, 0}), {2, 2})};
  EXPECT_EQ(numbers_of(single("ScatterND", whole, {{"reduction", "mean"}}, 29)), (Numbers{2, -2}));
  EXPECT_THROW(numbers_of(single("ScatterND", whole, {{"reduction", "add"}}, 28)), Invalid);
}

TEST(NewOpsets, PackedBlocksHaveTheirHalvesInNibbles) {
  // A scale of 0.5 and a minimum of 2, as float16.
  Shape bytes{0x00, 0x38, 0x00, 0x40};
  bytes.resize(20, 0x61);
  Numbers expected(16, 2.5);
  expected.resize(32, 5);
  EXPECT_EQ(numbers_of(single("DequantizePacked", {integers(bytes, Type::uint8)},
                              {{"format", "gguf:q4_1"}, {"shape", Shape{32}}}, 29)),
            expected);
}

TEST(ExportedForms, AnStftTakesASignalOfRankTwo) {
  const Graph graph = single("STFT", {shaped(floats({1, 2, 4, 8}), {1, 4}), integers({2}), floats({1, 1})});
  EXPECT_EQ(describe_type(answer_of(graph)), "float32[1, 2, 2, 2]");
  EXPECT_EQ(numbers_of(graph), (Numbers{3, 0, -1, 0, 12, 0, -4, 0}));
}

}  // namespace
}  // namespace jostle
