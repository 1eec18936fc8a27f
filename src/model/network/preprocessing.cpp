#include "model/network/preprocessing.hpp"

#include <fmt/ranges.h>

#include "base/errors.hpp"
#include "model/data/text_file.hpp"
#include "model/network/image_processor.hpp"

namespace jostle::model {
namespace {

constexpr int max_side = 4096;
/// Models for images this large are trained on crops, as is usual for ImageNet.
constexpr int cropped_side = 128;
constexpr double usual_crop = 0.875;
constexpr int usual_side = 224;
const std::vector<std::string> channel_orders{"rgb", "bgr", "grey", "gray"};

const std::vector<Scaling> all_presets{
    {255, {0}, {1}, false, "unit"},
    {255, {0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}, false, "imagenet"},
    {255, {0.5}, {0.5}, false, "symmetric"},
    {1, {0}, {1}, false, "raw"},
    {1, {104, 117, 123}, {1}, true, "caffe"},
    {255, {0.4914, 0.4822, 0.4465}, {0.2470, 0.2435, 0.2616}, false, "cifar"},
    {255, {0.1307}, {0.3081}, false, "mnist"},
    {1, {0}, {1}, true, "raw-bgr"},
    {1, {128}, {1}, false, "signed"},
};

Json json_of(const Scaling& scaling) {
  Json json{{"divide_by", scaling.divide_by},
            {"mean", scaling.mean},
            {"std", scaling.deviation},
            {"channels", scaling.bgr ? "BGR" : "RGB"}};
  if (!scaling.name.empty()) json["preset"] = scaling.name;
  return json;
}

/// A number, a list of them, or text such as "0.5, 0.5".
std::vector<double> numbers_at(const Json& given, const char* key, std::vector<double> fallback) {
  if (!given.contains(key)) return fallback;
  std::vector<double> numbers;
  for (const std::string& word : split(to_text(given.at(key)), "[](),;x \""))
    numbers.push_back(parse_number(word).value_or(NAN));
  if (numbers.empty() || std::ranges::any_of(numbers, [](double number) { return std::isnan(number); }))
    throw InputError("preprocessing: {} must be numbers, not {}", key, to_text(given.at(key)));
  return numbers;
}

std::string word_at(const Json& given, const char* key, const std::vector<std::string>& choices) {
  if (!given.contains(key)) return "";
  std::string word = given.at(key).is_string() ? lower_case(one_line(given.at(key).get<std::string>())) : "";
  if (contains(choices, word)) return word;
  throw InputError("preprocessing: {} must be {}, not {}", key, fmt::join(choices, " or "),
                   to_text(given.at(key)));
}

/// The choice whose name is at `key`, or the first.
template <class Choice>
Choice choice_at(const Json& given, const char* key, std::vector<std::string> names) {
  const std::vector<std::string> all = names;
  std::erase(names, "");
  const auto found = std::ranges::find(all, word_at(given, key, names));
  return static_cast<Choice>(found == all.end() ? 0 : found - all.begin());
}

Framing framing_in(const Json& given, bool is_large) {
  const std::vector<double> crop =
      numbers_at(given, "crop", {is_large && !given.contains("resize") ? usual_crop : 1});
  if (crop != std::vector{0.0} &&
      (crop.size() > 2 || std::ranges::min(crop) < 0.1 || std::ranges::max(crop) > 2))
    throw InputError("preprocessing: crop must be from 0.1 to 1, or up to 2 to pad, or 0 to stretch");
  return {{crop.front(), crop.back()},
          choice_at<Resize>(given, "resize", resize_names),
          choice_at<Centre>(given, "centre", centre_names),
          choice_at<Filter>(given, "filter", filter_names)};
}

Scaling scaling_in(const Json& given, int channels) {
  Scaling scaling{.mean = numbers_at(given, "mean", {0}),
                  .deviation = numbers_at(given, "std", {1}),
                  .bgr = word_at(given, "channels", channel_orders) == "bgr",
                  .name = given.value("preset", "")};
  scaling.divide_by =
      numbers_at(given, "divide_by", {std::ranges::max(scaling.mean) > 1 ? 1.0 : 255.0}).front();
  for (std::vector<double>* values : {&scaling.mean, &scaling.deviation}) {
    if (std::ranges::min(*values) == std::ranges::max(*values)) values->resize(1);
    if (values->size() != 1 && std::ssize(*values) != channels)
      throw InputError("preprocessing: mean or std has {} values, and the model takes {}", values->size(),
                       counted(channels, "channel"));
  }
  if (scaling.divide_by <= 0 || std::ranges::min(scaling.deviation) <= 0)
    throw InputError("preprocessing: divide_by and std must be above 0");
  return scaling;
}

/// Height, width and channels as the model declares them. Negative ones are unknown.
Shape declared_image(const Shape& shape, bool channels_last, const std::function<Image()>& example) {
  if (shape.size() == 4)
    return channels_last ? Shape{shape[1], shape[2], shape[3]} : Shape{shape[2], shape[3], shape[1]};
  if (shape.size() == 3) return {shape[1], shape[2], 1};
  for (const std::int64_t channels : {1, 3}) {
    const std::int64_t side = std::llround(std::sqrt(std::max<std::int64_t>(shape[1], 0) / channels));
    if (side * side * channels == shape[1]) return {side, side, channels};
  }
  const Image image = example();
  return std::ssize(image.values) == shape[1] ? Shape{image.height, image.width, image.channels}
                                              : Shape{0, 0, 0};
}

std::vector<Scaling> presets_for(int channels, Type input_type, bool is_large, const std::string& order) {
  std::vector<Scaling> suitable;
  std::ranges::copy_if(all_presets, std::back_inserter(suitable), [&](const Scaling& preset) {
    if (channels == 1 && (preset.bgr || preset.mean.size() > 1)) return false;
    if (input_type == Type::uint8) return preset.name.starts_with("raw");
    if (preset.name == "mnist" && channels > 1) return false;
    return (preset.name == "signed") == (input_type == Type::int8) && preset.name != "raw-bgr";
  });
  if (is_large)
    std::ranges::stable_partition(suitable, [](const Scaling& preset) { return preset.name == "imagenet"; });
  for (Scaling& preset : suitable) {
    if (order.empty() || preset.bgr == (order == "bgr")) continue;
    preset.bgr = !preset.bgr;
    std::ranges::reverse(preset.mean);
    std::ranges::reverse(preset.deviation);
  }
  return suitable;
}

}  // namespace

Json preset_named(const std::string& name) {
  const auto found = std::ranges::find(all_presets, lower_case(name), &Scaling::name);
  if (found != all_presets.end()) return json_of(*found);
  throw InputError("--preprocess {}: no such file or preset; the presets are {}", name,
                   fmt::join(map_to_vector(all_presets, &Scaling::name), ", "));
}

Json vector_preprocessing(std::int64_t size) {
  return {{"size", {1, size}}, {"channels", "grey"}, {"divide_by", 1}};
}

bool states_scaling(const Json& given) {
  return given.contains("mean") || given.contains("std") || given.contains("divide_by");
}

Json read_preprocessing(const fs::path& file, const std::string& model_type) try {
  const Json document =
      Json::parse(read_text(file), nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  if (!document.is_object()) throw InputError("{}: not a JSON object", file.string());
  Json given = Json::object();
  for (const auto& [key, value] : document.items()) {
    if (!value.is_null()) given[lower_case(one_line(key))] = value;
  }
  if (given.contains("pretrained_cfg")) return from_timm(given.at("pretrained_cfg"));
  if (is_image_processor(given)) {
    try {
      return from_image_processor(document, model_type);
    } catch (const InputError& error) {
      throw InputError("{}: {}", file.string(), error.what());
    }
  }
  constexpr std::array keys{"preset", "layout", "channels", "divide_by", "mean",  "std",
                            "size",   "crop",   "resize",   "centre",    "filter"};
  for (const auto& [key, value] : given.items()) {
    if (!contains(keys, key))
      throw InputError("{}: unknown key '{}'; the keys are {}", file.string(), key, fmt::join(keys, ", "));
  }
  Json whole = given.contains("preset") ? preset_named(given.at("preset")) : Json::object();
  whole.update(given);
  return whole;
} catch (const Json::exception& error) {
  const std::string_view message = error.what();
  throw InputError("{}: not valid as preprocessing: {}", file.string(),
                   message.substr(message.find(' ') + 1));
}

Preprocessing::Preprocessing(const Json& given, const Anatomy& anatomy, const fs::path& model,
                             const std::function<Image()>& example)
    : rank(anatomy.input_shape.size()) {
  const Shape& shape = anatomy.input_shape;
  const auto is_depth = [&](std::size_t axis) { return rank == 4 && (shape[axis] == 1 || shape[axis] == 3); };
  const std::string layout = word_at(given, "layout", {"nchw", "nhwc"});
  // One file beside several models cannot overrule what a model's own shape says.
  channels_last = is_depth(1) != is_depth(3)
                      ? is_depth(3)
                      : (layout.empty() ? rank == 4 && anatomy.transposes_input : layout == "nhwc");
  const bool is_row =
      rank == 2 && numbers_at(given, "size", {}) == std::vector{1.0, static_cast<double>(shape[1])};
  const Shape image = is_row ? Shape{1, shape[1], 1} : declared_image(shape, channels_last, example);
  if ((image[2] >= 0 && image[2] != 1 && image[2] != 3) || (rank == 2 && shape[1] < 4) ||
      std::max(image[0], image[1]) > max_side) {
    throw InputError(
        "{}: not an image classifier: its input [{}] holds no grey or RGB image of up to {} pixels a side",
        model.string(), fmt::join(shape, ", "), max_side);
  }
  channels = image[2] < 0 ? example().channels : static_cast<int>(image[2]);
  std::vector<double> size = numbers_at(given, "size", {});
  if (size.empty() && (image[0] < 0 || image[1] < 0)) {
    const Image first = example();
    const bool is_small = std::max(first.height, first.width) <= usual_side;
    size = {static_cast<double>(is_small ? first.height : usual_side),
            static_cast<double>(is_small ? first.width : usual_side)};
  }
  if (!size.empty() && (size.size() > 2 || std::ranges::min(size) < 1 || std::ranges::max(size) > max_side))
    throw InputError("preprocessing: size must be a side, or a height and a width, from 1 to {}", max_side);
  height = image[0] < 0 ? static_cast<int>(size.front()) : static_cast<int>(image[0]);
  width = image[1] < 0 ? static_cast<int>(size.back()) : static_cast<int>(image[1]);
  framing = framing_in(given, std::min(height, width) >= cropped_side);
  presets = presets_for(channels, anatomy.input_type, std::min(height, width) >= cropped_side,
                        word_at(given, "channels", channel_orders));
  scaling = states_scaling(given) ? scaling_in(given, channels) : presets.front();
}

Image Preprocessing::fit(Image image) const {
  if (image.channels > channels) image = with_channels(std::move(image), channels);
  at::Tensor fill = at::zeros({1}, at::kByte);
  if (framing.resize == Resize::contain) {
    // As in timm, the border is what the model reads as zero.
    image = with_channels(std::move(image), channels);
    fill = (at::tensor(scaling.mean) * scaling.divide_by).round().clamp(0, 255).to(at::kByte);
    if (scaling.bgr) fill = fill.flip(0);
  }
  return with_channels(framing.apply(std::move(image), height, width, fill), channels);
}

at::Tensor Preprocessing::apply(const at::Tensor& pixels) const {
  at::Tensor x = pixels.to(at::kFloat);
  if (x.size(3) > channels) x = (x * at::tensor({0.299, 0.587, 0.114}, x.options())).sum(3, true);
  if (x.size(1) != height || x.size(2) != width) x = resized(x, height, width, framing.filter);
  x = x.expand({-1, -1, -1, channels});
  if (scaling.bgr) x = x.flip(3);
  // A whole row of each, since ATen vectorises only along the last axis.
  const auto row = [&](const std::vector<double>& values) {
    return at::tensor(values, x.options().requires_grad(std::nullopt)).expand({width, channels}).contiguous();
  };
  x = (x / scaling.divide_by - row(scaling.mean)) / row(scaling.deviation);
  return (channels_last ? x : x.permute({0, 3, 1, 2})).reshape(input_shape(x.size(0)));
}

Shape Preprocessing::input_shape(std::int64_t images) const {
  if (rank == 2) return {images, std::int64_t{height} * width * channels};
  if (rank == 3) return {images, height, width};
  return channels_last ? Shape{images, height, width, channels} : Shape{images, channels, height, width};
}

Json Preprocessing::to_json() const {
  Json json = json_of(scaling);
  if (channels == 1) json["channels"] = "grey";
  json.update({{"layout", channels_last ? "NHWC" : "NCHW"},
               {"size", {height, width}},
               {"crop", framing.crop[0] == framing.crop[1] ? Json(framing.crop[0]) : Json(framing.crop)},
               {"filter", filter_names.at(static_cast<std::size_t>(framing.filter))}});
  if (framing.resize != Resize::unless_sized) {
    json.update({{"resize", resize_names.at(static_cast<std::size_t>(framing.resize))},
                 {"centre", centre_names.at(static_cast<std::size_t>(framing.centre))}});
  }
  return json;
}

std::string Preprocessing::describe() const {
  if (is_vector()) return fmt::format("rows of {}", counted(width, "number"));
  const auto text = [](const std::vector<double>& values) {
    return values.size() == 1 ? fmt::format("{:g}", values[0])
                              : fmt::format("[{:g}]", fmt::join(values, ", "));
  };
  std::string formula = scaling.divide_by == 1 ? "pixel" : fmt::format("pixel / {:g}", scaling.divide_by);
  if (scaling.mean != std::vector{0.0}) formula += " - " + text(scaling.mean);
  if (scaling.deviation != std::vector{1.0})
    formula = fmt::format("({}) / {}", formula, text(scaling.deviation));
  const std::string crop =
      text(framing.crop[0] == framing.crop[1] ? std::vector{framing.crop[0]}
                                              : std::vector{framing.crop[0], framing.crop[1]});
  const std::string resize = framing.resize == Resize::unless_sized
                                 ? "assumed for other sizes"
                                 : "with resize " + resize_names.at(static_cast<std::size_t>(framing.resize));
  return fmt::format("{}×{} {}, {}, {}, {}", width, height,
                     channels == 1 ? "grey" : (scaling.bgr ? "BGR" : "RGB"), channels_last ? "NHWC" : "NCHW",
                     formula, framing.crop[0] == 0 ? "stretched" : fmt::format("crop {} {}", crop, resize));
}

}  // namespace jostle::model
