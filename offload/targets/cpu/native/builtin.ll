; A program's entry as one of Python's built-in functions, which cost a fraction of a call through ctypes.

declare ptr @PyBytes_AsString(ptr)
declare double @PyFloat_AsDouble(ptr)
declare i64 @PyLong_AsUnsignedLongLongMask(ptr)
declare ptr @PyErr_Occurred()

; A METH_FASTCALL function. `self` holds the entry's address, then "f" or "i" for each scalar, and "a" for each array.
; The arguments are those, and last the function that serves requests.
define ptr @offload.builtin(ptr %self, ptr %arguments, i64 %count) {
start:
  %bytes = call ptr @PyBytes_AsString(ptr %self)
  %kinds = getelementptr i8, ptr %bytes, i64 8
  %words = alloca i64, i64 %count
  br label %next
next:
  %k = phi i64 [ 0, %start ], [ %following, %step ]
  %argument.at = getelementptr ptr, ptr %arguments, i64 %k
  %argument = load ptr, ptr %argument.at
  %word = getelementptr i64, ptr %words, i64 %k
  %kind.at = getelementptr i8, ptr %kinds, i64 %k
  %kind = load i8, ptr %kind.at
  switch i8 %kind, label %unboxed [ i8 102, label %float  i8 105, label %integer  i8 97, label %array ]
float:
  %real = call double @PyFloat_AsDouble(ptr %argument)
  store double %real, ptr %word
  br label %step
integer:
  %whole = call i64 @PyLong_AsUnsignedLongLongMask(ptr %argument)
  store i64 %whole, ptr %word
  br label %step
array:
  store ptr %argument, ptr %word
  br label %step
step:
  %following = add i64 %k, 1
  br label %next
unboxed:
  %error = call ptr @PyErr_Occurred()
  %has_failed = icmp ne ptr %error, null
  br i1 %has_failed, label %failed, label %run
failed:
  ret ptr null
run:
  %entry = load ptr, ptr %bytes, align 1
  %outcome = call ptr %entry(ptr %words, ptr %argument)
  ret ptr %outcome
}
