; The thread pool. A thread that forks offers its job to idle workers, takes part, and withdraws the offers that
; nobody has taken. So callers share the workers, forks may nest, and nobody waits for a thread to wake up.

; `state` is 0 if the worker is idle, a job's address while that is on offer, and the address plus one while the
; offer is being written or the worker is on the job. The worker sleeps on `lock`, and starts with its first offer.
;               0 state  1 seat  2 asleep  3 lock
%Mailbox = type { i64,     i64,    i64,      ptr,    [12 x i64] }

; Python sets the first six fields: the number of threads, the main thread, the thread-local key of the stack's end,
; a lock that stays held, the place of the hook, and the function that finds the stack's end. Field 7 has the mailboxes.
%Pool = type { i64, i64, ptr, ptr, ptr, ptr, [10 x i64], [${most_threads} x %Mailbox] }

; Each seat has a range of the parts to itself at first, so that a loop that runs again finds its data in the cache.
; It has a counter of the parts taken from that range, on a cache line of its own. Every other job takes them
; backwards, and so starts with the data that the job before used last.
;           0 function  1 captures  2 parts  3 seats  4 counters  5 the thread that forked  6 backwards
%Job = type { ptr,        ptr,        i64,     i64,     ptr,        ptr,                      i1 }
%Counter = type { i64, [15 x i64] }

@pool = internal global %Pool zeroinitializer, align 128

declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)

define ptr @offload.pool() {
  ret ptr @pool
}

; One turn of a waiting loop. Yielding keeps an oversubscribed machine moving.
define internal void @idle(i64 %turn) {
  %phase = and i64 %turn, 63
  %yields = icmp eq i64 %phase, 63
  br i1 %yields, label %yield, label %pause
yield:
  call void @yield()
  ret void
pause:
  call void @pause()
  ret void
}

; Run parts until none is left: those of this seat, then the others'.
define internal void @work(ptr %thread, ptr %job, i64 %seat) noinline {
entry:
  %fields = load %Job, ptr %job
  %function = extractvalue %Job %fields, 0
  %captures = extractvalue %Job %fields, 1
  %parts = extractvalue %Job %fields, 2
  %seats = extractvalue %Job %fields, 3
  %counters = extractvalue %Job %fields, 4
  %backwards = extractvalue %Job %fields, 6
  br label %range
range:
  %visited = phi i64 [ 0, %entry ], [ %visited.next, %exhausted ]
  %around = add i64 %seat, %visited
  %owner = urem i64 %around, %seats
  %counter = getelementptr %Counter, ptr %counters, i64 %owner
  %first.scaled = mul i64 %owner, %parts
  %first = udiv i64 %first.scaled, %seats
  %end.scaled = add i64 %first.scaled, %parts
  %end = udiv i64 %end.scaled, %seats
  %length = sub i64 %end, %first
  %last = sub i64 %end, 1
  br label %peek
peek:
  %seen = load atomic i64, ptr %counter monotonic, align 8
  %some_left = icmp slt i64 %seen, %length
  br i1 %some_left, label %claim, label %exhausted
claim:
  %taken = atomicrmw add ptr %counter, i64 1 monotonic
  %claimed = icmp slt i64 %taken, %length
  br i1 %claimed, label %run, label %exhausted
run:
  %up = add i64 %first, %taken
  %down = sub i64 %last, %taken
  %part = select i1 %backwards, i64 %down, i64 %up
  call i1 %function(ptr %thread, ptr %captures, i64 %part, i64 %seat)
  %running = call i1 @running(ptr %thread)
  br i1 %running, label %peek, label %done
exhausted:
  %visited.next = add i64 %visited, 1
  %more = icmp slt i64 %visited.next, %seats
  br i1 %more, label %range, label %done
done:
  ret void
}

define internal void @worker(ptr %mailbox) {
entry:
  %thread = alloca %Thread
  %seat.at = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 1
  %asleep = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 2
  %lock.at = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 3
  br label %restart
restart:
  br label %look
look:
  %turn = phi i64 [ 0, %restart ], [ %turn.next, %wait ]
  %state = load atomic i64, ptr %mailbox monotonic, align 8
  %is_idle = icmp eq i64 %state, 0
  %is_unready = trunc i64 %state to i1
  %no_offer = or i1 %is_idle, %is_unready
  br i1 %no_offer, label %wait, label %accept
accept:
  %busy = or i64 %state, 1
  %swap = cmpxchg ptr %mailbox, i64 %state, i64 %busy seq_cst seq_cst
  %accepted = extractvalue { i64, i1 } %swap, 1
  br i1 %accepted, label %help, label %restart
help:
  %job = inttoptr i64 %state to ptr
  %forker.at = getelementptr %Job, ptr %job, i32 0, i32 5
  %forker = load ptr, ptr %forker.at
  %call = call ptr @call_of(ptr %forker)
  %parameters.at = getelementptr %Thread, ptr %forker, i32 0, i32 2
  %parameters = load ptr, ptr %parameters.at
  call void @begin(ptr %thread, ptr %call, ptr %parameters, i1 false, i64 ${stack_budget})
  %seat = load i64, ptr %seat.at
  call void @work(ptr %thread, ptr %job, i64 %seat)
  store atomic i64 0, ptr %mailbox release, align 8
  br label %restart
wait:
  call void @idle(i64 %turn)
  %turn.next = add i64 %turn, 1
  %patient = icmp slt i64 %turn, ${spins}
  br i1 %patient, label %look, label %tire
tire:
  store atomic i64 1, ptr %asleep seq_cst, align 8
  %last_look = load atomic i64, ptr %mailbox seq_cst, align 8
  %still_idle = icmp eq i64 %last_look, 0
  br i1 %still_idle, label %sleep, label %stay_up
stay_up:
  ; Whoever clears the flag for us also releases the lock, which must then be taken again.
  %flag = atomicrmw xchg ptr %asleep, i64 0 seq_cst
  %woken = icmp eq i64 %flag, 0
  br i1 %woken, label %sleep, label %restart
sleep:
  %lock = load ptr, ptr %lock.at
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  br label %restart
}

; Offer a seat to one worker. False if it is busy.
define internal i1 @offer(ptr %mailbox, i64 %job, i64 %seat) {
  %busy = or i64 %job, 1
  %swap = cmpxchg ptr %mailbox, i64 0, i64 %busy seq_cst seq_cst
  %reserved = extractvalue { i64, i1 } %swap, 1
  br i1 %reserved, label %write, label %done
write:
  %seat.at = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 1
  store i64 %seat, ptr %seat.at
  %lock.at = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 3
  %lock = load ptr, ptr %lock.at
  %is_new = icmp eq ptr %lock, null
  br i1 %is_new, label %start, label %publish
start:
  %new_lock = call ptr @PyThread_allocate_lock()
  call i32 @PyThread_acquire_lock(ptr %new_lock, i32 1)
  store ptr %new_lock, ptr %lock.at
  call void @start_thread(ptr @worker, ptr %mailbox)
  br label %publish
publish:
  store atomic i64 %job, ptr %mailbox seq_cst, align 8
  %asleep = getelementptr %Mailbox, ptr %mailbox, i32 0, i32 2
  %flag = atomicrmw xchg ptr %asleep, i64 0 seq_cst
  %sleeps = icmp ne i64 %flag, 0
  br i1 %sleeps, label %wake, label %done
wake:
  %held = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %held)
  br label %done
done:
  ret i1 %reserved
}

; Withdraw an offer, or else wait until the worker has left the job.
define internal void @dismiss(ptr %thread, ptr %mailbox, i64 %job) {
entry:
  %busy = or i64 %job, 1
  br label %look
look:
  %turn = phi i64 [ 0, %entry ], [ 0, %withdraw ], [ %turn.next, %spin ], [ %turn, %nap ]
  %state = load atomic i64, ptr %mailbox acquire, align 8
  %untaken = icmp eq i64 %state, %job
  br i1 %untaken, label %withdraw, label %taken
withdraw:
  cmpxchg ptr %mailbox, i64 %job, i64 0 seq_cst seq_cst
  br label %look
taken:
  %at_work = icmp eq i64 %state, %busy
  br i1 %at_work, label %wait, label %done
wait:
  %patient = icmp slt i64 %turn, ${join_spins}
  br i1 %patient, label %spin, label %nap
spin:
  call void @idle(i64 %turn)
  %turn.next = add i64 %turn, 1
  br label %look
nap:
  %held.at = getelementptr %Pool, ptr @pool, i32 0, i32 3
  %held = load ptr, ptr %held.at
  call i32 @PyThread_acquire_lock_timed(ptr %held, i64 ${nap}, i32 0)
  call preserve_mostcc i1 @offload.poll(ptr %thread)
  br label %look
done:
  ret void
}

define internal i1 @share(ptr %thread, ptr %function, ptr %captures, i64 %parts, i64 %seats) noinline {
entry:
  %job = alloca %Job, align 128
  %counters = alloca %Counter, i64 %seats, align 128
  %size = shl i64 %seats, 7
  call void @llvm.memset.p0.i64(ptr %counters, i8 0, i64 %size, i1 false)
  %j0 = insertvalue %Job zeroinitializer, ptr %function, 0
  %j1 = insertvalue %Job %j0, ptr %captures, 1
  %j2 = insertvalue %Job %j1, i64 %parts, 2
  %j3 = insertvalue %Job %j2, i64 %seats, 3
  %j4 = insertvalue %Job %j3, ptr %counters, 4
  %j5 = insertvalue %Job %j4, ptr %thread, 5
  %turned.at = getelementptr %Thread, ptr %thread, i32 0, i32 5
  %backwards = load i1, ptr %turned.at
  %turned = xor i1 %backwards, ${alternate}
  store i1 %turned, ptr %turned.at
  %j6 = insertvalue %Job %j5, i1 %backwards, 6
  store %Job %j6, ptr %job
  %address = ptrtoint ptr %job to i64
  %threads = load i64, ptr @pool
  %workers = sub i64 %threads, 1
  br label %recruit
recruit:
  %asked = phi i64 [ 0, %entry ], [ %asked.next, %recruit ]
  %seated = phi i64 [ 1, %entry ], [ %seated.next, %recruit ]
  %mailbox = getelementptr %Pool, ptr @pool, i32 0, i32 7, i64 %asked
  %offered = call i1 @offer(ptr %mailbox, i64 %address, i64 %seated)
  %gained = zext i1 %offered to i64
  %seated.next = add i64 %seated, %gained
  %asked.next = add i64 %asked, 1
  %seats_left = icmp slt i64 %seated.next, %seats
  %workers_left = icmp slt i64 %asked.next, %workers
  %goes_on = and i1 %seats_left, %workers_left
  br i1 %goes_on, label %recruit, label %take_part
take_part:
  call void @work(ptr %thread, ptr %job, i64 0)
  br label %join
join:
  %joined = phi i64 [ 0, %take_part ], [ %joined.next, %join ]
  %helper = getelementptr %Pool, ptr @pool, i32 0, i32 7, i64 %joined
  call void @dismiss(ptr %thread, ptr %helper, i64 %address)
  %joined.next = add i64 %joined, 1
  %helpers_left = icmp slt i64 %joined.next, %asked.next
  br i1 %helpers_left, label %join, label %done
done:
  %running = call i1 @running(ptr %thread)
  ret i1 %running
}

; Call `function` for each of `parts`, on at most `seats` threads. Gives whether the call goes on.
define i1 @offload.fork(ptr %thread, ptr %function, ptr %captures, i64 %parts, i64 %seats) {
entry:
  %is_shared = icmp sgt i64 %seats, 1
  br i1 %is_shared, label %shared, label %alone
shared:
  %running = call i1 @share(ptr %thread, ptr %function, ptr %captures, i64 %parts, i64 %seats)
  ret i1 %running
alone:
  %part = phi i64 [ 0, %entry ], [ %part.next, %run ]
  %more = icmp slt i64 %part, %parts
  br i1 %more, label %run, label %done
run:
  %ok = call i1 %function(ptr %thread, ptr %captures, i64 %part, i64 0)
  %part.next = add i64 %part, 1
  br i1 %ok, label %alone, label %done
done:
  %went_well = xor i1 %more, true
  ret i1 %went_well
}

define i64 @offload.threads() {
  %threads = load i64, ptr @pool
  ret i64 %threads
}
