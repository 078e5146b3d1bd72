! Makes the five calls that CP2K makes to DeePMD-kit, and prints the energy in hartree.
! Its standard input has the model's path, the number of atoms, the cell and the positions.
program five_calls
   use iso_c_binding
   implicit none
   interface
      type(c_ptr) function new_model(path) bind(c, name="DP_NewDeepPot")
         import
         character(kind=c_char) :: path(*)
      end function
      type(c_ptr) function last_error(model) bind(c, name="DP_DeepPotCheckOK")
         import
         type(c_ptr), value :: model
      end function
      subroutine delete_text(text) bind(c, name="DP_DeleteChar")
         import
         type(c_ptr), value :: text
      end subroutine
      subroutine compute(model, atoms, x, types, cell, e, f, v, each_e, each_v) &
         bind(c, name="DP_DeepPotCompute")
         import
         type(c_ptr), value :: model
         integer(c_int), value :: atoms
         integer(c_int) :: types(*)
         real(c_double) :: x(*), cell(9), e, f(*), v(9), each_e(*), each_v(*)
      end subroutine
      subroutine delete_model(model) bind(c, name="DP_DeleteDeepPot")
         import
         type(c_ptr), value :: model
      end subroutine
   end interface

   real(c_double), parameter :: ev_per_hartree = 27.2113838565563d0  ! As in CP2K.
   character(4096) :: path
   character(kind=c_char), pointer :: first_letter
   type(c_ptr) :: model, message
   integer(c_int) :: atoms
   real(c_double) :: cell(9), e, v(9)
   real(c_double), allocatable :: x(:), f(:), each_e(:), each_v(:)

   read (*, "(a)") path
   read (*, *) atoms, cell
   allocate (x(3*atoms), f(3*atoms), each_e(atoms), each_v(9*atoms))
   read (*, *) x

   model = new_model(trim(path)//c_null_char)
   message = last_error(model)
   call c_f_pointer(message, first_letter)
   if (first_letter /= c_null_char) error stop "the model did not load"
   call delete_text(message)
   call compute(model, atoms, x, spread(0_c_int, 1, atoms), cell, e, f, v, each_e, each_v)
   call delete_model(model)
   print *, e/ev_per_hartree
end program
