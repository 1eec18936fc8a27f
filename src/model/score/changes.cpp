#include "model/score/changes.hpp"

#include <fmt/ranges.h>

#include "model/mutate/text_edits.hpp"

namespace jostle::model {
namespace {

constexpr int text_strengths = 3;

/// Few models read further.
constexpr std::size_t most_edited_bytes = 1 << 14;

/// By the input's contents and the kind's name, so that neither the other inputs nor the other kinds matter.
Random random_for(std::uint64_t seed, const Piece& piece, const Draw& draw, const Names& kinds) {
  return Random(Random(seed, piece.hashes[draw.row]).bits(), stable_hash(kinds[draw.kind]) + draw.strength);
}

class ImageChanges final : public Changes {
 public:
  ImageChanges(Context& context, bool has_colour, bool may_move)
      : pool_(context.machine.pool), seed_(context.options[option::seed]) {
    const Names wanted = context.tunables.words(mutations_setting);
    for (const CameraChange& change : camera_changes()) {
      const bool is_wanted = wanted.empty()
                                 ? may_move || !change.moves_things()
                                 : std::ranges::any_of(wanted, std::bind_front(is_called, change.name));
      if (!is_wanted || (change.needs_colour && !has_colour)) continue;
      changes_.push_back(&change);
      kinds.push_back(change.name);
    }
    for (const std::string& word : wanted) {
      if (std::ranges::none_of(kinds, [&](const std::string& kind) { return is_called(kind, word); }))
        throw InputError("--set mutations: '{}' is not one of those that suit these images, among {}", word,
                         fmt::join(map_to_vector(camera_changes(), &CameraChange::name), ", "));
    }
    strengths = camera_strengths;
  }

  at::Tensor apply(const Piece& piece, std::vector<Draw>& draws) const override {
    Shape shape = piece.batch.sizes().vec();
    shape.front() = std::ssize(draws);
    const at::Tensor batch = at::empty(shape, at::kByte);
    const std::int64_t size = piece.batch.stride(0);
    pool_.for_each(std::ssize(draws), [&](std::int64_t i) {
      const Draw& draw = draws[i];
      Image image(static_cast<int>(shape[1]), static_cast<int>(shape[2]), static_cast<int>(shape[3]));
      std::copy_n(piece.batch.const_data_ptr<std::uint8_t>() + draw.row * size, size, image.values.begin());
      if (draw.kind >= 0) {
        Random random = random_for(seed_, piece, draw, kinds);
        image = changes_[draw.kind]->apply(image, draw.strength, random);
      }
      std::ranges::copy(image.values, batch.data_ptr<std::uint8_t>() + i * size);
    });
    return batch;
  }

 private:
  ThreadPool& pool_;
  std::uint64_t seed_;
  std::vector<const CameraChange*> changes_;
};

class TextChanges final : public Changes {
 public:
  explicit TextChanges(Context& context)
      : pool_(context.machine.pool),
        seed_(context.options[option::seed]),
        edits_(chosen_edit_kinds(context.tunables)),
        synonyms_(context.options.has(option::synonyms) ? read_synonyms(context.options[option::synonyms])
                                                        : common_synonyms()) {
    kinds = map_to_vector(edits_, &EditKind::name);
    strengths = text_strengths;
  }

  at::Tensor apply(const Piece& piece, std::vector<Draw>& draws) const override {
    const Names originals = texts_of(piece.batch);
    std::vector<std::optional<std::string>> changed(draws.size());
    pool_.for_each(std::ssize(draws), [&](std::int64_t i) {
      const Draw& draw = draws[i];
      changed[i] = draw.kind < 0 ? originals[draw.row]
                                 : edited(originals[draw.row], draw, random_for(seed_, piece, draw, kinds));
    });
    Names texts;
    for (std::size_t i = 0; i < changed.size(); ++i) {
      if (std::optional<std::string>& text = changed[i]) {
        draws[texts.size()] = draws[i];
        texts.push_back(std::move(*text));
      }
    }
    draws.resize(texts.size());
    return texts.empty() ? at::Tensor() : text_batch(texts);
  }

 private:
  /// Each strength is a tenth of the words, or as many of those as have room.
  std::optional<std::string> edited(const std::string& text, const Draw& draw, Random random) const {
    const Sentence sentence(text, 0, most_edited_bytes);
    const std::unordered_set<std::string> no_vocabulary;
    std::vector<Edit> edits;
    for (const std::size_t position : random.permutation(std::ssize(sentence.words()))) {
      if (std::ssize(edits) == draw.strength * sentence.budget()) break;
      const std::optional<Edit> edit =
          draw_edit(edits_[draw.kind], {sentence, position, synonyms_, no_vocabulary, random});
      if (edit && std::ranges::none_of(edits, std::bind_front(&Edit::overlaps, *edit)))
        edits.push_back(*edit);
    }
    return edits.empty() ? std::nullopt : std::optional(with_edits(text, edits));
  }

  ThreadPool& pool_;
  std::uint64_t seed_;
  std::vector<EditKind> edits_;
  Substitutes synonyms_;
};

}  // namespace

std::unique_ptr<Changes> make_changes(Context& context, const Inputs& inputs) {
  const Network& network = *inputs.model.network;
  if (network.tokenizer) return std::make_unique<TextChanges>(context);
  return std::make_unique<ImageChanges>(context, network.preprocessing.channels > 1,
                                        inputs.task->head != Head::values);
}

}  // namespace jostle::model
