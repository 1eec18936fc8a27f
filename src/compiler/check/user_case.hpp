#pragma once

#include "compiler/check/inputs.hpp"
#include "compiler/check/splitter.hpp"
#include "compiler/findings/agreement.hpp"
#include "compiler/findings/failure.hpp"

namespace jostle {

/// Whether there are targets, and all of them rewrite models.
bool are_tools(Targets targets);

/// A user's case on its way to a verdict, for `check`, `replay` and `reduce`.
class UserCase {
 public:
  /// Reads the case and finds inputs. The first of the `targets`, if any, helps where the reference cannot.
  /// Throws InputError.
  /// The model is taken as if it were marked with the `versions`.
  UserCase(const fs::path& path, const InputOptions& options, Targets targets, const OnNote& say,
           std::optional<Versions> versions = {});

  /// For each target. If it `locates`, a failure's detail names the first node that goes wrong.
  std::vector<Judgement> judge(bool locates);
  /// On the case's stored outputs.
  Judgement judge_recorded();

  struct Reduction {
    Piece piece;
    Judgement judgement;
    /// Set if the reference can run the piece.
    std::optional<Failure> failure;
    int nodes_before;
    int nodes;
    /// Without a `failure`, the piece as text.
    std::string listing;
  };
  /// Throws InputError unless the case fails on the first target.
  Reduction reduce(int max_attempts);

 private:
  void read(const InputOptions& options);
  void read_for_reference(const InputOptions& options);
  /// The same, and again without the sizes that the model misdeclares if no inputs suit it with them.
  void read_leniently(const InputOptions& options);
  void read_without_reference(const InputOptions& options);
  /// Makes `whole_.trial` on these inputs, or says why they do not suit.
  std::optional<Objection> try_on_reference(const Graph& graph);
  /// Says why the present inputs do not suit the target, unless a piece of the model shows its fault.
  std::optional<Objection> try_on_target(Target& target);
  /// Binds the next set of generated inputs in `whole_`. False if none is left.
  bool next_inputs();
  /// On the present inputs. Sets `failing` if the model is judged in pieces and one fails.
  Judgement examine(Target& target, Splitter& splitter, int members, std::optional<FailingPiece>& failing);
  /// The verdict on a model none of whose pieces failed. `whole` is that on all of it at once.
  Judgement conclude(Target& target, Judgement whole, Splitter::Survey survey,
                     std::optional<FailingPiece>& failing) const;
  /// Adds to a failure's detail where it starts.
  void locate(Judgement& judgement, Splitter& splitter, const std::optional<FailingPiece>& failing) const;
  Splitter splitter_for(Target& target);
  /// For a model that has nodes which nobody else can judge.
  Judgement compare_with_stored(Target& target) const;
  /// Throws a NoAnswer unless the reference gives the same outputs in the file's own opset.
  void require_same_meaning() const;
  onnx::ModelProto marked(onnx::ModelProto model) const;

  fs::path path_;
  Targets targets_;
  CheckProgress progress_;
  std::optional<Versions> versions_;
  /// Whether --input was given, so that stored outputs do not apply.
  bool overrides_inputs_;
  /// The targets that have been given time to race.
  std::set<const Target*> repeated_;
  StoredCase stored_;
  Piece whole_;
  /// Set if the case cannot be run at all.
  std::optional<Judgement> settled_;
  bool is_large_ = false;
  /// What the reference lacks, if anything.
  std::string lack_;
  /// The first values that were seen not to be as declared, and those whose declared sizes are left out.
  Names misdeclared_;
  Names opened_;
  std::optional<InputSearch> search_;
  /// The batch of each further set of inputs, the last first.
  std::vector<std::int64_t> batches_;
  /// The target that ran the first set, where the reference cannot.
  Target* runner_ = nullptr;
  /// The objections to this set of inputs that the pieces have been asked about.
  std::set<std::string> surveyed_;
};

/// `UserCase::judge`, and again for each target that loads the model only when it is marked as older.
std::vector<Judgement> check_case(const fs::path& path, const InputOptions& options, Targets targets,
                                  const OnNote& say, bool locates);

}  // namespace jostle
