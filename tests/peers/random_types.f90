! Rank 2 of tests/random_types. Building each datatype also checks gfortran's offsets.
program random_types
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use exported
  implicit none

  call MPI_Init()
  include 'calls.inc'
  call MPI_Finalize()

contains

  subroutine echo(built)
    type(MPI_Datatype), intent(in) :: built
    type(MPI_Datatype) :: datatype
    integer(c_int8_t), allocatable :: memory(:)
    integer(MPI_ADDRESS_KIND) :: lower_bound, extent
    integer :: bytes, items
    datatype = built
    call MPI_Type_size(datatype, bytes)
    call MPI_Type_get_extent(datatype, lower_bound, extent)
    items = 3 + 40000 / int(extent)
    allocate(memory(items * extent), source=0_c_int8_t)
    call MPI_Recv(memory, items, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    call MPI_Send(bytes, 1, MPI_INT32_T, 0, 0, MPI_COMM_WORLD)
    call MPI_Send(memory, size(memory), MPI_UINT8_T, 0, 0, MPI_COMM_WORLD)
    call MPI_Type_free(datatype)
  end subroutine

end program
