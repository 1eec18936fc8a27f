#include <fmt/ranges.h>

#include "base/markdown.hpp"
#include "model/media/medium.hpp"
#include "model/mutate/text_edits.hpp"

namespace jostle::model {
namespace {

constexpr int most_edit_draws = 120;
constexpr int draws_of_a_kind = 6;
/// How often a parent gets another child after one that was not new.
constexpr int most_retries = 8;
constexpr std::size_t most_remembered = 1 << 21;
/// Of the mean weight. The gradient is local, so no word is ruled out by it.
constexpr double least_weight = 0.05;

/// The words that move the margin most get most of the weight. `token_ends` says where each token of the
/// `saliency`, which may be undefined, ends.
std::vector<double> weights_for(const std::vector<Word>& words, const at::Tensor& saliency,
                                std::span<const std::size_t> token_ends) {
  std::vector<double> weights(words.size());
  double total = 0;
  for (std::int64_t token = 0;
       saliency.defined() && token < std::min(saliency.numel(), std::ssize(token_ends)); ++token) {
    const auto word = std::ranges::lower_bound(words, token_ends[token], {}, &Word::end);
    if (word == words.end() || word->begin >= token_ends[token] || word->negates) continue;
    const double weight = std::pow(saliency.const_data_ptr<float>()[token], 3);
    weights[word - words.begin()] += weight;
    total += weight;
  }
  for (double& weight : weights)
    weight += total > 0 ? least_weight * total / static_cast<double>(words.size()) : 1;
  return weights;
}

/// What the edits of a run draw on.
struct Wordbook {
  explicit Wordbook(const Context& context)
      : kinds(chosen_edit_kinds(context.tunables)),
        synonyms(context.options.has(option::synonyms) ? read_synonyms(context.options[option::synonyms])
                                                       : common_synonyms()),
        is_usual(!context.tunables.has(mutations_setting)) {}

  std::vector<EditKind> kinds;
  Substitutes synonyms;
  /// Whether the user named no kinds.
  bool is_usual;
};

/// Edits the part of a text that the first model reads. No mutant has the tokens of its seed, or of an
/// earlier mutant, so an edit that the tokenizers undo costs no query.
class TextMutator final : public Mutator {
 public:
  /// One that `aims` chooses words by the gradient of the first model's margin.
  TextMutator(const Wordbook& book, const std::vector<Seed>& seeds, std::vector<const Network*> models,
              const Task& task, bool aims)
      : seeds_(seeds),
        models_(std::move(models)),
        task_(task),
        aims_(aims),
        book_(book),
        families_(map_to_vector(book.kinds, &EditKind::family)),
        outcomes_(book.kinds.size()) {}

  std::vector<std::optional<Mutant>> children(std::span<const Mutant> parents, std::uint64_t seed) override {
    if (seen_.size() > most_remembered) seen_.clear();
    study(parents);
    const auto originals = map_to_vector(parents, [](const Mutant& parent) { return Mutant{parent.seed}; });
    admit(map_to_vector(originals, [](const Mutant& original) { return &original; }));

    Random random(seed);
    std::vector<std::optional<Mutant>> drawn(parents.size());
    std::vector<std::int64_t> open = all_axes(std::ssize(parents));
    for (int retry = 0; retry < most_retries && !open.empty(); ++retry) {
      std::vector<std::int64_t> owners;
      std::vector<const Mutant*> candidates;
      for (const std::int64_t i : std::exchange(open, {})) {
        std::optional<Mutant>& child = drawn[i] = draw(parents[i], random);
        if (!child) continue;
        owners.push_back(i);
        candidates.push_back(&*child);
      }
      const std::vector<bool> admitted = admit(candidates);
      for (std::size_t i = 0; i < owners.size(); ++i) {
        if (admitted[i]) continue;
        drawn[owners[i]].reset();
        open.push_back(owners[i]);
      }
    }
    return drawn;
  }

  void learn(const Mutant& child, bool broke) override {
    auto& [tries, faults] =
        outcomes_[std::ranges::find(book_.kinds, child.edits.back().kind, &EditKind::name) -
                  book_.kinds.begin()];
    ++tries;
    faults += broke ? 1 : 0;
  }

  Outcomes& outcomes() override { return outcomes_; }
  /// Edits add up, and a mutant whose budget is spent trades one for another.
  double from_seed_chance() const override { return 0.1; }
  /// A seed's gradient costs several queries, so it should serve more than one.
  std::int64_t round_length() const override { return 4; }
  bool is_realistic() const override { return book_.is_usual; }

 private:
  struct Study {
    Sentence sentence;
    /// How likely each word is to be edited.
    std::vector<double> weights;
  };

  void study(std::span<const Mutant> parents) {
    std::vector<std::int64_t> fresh;

    Names texts;
    for (const Mutant& parent : parents) {
      if (studies_.contains(parent.seed) || contains(fresh, parent.seed)) continue;
      fresh.push_back(parent.seed);

      texts.push_back(seeds_[parent.seed].text);
    }
    if (fresh.empty()) return;
    const std::vector<Tokenizer::Encoding> encodings = models_.front()->tokenizer->encode(texts, aims_);
    const Slope slope = [&](std::int64_t place, Scores logits, std::span<float> weights) {
      task_.margin(logits, seeds_[fresh[place]].label).set_slope(weights, 1);
    };
    const std::vector<at::Tensor> saliency =
        aims_ ? models_.front()->saliency(text_batch(texts), slope) : std::vector<at::Tensor>(fresh.size());
    for (std::size_t i = 0; i < fresh.size(); ++i) {
      const Sentence sentence(seeds_[fresh[i]].text, encodings[i].begin, encodings[i].end);
      studies_.emplace(fresh[i],
                       Study{sentence, weights_for(sentence.words(), saliency[i], encodings[i].ends)});
    }
  }

  bool add_edit(Mutant& mutant, Random& random) const {
    const auto& [sentence, weights] = studies_.at(mutant.seed);
    std::size_t kind = 0;
    for (int draw = 0; draw < most_edit_draws && !weights.empty(); ++draw) {
      // A kind that few words have room for gets several tries, or it would hardly ever be made.
      if (draw % draws_of_a_kind == 0)
        kind = book_.is_usual ? draw_evenly(outcomes_, families_, random) : draw_by(outcomes_, random);
      const Site site{sentence, random.weighted(weights), book_.synonyms, models_.front()->tokenizer->words(),
                      random};
      const std::optional<Edit> edit = draw_edit(book_.kinds[kind], site);
      if (!edit || sentence.cost_of({&*edit, 1}) > sentence.budget() || contains(mutant.edits, *edit))
        continue;
      const auto overlaps = [&](const Edit& other) { return edit->overlaps(other); };
      // While there is room, another word usually does more than the same one in another way.
      if (std::ranges::any_of(mutant.edits, overlaps) && sentence.cost_of(mutant.edits) < sentence.budget() &&
          random.chance(0.75))
        continue;
      std::erase_if(mutant.edits, overlaps);
      mutant.edits.push_back(*edit);
      while (sentence.cost_of(mutant.edits) > sentence.budget())
        mutant.edits.erase(mutant.edits.begin() + random.between(0, std::ssize(mutant.edits) - 2));
      return true;
    }
    return false;
  }

  std::optional<Mutant> draw(const Mutant& parent, Random& random) const {
    Mutant child = parent;
    if (!add_edit(child, random)) return std::nullopt;
    // A long text is slow to run, and one word seldom moves it.
    for (std::int64_t more = random.between(0, studies_.at(parent.seed).sentence.budget() / 5); more > 0;
         --more)
      add_edit(child, random);
    return child;
  }

  /// Whether each has new tokens, and has all of its edits in what the first model reads.
  std::vector<bool> admit(const std::vector<const Mutant*>& mutants) {
    Names texts;
    for (const Mutant* mutant : mutants)
      texts.push_back(with_edits(seeds_[mutant->seed].text, mutant->edits));
    std::vector<bool> is_read(mutants.size(), true);
    Names tokens(mutants.size());
    for (const Network* model : models_) {
      const std::vector<Tokenizer::Encoding> encodings = model->tokenizer->encode(texts);
      for (std::size_t i = 0; i < mutants.size(); ++i) {
        tokens[i] += fmt::format("{};", fmt::join(encodings[i].ids, ","));
        if (model != models_.front() || mutants[i]->edits.empty()) continue;
        // More tokens before it may push an edit out of the model's view.
        const std::vector<Edit> edits = in_order(mutants[i]->edits);
        const std::size_t tail = seeds_[mutants[i]->seed].text.size() - edits.back().end;
        is_read[i] = edits.front().begin >= encodings[i].begin && texts[i].size() - tail <= encodings[i].end;
      }
    }
    for (std::size_t i = 0; i < mutants.size(); ++i)
      is_read[i] = is_read[i] && seen_.insert(Random(stable_hash(tokens[i]), mutants[i]->seed).bits()).second;
    return is_read;
  }

  const std::vector<Seed>& seeds_;
  std::vector<const Network*> models_;
  const Task& task_;
  bool aims_;
  const Wordbook& book_;
  Names families_;
  Outcomes outcomes_;
  std::map<std::int64_t, Study> studies_;
  std::unordered_set<std::uint64_t> seen_;
};

class TextMedium final : public Medium {
 public:
  TextMedium(const Context& context, const std::vector<Seed>& seeds, std::vector<const Network*> models,
             const Task& task)
      : book_(context), seeds_(seeds), models_(std::move(models)), task_(task) {}

  std::string noun() const override { return "text"; }

  at::Tensor batch_of(std::span<const Mutant> mutants) const override {
    Names texts;
    for (const Mutant& mutant : mutants) texts.push_back(with_edits(seeds_[mutant.seed].text, mutant.edits));
    return text_batch(texts);
  }

  std::string cause_of(const Mutant& mutant) const override {
    return family_of_edit(mutant.edits.back().kind);
  }

  /// The last edit in other ways, and with another of its kind where the budget has room.
  std::vector<Mutant> stronger(const Mutant& mutant) const override {
    constexpr std::size_t most_mutants = 4;
    const std::string& text = seeds_[mutant.seed].text;
    const Tokenizer& tokenizer = *models_.front()->tokenizer;
    const Tokenizer::Encoding read = tokenizer.encode({&text, 1}).front();
    const Sentence sentence(text, read.begin, read.end);
    const std::vector<Word>& words = sentence.words();
    const Edit& last = mutant.edits.back();
    const EditKind& kind = *std::ranges::find(book_.kinds, last.kind, &EditKind::name);
    const auto own = std::ranges::upper_bound(words, last.begin, {}, &Word::end) - words.begin();
    Random random(stable_hash(text));
    std::vector<Mutant> mutants;
    for (int draw = 0; draw < most_edit_draws && mutants.size() < most_mutants && own < std::ssize(words);
         ++draw) {
      const auto position =
          static_cast<std::size_t>(draw % 2 == 0 ? own : random.between(0, std::ssize(words) - 1));
      const std::optional<Edit> edit =
          draw_edit(kind, {sentence, position, book_.synonyms, tokenizer.words(), random});
      if (!edit || contains(mutant.edits, *edit)) continue;
      Mutant other = mutant;
      std::erase_if(other.edits, [&](const Edit& each) { return edit->overlaps(each); });
      other.edits.push_back(*edit);
      if (sentence.cost_of(other.edits) <= sentence.budget() &&
          std::ranges::find(mutants, other.edits, &Mutant::edits) == mutants.end())
        mutants.push_back(std::move(other));
    }
    return mutants;
  }

  std::map<std::string, double> measure(const Mutant& mutant) const override {
    return {{"valid_faults", 1}, {"edits", size_of(mutant)}};
  }

  Depiction depict(const Mutant& mutant) const override {
    const std::string& seed = seeds_[mutant.seed].text;
    const std::string text = with_edits(seed, mutant.edits);
    Json edits = Json::array();
    Json diff = Json::array();
    Names changes;
    std::string marked;
    std::size_t done = 0;
    const auto add = [&](const char* state, const std::string& part, std::string_view open,
                         std::string_view close) {
      if (part.empty()) return;
      diff.push_back({{"state", state}, {"text", part}});
      marked += fmt::format("{}{}{}", open, part, close);
    };
    for (const Edit& edit : in_order(mutant.edits)) {
      const std::string old = seed.substr(edit.begin, edit.end - edit.begin);
      edits.push_back({{"kind", edit.kind},
                       {"begin", edit.begin},
                       {"end", edit.end},
                       {"before", old},
                       {"after", edit.text}});
      changes.push_back(fmt::format("{} “{}” for “{}”", edit.kind, edit.text, old));
      add("same", seed.substr(done, edit.begin - done), "", "");
      add("removed", old, "[-", "-]");
      add("added", edit.text, "{+", "+}");
      done = edit.end;
    }
    add("same", seed.substr(done), "", "");
    const Sentence whole(seed, 0, seed.size());
    return {
        fmt::to_string(fmt::join(changes, ", ")),
        fenced(marked),
        fmt::format("It takes {} to a text of {}. `seed.txt` and `mutant.txt` hold both.",
                    counted(std::ssize(edits), "edit"), counted(std::ssize(whole.words()), "word")),
        {{"edits", edits}, {"diff", diff}, {"words_changed", whole.cost_of(mutant.edits)}, {"valid", true}},
        {{"seed.txt", seed}, {"mutant.txt", text}}};
  }

  std::unique_ptr<Mutator> mutator(bool aims) const override {
    return std::make_unique<TextMutator>(book_, seeds_, models_, task_, aims);
  }

 private:
  Wordbook book_;
  const std::vector<Seed>& seeds_;
  std::vector<const Network*> models_;
  const Task& task_;
};

}  // namespace

std::unique_ptr<Medium> make_texts(Context& context, const std::vector<Seed>& seeds,
                                   std::vector<const Network*> models, const Task& task) {
  return std::make_unique<TextMedium>(context, seeds, std::move(models), task);
}

}  // namespace jostle::model
