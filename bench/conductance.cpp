// Prints the layer conductance of one image, and how long a sweep takes. It saves the model's input as
// FOLDER/input.npy, so that Captum can be given the same. Usage: jostle-conductance MODEL IMAGE LABEL FOLDER
#include "model/semantics/conductance.hpp"

#include "base/clock.hpp"
#include "graph/array_file.hpp"
#include "model/data/image_file.hpp"
#include "model/setup/loading.hpp"

namespace jostle::model {
namespace {

Json measure(const fs::path& path, const fs::path& file, std::int64_t label, const fs::path& folder) {
  Context context({}, [](const std::string&) {});
  const LoadedModel loaded = load_model(context, ModelFile(path), [&] { return read_image(file); });
  const Network& model = *loaded.network;
  const Image image = model.preprocessing.fit(read_image(file));
  write_file(folder / "input.npy", encode_npy(model.typed_inputs_of(view_of(image).unsqueeze(0)).front()));
  const Stages stages(model, {});
  // The first sweep makes the kernels.
  const at::Tensor values = stages.conductance(image, label, context.machine.pool).unsqueeze(0);
  const Stopwatch clock;
  stages.conductance(image, label, context.machine.pool);
  return {{"seconds", clock.seconds()}, {"sizes", stages.sizes()}, {"conductance", row_of(values, 0)}};
}

}  // namespace
}  // namespace jostle::model

int main(int argc, char** argv) try {
  if (argc != 5) throw jostle::InputError("usage: jostle-conductance MODEL IMAGE LABEL FOLDER");
  fmt::print("{}\n", jostle::to_text(jostle::model::measure(argv[1], argv[2], std::stoll(argv[3]), argv[4])));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
