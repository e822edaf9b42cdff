! Rank 1 of tests/exports/exchange.rs.
program exchange
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use exported
  implicit none
  type(Particle) :: particles(3)
  type(Padded) :: paddeds(3)
  type(Wide) :: wides(3)
  type(MPI_Datatype) :: datatype

  call MPI_Init()

  datatype = Particle_datatype()
  call describe()
  call MPI_Recv(particles, 3, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call advance_particle(particles)
  call MPI_Send(particles, 3, datatype, 0, 0, MPI_COMM_WORLD)
  call MPI_Type_free(datatype)

  datatype = Padded_datatype()
  call describe()
  call MPI_Recv(paddeds, 3, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call advance_padded(paddeds)
  call MPI_Send(paddeds, 3, datatype, 0, 0, MPI_COMM_WORLD)
  call MPI_Type_free(datatype)

  datatype = Wide_datatype()
  call describe()
  call MPI_Recv(wides, 3, datatype, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
  call advance_wide(wides)
  call MPI_Send(wides, 3, datatype, 0, 0, MPI_COMM_WORLD)
  call MPI_Type_free(datatype)

  call MPI_Finalize()

contains

  subroutine describe()
    integer :: bytes
    integer(MPI_ADDRESS_KIND) :: lower_bound, extent
    call MPI_Type_size(datatype, bytes)
    call MPI_Type_get_extent(datatype, lower_bound, extent)
    call MPI_Send([integer(c_int64_t) :: bytes, extent], 2, MPI_INT64_T, 0, 0, MPI_COMM_WORLD)
  end subroutine

  elemental subroutine advance_padded(item)
    type(Padded), intent(inout) :: item
    item%flag = item%flag + 1_c_int8_t
    item%inner(2)%value = item%inner(2)%value + 1
  end subroutine

  elemental subroutine advance_wide(item)
    type(Wide), intent(inout) :: item
    item = Wide(x=item%x + 1, k=item%k + 1_c_int8_t)
  end subroutine

  elemental subroutine advance_particle(p)
    type(Particle), intent(inout) :: p
    type(Cell_Ghost_fields) :: ghost
    type(Event_Hit_fields) :: hit
    if (p%species /= Species_Electron .or. p%event%tag /= Event_Idle) error stop 'wrong tag'
    p%species = Species_Proton
    p%pos = p%pos + 1
    p%grid(1, 2) = p%grid(1, 2) + 1_c_int16_t
    p%mass = p%mass + 1
    p%alive = .not. p%alive
    p%letter = p%letter + 1
    p%wave = p%wave + 1
    if (p%cell%tag == Cell_Ghost) then
      ghost = transfer(p%cell, ghost)
      ghost%f0 = ghost%f0 + 1_c_int16_t
      ghost%f1 = ghost%f1 + 1
      p%cell = transfer(ghost, p%cell)
    end if
    hit = Event_Hit_fields(tag_2=Event_Hit, energy=0.5_c_double, tag=-3_c_int16_t)
    p%event = transfer(hit, p%event)
    p%counted(1)%count = p%counted(1)%count + 1_c_int8_t
    p%counted(2)%value = p%counted(2)%value + 1
    call advance_padded(p%padded)
    p%reordered%small = p%reordered%small + 1_c_int8_t
    p%reordered%large = p%reordered%large + 1
    p%reordered%medium = p%reordered%medium + 1_c_int16_t
    call advance_wide(p%wide)
    p%pair%f0 = p%pair%f0 + 1_c_int8_t
    p%pair%f1 = p%pair%f1 + 1
    p%type = p%type + 1
  end subroutine

end program
