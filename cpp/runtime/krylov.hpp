// Solving A x = b when A can only be multiplied by.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "runtime/types.hpp"

namespace trailmix {

using Vector = std::vector<double>;
using LinearMap = std::function<Vector(const Vector&)>;

// Restarted GMRES (Saad and Schultz 1986), from x = 0. Gives nothing unless |b - A x| falls below
// `tolerance` within `most_products`.
std::optional<Vector> gmres(const LinearMap& a, const Vector& b, double tolerance,
                            Index most_products);

// Conjugate gradients for a symmetric A, from x = 0, until |b - A x| < tolerance * |b|. `scales` is
// a guess at the diagonal of A's inverse.
Vector conjugate_gradients(const LinearMap& a, const Vector& b, const Vector& scales,
                           double tolerance, Index most_products);

}  // namespace trailmix
