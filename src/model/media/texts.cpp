#include <fmt/ranges.h>

#include "base/markdown.hpp"
#include "model/media/text_mutator.hpp"

namespace jostle::model {
namespace {

class TextMedium final : public Medium {
 public:
  TextMedium(Context& context, const std::vector<Seed>& seeds, std::vector<const Classifier*> models)
      : context_(context), seeds_(seeds), models_(std::move(models)) {}

  std::string noun() const override { return "text"; }

  at::Tensor batch_of(std::span<const Mutant> mutants) const override {
    Names texts;
    for (const Mutant& mutant : mutants) texts.push_back(with_edits(seeds_[mutant.seed].text, mutant.edits));
    return text_batch(texts);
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
    return std::make_unique<TextMutator>(context_, seeds_, models_, aims);
  }

 private:
  Context& context_;
  const std::vector<Seed>& seeds_;
  std::vector<const Classifier*> models_;
};

}  // namespace

std::unique_ptr<Medium> make_texts(Context& context, const std::vector<Seed>& seeds,
                                   std::vector<const Classifier*> models) {
  return std::make_unique<TextMedium>(context, seeds, std::move(models));
}

}  // namespace jostle::model
