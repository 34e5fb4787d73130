; Concurrency throttling: the forks in a loop find out by trial how much work is worth a thread. That is their grain.
;
; The clock runs from one fork to the next, so it also counts what a choice costs later, when data is in another core's
; cache. Two kinds of spell take turns. A rest finds the grain's price, the time for a unit of work. A trial runs a rival
; grain, and stops early if that falls behind. The next rest is many times as long as the trial lost.

; One loop's record, which starts as zeros and lasts from call to call. Callers on several threads may garble it, which
; costs only time. During a trial, field 1 has the grain that is challenged.
;              0 grain  1 holder  2 its price  3 rest   4 move  5 spell: forks, time, work
%Pace = type { double,  double,   double,      double,  i64,    [3 x double] }
; The latest fork's start and work, and the largest work of late with the forks since.
%Recent = type { i64, double, double, i64 }
%Record = type { %Pace, %Recent }

; What a rival's grain is, beside the one that it challenges. A move that wins is tried again.
@moves = internal constant [4 x double] [double 0.5, double 0.0625, double 2.0, double 32.0]

declare double @llvm.maxnum.f64(double, double)
declare double @llvm.minnum.f64(double, double)

define internal double @clamp(double %value, double %low, double %high) alwaysinline {
  %raised = call double @llvm.maxnum.f64(double %value, double %low)
  %clamped = call double @llvm.minnum.f64(double %raised, double %high)
  ret double %clamped
}

define internal i64 @seats(double %work, double %grain, double %most) alwaysinline {
  %useful = fdiv double %work, %grain
  %rounded = fadd double %useful, 0.01
  %allowed = call double @clamp(double %rounded, double 1.0, double %most)
  %seats = fptosi double %allowed to i64
  ret i64 %seats
}

; End the spell if it is time. The fork at hand has `work`, and may have `most` threads.
define internal %Pace @judge(%Pace %pace, double %work, double %most) alwaysinline {
entry:
  %grain = extractvalue %Pace %pace, 0
  %holder = extractvalue %Pace %pace, 1
  %move = extractvalue %Pace %pace, 4
  %forks = extractvalue %Pace %pace, 5, 0
  %time = extractvalue %Pace %pace, 5, 1
  %done = extractvalue %Pace %pace, 5, 2
  %move.next = add i64 %move, 1
  %ended = insertvalue %Pace %pace, [3 x double] zeroinitializer, 5
  %enough_forks = fcmp oge double %forks, ${spell_forks}
  %enough_time = fcmp oge double %time, ${spell_time}
  %is_full = and i1 %enough_forks, %enough_time
  %rests = fcmp oeq double %holder, 0.0
  br i1 %rests, label %rest, label %trial
rest:
  %due = extractvalue %Pace %pace, 3
  %is_due = fcmp oge double %time, %due
  %is_rested = and i1 %is_full, %is_due
  br i1 %is_rested, label %challenge, label %go_on
challenge:
  %turn = and i64 %move, 3
  %factor.at = getelementptr double, ptr @moves, i64 %turn
  %factor = load double, ptr %factor.at
  %share = fdiv double %work, %most
  %effective = call double @clamp(double %grain, double %share, double %work)
  %moved = fmul double %effective, %factor
  %rival = call double @clamp(double %moved, double ${least_grain}, double %work)
  %seats = call i64 @seats(double %work, double %grain, double %most)
  %seats.rival = call i64 @seats(double %work, double %rival, double %most)
  ; Long forks do not suffer from having threads, and would suffer from the trial. The first rest has started them.
  %period = fdiv double %time, %forks
  %slowdown = fdiv double %rival, %effective
  %risked = fmul double %period, %slowdown
  %is_brief = fcmp olt double %risked, ${longest_trial}
  %has_fewer = icmp slt i64 %seats.rival, %seats
  %has_more = icmp sgt i64 %seats.rival, %seats
  %may_shrink = and i1 %has_fewer, %is_brief
  %differs = or i1 %may_shrink, %has_more
  %is_warm = icmp ne i64 %move, 0
  %is_tried = and i1 %differs, %is_warm
  %rested = insertvalue %Pace %ended, double 0.0, 3
  br i1 %is_tried, label %swap, label %skip
skip:
  %skipped = insertvalue %Pace %rested, i64 %move.next, 4
  ret %Pace %skipped
swap:
  %price = fdiv double %time, %done
  %s0 = insertvalue %Pace %rested, double %rival, 0
  %s1 = insertvalue %Pace %s0, double %grain, 1
  %s2 = insertvalue %Pace %s1, double %price, 2
  ret %Pace %s2
trial:
  %price.held = extractvalue %Pace %pace, 2
  %expected = fmul double %price.held, %done
  %lost = fsub double %time, %expected
  %is_behind = fcmp ogt double %lost, ${trial_loss}
  %has_settled = fcmp ogt double %forks, 3.0
  %gives_up = and i1 %is_behind, %has_settled
  %is_over = or i1 %is_full, %gives_up
  br i1 %is_over, label %decide, label %go_on
decide:
  %decided = insertvalue %Pace %ended, double 0.0, 1
  %needed = fmul double %time, ${margin}
  %wins = fcmp olt double %needed, %expected
  br i1 %wins, label %keep, label %restore
keep:
  ret %Pace %decided
restore:
  %pause = fmul double %lost, ${rest}
  %r0 = insertvalue %Pace %decided, double %holder, 0
  %r1 = insertvalue %Pace %r0, double %pause, 3
  %r2 = insertvalue %Pace %r1, i64 %move.next, 4
  ret %Pace %r2
go_on:
  ret %Pace %pace
}

; How many threads, up to `threads`, a fork with `work` should have.
define i64 @offload.pace(ptr %thread, ptr %record, double %work, i64 %threads) {
entry:
  %most = sitofp i64 %threads to double
  %now = call i64 @nanoseconds()
  %read = load volatile %Record, ptr %record
  %kept = extractvalue %Record %read, 0
  %stored = extractvalue %Pace %kept, 0
  %is_new = fcmp oeq double %stored, 0.0
  %start = select i1 %is_new, double ${first_grain}, double %stored
  %pace = insertvalue %Pace %kept, double %start, 0
  ; Forks of like size get the same threads, so that each thread keeps its share of the arrays.
  %peak.before = extractvalue %Record %read, 1, 2
  %age.before = extractvalue %Record %read, 1, 3
  %is_peak = fcmp oge double %work, %peak.before
  %is_stale = icmp sgt i64 %age.before, 16
  %replaces = or i1 %is_peak, %is_stale
  %older = add i64 %age.before, 1
  %peak = select i1 %replaces, double %work, double %peak.before
  %age = select i1 %replaces, i64 0, i64 %older
  %reach = fmul double %work, ${like_work}
  %is_like = fcmp oge double %reach, %peak
  %taken_as = select i1 %is_like, double %peak, double %work
  ; The time before a loop's first fork is not its own.
  %last.at = getelementptr %Thread, ptr %thread, i32 0, i32 6
  %last = load ptr, ptr %last.at
  store ptr %record, ptr %last.at
  %follows = icmp eq ptr %last, %record
  br i1 %follows, label %count, label %answer
count:
  %forks = extractvalue %Pace %pace, 5, 0
  %time = extractvalue %Pace %pace, 5, 1
  %done = extractvalue %Pace %pace, 5, 2
  %then = extractvalue %Record %read, 1, 0
  %last_work = extractvalue %Record %read, 1, 1
  %ticks = sub i64 %now, %then
  %elapsed = sitofp i64 %ticks to double
  %forks.next = fadd double %forks, 1.0
  %time.next = fadd double %time, %elapsed
  %done.next = fadd double %done, %last_work
  %c0 = insertvalue %Pace %pace, double %forks.next, 5, 0
  %c1 = insertvalue %Pace %c0, double %time.next, 5, 1
  %c2 = insertvalue %Pace %c1, double %done.next, 5, 2
  %judged = call %Pace @judge(%Pace %c2, double %taken_as, double %most)
  br label %answer
answer:
  %current = phi %Pace [ %pace, %entry ], [ %judged, %count ]
  %a0 = insertvalue %Record poison, %Pace %current, 0
  %a1 = insertvalue %Record %a0, i64 %now, 1, 0
  %a2 = insertvalue %Record %a1, double %work, 1, 1
  %a3 = insertvalue %Record %a2, double %peak, 1, 2
  %a4 = insertvalue %Record %a3, i64 %age, 1, 3
  store volatile %Record %a4, ptr %record
  %grain = extractvalue %Pace %current, 0
  %seats = call i64 @seats(double %taken_as, double %grain, double %most)
  ret i64 %seats
}
