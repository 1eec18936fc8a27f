// The HTML page: a list of sections that knows nothing of any one fuzzer.
#pragma once

#include "base/files.hpp"
#include "base/text.hpp"
#include "report/svg.hpp"

namespace jostle {

struct Table {
  std::vector<std::string> header;
  /// The first cell of a row names it.
  std::vector<std::vector<std::string>> rows;
};

/// An entry that opens on a click, such as a finding. Any part may be empty.
struct Card {
  std::string id;
  std::string badge;
  std::string title;
  std::string remark;
  std::string message;
  /// Trusted markup.
  std::string drawing;
  Table table;
  std::string code_name;
  std::string code;
  std::string severity;
  /// Shown under the title while it is closed.
  std::string note;
  /// The `Choice::id` of each choice that shows it.
  Names choices;
};

/// One entry of a menu that filters cards.
struct Choice {
  std::string id;
  std::string label;
};

struct Filter {
  std::string name;
  std::vector<Choice> choices;
};

struct Picture {
  std::string caption;
  /// A `data:` address, or a path from the page.
  std::string address;
};

/// A piece of a word diff.
struct Passage {
  /// "same", "removed" or "added".
  std::string state;
  std::string text;
};

/// A seed and its mutant, as pictures or as a diff.
struct Exhibit {
  std::string id;
  std::string title;
  std::string remark;
  std::vector<Picture> pictures;
  std::vector<Passage> passages;
  Table table;
};

/// Exhibits that belong together. Only the first few may show before a click.
struct Album {
  std::string title;
  std::vector<Exhibit> exhibits;
  std::size_t shown = 0;
};

struct Section {
  std::string title;
  std::string introduction;
  Table table;
  std::vector<Figure> figures;
  std::vector<Card> cards;
  std::vector<Album> albums;
  std::vector<Filter> filters;
};

/// What the page opens with.
struct Banner {
  std::string headline;
  bool is_good = false;
  Names lines;
};

struct Page {
  std::string title;
  std::string subtitle;
  std::vector<Section> sections;
  Banner banner;
};

struct PagePaths {
  /// `out` is an .html file or a folder.
  explicit PagePaths(const fs::path& out);

  fs::path file;
  fs::path plots;
};

/// Writes the page as one file that needs no network, and each figure to `plots` as SVG and CSV. Throws
/// InputError if that is a symbolic link.
void write_page(const Page& page, const PagePaths& paths);

}  // namespace jostle
