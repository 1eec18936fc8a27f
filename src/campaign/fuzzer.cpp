#include "campaign/fuzzer.hpp"

#include "campaign/job.hpp"

namespace jostle {

Message to_message(const CaseReport& report) {
  Message message{{{"skipped", report.skipped}, {"matched", report.matched}, {"pattern", report.pattern}}};
  if (report.finding)
    message.header["finding"] = {{"kind", report.finding->kind}, {"title", report.finding->title}};
  attach_files(message, report.finding ? report.finding->files : report.saved_case);
  return message;
}

CaseReport to_case_report(const Message& message) {
  const Json& header = message.header;
  CaseReport report{header.at("skipped"), header.at("matched"), header.at("pattern")};
  if (header.contains("finding")) {
    report.finding = {report.matched, header["finding"].at("kind"), header["finding"].at("title"),
                      attached_files(message)};
  } else {
    report.saved_case = attached_files(message);
  }
  return report;
}

Message serve_fuzzer_request(Fuzzer& fuzzer, const Json& request, Channel& main) {
  if (request.at("action") == "case") {
    Message reply{Json::object()};
    attach_files(reply, fuzzer.case_at(request.at("index")));
    return reply;
  }
  const auto learn = [&](const Json& news) {
    for (const Json& each : news.at("patterns")) fuzzer.learn(each.at("id"), each.at("pattern"));
  };
  const CatchUp catch_up = [&] {
    send_reply(main, {{{"wants_patterns", true}}});
    if (const std::optional<Message> news = main.receive()) learn(news->header);
  };
  learn(request);
  for (std::int64_t index = request.at("begin");; ++index) {
    Message reply = to_message(fuzzer.run_case(index, catch_up));
    if (index + 1 >= request.at("end")) return reply;
    send_reply(main, std::move(reply));
  }
}

}  // namespace jostle
