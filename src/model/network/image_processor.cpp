// This follows transformers 5.27 with its torchvision backend. tests/end_to_end/test_pixels.py holds every
// processor against the real one.
#include "model/network/image_processor.hpp"

#include "base/errors.hpp"

namespace jostle::model {
namespace {

struct Processor {
  std::string_view name;
  /// The models that have it, between spaces.
  std::string_view model_types;
  /// Whether a lone number for `size` is the shorter side, and not both.
  bool keeps_shape;
  /// Where they differ from `usual_defaults`. A `statistics` names a mean and a deviation.
  std::string_view defaults;
};

constexpr std::string_view usual_defaults = R"({
  "do_resize": true, "size": 224, "resample": 3, "do_center_crop": true, "crop_size": 224,
  "do_rescale": true, "do_normalize": true, "statistics": "halves"})";

constexpr auto processors = std::to_array<Processor>({
    {"Beit", "beit data2vec-vision", false, R"({"do_center_crop": false})"},
    {"Bit", "bit dinov2 focalnet hiera", true, R"({"statistics": "clip"})"},
    {"CLIP", "clip metaclip_2", true, R"({"statistics": "clip"})"},
    {"ConvNext", "convnext convnextv2 cvt regnet resnet", true,
     R"({"size": 384, "crop_pct": 0.875, "do_center_crop": false})"},
    {"DeiT", "deit", false, R"({"size": 256})"},
    {"EfficientNet", "efficientnet", false,
     R"({"size": 346, "do_center_crop": false, "crop_size": 289, "include_top": true})"},
    {"Levit", "levit", true, R"({"statistics": "imagenet"})"},
    {"MobileNetV1", "mobilenet_v1", true, R"({"size": 256, "resample": 2})"},
    {"MobileNetV2", "mobilenet_v2", true, R"({"size": 256, "resample": 2})"},
    {"MobileViT", "mobilevit mobilevitv2", true, R"({"crop_size": 256, "do_flip_channel_order": true})"},
    {"Perceiver", "perceiver", false, R"({"crop_size": 256, "statistics": "imagenet"})"},
    {"PoolFormer", "poolformer", true, R"({"crop_pct": 0.9, "statistics": "imagenet"})"},
    {"PPLCNet", "pp_lcnet", false, R"({"resize_short": 256, "resample": 2, "statistics": "reversed"})"},
    {"Pvt", "pvt pvt_v2", false, R"({"do_center_crop": false, "statistics": "imagenet"})"},
    {"Segformer", "segformer", false,
     R"({"size": 512, "resample": 2, "do_center_crop": false, "statistics": "imagenet"})"},
    {"Siglip", "siglip", true, R"({"size": [224, 224], "do_center_crop": false})"},
    {"ViT", "vit vit_msn dinat ijepa swiftformer swin swinv2", false,
     R"({"resample": 2, "do_center_crop": false})"},
});

using Numbers = std::vector<double>;

const std::map<std::string, std::pair<Numbers, Numbers>> statistics{
    {"halves", {{0.5}, {0.5}}},
    {"imagenet", {{0.485, 0.456, 0.406}, {0.229, 0.224, 0.225}}},
    {"reversed", {{0.406, 0.456, 0.485}, {0.225, 0.224, 0.229}}},
    {"clip", {{0.48145466, 0.4578275, 0.40821073}, {0.26862954, 0.26130258, 0.27577711}}}};

InputError cannot_imitate(std::string_view what) {
  return InputError(
      "Jostle cannot imitate {}; describe the model's input in a preprocessing.json, and name that with "
      "--preprocess",
      what);
}

/// A null does not bring the default back: it turns a step off.
Json without_nulls(const Json& config) {
  Json plain = Json::object();
  for (const auto& [key, value] : config.items()) {
    if (!value.is_null()) {
      plain[key] = value;
    } else if (key.starts_with("do_") ||
               contains(std::array{"include_top", "crop_pct", "resize_short"}, key)) {
      plain[key] = false;
    }
  }
  return plain;
}

/// A file that names neither a processor nor a model is read by its own keys, where they leave no doubt.
const Processor& processor_of(Json& config, const std::string& model_type) {
  std::string name = config.value("image_processor_type", config.value("feature_extractor_type", ""));
  const auto found = std::ranges::find_if(processors, [&](const Processor& each) {
    return name.empty() ? contains(split(each.model_types, " "), model_type)
                        : name.starts_with(fmt::format("{}ImageProcessor", each.name)) ||
                              name == fmt::format("{}FeatureExtractor", each.name);
  });
  if (found != processors.end()) return *found;
  if (!name.empty()) throw cannot_imitate("the image processor " + one_line(name, 100));
  config.emplace("do_center_crop", config.contains("crop_size"));
  config.emplace("do_normalize", config.contains("image_mean"));
  const bool crops = config.at("do_center_crop");
  if (crops && config.value("size", Json()).is_number())
    throw cannot_imitate("a processor without an image_processor_type, whose size may be one side or both");
  if (!config.contains("size")) config["has_no_size"] = true;
  name = config.contains("crop_pct") ? (crops ? "PoolFormer" : "ConvNext")
                                     : (config.contains("do_flip_channel_order") ? "MobileViT" : "ViT");
  return *std::ranges::find(processors, name, &Processor::name);
}

struct ConfiguredSize {
  ConfiguredSize(const Json& given, bool keeps_shape) {
    const auto has = [&](const char* key) { return given.contains(key) && !given.at(key).is_null(); };
    if (has("longest_edge") || has("max_height")) throw cannot_imitate("the size " + to_text(given));
    is_shorter_side = given.is_number() ? keeps_shape : has("shortest_edge");
    if (given.is_number() || is_shorter_side) {
      sides.fill(given.is_number() ? given : given.at("shortest_edge"));
    } else {
      sides = {given.is_array() ? given.at(0) : given.at("height"),
               given.is_array() ? given.at(1) : given.at("width")};
    }
  }

  /// Height and width.
  std::array<double, 2> sides{};
  bool is_shorter_side;
};

Json framing_of(const Json& config, const Processor& processor) {
  const std::string_view name = processor.name;
  const bool crops = config.at("do_center_crop");
  const ConfiguredSize size(config.at("size"), !config.value("default_to_square", !processor.keeps_shape));
  std::array<double, 2> kept = crops ? ConfiguredSize(config.at("crop_size"), false).sides : size.sides;
  if (!config.at("do_resize").get<bool>()) {
    if (crops && name == "Perceiver") throw cannot_imitate("Perceiver's crop without do_resize");
    return crops ? Json{{"resize", "none"}, {"centre", "down"}, {"size", kept}}
                 : Json{{"resize", "none"}, {"centre", "none"}};
  }
  if (config.contains("has_no_size")) return crops ? Json{{"size", kept}} : Json::object();
  std::array<double, 2> frame = size.sides;
  std::string resize = size.is_shorter_side ? "cover" : "stretch";
  std::string centre = crops || !size.is_shorter_side ? "down" : "none";
  if (name == "ConvNext") {
    constexpr double stretched_side = 384;
    const bool stretches = frame[0] >= stretched_side;
    // Two crops are one unless both round.
    const auto adds_up = [&](double side) { return side <= frame[0] && std::fmod(frame[0] - side, 2) == 0; };
    if (!size.is_shorter_side || (!stretches && !std::ranges::all_of(kept, adds_up)))
      throw cannot_imitate("ConvNeXt's processor with this size and crop_size");
    if (!stretches) frame.fill(std::floor(frame[0] / config.at("crop_pct").get<double>()));
    resize = stretches ? "stretch" : "cover";
    centre = "down";
  } else if (name == "PoolFormer" && config.at("crop_pct") != false) {
    resize = frame[0] == frame[1] ? "cover" : "stretch";
    for (double& side : frame) side = std::floor(side / config.at("crop_pct").get<double>());
  } else if (name == "Levit" && size.is_shorter_side) {
    frame.fill(std::floor(256.0 / 224 * frame[0]));
  } else if (name == "PPLCNet" && config.at("resize_short") != false) {
    if (config.value("size_divisor", 1) != 1) throw cannot_imitate("a size_divisor");
    frame.fill(config.at("resize_short"));
    resize = "cover-rounded";
  } else if (name == "Perceiver" && crops) {
    std::swap(frame, kept);
    resize = "after-crop";
  }
  if (!crops && frame != size.sides && name != "ConvNext") {
    kept = frame;
    centre = "none";
  }
  return {{"size", kept},
          {"crop", {kept[0] / frame[0], kept[1] / frame[1]}},
          {"resize", resize},
          {"centre", centre}};
}

Json scaling_of(const Json& config, std::string_view name) {
  const auto numbers = [&](const char* key, const Numbers& usual) {
    const Json given = config.value(key, Json(usual));
    return given.is_number() ? Numbers{given.get<double>()} : given.get<Numbers>();
  };
  const auto& [usual_mean, usual_deviation] = statistics.at(config.at("statistics"));
  const bool rescales = config.at("do_rescale");
  const bool normalises = config.at("do_normalize") && name != "MobileViT";
  const Numbers stated_deviation = numbers("image_std", usual_deviation);
  Numbers mean = normalises ? numbers("image_mean", usual_mean) : Numbers{0};
  Numbers deviation = normalises ? stated_deviation : Numbers(stated_deviation.size(), 1);
  if (name == "EfficientNet") {
    for (double& value : mean) value += rescales && config.value("rescale_offset", false) ? 1 : 0;
    if (config.at("include_top"))
      std::ranges::transform(deviation, stated_deviation, deviation.begin(), std::multiplies());
  }
  // It alone turns the channels round after it has normalised them.
  if (name == "PPLCNet") {
    std::ranges::reverse(mean);
    std::ranges::reverse(deviation);
  }
  const bool flips = name == "PPLCNet" || (name == "MobileViT" && config.at("do_flip_channel_order"));
  return {{"divide_by", rescales ? 1 / config.value("rescale_factor", 1.0 / 255) : 1},
          {"mean", mean},
          {"std", deviation},
          {"channels", flips ? "BGR" : "RGB"}};
}

}  // namespace

bool is_image_processor(const Json& config) {
  constexpr std::array keys{
      "image_mean",           "do_normalize",          "do_rescale", "do_resize", "do_center_crop",
      "image_processor_type", "feature_extractor_type"};
  return std::ranges::any_of(keys, [&](const char* key) { return config.contains(key); });
}

Json from_image_processor(const Json& given, const std::string& model_type) {
  Json config = without_nulls(given);
  config.erase("statistics");
  const Processor& processor = processor_of(config, model_type);
  Json whole = Json::parse(usual_defaults);
  whole.update(Json::parse(processor.defaults));
  whole.update(config);
  if (whole.value("use_square_size", false) || (whole.value("do_pad", false) && whole.contains("pad_size")))
    throw cannot_imitate(whole.contains("pad_size") ? "do_pad" : "use_square_size");
  // By Pillow's numbers.
  constexpr std::array filters{"nearest", "lanczos", "bilinear", "bicubic"};
  const Json& filter = whole.at("resample");
  if (!filter.is_number_unsigned() || filter >= filters.size())
    throw cannot_imitate("resample " + to_text(filter));
  Json form = scaling_of(whole, processor.name);
  form.update(framing_of(whole, processor));
  form["filter"] = filters.at(filter);
  return form;
}

Json from_timm(const Json& config) {
  const auto at = [&](const char* key, const Json& usual) {
    return config.contains(key) && !config.at(key).is_null() ? config.at(key) : usual;
  };
  const Json input = at("input_size", {3, 224, 224});
  const std::array<double, 2> size{input.at(1), input.at(2)};
  const double part = at("crop_pct", 0.875);
  const std::array frame{std::floor(size[0] / part), std::floor(size[1] / part)};
  const Json mode = at("crop_mode", "center");
  const char* centred = frame[0] == frame[1] ? "cover" : "cover-rounded";
  return {{"divide_by", 255},
          {"mean", at("mean", statistics.at("imagenet").first)},
          {"std", at("std", statistics.at("imagenet").second)},
          {"size", size},
          {"crop", {size[0] / frame[0], size[1] / frame[1]}},
          {"resize", mode == "squash" ? "stretch" : (mode == "border" ? "contain" : centred)},
          {"centre", "even"},
          {"filter", at("interpolation", "bicubic")}};
}

}  // namespace jostle::model
