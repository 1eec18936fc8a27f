#include "protocol/finding.hpp"

#include "base/errors.hpp"
#include "base/paths.hpp"
#include "protocol/common_options.hpp"

namespace jostle {

Record read_record(const fs::path& folder) {
  const fs::path file = folder / "finding.json";
  const Json fields = Json::parse(decode_text(read_file(file, 1 << 24)), nullptr, /*allow_exceptions=*/false);
  if (!fields.is_object() || !fields.value("format", Json()).is_number_integer())
    throw InputError("{}: not a finding: the file is damaged or has no `format`", file.string());
  if (fields.at("format") > finding_format)
    throw InputError("{}: format {} is from a later release of Jostle", file.string(),
                     to_text(fields.at("format")));
  const Json settings = fields.value("set", Json::object());
  if (!settings.is_object() || !std::ranges::all_of(settings, &Json::is_string))
    throw InputError("{}: `set` must map keys to strings", file.string());

  const auto text = [&](const char* place, const Json& fallback = "") -> std::string {
    const Json::json_pointer pointer(place);
    return fields.contains(pointer) && fields.at(pointer).is_string() ? fields.at(pointer) : fallback;
  };
  return {text("/fuzzer", option::fuzzer.fallback), text("/id"),          text("/kind"), text("/title"),
          text("/detail", text("/change")),         text("/target/name"), settings,      fields};
}

Record read_unlinked_record(const fs::path& folder) {
  const fs::path above = (folder / "").parent_path().parent_path();
  if (above.filename() == "findings") require_no_link(above);
  require_no_link_in(folder);
  return read_record(folder);
}

bool is_plain_name(std::string_view name) {
  return !name.empty() && !name.starts_with('.') && !mentions(name, "/") && one_line(name) == name;
}

}  // namespace jostle
