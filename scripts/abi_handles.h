/* The MPI standard ABI has no Fortran handles, and mpi-sys needs their conversions to compile. This gives
 * it the ABI's own conversions to integers in their place. docs/clusters.md shows how to build with it. */

/* mpi-sys does not pass the compiler wrapper's definition on to bindgen. The program would then build
 * with MPICH's own handles, and crash. */
#ifndef MPI_ABI
#define MPI_ABI
#endif

#ifndef __ASSEMBLER__ /* CFLAGS reaches other crates too. */
typedef int MPI_Fint;
#endif

#define MPI_Comm_c2f MPI_Comm_toint
#define MPI_Comm_f2c MPI_Comm_fromint
#define MPI_Errhandler_c2f MPI_Errhandler_toint
#define MPI_Errhandler_f2c MPI_Errhandler_fromint
#define MPI_File_c2f MPI_File_toint
#define MPI_File_f2c MPI_File_fromint
#define MPI_Group_c2f MPI_Group_toint
#define MPI_Group_f2c MPI_Group_fromint
#define MPI_Info_c2f MPI_Info_toint
#define MPI_Info_f2c MPI_Info_fromint
#define MPI_Message_c2f MPI_Message_toint
#define MPI_Message_f2c MPI_Message_fromint
#define MPI_Op_c2f MPI_Op_toint
#define MPI_Op_f2c MPI_Op_fromint
#define MPI_Request_c2f MPI_Request_toint
#define MPI_Request_f2c MPI_Request_fromint
#define MPI_Type_c2f MPI_Type_toint
#define MPI_Type_f2c MPI_Type_fromint
#define MPI_Win_c2f MPI_Win_toint
#define MPI_Win_f2c MPI_Win_fromint
