; Concurrency throttling: the forks in a loop find out by trial how much work is worth a thread. That is their grain.
;
; The clock runs from one fork to the next, so it also counts what a choice costs later, when data is in another core's
; cache. Time passes in windows of several forks, each of which ends a phase:
;
;   below 0   rest, for many times as long as the last trial lost
;   0         time the grain, then swap it for a rival
;   1         let caches fill and workers wake
;   2         time the rival, and swap back unless it wins

; The forks in a window, the time and the work that they took, the largest work, and the last fork's start and work.
%Window = type { i64, i64, double, double, i64, double }
; One loop's record, which starts as zeros and lasts from call to call. Callers on several threads may garble it,
; which costs only time. `peak` is the largest work in the last window, and `price` the time for a unit of work.
;              0 grain  1 grain before  2 price  3 peak  4 phase  5 move  6 window
%Pace = type { double,  double,         double,  double, i64,     i64,    %Window }

; What a rival's grain is, beside the one that it challenges. A move that wins is tried again.
@moves = internal constant [4 x double] [double 0.0625, double 2.0, double 32.0, double 0.5]

declare double @llvm.maxnum.f64(double, double)
declare double @llvm.minnum.f64(double, double)

define internal double @clamp(double %value, double %low, double %high) alwaysinline {
  %raised = call double @llvm.maxnum.f64(double %value, double %low)
  %clamped = call double @llvm.minnum.f64(double %raised, double %high)
  ret double %clamped
}

; End a window. The fork at hand has `work`, and may have `most` threads.
define internal %Pace @judge(%Pace %pace, double %work, double %most) alwaysinline {
entry:
  %grain = extractvalue %Pace %pace, 0
  %phase = extractvalue %Pace %pace, 4
  %move = extractvalue %Pace %pace, 5
  %forks = extractvalue %Pace %pace, 6, 0
  %nanoseconds = extractvalue %Pace %pace, 6, 1
  %done = extractvalue %Pace %pace, 6, 2
  %peak = extractvalue %Pace %pace, 6, 3
  %time = sitofp i64 %nanoseconds to double
  %price = fdiv double %time, %done
  %phase.next = add i64 %phase, 1
  %move.next = add i64 %move, 1
  %emptied = insertvalue %Pace %pace, %Window zeroinitializer, 6
  %noted = insertvalue %Pace %emptied, double %peak, 3
  %later = insertvalue %Pace %noted, i64 %phase.next, 4
  switch i64 %phase, label %wait [ i64 0, label %challenge
                                   i64 2, label %decide ]
wait:
  ret %Pace %later
challenge:
  %turn = and i64 %move, 3
  %factor.at = getelementptr double, ptr @moves, i64 %turn
  %factor = load double, ptr %factor.at
  ; Start from a grain at which a change makes a difference to this fork.
  %share = fdiv double %work, %most
  %effective = call double @clamp(double %grain, double %share, double %work)
  %moved = fmul double %effective, %factor
  %rival = call double @llvm.maxnum.f64(double %moved, double ${least_grain})
  ; Forks that are long do not suffer from having threads, and would suffer from the trial.
  %count = sitofp i64 %forks to double
  %period = fdiv double %time, %count
  %risked = fmul double %period, %factor
  %is_long = fcmp ogt double %risked, ${longest_trial}
  %has_fewer = fcmp ogt double %factor, 1.0
  %declines = and i1 %is_long, %has_fewer
  br i1 %declines, label %skip, label %swap
skip:
  %skipped = insertvalue %Pace %noted, i64 %move.next, 5
  ret %Pace %skipped
swap:
  %s0 = insertvalue %Pace %later, double %rival, 0
  %s1 = insertvalue %Pace %s0, double %grain, 1
  %s2 = insertvalue %Pace %s1, double %price, 2
  ret %Pace %s2
decide:
  %price.before = extractvalue %Pace %pace, 2
  %ratio = fdiv double %price.before, %price
  %wins = fcmp ogt double %ratio, ${margin}
  br i1 %wins, label %keep, label %restore
keep:
  %kept = insertvalue %Pace %noted, i64 0, 4
  ret %Pace %kept
restore:
  %lost = fsub double 1.0, %ratio
  %loss = call double @clamp(double %lost, double 0.0, double 1.0)
  %windows = fmul double %loss, -${rest}
  %rest = fptosi double %windows to i64
  %grain.before = extractvalue %Pace %pace, 1
  %r0 = insertvalue %Pace %noted, double %grain.before, 0
  %r1 = insertvalue %Pace %r0, i64 %rest, 4
  %r2 = insertvalue %Pace %r1, i64 %move.next, 5
  ret %Pace %r2
}

; How many threads, up to `threads`, a fork with `work` should have.
define i64 @offload.pace(ptr %thread, ptr %record, double %work, i64 %threads) {
entry:
  %most = sitofp i64 %threads to double
  %now = call i64 @nanoseconds()
  %read = load volatile %Pace, ptr %record
  %stored = extractvalue %Pace %read, 0
  %is_new = fcmp oeq double %stored, 0.0
  %start = select i1 %is_new, double ${first_grain}, double %stored
  %pace = insertvalue %Pace %read, double %start, 0
  ; Forks of like size get the same threads, so that each thread keeps its share of the arrays.
  %peak = extractvalue %Pace %pace, 3
  %reach = fmul double %work, ${like_size}
  %is_like = fcmp oge double %reach, %peak
  %largest = call double @llvm.maxnum.f64(double %peak, double %work)
  %taken_as = select i1 %is_like, double %largest, double %work
  %last.at = getelementptr %Thread, ptr %thread, i32 0, i32 6
  %last = load ptr, ptr %last.at
  store ptr %record, ptr %last.at
  %follows = icmp eq ptr %last, %record
  br i1 %follows, label %count, label %answer
count:
  %forks = extractvalue %Pace %pace, 6, 0
  %time = extractvalue %Pace %pace, 6, 1
  %done = extractvalue %Pace %pace, 6, 2
  %top = extractvalue %Pace %pace, 6, 3
  %then = extractvalue %Pace %pace, 6, 4
  %last_work = extractvalue %Pace %pace, 6, 5
  %forks.next = add i64 %forks, 1
  %elapsed = sub i64 %now, %then
  %time.next = add i64 %time, %elapsed
  %done.next = fadd double %done, %last_work
  %top.next = call double @llvm.maxnum.f64(double %top, double %last_work)
  %c0 = insertvalue %Pace %pace, i64 %forks.next, 6, 0
  %c1 = insertvalue %Pace %c0, i64 %time.next, 6, 1
  %c2 = insertvalue %Pace %c1, double %done.next, 6, 2
  %counted = insertvalue %Pace %c2, double %top.next, 6, 3
  %enough_forks = icmp sge i64 %forks.next, ${window_forks}
  %enough_time = icmp sge i64 %time.next, ${window_time}
  %is_full = and i1 %enough_forks, %enough_time
  br i1 %is_full, label %close, label %answer
close:
  %judged = call %Pace @judge(%Pace %counted, double %taken_as, double %most)
  br label %answer
answer:
  %current = phi %Pace [ %pace, %entry ], [ %counted, %count ], [ %judged, %close ]
  %a0 = insertvalue %Pace %current, i64 %now, 6, 4
  %a1 = insertvalue %Pace %a0, double %work, 6, 5
  store volatile %Pace %a1, ptr %record
  %grain = extractvalue %Pace %current, 0
  %useful = fdiv double %taken_as, %grain
  %rounded = fadd double %useful, 0.01
  %allowed = call double @clamp(double %rounded, double 1.0, double %most)
  %seats = fptosi double %allowed to i64
  ret i64 %seats
}
