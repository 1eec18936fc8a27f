#include "model/findings/naturalness.hpp"

#include "campaign/finding_folders.hpp"
#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/findings/investigation.hpp"
#include "model/setup/calibration.hpp"
#include "model/setup/side_files.hpp"

namespace jostle::model {
namespace {

/// For the seeds, and for the mutants.
using Sides = std::array<Pass, 2>;

Sides stored_features(const std::vector<fs::path>& folders) {
  const auto pair_in = [](const fs::path& folder) {
    return ArrayFile(open_stream(folder / "features.npy")).all();
  };
  const at::Tensor all = at::stack(map_to_vector(folders, pair_in), 1);
  const std::int64_t classes = read_record(folders.front()).fields.at("classes");
  return {Pass{all[0].slice(1, 0, classes), all[0].slice(1, classes)},
          Pass{all[1].slice(1, 0, classes), all[1].slice(1, classes)}};
}

Sides extracted_features(Context& context, const std::vector<fs::path>& folders, std::string& name) {
  // The options that describe preprocessing are about the model under test.
  const fs::path path = context.options[option::extractor];
  context.options = {};
  LoadedModel model =
      load_model(context, ModelFile(path), [&] { return read_image(folders.front() / "seed.png"); });
  Labels labels;
  for (const fs::path& folder : folders)
    labels.add(model.origin.empty() ? to_text(read_record(folder).fields.at("label")) : "");
  const std::unique_ptr<Task> task =
      make_classification({.labels = labels, .columns = model.network->classes(), .offset = 0});
  Sides sides;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    const at::Tensor images = at::stack(map_to_vector(folders, [&](const fs::path& folder) {
      return view_of(read_image(folder / (side == 0 ? "seed.png" : "mutant.png"))).clone();
    }));
    calibrate(model, {images.slice(0, 0, 48), all_axes(std::min<std::int64_t>(48, std::ssize(folders)))},
              *task);
    sides.at(side) = run_in_batches(*model.network, images, Detail::logits);
    sides.at(side).features = features_of(*model.network, sides.at(side));
  }
  name = features_name(*model.network);
  return sides;
}

}  // namespace

void check_extractor(const fs::path& extractor, const fs::path& model) {
  const std::int64_t classes = ModelFile(extractor).anatomy.declared_classes;
  if (!stated_preprocessing(Json::object(), extractor).second.empty()) return;
  if (classes == 0 || classes != open_model_file(model, {}).anatomy.declared_classes)
    throw InputError(
        "--extractor {}: nothing says how its pixels are scaled, and the labels are not those of its "
        "classes; put a preprocessing.json beside it",
        extractor.string());
}

double inception_score(const at::Tensor& logits) {
  const at::Tensor p = logits.to(at::kDouble).softmax(1);
  return std::exp((p.xlogy(p) - p.xlogy(p.mean(0))).sum(1).mean().item<double>());
}

double frechet_distance(const at::Tensor& first, const at::Tensor& second) {
  // With Σ = AᵀA and BᵀB, the trace of (Σ₁Σ₂)^½ is the sum of the singular values of ABᵀ. QR keeps that
  // matrix small.
  const auto root = [](const at::Tensor& rows) {
    return std::get<1>(at::linalg_qr(
        (rows.to(at::kDouble) - rows.mean(0, false, at::kDouble)) / std::sqrt(rows.size(0) - 1), "r"));
  };
  const at::Tensor a = root(first);
  const at::Tensor b = root(second);
  const at::Tensor shift = first.mean(0, false, at::kDouble) - second.mean(0, false, at::kDouble);
  return std::max(
      (shift.square().sum() + a.square().sum() + b.square().sum() - 2 * at::linalg_svdvals(a.mm(b.t())).sum())
          .item<double>(),
      0.0);
}

Json measure_naturalness(Context& context, const fs::path& run, std::string extractor) {
  std::vector<fs::path> folders = finding_folders(run);
  std::erase_if(folders, [](const fs::path& folder) {
    std::error_code error;
    return !fs::exists(folder / "features.npy", error) || read_record(folder).kind == "non-finite";
  });
  if (folders.size() < 2) return {};
  const auto [seeds, mutants] = context.options.has(option::extractor)
                                    ? extracted_features(context, folders, extractor)
                                    : stored_features(folders);
  return {{"extractor", extractor},
          {"findings", folders.size()},
          {"inception_score", inception_score(mutants.logits)},
          {"inception_score_of_seeds", inception_score(seeds.logits)},
          {"frechet_distance", frechet_distance(seeds.features, mutants.features)}};
}

}  // namespace jostle::model
