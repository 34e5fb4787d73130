; Entering and leaving compiled code, calling back to Python, and private memory.
; Values cross between Python and compiled code as 64-bit words in a bytes object.

; One call of a program. `outcome` is 0 while it runs, and -1 if Python raised. Otherwise it counts from 1 through the
; program's returns and faults, and `words` holds it again, then its values.
;            0 outcome  1 words  2 count of words  3 serve  4 thread state  5 time of the next look for signals
%Call = type { i64,       ptr,     i64,              ptr,     ptr,            i64 }

; One thread's share in a call. Generated code uses the first three fields.
;              0 fuel  1 lowest stack address  2 the program's parameters  3 call  4 made the call  5 next job is backwards
;              6 the `%Pace` of its last fork
%Thread = type { i64,    i64,                    ptr,                        ptr,    i1,              i1,  ptr }

declare ptr @PyEval_SaveThread()
declare void @PyEval_RestoreThread(ptr)
declare i32 @PyErr_CheckSignals()
declare ptr @PyBytes_FromStringAndSize(ptr, i64)
declare ptr @PyBytes_AsString(ptr)
declare i64 @PyBytes_Size(ptr)
declare ptr @PyObject_CallFunctionObjArgs(ptr, ...)
declare void @Py_DecRef(ptr)
; Only the low half is compared, as the result has no more on Windows.
declare i32 @PyThread_get_thread_ident()
declare ptr @PyThread_tss_get(ptr)
declare i32 @PyThread_tss_set(ptr, ptr)
declare ptr @PyLong_AsVoidPtr(ptr)
declare i64 @llvm.umin.i64(i64, i64)
declare ptr @malloc(i64)
declare void @free(ptr)
declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)

; `budget` is the bytes of stack that generated code may take.
define internal void @begin(ptr %thread, ptr %call, ptr %parameters, i1 %is_caller, i64 %budget) alwaysinline {
  %here = ptrtoint ptr %thread to i64
  %floor = sub i64 %here, %budget
  %t0 = insertvalue %Thread zeroinitializer, i64 ${fuel}, 0
  %t1 = insertvalue %Thread %t0, i64 %floor, 1
  %t2 = insertvalue %Thread %t1, ptr %parameters, 2
  %t3 = insertvalue %Thread %t2, ptr %call, 3
  %t4 = insertvalue %Thread %t3, i1 %is_caller, 4
  store %Thread %t4, ptr %thread
  ret void
}

define internal ptr @call_of(ptr %thread) alwaysinline {
  %call.at = getelementptr %Thread, ptr %thread, i32 0, i32 3
  %call = load ptr, ptr %call.at
  ret ptr %call
}

define internal i1 @running(ptr %thread) alwaysinline {
  %call = call ptr @call_of(ptr %thread)
  %outcome = load atomic i64, ptr %call monotonic, align 8
  %running = icmp eq i64 %outcome, 0
  ret i1 %running
}

define internal void @take_gil(ptr %call) alwaysinline {
  %state.at = getelementptr %Call, ptr %call, i32 0, i32 4
  %state = load ptr, ptr %state.at
  call void @PyEval_RestoreThread(ptr %state)
  ret void
}

; The function in `interrupts.HOOK`, or null.
define internal ptr @hook() alwaysinline {
  %slot.at = getelementptr %Pool, ptr @pool, i32 0, i32 4
  %slot = load ptr, ptr %slot.at
  %held = load atomic ptr, ptr %slot monotonic, align 8
  ret ptr %held
}

; Call the hook, with the GIL. False if it raised.
define internal i1 @hook_allows() {
  %hook = call ptr @hook()
  %is_unset = icmp eq ptr %hook, null
  br i1 %is_unset, label %allowed, label %ask
ask:
  %answer = call ptr (ptr, ...) @PyObject_CallFunctionObjArgs(ptr %hook, ptr null)
  call void @Py_DecRef(ptr %answer)
  %answered = icmp ne ptr %answer, null
  ret i1 %answered
allowed:
  ret i1 true
}

; The lowest address of this thread's stack, which Python is asked for once. Null if it raised.
define internal ptr @stack_end() alwaysinline {
  %key.at = getelementptr %Pool, ptr @pool, i32 0, i32 2
  %key = load ptr, ptr %key.at
  %known = call ptr @PyThread_tss_get(ptr %key)
  %is_new = icmp eq ptr %known, null
  br i1 %is_new, label %ask, label %done
ask:
  %finder.at = getelementptr %Pool, ptr @pool, i32 0, i32 5
  %finder = load ptr, ptr %finder.at
  %answer = call ptr (ptr, ...) @PyObject_CallFunctionObjArgs(ptr %finder, ptr null)
  %raised = icmp eq ptr %answer, null
  br i1 %raised, label %done, label %keep
keep:
  %found = call ptr @PyLong_AsVoidPtr(ptr %answer)
  call void @Py_DecRef(ptr %answer)
  call i32 @PyThread_tss_set(ptr %key, ptr %found)
  ret ptr %found
done:
  ret ptr %known
}

; Run `main` without the GIL. Gives the words of its outcome, or null with Python's exception set.
; It may take half of the stack that is left. If that is less than `needed`, it does not run, and the outcome is 0.
define ptr @offload.run(ptr %main, ptr %arguments, ptr %serve, ptr %words, i64 %needed) {
  ; Workers read the one while the caller writes the other.
  %call = alloca %Call, align 64
  %thread = alloca %Thread, align 64
  %end = call ptr @stack_end()
  %no_end = icmp eq ptr %end, null
  br i1 %no_end, label %failed, label %measure
measure:
  %low = ptrtoint ptr %end to i64
  %here = ptrtoint ptr %thread to i64
  %left = sub i64 %here, %low
  %half = lshr i64 %left, 1
  %budget = call i64 @llvm.umin.i64(i64 %half, i64 ${stack_budget})
  %fits = icmp ule i64 %needed, %budget
  br i1 %fits, label %start, label %decline
decline:
  store i64 0, ptr %words
  %declined = call ptr @PyBytes_FromStringAndSize(ptr %words, i64 8)
  ret ptr %declined
start:
  %state = call ptr @PyEval_SaveThread()
  %c1 = insertvalue %Call zeroinitializer, ptr %words, 1
  %c3 = insertvalue %Call %c1, ptr %serve, 3
  %c4 = insertvalue %Call %c3, ptr %state, 4
  store %Call %c4, ptr %call
  call void @begin(ptr %thread, ptr %call, ptr null, i1 true, i64 %budget)
  call i1 %main(ptr %thread, ptr %arguments)
  call void @PyEval_RestoreThread(ptr %state)
  %outcome = load i64, ptr %call
  %raised = icmp slt i64 %outcome, 0
  br i1 %raised, label %failed, label %ended
failed:
  ret ptr null
ended:
  %count.at = getelementptr %Call, ptr %call, i32 0, i32 2
  %count = load i64, ptr %count.at
  %size = shl i64 %count, 3
  %result = call ptr @PyBytes_FromStringAndSize(ptr %words, i64 %size)
  ret ptr %result
}

; End the call with the outcome in `words`, unless another thread was first.
define void @offload.finish(ptr %thread, ptr %words, i64 %count) {
  %call = call ptr @call_of(ptr %thread)
  %outcome = load i64, ptr %words
  %swap = cmpxchg ptr %call, i64 0, i64 %outcome seq_cst seq_cst
  %first = extractvalue { i64, i1 } %swap, 1
  br i1 %first, label %record, label %done
record:
  %kept.at = getelementptr %Call, ptr %call, i32 0, i32 1
  %kept = load ptr, ptr %kept.at
  %size = shl i64 %count, 3
  call void @llvm.memcpy.p0.p0.i64(ptr %kept, ptr %words, i64 %size, i1 false)
  %count.at = getelementptr %Call, ptr %call, i32 0, i32 2
  store i64 %count, ptr %count.at
  br label %done
done:
  ret void
}

; Pass `words` to Python, whose answer replaces them. False if it raised. Only the calling thread comes here.
define i1 @offload.callback(ptr %thread, ptr %words, i64 %count) {
  %call = call ptr @call_of(ptr %thread)
  call void @take_gil(ptr %call)
  %allowed = call i1 @hook_allows()
  br i1 %allowed, label %pack, label %raised
pack:
  %size = shl i64 %count, 3
  %request = call ptr @PyBytes_FromStringAndSize(ptr %words, i64 %size)
  %no_request = icmp eq ptr %request, null
  br i1 %no_request, label %raised, label %ask
ask:
  %serve.at = getelementptr %Call, ptr %call, i32 0, i32 3
  %serve = load ptr, ptr %serve.at
  %answer = call ptr (ptr, ...) @PyObject_CallFunctionObjArgs(ptr %serve, ptr %request, ptr null)
  call void @Py_DecRef(ptr %request)
  %no_answer = icmp eq ptr %answer, null
  br i1 %no_answer, label %raised, label %answered
answered:
  %bytes = call ptr @PyBytes_AsString(ptr %answer)
  %length = call i64 @PyBytes_Size(ptr %answer)
  call void @llvm.memcpy.p0.p0.i64(ptr %words, ptr %bytes, i64 %length, i1 false)
  call void @Py_DecRef(ptr %answer)
  call ptr @PyEval_SaveThread()
  ret i1 true
raised:
  store atomic i64 -1, ptr %call seq_cst, align 8
  call ptr @PyEval_SaveThread()
  ret i1 false
}

; Whether the call goes on. Now and then this runs signal handlers on Python's main thread, and the hook on any caller's.
; It keeps its caller's registers, so that a loop which polls need not spill them.
define preserve_mostcc i1 @offload.poll(ptr %thread) noinline {
  %call = call ptr @call_of(ptr %thread)
  %is_caller.at = getelementptr %Thread, ptr %thread, i32 0, i32 4
  %is_caller = load i1, ptr %is_caller.at
  %ident = call i32 @PyThread_get_thread_ident()
  %main.at = getelementptr %Pool, ptr @pool, i32 0, i32 1
  %main = load i64, ptr %main.at
  %main.low = trunc i64 %main to i32
  %is_main = icmp eq i32 %ident, %main.low
  %hook = call ptr @hook()
  %is_hooked = icmp ne ptr %hook, null
  %has_reason = or i1 %is_main, %is_hooked
  %listens = and i1 %is_caller, %has_reason
  %outcome = load atomic i64, ptr %call monotonic, align 8
  %not_raised = icmp sge i64 %outcome, 0
  %may_look = and i1 %listens, %not_raised
  br i1 %may_look, label %time, label %done
time:
  %now = call i64 @nanoseconds()
  %due.at = getelementptr %Call, ptr %call, i32 0, i32 5
  %due = load i64, ptr %due.at
  %early = icmp slt i64 %now, %due
  br i1 %early, label %done, label %reschedule
reschedule:
  %next = add i64 %now, ${signal_interval}
  store i64 %next, ptr %due.at
  %is_first = icmp eq i64 %due, 0
  br i1 %is_first, label %done, label %look
look:
  call void @take_gil(ptr %call)
  %status = call i32 @PyErr_CheckSignals()
  %quiet = icmp eq i32 %status, 0
  br i1 %quiet, label %ask, label %raised
ask:
  %allowed = call i1 @hook_allows()
  br i1 %allowed, label %resume, label %raised
raised:
  store atomic i64 -1, ptr %call seq_cst, align 8
  br label %resume
resume:
  call ptr @PyEval_SaveThread()
  br label %done
done:
  %running = call i1 @running(ptr %thread)
  ret i1 %running
}

; Replace a private block by one of `size` bytes. Null if there is no such memory.
define ptr @offload.replace(ptr %old, i64 %size) {
  call void @free(ptr %old)
  %new = call ptr @malloc(i64 %size)
  ret ptr %new
}

; The memory for a site that runs once: a new `block` if it is small, and else Python's answer to the request in `words`.
; Either way the address is left in `words`, and lies at the start of a cache line if the block is ours.
define i1 @offload.take(ptr %thread, ptr %words, i64 %count, ptr %block, i64 %size) {
  %is_small = icmp ule i64 %size, ${small_block}
  br i1 %is_small, label %small, label %ask
small:
  %padded = add i64 %size, 64
  %new = call ptr @malloc(i64 %padded)
  store ptr %new, ptr %block
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %ask, label %align
align:
  %address = ptrtoint ptr %new to i64
  %beyond = add i64 %address, 63
  %aligned = and i64 %beyond, -64
  store i64 %aligned, ptr %words
  ret i1 true
ask:
  %goes_on = call i1 @offload.callback(ptr %thread, ptr %words, i64 %count)
  ret i1 %goes_on
}

; In a table of eight blocks, each an address and a size, find a dead one that suits `size` bytes. The `count` addresses
; in `live` are not dead. Failing that, forget the dead ones, which Python will now drop, and give an entry to fill.
define ptr @offload.recycle(ptr %table, i64 %size, ptr %live, i64 %count) {
entry:
  %slack = lshr i64 %size, 3
  br label %block
block:
  ; The first eight turns search, and the next eight forget.
  %turn = phi i64 [ 0, %entry ], [ %turn.next, %next ]
  %free = phi ptr [ %table, %entry ], [ %free.next, %next ]
  %number = and i64 %turn, 7
  %at = getelementptr { ptr, i64 }, ptr %table, i64 %number
  %both = load { ptr, i64 }, ptr %at
  %address = extractvalue { ptr, i64 } %both, 0
  %is_empty = icmp eq ptr %address, null
  br i1 %is_empty, label %next, label %scan
scan:
  %k = phi i64 [ 0, %block ], [ %k.next, %compare ]
  %more = icmp slt i64 %k, %count
  br i1 %more, label %compare, label %dead
compare:
  %name.at = getelementptr ptr, ptr %live, i64 %k
  %name = load ptr, ptr %name.at
  %k.next = add i64 %k, 1
  %is_live = icmp eq ptr %name, %address
  br i1 %is_live, label %next, label %scan
dead:
  %searches = icmp slt i64 %turn, 8
  br i1 %searches, label %measure, label %forget
measure:
  %bytes = extractvalue { ptr, i64 } %both, 1
  %spare = sub i64 %bytes, %size
  %is_close = icmp ule i64 %spare, %slack
  %has_room = icmp uge i64 %bytes, %size
  %suits = and i1 %is_close, %has_room
  br i1 %suits, label %found, label %next
found:
  ret ptr %at
forget:
  store ptr null, ptr %at
  br label %next
next:
  %free.next = phi ptr [ %at, %block ], [ %free, %compare ], [ %free, %measure ], [ %at, %forget ]
  %turn.next = add i64 %turn, 1
  %goes_on = icmp slt i64 %turn.next, 16
  br i1 %goes_on, label %block, label %missed
missed:
  %unfilled = insertvalue { ptr, i64 } zeroinitializer, i64 %size, 1
  store { ptr, i64 } %unfilled, ptr %free.next
  ret ptr %free.next
}

; Free a function's private blocks, each an address and a size.
define void @offload.release(ptr %blocks, i64 %count) {
entry:
  br label %next
next:
  %number = phi i64 [ 0, %entry ], [ %number.next, %next ]
  %block.at = getelementptr { ptr, i64 }, ptr %blocks, i64 %number
  %block = load ptr, ptr %block.at
  call void @free(ptr %block)
  %number.next = add i64 %number, 1
  %more = icmp slt i64 %number.next, %count
  br i1 %more, label %next, label %done
done:
  ret void
}

; Add an event to a profiler's log: the count so far, the capacity, then an event, a time and a thread for each.
define void @offload.probe(i64 %address, i64 %event) noinline {
  %log = inttoptr i64 %address to ptr
  %count = atomicrmw add ptr %log, i64 1 monotonic
  %capacity.at = getelementptr i64, ptr %log, i64 1
  %capacity = load i64, ptr %capacity.at
  %fits = icmp slt i64 %count, %capacity
  br i1 %fits, label %record, label %done
record:
  %now = call i64 @nanoseconds()
  %ident = call i32 @PyThread_get_thread_ident()
  %thread = zext i32 %ident to i64
  %e0 = insertvalue [3 x i64] poison, i64 %event, 0
  %e1 = insertvalue [3 x i64] %e0, i64 %now, 1
  %e2 = insertvalue [3 x i64] %e1, i64 %thread, 2
  %entries = getelementptr i64, ptr %log, i64 2
  %entry = getelementptr [3 x i64], ptr %entries, i64 %count
  store [3 x i64] %e2, ptr %entry
  br label %done
done:
  ret void
}
