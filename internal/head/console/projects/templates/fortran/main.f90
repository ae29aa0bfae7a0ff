! Computes pi as the area under 4 / (1 + x*x) between 0 and 1.
!
! Every rank runs this same program. The area is cut into thin strips, each
! rank adds up its share of them, and rank 0 collects the total.
program find_pi
  use, intrinsic :: iso_fortran_env, only: int64, real64
  use mpi_f08
  implicit none
  integer :: rank, ranks, unreadable
  integer(int64) :: strips
  real(real64) :: share, pi
  character(len=32) :: argument

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, rank)  ! which one am I?
  call MPI_Comm_size(MPI_COMM_WORLD, ranks) ! how many are we?

  argument = '1000000'
  if (command_argument_count() > 0) call get_command_argument(1, argument)
  read (argument, *, iostat=unreadable) strips
  if (unreadable /= 0 .or. strips < 1) error stop 'usage: pi [number of strips]'

  share = area_of_share(rank, ranks, strips)
  print '(a, i0, a, i0, a, f8.6)', 'rank ', rank, ' of ', ranks, ': my share is ', share

  ! Every rank hands in its share, and rank 0 gets the sum.
  pi = 0
  call MPI_Reduce(share, pi, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, MPI_COMM_WORLD)
  if (rank == 0) then
    print '(a, f12.10, a, es7.1)', 'pi is about ', pi, ', off by ', abs(pi - acos(-1.0_real64))
  end if

  call MPI_Finalize()

contains

  ! Of 4 ranks, rank 0 takes the first quarter of the strips, rank 1 the second, and so on.
  function area_of_share(rank, ranks, strips) result(area)
    integer, intent(in) :: rank, ranks
    integer(int64), intent(in) :: strips
    real(real64) :: area, width, x
    integer(int64) :: first, last, i

    first = strips * rank / ranks
    last = strips * (rank + 1) / ranks - 1
    width = 1.0_real64 / strips
    area = 0
    do i = first, last
      x = (i + 0.5_real64) * width
      area = area + width * 4 / (1 + x * x)
    end do
  end function area_of_share

end program find_pi
