#include "library/compiled/moves.hpp"

#include <fmt/ranges.h>

#include <ranges>
#include <regex>

namespace jostle::library {
namespace {

/// If a fault is still there with one of these in a step's place, it is not about that step's operation.
constexpr std::array plain_values{"{0}.clone()", "{0} + 1", "{0} + {1}", "{0}.sum(-1)"};
constexpr std::array plain_writes{"{0}.add_(1)", "{0}.copy_({1})"};
constexpr std::array plain_features{"add", "add_", "clone", "copy_", "sub_", "sum"};
constexpr std::array<std::pair<const char*, const char*>, 5> plain_types{
    {{R"(, (dtype=)?torch\.(b?float|u?int|complex)\d+)", ""},
     {R"(torch\.(u?int8|int16|int32))", "torch.int64"},
     {R"(-?torch\.(inf|nan))", "1.5"},
     {R"((, requires_grad=True|\.requires_grad_\(\)))", ""},
     {R"(([(\[] ?|, )0(?=[,)]))", "$012"}}};

const Statement* with_role(const Program& program, std::string_view role) {
  const auto found = std::ranges::find(program.statements, role, &Statement::role);
  return found != program.statements.end() ? &*found : nullptr;
}

Edit dropped(const Statement& statement) { return {statement.whole, "pass"}; }

std::string margin_of(const Program& program, const Span& span) {
  return std::string(span.begin - program.text.rfind('\n', span.begin) - 1, ' ');
}

/// The lines of `span`, to stand where `place` begins.
std::string moved(const Program& program, const Span& span, const Span& place) {
  return replaced(program[span], "\n" + margin_of(program, span), "\n" + margin_of(program, place));
}

Edit before_call(const Program& program, const Statement& call, const std::string& code) {
  return {{call.whole.begin, call.whole.begin}, code + "\n" + margin_of(program, call.whole)};
}

/// The items of the outermost list or tuple in the statement's own line.
const std::vector<Span>* items_in(const Program& program, const Statement& statement, bool is_loop) {
  const Span own{statement.whole.begin, is_loop ? statement.body.begin : statement.whole.end};
  const auto lists = std::views::reverse(program.lists);
  const auto found = std::ranges::find_if(
      lists, [&](const std::vector<Span>& items) { return !items.empty() && own.holds(items.front()); });
  return found != lists.end() ? &*found : nullptr;
}

/// Each result alone, none, and then each earlier value in their place, the first first.
Candidates change_result(const Program& program) {
  Candidates candidates;
  const Statement* result = with_role(program, "result");
  if (result == nullptr) return candidates;
  std::vector<Edit> later{dropped(*result)};
  Candidates cuts;
  for (const Statement& step : std::views::reverse(program.statements)) {
    if (step.role != "step") continue;
    later.front().text = step.assigns.empty() ? "pass" : "return " + step.assigns;
    cuts.insert(cuts.begin(), later);
    later.push_back(dropped(step));
  }
  // Halving first saves trying every cut in a long program.
  if (cuts.size() > 5) candidates.push_back(cuts[cuts.size() / 2]);
  if (const std::vector<Span>* items = items_in(program, *result, false);
      items != nullptr && program[result->whole].starts_with("return (")) {
    if (items->size() > 3) {
      candidates.push_back({{{items->front().begin, (*items)[items->size() / 2].begin}, ""}});
      candidates.push_back({{{(*items)[items->size() / 2 - 1].end, items->back().end}, ""}});
    }
    for (const Span& item : *items) candidates.push_back({{result->whole, "return " + program[item]}});
    for (std::size_t index = 0; items->size() > 2 && index + 1 < items->size(); ++index)
      candidates.push_back({{{(*items)[index].begin, (*items)[index + 1].begin}, ""}});
  }
  candidates.push_back({dropped(*result)});
  std::ranges::move(std::views::reverse(cuts), std::back_inserter(candidates));
  return candidates;
}

Candidates drop_calls(const Program& program) {
  Candidates candidates;
  const auto calls = std::ranges::count(program.statements, "call", &Statement::role);
  for (const Statement& statement : program.statements) {
    if (statement.role == "call" && calls > 1) candidates.push_back({dropped(statement)});
    const std::vector<Span>* items =
        statement.role == "input" && !statement.body.empty() ? items_in(program, statement, true) : nullptr;
    for (std::size_t index = 0; items != nullptr && items->size() > 1 && index < items->size(); ++index)
      candidates.push_back({{{items->front().begin, items->back().end}, program[(*items)[index]]}});
    if (items != nullptr && items->size() > 2) {
      candidates.push_back({{{(*items)[1].end, items->back().end}, ""}});
      candidates.push_back({{{items->front().begin, (*items)[1].begin}, ""}});
    }
  }
  return candidates;
}

/// Those that no cleaning would remove, the last first, and each block in the place of its statement.
Candidates drop_effects(const Program& program) {
  Candidates candidates;
  for (const Statement& statement : std::views::reverse(program.statements)) {
    const std::string text = program[statement.whole];
    if (statement.role == "call" || statement.role == "result" || statement.role == "anchor" ||
        (statement.role == "input" && !statement.body.empty()))
      continue;
    if (statement.assigns.empty() || contains(statement.reads, statement.assigns) ||
        statement.role == "other" || statement.writes.size() > 1)
      candidates.push_back({dropped(statement)});
    if (!statement.body.empty() && !text.starts_with("def ") && !text.starts_with("class ") &&
        !text.starts_with('@'))
      candidates.push_back({{statement.whole, moved(program, statement.body, statement.whole)}});
  }
  return candidates;
}

/// Only at the end, since any other tensor operation would then have to stay.
Candidates drop_anchors(const Program& program) {
  Candidates candidates;
  for (const Statement& statement : program.statements) {
    if (statement.role == "anchor") candidates.push_back({dropped(statement)});
  }
  return candidates;
}

/// Moves the first steps into `inputs`, which keeps their values, layouts and aliases as they are.
Candidates hoist_steps(const Program& program) {
  Candidates candidates;
  const Statement* call = with_role(program, "call");
  std::vector<Edit> edits;
  for (const Statement& step : program.statements) {
    if (step.role != "step" || call == nullptr) continue;
    const std::vector<Edit> own{dropped(step),
                                before_call(program, *call, moved(program, step.whole, call->whole))};
    edits.insert(edits.end(), own.begin(), own.end());
    candidates.insert(candidates.begin(), edits);
    if (edits.size() > 2 && !step.assigns.empty()) candidates.push_back(own);
  }
  // With every step moved, nothing would be compiled.
  if (!candidates.empty()) candidates.erase(candidates.begin());
  return candidates;
}

/// Gives a step's variable a new input in place of its value, or an input a plain value.
Candidates write_out(const Program& program, const StandIns& stand_ins, std::string_view role) {
  Candidates candidates;
  const Statement* call = with_role(program, "call");
  if (call == nullptr) return candidates;
  const Statement* last_step = nullptr;
  for (const Statement& each : program.statements) last_step = each.role == "step" ? &each : last_step;
  for (const auto found = stand_ins(program); const auto& [index, expressions] : std::views::reverse(found)) {
    if (index >= program.statements.size()) continue;
    const Statement& statement = program.statements[index];
    if (statement.role != role || statement.assigns.empty() || &statement == last_step) continue;
    for (const std::string& expression : expressions) {
      if (role == "step") {
        candidates.push_back(
            {dropped(statement), before_call(program, *call, statement.assigns + " = " + expression)});
      } else if (const std::string value = program[statement.value];
                 !value.starts_with("torch.arange") && !value.starts_with("torch.zeros") &&
                 (!value.starts_with("sample(") || expression.starts_with("torch"))) {
        candidates.push_back({{statement.value, expression}});
      }
    }
  }
  return candidates;
}

Candidates bypass_steps(const Program& program) {
  Candidates candidates;
  for (const Statement& step : std::views::reverse(program.statements)) {
    if (step.role == "call" || step.assigns.empty()) continue;
    for (const std::string& name : step.reads | std::views::take(2))
      candidates.push_back({{step.value, name}});
  }
  return candidates;
}

/// Puts an operand that is more than a number in its operation's place.
Candidates bypass_operations(const Program& program) {
  Candidates candidates;
  for (const std::vector<Span>& spans : std::views::reverse(program.operations)) {
    for (const Span& operand : std::span(spans).subspan(1)) {
      if (!parse_number(program[operand]))
        candidates.push_back({{spans.front(), "(" + program[operand] + ")"}});
    }
  }
  return candidates;
}

Candidates make_steps_plain(const Program& program) {
  Candidates candidates;
  for (const Statement& step : std::views::reverse(program.statements)) {
    if (step.role != "step" || step.reads.empty()) continue;
    const auto written = std::ranges::find_first_of(step.reads, step.writes);
    const std::string& first = written != step.reads.end() ? *written : step.reads.front();
    const std::string& second = first == step.reads.back() ? step.reads.front() : step.reads.back();
    const auto add = [&](const char* form) {
      if (first != second || !mentions(form, "{1}"))
        candidates.push_back({{step.assigns.empty() ? step.whole : step.value,
                               fmt::format(fmt::runtime(form), first, second)}});
    };
    written != step.reads.end() ? static_cast<void>(std::ranges::for_each(plain_writes, add))
                                : static_cast<void>(std::ranges::for_each(plain_values, add));
  }
  return candidates;
}

/// The same for a write through a view, which stays.
Candidates make_writes_plain(const Program& program) {
  Candidates candidates;
  for (const Call& call : program.calls) {
    if (call.name.ends_with('_') && !call.receiver.empty())
      candidates.push_back({{call.whole, fmt::format(plain_writes.front(), program[call.receiver])}});
  }
  static const std::regex update(R"( ([-*/%&|^]|//|\*\*)= )");
  for (const Statement& step : program.statements) {
    const std::string text =
        step.role == "step" && step.body.empty() ? one_line(program[step.whole], 2000) : "";
    for (const char* plain : {" += ", " -= "}) {
      if (std::regex_search(text, update))
        candidates.push_back({{step.whole, std::regex_replace(text, update, plain)}});
    }
  }
  return candidates;
}

Candidates make_values_plain(const Program& program) {
  Candidates candidates;
  for (const auto& [odd, plain] : plain_types) {
    const std::regex pattern(odd);
    std::vector<Edit> all;
    for (const Statement& each : program.statements) {
      const std::string text = each.body.empty() ? program[each.whole] : "";
      if (text.size() < 2000 && std::regex_search(text, pattern))
        all.push_back({each.whole, std::regex_replace(text, pattern, plain)});
    }
    if (all.size() > 1) candidates.push_back(all);
    for (const Edit& edit : all) candidates.push_back({edit});
  }
  return candidates;
}

/// Not the calls that make inputs, whose arguments all matter.
Move within_steps(Candidates (*move)(const Program&)) {
  return [move](const Program& program) {
    Candidates candidates = move(program);
    std::erase_if(candidates, [&](const std::vector<Edit>& edits) {
      return std::ranges::any_of(program.statements, [&](const Statement& each) {
        return (each.role == "input" || each.role == "call") && each.whole.holds(edits.front().span);
      });
    });
    return candidates;
  };
}

/// Each size everywhere at once, since sizes must agree.
Candidates shrink_sizes(const Program& program) {
  Candidates candidates = shrink_numbers(program);
  std::erase_if(candidates, [&](const std::vector<Edit>& edits) {
    return edits.front().text == "1" || std::ranges::all_of(edits, [&](const Edit& edit) {
             return program.text.substr(0, edit.span.begin).ends_with("sample(");
           });
  });
  return candidates;
}

}  // namespace

std::vector<Move> coarse_moves(const StandIns& stand_ins) {
  const Move cut_chains = [=](const Program& program) { return write_out(program, stand_ins, "step"); };
  return {change_result,
          drop_calls,
          cut_chains,
          hoist_steps,
          drop_effects,
          bypass_steps,
          within_steps(bypass_calls),
          within_steps(bypass_operations),
          make_values_plain,
          make_steps_plain,
          within_steps(make_writes_plain)};
}

std::vector<Move> fine_moves(const StandIns& stand_ins) {
  const Move plain_inputs = [=](const Program& program) { return write_out(program, stand_ins, "input"); };
  return {drop_anchors, within_steps(drop_arguments), shrink_sizes,
          plain_inputs, within_steps(drop_items),     drop_effects};
}

std::set<std::string> features_of(const Program& program) {
  std::set<std::string> features;
  for (const Statement& statement : program.statements)
    features.insert(statement.features.begin(), statement.features.end());
  std::set<std::string> own = features;
  for (const char* plain : plain_features) own.erase(plain);
  if (!own.empty()) features = own;
  features.insert(program.traits.begin(), program.traits.end());
  return features;
}

std::vector<std::size_t> weight_of(const Program& program) {
  std::size_t compiled = 0;
  std::size_t features = 0;
  for (const Statement& statement : program.statements) {
    if (statement.role == "input" || statement.role == "call") continue;
    ++compiled;
    features += std::ranges::count_if(
        statement.features, [](const std::string& each) { return !contains(plain_features, each); });
  }
  return {compiled, features, program.traits.size(), program.statements.size(),
          static_cast<std::size_t>(mentions(program.text, "def sample("))};
}

}  // namespace jostle::library
