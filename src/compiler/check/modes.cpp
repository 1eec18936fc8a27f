#include "base/random.hpp"
#include "compiler/check/piece.hpp"
#include "compiler/oracle/signal.hpp"
#include "graph/validate.hpp"

namespace jostle {
namespace {

/// Two runs may differ by this many roundings of an output's largest value.
constexpr double roundings_allowed = 1024;
constexpr double most_share_allowed = 0.05;
/// And by this multiple of what nudging the inputs does.
constexpr double nudges_allowed = 8;
constexpr double nudge = 0x1p-12;
constexpr int nudged_runs = 3;

Graph nudged(Graph graph, std::uint64_t seed) {
  Random random(seed);
  for (const std::string& name : graph.inputs) {
    Tensor& input = graph.leaves.at(name);
    if (!is_float(input.type) || input.is_sequence()) continue;
    const double step = std::max(nudge, 2 * format_of(input.type).relative_error);
    input = make_tensor(input.type, map_elements<double>(input.data, [&](double x) {
                          return x * (1 + random.one_of({-step, step}));
                        }));
  }
  return graph;
}

/// An output, and where the values that it is held against come from.
struct Compared {
  std::string name;
  std::string source;
};

Judgement wrong_result(const Compared& output, const Tensor& plain, const Tensor& optimized,
                       const at::Tensor& is_wrong, std::string_view what) {
  const auto first = is_wrong.flatten().to(at::kByte).argmax().item<std::int64_t>();
  return {Verdict::wrong_result,
          fmt::format("{}{} is {}, and {} {} ({} of {} {})", output.name, describe_position(plain, first),
                      optimized.text_at(first), plain.text_at(first), output.source, count_of(is_wrong),
                      counted(plain.size(), "element"), what)};
}

/// `shaken` are the unoptimised answers on nudged inputs. However wide those swing, they excuse only a blank
/// that they reach themselves.
Judgement find_erasure(const Compared& output, const Tensor& plain, const Tensor& optimized,
                       const std::vector<Tensor>& shaken) {
  Erasure erasure(plain, optimized);
  for (const Tensor& each : shaken) erasure.weigh(each);
  return erasure.stands() ? wrong_result(output, plain, optimized, erasure.elements(), "are erased")
                          : Judgement();
}

/// A `pass` says only that the two match.
Judgement compare(const Compared& output, const Tensor& plain, const Tensor& optimized,
                  const std::vector<Tensor>& shaken, bool is_quantized) {
  const bool varies =
      std::ranges::any_of(shaken, [&](const Tensor& each) { return each.shape() != plain.shape(); });
  if (plain.type != optimized.type || plain.shape() != optimized.shape()) {
    return {plain.type != optimized.type ? Verdict::wrong_type
                                         : (varies ? Verdict::inconclusive : Verdict::wrong_shape),
            fmt::format("{} is {}, and {} {}", output.name, describe_type(optimized), describe_type(plain),
                        output.source)};
  }
  if (plain.size() == 0) return {};
  const at::Tensor want = plain.as_real();
  const at::Tensor got = optimized.as_real();
  double swing = 0;
  for (const Tensor& each : shaken) {
    if (each.shape() == plain.shape()) swing = std::max(swing, largest_in(each.as_real() - want));
  }
  double share = is_float(plain.type)
                     ? std::min(roundings_allowed * format_of(plain.type).relative_error, most_share_allowed)
                     : 0;
  if (is_quantized) share = quantized_share_allowed;
  const double allowed = share * largest_in(want) + nudges_allowed * swing;
  const at::Tensor is_wrong = want.isfinite() & ~((got - want).abs() <= allowed);
  const std::int64_t count = count_of(is_wrong);
  if (count == 0) {
    return is_mostly_lost(plain, optimized)
               ? Judgement{Verdict::inconclusive,
                           "the allowance between its two modes is as large as " + output.name}
               : Judgement();
  }
  Judgement wrong = wrong_result(output, plain, optimized, is_wrong, "differ");
  // Rounding may tip a few decisions.
  if (varies || (!is_float(plain.type) && (count == 1 || 10 * count < plain.size())))
    wrong.verdict = Verdict::inconclusive;
  return wrong;
}

Judgement judge_refusal(const Outcome& outcome) {
  const Verdict verdict = outcome.kind == Outcome::Kind::crash     ? Verdict::crash
                          : outcome.kind == Outcome::Kind::timeout ? Verdict::timeout
                                                                   : Verdict::error;
  return {verdict, outcome.message, false, outcome.frames};
}

/// Each of the `wanted` parts, moved as far as each nudged run moves the target's `plain` answer.
std::vector<std::vector<Tensor>> shake(const Piece& piece, Target& target, const std::vector<Tensor>& wanted,
                                       const std::vector<Tensor>& plain) {
  std::vector<std::vector<Tensor>> shaken(wanted.size());
  Mode mode = piece.mode;
  mode.optimize = false;
  for (int run = 0; run < nudged_runs; ++run) {
    std::vector<Tensor> parts = parts_of(target.run(piece.bytes(), nudged(piece.graph, run), mode).outputs);
    for (std::size_t i = 0; i < wanted.size() && parts.size() == wanted.size(); ++i) {
      const bool is_alike = describe_type(parts[i]) == describe_type(plain[i]);
      // What the nudge leaves as it was says nothing of another's answer.
      if (&wanted != &plain && is_alike && describe_type(wanted[i]) == describe_type(plain[i]))
        parts[i].data = is_float(parts[i].type)
                            ? wanted[i].data + (parts[i].data - plain[i].data)
                            : at::where(parts[i].data == plain[i].data, wanted[i].data, parts[i].data);
      else if (&wanted != &plain && is_alike)
        continue;
      shaken[i].push_back(parts[i]);
    }
  }
  return shaken;
}

/// The worst verdict on any part of the `outcome`. A `pass` says only that each matches. Random outputs make
/// it `inconclusive`, with no detail.
Judgement compare_all(const std::vector<Tensor>& wanted, const std::string& source, const Outcome& outcome,
                      const std::vector<Tensor>& plain, const Piece& piece, Target& target) {
  if (outcome.kind != Outcome::Kind::ran) return judge_refusal(outcome);
  const std::vector<Tensor> got = parts_of(outcome.outputs);
  const Names& names = piece.graph.outputs;
  Judgement worst;
  if (!piece.random_outputs.empty()) worst = {Verdict::inconclusive};
  // Which part of a sequence is whose is not worth working out.
  if (!piece.random_outputs.empty() && (got.size() != names.size() || wanted.size() != names.size()))
    return worst;
  if (got.size() != wanted.size()) return {Verdict::wrong_shape, "it has another number of outputs"};
  std::vector<std::vector<Tensor>> shaken;
  for (std::size_t i = 0; i < wanted.size() && !worst.failed(); ++i) {
    const Compared output{wanted.size() == names.size() ? names[i] : fmt::format("output {}", i), source};
    const auto judge = [&](const std::vector<Tensor>& others) {
      Judgement erasure = find_erasure(output, wanted[i], got[i], others);
      return erasure.failed() ? erasure : compare(output, wanted[i], got[i], others, piece.is_quantized);
    };
    if (piece.random_outputs.contains(output.name) || judge({}).verdict == Verdict::pass) continue;
    if (shaken.empty()) shaken = shake(piece, target, wanted, plain);
    const Judgement own = judge(shaken[i]);
    if (own.verdict != Verdict::pass) worst = own;
  }
  return worst;
}

/// What can be said of a rewrite that the reference cannot run.
Judgement judge_form_of_rewrite(const Piece& piece, Target& target) {
  const Judgement unseen{Verdict::inconclusive, "the reference cannot judge what the tool makes of it"};
  onnx::ModelProto model;
  if (!piece.mode.path.empty() || !model.ParseFromString(piece.bytes())) return unseen;
  try {
    require_well_formed(std::move(model));
  } catch (const Invalid&) {
    return unseen;
  }
  const Outcome all = target.run(piece.bytes(), piece.graph, piece.mode);
  const auto is_at_fault = [](const Outcome& each) {
    return faults_model(each.stage) || each.kind > Outcome::Kind::error;
  };
  const auto further = std::ranges::find_if(all.further, is_at_fault);
  if (!is_at_fault(all) && further == all.further.end()) return unseen;
  Judgement failure = judge_refusal(is_at_fault(all) ? all : *further);
  failure.needs_optimizer = failure.is_of_rewrite = true;
  return failure;
}

}  // namespace

Judgement compare_with(const std::vector<Tensor>& answers, const std::string& source, const Piece& piece,
                       Target& target) {
  const std::vector<Tensor> wanted = parts_of(answers);
  const Outcome plain = piece.run_plainly(target);
  if (plain.kind != Outcome::Kind::ran || std::ranges::all_of(wanted, has_no_number))
    return {Verdict::inconclusive};
  const std::vector<Tensor> own = parts_of(plain.outputs);
  Judgement judgement = compare_all(wanted, source, plain, own, piece, target);
  if (judgement.failed()) return judgement;
  Judgement optimized =
      compare_all(wanted, source, target.run(piece.bytes(), piece.graph, piece.mode), own, piece, target);
  optimized.needs_optimizer = optimized.failed();
  if (optimized.verdict != Verdict::pass) return optimized;
  if (judgement.verdict != Verdict::pass || !piece.is_quantized) return judgement;
  // The allowance for a quantised model shows gross faults, but vouches for nothing.
  for (std::size_t i = 0; i < wanted.size(); ++i) {
    const Judgement strict =
        compare({fmt::format("output {}", i), source}, wanted[i], own[i], {}, /*is_quantized=*/false);
    if (strict.verdict != Verdict::pass) return {Verdict::inconclusive, strict.detail};
  }
  return {};
}

Judgement compare_modes(const Piece& piece, Target& target) {
  if (target.traits().rewrites) return judge_form_of_rewrite(piece, target);
  const Outcome plain = piece.run_plainly(target);
  if (plain.kind == Outcome::Kind::crash) return judge_refusal(plain);
  // Nobody can say whether it was right to refuse.
  if (plain.kind != Outcome::Kind::ran)
    return {Verdict::unsupported, "the target does not run it: " + plain.message};
  if (target.traits().unoptimized.empty())
    return {Verdict::inconclusive, "the target has no unoptimised mode to compare with"};

  const std::vector<Tensor> wanted = parts_of(plain.outputs);
  Judgement worst = compare_all(wanted, "unoptimised", target.run(piece.bytes(), piece.graph, piece.mode),
                                wanted, piece, target);
  worst.needs_optimizer = worst.failed();
  if (worst.verdict == Verdict::inconclusive && worst.detail.empty())
    worst.detail = "it runs, but draws random numbers";
  if (worst.verdict != Verdict::pass) return worst;
  // An empty answer may be right, as a detector's is when it sees nothing.
  const bool is_blank =
      std::ranges::all_of(wanted, has_no_number) && std::ranges::any_of(wanted, &Tensor::size);
  return {.verdict = Verdict::inconclusive,
          .detail = is_blank ? no_number : "optimised and unoptimised runs match",
          .is_blank = is_blank};
}

}  // namespace jostle
