! Adds up the ranks. It uses mpif.h because an MPI's modules suit only the compiler
! that built them.
program total
  implicit none
  include 'mpif.h'
  integer :: rank, ranks, added, error

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call MPI_Allreduce(rank, added, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  if (rank == 0) print '(i0, a, i0)', ranks, ' ranks add up to ', added
  call MPI_Finalize(error)
end program
