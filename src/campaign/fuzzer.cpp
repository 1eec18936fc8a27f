#include "campaign/fuzzer.hpp"

#include "campaign/job.hpp"
#include "campaign/shard.hpp"

namespace jostle {
namespace {

class MainProcess final : public Supervisor {
 public:
  MainProcess(Fuzzer& fuzzer, Channel& main, bool leads) : fuzzer_(fuzzer), main_(main), leads_(leads) {}

  void hear(const Json& news) {
    for (const Json& each : news.at("patterns")) fuzzer_.learn(each.at("id"), each.at("pattern"));
  }

  void catch_up() override {
    send_reply(main_, {{{"wants_patterns", true}}});
    if (const std::optional<Message> news = main_.receive()) hear(news->header);
  }

  void deposit(const Files& files) override {
    Message message{{{"deposit", true}}};
    attach_files(message, files);
    send_reply(main_, std::move(message));
  }

  bool leads() const override { return leads_; }

 private:
  Fuzzer& fuzzer_;
  Channel& main_;
  bool leads_;
};

}  // namespace

Message to_message(const CaseReport& report) {
  Message message{{{"skipped", report.skipped},
                   {"matched", report.matched},
                   {"pattern", report.pattern},
                   {"index", report.index}}};
  if (report.finding)
    message.header["finding"] = {{"kind", report.finding->kind}, {"title", report.finding->title}};
  attach_files(message, report.finding ? report.finding->files : report.saved_case);
  if (report.cases != 1) message.header["cases"] = report.cases;
  if (report.is_last) message.header["is_last"] = true;
  if (report.deferred) message.header["deferred"] = true;
  if (!report.measures.is_null()) message.header["measures"] = report.measures;
  if (!report.journal.empty()) message.header["journal"] = report.journal;
  if (!report.states.empty()) message.header["states"] = report.states;
  if (!report.counters.empty()) message.header["counters"] = report.counters;
  if (report.coverage.empty()) return message;
  message.header["coverage"] = report.coverage;
  message.header["corpus_note"] = report.corpus_note;
  attach_files(message, report.corpus_case, "corpus");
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
  report.index = header.at("index");
  report.cases = header.value("cases", report.cases);
  report.is_last = header.value("is_last", false);
  report.deferred = header.value("deferred", false);
  report.measures = header.value("measures", Json());
  report.journal = header.value("journal", report.journal);
  report.states = header.value("states", report.states);
  report.counters = header.value("counters", Counters());
  report.coverage = header.value("coverage", Coverage());
  report.corpus_note = header.value("corpus_note", Json());
  report.corpus_case = attached_files(message, "corpus");
  return report;
}

Message serve_fuzzer_request(Fuzzer& fuzzer, const Message& request, Channel& main) {
  const Json& header = request.header;
  if (header.at("action") == "case") {
    Message reply{Json::object()};
    attach_files(reply, fuzzer.case_at(header.at("index")));
    return reply;
  }
  MainProcess supervisor(fuzzer, main, header.value("leads", true));
  supervisor.hear(header);
  if (header.at("action") == "restore") {
    fuzzer.restore(header.at("measures"), header.at("journal"));
    return {Json::object()};
  }
  for (const Json& saved : header.at("corpus"))
    fuzzer.adopt(attached_files(request, saved.at("name")), saved.at("note"));
  for (auto shards = header.at("shards").get<Shards>();;) {
    const Shard shard = shards.front();
    CaseReport report = fuzzer.run_cases(shard.next, shard.end, supervisor);
    report.index = shard.next;
    Message reply = to_message(report);
    take_cases(shards, report.cases);
    if (shards.empty() || report.is_last) return reply;
    send_reply(main, std::move(reply));
  }
}

}  // namespace jostle
