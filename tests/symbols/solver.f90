module halo
contains
  subroutine exchange()
    call MPI_Send() ! send
  end subroutine
end module

program solver
  use halo
  call MPI_Init()
  call exchange() ! first
  call inner() ! second
contains
  subroutine inner()
    call MPI_Send() ! nested
  end subroutine
end program
