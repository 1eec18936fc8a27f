// What shows that failures of different graphs have one cause.
#pragma once

#include <set>

#include "compiler/findings/failure.hpp"

namespace jostle {

/// The cause of a case that is cured if its empty constants are inputs.
constexpr auto empty_constant = "an empty constant";
/// How a cause ends that begins with the operator whose results the target takes to have other shapes.
constexpr auto misinferred = " has a wrong inferred shape";

/// What alone names the fault, whichever operators are around it, such as "a scale for each axis". Mostly
/// there is no such thing, and it is empty. It runs the target.
std::string cause_of(const Failure& failure, Target& target);

/// Weaker signs, which join two failures of one pass, or of none. They are in no signature.
std::set<std::string> marks_of(const Failure& failure);

}  // namespace jostle
