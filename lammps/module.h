// What the plugin asks of a module: the styles, compiled against one LAMMPS's headers.
#pragma once

extern "C" {

// Null if the module fits the LAMMPS instance `lmp`, or else what differs.
const char* dpsinter_lammps_misfit(void* lmp);

// A new pair style.
void* dpsinter_lammps_create(void* lmp);
// These make the styles `pppm/dplr`, `dplr` and `deeptensor/atom`.
void* dpsinter_lammps_create_kspace(void* lmp);
void* dpsinter_lammps_create_fix(void* lmp, int count, char** words);
void* dpsinter_lammps_create_compute(void* lmp, int count, char** words);
}
