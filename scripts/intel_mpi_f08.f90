! Intel MPI ships mpi_f08 only for Intel's compilers. This binds gfortran to that library's C
! interface, for the calls that exported modules and the test peers make. The MPICH ABI fixes the
! handles' values.
module mpi_f08
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: MPI_Init, MPI_Finalize, MPI_Send, MPI_Recv, MPI_Type_commit, MPI_Type_free, &
            MPI_Type_create_resized, MPI_Type_create_struct, MPI_Type_get_extent, MPI_Type_size

  type, bind(C), public :: MPI_Datatype
    integer(c_int) :: MPI_VAL
  end type
  type, bind(C), public :: MPI_Comm
    integer(c_int) :: MPI_VAL
  end type

  integer, parameter, public :: MPI_ADDRESS_KIND = c_intptr_t
  integer(c_intptr_t), parameter, public :: MPI_STATUS_IGNORE = 1
  type(MPI_Comm), parameter, public :: MPI_COMM_WORLD = MPI_Comm(int(z'44000000'))
  type(MPI_Datatype), parameter, public :: MPI_C_BOOL = MPI_Datatype(int(z'4c00013f'))
  type(MPI_Datatype), parameter, public :: MPI_C_DOUBLE_COMPLEX = MPI_Datatype(int(z'4c001041'))
  type(MPI_Datatype), parameter, public :: MPI_C_FLOAT_COMPLEX = MPI_Datatype(int(z'4c000840'))
  type(MPI_Datatype), parameter, public :: MPI_DOUBLE = MPI_Datatype(int(z'4c00080b'))
  type(MPI_Datatype), parameter, public :: MPI_FLOAT = MPI_Datatype(int(z'4c00040a'))
  type(MPI_Datatype), parameter, public :: MPI_INT8_T = MPI_Datatype(int(z'4c000137'))
  type(MPI_Datatype), parameter, public :: MPI_INT16_T = MPI_Datatype(int(z'4c000238'))
  type(MPI_Datatype), parameter, public :: MPI_INT32_T = MPI_Datatype(int(z'4c000439'))
  type(MPI_Datatype), parameter, public :: MPI_INT64_T = MPI_Datatype(int(z'4c00083a'))
  type(MPI_Datatype), parameter, public :: MPI_UINT8_T = MPI_Datatype(int(z'4c00013b'))
  type(MPI_Datatype), parameter, public :: MPI_UINT16_T = MPI_Datatype(int(z'4c00023c'))
  type(MPI_Datatype), parameter, public :: MPI_UINT32_T = MPI_Datatype(int(z'4c00043d'))
  type(MPI_Datatype), parameter, public :: MPI_UINT64_T = MPI_Datatype(int(z'4c00083e'))

  interface
    subroutine init(argc, argv) bind(C, name='MPI_Init')
      import
      type(c_ptr), value :: argc, argv
    end subroutine
    subroutine MPI_Finalize() bind(C, name='MPI_Finalize')
    end subroutine
    subroutine send(buffer, count, datatype, rank, tag, comm) &
        bind(C, name='MPI_Send')
      import
      type(c_ptr), value :: buffer
      integer(c_int), value :: count, rank, tag
      type(MPI_Datatype), value :: datatype
      type(MPI_Comm), value :: comm
    end subroutine
    subroutine recv(buffer, count, datatype, rank, tag, comm, status) &
        bind(C, name='MPI_Recv')
      import
      type(c_ptr), value :: buffer
      integer(c_int), value :: count, rank, tag
      type(MPI_Datatype), value :: datatype
      type(MPI_Comm), value :: comm
      integer(c_intptr_t), value :: status
    end subroutine
    subroutine MPI_Type_commit(datatype) bind(C, name='MPI_Type_commit')
      import
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Type_free(datatype) bind(C, name='MPI_Type_free')
      import
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Type_create_resized(old, lower_bound, extent, datatype) &
        bind(C, name='MPI_Type_create_resized')
      import
      type(MPI_Datatype), value :: old
      integer(c_intptr_t), value :: lower_bound, extent
      type(MPI_Datatype) :: datatype
    end subroutine
    subroutine MPI_Type_create_struct(count, counts, offsets, types, datatype) &
        bind(C, name='MPI_Type_create_struct')
      import
      integer(c_int), value :: count
      integer(c_int) :: counts(*)
      integer(c_intptr_t) :: offsets(*)
      type(MPI_Datatype) :: types(*), datatype
    end subroutine
    subroutine MPI_Type_get_extent(datatype, lower_bound, extent) bind(C, name='MPI_Type_get_extent')
      import
      type(MPI_Datatype), value :: datatype
      integer(c_intptr_t) :: lower_bound, extent
    end subroutine
    subroutine MPI_Type_size(datatype, bytes) bind(C, name='MPI_Type_size')
      import
      type(MPI_Datatype), value :: datatype
      integer(c_int) :: bytes
    end subroutine
  end interface

contains

  subroutine MPI_Init()
    call init(c_null_ptr, c_null_ptr)
  end subroutine

  subroutine MPI_Send(buffer, count, datatype, rank, tag, comm)
    type(*), target, intent(in) :: buffer(..)
    integer, value :: count, rank, tag
    type(MPI_Datatype), value :: datatype
    type(MPI_Comm), value :: comm
    call send(c_loc(buffer), count, datatype, rank, tag, comm)
  end subroutine

  subroutine MPI_Recv(buffer, count, datatype, rank, tag, comm, status)
    type(*), target :: buffer(..)
    integer, value :: count, rank, tag
    type(MPI_Datatype), value :: datatype
    type(MPI_Comm), value :: comm
    integer(c_intptr_t), value :: status
    call recv(c_loc(buffer), count, datatype, rank, tag, comm, status)
  end subroutine
end module
