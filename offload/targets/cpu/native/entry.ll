; A program that other machine code calls, on any thread and with or without the GIL. `emit/entry.py` fills it in.

declare i32 @PyGILState_Ensure()
declare void @PyGILState_Release(i32)
declare ptr @PyErr_Occurred()
declare ptr @PyObject_CallFunction(ptr, ptr, ...)
declare void @Py_DecRef(ptr)

@format = private constant [3 x i8] c"KK\00"
; A Python function, a null pointer that LLVM cannot see through, and then the words that `main` is given.
@offload.unique.closure = global [${closure} x i64] zeroinitializer

; False if the call failed.
define i1 @offload.unique(ptr %struct) alwaysinline {
  %call = alloca %Call, align 8
  %thread = alloca %Thread, align 8
  %outcome = alloca [${outcome} x i64]
  %given = alloca [${given} x i64]
  %pointers = alloca { ptr, ptr }
  %null.at = getelementptr i64, ptr @offload.unique.closure, i64 1
  %null = load ptr, ptr %null.at
  %p0 = insertvalue { ptr, ptr } poison, ptr %struct, 0
  %p1 = insertvalue { ptr, ptr } %p0, ptr %null, 1
  store { ptr, ptr } %p1, ptr %pointers
  %fixed.at = getelementptr i64, ptr @offload.unique.closure, i64 2
  %fixed = load [${given} x i64], ptr %fixed.at
  %address = ptrtoint ptr %pointers to i64
  %words = insertvalue [${given} x i64] %fixed, i64 %address, 0
  store [${given} x i64] %words, ptr %given
  %c = insertvalue %Call zeroinitializer, ptr %outcome, 1
  store %Call %c, ptr %call
  store i64 0, ptr %outcome
  %here = ptrtoint ptr %thread to i64
  %floor = sub i64 %here, ${stack}
  %t0 = insertvalue %Thread zeroinitializer, i64 ${fuel}, 0
  %t1 = insertvalue %Thread %t0, i64 %floor, 1
  %t3 = insertvalue %Thread %t1, ptr %call, 3
  store %Thread %t3, ptr %thread
  %returned = call i1 @main(ptr %thread, ptr %given)
  br i1 %returned, label %done, label %stopped, !prof !0
stopped:
  %served = call i1 @ask_python(ptr %struct, ptr %outcome)
  ret i1 %served
done:
  ret i1 true
}

; The function makes the call itself, or deals with its error, and gives `None` only if all went well.
; After an error that nobody has looked at yet, calls just fail.
define internal i1 @ask_python(ptr %struct, ptr %outcome) noinline cold {
start:
  %state = call i32 @PyGILState_Ensure()
  %earlier = call ptr @PyErr_Occurred()
  %is_clear = icmp eq ptr %earlier, null
  br i1 %is_clear, label %ask, label %done
ask:
  %function = load ptr, ptr @offload.unique.closure
  %answer = call ptr (ptr, ptr, ...) @PyObject_CallFunction(ptr %function, ptr @format, ptr %struct, ptr %outcome)
  %is_none = call i32 @Py_IsNone(ptr %answer)
  %went_well = icmp ne i32 %is_none, 0
  call void @Py_DecRef(ptr %answer)
  br label %done
done:
  %served = phi i1 [ false, %start ], [ %went_well, %ask ]
  call void @PyGILState_Release(i32 %state)
  ret i1 %served
}

declare i32 @Py_IsNone(ptr)
