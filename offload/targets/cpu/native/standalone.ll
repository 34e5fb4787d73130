; For a C library, these take the place of the functions of `calls.ll` that talk to Python.
; `emit/files/offload-library.h` has the other side.

declare i32 @library.serve(ptr, ptr)
declare void @library.ended(ptr, ptr)

define ptr @offload.run(ptr %main, ptr %arguments, ptr %state, ptr %words, i64 %needed) {
  %call = alloca %Call, align 64
  %thread = alloca %Thread, align 64
  %c1 = insertvalue %Call zeroinitializer, ptr %words, 1
  %c3 = insertvalue %Call %c1, ptr %state, 3
  store %Call %c3, ptr %call
  store i64 0, ptr %words
  call void @begin(ptr %thread, ptr %call, ptr null, i1 true, i64 1048576)
  call i1 %main(ptr %thread, ptr %arguments)
  call void @library.ended(ptr %state, ptr %words)
  ret ptr null
}

; If there is no memory, the call ends with outcome 0.
define i1 @offload.callback(ptr %thread, ptr %words, i64 %count) {
  %call = call ptr @call_of(ptr %thread)
  %state.at = getelementptr %Call, ptr %call, i32 0, i32 3
  %state = load ptr, ptr %state.at
  %answer = call i32 @library.serve(ptr %state, ptr %words)
  %served = icmp ne i32 %answer, 0
  ret i1 %served
}

define preserve_mostcc i1 @offload.poll(ptr %thread) noinline {
  %running = call i1 @running(ptr %thread)
  ret i1 %running
}
