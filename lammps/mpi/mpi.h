// The little of MPI that the plugin and LAMMPS's headers use, so that a build needs no MPI headers.
// Many installations of LAMMPS come without them. The values are those of two binary interfaces,
// which have been stable for over ten years: Open MPI's, and MPICH's, which Intel MPI, MVAPICH and
// Cray's MPI share.
#pragma once

#if defined(DPSINTER_OPEN_MPI)

using MPI_Comm = struct ompi_communicator_t*;
using MPI_Datatype = struct ompi_datatype_t*;
using MPI_Info = struct ompi_info_t*;
using MPI_Op = struct ompi_op_t*;

extern "C" {
extern ompi_datatype_t ompi_mpi_byte, ompi_mpi_char, ompi_mpi_double, ompi_mpi_int, ompi_mpi_long,
    ompi_mpi_long_long_int;
extern ompi_info_t ompi_mpi_info_null;
extern ompi_op_t ompi_mpi_op_max, ompi_mpi_op_min, ompi_mpi_op_sum;
}

#define MPI_BYTE (&ompi_mpi_byte)
#define MPI_CHAR (&ompi_mpi_char)
#define MPI_DOUBLE (&ompi_mpi_double)
#define MPI_INT (&ompi_mpi_int)
#define MPI_LONG (&ompi_mpi_long)
#define MPI_LONG_LONG (&ompi_mpi_long_long_int)
#define MPI_MAX (&ompi_mpi_op_max)
#define MPI_MIN (&ompi_mpi_op_min)
#define MPI_SUM (&ompi_mpi_op_sum)
#define MPI_INFO_NULL (&ompi_mpi_info_null)
#define MPI_COMM_TYPE_SHARED 0
#define MPI_IN_PLACE (reinterpret_cast<void*>(1))

#else

using MPI_Comm = int;
using MPI_Datatype = int;
using MPI_Info = int;
using MPI_Op = int;

// The second byte of a type is its size.
#define MPI_BYTE 0x4c00010d
#define MPI_CHAR 0x4c000101
#define MPI_DOUBLE 0x4c00080b
#define MPI_INT 0x4c000405
#define MPI_LONG 0x4c000807
#define MPI_LONG_LONG 0x4c000809
#define MPI_MAX 0x58000001
#define MPI_MIN 0x58000002
#define MPI_SUM 0x58000003
#define MPI_INFO_NULL 0x1c000000
#define MPI_COMM_TYPE_SHARED 1
#define MPI_IN_PLACE (reinterpret_cast<void*>(-1))

#endif

#if defined(DPSINTER_NO_MPI)
#include "one_rank.h"
#else

extern "C" {
int MPI_Allgather(const void*, int, MPI_Datatype, void*, int, MPI_Datatype, MPI_Comm);
int MPI_Allgatherv(const void*, int, MPI_Datatype, void*, const int*, const int*, MPI_Datatype,
                   MPI_Comm);
int MPI_Allreduce(const void*, void*, int, MPI_Datatype, MPI_Op, MPI_Comm);
int MPI_Bcast(void*, int, MPI_Datatype, int, MPI_Comm);
int MPI_Comm_free(MPI_Comm*);
int MPI_Comm_rank(MPI_Comm, int*);
int MPI_Comm_size(MPI_Comm, int*);
int MPI_Comm_split_type(MPI_Comm, int, int, MPI_Info, MPI_Comm*);
int MPI_Gather(const void*, int, MPI_Datatype, void*, int, MPI_Datatype, int, MPI_Comm);
int MPI_Gatherv(const void*, int, MPI_Datatype, void*, const int*, const int*, MPI_Datatype, int,
                MPI_Comm);
}

#endif
