// What the plugin asks of a module: the pair style, compiled against one LAMMPS's headers.
#pragma once

extern "C" {

// Null if the module fits the LAMMPS instance `lmp`, or else what differs.
const char* dpsinter_lammps_misfit(void* lmp);

// A new pair style.
void* dpsinter_lammps_create(void* lmp);
}
