! The calls of counted.c, through each of the three Fortran bindings.
program counted
#if defined(F08)
  use mpi_f08
  implicit none
  type(MPI_File) :: file
#elif defined(MODULE)
  use mpi
  implicit none
  integer :: file
#else
  implicit none
  include 'mpif.h'
  integer :: file
#endif
  integer :: rank, value, i, error
  integer(kind=MPI_OFFSET_KIND) :: offset

  value = 1
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  do i = 1, 5
    call MPI_Allreduce(MPI_IN_PLACE, value, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  end do
  do i = 1, 3
    if (rank == 0) call MPI_Send(value, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
    if (rank == 1) call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end do
  offset = 4 * rank
  call MPI_File_open(MPI_COMM_WORLD, 'counted.dat', MPI_MODE_CREATE + MPI_MODE_WRONLY, &
                     MPI_INFO_NULL, file, error)
  call MPI_File_write_at_all(file, offset, value, 1, MPI_INTEGER, MPI_STATUS_IGNORE, error)
  call MPI_File_close(file, error)
  if (rank == 0) print '(a, i0)', 'value ', value
  call MPI_Finalize(error)
end program
