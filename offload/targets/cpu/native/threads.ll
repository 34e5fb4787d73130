; The thread pool. A thread that forks leases idle workers, offers them its job, takes part, and withdraws the offers
; that nobody has taken. So callers share the workers, forks may nest, and nobody waits for a thread to wake up.
;
; A fork costs what it takes to move cache lines between cores, so what one side writes is kept apart from what the other
; does. Each offer to a worker has a ticket, two more than the last.

; `lease` is the last ticket if the worker is free, and odd while a job has it. `sleep` is 0 if it is awake, 1 if it
; sleeps on `lock`, and 2 if it is also wanted. The worker starts with its first offer.
;            0 lease  1 sleep  2 lock
%Worker = type { i64,   i64,     ptr }
;           0 ticket  1 job  2 seat  3 captures
%Offer = type { i64,    ptr,   i64,    ptr }
; A word with its cache lines to itself. A worker's answer is the last ticket that is over, or odd while it is at work.
%Line = type { i64, [15 x i64] }

; Python sets the first six fields: the number of threads, the main thread, the thread-local key of the stack's end,
; a lock that stays held, the place of the hook, and the function that finds the stack's end. Field 6 counts the workers
; that have started, and fields 8 to 10 have their leases, offers and answers.
%Pool = type { i64, i64, ptr, ptr, ptr, ptr, i64, [9 x i64], [${most_threads} x %Worker], [${most_threads} x %Offer], [${most_threads} x %Line] }

; Each seat has a range of the parts, so that a loop that runs again finds its data in the cache. In a short job that is
; all. In a long one, each range has a counter of the parts taken, and a thread that has finished takes from the others.
; Every other long job takes its parts backwards, and so starts with the data that the job before used last.
;           0 function  1 captures  2 parts  3 seats  4 counters  5 call  6 parameters  7 is short  8 backwards
%Job = type { ptr,        ptr,        i64,     i64,     ptr,        ptr,    ptr,          i1,         i1 }

@pool = internal global %Pool zeroinitializer, align 128

declare ptr @PyThread_allocate_lock()
declare i32 @PyThread_acquire_lock(ptr, i32)
declare i32 @PyThread_acquire_lock_timed(ptr, i64, i32)
declare void @PyThread_release_lock(ptr)
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1)
declare void @llvm.prefetch.p0(ptr, i32, i32, i32)

define ptr @offload.pool() {
  ret ptr @pool
}

define i64 @offload.threads() {
  %threads = load i64, ptr @pool
  ret i64 %threads
}

; One turn of a waiting loop. Yielding keeps an oversubscribed machine moving, but is too slow for a short wait.
define internal void @idle(i64 %turn) {
  %phase = urem i64 %turn, ${yield_spins}
  %yields = icmp eq i64 %phase, 0
  br i1 %yields, label %yield, label %pause
yield:
  call void @yield()
  ret void
pause:
  call void @pause()
  ret void
}

; Run the parts in the range of `home`, and in a long job then those that are left in the other ranges.
define internal void @work(ptr %thread, ptr %job, i64 %home, i64 %seat) noinline {
entry:
  %fields = load %Job, ptr %job
  %function = extractvalue %Job %fields, 0
  %captures = extractvalue %Job %fields, 1
  %parts = extractvalue %Job %fields, 2
  %seats = extractvalue %Job %fields, 3
  %counters = extractvalue %Job %fields, 4
  %is_short = extractvalue %Job %fields, 7
  %backwards = extractvalue %Job %fields, 8
  %ranges = select i1 %is_short, i64 1, i64 %seats
  br label %range
range:
  %visited = phi i64 [ 0, %entry ], [ %visited.next, %exhausted ]
  %around = add i64 %home, %visited
  %owner = urem i64 %around, %seats
  %counter = getelementptr %Line, ptr %counters, i64 %owner
  %first.scaled = mul i64 %owner, %parts
  %first = udiv i64 %first.scaled, %seats
  %end.scaled = add i64 %first.scaled, %parts
  %end = udiv i64 %end.scaled, %seats
  %length = sub i64 %end, %first
  %last = sub i64 %end, 1
  br label %next
next:
  %own = phi i64 [ 0, %range ], [ %own.next, %run ]
  br i1 %is_short, label %test, label %peek
peek:
  %seen = load atomic i64, ptr %counter monotonic, align 8
  %some_left = icmp slt i64 %seen, %length
  br i1 %some_left, label %claim, label %exhausted
claim:
  %claimed = atomicrmw add ptr %counter, i64 1 monotonic
  br label %test
test:
  %taken = phi i64 [ %own, %next ], [ %claimed, %claim ]
  %is_part = icmp slt i64 %taken, %length
  br i1 %is_part, label %run, label %exhausted
run:
  %up = add i64 %first, %taken
  %down = sub i64 %last, %taken
  %part = select i1 %backwards, i64 %down, i64 %up
  call i1 %function(ptr %thread, ptr %captures, i64 %part, i64 %seat)
  %own.next = add i64 %own, 1
  %running = call i1 @running(ptr %thread)
  br i1 %running, label %next, label %done
exhausted:
  %visited.next = add i64 %visited, 1
  %more = icmp slt i64 %visited.next, %ranges
  br i1 %more, label %range, label %done
done:
  ret void
}

; Wake up to `most` of the wanted workers. A fork wakes a few, as each takes a system call, and they wake the rest.
define internal void @rouse(i64 %most) noinline {
entry:
  %started.at = getelementptr %Pool, ptr @pool, i32 0, i32 6
  %started = load atomic i64, ptr %started.at monotonic, align 8
  br label %look
look:
  %number = phi i64 [ 0, %entry ], [ %number.next, %next ]
  %woken = phi i64 [ 0, %entry ], [ %woken.next, %next ]
  %sleep.at = getelementptr %Pool, ptr @pool, i32 0, i32 8, i64 %number, i32 1
  %swap = cmpxchg ptr %sleep.at, i64 2, i64 0 seq_cst seq_cst
  %is_wanted = extractvalue { i64, i1 } %swap, 1
  br i1 %is_wanted, label %wake, label %next
wake:
  %lock.at = getelementptr %Pool, ptr @pool, i32 0, i32 8, i64 %number, i32 2
  %lock = load ptr, ptr %lock.at
  call void @PyThread_release_lock(ptr %lock)
  br label %next
next:
  %gained = zext i1 %is_wanted to i64
  %woken.next = add i64 %woken, %gained
  %number.next = add i64 %number, 1
  %too_few = icmp slt i64 %woken.next, %most
  %workers_left = icmp slt i64 %number.next, %started
  %goes_on = and i1 %too_few, %workers_left
  br i1 %goes_on, label %look, label %done
done:
  ret void
}

define internal void @worker(ptr %argument) {
entry:
  %thread = alloca %Thread
  %number = ptrtoint ptr %argument to i64
  %lease = getelementptr %Pool, ptr @pool, i32 0, i32 8, i64 %number
  %sleep.at = getelementptr %Worker, ptr %lease, i32 0, i32 1
  %lock.at = getelementptr %Worker, ptr %lease, i32 0, i32 2
  %offer = getelementptr %Pool, ptr @pool, i32 0, i32 9, i64 %number
  %job.at = getelementptr %Offer, ptr %offer, i32 0, i32 1
  %seat.at = getelementptr %Offer, ptr %offer, i32 0, i32 2
  %captures.at = getelementptr %Offer, ptr %offer, i32 0, i32 3
  %answer = getelementptr %Pool, ptr @pool, i32 0, i32 10, i64 %number
  br label %restart
restart:
  %known = phi i64 [ 0, %entry ], [ %ticket, %accept ], [ %ticket, %help ], [ %ticket, %leave ], [ %known, %stay_up ], [ %known, %sleep ]
  br label %look
look:
  %turn = phi i64 [ 1, %restart ], [ %turn.next, %wait ]
  %ticket = load atomic i64, ptr %offer acquire, align 8
  %is_new = icmp ne i64 %ticket, %known
  br i1 %is_new, label %accept, label %wait
accept:
  ; These mean nothing if the offer was withdrawn.
  %job = load atomic ptr, ptr %job.at monotonic, align 8
  %seat = load atomic i64, ptr %seat.at monotonic, align 8
  %captures = load atomic ptr, ptr %captures.at monotonic, align 8
  %captures.rest = getelementptr i8, ptr %captures, i64 64
  call void @llvm.prefetch.p0(ptr %job, i32 0, i32 3, i32 1)
  call void @llvm.prefetch.p0(ptr %captures, i32 0, i32 3, i32 1)
  call void @llvm.prefetch.p0(ptr %captures.rest, i32 0, i32 3, i32 1)
  %open = sub i64 %ticket, 2
  %busy = sub i64 %ticket, 1
  %swap = cmpxchg ptr %answer, i64 %open, i64 %busy seq_cst seq_cst
  %accepted = extractvalue { i64, i1 } %swap, 1
  br i1 %accepted, label %help, label %restart
help:
  %fields = load %Job, ptr %job
  %call = extractvalue %Job %fields, 5
  %parameters = extractvalue %Job %fields, 6
  %is_short = extractvalue %Job %fields, 7
  call void @begin(ptr %thread, ptr %call, ptr %parameters, i1 false, i64 ${stack_budget})
  call void @work(ptr %thread, ptr %job, i64 %seat, i64 %seat)
  store atomic i64 %ticket, ptr %answer release, align 8
  br i1 %is_short, label %restart, label %leave
leave:
  ; The parts that are still running may want this worker for forks of their own.
  cmpxchg ptr %lease, i64 %busy, i64 %ticket seq_cst seq_cst
  br label %restart
wait:
  call void @idle(i64 %turn)
  %turn.next = add i64 %turn, 1
  %patient = icmp slt i64 %turn, ${spins}
  br i1 %patient, label %look, label %tire
tire:
  store atomic i64 1, ptr %sleep.at seq_cst, align 8
  %last_look = load atomic i64, ptr %offer seq_cst, align 8
  %still_idle = icmp eq i64 %last_look, %known
  br i1 %still_idle, label %sleep, label %stay_up
stay_up:
  ; Whoever clears the flag for us also releases the lock, which must then be taken again.
  %flag = atomicrmw xchg ptr %sleep.at, i64 0 seq_cst
  %woken = icmp eq i64 %flag, 0
  br i1 %woken, label %sleep, label %restart
sleep:
  %lock = load ptr, ptr %lock.at
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  call void @rouse(i64 ${most_threads})
  br label %restart
}

; Lease up to `wanted` workers, and list the number and the ticket of each in `team`. Gives how many there are.
define internal i64 @recruit(ptr %team, i64 %wanted) {
entry:
  %threads = load i64, ptr @pool
  %workers = sub i64 %threads, 1
  br label %look
look:
  %number = phi i64 [ 0, %entry ], [ %number.next, %next ]
  %count = phi i64 [ 0, %entry ], [ %count.next, %next ]
  %too_few = icmp slt i64 %count, %wanted
  %workers_left = icmp slt i64 %number, %workers
  %goes_on = and i1 %too_few, %workers_left
  br i1 %goes_on, label %ask, label %done
ask:
  %lease = getelementptr %Pool, ptr @pool, i32 0, i32 8, i64 %number
  %seen = load atomic i64, ptr %lease monotonic, align 8
  %free = and i64 %seen, -2
  %held = or i64 %seen, 1
  %swap = cmpxchg ptr %lease, i64 %free, i64 %held seq_cst seq_cst
  %leased = extractvalue { i64, i1 } %swap, 1
  %ticket = add i64 %free, 2
  %with_number = insertvalue [2 x i64] poison, i64 %number, 0
  %member = insertvalue [2 x i64] %with_number, i64 %ticket, 1
  %member.at = getelementptr [2 x i64], ptr %team, i64 %count
  store [2 x i64] %member, ptr %member.at
  %is_first = icmp eq i64 %seen, 0
  %starts = and i1 %leased, %is_first
  %number.next = add i64 %number, 1
  br i1 %starts, label %start, label %next
start:
  %lock = call ptr @PyThread_allocate_lock()
  call i32 @PyThread_acquire_lock(ptr %lock, i32 1)
  %lock.at = getelementptr %Worker, ptr %lease, i32 0, i32 2
  store ptr %lock, ptr %lock.at
  %started.at = getelementptr %Pool, ptr @pool, i32 0, i32 6
  atomicrmw max ptr %started.at, i64 %number.next seq_cst
  %argument = inttoptr i64 %number to ptr
  call void @start_thread(ptr @worker, ptr %argument)
  br label %next
next:
  %gained = zext i1 %leased to i64
  %count.next = add i64 %count, %gained
  br label %look
done:
  ret i64 %count
}

; Give the `count` workers of a team the seats from 1. No store waits for the one before, so they travel together.
define internal void @offer(ptr %team, i64 %count, ptr %job, ptr %captures, i1 %is_short) {
entry:
  br label %post
post:
  %k = phi i64 [ 0, %entry ], [ %seat, %post ]
  %seat = add i64 %k, 1
  %member.at = getelementptr [2 x i64], ptr %team, i64 %k
  %member = load [2 x i64], ptr %member.at
  %number = extractvalue [2 x i64] %member, 0
  %ticket = extractvalue [2 x i64] %member, 1
  %offer = getelementptr %Pool, ptr @pool, i32 0, i32 9, i64 %number
  %job.at = getelementptr %Offer, ptr %offer, i32 0, i32 1
  %seat.at = getelementptr %Offer, ptr %offer, i32 0, i32 2
  %captures.at = getelementptr %Offer, ptr %offer, i32 0, i32 3
  store atomic ptr %captures, ptr %captures.at monotonic, align 8
  store atomic ptr %job, ptr %job.at monotonic, align 8
  store atomic i64 %seat, ptr %seat.at monotonic, align 8
  store atomic i64 %ticket, ptr %offer release, align 8
  %more = icmp slt i64 %seat, %count
  br i1 %more, label %post, label %posted
posted:
  br i1 %is_short, label %ordered, label %order
order:
  ; Without this a worker that is just falling asleep may be missed, which costs a short job less than the wait.
  fence seq_cst
  br label %ordered
ordered:
  br label %look
look:
  %j = phi i64 [ 0, %ordered ], [ %j.next, %next ]
  %sleepers = phi i64 [ 0, %ordered ], [ %sleepers.next, %next ]
  %asked.at = getelementptr [2 x i64], ptr %team, i64 %j
  %asked = load i64, ptr %asked.at
  %sleep.at = getelementptr %Pool, ptr @pool, i32 0, i32 8, i64 %asked, i32 1
  %sleep = load atomic i64, ptr %sleep.at monotonic, align 8
  %sleeps = icmp eq i64 %sleep, 1
  br i1 %sleeps, label %want, label %next
want:
  cmpxchg ptr %sleep.at, i64 1, i64 2 seq_cst seq_cst
  br label %next
next:
  %sleepers.next = select i1 %sleeps, i64 1, i64 %sleepers
  %j.next = add i64 %j, 1
  %others = icmp slt i64 %j.next, %count
  br i1 %others, label %look, label %looked
looked:
  %all_awake = icmp eq i64 %sleepers.next, 0
  br i1 %all_awake, label %done, label %wake
wake:
  %quarter = lshr i64 %count, 2
  %few = or i64 %quarter, 1
  call void @rouse(i64 %few)
  br label %done
done:
  ret void
}

; Wait until a worker has left the job, or else withdraw its offer and run its range. Then end its lease.
define internal void @dismiss(ptr %thread, ptr %job, i1 %is_short, i64 %seat, i64 %number, i64 %ticket) {
entry:
  %lease = getelementptr %Pool, ptr @pool, i32 0, i32 8, i64 %number
  %answer = getelementptr %Pool, ptr @pool, i32 0, i32 10, i64 %number
  %open = sub i64 %ticket, 2
  %busy = sub i64 %ticket, 1
  br label %look
look:
  %turn = phi i64 [ 1, %entry ], [ 1, %withdraw ], [ %turn.next, %spin ], [ %turn, %nap ]
  %state = load atomic i64, ptr %answer acquire, align 8
  %at_work = icmp eq i64 %state, %busy
  br i1 %at_work, label %wait, label %not_at_work
not_at_work:
  %untaken = icmp eq i64 %state, %open
  br i1 %untaken, label %withdraw, label %over
withdraw:
  %swap = cmpxchg ptr %answer, i64 %open, i64 %ticket seq_cst seq_cst
  %withdrawn = extractvalue { i64, i1 } %swap, 1
  br i1 %withdrawn, label %left, label %look
left:
  %running = call i1 @running(ptr %thread)
  %is_due = and i1 %is_short, %running
  br i1 %is_due, label %stand_in, label %over
stand_in:
  call void @work(ptr %thread, ptr %job, i64 %seat, i64 0)
  br label %over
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
over:
  br i1 %is_short, label %release, label %race
release:
  store atomic i64 %ticket, ptr %lease release, align 8
  ret void
race:
  cmpxchg ptr %lease, i64 %busy, i64 %ticket seq_cst seq_cst
  ret void
}

define internal void @share(ptr %thread, ptr %function, ptr %captures, i64 %parts, i64 %wanted, i1 %is_short) noinline {
entry:
  %job = alloca { %Job, [8 x i64] }, align 128
  %team = alloca [2 x i64], i64 %wanted
  %counters = alloca %Line, i64 %wanted, align 128
  %others = sub i64 %wanted, 1
  %count = call i64 @recruit(ptr %team, i64 %others)
  %seats = add i64 %count, 1
  br i1 %is_short, label %describe, label %prepare
prepare:
  %size = shl i64 %seats, 7
  call void @llvm.memset.p0.i64(ptr %counters, i8 0, i64 %size, i1 false)
  %turned.at = getelementptr %Thread, ptr %thread, i32 0, i32 5
  %was_turned = load i1, ptr %turned.at
  %turned = xor i1 %was_turned, ${alternate}
  store i1 %turned, ptr %turned.at
  br label %describe
describe:
  %backwards = phi i1 [ false, %entry ], [ %was_turned, %prepare ]
  %call = call ptr @call_of(ptr %thread)
  %parameters.at = getelementptr %Thread, ptr %thread, i32 0, i32 2
  %parameters = load ptr, ptr %parameters.at
  %j0 = insertvalue %Job zeroinitializer, ptr %function, 0
  %j1 = insertvalue %Job %j0, ptr %captures, 1
  %j2 = insertvalue %Job %j1, i64 %parts, 2
  %j3 = insertvalue %Job %j2, i64 %seats, 3
  %j4 = insertvalue %Job %j3, ptr %counters, 4
  %j5 = insertvalue %Job %j4, ptr %call, 5
  %j6 = insertvalue %Job %j5, ptr %parameters, 6
  %j7 = insertvalue %Job %j6, i1 %is_short, 7
  %j8 = insertvalue %Job %j7, i1 %backwards, 8
  store %Job %j8, ptr %job
  %is_alone = icmp eq i64 %count, 0
  br i1 %is_alone, label %take_part, label %invite
invite:
  call void @offer(ptr %team, i64 %count, ptr %job, ptr %captures, i1 %is_short)
  br label %take_part
take_part:
  call void @work(ptr %thread, ptr %job, i64 0, i64 0)
  br label %join
join:
  %joined = phi i64 [ 0, %take_part ], [ %seat, %wait ]
  %more = icmp slt i64 %joined, %count
  br i1 %more, label %wait, label %done
wait:
  %seat = add i64 %joined, 1
  %member.at = getelementptr [2 x i64], ptr %team, i64 %joined
  %member = load [2 x i64], ptr %member.at
  %number = extractvalue [2 x i64] %member, 0
  %ticket = extractvalue [2 x i64] %member, 1
  call void @dismiss(ptr %thread, ptr %job, i1 %is_short, i64 %seat, i64 %number, i64 %ticket)
  br label %join
done:
  ret void
}

; Call `function` for each of `parts`, on at most `seats` threads. Gives whether the call goes on.
define i1 @offload.fork(ptr %thread, ptr %function, ptr %captures, i64 %parts, i64 %seats, i1 %is_short) {
entry:
  %is_shared = icmp sgt i64 %seats, 1
  br i1 %is_shared, label %shared, label %alone
shared:
  call void @share(ptr %thread, ptr %function, ptr %captures, i64 %parts, i64 %seats, i1 %is_short)
  %running = call i1 @running(ptr %thread)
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
