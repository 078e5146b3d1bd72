// What the plugin asks of a module: the styles, compiled against one LAMMPS's headers.
#pragma once

extern "C" {

// Whether the classes of the LAMMPS instance `lmp` are laid out as in those headers.
bool dpsinter_lammps_fits(void* lmp);

// A new pair style.
void* dpsinter_lammps_create(void* lmp);
// These make the styles `pppm/dplr`, `dplr` and `deeptensor/atom`.
void* dpsinter_lammps_create_kspace(void* lmp);
void* dpsinter_lammps_create_fix(void* lmp, int count, char** words);
void* dpsinter_lammps_create_compute(void* lmp, int count, char** words);
}
