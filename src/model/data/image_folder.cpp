// Image files: in a folder for each class, or with a table of labels, or as Flowers102 ships, or bare.
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "model/data/formats.hpp"
#include "model/data/image_file.hpp"
#include "model/data/label_columns.hpp"
#include "model/data/label_file.hpp"
#include "model/data/mat_file.hpp"
#include "model/data/names.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t most_lists = 10;

/// How surely a file holds the labels.
enum class Claim : std::uint8_t { none, weak, strong, by_name };

class ImageFolder final : public Dataset {
 public:
  explicit ImageFolder(fs::path folder) : folder_(std::move(folder)) {}

  std::int64_t size() const override { return std::ssize(files); }
  std::string name_of(std::int64_t index) const override { return files[index].lexically_relative(folder_); }
  Image read(std::int64_t index) override { return read_image(files[index]); }
  bool is_concurrent() const override { return true; }

  /// Lists the images at any depth.
  void scan(const fs::path& folder) {
    std::error_code error;
    if (!visited_.insert(fs::canonical(folder, error)).second) return;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
      const std::string name = entry.path().filename();
      const bool is_hidden = name.starts_with('.') || name == "__MACOSX";
      std::error_code unreadable;
      if (!entry.is_directory(unreadable)) {
        const ImageKind kind = is_hidden ? ImageKind::none : image_kind_of(entry.path());
        (kind == ImageKind::none ? strays_ : files).push_back(entry.path());
        if (kind == ImageKind::unreadable) unreadable_.insert(entry.path());
      } else if (!is_hidden && !fs::exists(entry.path() / "run.db", unreadable)) {
        scan(entry.path());
      }
    }
    if (error) throw InputError("{}: {}", folder.string(), error.message());
  }

  void find_labels(const DataOptions& options) {
    drop_converted();
    drop_logos();
    std::ranges::sort(files);
    const bool seeks_table = options.labels.empty() && options.label_column != no_label_column;
    const fs::path table = seeks_table ? find_table(options) : options.labels;
    if (lower_case(table.extension().string()) == ".mat") {
      take_flowers(table, options);
    } else if (!table.empty()) {
      take_table(table, options);
    } else if (seeks_table) {
      take_folder_names();
    } else {
      labels.columns = "The images are taken without labels.";
    }
    require_readable();
    std::erase_if(strays_, [&](const fs::path& stray) {
      std::error_code error;
      return fs::equivalent(stray, table, error) || stray.filename() == "setid.mat";
    });
    if (strays_.empty()) return;
    notes.push_back(fmt::format(
        "Skipped {} that {} no image, such as {}.", counted(std::ssize(strays_), "stray file"),
        strays_.size() == 1 ? "is" : "are", std::ranges::min(strays_).lexically_relative(folder_).string()));
  }

 private:
  /// Leaves out each image of another format that has a copy as JPEG or PNG. A name does not show that
  /// alone, since 1.webp and 1.jpg may be two downloads.
  void drop_converted() {
    const auto is_other = [](const fs::path& file) { return !names_jpeg_or_png(file); };
    if (std::ranges::none_of(files, is_other)) return;
    const auto stem_of = [](fs::path file) { return file.replace_extension(); };
    std::set<fs::path> copies;
    std::set<fs::path> sources;
    for (const fs::path& file : files) (is_other(file) ? sources : copies).insert(stem_of(file));
    const bool is_all_converted = copies.size() > 1 && copies == sources;
    const auto converted = static_cast<std::int64_t>(std::erase_if(files, [&](const fs::path& file) {
      const bool has_twin = (is_all_converted || names_original(file)) && copies.contains(stem_of(file));
      return is_other(file) && (has_twin || copies.contains(file));
    }));
    if (converted > 0)
      notes.push_back(
          fmt::format("Took the JPEG or PNG copy of {} in another format.", counted(converted, "image")));
  }

  /// An icon or a drawing that lies above every image is the folder's own.
  void drop_logos() {
    const auto is_on_top = [&](const fs::path& file) { return file == folder_ / file.filename(); };
    const auto is_logo = [&](const fs::path& file) {
      return is_on_top(file) &&
             contains(std::array{".ico", ".icns", ".svg"}, lower_case(file.extension().string()));
    };
    const auto logos = std::ranges::count_if(files, is_logo);
    if (logos == size() || logos < std::ranges::count_if(files, is_on_top)) return;
    std::ranges::copy_if(files, std::back_inserter(strays_), is_logo);
    std::erase_if(files, is_logo);
  }

  /// Without them, the figures would be those of some other data set.
  void require_readable() const {
    const auto is_unreadable = [&](const fs::path& file) { return unreadable_.contains(file); };
    if (const auto count = std::ranges::count_if(files, is_unreadable); count > 0) {
      throw InputError("{}: {} of its {} cannot be read, such as {}; replace them with JPEG or PNG files",
                       folder_.string(), count, counted(size(), "image"),
                       std::ranges::find_if(files, is_unreadable)->lexically_relative(folder_).string());
    }
  }

  /// The deepest folder that holds every image, unless that one is named like a class.
  fs::path root() const {
    constexpr std::array plain_names{"images", "image",   "img",        "imgs",     "jpg",
                                     "jpeg",   "png",     "data",       "photos",   "pictures",
                                     "pics",   "samples", "unlabelled", "unlabeled"};
    fs::path root = folder_;
    while (true) {
      const fs::path child = *files.front().lexically_relative(root).begin();
      if (root / child == files.front() || child != *files.back().lexically_relative(root).begin())
        return root;
      const bool holds_images = files.front().parent_path() == root / child;
      if (holds_images && !contains(plain_names, lower_case(child.string())) && !part_named(child.string()))
        return root;
      root /= child;
    }
  }

  void take_folder_names() {
    const fs::path parent = root();
    labels.source = parent;
    labels.are_folders = true;
    for (const fs::path& file : files)
      labels.add(file.parent_path() == parent ? "" : file.lexically_relative(parent).begin()->string());
  }

  /// Looks in the folder, and then beside it.
  fs::path find_table(const DataOptions& options) const {
    const bool is_flat = files.front().parent_path() == files.back().parent_path();
    const fs::path inside = fs::absolute(folder_ / "").lexically_normal().parent_path();
    for (const fs::path& folder : {folder_, root(), inside.parent_path()}) {
      const bool is_beside = folder == inside.parent_path();
      const std::vector<fs::path> entries = visible_entries(folder);
      // Many are captions or boxes, one file for each image.
      const bool has_few_texts = std::ranges::count(entries, ".txt", &fs::path::extension) <= most_lists;
      std::map<Claim, std::vector<std::string>> claims;
      for (const fs::path& entry : entries) {
        const std::string name = lower_case(entry.filename().string());
        if (name == "imagelabels.mat" && is_flat && (!is_beside || inside.filename() == "jpg")) return entry;
        const std::optional<Part> own = part_named(entry.filename().string());
        if (is_beside && own && part_named(inside.filename().string()).value_or(*own) != *own) continue;
        // A competition's sample has one made-up label in every row.
        if (mentions(name, "submission")) continue;
        const bool is_list = name.ends_with(".txt");
        if (!is_list && !names_table(entry)) continue;
        const bool is_named_so = mentions(name, "label") || entry.stem() == inside.filename();
        const bool is_near =
            is_flat && (!is_beside || mentions(name, "annot")) && (!is_list || has_few_texts);
        // A table of labels that names none of the images must be heard of.
        const bool is_meant = is_named_so && !is_list && is_flat && !is_beside;
        if (!is_named_so && !is_near) continue;
        const Claim claim = is_meant ? Claim::strong : claim_of(entry, options, is_named_so, is_flat);
        if (claim != Claim::none)
          claims[mentions(name, "label") ? Claim::by_name : claim].push_back(entry.filename());
      }
      if (claims.empty()) continue;
      const std::vector<std::string> tables = of_part(claims.rbegin()->second, options.part);
      if (tables.size() > 1)
        throw InputError("{}: the labels could be in {}; name one with --labels", folder.string(),
                         fmt::join(tables, " or "));
      return folder / tables.front();
    }
    return {};
  }

  /// A table that seems to hold the labels has a claim even if it cannot be read, so that its fault is heard
  /// of.
  Claim claim_of(const fs::path& table, const DataOptions& options, bool is_named_so, bool is_flat) const {
    // A .txt file of "labels" is as often a list of classes, and any other may be a list of checksums.
    const bool is_list = lower_case(table.extension().string()) == ".txt";
    try {
      if (read_file_labels(table, folder_, files, options).files.empty()) return Claim::none;
      if (is_named_so || !is_list) return Claim::strong;
    } catch (const InputError&) {
      if (is_named_so && !is_list) return Claim::strong;
    }
    return is_flat && seems_to_label(table, folder_, files, is_named_so) ? Claim::weak : Claim::none;
  }

  void keep(const std::vector<std::size_t>& positions) {
    std::vector<fs::path> kept;
    kept.reserve(positions.size());
    for (const std::size_t position : positions) kept.push_back(files[position]);
    files = std::move(kept);
  }

  void take_table(const fs::path& table, const DataOptions& options) {
    LabelledFiles found = read_file_labels(table, folder_, files, options);
    if (found.files.empty())
      throw InputError(
          "{}: no row names an image in {}; Jostle reads image files, and none that a table holds",
          table.string(), folder_.string());
    if (found.missing > 0)
      notes.push_back(fmt::format("Skipped {} of {} whose image is missing, such as {}.",
                                  counted(found.missing, "row"), table.filename().string(),
                                  found.first_missing));
    if (found.files.size() < files.size())
      notes.push_back(fmt::format("Skipped {} that {} does not list.",
                                  counted(size() - std::ssize(found.files), "image"),
                                  table.filename().string()));
    keep(found.files);
    labels = std::move(found.labels);
  }

  /// Images are numbered from 1 in their names, and setid.mat lists the numbers of each part.
  void take_flowers(const fs::path& table, const DataOptions& options) {
    const auto arrays = read_mat_integers(table);
    if (!arrays.contains("labels")) throw InputError("{}: it has no array called labels", table.string());
    const std::vector<std::int64_t>& all = arrays.at("labels");
    std::set<std::int64_t> wanted;
    if (std::error_code error; fs::exists(table.parent_path() / "setid.mat", error)) {
      auto parts = read_mat_integers(table.parent_path() / "setid.mat");
      const char* list = options.part == Part::test ? "tstid" : "trnid";
      wanted = {parts[list].begin(), parts[list].end()};
      if (!wanted.empty()) {
        part = options.part;
        notes.push_back(fmt::format("Taking the images that setid.mat lists as {}.", list));
      }
    }
    labels.source = table;
    std::vector<std::size_t> positions;
    for (std::size_t i = 0; i < files.size(); ++i) {
      const std::string stem = files[i].stem();
      const double number = parse_number(stem.substr(stem.find_last_not_of("0123456789") + 1)).value_or(0);
      if (number < 1 || number > static_cast<double>(all.size()))
        throw InputError("{}: it has {}, and none for {}", table.string(), counted(std::ssize(all), "label"),
                         name_of(static_cast<std::int64_t>(i)));
      const auto id = static_cast<std::int64_t>(number);
      if (!wanted.empty() && !wanted.contains(id)) continue;
      positions.push_back(i);
      labels.add(std::to_string(all[id - 1] - 1));
    }
    if (positions.empty()) throw InputError("{}: setid.mat lists none of these images", folder_.string());
    keep(positions);
  }

  fs::path folder_;
  std::vector<fs::path> strays_;
  std::set<fs::path> unreadable_;
  std::set<fs::path> visited_;
};

}  // namespace

std::unique_ptr<Dataset> open_image_folder(const fs::path& folder, const DataOptions& options) {
  const fs::path plain = (folder / "").lexically_normal().parent_path();
  auto data = std::make_unique<ImageFolder>(plain.empty() ? "." : plain);
  data->scan(plain.empty() ? "." : plain);
  if (data->files.empty()) return nullptr;
  data->find_labels(options);
  return data;
}

std::unique_ptr<Dataset> open_single_image(const fs::path& file) {
  if (!names_readable_image(file))
    throw InputError("{}: an image of this format cannot be read; convert it to JPEG or PNG", file.string());
  auto data = std::make_unique<ImageFolder>(file.parent_path());
  data->files = {file};
  return data;
}

}  // namespace jostle::model
