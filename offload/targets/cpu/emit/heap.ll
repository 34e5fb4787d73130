; The memory of containers: see `offload/ir/heap.py`. A program that has containers includes this text.

;               0 length  1 capacity  2 data  3 block  4 next  5 width  6 handles  7 word  8 mark  9 owned
%Store = type { i64,      i64,        ptr,    ptr,     ptr,    i64,     i64,       i64,    ptr,    i64 }
; An arena has its newest store and the bytes that it holds. A mark has that store, and the bytes at which to collect.
%Arena = type { ptr, i64 }

; Buffers start here. LLVM takes code that reads from a null pointer for dead, so it must not know the value.
@heap.origin = internal global ptr null

declare ptr @malloc(i64)
declare ptr @realloc(ptr, i64)
declare void @free(ptr)
declare ptr @memcpy(ptr, ptr, i64)

define internal ptr @heap.word(ptr %record, i64 %number) alwaysinline {
  %at = getelementptr i64, ptr %record, i64 %number
  ret ptr %at
}

define internal i64 @heap.number(ptr %record, i64 %number) alwaysinline {
  %at = call ptr @heap.word(ptr %record, i64 %number)
  %value = load i64, ptr %at
  ret i64 %value
}

define internal ptr @heap.pointer(ptr %record, i64 %number) alwaysinline {
  %at = call ptr @heap.word(ptr %record, i64 %number)
  %value = load ptr, ptr %at
  ret ptr %value
}

define internal i64 @heap.bytes(ptr %store, i64 %count) alwaysinline {
  %items = call i64 @heap.number(ptr %store, i64 %count)
  %width = call i64 @heap.number(ptr %store, i64 5)
  %bytes = mul i64 %items, %width
  ret i64 %bytes
}

define internal ptr @heap.new(ptr %arena) noinline {
  %store = call ptr @malloc(i64 80)
  %failed = icmp eq ptr %store, null
  br i1 %failed, label %done, label %link
link:
  %newest = load ptr, ptr %arena
  %linked = insertvalue %Store zeroinitializer, ptr %newest, 4
  %owned = insertvalue %Store %linked, i64 1, 9
  store %Store %owned, ptr %store
  store ptr %store, ptr %arena
  %held = call i64 @heap.number(ptr %arena, i64 1)
  %more = add i64 %held, 96
  %held.at = call ptr @heap.word(ptr %arena, i64 1)
  store i64 %more, ptr %held.at
  br label %done
done:
  ret ptr %store
}

; Free the store that `link` points to, and take it out of its chain. Python owns the headers that it made.
define internal void @heap.drop(ptr %link) noinline {
  %store = load ptr, ptr %link
  %all = load %Store, ptr %store
  %next = extractvalue %Store %all, 4
  store ptr %next, ptr %link
  %block = extractvalue %Store %all, 3
  call void @free(ptr %block)
  %owned = extractvalue %Store %all, 9
  %is_owned = trunc i64 %owned to i1
  %header = select i1 %is_owned, ptr %store, ptr null
  call void @free(ptr %header)
  ret void
}

define internal void @heap.open(ptr %arena, ptr %chain) noinline {
  br label %test
test:
  %newest = load ptr, ptr %arena
  %is_empty = icmp eq ptr %newest, null
  br i1 %is_empty, label %done, label %drop
drop:
  call void @heap.drop(ptr %arena)
  br label %test
done:
  %fresh = insertvalue %Arena zeroinitializer, ptr %chain, 0
  store %Arena %fresh, ptr %arena
  ret void
}

; Null if there is no memory, and then the store is as it was. Threads may grow different stores of one arena at once.
define internal ptr @heap.grow(ptr %arena, ptr %store, i64 %wanted, i64 %before, i64 %width, i64 %handles) noinline {
  %all = load %Store, ptr %store
  %length = extractvalue %Store %all, 0
  %data = extractvalue %Store %all, 2
  %block = extractvalue %Store %all, 3
  %twice = shl i64 %length, 1
  %usual = add i64 %twice, 4
  %is_enough = icmp ule i64 %wanted, %usual
  %capacity = select i1 %is_enough, i64 %usual, i64 %wanted
  %room = mul i64 %capacity, %width
  %gap = mul i64 %before, %width
  %size = add i64 %room, %gap
  %first = getelementptr i8, ptr %block, i64 %gap
  %stays = icmp eq ptr %first, %data
  %kept = select i1 %stays, ptr %block, ptr null
  %new = call ptr @realloc(ptr %kept, i64 %size)
  %start = getelementptr i8, ptr %new, i64 %gap
  %failed = icmp eq ptr %new, null
  br i1 %failed, label %done, label %fill
fill:
  br i1 %stays, label %note, label %move
move:
  %used = mul i64 %length, %width
  call ptr @memcpy(ptr %start, ptr %data, i64 %used)
  call void @free(ptr %block)
  br label %note
note:
  %s1 = insertvalue %Store %all, i64 %capacity, 1
  %s2 = insertvalue %Store %s1, ptr %start, 2
  %s3 = insertvalue %Store %s2, ptr %new, 3
  %s5 = insertvalue %Store %s3, i64 %width, 5
  %s6 = insertvalue %Store %s5, i64 %handles, 6
  store %Store %s6, ptr %store
  %held.at = call ptr @heap.word(ptr %arena, i64 1)
  atomicrmw add ptr %held.at, i64 %size monotonic
  br label %done
done:
  ret ptr %new
}

define internal ptr @heap.join(ptr %arena, ptr %store, i64 %count) noinline {
entry:
  br label %test
test:
  %left = phi i64 [ %count, %entry ], [ %fewer, %copy ]
  %fewer = sub i64 %left, 1
  %is_done = icmp sle i64 %left, 0
  br i1 %is_done, label %done, label %measure
measure:
  %part = load ptr, ptr %arena
  %length = load i64, ptr %store
  %added = load i64, ptr %part
  %total = add i64 %length, %added
  %width = call i64 @heap.number(ptr %part, i64 5)
  %capacity = call i64 @heap.number(ptr %store, i64 1)
  %fits = icmp ule i64 %total, %capacity
  br i1 %fits, label %copy, label %grow
grow:
  %handles = call i64 @heap.number(ptr %part, i64 6)
  %grown = call ptr @heap.grow(ptr %arena, ptr %store, i64 %total, i64 0, i64 %width, i64 %handles)
  %failed = icmp eq ptr %grown, null
  br i1 %failed, label %full, label %copy
copy:
  %data = call ptr @heap.pointer(ptr %store, i64 2)
  %used = call i64 @heap.bytes(ptr %store, i64 0)
  %end = getelementptr i8, ptr %data, i64 %used
  %source = call ptr @heap.pointer(ptr %part, i64 2)
  %size = mul i64 %added, %width
  call ptr @memcpy(ptr %end, ptr %source, i64 %size)
  store i64 %total, ptr %store
  call void @heap.drop(ptr %arena)
  br label %test
full:
  ret ptr null
done:
  ret ptr %store
}

; The next collection is due when the arena has doubled, so that its cost is a constant share of the work.
define internal void @heap.mark(ptr %arena, ptr %mark, ptr %newest) alwaysinline {
  %held = call i64 @heap.number(ptr %arena, i64 1)
  %twice = shl i64 %held, 1
  %limit = add i64 %twice, ${least}
  %m0 = insertvalue %Arena zeroinitializer, ptr %newest, 0
  %m1 = insertvalue %Arena %m0, i64 %limit, 1
  store %Arena %m1, ptr %mark
  ret void
}

; Mark and sweep. A store whose `mark` is itself has not been reached. Those still to be scanned are chained by it.
define internal void @heap.reach(ptr %pending, ptr %store) alwaysinline {
  %mark.at = call ptr @heap.word(ptr %store, i64 8)
  %first = load ptr, ptr %pending
  store ptr %first, ptr %mark.at
  store ptr %store, ptr %pending
  ret void
}

define internal void @heap.collect(ptr %arena, ptr %mark, ptr %roots, i64 %count) noinline {
entry:
  %pending = alloca ptr
  store ptr null, ptr %pending
  %oldest = load ptr, ptr %mark
  br label %visit
visit:
  %link = phi ptr [ %arena, %entry ], [ %following, %root ], [ %following, %keep ]
  %was_old = phi i1 [ false, %entry ], [ %is_old, %root ], [ %is_old, %keep ]
  %store = load ptr, ptr %link
  %is_end = icmp eq ptr %store, null
  br i1 %is_end, label %take, label %age
age:
  %following = call ptr @heap.word(ptr %store, i64 4)
  %is_first_old = icmp eq ptr %store, %oldest
  %is_old = or i1 %was_old, %is_first_old
  %mark.at = call ptr @heap.word(ptr %store, i64 8)
  store ptr %store, ptr %mark.at
  br i1 %is_old, label %keep, label %root
root:
  %r = phi i64 [ 0, %age ], [ %r.next, %compare ]
  %has_root = icmp ult i64 %r, %count
  br i1 %has_root, label %compare, label %visit
compare:
  ; A root is a handle, or the place of an array's element, which counts in elements.
  %r.next = add i64 %r, 1
  %address = call i64 @heap.number(ptr %roots, i64 %r)
  %handle = ptrtoint ptr %store to i64
  %width = call i64 @heap.number(ptr %store, i64 5)
  %data = call i64 @heap.number(ptr %store, i64 2)
  %used = call i64 @heap.bytes(ptr %store, i64 0)
  %place = mul i64 %address, %width
  %offset = sub i64 %place, %data
  %is_inside = icmp ult i64 %offset, %used
  %is_handle = icmp eq i64 %address, %handle
  %is_root = or i1 %is_inside, %is_handle
  br i1 %is_root, label %keep, label %root
keep:
  call void @heap.reach(ptr %pending, ptr %store)
  br label %visit
take:
  %holder = load ptr, ptr %pending
  %is_marked = icmp eq ptr %holder, null
  br i1 %is_marked, label %sweep, label %scan
scan:
  %all = load %Store, ptr %holder
  %others = extractvalue %Store %all, 8
  store ptr %others, ptr %pending
  %length = extractvalue %Store %all, 0
  %items = extractvalue %Store %all, 2
  %stride = extractvalue %Store %all, 5
  %each = extractvalue %Store %all, 6
  %handles = mul i64 %length, %each
  br label %next
next:
  %k = phi i64 [ 0, %scan ], [ %k.next, %read ], [ %k.next, %look ], [ %k.next, %push ]
  %k.next = add i64 %k, 1
  %has_handle = icmp ult i64 %k, %handles
  br i1 %has_handle, label %read, label %take
read:
  %row = udiv i64 %k, %each
  %part = urem i64 %k, %each
  %skipped = mul i64 %row, %stride
  %item = getelementptr i8, ptr %items, i64 %skipped
  %held = call ptr @heap.pointer(ptr %item, i64 %part)
  %is_none = icmp eq ptr %held, null
  br i1 %is_none, label %next, label %look
look:
  %state = call ptr @heap.pointer(ptr %held, i64 8)
  %is_new = icmp eq ptr %state, %held
  br i1 %is_new, label %push, label %next
push:
  call void @heap.reach(ptr %pending, ptr %held)
  br label %next
sweep:
  %at = phi ptr [ %arena, %take ], [ %at, %free ], [ %onward, %count.it ]
  %live = phi i64 [ 0, %take ], [ %live, %free ], [ %more, %count.it ]
  %found = load ptr, ptr %at
  %is_swept = icmp eq ptr %found, null
  br i1 %is_swept, label %done, label %judge
judge:
  %verdict = call ptr @heap.pointer(ptr %found, i64 8)
  %is_dead = icmp eq ptr %verdict, %found
  br i1 %is_dead, label %free, label %count.it
free:
  call void @heap.drop(ptr %at)
  br label %sweep
count.it:
  %onward = call ptr @heap.word(ptr %found, i64 4)
  %size = call i64 @heap.bytes(ptr %found, i64 1)
  %with_items = add i64 %live, %size
  %more = add i64 %with_items, 96
  br label %sweep
done:
  %held.at = call ptr @heap.word(ptr %arena, i64 1)
  store i64 %live, ptr %held.at
  call void @heap.mark(ptr %arena, ptr %mark, ptr %oldest)
  ret void
}
