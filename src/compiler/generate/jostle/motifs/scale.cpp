// Work that kernels share out among threads. Such a motif needs a huge case.
#include "compiler/generate/jostle/motifs.hpp"

namespace jostle {
namespace {

/// Many rows of features, as in a batch of tokens or the edges of a graph.
Shape many_rows(Sketch& s) {
  const auto near = [&](std::int64_t size) { return size + s.random.one_of({-1, 0, 0, 3}); };
  const std::int64_t width = s.random.one_of({64, 256, 384, 512, 768, 1024});
  return {near(s.random.one_of({3, 4, 6}) * 65536 / width), near(width)};
}

/// Rows that are combined into a few, as in pooling by segment or the gradient of an embedding.
void accumulation(Sketch& s) {
  const Shape shape = many_rows(s);
  const std::int64_t segments = s.random.one_of({1, 2, 4, 16});
  const at::Tensor owners =
      generate_elements<std::int64_t>({shape[0], 1}, [&] { return s.random.between(0, segments - 1); });
  const bool by_elements = s.random.chance(0.4);
  const Tensor indices = make_tensor(Type::int64, by_elements ? owners.expand(shape) : owners);
  s.add(by_elements ? "ScatterElements" : "ScatterND",
        {s.input({segments, shape[1]}), s.input(indices), s.input(shape, Domain::positive)},
        {{"reduction", s.random.one_of({"add", "add", "add", "max", "min"})}});
}

void kernel_on_many_rows(Sketch& s) {
  Shape shape = many_rows(s);
  if (s.random.chance(0.5)) shape = {s.random.one_of({1, 2}), shape[0] / 2, shape[1]};
  if (shape.size() == 3 && s.random.chance(0.5)) shape = {shape[0], shape[1], 16, shape[2] / 16};
  s.draw(s.input(shape));
}

}  // namespace

std::vector<Motif> scale_motifs() {
  return {
      {.name = "accumulation", .write = accumulation, .weight = 20, .is_huge = true},
      {.name = "kernel on many rows",
       .write = kernel_on_many_rows,
       .weight = 30,
       .any_type = true,
       .is_huge = true},
  };
}

}  // namespace jostle
