// Prints the milliseconds that each of the camera's changes takes for an image, over all strengths.
// Usage: jostle-changes-cost IMAGES.npy
#include "base/clock.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "graph/array_file.hpp"
#include "model/mutate/camera.hpp"

int main(int /*argc*/, char** argv) try {
  using namespace jostle;
  const auto images = map_to_vector(ArrayFile(open_stream(argv[1])).all().unbind(), model::image_of);
  Json costs;
  Random random(0);
  for (const model::CameraChange& change : model::camera_changes()) {
    const Stopwatch clock;
    for (const model::Image& image : images) {
      for (int strength = 1; strength <= model::camera_strengths; ++strength)
        change.apply(image, strength, random);
    }
    costs[change.name] =
        1000 * clock.seconds() / static_cast<double>(images.size() * model::camera_strengths);
  }
  fmt::print("{}\n", to_text(costs));
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
