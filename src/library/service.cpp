#include "library/service.hpp"

#include "library/fuzzer.hpp"

namespace jostle::library {
namespace {

/// Whether damage to the heap shows is luck.
constexpr int tries_for_damage = 12;

class LibraryService {
 public:
  explicit LibraryService(Channel& main) : main_(main) {}
  LibraryService(const LibraryService&) = delete;
  LibraryService& operator=(const LibraryService&) = delete;

  Message answer(const Message& message) {
    const Json& request = message.header;
    const std::string action = request.at("action");
    if (action == "open") return {{{"reply", open(request.at("options"))}}};
    if (action == "describe") return {{{"tunables", describe_library_tunables()}}};
    if (action == "support") return {{{"reply", prepare(request.at("support"))}}};
    if (action == "prepare") return {Json::object()};
    if (action == "check") return {replay(path_from_json(request.at("path")))};
    if (!fuzzer_) throw SystemError("'{}' was requested before 'support'", action);
    return serve_fuzzer_request(*fuzzer_, message, main_);
  }

 private:
  Json open(const Json& options) {
    settings_ = std::make_unique<Settings>(options);
    if (settings_->module.empty()) return Json::object();
    executor_ = std::make_unique<Executor>(*settings_);
    executor_->on_lost_oracle = say_;
    return executor_->build();
  }

  Json prepare(Json support) {
    if (support.is_null()) support = executor_->describe();
    catalogue_ = std::make_unique<Catalogue>(support);
    fuzzer_ = std::make_unique<LibraryFuzzer>(*executor_, *catalogue_, *settings_, say_);
    support.update(fuzzer_->facts());
    say_(fmt::format("Targeting {} with {}.", counted(std::ssize(support.at("targets")), "API"),
                     support.at("filler").get<std::string>()));
    if (settings_->without_sandbox) say_("Programs run without a sandbox.");
    if (executor_->build().at("measures_lines") == false)
      say_("Lines are not measured, since that Python lacks coverage.py.");
    return support;
  }

  Json replay(const fs::path& folder) {
    const Json record = read_finding(folder);
    const Json kind = record.value("kind", Json());
    const std::string script = decode_text(read_file(folder / "repro.py", 1 << 20));
    const Fault found{.verdict = kind == "crash" ? "crash" : "",
                      .detail = to_text(record.value("detail", Json()))};
    Fault fault = executor_->run_script(script);
    for (int tries = 1; found.is_heap_damage() && fault.verdict == "pass" && tries < tries_for_damage;
         ++tries)
      fault = executor_->run_script(script);
    if (fault.verdict == "wrong-result" && (kind == "wrong-shape" || kind == "wrong-type"))
      fault.verdict = kind;
    // An exception cures a crash, unless the build raises one for the valid calls too.
    const Json controls = record.value("controls", Json());
    const auto returns = [&](const Json& text) {
      return text.is_string() && executor_->run(executor_->clean(text), {}).kind == "returned";
    };
    if (fault.verdict == "pass" && !controls.empty() &&
        std::none_of(controls.begin(), controls.end(), returns))
      fault = {.verdict = "inconclusive",
               .detail = "this build refuses the programs beside it that used to run"};
    return {{"verdict", fault.verdict},
            {"detail", fault.detail},
            {"failed", fault.verdict != "pass" && fault.verdict != "inconclusive"}};
  }

  Channel& main_;
  std::function<void(const std::string&)> say_ = [this](const std::string& note) {
    send_reply(main_, {{{"note", note}}});
  };
  std::unique_ptr<Settings> settings_;
  std::unique_ptr<Executor> executor_;
  std::unique_ptr<Catalogue> catalogue_;
  std::unique_ptr<LibraryFuzzer> fuzzer_;
};

}  // namespace

Service make_service(Channel& main) {
  return std::bind_front(&LibraryService::answer, std::make_shared<LibraryService>(main));
}

}  // namespace jostle::library
