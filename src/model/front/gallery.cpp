#include "model/front/gallery.hpp"

#include <openssl/evp.h>

#include "base/errors.hpp"
#include "base/lists.hpp"
#include "base/paths.hpp"
#include "campaign/accuracy.hpp"
#include "model/front/causes.hpp"

namespace jostle {
namespace {

/// Browsers and mail servers choke on pages much larger than this.
constexpr std::size_t most_embedded_bytes = 16 << 20;

/// The first few causes each show so many findings without a click.
constexpr std::size_t open_albums = 4;
constexpr std::size_t first_exhibits = 3;

std::string base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  return text;
}

std::string link_to(const fs::path& file, const fs::path& from) {
  std::string link;
  for (const unsigned char byte : fs::proximate(file, from).string())
    link += std::isalnum(byte) != 0 || mentions("/.-_", std::string(1, static_cast<char>(byte)))
                ? fmt::format("{:c}", byte)
                : fmt::format("%{:02X}", byte);
  return link;
}

bool is_whole(const Json& record) {
  return std::ranges::all_of(std::array{"id", "kind", "title", "source", "label_name"},
                             [&](const char* key) { return record.value(key, Json()).is_string(); }) &&
         (record.value("label", Json()).is_number() || record.value("label", Json()).is_array()) &&
         (record.value("edits", Json()).is_array() ||
          (record.value("l2", Json()).is_number() && record.value("linf", Json()).is_number()));
}

double size_of(const Json& record) {
  return record.contains("edits") ? static_cast<double>(record.at("edits").size())
                                  : record.at("l2").get<double>();
}

/// A long stretch without an edit keeps only its ends.
std::string abridged(const std::string& text, bool has_start, bool has_end) {
  constexpr std::size_t context = 120;
  const std::size_t from = has_start ? text.find(' ', context) : 0;
  const std::size_t to =
      has_end ? text.rfind(' ', text.size() - std::min(context, text.size())) : text.size();
  if (from == std::string::npos || to == std::string::npos || to < from + context) return text;
  return text.substr(0, from) + (has_start ? " …" : "…") + text.substr(to);
}

/// What cannot be read is left out.
void add_words(Exhibit& exhibit, const Json& record) try {
  const Json diff = record.value("diff", Json::array());
  for (std::size_t i = 0; i < diff.size(); ++i) {
    const std::string state = diff.at(i).at("state");
    const std::string text = diff.at(i).at("text");
    exhibit.passages.push_back(
        {state, state == "same" ? abridged(text, i > 0 || diff.size() == 1, i + 1 < diff.size()) : text});
  }
  if (!record.contains("explanation")) return;
  const Json& explanation = record.at("explanation");
  exhibit.table.header = {"Layer", "Top neuron: original", "Mutant"};
  for (const Json& before : explanation.at("seed").at("neurons")) {
    const Json& after = explanation.at("mutant").at("neurons").at(exhibit.table.rows.size());
    exhibit.table.rows.push_back({std::to_string(exhibit.table.rows.size() + 1), before.at("phrase"),
                                  before == after ? "the same" : after.at("phrase")});
  }
} catch (const Json::exception&) {
  exhibit.table = {};
}

/// The captions and the files of a finding's pictures.
std::vector<std::pair<std::string, std::string>> pictures_of(const Json& record) {
  std::vector<std::pair<std::string, std::string>> pictures{
      {"original: " + seed_answer_in_words(record), "seed.png"},
      {"mutant: " + answer_in_words(record), "mutant.png"}};
  // What a camera does is plain without a difference.
  if (!record.contains("cause")) pictures.emplace_back("difference", "difference.png");
  if (record.contains("cause") && record.contains("clear"))
    pictures.emplace_back("stronger: " + answer_in_words(record.at("clear")), "clear.png");
  return pictures;
}

Exhibit exhibit_of(const Json& record) {
  Names notes{record.at("source")};
  if (record.contains("edits")) {
    notes.push_back(
        fmt::format("{} before, {} after", seed_answer_in_words(record), answer_in_words(record)));
  } else if (!record.contains("cause")) {
    notes.push_back(fmt::format("L2 {:.0f} · L∞ {}", size_of(record), to_text(record.at("linf"))));
  }
  if (const Json clear = record.value("clear", Json());
      clear.is_object() && clear.value("change", Json()).is_string())
    notes.push_back(fmt::format("with {}: {}", one_line(clear.at("change").get<std::string>(), 200),
                                answer_in_words(clear)));
  if (record.value("valid", Json(true)) != true) notes.emplace_back("past the validity rule");
  notes.push_back(record.at("id"));
  Exhibit exhibit{record.at("id"), record.at("title"), fmt::to_string(fmt::join(notes, " · "))};
  add_words(exhibit, record);
  return exhibit;
}

}  // namespace

std::string noun_of(const History& run) {
  return run.support.is_null() ? "image" : run.support.value("input", "image");
}

std::int64_t count_broken_seeds(const History& run) {
  return std::ssize(run.totals.findings) -
         std::ranges::count(run.totals.findings, low_accuracy, &Finding::kind);
}

std::vector<BrokenSeed> broken_seeds(std::span<const History> runs) {
  std::map<std::string, BrokenSeed> by_id;
  for (const History& run : runs) {
    for (const Finding& finding : run.totals.findings) {
      try {
        const fs::path folder = run.folder / "findings" / finding.id;
        Json record = read_unlinked_record(folder).fields;
        if (is_whole(record) &&
            (!by_id.contains(finding.id) || size_of(record) < size_of(by_id[finding.id].record)))
          by_id[finding.id] = {folder, std::move(record)};
      } catch (const InputError&) {
        // Left out.
      }
    }
  }
  auto seeds = map_to_vector(by_id, [](auto& entry) { return std::move(entry.second); });
  std::ranges::stable_sort(seeds, {}, [](const BrokenSeed& seed) {
    return std::pair(seed.record.at("kind") != "non-finite", size_of(seed.record));
  });
  return seeds;
}

Section gallery_of(const std::vector<BrokenSeed>& seeds, const std::string& noun,
                   const fs::path& page_folder) {
  const std::vector<Cause> causes = causes_of(seeds, noun);
  Section section{
      fmt::format("Broken {}s", noun),
      seeds.empty()
          ? "None."
          : fmt::format(
                "{}, by cause. Each mutant is the least change that was found to give a wrong answer.",
                counted(std::ssize(seeds), noun))};
  if (noun == "image" &&
      std::ranges::any_of(seeds, [](const BrokenSeed& seed) { return !seed.record.contains("cause"); }))
    section.introduction +=
        " In a difference, grey is no change, and the largest is stretched to black or white.";
  std::size_t embedded = 0;
  for (const Cause& cause : causes) {
    Album& album = section.albums.emplace_back(
        Album{.title = cause.title, .shown = section.albums.size() < open_albums ? first_exhibits : 0});
    for (const BrokenSeed* seed : cause.seeds) {
      Exhibit& exhibit = album.exhibits.emplace_back(exhibit_of(seed->record));
      for (const auto& [caption, name] : pictures_of(seed->record)) {
        const fs::path file = seed->folder / name;
        if (std::error_code error; !fs::is_regular_file(file, error)) continue;
        exhibit.pictures.push_back({caption, embedded < most_embedded_bytes
                                                 ? "data:image/png;base64," + base64(read_file(file))
                                                 : link_to(file, page_folder)});
        embedded += exhibit.pictures.back().address.size();
      }
    }
  }
  if (embedded >= most_embedded_bytes)
    section.introduction += " The later pictures are read from the run's folder.";
  return section;
}

}  // namespace jostle
