#include "report/gallery.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"

namespace jostle {
namespace {

/// Browsers and mail servers choke on pages much larger than this.
constexpr std::size_t most_embedded_bytes = 16 << 20;

std::string base64(std::string_view bytes) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 3) {
    const std::size_t count = std::min<std::size_t>(bytes.size() - i, 3);
    std::uint32_t group = 0;
    for (std::size_t j = 0; j < 3; ++j)
      group = group << 8 | (j < count ? static_cast<std::uint8_t>(bytes[i + j]) : 0);
    for (std::size_t j = 0; j < 4; ++j) text += j <= count ? digits[group >> (18 - 6 * j) & 63] : '=';
  }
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
         std::ranges::all_of(std::array{"label", "l2", "linf"},
                             [&](const char* key) { return record.value(key, Json()).is_number(); });
}

}  // namespace

std::vector<BrokenSeed> broken_seeds(const std::vector<History>& runs) {
  std::map<std::string, BrokenSeed> by_id;
  for (const History& run : runs) {
    for (const Finding& finding : run.totals.findings) {
      try {
        const fs::path folder = run.folder / "findings" / finding.id;
        Json record = read_finding(folder);
        if (is_whole(record) &&
            (!by_id.contains(finding.id) || record.at("l2") < by_id[finding.id].record.at("l2")))
          by_id[finding.id] = {folder, std::move(record)};
      } catch (const InputError&) {
        // Left out.
      }
    }
  }
  std::vector<BrokenSeed> seeds;
  seeds.reserve(by_id.size());
  for (auto& [id, seed] : by_id) seeds.push_back(std::move(seed));
  std::ranges::stable_sort(seeds, {}, [](const BrokenSeed& seed) {
    return std::pair(seed.record.at("kind") != "non-finite", seed.record.at("l2").template get<double>());
  });
  return seeds;
}

Section gallery_of(const std::vector<BrokenSeed>& seeds, const fs::path& page_folder) {
  Section section{"Broken images", seeds.empty()
                                       ? "None."
                                       : counted(std::ssize(seeds), "image") +
                                             ", the smallest change first. In a difference, grey is no "
                                             "change, and the largest is stretched to black or white."};
  std::size_t embedded = 0;
  for (const auto& [folder, record] : seeds) {
    Exhibit& exhibit = section.gallery.emplace_back(
        record.at("id"), record.at("title"),
        fmt::format("{} · L2 {:.0f} · L∞ {}{} · {}", record.at("source").get<std::string>(),
                    record.at("l2").get<double>(), to_text(record.at("linf")),
                    record.value("valid", Json(true)) == true ? "" : " · past the validity rule",
                    record.at("id").get<std::string>()));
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
  require_unused_folder(folder);
  create_output_folder(folder / "images");
  std::string table = "file,class_index,class_name\n";
  std::int64_t saved = 0;
  for (const auto& [finding, record] : broken_seeds(runs)) {
    // Past the validity rule, the seed's label may no longer hold.
    if (record.value("valid", Json(true)) != true) continue;
    const std::string name = fmt::format("images/{}.png", finding.filename().string());
    write_file(folder / name, read_file(finding / "mutant.png"));
    table += fmt::format("{},{},{}\n", csv_field(name), to_text(record.at("label")),
                         csv_field(record.at("label_name").get<std::string>()));
    ++saved;
  }
  write_file(folder / "labels.csv", table);
  if (const Json& support = runs.front().support; !support.is_null())
    write_file(folder / "classes.json", to_text(support.at("class_names"), 0) + "\n");
  return saved;
}

}  // namespace jostle
