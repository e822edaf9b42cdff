! Rank 1 of tests/exports/names.rs.
program names
  use mpi_f08
  use exported
  implicit none
  type(Awkward) :: item
  type(MPI_Datatype) :: datatype

  item = transfer(spread(0, 1, 100), item)
  item%int = 1
  item%int_ = 2
  item%struct = 3
  item%errno = size([1, 2, 3, 4])
  item%t = 5
  item%T_2 = 6
  item%gru00f6u00dfe = 7
  item%rs_hidden = 8
  item%MPI_COMM_WORLD = 9
  item%first = Point(10)
  item%second = Point_2(11)

  call MPI_Init()
  datatype = Awkward_datatype()
  call MPI_Send(item, 1, datatype, 0, 0, MPI_COMM_WORLD)
  call MPI_Type_free(datatype)
  call MPI_Finalize()
end program
