// Times a model's forward pass and each criterion, on one thread and on real mutants, and saves the
// activations for bench/criteria.py to time PyTorch on. Usage: jostle-criteria-cost MODEL DATA FOLDER
#include "base/clock.hpp"
#include "graph/array_file.hpp"
#include "model/search/subject.hpp"
#include "model/setup/profile.hpp"
#include "process/child.hpp"

namespace jostle::model {
namespace {

constexpr std::int64_t profile_rows = 1000;
constexpr std::int64_t test_rows = 256;
constexpr std::int64_t batch_size = 8;

at::Tensor mutants_of(const Subject& subject, const Tunables& tunables, std::int64_t count, Random random) {
  std::vector<Mutant> mutants;
  while (std::ssize(mutants) < count) {
    const std::int64_t seed = random.between(0, std::ssize(subject.seeds) - 1);
    const Image& image = subject.seeds[seed].image;
    if (auto mutant = mutate({seed, image}, image, Menu(tunables), Validity(tunables), random))
      mutants.push_back(std::move(*mutant));
  }
  return subject.medium->batch_of(mutants);
}

template <class Use>
double milliseconds_per_row(const Rows& rows, Use use) {
  const Stopwatch clock;
  for (std::int64_t first = 0; first < rows.size(); first += batch_size)
    use(rows.select(all_axes(first + batch_size, first)));
  return 1000 * clock.seconds() / static_cast<double>(rows.size());
}

void save(const fs::path& folder, const std::string& name, const Rows& rows) {
  write_file(folder / (name + "-neurons.npy"), encode_npy(rows.neurons));
  write_file(folder / (name + "-classes.npy"), encode_npy(integer_list(rows.classes)));
}

Json measure(const std::string& path, const std::string& data, const fs::path& folder) {
  Json options{{"model", path}, {"data", data}, {"set", {{"seeds", "100"}}}, {"threads", available_cores()}};
  const auto quiet = [](const std::string&) {};
  Context context(options, quiet);
  const Subject subject(context, {}, [&](const Inputs& inputs) {
    observe_layers(context, *inputs.model.network, "nc");
    return Detail::logits;
  });
  const Rows profile =
      rows_of(run_cached(subject.model(), mutants_of(subject, context.tunables, profile_rows, Random(1)),
                         Detail::neurons),
              {});
  const at::Tensor images = mutants_of(subject, context.tunables, test_rows, Random(2));
  const Rows test = rows_of(run_cached(subject.model(), images, Detail::neurons), {});
  save(folder, "profile", profile);
  save(folder, "test", test);

  options["threads"] = 1;
  Context alone(options, quiet);
  const LoadedModel model = load_model_as(alone, path, subject.model().preprocessing.to_json());
  const Rows some = test.select(all_axes(3 * batch_size));
  const auto forward = [&](const Rows&) { model.network->run(images.slice(0, 0, batch_size)); };
  forward(some);
  Json result{{"layers", subject.model().sizes()},
              {"batch", batch_size},
              {"forward", milliseconds_per_row(some, forward)}};
  for (const std::string& name : coverage_criteria()) {
    if (name == "cac") continue;
    std::vector<std::string> notes;
    const auto make = [&] {
      auto criterion = make_criterion(name, {subject.model().sizes(),
                                             alone.tunables,
                                             alone.machine.pool,
                                             [&] { return Rows(profile); },
                                             {},
                                             true,
                                             true,
                                             notes});
      // So that there are centres to search.
      if (name == "cc") criterion->commit(profile);
      return criterion;
    };
    result["one_by_one"][name] =
        milliseconds_per_row(test, [criterion = make()](const Rows& rows) { criterion->offer(rows); });
    result["batched"][name] = milliseconds_per_row(test, [criterion = make()](const Rows& rows) {
      criterion->probe(rows);
      criterion->commit(rows);
    });
  }
  return result;
}

}  // namespace
}  // namespace jostle::model

int main(int argc, char** argv) try {
  if (argc != 4) throw jostle::InputError("usage: jostle-criteria-cost MODEL DATA FOLDER");
  fmt::print("{}\n", jostle::to_text(jostle::model::measure(argv[1], argv[2], argv[3])));
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 1;
}
