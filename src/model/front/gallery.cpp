#include "model/front/gallery.hpp"

#include <openssl/evp.h>

#include "base/errors.hpp"
#include "base/lists.hpp"
#include "base/paths.hpp"
#include "campaign/accuracy.hpp"
#include "process/interrupt.hpp"

namespace jostle {
namespace {

/// Browsers and mail servers choke on pages much larger than this.
constexpr std::size_t most_embedded_bytes = 16 << 20;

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
         record.value("label", Json()).is_number() &&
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

void save_texts(const std::vector<BrokenSeed>& seeds, const fs::path& folder) {
  // Not a table, where a text that starts like a formula would have to be altered.
  std::string lines;
  for (const auto& [finding, record] : seeds)
    lines += to_text({{"text", read_file(finding / "mutant.txt")}, {"label", record.at("label")}}) + "\n";
  write_file(folder / "mutants.jsonl", lines);
}

void save_images(const std::vector<BrokenSeed>& seeds, const fs::path& folder) {
  create_output_folder(folder / "images");
  std::string table = "file,class_index,class_name\n";
  for (const auto& [finding, record] : seeds) {
    const std::string name = fmt::format("images/{}.png", finding.filename().string());
    const Uninterrupted whole;
    write_file(folder / name, read_file(finding / "mutant.png"));
    table += fmt::format("{},{},{}\n", csv_field(name), to_text(record.at("label")),
                         csv_field(record.at("label_name").get<std::string>()));
  }
  write_file(folder / "labels.csv", table);
}

}  // namespace

std::string noun_of(const History& run) {
  return run.support.is_null() ? "image" : run.support.value("input", "image");
}

std::int64_t count_broken_seeds(const History& run) {
  return std::ssize(run.totals.findings) -
         std::ranges::count(run.totals.findings, low_accuracy, &Finding::kind);
}

std::vector<BrokenSeed> broken_seeds(const std::vector<History>& runs) {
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
  Section section{
      fmt::format("Broken {}s", noun),
      seeds.empty() ? "None." : counted(std::ssize(seeds), noun) + ", the smallest change first."};
  if (!seeds.empty() && noun == "image")
    section.introduction +=
        " In a difference, grey is no change, and the largest is stretched to black or white.";
  std::size_t embedded = 0;
  for (const auto& [folder, record] : seeds) {
    const std::string size = record.contains("edits") ? counted(std::ssize(record.at("edits")), "edit")
                                                      : fmt::format("L2 {:.0f} · L∞ {}", size_of(record),
                                                                    to_text(record.at("linf")));
    Exhibit& exhibit = section.gallery.emplace_back(
        record.at("id"), record.at("title"),
        fmt::format("{} · {}{} · {}", record.at("source").get<std::string>(), size,
                    record.value("valid", Json(true)) == true ? "" : " · past the validity rule",
                    record.at("id").get<std::string>()));
    add_words(exhibit, record);
    for (const auto& [caption, name] :
         {std::pair{"original", "seed.png"}, {"mutant", "mutant.png"}, {"difference", "difference.png"}}) {
      if (std::error_code error; !fs::is_regular_file(folder / name, error)) continue;
      const bool embeds = embedded < most_embedded_bytes;
      exhibit.pictures.push_back({caption, embeds
                                               ? "data:image/png;base64," + base64(read_file(folder / name))
                                               : link_to(folder / name, page_folder)});
      embedded += exhibit.pictures.back().address.size();
    }
  }
  if (embedded >= most_embedded_bytes)
    section.introduction += " The later pictures are read from the run's folder.";
  return section;
}

std::int64_t save_mutants(const std::vector<History>& runs, const fs::path& folder) {
  const std::string noun = noun_of(runs.front());
  if (noun == "embedding" ||
      std::ranges::any_of(runs, [&](const History& run) { return noun_of(run) != noun; }))
    throw InputError("--save-mutants needs runs on images alone, or on texts alone");
  for (const History& run : runs) require_no_link_in(run.folder / findings_folder);
  require_unused_folder(folder);
  create_output_folder(folder);
  std::vector<BrokenSeed> seeds = broken_seeds(runs);
  // Past the validity rule, the seed's label may no longer hold.
  std::erase_if(seeds, [](const BrokenSeed& seed) { return seed.record.value("valid", Json(true)) != true; });
  (noun == "text" ? save_texts : save_images)(seeds, folder);
  if (const Json& support = runs.front().support; !support.is_null())
    write_file(folder / "classes.json", to_text(support.at("class_names"), 0) + "\n");
  return std::ssize(seeds);
}

}  // namespace jostle
