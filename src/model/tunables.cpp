#include "model/tunables.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "base/errors.hpp"

namespace jostle::model {
namespace {

struct Key {
  std::string_view name;
  /// Two values are for small images and for those of more than 64 pixels a side.
  std::string_view fallback;
  std::string_view help;
};

constexpr auto keys = std::to_array<Key>({
    {"seeds", "1000", "most inputs to take from the data, spread over the classes"},
    {"profile_size", "10000", "most inputs to profile; fewer if they would pass 128 MB"},
    {"label_offset", "", "the column of class 0; 1 if the model has a background class"},
    {"engine", "auto", "auto, interpreter or onnxruntime"},
    {"batch", "", "mutants that are run at once; by default it follows the model's size"},
    {"shrink", "true", "shrink each finding"},
    {"broken_weight", "0.02", "how often a broken seed is still chosen, beside one that is not"},
    {"objective", "all", "what counts as broken: all, or non-finite alone"},
    {"layers", "", "the layers that the criterion observes, counted from 0; by default all"},
    {"criterion_mb", "448", "memory that the criterion's state may take"},
    {"threshold", "0.75", "nc: a neuron is covered above this; dlfuzz: 0.5 or 0.25; deepxplore: 0"},
    {"scaled", "true", "nc: scale each layer to the range from 0 to 1 first"},
    {"k", "", "kmnc: sections (100); tknc: top neurons (10); tknp: the same (50); cac: sections (8)"},
    {"ordered", "true", "tknp: the order of the top neurons is part of a pattern"},
    {"squared_distance_threshold", "10|1000", "cc: a row this far from every centre is one; tensorfuzz: 1"},
    {"bucket_width", "10", "lsc, mdsc: of a score; dsc: 0.1"},
    {"min_variance", "1e-5", "lsc, dsc, mdsc: neurons that vary less in the profile are dropped"},
    {"kernel", "isotropic", "lsc: isotropic or scott"},
    {"bandwidth", "0.2", "lsc: of the isotropic kernel"},
    {"anchor", "neighbour", "dsc: measure to other classes from the neighbour, or from the input"},
    {"ridge", "", "mdsc: added to the variances; by default only where they are singular"},
    {"gated", "true", "nlc: a layer takes a batch only if its score rises"},
    {"warm_start_with_whole_profile", "", "commit the profile first; by default only when fuzzing"},
    {"significance", "0.05", "cac: of the test for independence"},
    {"min_expected", "5", "cac: every cell of a table must expect this many inputs"},
    {"mode", "textbook", "cac: textbook, or published for the authors' expected counts"},
    {"accept_chance", "0.1", "random: a mutant joins the corpus"},
    {"mutations", "nsgen", "mutate: nsgen or deephunter, and optionally the kinds to keep of it"},
    {"round", "64", "mutate: most mutants of one entry in a row"},
    {"alpha", "0.2", "validity: a mutant may change this part of the nonzero values by any amount"},
    {"beta", "0.4", "validity: or any values by this part of the range"},
    {"strategies", "3", "dlfuzz: 1 often covered, 2 rarely, 3 large weights, 4 near the threshold, or 0"},
    {"neurons", "5|10", "dlfuzz: neurons in the objective"},
    {"steps", "5|3", "dlfuzz: steps from one queued input; deepxplore: 50; pgd: 20"},
    {"laps", "", "dlfuzz, deepxplore, pgd: end the run after taking the seeds this often"},
    {"step_size", "5.1|0.5",
     "dlfuzz: in pixel values; deepxplore: 10, or 255|10 for blackout; pgd: a quarter of linf"},
    {"max_distance", "0.02", "dlfuzz: the relative L2 distance below which an input is queued"},
    {"constraint", "light", "deepxplore: light, occlusion or blackout"},
    {"target_model", "0", "deepxplore: the model to push away from the others"},
    {"difference_weight", "1", "deepxplore: of that model's score"},
    {"neuron_weight", "0.5", "dlfuzz: of the neurons' values; deepxplore: 0.1"},
    {"patch", "6|10", "deepxplore: the side of the blackout, or of the occlusion (10|50)"},
    {"light_gain", "10|10000", "deepxplore: scales the light constraint"},
    {"sigma", "25.5", "tensorfuzz: of the noise, in pixel values"},
    {"linf", "102", "tensorfuzz: most change to a value; pgd: 8, or 76 for grey images"},
});

}  // namespace

Tunables::Tunables(const std::map<std::string, std::string>& given) {
  for (const auto& [key, text] : given) {
    if (std::ranges::find(keys, lower_case(key), &Key::name) == keys.end())
      throw InputError("--set {}: no such key; `jostle doctor --settings` lists them", key);
    given_[lower_case(key)] = text;
  }
}

const std::string* Tunables::find(const std::string& key) const {
  if (std::ranges::find(keys, key, &Key::name) == keys.end())
    throw SystemError("the key {} is not listed", key);
  read_.insert(key);
  const auto found = given_.find(key);
  return found == given_.end() ? nullptr : &found->second;
}

double Tunables::number(const std::string& key, double fallback, double lowest, double highest) const {
  const std::string* text = find(key);
  if (text == nullptr) return fallback;
  const double value = parse_number(*text).value_or(NAN);
  if (value >= lowest && value <= highest) return value;
  throw InputError("--set {}={}: expected a number from {} to {}", key, *text, lowest, highest);
}

std::int64_t Tunables::count(const std::string& key, std::int64_t fallback, std::int64_t lowest,
                             std::int64_t highest) const {
  const std::vector<std::int64_t> all = counts(key, lowest, highest);
  if (all.size() > 1) throw InputError("--set {}={}: expected one number", key, *find(key));
  return all.empty() ? fallback : all.front();
}

bool Tunables::flag(const std::string& key, bool fallback) const {
  const std::string* text = find(key);
  const std::optional<bool> value = text == nullptr ? fallback : parse_flag(*text);
  if (!value) throw InputError("--set {}={}: expected true or false", key, *text);
  return *value;
}

std::string Tunables::choice(const std::string& key, const std::vector<std::string>& choices) const {
  const std::vector<std::string> given = words(key);
  if (given.empty()) return choices.front();
  if (given.size() == 1 && contains(choices, given.front())) return given.front();
  throw InputError("--set {}={}: expected one of {}", key, *find(key), fmt::join(choices, ", "));
}

std::vector<std::string> Tunables::words(const std::string& key) const {
  const std::string* text = find(key);
  if (text == nullptr) return {};
  std::vector<std::string> items = split(lower_case(*text), "[],; \"'");
  if (items.empty()) throw InputError("--set {}: the value is empty", key);
  return items;
}

std::vector<std::int64_t> Tunables::counts(const std::string& key, std::int64_t lowest,
                                           std::int64_t highest) const {
  std::vector<std::int64_t> all;
  for (const std::string& word : words(key)) {
    const double value = parse_number(word).value_or(NAN);
    if (value != std::trunc(value) || value < static_cast<double>(lowest) ||
        value > static_cast<double>(highest))
      throw InputError("--set {}={}: expected a whole number from {} to {}", key, *find(key), lowest,
                       highest);
    all.push_back(static_cast<std::int64_t>(value));
  }
  return all;
}

std::vector<std::string> Tunables::unread() const {
  std::vector<std::string> names;
  for (const auto& [key, text] : given_) {
    if (!read_.contains(key)) names.push_back(key);
  }
  return names;
}

Json describe_model_tunables() {
  Json all = Json::array();
  for (const Key& key : keys)
    all.push_back({{"key", key.name}, {"default", key.fallback}, {"help", key.help}});
  return all;
}

}  // namespace jostle::model
