! Rank 2 waits for a message that nobody sends, and the others for rank 2.
module halo
  use mpi
contains
  subroutine receive()
    integer :: value, error
    call MPI_Recv(value, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
  end subroutine
end module

program deadlock
  use halo
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  print '(a)', 'ready'
  flush(6)
  if (rank == 2) call receive()
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call MPI_Finalize(error)
end program
