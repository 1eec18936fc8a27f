#include "protocol/fuzzer.hpp"

namespace jostle {
namespace {

void teach(Fuzzer& fuzzer, const FindingPatterns& patterns) {
  for (const auto& [id, pattern] : patterns) fuzzer.learn(id, pattern);
}

class MainProcess final : public Supervisor {
 public:
  MainProcess(Fuzzer& fuzzer, Service& service, bool leads)
      : fuzzer_(fuzzer), service_(service), leads_(leads) {}

  void catch_up() override {
    service_.send(pack(message::WantPatterns()));
    if (const std::optional<Message> news = service_.receive())
      teach(fuzzer_, unpack<message::NewPatterns>(*news).patterns);
  }

  void deposit(const Files& files) override { service_.send(pack(message::Deposit{files})); }
  bool leads() const override { return leads_; }

 private:
  Fuzzer& fuzzer_;
  Service& service_;
  bool leads_;
};

}  // namespace

void serve_fuzzer(Service& service, Fuzzer& fuzzer) {
  service.on<message::MakeCase>([&](const message::MakeCase& request) {
    return message::Case{request.index, fuzzer.case_at(request.index)};
  });
  service.on<message::Restore>([&](const message::Restore& request) {
    teach(fuzzer, request.patterns);
    fuzzer.restore(request.measures, request.journal);
    return message::Done();
  });
  service.on<message::RunShards>([&](message::RunShards request) {
    teach(fuzzer, request.patterns);
    for (const message::CorpusCase& each : request.corpus) fuzzer.adopt(each.files, each.note);
    for (MainProcess supervisor(fuzzer, service, request.leads);;) {
      const Shard shard = request.shards.front();
      CaseReport report = fuzzer.run_cases(shard.next, shard.end, supervisor);
      report.index = shard.next;
      take_cases(request.shards, report.cases);
      if (request.shards.empty() || report.is_last) return report;
      service.send(pack(std::move(report)));
    }
  });
}

}  // namespace jostle
