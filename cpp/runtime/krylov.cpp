#include "runtime/krylov.hpp"

#include <cmath>

#include "runtime/vectors.hpp"

namespace trailmix {
namespace {

// Vectors kept before a restart. More converge in fewer products, but each costs memory.
constexpr Index kBasisSize = 60;

double norm(const Vector& x) { return std::sqrt(dot(x, x)); }

Vector scaled(Vector x, double factor) {
  for (double& value : x) value *= factor;
  return x;
}

struct Rotation {
  double cosine;
  double sine;

  void apply(double& a, double& b) const {
    const double first = cosine * a + sine * b;
    b = cosine * b - sine * a;
    a = first;
  }
};

// Adds to x the vector of the residual's Krylov space that leaves the least residual.
void gmres_cycle(const LinearMap& a, const Vector& residual, double tolerance, Vector& x) {
  std::vector<Vector> basis{scaled(residual, 1 / norm(residual))};
  // A on the basis is a Hessenberg matrix, which rotations make triangular column by column.
  std::vector<Vector> columns;
  std::vector<Rotation> rotations;
  Vector target{norm(residual)};  // the residual, rotated likewise; its last entry is what is left
  for (Index j = 0; j < kBasisSize && std::abs(target.back()) > tolerance; ++j) {
    Vector next = a(basis[j]);
    Vector column;
    for (const Vector& earlier : basis) {
      column.push_back(dot(earlier, next));
      add_scaled(next, -column.back(), earlier);
    }
    const double length = norm(next);
    column.push_back(length);
    basis.push_back(scaled(std::move(next), 1 / (length + kTiny)));

    for (Index i = 0; i < j; ++i) rotations[i].apply(column[i], column[i + 1]);
    const double radius = std::hypot(column[j], column[j + 1]);
    if (!(radius > 0)) break;
    rotations.push_back({column[j] / radius, column[j + 1] / radius});
    column[j] = radius;
    target.push_back(0);
    rotations[j].apply(target[j], target[j + 1]);
    columns.push_back(std::move(column));
  }
  for (Index j = std::ssize(columns) - 1; j >= 0; --j) {  // back-substitution
    const double coefficient = target[j] / columns[j][j];
    for (Index i = 0; i < j; ++i) target[i] -= coefficient * columns[j][i];
    add_scaled(x, coefficient, basis[j]);
  }
}

}  // namespace

std::optional<Vector> gmres(const LinearMap& a, const Vector& b, double tolerance,
                            Index most_products) {
  Vector x(b.size());
  Vector residual = b;
  for (Index products = 0; !(norm(residual) <= tolerance); products += kBasisSize) {
    if (products >= most_products) return std::nullopt;
    gmres_cycle(a, residual, tolerance, x);
    residual = b;
    add_scaled(residual, -1, a(x));
  }
  return x;
}

Vector conjugate_gradients(const LinearMap& a, const Vector& b, const Vector& scales,
                           double tolerance, Index most_products) {
  Vector x(b.size());
  Vector residual = b;
  Vector direction(b.size());
  const double goal = tolerance * norm(b);
  double last_size = 1;
  for (Index products = 0; products < most_products && norm(residual) > goal; ++products) {
    Vector guess = residual;
    for (std::size_t i = 0; i < guess.size(); ++i) guess[i] *= scales[i];
    const double size = dot(residual, guess);
    add_scaled(guess, size / last_size, direction);
    direction = std::move(guess);
    last_size = size;

    const Vector product = a(direction);
    const double step = size / dot(direction, product);
    add_scaled(x, step, direction);
    add_scaled(residual, -step, product);
  }
  return x;
}

}  // namespace trailmix
