#!/usr/bin/env bash
# Installs dpsinter with LAMMPS and ASE into a Python environment, after the packages that its build
# needs. Usage: scripts/install.sh [FOLDER], by default .venv in the clone.
set -euo pipefail
clone=$(cd "$(dirname "$0")/.." && pwd)
folder=${1:-$clone/.venv}

"$clone/scripts/setup.sh"
python3 -m venv "$folder"
"$folder/bin/pip" install "$clone[lammps,ase]"
printf '\nTo use dpsinter in a shell, run: . %q\n' "$folder/bin/activate"
