// How much a fault matters, by what it needs.
#pragma once

#include "compiler/findings/failure.hpp"
#include "protocol/severity.hpp"

namespace jostle {

/// What the case has that real models and their inputs seldom do, such as "an empty tensor".
Names oddities_of(const Trial& trial);

/// Of this very case. It runs the target, to see how wrong an answer is.
Grade grade_of(Trial& trial, const Judgement& judgement, Target& target);

/// The case on ordinary values, types and sizes, in several ways. They need not fail.
std::vector<Trial> ordinary_forms(const Trial& trial);

}  // namespace jostle
