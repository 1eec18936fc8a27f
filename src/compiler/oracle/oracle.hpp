// Tells a wrong answer from rounding noise. docs/algorithms.md gives the algorithm.
#pragma once

#include "compiler/oracle/envelope.hpp"
#include "compiler/oracle/verdict.hpp"
#include "interp/interpreter.hpp"
#include "targets/target.hpp"

namespace jostle {

/// The noisy runs that must all fail to explain an answer before it is called wrong.
inline constexpr int all_members = 64;
/// Enough to rule out most noise. A failure seen with only these is a suspicion, and never reported as it is.
inline constexpr int few_members = 6;

/// For a reduced case. Reduction tries so many cases that it can find one which 64 members miss by chance.
inline constexpr int extra_members = 512;

class Oracle {
 public:
  /// Runs the reference, unless the `first_run` of the graph is given. Throws a NoAnswer.
  explicit Oracle(const Graph& graph, std::int64_t element_limit = max_elements,
                  std::optional<Interpreter> first_run = {});

  const Interpreter& reference() const { return runs_.front(); }
  const Values& values() const { return reference().values(); }
  /// The first run and, if the graph has one, the second.
  const std::vector<Interpreter>& runs() const { return runs_; }
  std::vector<const Values*> values_of_runs() const;
  /// Runs only as many noisy members as it needs, and keeps them for the next call. Where the specification
  /// has several readings, an outcome fails only if it fails under each. All else here is of the first.
  Judgement judge(const Outcome& outcome, int members = all_members);
  /// From now on, judgements say whether they are `is_loose`. That costs time, and fuzzing does not ask.
  void tell_looseness() { tells_looseness_ = true; }
  /// For an outcome that was accepted loosely: a failure if it is erased where no run of the reference is.
  Judgement find_erasure(const Outcome& outcome) const;
  /// The oracle judges *parts*: each tensor that an output of a run is or holds, in order.
  const Names& part_names() const { return part_names_; }
  const Tensor& rounded_part(std::size_t index) const { return envelopes_[index].rounded(); }
  /// One for each part, over all the members.
  const std::vector<Envelope>& envelopes();
  /// The flat positions in `actual` of the elements that are wrong for part `index`.
  std::vector<std::int64_t> wrong_elements(std::size_t index, const Tensor& actual) const;

 private:
  /// The parts of another run. Throws a NoAnswer.
  std::vector<Tensor> rerun(Noise& noise) const;
  /// Adds the next run to the envelopes. False once `members` have run, or one has left the defined.
  bool widen(int members);
  Judgement judge_as_read(const Outcome& outcome, int members);
  /// Evaluates the `unread_` graphs, and keeps those that give other outputs.
  void take_other_readings();
  Judgement judge_parts(const std::vector<Tensor>& parts, int members);
  Judgement describe_wrong_result(std::size_t index, const Tensor& actual) const;
  Judgement describe_wrong_result(std::size_t index, const Tensor& actual, std::int64_t first,
                                  std::int64_t count, std::string_view how) const;

  std::vector<Interpreter> runs_;
  Names outputs_;
  Names part_names_;
  std::vector<Envelope> envelopes_;
  /// The wide run is number -1.
  int next_member_ = -1;
  bool may_refuse_ = false;
  bool tells_looseness_ = false;
  /// Why some run of the reference had no answer, if one had none.
  std::string doubt_;
  std::int64_t element_limit_;
  std::vector<Graph> unread_;
  std::vector<Oracle> other_readings_;
};

/// The tensors that the `values` are or hold.
std::vector<Tensor> parts_of(const std::vector<Tensor>& values);

/// The coordinates of a flat position, such as "[0, 2]".
std::string describe_position(const Tensor& tensor, std::int64_t index);

}  // namespace jostle
