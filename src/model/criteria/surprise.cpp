// LSC, DSC and MDSC.
#include "model/criteria/surprise.hpp"

#include <numbers>

#include "base/errors.hpp"
#include "model/criteria/families.hpp"

namespace jostle::model {
namespace {

const Setting least_variance{"min_variance", "1e-5",
                             "lsc, dsc, mdsc: neurons that vary less in the profile are dropped"};
const Setting score_bucket{"bucket_width", "10", "lsc, mdsc: of a score", 1e-12};
const Setting distance_bucket{"bucket_width", "0.1", "dsc: of a score", 1e-12};
const Setting density_kernel{"kernel", "isotropic", "lsc: isotropic or scott"};
const Setting kernel_bandwidth{"bandwidth", "0.2", "lsc: of the isotropic kernel", 1e-12};
const Setting distance_anchor{"anchor", "neighbour",
                              "dsc: measure to other classes from the neighbour, or from the input"};
const Setting variance_ridge{"ridge", "",
                             "mdsc: added to the variances; by default only where they are singular"};

/// The profile's traces, sorted by class and measured from their mean.
class Traces {
 public:
  /// `bytes_per_element` is what the score keeps for each element of the profile.
  Traces(const CriterionSetup& setup, std::string_view name, double bytes_per_element) {
    const double min_variance = setup.tunables.number(least_variance);
    const Rows profile = setup.profile();
    if (profile.classes.empty()) throw InputError("{} needs the class of each row of the profile", name);
    setup.require_memory(name, [&](auto sizes) {
      return bytes_per_element * static_cast<double>(profile.size() * c10::sum_integers(sizes));
    });
    const auto [variance, mean] = at::var_mean(profile.neurons, {0}, /*correction=*/0);
    kept_ = (variance >= min_variance).nonzero().flatten();
    if (kept_.numel() == 0) throw InputError("{}: no neuron varies by min_variance over the profile", name);
    mean_ = mean.index_select(0, kept_);
    std::multimap<std::int64_t, std::int64_t> by_class;
    for (std::int64_t row = 0; row < profile.size(); ++row) by_class.emplace(profile.classes[row], row);
    all = at::empty({profile.size(), kept_.numel()});
    for (std::int64_t position = 0; const auto& [label, row] : by_class) {
      all[position].copy_(of(profile.neurons.narrow(0, row, 1))[0]);
      ++classes.try_emplace(label, position++, 0).first->second.count;
    }
  }

  at::Tensor of(const at::Tensor& neurons) const { return neurons.index_select(1, kept_) - mean_; }

  struct Span {
    std::int64_t first;
    std::int64_t count;
  };
  at::Tensor members(const Span& span) const { return all.narrow(0, span.first, span.count); }

  at::Tensor all;
  std::map<std::int64_t, Span> classes;

 private:
  at::Tensor kept_;
  at::Tensor mean_;
};

void require_classes(const Rows& rows) {
  if (rows.classes.empty()) throw InputError("the surprise criteria need the class of each row");
}

/// Scores traces [rows, neurons] of one class as a float64 list.
using ClassScore = std::function<at::Tensor(const at::Tensor&)>;

/// `fit` makes the score of a class from its members, or none if they are too few.
Surprise by_class(const CriterionSetup& setup, Traces traces,
                  const std::function<ClassScore(const at::Tensor&)>& fit) {
  std::map<std::int64_t, ClassScore> scores;
  for (const auto& [label, span] : traces.classes) {
    if (ClassScore score = fit(traces.members(span))) scores[label] = std::move(score);
  }
  if (scores.size() < traces.classes.size()) {
    setup.notes.push_back(
        fmt::format("Warning: {} of the profile's {} classes have too few rows for a score; name more with "
                    "--profile, or fewer layers.",
                    traces.classes.size() - scores.size(), traces.classes.size()));
  }
  traces.all.reset();
  return [scores = std::move(scores), traces = std::move(traces), &pool = setup.pool](const Rows& rows) {
    require_classes(rows);
    std::map<std::int64_t, std::vector<std::int64_t>> positions;
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      if (scores.contains(rows.classes[row])) positions[rows.classes[row]].push_back(row);
    }
    std::vector<double> result(rows.size(), NAN);
    pool.for_each(std::ssize(positions), [&](std::int64_t group) {
      const auto& [label, members] = *std::next(positions.begin(), group);
      const at::Tensor values =
          scores.at(label)(traces.of(rows.neurons.index_select(0, integer_list(members))));
      for (std::size_t i = 0; i < members.size(); ++i)
        result[members[i]] = values.const_data_ptr<double>()[i];
    });
    return result;
  };
}

/// The negative logarithm of the mean of Gaussians around the `members`, for traces in the units of the
/// kernel. `log_determinant` is that of the kernel's covariance.
ClassScore kernel_density(const at::Tensor& members, double log_determinant) {
  const double constant =
      std::log(members.size(0)) +
      (static_cast<double>(members.size(1)) * std::log(2 * std::numbers::pi) + log_determinant) / 2;
  return [=, lengths = members.square().sum(1)](const at::Tensor& z) {
    const at::Tensor squares = at::addmm(lengths, z, members.t(), 1, -2) + z.square().sum(1, true);
    return constant - (-squares / 2).logsumexp(1);
  };
}

/// The lower Cholesky factor, or undefined if the matrix is singular.
at::Tensor cholesky_of(const at::Tensor& matrix) {
  const auto [factor, failure] = at::linalg_cholesky_ex(matrix);
  return failure.item<int>() == 0 ? factor : at::Tensor();
}

at::Tensor whitened(const at::Tensor& rows, const at::Tensor& factor) {
  return at::linalg_solve_triangular(factor, rows.to(at::kDouble).t(), /*upper=*/false).t();
}

ClassScore isotropic_density(const at::Tensor& members, double bandwidth) {
  // Scores run into the millions, and buckets are ten wide, so float32 would not do.
  const ClassScore density = kernel_density(members.to(at::kDouble) / bandwidth,
                                            2 * static_cast<double>(members.size(1)) * std::log(bandwidth));
  return [=](const at::Tensor& z) { return density(z.to(at::kDouble) / bandwidth); };
}

ClassScore scott_density(const at::Tensor& members) {
  const auto count = static_cast<double>(members.size(0));
  if (members.size(0) <= members.size(1)) return nullptr;
  const at::Tensor centred = members.to(at::kDouble) - members.to(at::kDouble).mean(0);
  const at::Tensor factor = cholesky_of(centred.t().mm(centred) / (count - 1) *
                                        std::pow(count, -2.0 / static_cast<double>(members.size(1) + 4)));
  if (!factor.defined()) return nullptr;
  const ClassScore density =
      kernel_density(whitened(members, factor), 2 * factor.diagonal().log().sum().item<double>());
  return [=](const at::Tensor& z) { return density(whitened(z, factor)); };
}

ClassScore mahalanobis(const at::Tensor& members, std::optional<double> given_ridge) {
  const std::int64_t count = members.size(0);
  const std::int64_t length = members.size(1);
  const at::Tensor mean = members.to(at::kDouble).mean(0);
  const at::Tensor spread = (members.to(at::kDouble) - mean) / std::sqrt(count);
  const double ridge =
      given_ridge.value_or(1e-6 * spread.square().sum().item<double>() / static_cast<double>(length));
  if (count > length) {
    const at::Tensor covariance = spread.t().mm(spread);
    at::Tensor factor = given_ridge ? at::Tensor() : cholesky_of(covariance);
    if (!factor.defined()) factor = cholesky_of(covariance + ridge * at::eye(length, at::kDouble));
    if (!factor.defined()) return nullptr;
    return [=](const at::Tensor& z) { return whitened(z - mean, factor).square().sum(1).sqrt(); };
  }
  // With fewer rows than neurons, Woodbury's identity needs a matrix of rows by rows in place of the
  // covariance.
  const at::Tensor factor =
      ridge > 0 ? cholesky_of(spread.mm(spread.t()) + ridge * at::eye(count, at::kDouble)) : at::Tensor();
  if (!factor.defined()) return nullptr;
  return [=, basis = at::linalg_solve_triangular(factor, spread, /*upper=*/false)](const at::Tensor& z) {
    const at::Tensor offset = z - mean;
    return ((offset.square().sum(1) - offset.mm(basis.t()).square().sum(1)).clamp_min(0) / ridge).sqrt();
  };
}

class NearestNeighbours {
 public:
  NearestNeighbours(Traces traces, bool from_neighbour)
      : traces_(std::move(traces)),
        lengths_(traces_.all.norm(2, 1).square()),
        from_neighbour_(from_neighbour),
        gaps_(lengths_.numel(), NAN) {}

  std::vector<double> operator()(const Rows& rows) {
    require_classes(rows);
    const at::Tensor z = traces_.of(rows.neurons);
    const at::Tensor ranks = from_neighbour_ ? at::Tensor() : rank(z);
    std::vector<double> scores(rows.size(), NAN);
    std::vector<std::int64_t> neighbours(rows.size(), -1);
    for (std::int64_t row = 0; row < rows.size(); ++row) {
      if (!traces_.classes.contains(rows.classes[row]) || traces_.classes.size() < 2) continue;
      const Traces::Span own = traces_.classes.at(rows.classes[row]);
      const at::Tensor near =
          at::addmv(lengths_.narrow(0, own.first, own.count), traces_.members(own), z[row], 1, -2);
      neighbours[row] = own.first + near.argmin().item<std::int64_t>();
      scores[row] = z[row].dist(traces_.all[neighbours[row]]).item<double>();
      if (!from_neighbour_) scores[row] /= gap(z[row], ranks[row], own);
    }
    if (!from_neighbour_) return scores;
    learn_gaps(neighbours, rows.classes);
    for (std::int64_t row = 0; row < rows.size(); ++row)
      scores[row] /= neighbours[row] < 0 ? 1 : gaps_[neighbours[row]];
    return scores;
  }

 private:
  /// For each of `z`, numbers that are in the order of its distances to the traces.
  at::Tensor rank(const at::Tensor& z) const { return at::addmm(lengths_, z, traces_.all.t(), 1, -2); }

  /// From `z` to the nearest trace of another class.
  double gap(const at::Tensor& z, const at::Tensor& ranks, const Traces::Span& own) const {
    ranks.narrow(0, own.first, own.count).fill_(HUGE_VAL);
    return z.dist(traces_.all[ranks.argmin().item<std::int64_t>()]).item<double>();
  }

  void learn_gaps(const std::vector<std::int64_t>& neighbours, const std::vector<std::int64_t>& classes) {
    std::vector<std::int64_t> unknown;
    std::vector<Traces::Span> spans;
    for (std::size_t row = 0; row < neighbours.size(); ++row) {
      if (neighbours[row] < 0 || !std::isnan(gaps_[neighbours[row]]) || contains(unknown, neighbours[row]))
        continue;
      unknown.push_back(neighbours[row]);
      spans.push_back(traces_.classes.at(classes[row]));
    }
    const at::Tensor z = traces_.all.index_select(0, integer_list(unknown));
    const at::Tensor ranks = rank(z);
    for (std::int64_t i = 0; i < std::ssize(unknown); ++i) gaps_[unknown[i]] = gap(z[i], ranks[i], spans[i]);
  }

  Traces traces_;
  at::Tensor lengths_;
  bool from_neighbour_;
  /// The `gap` of each trace, once it has been a neighbour.
  std::vector<double> gaps_;
};

std::unique_ptr<Criterion> make_buckets(const CriterionSetup& setup, const Setting& bucket_width,
                                        Surprise (*make)(const CriterionSetup&)) {
  const double width = setup.tunables.number(bucket_width);
  return make_key_set([width, surprise = make(setup)](const Rows& rows) {
    return map_to_vector(surprise(rows), [&](double score) {
      const double bucket = std::floor(score / width);
      return std::abs(bucket) < 0x1p62 ? std::optional(static_cast<std::int64_t>(bucket)) : std::nullopt;
    });
  });
}

}  // namespace

Surprise likelihood_surprise(const CriterionSetup& setup) {
  if (setup.tunables.choice(density_kernel, {"scott"}) == "scott")
    return by_class(setup, Traces(setup, "lsc", 16), scott_density);
  const double bandwidth = setup.tunables.number(kernel_bandwidth);
  return by_class(setup, Traces(setup, "lsc", 8),
                  [&](const at::Tensor& members) { return isotropic_density(members, bandwidth); });
}

Surprise distance_surprise(const CriterionSetup& setup) {
  const bool from_neighbour = setup.tunables.choice(distance_anchor, {"neighbor", "input"}) != "input";
  return NearestNeighbours(Traces(setup, "dsc", 4), from_neighbour);
}

Surprise mahalanobis_surprise(const CriterionSetup& setup) {
  const auto ridge = setup.tunables.has(variance_ridge) ? std::optional(setup.tunables.number(variance_ridge))
                                                        : std::nullopt;
  return by_class(setup, Traces(setup, "mdsc", 8),
                  [&](const at::Tensor& members) { return mahalanobis(members, ridge); });
}

const CriterionKind lsc_criterion{
    [](const CriterionSetup& setup) { return make_buckets(setup, score_bucket, likelihood_surprise); }};
const CriterionKind dsc_criterion{
    [](const CriterionSetup& setup) { return make_buckets(setup, distance_bucket, distance_surprise); }};
const CriterionKind mdsc_criterion{
    [](const CriterionSetup& setup) { return make_buckets(setup, score_bucket, mahalanobis_surprise); }};

}  // namespace jostle::model
