#include <gtest/gtest.h>

#include "library/compiled/judge.hpp"
#include "library/compiled/known_faults.hpp"
#include "library/grow/expansion.hpp"

namespace jostle::library {
namespace {

Sketch sketch_of_matrix() {
  return {.lengths = {3, 5},
          .dtype = "float32",
          .variables = {{"x0", "Tensor", "float32", {{3, 5}, {4, 4}}}},
          .names = 1};
}

TEST(Rules, EveryHoleOfEveryRuleIsFilled) {
  const Rules rules({});
  const TryOut try_out = [](const Trial& /*trial*/) { return TrialResult{sketch_of_matrix().variables}; };
  Random random(1);
  for (const RuleGroup& group : rules.groups) {
    int fits = 0;
    for (int attempt = 0; attempt < 60; ++attempt) {
      Sketch sketch = sketch_of_matrix();
      sketch.dimensions = {"types", "layouts", "backward", "sizes"};
      try {
        const Step step = Expansion(rules, sketch, try_out, random).step_of(group.rules.front());
        EXPECT_FALSE(mentions(to_text(step), "$")) << to_text(step);
        ++fits;
      } catch (const Expansion::Unfit&) {
        continue;
      }
    }
    EXPECT_GT(fits, 0) << group.rules.front();
  }
}

TEST(Rules, ANewInputHasTheSizesOfEveryCall) {
  const Rules rules({});
  const TryOut try_out = [](const Trial& /*trial*/) {
    return TrialResult{{{"probe", "Tensor", "int8", {{5, 9}, {2, 2}}}}};
  };
  Random random(1);
  Sketch sketch = sketch_of_matrix();
  const Step step = Expansion(rules, sketch, try_out, random).step_of("$out = $like(x0)");
  EXPECT_EQ(step.code, "t1 = x2");
  EXPECT_TRUE(step.inputs.ends_with("(2 * n -1, 2, ), torch.int8)\n")) << step.inputs;
}

TEST(Rules, NeitherAnAnchorNorAnInputGivesAProgramADimension) {
  const auto dimensions = [](const char* step) {
    return Rules({}).dimensions_of(
        fmt::format("def program(x0):\n    {}\ndef inputs():\n    x0 = torch.zeros(1)\n", step));
  };
  EXPECT_EQ(dimensions("x0.add_(1)"), Words());
  EXPECT_EQ(dimensions("x0.requires_grad_()"), Words{"backward"});
  EXPECT_EQ(dimensions("x0.mul_(torch.ones(1))"), (Words{"patterns", "views"}));
}

TEST(FaultPattern, CoversWhatHasAllThatItNeeds) {
  const FaultPattern unfold{"aot", "wrong-result", "", "", {"unfold"}};
  EXPECT_TRUE(unfold.covers({"aot", "wrong-result", "", "", {"integers", "unfold"}}));
  EXPECT_FALSE(unfold.covers({"inductor", "wrong-result", "", "", {"unfold"}}));
  EXPECT_FALSE(unfold.covers({"aot", "alias", "", "", {"unfold"}}));
  EXPECT_FALSE((FaultPattern{"aot", "wrong-result", "", "", {"integers", "unfold"}}.covers(unfold)));
  EXPECT_FALSE((FaultPattern{"aot", "wrong-result"}.covers(unfold)));
}

TEST(FaultPattern, APassNamesACauseAndALoweringDoesNot) {
  const auto cured_by = [](const char* part, const char* feature) {
    return FaultPattern{"inductor", "alias", "", part, {feature}};
  };
  EXPECT_TRUE(
      cured_by("joint_graph_passes: fold", "mul").covers(cured_by("joint_graph_passes: fold", "div")));
  EXPECT_FALSE(cured_by("lowerings: sum", "mul").covers(cured_by("lowerings: sum", "div")));
  EXPECT_FALSE(cured_by("passes: pass_pattern", "mul").covers(cured_by("passes: pass_pattern", "div")));
  EXPECT_TRUE(
      cured_by("pattern: cat", "mul").covers({"inductor", "error", "IndexError in repl", "pattern: cat"}));
}

TEST(FaultPattern, APassJoinsWrongValuesOnlyIfTheyShareAFeature) {
  const auto spoilt = [](std::set<std::string> features) {
    return FaultPattern{"inductor", "wrong-result", "", "post_grad_passes: reinplace", std::move(features)};
  };
  EXPECT_TRUE(spoilt({"flip", "index="}).covers(spoilt({"index=", "roll"})));
  EXPECT_FALSE(spoilt({"flip", "index="}).covers(spoilt({"expand", "index_add"})));
}

TEST(KnownFaults, ACrashJoinsOnlyAKernelsWrongValueAndIsNeverReplacedByOne) {
  const FaultPattern crash{"inductor", "crash", "", "", {"bmm", "pad"}};
  const FaultPattern value{"inductor", "wrong-result", "", "", {"bmm"}};
  EXPECT_TRUE(value.covers(crash));
  EXPECT_FALSE((FaultPattern{"inductor", "wrong-type", "", "", {"bmm"}}.covers(crash)));
  KnownFaults known;
  known.add("id", crash);
  EXPECT_EQ(known.narrower_than(value), "");
  EXPECT_EQ(known.narrower_than({"inductor", "crash", "", "", {"bmm"}}), "id");
}

TEST(KnownFaults, WhatOnlyAFastTierShowsHidesNothingElse) {
  KnownFaults known;
  known.add("", {"inductor", "wrong-result", "", "", {"argmax"}});
  EXPECT_NE(known.match({"inductor", "wrong-result", "", "", {"argmax"}}), nullptr);
  EXPECT_EQ(known.match({"inductor", "wrong-result", "", "", {"argmax", "transpose"}}), nullptr);
}

TEST(KnownFaults, SuspectsOnlyAFaultWithSuchASymptom) {
  KnownFaults known;
  known.add("id", {"inductor", "wrong-type", "", "", {"mul"}});
  const auto failing = [](Verdict verdict) { return Fault{.verdict = verdict, .evidence = Json::object()}; };
  EXPECT_NE(known.suspect({"mul", "sum"}, failing(Verdict::wrong_result)), nullptr);
  EXPECT_EQ(known.suspect({"mul", "sum"}, failing(Verdict::crash)), nullptr);
}

TEST(FaultPattern, AMissingGuardIsNoFormOfAFaultInTheFirstCall) {
  const FaultPattern first{"dynamo", "wrong-result", "", "", {"vars"}};
  EXPECT_TRUE(first.covers({"dynamo", "wrong-result", "", "", {"len", "vars"}}));
  EXPECT_FALSE(first.covers({"dynamo", "wrong-result", "", "", {"a change between calls", "vars"}}));
}

TEST(FaultPattern, ALoweringNamesTheCauseOfAWrongType) {
  const FaultPattern product{"inductor", "wrong-type", "", "lowerings: bmm", {"matmul", "transpose"}};
  EXPECT_TRUE(product.covers({"inductor", "wrong-type", "", "lowerings: bmm", {"bmm"}}));
}

TEST(Judge, GivesGrownProgramsAllTheMemoryOnlyForTheStockCompilerOrAGpu) {
  for (const Action action : {Action::grow, Action::literals})
    EXPECT_DOUBLE_EQ(memory_share_when_grown({action}), 1.0 / 3);
  EXPECT_DOUBLE_EQ(memory_share_when_grown({.action = Action::judge, .way = {"inductor"}}), 1.0 / 3);
  EXPECT_EQ(memory_share_when_grown({.action = Action::judge, .way = {"stock"}}), 1);
  EXPECT_EQ(memory_share_when_grown({.action = Action::grow, .way = {.device = "cuda"}}), 1);
}

TEST(KnownFaults, AvoidsAFaultOnlyWhileItKeepsShowing) {
  KnownFaults known;
  known.add("id", {"aot", "wrong-result", "", "", {"index", "mul"}});
  Random random(1);
  const auto refusals = [&](const std::set<std::string>& after) {
    int count = 0;
    for (int draw = 0; draw < 100; ++draw) count += known.avoids({"index"}, after, random) ? 1 : 0;
    return count;
  };
  EXPECT_GT(refusals({"index", "mul"}), 85);
  EXPECT_EQ(refusals({"index", "div"}), 0);
  for (int program = 0; program < 200; ++program) known.count_program({"index", "mul"});
  EXPECT_LT(refusals({"index", "mul"}), 10);
}

}  // namespace
}  // namespace jostle::library
