#include "compiler/generate/growing_graph.hpp"
#include "graph/edit.hpp"
#include "helpers.hpp"
#include "properties.hpp"

namespace jostle {
namespace {

TEST(Generator, MakesTheNodesAskedForAndAllReachAnOutput) {
  expect_property(150, [](std::uint64_t seed) {
    const int nodes = *rc::gen::inRange(1, 25);
    Graph graph = CaseSource({.nodes = nodes}).generate(seed, 0).graph;
    prune(graph);
    RC_ASSERT(graph.size() == nodes);
  });
}

TEST(Generator, ACaseDependsOnlyOnSeedAndIndex) {
  const CaseSource used;
  expect_property(50, [&](std::uint64_t seed, std::uint32_t index) {
    const std::string model = used.generate(seed, index).model;
    RC_ASSERT(CaseSource().generate(seed, index).model == model);
    RC_ASSERT(used.generate(seed, index + std::uint64_t{1}).model != model);
  });
}

TEST(Generator, DrawsEveryOperatorInEveryVersion) {
  const Repertoire everything({.keep_dull_chance = 1}, {.max_opset = max_opset()});
  for (const Operator& op : all_operators()) {
    for (int opset = min_opset; op.draw && opset <= max_opset(); ++opset) {
      const Schema* schema = find_schema(op.name, opset);
      if (schema == nullptr || std::max(schema->version, min_opset) != opset) continue;
      Random random(1);
      bool valid = false;
      for (int draw = 0; draw < 300 && !valid; ++draw) {
        Recipe recipe(everything, random, opset, subject_formal(op, *schema).types.front());
        GrowingGraph growing(recipe);
        try {
          valid = growing.try_node(op, growing.new_subject()) &&
                  !Trial(std::move(growing).finish().graph).model.empty();
        } catch (const NoAnswer&) {
          valid = false;
        }
      }
      EXPECT_TRUE(valid) << op.name << " in opset " << opset;
    }
  }
}

TEST(Generator, CoversTypesValuesShapesAndWiring) {
  const CaseSource generator;
  std::set<std::string> seen;
  int outputs = 0;
  int outputs_from_inputs = 0;
  for (int index = 0; index < 1500; ++index) {
    const Graph graph = generator.generate(1, index).graph;
    const auto note = [&](bool holds, const char* what) { seen.insert(holds ? what : ""); };
    for (const auto& [name, value] : graph.leaves) {
      seen.insert({std::string(name_of(value.type)), fmt::format("rank {}", value.rank())});
      note(value.size() == 0, "empty");
      note(value.size() > 4096, "large");
      const at::Tensor real = value.as_real();
      note(any_set(real.isnan()), "NaN");
      note(any_set(real.isinf()), "infinity");
      note(any_set((real == 0) & real.signbit()), "-0");
      note(value.type == Type::int64 && any_set(real.abs() > 0x1p53), "past 2^53");
    }
    std::set<std::string> from_inputs(graph.inputs.begin(), graph.inputs.end());
    for (const Node& node : graph.nodes) {
      note(node.inputs.size() == 2 && node.inputs[0] == node.inputs[1], "used twice");
      note(contains(node.inputs, ""), "omitted input");
      if (std::ranges::any_of(node.inputs,
                              [&](const std::string& name) { return from_inputs.contains(name); })) {
        from_inputs.insert(node.outputs.begin(), node.outputs.end());
      }
    }
    for (const std::string& name : graph.outputs) {
      note(graph.is_input(name), "passed through");
      note(!graph.is_input(name) && graph.is_consumed(name), "inner output");
      ++outputs;
      outputs_from_inputs += from_inputs.contains(name) ? 1 : 0;
    }
  }
  for (const Type type : all_types) EXPECT_TRUE(seen.contains(std::string(name_of(type)))) << name_of(type);
  for (const char* wanted : {"rank 0", "rank 6", "empty", "large", "NaN", "infinity", "-0", "past 2^53",
                             "used twice", "omitted input", "passed through", "inner output"}) {
    EXPECT_TRUE(seen.contains(wanted)) << wanted;
  }
  EXPECT_GT(outputs_from_inputs, 0.85 * outputs);
}

TEST(Generator, AvoidsWhatTheTargetLacks) {
  Support support{.max_opset = 13};
  for (int opset = min_opset; opset <= 13; ++opset)
    support.lacking.insert(subject_key(*find_schema("Abs", opset), Type::float32));
  const CaseSource generator({.nodes = 3, .operators = {"Abs"}}, "jostle", support);
  for (int index = 0; index < 100; ++index) {
    const Trial trial = generator.generate(1, index);
    EXPECT_LE(trial.graph.opset, 13);
    EXPECT_NE(trial.oracle.values().at(trial.graph.outputs.front()).type, Type::float32);
  }
  EXPECT_THROW(Repertoire({.operators = {"Gelu"}}, support), InputError);
}

}  // namespace
}  // namespace jostle
