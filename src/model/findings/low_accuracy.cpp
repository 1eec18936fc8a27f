#include "model/findings/low_accuracy.hpp"

#include "base/layout.hpp"
#include "base/markdown.hpp"
#include "campaign/accuracy.hpp"

namespace jostle::model {

std::optional<Finding> low_accuracy_of(const Subject& subject, const Json& options, const Json& origin) {
  const Accuracy now = accuracy_in(subject.facts);
  std::optional<Accuracy> accepted;
  for (const Json& each : options.value("accepted", Json::array())) {
    if (const Accuracy listed = each.value("accuracy", Accuracy()); listed.is_about(now)) accepted = listed;
  }
  const std::string objection = objection_to(now, subject.chance, accepted);
  if (objection.empty()) return std::nullopt;
  // Accepting one loss must not cover the next.
  Finding finding{fmt::format("accuracy-{}-of-{}", now.correct, now.labelled), std::string(low_accuracy),
                  objection};
  Json record{{"format", finding_format}, {"fuzzer", "model"},      {"id", finding.id},
              {"kind", finding.kind},     {"title", finding.title}, {"accuracy", now},
              {"jostle", jostle_version}};
  record.update(origin);
  finding.files["finding.json"] = to_text(record, 2) + "\n";
  const Classifier& model = subject.model();
  finding.files["report.md"] = fmt::format(
      "# {}\n\nThat is on unchanged {}s, so few broken seeds say nothing of this model. If it should do "
      "better, "
      "check the preprocessing and the labels too.\n\n## Tested\n\n- {} (fingerprint {}), on {}\n\n"
      "Found by Jostle {}.\n",
      escape_markdown(objection), now.input, escape_markdown(one_line(model.name())), model.fingerprint(),
      escape_markdown(model.describe_inputs()), jostle_version);
  return finding;
}

}  // namespace jostle::model
