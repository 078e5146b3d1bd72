// dpsinter's C API: the energies, forces and virials of a Deep Potential, or its dipoles and other
// values. Units are eV and Å.
//
// Each struct starts with its own size, so that later releases can add members at its end. Zero it
// and set `size`:
//
//     dpsinter_options options = {.size = sizeof options};
//
// A member that is zero or NULL has its default. The caller owns every array, and none is kept
// after the call. A model serves one thread at a time, and different models can run at once.
#ifndef DPSINTER_DPSINTER_H_
#define DPSINTER_DPSINTER_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct dpsinter_model dpsinter_model;

// After any status but DPSINTER_OK, dpsinter_message() has the cause. Outputs are then unchanged,
// and the model can still be used.
typedef enum dpsinter_status {
  DPSINTER_OK = 0,
  DPSINTER_ERROR = 1,  // Bad input, or a result that is not finite.
  DPSINTER_OUT_OF_MEMORY = 2
} dpsinter_status;

// With this a model tunes itself as the run goes on: see dpsinter_tune().
typedef struct dpsinter_tuning {
  size_t size;
  double max_force_error;  // The budget for the RMS error in the forces, in eV/Å.
  const char* save;        // A .dps file for the current model, or NULL.
  const char* report;      // An HTML file for the evidence, or NULL.
  // The first rank calls this with each line for the log. By default they go to standard error.
  void (*inform)(const char* message, void* data);
  // A run on several ranks sets the next four. Ranks count from 0.
  size_t rank;
  size_t ranks;
  // Replaces each value by its sum over all ranks, as MPI_Allreduce does.
  void (*sum)(double* values, size_t count, void* data);
  // Replaces the bytes by those of the first rank, as MPI_Bcast does.
  void (*broadcast)(void* bytes, size_t count, void* data);
  void* data;
} dpsinter_tuning;

typedef struct dpsinter_options {
  size_t size;
  const char* engine;     // "cpu" (the default), "cuda" or "reference".
  const char* precision;  // "float32" or "float64". By default the model's own.
  // By default OMP_NUM_THREADS, then DP_INTRA_OP_PARALLELISM_THREADS or its TF_ alias, then
  // `fallback_threads`, then every CPU that the process may use.
  int threads;
  int fallback_threads;
  // Called with each warning, on the calling thread. By default they go to standard error.
  void (*warn)(const char* message, void* warn_data);
  void* warn_data;
  const dpsinter_tuning* tuning;  // NULL for a model that stays as it is.
  size_t original;                // If this is not zero, a guarded model's original runs alone.
  const char* head;               // The head to take from a multi-task checkpoint.
  // Of a DPLR model, "short_range" takes the energy without its Ewald sum, and "centres" takes the
  // dipole model of the Wannier centres. Any other model has only the part that it is.
  const char* part;
  // The bytes of the model's file, for a caller that has them in memory. The path then only names
  // the model in messages.
  const void* contents;
  size_t contents_size;
  // The cuda engine takes the GPU with this number, modulo their count. By default the number is
  // the process's rank on its node, if a known launcher tells it.
  const size_t* rank_on_node;
} dpsinter_options;

// Its strings belong to the model. `size` comes back as the number of bytes that were filled in.
typedef struct dpsinter_description {
  size_t size;
  double rcut;
  size_t types;
  const char* const* type_map;  // [types], or NULL if the model names no elements.
  size_t dim_fparam;
  size_t dim_aparam;
  const char* engine;
  const char* precision;
  size_t threads;
  const char* device;            // The GPU, in words, or "" on the CPU.
  const double* default_fparam;  // [dim_fparam], or NULL if the model has no default.
  // 1 if the model has a guard, which gives unfamiliar atoms to its original, or tunes itself. 2 if
  // it is a student, whose guard only reports such atoms.
  size_t guarded;
  const char* output;   // "ener", "dipole", "polar", "dos" or "property".
  size_t width;         // The number of values of each atom, such as 3 for a dipole.
  const int* selected;  // [types]: zero for a type whose atoms have no output of their own.
  // These describe the long-range part of a DPLR model, whichever part is loaded. They are zero or
  // NULL for any other model.
  double ewald_beta;             // In 1/Å.
  const double* atom_charges;    // [types], in elementary charges.
  const double* centre_charges;  // [types]. It is zero for a type with no Wannier centre.
} dpsinter_description;

typedef struct dpsinter_atoms {
  size_t size;
  size_t count;             // With any ghost atoms.
  const double* positions;  // [count][3]. They need not lie inside the cell.
  const int* types;         // [count], from 0. An atom of type -1 is left out, and gets zeros.
  const double* fparam;     // [dim_fparam]. NULL stands for the model's default_fparam.
  const double* aparam;     // [count][dim_aparam]. A ghost's row must be finite, but is not used.
  const int64_t* ids;       // [count]: how messages name the atoms. By default by their index.
  // For dpsinter_compute(), this many atoms at the end are ghosts, as if a list had no centres
  // there.
  size_t ghost_count;
  // [count][width], for a model that gives values. The outputs' energy is then the sum of the
  // atomic values with these weights, and their forces and virials are those of that energy.
  const double* value_weights;
} dpsinter_atoms;

// A full neighbour list: it has j under i and i under j. It must hold every atom within `rcut` of a
// centre, once and in any order, and may hold further ones. Atoms that are no centres are ghosts.
typedef struct dpsinter_neighbors {
  size_t size;
  size_t centre_count;
  const int* centres;       // [centre_count]: indices of atoms.
  const int* counts;        // [count], read for centres only.
  const int* const* lists;  // [count][counts[i]], likewise.
  size_t mask;              // The bits of an entry that are an index. By default all.
  // If this is not zero and is the same as in the model's last call, the list must be unchanged
  // too. The cuda engine then need not copy it again.
  size_t revision;
} dpsinter_neighbors;

// Where to write the results. Leave NULL those that are not wanted.
typedef struct dpsinter_outputs {
  size_t size;
  double* energy;
  double* forces;         // [count][3]
  double* virial;         // [3][3]: minus the energy's derivative by strain.
  double* atomic_energy;  // [count]
  double* atomic_virial;  // [count][3][3], as DeePMD-kit defines it. It is not symmetric.
  // The centres with more neighbours than the model's `sel`, of which the nearest are kept. If this
  // is NULL there is a warning, once, instead.
  size_t* overflowed_atoms;
  // [count]: the share of each centre's energy that came from a guard's original, from 0 to 1. It
  // is zero for ghosts, and for a model with no guard.
  double* guard_weights;
  size_t* atoms_on_original;  // The centres whose guard weight is above zero.
  // A model that gives no energy needs one of these two, or the atoms' value_weights.
  double* values;         // [width], of all centres together.
  double* atomic_values;  // [count][width]
} dpsinter_outputs;

// A tally of the centres that had more neighbours than the model's `sel`. Its arrays and its string
// belong to the model, until the next tally is taken. `size` comes back as in dpsinter_description.
typedef struct dpsinter_overflow {
  size_t size;
  size_t frames;  // Each call that computed is a frame.
  size_t overflowed_frames;
  size_t atoms;  // A centre counts once for each frame.
  size_t overflowed_atoms;
  size_t sel_count;
  const size_t* sel;  // [sel_count]: the model's, for each of its descriptors in turn.
  // [sel_count]: the least that holds every neighbour, and is nowhere below `sel`.
  const size_t* needed_sel;
  const char* summary;  // All of this in a sentence, or "" if no atom overflowed.
} dpsinter_overflow;

// What a tuned model has measured in this run, on all ranks together. `size` comes back as in
// dpsinter_description.
typedef struct dpsinter_run {
  size_t size;
  double force_error;          // The RMS difference from the original's forces, in eV/Å.
  double largest_force_error;  // The largest difference in one component.
  double share_on_original;    // The share of the atom-steps that ran on the original.
  double gain;                 // How many times as fast as the original it was, with its tuning.
  size_t checks;
  size_t switches;
} dpsinter_run;

// Such as "0.1.0".
const char* dpsinter_version(void);

// The cause of this thread's last failure. Valid until its next one.
const char* dpsinter_message(void);

// `options` may be NULL. On failure `*model` is NULL.
dpsinter_status dpsinter_load(const char* path, const dpsinter_options* options,
                              dpsinter_model** model);

// `model` may be NULL. If its warnings go to standard error, the last of them gives the total of
// any overflow of `sel` that has not been taken.
void dpsinter_free(dpsinter_model* model);

dpsinter_status dpsinter_describe(const dpsinter_model* model, dpsinter_description* description);

// `cell` is [3][3], with the vectors as rows, or NULL for open space. `periodic` is [3], non-zero
// for each periodic vector, or NULL if all are.
dpsinter_status dpsinter_compute(dpsinter_model* model, const dpsinter_atoms* atoms,
                                 const double* cell, const int* periodic,
                                 const dpsinter_outputs* outputs);

// The energy of the centres, and the forces and virial that follow from it. Ghosts get forces and
// atomic virials too, which the caller adds to the atoms that they stand for.
dpsinter_status dpsinter_compute_listed(dpsinter_model* model, const dpsinter_atoms* atoms,
                                        const dpsinter_neighbors* neighbors,
                                        const dpsinter_outputs* outputs);

// Lets a model that was loaded with `tuning` check itself, learn and switch. No other call changes
// the model, so make this one only between two steps of dynamics. Every tenth step is enough. All
// ranks call it together, each with its own atoms and no ghosts. `cell` and `periodic` are those of
// the whole system, as for dpsinter_compute(). `step` is for the log.
dpsinter_status dpsinter_tune(dpsinter_model* model, const dpsinter_atoms* atoms,
                              const double* cell, const int* periodic, int64_t step);

// Gives the figures of this run, up to the last dpsinter_tune().
dpsinter_status dpsinter_describe_run(const dpsinter_model* model, dpsinter_run* run);

// Logs those figures, writes the model's `save` and `report`, and begins another run. All ranks
// call it together.
dpsinter_status dpsinter_end_run(dpsinter_model* model);

// The tally of the calls since the last one was taken, or since loading. A new one then begins.
dpsinter_status dpsinter_take_overflow(dpsinter_model* model, dpsinter_overflow* overflow);

#ifdef __cplusplus
}
#endif

#endif  // DPSINTER_DPSINTER_H_
