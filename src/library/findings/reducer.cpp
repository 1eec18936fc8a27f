#include "library/findings/reducer.hpp"

#include <ranges>

#include "library/evolve/data_flow.hpp"

namespace jostle::library {
namespace {

/// Each statement, from the last, with those that depend on it and then alone.
Candidates drop_statements(const Program& program) {
  Candidates candidates;
  for (std::size_t index = program.statements.size(); index-- > 0;) {
    const std::vector<bool> depends = dependents_of(program, index);
    std::vector<Edit>& edits = candidates.emplace_back();
    for (std::size_t each = index; each < depends.size(); ++each) {
      if (depends[each]) edits.push_back({program.lines(each, each + 1), ""});
    }
    const Statement& statement = program.statements[index];
    if (statement.assigns.empty() || contains(statement.reads, statement.assigns))
      candidates.push_back({{program.lines(index, index + 1), ""}});
  }
  return candidates;
}

/// The item and one comma beside it.
Edit without_item(const std::vector<Span>& items, std::size_t index) {
  if (index + 1 < items.size()) return {{items[index].begin, items[index + 1].begin}, ""};
  return {{index > 0 ? items[index - 1].end : items[index].begin, items[index].end}, ""};
}

class Reducer {
 public:
  Reducer(Program program, const Reduction& reduction)
      : best_(std::move(program)), reduction_(reduction), attempts_(reduction.attempts) {}

  Program run() {
    for (std::string before; before != best_.text;) {
      before = best_.text;
      for (const Move& move : reduction_.moves) apply(move);
    }
    return best_;
  }

 private:
  auto size_of(const Program& program) const {
    return std::tuple(reduction_.weight(program), program.calls.size(), program.statements.size(),
                      program.uses.size(), program.text.size(), std::string_view(program.text));
  }

  bool accept(const std::vector<Edit>& edits) {
    const std::string text = best_.edited(edits);
    if (attempts_ <= 0 || !tried_.insert(text).second) return false;
    Program candidate = reduction_.clean(text);
    if (candidate.text.empty() || size_of(candidate) >= size_of(best_) ||
        !judged_.insert(candidate.text).second)
      return false;
    --attempts_;
    if (!reduction_.still_fails(candidate)) return false;
    best_ = std::move(candidate);
    return true;
  }

  void apply(const Move& move) {
    if (attempts_ <= 0) return;
    // After a success the candidates before it are likely to fail again, so they wait for the next round.
    Candidates candidates = move(best_);
    for (std::size_t index = 0; index < candidates.size();) {
      if (accept(candidates[index])) {
        candidates = move(best_);
      } else {
        ++index;
      }
    }
  }

  Program best_;
  const Reduction& reduction_;
  int attempts_;
  /// Before and after cleaning.
  std::set<std::string> tried_, judged_;
};

}  // namespace

Candidates drop_items(const Program& program) {
  Candidates candidates;
  for (const std::vector<Span>& items : program.lists) {
    if (items.size() > 3) candidates.push_back({{{items[0].begin, items[items.size() / 2].begin}, ""}});
    if (items.size() > 3) candidates.push_back({{{items[items.size() / 2 - 1].end, items.back().end}, ""}});
    // The last of two leaves its comma, so that a tuple stays one.
    if (items.size() == 2) candidates.push_back({{items[1], ""}});
    for (std::size_t index = 0; items.size() > 2 && items.size() <= 6 && index < items.size(); ++index)
      candidates.push_back({without_item(items, index)});
  }
  return candidates;
}

/// A whole number everywhere at once, since sizes must agree, and then each alone.
Candidates shrink_numbers(const Program& program) {
  Candidates together;
  Candidates alone;
  std::map<std::string, std::vector<Span>> places;
  for (const Span& number : program.numbers) places[program[number]].push_back(number);
  for (const auto& [text, spans] : places) {
    if (text.find_first_not_of("0123456789") != std::string::npos || text == "0" || text == "1") continue;
    for (const char* smaller : {"1", "2", "16"}) {
      std::vector<Edit>& edits = together.emplace_back();
      for (const Span& span : spans) edits.push_back({span, smaller});
    }
    for (const Span& span : spans) alone.push_back({{span, "1"}});
  }
  together.insert(together.end(), alone.begin(), alone.end());
  return together;
}

Candidates bypass_calls(const Program& program) {
  Candidates candidates;
  for (const Call& call : std::views::reverse(program.calls)) {
    if (!call.receiver.empty()) {
      candidates.push_back({{call.whole, "(" + program[call.receiver] + ")"}});
    } else if (!call.arguments.empty() && !call.reads.empty()) {
      candidates.push_back({{call.whole, "(" + program[call.arguments.front().value] + ")"}});
    }
  }
  return candidates;
}

Candidates drop_arguments(const Program& program) {
  Candidates candidates;
  for (const Call& call : std::views::reverse(program.calls)) {
    std::vector<Span> items;
    std::ranges::transform(call.arguments, std::back_inserter(items), &Argument::whole);
    for (std::size_t index = items.size(); index-- > 0;) {
      if (!call.arguments[index].keyword.empty() || (index > 0 && index + 1 == items.size()))
        candidates.push_back({without_item(items, index)});
    }
  }
  return candidates;
}

std::vector<Move> moves_for_script(
    std::function<std::map<std::size_t, std::string>(const Program&)> literals) {
  // It cuts the chains that compute values, the latest first.
  const Move write_out_values = [literals = std::move(literals)](const Program& program) {
    Candidates candidates;
    for (const auto found = literals(program); const auto& [index, literal] : std::views::reverse(found)) {
      if (index < program.statements.size() && !program.statements[index].assigns.empty())
        candidates.push_back({{program.statements[index].value, literal}});
    }
    return candidates;
  };
  return {drop_statements, bypass_calls,   write_out_values, drop_statements,
          drop_arguments,  shrink_numbers, drop_items};
}

Program reduce(Program program, const Reduction& reduction) {
  return Reducer(std::move(program), reduction).run();
}

}  // namespace jostle::library
