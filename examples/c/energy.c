// Prints the energy, forces and virial of one frame, with dpsinter's C API.
//
// Usage: energy MODEL < FRAME. The frame is the number of atoms, the three cell vectors, and for
// each atom its type and position.
#include <dpsinter/dpsinter.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int good, const char* message) {
  if (good) return;
  fprintf(stderr, "energy: %s\n", message);
  exit(EXIT_FAILURE);
}

static void check_status(dpsinter_status status) {
  check(status == DPSINTER_OK, dpsinter_message());
}

static void read_numbers(double* values, size_t count) {
  for (size_t i = 0; i < count; ++i) check(scanf("%lf", &values[i]) == 1, "expected a number");
}

static void print_rows(const char* label, const double* values, size_t rows) {
  for (const double* row = values; row < values + 3 * rows; row += 3) {
    printf("%s %.17g %.17g %.17g\n", label, row[0], row[1], row[2]);
  }
}

int main(int argc, char** argv) {
  check(argc == 2, "usage: energy MODEL < FRAME");
  dpsinter_model* model = NULL;
  const dpsinter_options options = {.size = sizeof options, .threads = 1};
  check_status(dpsinter_load(argv[1], &options, &model));
  dpsinter_description about = {.size = sizeof about};
  check_status(dpsinter_describe(model, &about));
  printf("# %zu types, cutoff %g, %s\n", about.types, about.rcut, about.precision);

  size_t count = 0;
  double cell[9];
  check(scanf("%zu", &count) == 1 && count > 0, "expected the number of atoms");
  read_numbers(cell, 9);
  int* types = calloc(count, sizeof(int));
  double* positions = calloc(count, 3 * sizeof(double));
  double* forces = calloc(count, 3 * sizeof(double));
  check(types && positions && forces, "out of memory");
  for (size_t atom = 0; atom < count; ++atom) {
    check(scanf("%d", &types[atom]) == 1, "expected a type");
    read_numbers(&positions[3 * atom], 3);
  }

  double energy = 0;
  double virial[9];
  const dpsinter_atoms atoms = {
      .size = sizeof atoms, .count = count, .positions = positions, .types = types};
  const dpsinter_outputs outputs = {
      .size = sizeof outputs, .energy = &energy, .forces = forces, .virial = virial};
  check_status(dpsinter_compute(model, &atoms, cell, NULL, &outputs));
  printf("energy %.17g\n", energy);
  print_rows("force", forces, count);
  print_rows("virial", virial, 3);

  free(types);
  free(positions);
  free(forces);
  dpsinter_free(model);
  return EXIT_SUCCESS;
}
