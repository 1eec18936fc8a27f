#include "library/grow/expansion.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "base/errors.hpp"

namespace jostle::library {
namespace {

/// Both sides of the widths of vectors and tiles.
constexpr std::array long_lengths{8, 9, 15, 16, 17, 31, 32, 33, 35, 64, 66};
constexpr std::int64_t most_input_elements = 12'000;

bool is_word_letter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

/// The pieces between the bars, of the parentheses that open at `at`. It is moved past them.
Words alternatives_at(std::string_view text, std::size_t& at) {
  Words pieces(1);
  for (int depth = 0; ++at < text.size();) {
    depth += static_cast<int>(text[at] == '(') - static_cast<int>(text[at] == ')');
    if (depth < 0) return ++at, pieces;
    if (depth == 0 && text[at] == '|') {
      pieces.emplace_back();
    } else {
      pieces.back() += text[at];
    }
  }
  throw SystemError("a rule lacks a parenthesis: {}", text);
}

std::int64_t elements_of(const std::vector<Size>& sizes) {
  std::int64_t count = 1;
  for (const Size& size : sizes) count *= std::ranges::max(size);
  return count;
}

bool broadcasts_to(const std::vector<Size>& sizes, const std::vector<Size>& whole) {
  return sizes.size() <= whole.size() &&
         std::equal(sizes.rbegin(), sizes.rend(), whole.rbegin(), [](const Size& own, const Size& other) {
           return own == other || own == Size(own.size(), 1);
         });
}

}  // namespace

Step Expansion::step_of(const std::string& rule) {
  constexpr std::string_view begins = "# program\n";
  constexpr std::string_view ends = "# later\n";
  const std::size_t code = rule.find(begins);
  const std::size_t change = std::min(rule.find(ends), rule.size());
  const std::size_t first = code == std::string::npos ? 0 : code + begins.size();
  // Holes add to these parts as they are filled.
  const std::string definitions = code == std::string::npos ? "" : expand(rule.substr(0, code));
  step_.definitions += definitions;
  const std::string body = expand(rule.substr(first, change - first));
  step_.code += body;
  if (change < rule.size()) step_.change = expand(rule.substr(change + ends.size()));
  return step_;
}

std::string Expansion::expand(std::string_view text) {
  static const std::set<std::string> take_argument{"about", "global", "input",  "like", "operand",
                                                   "rank",  "same",   "tensor", "var"};
  std::string result;
  for (std::size_t at = 0; at < text.size();) {
    if (text[at] != '$') {
      result += text[at++];
      continue;
    }
    const std::size_t begin = ++at;
    // A name may end with an underscore that is no part of it, as in `$unary_(`.
    while (at < text.size() && is_word_letter(text[at]) &&
           (text[at] != '_' || (at + 1 < text.size() && std::isalpha(text[at + 1]) != 0)))
      ++at;
    const std::string hole(text.substr(begin, at - begin));
    if (hole.empty()) {
      result += expand(random_.pick(alternatives_at(text, at)));
    } else if (take_argument.contains(hole)) {
      result += fill(hole, fmt::to_string(fmt::join(alternatives_at(text, at), "|")));
    } else {
      // A word in capitals is drawn anew each time.
      const bool is_kept = std::islower(hole.front()) != 0;
      const std::string filling = is_kept && bound_.contains(hole) ? bound_.at(hole) : fill(lower_case(hole));
      result += is_kept ? bound_[hole] = filling : filling;
    }
  }
  return result;
}

std::string Expansion::fresh(char kind) {
  return made_.emplace_back(fmt::format("{}{}", kind, sketch_.names++));
}

std::string Expansion::fill(const std::string& numbered) {
  const std::string hole = numbered.substr(0, numbered.find_last_not_of("0123456789") + 1);
  if (rules_.words.contains(hole)) return expand(random_.pick(rules_.words.at(hole)));
  if (hole == "out") return fresh('t');
  if (hole == "name" || hole == "class")
    return fmt::format("{}{}", hole == "name" ? "name" : "Class", sketch_.names++);
  if (hole == "seed") return std::to_string(random_.between(0, 99));
  if (hole == "size") return std::to_string(draw_length());
  if (hole == "x") return subject().name;
  if (hole == "xtype") return "torch." + subject().dtype;
  if (hole == "y") return tensor_like(subject().sizes, subject().dtype, /*may_broadcast=*/true);
  if (hole == "z") return tensor_like(subject().sizes, subject().dtype, /*may_broadcast=*/false);
  if (hole == "w" || hole == "alias" || hole == "argument") {
    const Variable* other = pick([&](const Variable& each) {
      return each.is_tensor() &&
             (hole == "w" || (hole == "alias" ? each.storage == subject().storage : each.is_input()));
    });
    if (other == nullptr) throw Unfit();
    return other->name;
  }
  const auto rank = std::ssize(subject().sizes);
  const auto signed_axis = [&](std::int64_t index) {
    return std::to_string(random_.chance(0.3) ? index - rank : index);
  };
  if (hole == "shape") return spelled(subject().sizes);
  if (hole == "reshaped") return new_shape();
  if (hole == "order") return fmt::format("{}", fmt::join(random_.permutation(rank), ", "));
  if (hole == "subscript") return subscript();
  if (hole == "d") return signed_axis(static_cast<std::int64_t>(axis()));
  if (hole == "e" && rank > 1)
    return signed_axis((static_cast<std::int64_t>(axis()) + random_.between(1, rank - 1)) % rank);
  if (hole == "at") return fmt::to_string(fmt::join(Words(axis(), ":, "), ""));
  if (hole == "extent") return spelled(subject().sizes[axis()]);
  if (hole == "last" && rank > 0) return spelled(constant(subject().sizes.back().front()));
  if (hole == "channels" && rank > 1) return spelled(constant(subject().sizes[1].front()));
  if (hole == "i" && length() > 0)
    return std::to_string(random_.between(random_.chance(0.2) ? -length() : 0, length() - 1));
  if (hole == "k" && length() > 0)
    return std::to_string(
        random_.between(1, random_.chance(0.6) ? std::min<std::int64_t>(length(), 4) : length()));
  if (contains(std::array{"e", "last", "channels", "i", "k"}, hole)) throw Unfit();
  throw SystemError("a rule has the unknown hole ${}", hole);
}

std::string Expansion::fill(const std::string& hole, const std::string& argument) {
  const std::string text = expand(argument);
  if (hole == "operand") return operand(text);
  if (hole == "like") return like(text);
  if (hole == "same") return text.empty() ? bound_["same"] : bound_["same"] = text;
  if (hole == "var") {
    if (!bound_.contains("var " + text)) bound_["var " + text] = variable_of_type(text);
    return bound_.at("var " + text);
  }
  if (hole == "about") {
    const std::int64_t number = std::stoll(text);
    if (resized_.contains(number) && random_.chance(0.9)) return std::to_string(resized_.at(number).front());
    return random_.chance(0.85) || std::abs(number) > 1000
               ? text
               : std::to_string(number + random_.one_of({-1, 1, 1, 2}));
  }
  if (hole == "rank") {
    const std::size_t rank = std::stoul(text);
    const Variable* found =
        pick([&](const Variable& each) { return each.is_tensor() && each.sizes.size() == rank; });
    if (!subject_)
      subject_ = found != nullptr ? *found : new_input(draw_sizes(rank), dtype_beside(sketch_.dtype));
    return subject_->name;
  }
  if (hole == "tensor") {
    std::vector<Size> sizes;
    for (const std::string& each : split(text, ", "))
      sizes.push_back(each == "n" ? sketch_.lengths : constant(std::stoll(each)));
    Variable made = new_input(sizes, subject_ ? subject_->dtype : sketch_.dtype);
    if (!subject_) subject_ = made;
    return made.name;
  }
  const std::string name = fresh(hole == "input" ? 'x' : 'g');
  (hole == "input" ? step_.inputs : step_.definitions) += fmt::format("{} = {}\n", name, text);
  return name;
}

const Variable* Expansion::pick(const std::function<bool(const Variable&)>& fits) {
  // What is late and unread is likelier, so that values form chains that can be fused. So is
  // what has a gradient, so that the backward pass is long too.
  std::vector<double> weights;
  weights.reserve(sketch_.variables.size());
  for (const Variable& each : sketch_.variables)
    weights.push_back(!fits(each)
                          ? 0
                          : static_cast<double>(weights.size() + 2) *
                                (sketch_.read.contains(each.name) ? 1 : 6) * (each.has_gradient ? 3 : 1));
  return std::reduce(weights.begin(), weights.end()) > 0 ? &sketch_.variables[random_.weighted(weights)]
                                                         : nullptr;
}

const Variable& Expansion::subject() {
  if (subject_) return *subject_;
  const Variable* found = random_.chance(0.07) ? nullptr : pick(&Variable::is_tensor);
  const std::size_t rank = random_.one_of({0, 1, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 4});
  return subject_.emplace(found != nullptr ? *found
                                           : new_input(draw_sizes(rank), dtype_beside(sketch_.dtype)));
}

std::size_t Expansion::axis() {
  if (subject().sizes.empty()) throw Unfit();
  if (!axis_) axis_ = random_.between(0, std::ssize(subject().sizes) - 1);
  return *axis_;
}

std::int64_t Expansion::length() { return std::ranges::min(subject().sizes[axis()]); }

std::int64_t Expansion::draw_length() {
  if (sketch_.has_odd_values && random_.chance(0.04)) return 0;
  return random_.chance(0.3) ? random_.pick(long_lengths) : random_.one_of({1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7});
}

std::vector<Size> Expansion::draw_sizes(std::size_t rank) {
  for (;;) {
    std::vector<Size> sizes;
    while (sizes.size() < rank) {
      // Equal sizes let more rules fit, and get one symbol under dynamic shapes.
      const bool repeats = !sizes.empty() && random_.chance(0.25);
      sizes.push_back(repeats                                       ? sizes.back()
                      : sketch_.has("sizes") && random_.chance(0.4) ? sketch_.lengths
                                                                    : constant(draw_length()));
    }
    if (elements_of(sizes) <= most_input_elements) return sizes;
  }
}

std::string Expansion::spelled(const Size& size) const {
  const Size& n = sketch_.lengths;
  if (size == constant(size.front())) return std::to_string(size.front());
  const auto other =
      std::ranges::find_if(n, [&](std::int64_t each) { return each != n.front(); }) - n.begin();
  if (other == std::ssize(n)) throw Unfit();
  const std::int64_t factor = (size[other] - size.front()) / (n[other] - n.front());
  const std::int64_t rest = size.front() - factor * n.front();
  if (!std::ranges::equal(size, n, {}, {}, [&](std::int64_t each) { return factor * each + rest; }))
    throw Unfit();
  return (factor == 1 ? "n" : fmt::format("{} * n", factor)) + (rest == 0 ? "" : fmt::format(" {:+}", rest));
}

std::string Expansion::spelled(const std::vector<Size>& sizes) const {
  std::string text;
  for (const Size& size : sizes) text += spelled(size) + ", ";
  return "(" + text + ")";
}

std::string Expansion::dtype_beside(const std::string& dtype) {
  return sketch_.has("types") && random_.chance(0.25) ? expand("$Type") : dtype;
}

Variable Expansion::new_input(const std::vector<Size>& sizes, const std::string& dtype) {
  if (elements_of(sizes) > 4 * most_input_elements) throw Unfit();
  Variable made{fresh('x'), "Tensor", dtype, sizes};
  bound_["it"] = made.name;
  bound_["its_shape"] = spelled(sizes);
  bound_["its_type"] = dtype == "float32" ? "" : ", torch." + dtype;
  const auto add = [&](std::string_view word) { step_.inputs += expand(word) + "\n"; };
  const bool is_float = mentions(dtype, "float");
  add(dtype == "bool" ? "$New_flags" : "$New_tensor");
  if (dtype != "bool" && sketch_.has_odd_values && random_.chance(0.5))
    add(is_float ? "$Odd_floats" : "$Odd_integers");
  if (sketch_.has("layouts") && !sizes.empty() && random_.chance(0.6))
    add(sizes.size() == 4 && random_.chance(0.5)  ? "$Image_layout"
        : sizes.size() > 1 && random_.chance(0.6) ? "$Matrix_layout"
                                                  : "$Any_layout");
  if (sketch_.has("backward") && (is_float || mentions(dtype, "complex")) && random_.chance(0.75))
    add("$Needs_gradient");
  return made;
}

std::string Expansion::tensor_like(std::vector<Size> sizes, const std::string& dtype, bool may_broadcast) {
  const Variable* found = pick([&](const Variable& each) {
    return each.is_tensor() &&
           (may_broadcast ? broadcasts_to(each.sizes, sizes) : each.sizes == sizes && each.dtype == dtype) &&
           (!subject_ || each.name != subject_->name || random_.chance(0.3));
  });
  if (found != nullptr && random_.chance(0.65)) return found->name;
  if (may_broadcast && !sizes.empty() && random_.chance(0.35)) {
    if (random_.chance(0.5)) {
      sizes.erase(sizes.begin(), sizes.begin() + random_.between(1, std::ssize(sizes)));
    } else {
      sizes[random_.between(0, std::ssize(sizes) - 1)] = constant(1);
    }
  }
  return new_input(sizes, may_broadcast || random_.chance(0.3) ? dtype_beside(dtype) : dtype).name;
}

std::string Expansion::operand(const std::string& argument) {
  const Words words = split(argument, " ");
  if (first_operand_ && words == *first_operand_ && subject_) return expand("$($Y|$Z|$Z)");
  const bool is_first = !first_operand_;
  if (is_first) {
    first_operand_ = words;
    resizes_ = random_.chance(0.5);
    // A value of the program is worth more than a new input, since the call can then be fused with others.
    const bool keeps_rank = random_.chance(0.6);
    const Variable* found = pick([&](const Variable& each) {
      return each.is_tensor() && (!keeps_rank || each.sizes.size() + 1 == words.size());
    });
    if (found != nullptr && random_.chance(0.6)) {
      subject_ = *found;
      for (std::size_t index = 0; keeps_rank && index < found->sizes.size(); ++index)
        resized_.try_emplace(std::stoll(words[index + 1]), found->sizes[index]);
      return found->name;
    }
  }
  std::vector<Size> sizes;
  for (const std::string& word : std::span(words).subspan(1)) {
    const std::int64_t length = std::stoll(word);
    if (resizes_ && length > 1 && !resized_.contains(length))
      resized_[length] = random_.chance(0.5) ? draw_sizes(1).front() : constant(length);
    sizes.push_back(resized_.contains(length) ? resized_.at(length) : constant(length));
  }
  if (!is_first)
    return tensor_like(sizes, subject_ ? subject_->dtype : words.front(), /*may_broadcast=*/false);
  return subject_
      .emplace(new_input(sizes, dtype_beside(words.front() == "float32" ? sketch_.dtype : words.front())))
      .name;
}

std::string Expansion::like(const std::string& expression) {
  Trial probe = sketch_.trial;
  probe.steps.push_back({step_.definitions, step_.inputs, "probe = " + expression});
  probe.names = {"probe"};
  probe.allows_nan = probe.is_probe = true;
  const std::vector<Variable> found = try_out_(probe).variables;
  if (found.empty() || !found.front().is_tensor()) throw Unfit();
  return tensor_like(found.front().sizes, found.front().dtype, /*may_broadcast=*/false);
}

std::string Expansion::variable_of_type(const std::string& numbered) {
  const std::string type = numbered.substr(0, numbered.find_last_not_of("0123456789") + 1);
  const Variable* found = pick([&](const Variable& each) { return lower_case(each.type) == type; });
  if (found != nullptr && random_.chance(0.75)) return found->name;
  // Dynamo treats what is made in the program, given to it, and global in three ways.
  const char kind = random_.one_of({'t', 't', 'x', 'g'});
  bound_["element"] = kind == 't' ? expand("$($x|$Number)") : expand("$Outer_element");
  const std::string value = expand("$New_" + type);
  const std::string name = fresh(kind);
  (kind == 't'   ? step_.code
   : kind == 'x' ? step_.inputs
                 : step_.definitions) += fmt::format("{} = {}\n", name, value);
  return name;
}

std::string Expansion::new_shape() {
  // The first axis whose size varies is left for PyTorch to work out.
  std::vector<std::int64_t> lengths(random_.between(1, 4), 1);
  bool varies = false;
  for (const Size& size : subject().sizes) {
    varies |= size != constant(size.front());
    for (std::int64_t rest = size == constant(size.front()) ? size.front() : 1, factor = 2; rest > 1;
         ++factor) {
      for (; rest % factor == 0; rest /= factor)
        lengths[random_.between(0, std::ssize(lengths) - 1)] *= factor;
    }
  }
  if (varies || random_.chance(0.4)) lengths[random_.between(0, std::ssize(lengths) - 1)] = -1;
  return fmt::format("{}", fmt::join(lengths, ", "));
}

std::string Expansion::subscript() {
  Words parts;
  const std::optional<std::size_t> chosen = axis_;
  for (std::size_t index = 0; index < subject().sizes.size(); ++index) {
    axis_ = index;
    parts.push_back(expand("$Axis_subscript"));
    if (random_.chance(0.35)) break;
  }
  axis_ = chosen;
  return parts.empty() ? "..." : fmt::to_string(fmt::join(parts, ", "));
}

}  // namespace jostle::library
