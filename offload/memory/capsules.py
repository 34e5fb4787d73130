"""Reading a `PyCapsule`, in which an extension module hands out a C pointer under a name."""

from ctypes import PYFUNCTYPE, c_char_p, c_void_p, py_object, pythonapi

name_of = PYFUNCTYPE(c_char_p, py_object)(("PyCapsule_GetName", pythonapi))
pointer_in = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))
