// GraphFuzzer (Luo et al., ICSE 2021), as the NNSmith evaluation rebuilt it: random operators on one image,
// with no solver and no broadcasting.
#include "compiler/generate/sketch.hpp"
#include "compiler/generate/strategy.hpp"

namespace jostle {
namespace {

constexpr int tries_per_block = 100;

const Names unary{"Relu", "LeakyRelu", "Sigmoid",    "Tanh", "Softplus", "Erf",   "Sin",    "Cos",
                  "Tan",  "Asin",      "Acos",       "Atan", "Ceil",     "Floor", "Round",  "Sqrt",
                  "Log",  "Exp",       "Reciprocal", "Abs",  "Neg",      "Not",   "Softmax"};
const Names binary{"Add",     "Sub",  "Mul", "Div", "Pow", "Max",    "Min",   "Equal",
                   "Greater", "Less", "And", "Or",  "Xor", "Concat", "MatMul"};
const Names configured{"Conv",  "MaxPool", "AveragePool", "BatchNormalization",
                       "PRelu", "Clip",    "Cast",        "Transpose"};

class Stitcher {
 public:
  explicit Stitcher(Recipe& recipe) : growing_(recipe), sketch_(growing_), random_(recipe.random) {
    const Shape shape{random_.between(1, 2), random_.between(1, 8), random_.between(1, 16),
                      random_.between(1, 16)};
    values_.push_back(sketch_.input(uniform_values(random_, Type::float32, shape, 0, 1)));
  }

  Evaluated grow_to(int nodes) && {
    for (int failures = 0; growing_.graph().size() < nodes;) {
      try {
        values_.push_back(apply_operator(nodes - growing_.graph().size()));
        failures = 0;
      } catch (const NoAnswer&) {
        if (++failures == tries_per_block) throw;
      }
    }
    return std::move(growing_).finish();
  }

 private:
  std::string apply_operator(int room) {
    const std::string x = random_.pick(values_);
    std::size_t choice = random_.bits() % (unary.size() + binary.size() + configured.size());
    if (choice < unary.size()) return sketch_.add(unary[choice], {x});
    choice -= unary.size();
    if (choice >= binary.size()) return apply_configured(configured[choice - binary.size()], x);

    const std::string& op = binary[choice];
    const Type type = sketch_.value(x).type;
    if (!contains(growing_.recipe().repertoire.menu(sketch_.opset(), type), find_operator(op)) ||
        (op == "Div" && !is_float(type)))
      throw Misfit("type");
    Shape shape = sketch_.shape(x);
    if (op == "MatMul") shape[2] = shape[3];
    const std::string other = aligned(random_.pick(values_), shape, type, room - 1);
    return sketch_.add(op, {x, other},
                       op == "Concat" ? Attributes{{"axis", random_.between(0, 3)}} : Attributes());
  }

  /// An operator that could change the shape gets attributes that keep it.
  std::string apply_configured(const std::string& op, const std::string& x) {
    const Tensor& value = sketch_.value(x);
    const std::int64_t channels = value.data.size(1);
    const auto weight = [&](const Shape& shape) {
      return sketch_.constant(uniform_values(random_, value.type, shape, 0.1, 1));
    };
    if (op == "Conv") return sketch_.add(op, {x, weight({channels, channels, 1, 1}), weight({channels})});
    if (op == "BatchNormalization")
      return sketch_.add(op,
                         {x, weight({channels}), weight({channels}), weight({channels}), weight({channels})});
    if (op == "PRelu") return sketch_.add(op, {x, weight({})});
    if (op == "Clip") return sketch_.add(op, {x}, {{"min", -1.5}, {"max", 1.5}});
    if (op == "Cast")
      return sketch_.cast(
          x, random_.one_of({Type::float32, Type::float64, Type::int32, Type::int64, Type::boolean}));
    if (op == "Transpose") return sketch_.add(op, {x}, {{"perm", Shape{0, 1, 3, 2}}});
    return sketch_.add(op, {x}, {{"kernel_shape", Shape{1, 1}}});
  }

  /// `x` cast, sliced and padded to fit, in at most `room` nodes.
  std::string aligned(std::string x, const Shape& shape, Type type, int room) {
    const Shape own = sketch_.shape(x);
    Shape pads(8, 0);
    for (std::size_t axis = 0; axis < 4; ++axis)
      pads[4 + axis] = std::max<std::int64_t>(shape[axis] - own[axis], 0);
    const bool casts = sketch_.value(x).type != type;
    const bool slices = !std::ranges::equal(own, shape, std::less_equal());
    const bool is_padded = std::ranges::max(pads) > 0;
    if (std::ranges::count(std::array{casts, slices, is_padded}, true) > room) throw Misfit("no room");
    if (casts) x = sketch_.cast(x, type);
    if (slices) x = sketch_.add("Slice", {x}, {{"starts", Shape(4, 0)}, {"ends", shape}});
    return is_padded ? sketch_.add("Pad", {x}, {{"pads", pads}}) : x;
  }

  GrowingGraph growing_;
  Sketch sketch_;
  Random& random_;
  Names values_;
};

class GraphFuzzer final : public Strategy {
 public:
  explicit GraphFuzzer(const Repertoire& repertoire) : repertoire_(plain_repertoire(repertoire)) {}

 private:
  Trial attempt(Random& random) override {
    Recipe recipe(repertoire_, random, published_opset(repertoire_), Type::float32);
    auto [graph, run] = Stitcher(recipe).grow_to(recipe.policy.nodes);
    return Trial(std::move(graph), max_elements, std::move(run));
  }

  Repertoire repertoire_;
};

}  // namespace

std::unique_ptr<Strategy> make_graphfuzzer(const Repertoire& repertoire, const UserModels& /*models*/) {
  return std::make_unique<GraphFuzzer>(repertoire);
}

}  // namespace jostle
