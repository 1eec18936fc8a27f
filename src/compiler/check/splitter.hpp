// Runs of a model's nodes as models of their own. It works on the file's own nodes, so it also serves
// operators that the reference lacks, and weights that do not fit in memory at once.
#pragma once

#include "compiler/check/piece.hpp"
#include "compiler/check/progress.hpp"
#include "compiler/findings/agreement.hpp"

namespace jostle {

/// Nodes from `begin` to before `end`, and how they fail.
struct FailingPiece {
  int begin;
  int end;
  Piece piece;
  Judgement judgement;
};

/// Those from `begin` to before `end`, other than Constant.
int count_nodes(const onnx::GraphProto& graph, int begin, int end);

class Splitter {
 public:
  /// `outline`, which was read from `file`, must outlive it. `inputs` has the values of its inputs.
  /// The `peers` give a second opinion where the reference has none.
  Splitter(const onnx::ModelProto& outline, fs::path file, Values inputs, Target& target, Targets peers,
           CheckProgress& progress);

  struct Survey {
    std::optional<FailingPiece> failing;
    int pieces = 0;
    /// The nodes, other than Constant, that the reference has passed.
    int nodes_judged = 0;
    /// Those of them that passed only loosely, even alone.
    int loose_nodes = 0;
    /// Those that the reference could not judge, and on which another target agrees.
    int nodes_confirmed = 0;
    /// What the reference has computed.
    std::int64_t elements = 0;
  };
  /// Examines one piece after another until one fails. Each has a bounded share of the weights, and of the
  /// nodes. What the reference cannot judge is narrowed down to single nodes, whose results the target gives.
  Survey survey();
  /// The shortest start of the nodes in that range that fails, by bisection. Nothing if they pass together.
  std::optional<FailingPiece> first_failure(int begin, int end);
  /// A short end of it that fails alike.
  FailingPiece trim(FailingPiece failing);

  /// Such as "node 12 of 90, Conv 'stem'".
  std::string describe_last_node(const FailingPiece& failing) const;

 private:
  /// What its nodes read must be known. Nothing if it is not, or if the piece is past the limit of one file.
  std::optional<Piece> cut(int begin, int end) const;
  /// Where the survey's piece that starts at `begin` ends.
  int end_of_piece(int begin) const;
  /// On a node that the reference lacks. A failure gives the piece its `answers`.
  Judgement ask_peers(Piece& piece);
  void survey(int begin, int end, Survey& found);
  std::optional<FailingPiece> failure_of(int begin, int end);
  /// Learns what the nodes give to later ones. False if nobody can compute it.
  bool learn(const std::optional<Piece>& piece);

  const onnx::ModelProto& outline_;
  const onnx::GraphProto& whole_;
  fs::path file_;
  Values known_;
  Target& target_;
  Targets peers_;
  CheckProgress& progress_;
  std::map<std::string, const onnx::TensorProto*> weights_;
  std::map<std::string, const onnx::NodeProto*> constants_;
  /// For each value, the last node that reads it, or the count of nodes for an output.
  std::map<std::string, int> last_use_;
};

}  // namespace jostle
