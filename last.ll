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
  %limit = add i64 %twice, 262144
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

define internal i1 @part1(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v40 = alloca <32 x i1>
  %v41 = alloca i64
  %v60 = alloca <16 x i1>
  %v61 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load i64, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load ptr, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load ptr, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load i64, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load i64, ptr %v11
  %v13 = getelementptr i64, ptr %given, i64 5
  %v14 = load i64, ptr %v13
  %v15 = getelementptr i64, ptr %given, i64 6
  %v16 = load i64, ptr %v15
  %v17 = load i64, ptr %v2
  %v18 = sub i64 %v17, 6
  store i64 %v18, ptr %v2
  %v19 = load i64, ptr %v2
  %v20 = icmp slt i64 %v19, 0
  br i1 %v20, label %next22, label %end21, !prof !1
next22:
  store i64 4194304, ptr %v2
  %v23 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v23, label %next24, label %unwind, !prof !0
next24:
  br label %end21
end21:
  %v25 = mul i64 %part, %v16
  %v26 = call i64 @llvm.smin.i64(i64 %v12, i64 4503599627370496)
  %v27 = mul i64 %v26, -1
  %v28 = call i64 @llvm.smin.i64(i64 %v14, i64 4503599627370496)
  %v29 = call i64 @llvm.smin.i64(i64 %v28, i64 %v4)
  %v30 = add i64 %v27, %v29
  %v31 = call i64 @llvm.smax.i64(i64 %v30, i64 0)
  %v32 = mul i64 %v25, -1
  %v33 = add i64 %v31, %v32
  %v34 = call i64 @llvm.smin.i64(i64 %v33, i64 %v16)
  %v35 = add i64 %v25, %v34
  %v36 = call i64 @llvm.smax.i64(i64 %v25, i64 %v35)
  %v37 = sub i64 %v36, %v25
  %v38 = and i64 %v37, 31
  %v39 = sub i64 %v36, %v38
  store i64 %v25, ptr %v41
  %v43 = icmp slt i64 %v25, %v39
  br i1 %v43, label %next44, label %done42
next44:
  %v45 = sub i64 %v39, %v25
  %v46 = mul i64 %v45, 2
  %v47 = load i64, ptr %v2
  %v48 = sub i64 %v47, %v46
  store i64 %v48, ptr %v2
  br label %for49
for49:
  %v51 = load i64, ptr %v41
  %v52 = add i64 %v51, %v12
  %v53 = getelementptr i32, ptr %v6, i64 %v52
  %v54 = load <32 x i32>, ptr %v53, align 4, !tbaa !12
  %v55 = ashr i64 %v10, 2
  %v56 = add i64 %v55, %v51
  %v57 = getelementptr i32, ptr %v8, i64 %v56
  store <32 x i32> %v54, ptr %v57, align 4, !tbaa !18
  %v58 = add nsw i64 %v51, 32
  %v59 = icmp slt i64 %v58, %v39
  store i64 %v58, ptr %v41
  br i1 %v59, label %for49, label %next50
next50:
  br label %done42
done42:
  store i64 %v39, ptr %v61
  %v63 = icmp slt i64 %v39, %v36
  br i1 %v63, label %next64, label %done62
next64:
  %v65 = sub i64 %v36, %v39
  %v66 = mul i64 %v65, 2
  %v67 = load i64, ptr %v2
  %v68 = sub i64 %v67, %v66
  store i64 %v68, ptr %v2
  br label %for69
for69:
  %v71 = load i64, ptr %v61
  %v72 = sub i64 %v36, %v71
  %v73 = call i64 @llvm.umin.i64(i64 %v72, i64 16)
  %v74 = trunc i64 %v73 to i32
  %v75 = insertelement <16 x i32> poison, i32 %v74, i64 0
  %v76 = shufflevector <16 x i32> %v75, <16 x i32> poison, <16 x i32> zeroinitializer
  %v77 = icmp slt <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>, %v76
  %v78 = add i64 %v71, %v12
  %v79 = getelementptr i32, ptr %v6, i64 %v78
  %v80 = call <16 x i32> @llvm.masked.load.v16i32.p0(ptr %v79, i32 4, <16 x i1> %v77, <16 x i32> zeroinitializer), !tbaa !12
  %v81 = ashr i64 %v10, 2
  %v82 = add i64 %v81, %v71
  %v83 = getelementptr i32, ptr %v8, i64 %v82
  call void @llvm.masked.store.v16i32.p0(<16 x i32> %v80, ptr %v83, i32 4, <16 x i1> %v77), !tbaa !18
  %v84 = add nsw i64 %v71, 16
  %v85 = icmp slt i64 %v84, %v36
  store i64 %v84, ptr %v61
  br i1 %v85, label %for69, label %next70
next70:
  br label %done62
done62:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v86 = load i64, ptr %v2
  store i64 %v86, ptr %thread
  %v87 = load i1, ptr %v3
  ret i1 %v87
}

define internal i1 @part2(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v36 = alloca <32 x i1>
  %v39 = alloca <32 x i64>
  %v40 = alloca i64
  %v76 = alloca <8 x i1>
  %v77 = alloca <8 x i64>
  %v78 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load i64, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load i64, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load ptr, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load i64, ptr %v11
  %v13 = getelementptr i64, ptr %given, i64 5
  %v14 = load i64, ptr %v13
  %v15 = getelementptr i64, ptr %given, i64 6
  %v16 = load ptr, ptr %v15
  %v17 = load i64, ptr %v2
  %v18 = sub i64 %v17, 5
  store i64 %v18, ptr %v2
  %v19 = load i64, ptr %v2
  %v20 = icmp slt i64 %v19, 0
  br i1 %v20, label %next22, label %end21, !prof !1
next22:
  store i64 4194304, ptr %v2
  %v23 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v23, label %next24, label %unwind, !prof !0
next24:
  br label %end21
end21:
  %v25 = mul i64 %part, %v14
  %v26 = call i64 @llvm.smax.i64(i64 %v6, i64 0)
  %v27 = call i64 @llvm.smin.i64(i64 %v26, i64 281474976710656)
  %v28 = mul i64 %v25, -1
  %v29 = add i64 %v27, %v28
  %v30 = call i64 @llvm.smin.i64(i64 %v29, i64 %v14)
  %v31 = add i64 %v25, %v30
  %v32 = call i64 @llvm.smax.i64(i64 %v25, i64 %v31)
  %v33 = sub i64 %v32, %v25
  %v34 = and i64 %v33, 31
  %v35 = sub i64 %v32, %v34
  %v37 = insertelement <32 x i64> poison, i64 0, i64 0
  %v38 = shufflevector <32 x i64> %v37, <32 x i64> poison, <32 x i32> zeroinitializer
  store <32 x i64> %v38, ptr %v39
  store i64 %v25, ptr %v40
  %v42 = icmp slt i64 %v25, %v35
  br i1 %v42, label %next43, label %done41
next43:
  %v44 = sub i64 %v35, %v25
  %v45 = mul i64 %v44, 6
  %v46 = load i64, ptr %v2
  %v47 = sub i64 %v46, %v45
  store i64 %v47, ptr %v2
  br label %for48
for48:
  %v50 = load i64, ptr %v40
  %v51 = load <32 x i64>, ptr %v39
  %v52 = ashr i64 %v8, 2
  %v53 = add i64 %v52, %v50
  %v54 = getelementptr i32, ptr %v4, i64 %v53
  %v55 = load <32 x i32>, ptr %v54, align 4, !tbaa !18
  %v56 = zext <32 x i32> %v55 to <32 x i64>
  %v57 = icmp sle <32 x i64> <i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65>, %v56
  %v58 = icmp slt <32 x i64> %v56, <i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91>
  %v59 = and <32 x i1> %v57, %v58
  %v60 = insertelement <32 x i64> poison, i64 32, i64 0
  %v61 = shufflevector <32 x i64> %v60, <32 x i64> poison, <32 x i32> zeroinitializer
  %v62 = add <32 x i64> %v61, %v56
  %v63 = select <32 x i1> %v59, <32 x i64> %v62, <32 x i64> %v56
  %v64 = trunc <32 x i64> %v63 to <32 x i32>
  %v65 = getelementptr i32, ptr %v10, i64 %v50
  store <32 x i32> %v64, ptr %v65, align 4, !tbaa !24
  %v66 = or <32 x i64> %v51, %v56
  store <32 x i64> %v66, ptr %v39
  %v67 = add nsw i64 %v50, 32
  %v68 = icmp slt i64 %v67, %v35
  store i64 %v67, ptr %v40
  br i1 %v68, label %for48, label %next49
next49:
  br label %done41
done41:
  %v69 = load <32 x i64>, ptr %v39
  %v70 = shufflevector <32 x i64> %v69, <32 x i64> poison, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %v71 = shufflevector <32 x i64> %v69, <32 x i64> poison, <16 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %v72 = or <16 x i64> %v70, %v71
  %v73 = shufflevector <16 x i64> %v72, <16 x i64> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v74 = shufflevector <16 x i64> %v72, <16 x i64> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %v75 = or <8 x i64> %v73, %v74
  store <8 x i64> %v75, ptr %v77
  store i64 %v35, ptr %v78
  %v80 = icmp slt i64 %v35, %v32
  br i1 %v80, label %next81, label %done79
next81:
  %v82 = sub i64 %v32, %v35
  %v83 = mul i64 %v82, 6
  %v84 = load i64, ptr %v2
  %v85 = sub i64 %v84, %v83
  store i64 %v85, ptr %v2
  br label %for86
for86:
  %v88 = load i64, ptr %v78
  %v89 = sub i64 %v32, %v88
  %v90 = call i64 @llvm.umin.i64(i64 %v89, i64 8)
  %v91 = trunc i64 %v90 to i32
  %v92 = insertelement <8 x i32> poison, i32 %v91, i64 0
  %v93 = shufflevector <8 x i32> %v92, <8 x i32> poison, <8 x i32> zeroinitializer
  %v94 = icmp slt <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, %v93
  %v95 = load <8 x i64>, ptr %v77
  %v96 = ashr i64 %v8, 2
  %v97 = add i64 %v96, %v88
  %v98 = getelementptr i32, ptr %v4, i64 %v97
  %v99 = call <8 x i32> @llvm.masked.load.v8i32.p0(ptr %v98, i32 4, <8 x i1> %v94, <8 x i32> zeroinitializer), !tbaa !18
  %v100 = zext <8 x i32> %v99 to <8 x i64>
  %v101 = icmp sle <8 x i64> <i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65>, %v100
  %v102 = icmp slt <8 x i64> %v100, <i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91>
  %v103 = and <8 x i1> %v101, %v102
  %v104 = insertelement <8 x i64> poison, i64 32, i64 0
  %v105 = shufflevector <8 x i64> %v104, <8 x i64> poison, <8 x i32> zeroinitializer
  %v106 = add <8 x i64> %v105, %v100
  %v107 = select <8 x i1> %v103, <8 x i64> %v106, <8 x i64> %v100
  %v108 = trunc <8 x i64> %v107 to <8 x i32>
  %v109 = getelementptr i32, ptr %v10, i64 %v88
  call void @llvm.masked.store.v8i32.p0(<8 x i32> %v108, ptr %v109, i32 4, <8 x i1> %v94), !tbaa !24
  %v110 = or <8 x i64> %v95, %v100
  %v111 = load <8 x i64>, ptr %v77
  %v112 = select <8 x i1> %v94, <8 x i64> %v110, <8 x i64> %v111
  store <8 x i64> %v112, ptr %v77
  %v113 = add nsw i64 %v88, 8
  %v114 = icmp slt i64 %v113, %v32
  store i64 %v113, ptr %v78
  br i1 %v114, label %for86, label %next87
next87:
  br label %done79
done79:
  %v115 = load <8 x i64>, ptr %v77
  %v116 = shufflevector <8 x i64> %v115, <8 x i64> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %v117 = shufflevector <8 x i64> %v115, <8 x i64> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  %v118 = or <4 x i64> %v116, %v117
  %v119 = shufflevector <4 x i64> %v118, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %v120 = shufflevector <4 x i64> %v118, <4 x i64> poison, <2 x i32> <i32 2, i32 3>
  %v121 = or <2 x i64> %v119, %v120
  %v122 = extractelement <2 x i64> %v121, i64 0
  %v123 = extractelement <2 x i64> %v121, i64 1
  %v124 = or i64 %v122, %v123
  %v125 = getelementptr i64, ptr %v16, i64 %part
  store i64 %v124, ptr %v125, align 8, !tbaa !26
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v126 = load i64, ptr %v2
  store i64 %v126, ptr %thread
  %v127 = load i1, ptr %v3
  ret i1 %v127
}

define internal i1 @part3(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v30 = alloca <32 x i1>
  %v31 = alloca i64
  %v49 = alloca <16 x i1>
  %v50 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load i64, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load ptr, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load i64, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load i64, ptr %v11
  %v13 = load i64, ptr %v2
  %v14 = sub i64 %v13, 3
  store i64 %v14, ptr %v2
  %v15 = load i64, ptr %v2
  %v16 = icmp slt i64 %v15, 0
  br i1 %v16, label %next18, label %end17, !prof !1
next18:
  store i64 4194304, ptr %v2
  %v19 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v19, label %next20, label %unwind, !prof !0
next20:
  br label %end17
end17:
  %v21 = mul i64 %part, %v12
  %v22 = mul i64 %v21, -1
  %v23 = add i64 %v6, %v22
  %v24 = call i64 @llvm.smin.i64(i64 %v23, i64 %v12)
  %v25 = add i64 %v21, %v24
  %v26 = call i64 @llvm.smax.i64(i64 %v21, i64 %v25)
  %v27 = sub i64 %v26, %v21
  %v28 = and i64 %v27, 31
  %v29 = sub i64 %v26, %v28
  store i64 %v21, ptr %v31
  %v33 = icmp slt i64 %v21, %v29
  br i1 %v33, label %next34, label %done32
next34:
  %v35 = sub i64 %v29, %v21
  %v36 = mul i64 %v35, 2
  %v37 = load i64, ptr %v2
  %v38 = sub i64 %v37, %v36
  store i64 %v38, ptr %v2
  br label %for39
for39:
  %v41 = load i64, ptr %v31
  %v42 = getelementptr i32, ptr %v8, i64 %v41
  %v43 = load <32 x i32>, ptr %v42, align 4, !tbaa !24
  %v44 = ashr i64 %v10, 2
  %v45 = add i64 %v44, %v41
  %v46 = getelementptr i32, ptr %v4, i64 %v45
  store <32 x i32> %v43, ptr %v46, align 4, !tbaa !34
  %v47 = add nsw i64 %v41, 32
  %v48 = icmp slt i64 %v47, %v29
  store i64 %v47, ptr %v31
  br i1 %v48, label %for39, label %next40
next40:
  br label %done32
done32:
  store i64 %v29, ptr %v50
  %v52 = icmp slt i64 %v29, %v26
  br i1 %v52, label %next53, label %done51
next53:
  %v54 = sub i64 %v26, %v29
  %v55 = mul i64 %v54, 2
  %v56 = load i64, ptr %v2
  %v57 = sub i64 %v56, %v55
  store i64 %v57, ptr %v2
  br label %for58
for58:
  %v60 = load i64, ptr %v50
  %v61 = sub i64 %v26, %v60
  %v62 = call i64 @llvm.umin.i64(i64 %v61, i64 16)
  %v63 = trunc i64 %v62 to i32
  %v64 = insertelement <16 x i32> poison, i32 %v63, i64 0
  %v65 = shufflevector <16 x i32> %v64, <16 x i32> poison, <16 x i32> zeroinitializer
  %v66 = icmp slt <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>, %v65
  %v67 = getelementptr i32, ptr %v8, i64 %v60
  %v68 = call <16 x i32> @llvm.masked.load.v16i32.p0(ptr %v67, i32 4, <16 x i1> %v66, <16 x i32> zeroinitializer), !tbaa !24
  %v69 = ashr i64 %v10, 2
  %v70 = add i64 %v69, %v60
  %v71 = getelementptr i32, ptr %v4, i64 %v70
  call void @llvm.masked.store.v16i32.p0(<16 x i32> %v68, ptr %v71, i32 4, <16 x i1> %v66), !tbaa !34
  %v72 = add nsw i64 %v60, 16
  %v73 = icmp slt i64 %v72, %v26
  store i64 %v72, ptr %v50
  br i1 %v73, label %for58, label %next59
next59:
  br label %done51
done51:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v74 = load i64, ptr %v2
  store i64 %v74, ptr %thread
  %v75 = load i1, ptr %v3
  ret i1 %v75
}

define internal i1 @part4(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v35 = alloca <8 x i1>
  %v42 = alloca i64
  %v43 = alloca i64
  %v48 = alloca i64
  %v70 = alloca i1
  %v71 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load i64, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load i64, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load i64, ptr %v9
  %v11 = load i64, ptr %v2
  %v12 = sub i64 %v11, 7
  store i64 %v12, ptr %v2
  %v13 = load i64, ptr %v2
  %v14 = icmp slt i64 %v13, 0
  br i1 %v14, label %next16, label %end15, !prof !1
next16:
  store i64 4194304, ptr %v2
  %v17 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v17, label %next18, label %unwind, !prof !0
next18:
  br label %end15
end15:
  %v19 = mul i64 %part, %v10
  %v20 = mul i64 %v6, 3
  %v21 = add i64 %v20, 3
  %v22 = call i64 @llvm.abs.i64(i64 %v21, i1 false)
  %v23 = call i64 @llvm.ctlz.i64(i64 %v22, i1 false)
  %v24 = mul i64 %v23, -1
  %v25 = add i64 %v24, 64
  %v26 = and i64 %v25, 63
  %v27 = shl i64 1, %v26
  %v28 = call i64 @llvm.smax.i64(i64 %v27, i64 1)
  %v29 = call i64 @llvm.smax.i64(i64 %v28, i64 8)
  %v30 = mul i64 %v19, -1
  %v31 = add i64 %v29, %v30
  %v32 = call i64 @llvm.smin.i64(i64 %v31, i64 %v10)
  %v33 = add i64 %v19, %v32
  %v34 = call i64 @llvm.smax.i64(i64 %v19, i64 %v33)
  %v36 = sub i64 %v34, %v19
  %v37 = and i64 %v36, 7
  %v38 = sub i64 %v34, %v37
  %v39 = icmp ne i64 %v19, %v38
  br i1 %v39, label %next41, label %end40
next41:
  store i64 %v19, ptr %v42
  store i64 %v38, ptr %v43
  br label %again44
again44:
  %v46 = load i64, ptr %v43
  %v47 = load i64, ptr %v42
  store i64 %v47, ptr %v48
  %v50 = icmp slt i64 %v47, %v46
  br i1 %v50, label %next51, label %done49
next51:
  %v52 = sub i64 %v46, %v47
  %v53 = mul i64 %v52, 1
  %v54 = load i64, ptr %v2
  %v55 = sub i64 %v54, %v53
  store i64 %v55, ptr %v2
  br label %for56
for56:
  %v58 = load i64, ptr %v48
  %v59 = insertelement <8 x i64> poison, i64 0, i64 0
  %v60 = shufflevector <8 x i64> %v59, <8 x i64> poison, <8 x i32> zeroinitializer
  %v61 = mul i64 %v58, 8
  %v62 = add i64 %v61, %v8
  %v63 = getelementptr i8, ptr %v4, i64 %v62
  store <8 x i64> %v60, ptr %v63, align 1, !tbaa !10
  %v64 = add i64 %v58, 8
  %v65 = sub i64 %v46, %v58
  %v66 = icmp ugt i64 %v65, 8
  store i64 %v64, ptr %v48
  br i1 %v66, label %for56, label %next57
next57:
  br label %done49
done49:
  %v67 = sub i64 %v34, 8
  store i64 %v67, ptr %v42
  store i64 %v34, ptr %v43
  %v68 = icmp eq i64 %v46, %v34
  br i1 %v68, label %done45, label %again44
done45:
  br label %end40
end40:
  %v69 = select i1 %v39, i64 %v34, i64 %v19
  store i64 %v69, ptr %v71
  %v73 = icmp slt i64 %v69, %v34
  br i1 %v73, label %next74, label %done72
next74:
  %v75 = sub i64 %v34, %v69
  %v76 = mul i64 %v75, 1
  %v77 = load i64, ptr %v2
  %v78 = sub i64 %v77, %v76
  store i64 %v78, ptr %v2
  br label %for79
for79:
  %v81 = load i64, ptr %v71
  %v82 = mul i64 %v81, 8
  %v83 = add i64 %v82, %v8
  %v84 = getelementptr i8, ptr %v4, i64 %v83
  store i64 0, ptr %v84, align 1, !tbaa !10
  %v85 = add nsw i64 %v81, 1
  %v86 = icmp slt i64 %v85, %v34
  store i64 %v85, ptr %v71
  br i1 %v86, label %for79, label %next80
next80:
  br label %done72
done72:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v87 = load i64, ptr %v2
  store i64 %v87, ptr %thread
  %v88 = load i1, ptr %v3
  ret i1 %v88
}

define internal i1 @part5(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v28 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load i64, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load i64, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load i64, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load i64, ptr %v11
  %v13 = load i64, ptr %v2
  %v14 = sub i64 %v13, 4
  store i64 %v14, ptr %v2
  %v15 = load i64, ptr %v2
  %v16 = icmp slt i64 %v15, 0
  br i1 %v16, label %next18, label %end17, !prof !1
next18:
  store i64 4194304, ptr %v2
  %v19 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v19, label %next20, label %unwind, !prof !0
next20:
  br label %end17
end17:
  %v21 = add i64 %v8, 1
  %v22 = mul i64 %part, %v12
  %v23 = add i64 %v21, %v22
  %v24 = mul i64 %v23, -1
  %v25 = add i64 %v6, %v24
  %v26 = call i64 @llvm.smin.i64(i64 %v25, i64 %v12)
  %v27 = add i64 %v23, %v26
  store i64 %v23, ptr %v28
  %v30 = icmp slt i64 %v23, %v27
  br i1 %v30, label %next31, label %done29
next31:
  %v32 = sub i64 %v27, %v23
  %v33 = mul i64 %v32, 1
  %v34 = load i64, ptr %v2
  %v35 = sub i64 %v34, %v33
  store i64 %v35, ptr %v2
  br label %for36
for36:
  %v38 = load i64, ptr %v28
  %v39 = mul i64 %v38, 16
  %v40 = add i64 %v39, %v10
  %v41 = getelementptr i8, ptr %v4, i64 %v40
  store i64 0, ptr %v41, align 1, !tbaa !30
  %v42 = add nsw i64 %v38, 1
  %v43 = icmp slt i64 %v42, %v27
  store i64 %v42, ptr %v28
  br i1 %v43, label %for36, label %next37
next37:
  br label %done29
done29:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v44 = load i64, ptr %v2
  store i64 %v44, ptr %thread
  %v45 = load i1, ptr %v3
  ret i1 %v45
}

define internal i1 @part6(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v57 = alloca i64
  %v66 = alloca i64
  %v85 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load i64, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load ptr, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load ptr, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load ptr, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load ptr, ptr %v11
  %v13 = getelementptr i64, ptr %given, i64 5
  %v14 = load ptr, ptr %v13
  %v15 = getelementptr i64, ptr %given, i64 6
  %v16 = load ptr, ptr %v15
  %v17 = getelementptr i64, ptr %given, i64 7
  %v18 = load ptr, ptr %v17
  %v19 = getelementptr i64, ptr %given, i64 8
  %v20 = load ptr, ptr %v19
  %v21 = getelementptr i64, ptr %given, i64 9
  %v22 = load i64, ptr %v21
  %v23 = getelementptr i64, ptr %given, i64 10
  %v24 = load i64, ptr %v23
  %v25 = getelementptr i64, ptr %given, i64 11
  %v26 = load i64, ptr %v25
  %v27 = getelementptr i64, ptr %given, i64 12
  %v28 = load i64, ptr %v27
  %v29 = getelementptr i64, ptr %given, i64 13
  %v30 = load ptr, ptr %v29
  %v31 = getelementptr i64, ptr %given, i64 14
  %v32 = load i64, ptr %v31
  %v33 = load i64, ptr %v2
  %v34 = sub i64 %v33, 13
  store i64 %v34, ptr %v2
  %v35 = load i64, ptr %v2
  %v36 = icmp slt i64 %v35, 0
  br i1 %v36, label %next38, label %end37, !prof !1
next38:
  store i64 4194304, ptr %v2
  %v39 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v39, label %next40, label %unwind, !prof !0
next40:
  br label %end37
end37:
  %v41 = mul i64 %part, %v32
  %v42 = add i64 %v28, 256
  %v43 = ashr i64 %v42, 8
  %v44 = call i64 @llvm.smax.i64(i64 %v43, i64 4096)
  %v45 = add i64 %v28, %v44
  %v46 = icmp eq i64 %v44, 0
  %v47 = or i1 %v46, false
  %v48 = select i1 %v47, i64 1, i64 %v44
  %v49 = udiv i64 %v45, %v48
  %v50 = sub i64 0, %v45
  %v51 = select i1 false, i64 %v50, i64 %v49
  %v52 = select i1 %v46, i64 0, i64 %v51
  %v53 = mul i64 %v41, -1
  %v54 = add i64 %v52, %v53
  %v55 = call i64 @llvm.smin.i64(i64 %v54, i64 %v32)
  %v56 = add i64 %v41, %v55
  store i64 %v41, ptr %v57
  %v59 = icmp slt i64 %v41, %v56
  br i1 %v59, label %next60, label %done58
next60:
  br label %for61
for61:
  %v63 = load i64, ptr %v57
  %v64 = getelementptr i64, ptr %v30, i64 %v63
  %v65 = load i64, ptr %v64, align 8, !tbaa !44
  store i64 0, ptr %v66
  %v68 = icmp slt i64 0, 2
  br i1 %v68, label %next69, label %done67
next69:
  br label %for70
for70:
  %v72 = load i64, ptr %v66
  %v73 = icmp eq i64 %v72, 0
  %v74 = mul i64 %v63, %v44
  %v75 = mul i64 %v74, -1
  %v76 = add i64 %v28, %v75
  %v77 = add i64 %v76, 1
  %v78 = call i64 @llvm.smin.i64(i64 %v77, i64 %v44)
  %v79 = add i64 %v78, %v74
  %v80 = call i64 @llvm.smax.i64(i64 %v74, i64 %v28)
  %v81 = call i64 @llvm.smax.i64(i64 %v79, i64 %v80)
  %v82 = select i1 %v73, i64 %v74, i64 %v81
  %v83 = call i64 @llvm.smin.i64(i64 %v79, i64 %v80)
  %v84 = select i1 %v73, i64 %v83, i64 %v79
  store i64 %v82, ptr %v85
  %v87 = icmp slt i64 %v82, %v84
  br i1 %v87, label %next88, label %done86
next88:
  br label %stretch89
stretch89:
  %v90 = load i64, ptr %v85
  %v91 = sub i64 %v84, %v90
  %v92 = call i64 @llvm.umin.i64(i64 %v91, i64 1724)
  %v93 = mul i64 %v92, 38
  %v94 = load i64, ptr %v2
  %v95 = sub i64 %v94, %v93
  store i64 %v95, ptr %v2
  %v96 = load i64, ptr %v2
  %v97 = icmp slt i64 %v96, 0
  br i1 %v97, label %next99, label %end98, !prof !1
next99:
  store i64 4194304, ptr %v2
  %v100 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v100, label %next101, label %unwind, !prof !0
next101:
  br label %end98
end98:
  %v102 = add i64 %v90, %v92
  br label %for103
for103:
  %v105 = load i64, ptr %v85
  %v109 = icmp slt i64 %v105, %v28
  br i1 %v109, label %then106, label %else107
then106:
  %v110 = getelementptr i8, ptr %v14, i64 %v26
  %v111 = getelementptr i8, ptr %v110, i64 16
  %v112 = load i64, ptr %v111, align 1, !tbaa !40
  %v113 = mul i64 %v105, 8
  %v114 = add i64 %v113, %v112
  %v115 = getelementptr i8, ptr %v16, i64 %v114
  %v116 = load i64, ptr %v115, align 1, !tbaa !42
  %v120 = icmp sle i64 0, %v116
  br i1 %v120, label %then117, label %else118
then117:
  %v121 = getelementptr i8, ptr %v6, i64 %v22
  %v122 = getelementptr i8, ptr %v121, i64 16
  %v123 = load i64, ptr %v122, align 1, !tbaa !28
  %v124 = load i64, ptr %v121, align 1, !tbaa !28
  %v125 = mul i64 %v105, 16
  %v126 = add i64 %v125, %v123
  %v127 = getelementptr i8, ptr %v8, i64 %v126
  %v128 = load i64, ptr %v127, align 1, !tbaa !30
  %v129 = getelementptr i8, ptr %v127, i64 8
  %v130 = load i64, ptr %v129, align 1, !tbaa !30
  %v131 = getelementptr i8, ptr %v10, i64 %v24
  %v132 = getelementptr i8, ptr %v131, i64 16
  %v133 = load i64, ptr %v132, align 1, !tbaa !36
  %v134 = load i64, ptr %v131, align 1, !tbaa !36
  %v135 = add i64 %v113, %v133
  %v136 = getelementptr i8, ptr %v12, i64 %v135
  %v137 = load i64, ptr %v136, align 1, !tbaa !38
  %v138 = getelementptr i8, ptr %v18, i64 %v65
  %v139 = load i64, ptr %v138, align 1, !tbaa !46
  %v140 = getelementptr i8, ptr %v138, i64 8
  %v141 = load i64, ptr %v140, align 1, !tbaa !46
  %v145 = icmp ne i64 %v141, %v139
  %v146 = xor i1 %v145, true
  br i1 %v146, label %then142, label %else143, !prof !1
then142:
  %v147 = inttoptr i64 %v4 to ptr
  %v148 = inttoptr i64 %v65 to ptr
  %v149 = call ptr @heap.grow(ptr %v147, ptr %v148, i64 0, i64 0, i64 24, i64 1)
  %v150 = icmp eq ptr %v149, null
  br i1 %v150, label %next152, label %end151, !prof !1
next152:
  store i64 42, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end151:
  br label %end144
else143:
  br label %end144
end144:
  %v153 = add i64 %v139, 1
  store i64 %v153, ptr %v138, align 1, !tbaa !46
  %v154 = getelementptr i8, ptr %v138, i64 16
  %v155 = load i64, ptr %v154, align 1, !tbaa !46
  %v156 = mul i64 %v139, 24
  %v157 = add i64 %v156, %v155
  %v158 = getelementptr i8, ptr %v20, i64 %v157
  store i64 %v128, ptr %v158, align 1, !tbaa !48
  %v159 = call i64 @llvm.smax.i64(i64 %v130, i64 0)
  %v160 = call i64 @llvm.smin.i64(i64 %v159, i64 281474976710656)
  %v161 = getelementptr i8, ptr %v158, i64 8
  store i64 %v160, ptr %v161, align 1, !tbaa !48
  %v162 = getelementptr i8, ptr %v158, i64 16
  store i64 %v137, ptr %v162, align 1, !tbaa !48
  br label %end119
else118:
  br label %end119
end119:
  br label %end108
else107:
  br label %end108
end108:
  %v163 = add nsw i64 %v105, 1
  %v164 = icmp slt i64 %v163, %v102
  store i64 %v163, ptr %v85
  br i1 %v164, label %for103, label %next104
next104:
  %v165 = icmp slt i64 %v102, %v84
  br i1 %v165, label %stretch89, label %done86
done86:
  %v166 = load i64, ptr %v2
  %v167 = sub i64 %v166, 8
  store i64 %v167, ptr %v2
  %v168 = load i64, ptr %v2
  %v169 = icmp slt i64 %v168, 0
  br i1 %v169, label %next171, label %end170, !prof !1
next171:
  store i64 4194304, ptr %v2
  %v172 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v172, label %next173, label %unwind, !prof !0
next173:
  br label %end170
end170:
  %v174 = add nsw i64 %v72, 1
  %v175 = icmp slt i64 %v174, 2
  store i64 %v174, ptr %v66
  br i1 %v175, label %for70, label %next71
next71:
  br label %done67
done67:
  %v176 = load i64, ptr %v2
  %v177 = sub i64 %v176, 2
  store i64 %v177, ptr %v2
  %v178 = load i64, ptr %v2
  %v179 = icmp slt i64 %v178, 0
  br i1 %v179, label %next181, label %end180, !prof !1
next181:
  store i64 4194304, ptr %v2
  %v182 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v182, label %next183, label %unwind, !prof !0
next183:
  br label %end180
end180:
  %v184 = add nsw i64 %v63, 1
  %v185 = icmp slt i64 %v184, %v56
  store i64 %v184, ptr %v57
  br i1 %v185, label %for61, label %next62
next62:
  br label %done58
done58:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v186 = load i64, ptr %v2
  store i64 %v186, ptr %thread
  %v187 = load i1, ptr %v3
  ret i1 %v187
}

define internal i1 @part7(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v46 = alloca i64
  %v60 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load i64, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load ptr, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load ptr, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load ptr, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load ptr, ptr %v11
  %v13 = getelementptr i64, ptr %given, i64 5
  %v14 = load i64, ptr %v13
  %v15 = getelementptr i64, ptr %given, i64 6
  %v16 = load i64, ptr %v15
  %v17 = getelementptr i64, ptr %given, i64 7
  %v18 = load ptr, ptr %v17
  %v19 = getelementptr i64, ptr %given, i64 8
  %v20 = load i64, ptr %v19
  %v21 = load i64, ptr %v2
  %v22 = sub i64 %v21, 13
  store i64 %v22, ptr %v2
  %v23 = load i64, ptr %v2
  %v24 = icmp slt i64 %v23, 0
  br i1 %v24, label %next26, label %end25, !prof !1
next26:
  store i64 4194304, ptr %v2
  %v27 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v27, label %next28, label %unwind, !prof !0
next28:
  br label %end25
end25:
  %v29 = mul i64 %part, %v20
  %v30 = add i64 %v16, 255
  %v31 = ashr i64 %v30, 8
  %v32 = call i64 @llvm.smax.i64(i64 %v31, i64 4096)
  %v33 = add i64 %v16, %v32
  %v34 = add i64 %v33, -1
  %v35 = icmp eq i64 %v32, 0
  %v36 = or i1 %v35, false
  %v37 = select i1 %v36, i64 1, i64 %v32
  %v38 = udiv i64 %v34, %v37
  %v39 = sub i64 0, %v34
  %v40 = select i1 false, i64 %v39, i64 %v38
  %v41 = select i1 %v35, i64 0, i64 %v40
  %v42 = mul i64 %v29, -1
  %v43 = add i64 %v41, %v42
  %v44 = call i64 @llvm.smin.i64(i64 %v43, i64 %v20)
  %v45 = add i64 %v29, %v44
  store i64 %v29, ptr %v46
  %v48 = icmp slt i64 %v29, %v45
  br i1 %v48, label %next49, label %done47
next49:
  br label %for50
for50:
  %v52 = load i64, ptr %v46
  %v53 = getelementptr i64, ptr %v18, i64 %v52
  %v54 = load i64, ptr %v53, align 8, !tbaa !50
  %v55 = mul i64 %v52, %v32
  %v56 = mul i64 %v55, -1
  %v57 = add i64 %v16, %v56
  %v58 = call i64 @llvm.smin.i64(i64 %v57, i64 %v32)
  %v59 = add i64 %v58, %v55
  store i64 %v55, ptr %v60
  %v62 = icmp slt i64 %v55, %v59
  br i1 %v62, label %next63, label %done61
next63:
  br label %stretch64
stretch64:
  %v65 = load i64, ptr %v60
  %v66 = sub i64 %v59, %v65
  %v67 = call i64 @llvm.umin.i64(i64 %v66, i64 1985)
  %v68 = mul i64 %v67, 33
  %v69 = load i64, ptr %v2
  %v70 = sub i64 %v69, %v68
  store i64 %v70, ptr %v2
  %v71 = load i64, ptr %v2
  %v72 = icmp slt i64 %v71, 0
  br i1 %v72, label %next74, label %end73, !prof !1
next74:
  store i64 4194304, ptr %v2
  %v75 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v75, label %next76, label %unwind, !prof !0
next76:
  br label %end73
end73:
  %v77 = add i64 %v65, %v67
  br label %for78
for78:
  %v80 = load i64, ptr %v60
  %v81 = getelementptr i8, ptr %v6, i64 %v14
  %v82 = getelementptr i8, ptr %v81, i64 16
  %v83 = load i64, ptr %v82, align 1, !tbaa !46
  %v84 = mul i64 %v80, 24
  %v85 = add i64 %v84, %v83
  %v86 = getelementptr i8, ptr %v8, i64 %v85
  %v87 = load i64, ptr %v86, align 1, !tbaa !48
  %v88 = getelementptr i8, ptr %v86, i64 8
  %v89 = load i64, ptr %v88, align 1, !tbaa !48
  %v90 = getelementptr i8, ptr %v86, i64 16
  %v91 = load i64, ptr %v90, align 1, !tbaa !48
  %v92 = getelementptr i8, ptr %v10, i64 %v54
  %v93 = load i64, ptr %v92, align 1, !tbaa !52
  %v94 = getelementptr i8, ptr %v92, i64 8
  %v95 = load i64, ptr %v94, align 1, !tbaa !52
  %v99 = icmp ne i64 %v95, %v93
  %v100 = xor i1 %v99, true
  br i1 %v100, label %then96, label %else97, !prof !1
then96:
  %v101 = inttoptr i64 %v4 to ptr
  %v102 = inttoptr i64 %v54 to ptr
  %v103 = call ptr @heap.grow(ptr %v101, ptr %v102, i64 0, i64 0, i64 32, i64 1)
  %v104 = icmp eq ptr %v103, null
  br i1 %v104, label %next106, label %end105, !prof !1
next106:
  store i64 47, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end105:
  br label %end98
else97:
  br label %end98
end98:
  %v107 = add i64 %v93, 1
  store i64 %v107, ptr %v92, align 1, !tbaa !52
  %v108 = getelementptr i8, ptr %v92, i64 16
  %v109 = load i64, ptr %v108, align 1, !tbaa !52
  %v110 = mul i64 %v93, 32
  %v111 = add i64 %v110, %v109
  %v112 = getelementptr i8, ptr %v12, i64 %v111
  store i64 %v87, ptr %v112, align 1, !tbaa !54
  %v113 = getelementptr i8, ptr %v112, i64 8
  store i64 %v91, ptr %v113, align 1, !tbaa !54
  %v114 = call i64 @llvm.smax.i64(i64 %v89, i64 0)
  %v115 = call i64 @llvm.smin.i64(i64 %v114, i64 281474976710656)
  %v116 = getelementptr i8, ptr %v112, i64 16
  store i64 %v115, ptr %v116, align 1, !tbaa !54
  %v117 = getelementptr i8, ptr %v112, i64 24
  store i64 %v91, ptr %v117, align 1, !tbaa !54
  %v118 = add nsw i64 %v80, 1
  %v119 = icmp slt i64 %v118, %v77
  store i64 %v118, ptr %v60
  br i1 %v119, label %for78, label %next79
next79:
  %v120 = icmp slt i64 %v77, %v59
  br i1 %v120, label %stretch64, label %done61
done61:
  %v121 = load i64, ptr %v2
  %v122 = sub i64 %v121, 5
  store i64 %v122, ptr %v2
  %v123 = load i64, ptr %v2
  %v124 = icmp slt i64 %v123, 0
  br i1 %v124, label %next126, label %end125, !prof !1
next126:
  store i64 4194304, ptr %v2
  %v127 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v127, label %next128, label %unwind, !prof !0
next128:
  br label %end125
end125:
  %v129 = add nsw i64 %v52, 1
  %v130 = icmp slt i64 %v129, %v45
  store i64 %v129, ptr %v46
  br i1 %v130, label %for50, label %next51
next51:
  br label %done47
done47:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v131 = load i64, ptr %v2
  store i64 %v131, ptr %thread
  %v132 = load i1, ptr %v3
  ret i1 %v132
}

define internal i1 @part8(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v27 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load i64, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load i64, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load i64, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load i64, ptr %v11
  %v13 = load i64, ptr %v2
  %v14 = sub i64 %v13, 4
  store i64 %v14, ptr %v2
  %v15 = load i64, ptr %v2
  %v16 = icmp slt i64 %v15, 0
  br i1 %v16, label %next18, label %end17, !prof !1
next18:
  store i64 4194304, ptr %v2
  %v19 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v19, label %next20, label %unwind, !prof !0
next20:
  br label %end17
end17:
  %v21 = mul i64 %part, %v12
  %v22 = add i64 %v8, %v21
  %v23 = mul i64 %v22, -1
  %v24 = add i64 %v6, %v23
  %v25 = call i64 @llvm.smin.i64(i64 %v24, i64 %v12)
  %v26 = add i64 %v22, %v25
  store i64 %v22, ptr %v27
  %v29 = icmp slt i64 %v22, %v26
  br i1 %v29, label %next30, label %done28
next30:
  %v31 = sub i64 %v26, %v22
  %v32 = mul i64 %v31, 1
  %v33 = load i64, ptr %v2
  %v34 = sub i64 %v33, %v32
  store i64 %v34, ptr %v2
  br label %for35
for35:
  %v37 = load i64, ptr %v27
  %v38 = mul i64 %v37, 32
  %v39 = add i64 %v38, %v10
  %v40 = getelementptr i8, ptr %v4, i64 %v39
  store i64 0, ptr %v40, align 1, !tbaa !54
  %v41 = add nsw i64 %v37, 1
  %v42 = icmp slt i64 %v41, %v26
  store i64 %v41, ptr %v27
  br i1 %v42, label %for35, label %next36
next36:
  br label %done28
done28:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v43 = load i64, ptr %v2
  store i64 %v43, ptr %thread
  %v44 = load i1, ptr %v3
  ret i1 %v44
}

define internal i1 @part9(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v30 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load ptr, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load i64, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load i64, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load i64, ptr %v11
  %v13 = getelementptr i64, ptr %given, i64 5
  %v14 = load i64, ptr %v13
  %v15 = getelementptr i64, ptr %given, i64 6
  %v16 = load i64, ptr %v15
  %v17 = load i64, ptr %v2
  %v18 = sub i64 %v17, 3
  store i64 %v18, ptr %v2
  %v19 = load i64, ptr %v2
  %v20 = icmp slt i64 %v19, 0
  br i1 %v20, label %next22, label %end21, !prof !1
next22:
  store i64 4194304, ptr %v2
  %v23 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v23, label %next24, label %unwind, !prof !0
next24:
  br label %end21
end21:
  %v25 = mul i64 %part, %v16
  %v26 = mul i64 %v25, -1
  %v27 = add i64 %v8, %v26
  %v28 = call i64 @llvm.smin.i64(i64 %v27, i64 %v16)
  %v29 = add i64 %v25, %v28
  store i64 %v25, ptr %v30
  %v32 = icmp slt i64 %v25, %v29
  br i1 %v32, label %next33, label %done31
next33:
  %v34 = sub i64 %v29, %v25
  %v35 = mul i64 %v34, 6
  %v36 = load i64, ptr %v2
  %v37 = sub i64 %v36, %v35
  store i64 %v37, ptr %v2
  br label %for38
for38:
  %v40 = load i64, ptr %v30
  %v41 = mul i64 %v40, 32
  %v42 = add i64 %v41, %v12
  %v43 = getelementptr i8, ptr %v6, i64 %v42
  %v44 = load i64, ptr %v43, align 1, !tbaa !54
  %v45 = getelementptr i8, ptr %v43, i64 16
  %v46 = load i64, ptr %v45, align 1, !tbaa !54
  %v47 = getelementptr i8, ptr %v43, i64 24
  %v48 = load i64, ptr %v47, align 1, !tbaa !54
  %v49 = mul i64 %v40, 24
  %v50 = add i64 %v49, %v14
  %v51 = getelementptr i8, ptr %v4, i64 %v50
  store i64 %v44, ptr %v51, align 1, !tbaa !48
  %v52 = call i64 @llvm.smax.i64(i64 %v46, i64 0)
  %v53 = call i64 @llvm.smin.i64(i64 %v52, i64 281474976710656)
  %v54 = getelementptr i8, ptr %v51, i64 8
  store i64 %v53, ptr %v54, align 1, !tbaa !48
  %v55 = getelementptr i8, ptr %v51, i64 16
  store i64 %v48, ptr %v55, align 1, !tbaa !48
  %v56 = add nsw i64 %v40, 1
  %v57 = icmp slt i64 %v56, %v29
  store i64 %v56, ptr %v30
  br i1 %v57, label %for38, label %next39
next39:
  br label %done31
done31:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v58 = load i64, ptr %v2
  store i64 %v58, ptr %thread
  %v59 = load i1, ptr %v3
  ret i1 %v59
}

define internal i1 @part10(ptr noalias %thread, ptr %given, i64 %part, i64 %seat) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v30 = alloca i64
  %v40 = alloca i64
  %words = alloca [1 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load i64, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load ptr, ptr %v5
  %v7 = getelementptr i64, ptr %given, i64 2
  %v8 = load ptr, ptr %v7
  %v9 = getelementptr i64, ptr %given, i64 3
  %v10 = load ptr, ptr %v9
  %v11 = getelementptr i64, ptr %given, i64 4
  %v12 = load ptr, ptr %v11
  %v13 = getelementptr i64, ptr %given, i64 5
  %v14 = load i64, ptr %v13
  %v15 = getelementptr i64, ptr %given, i64 6
  %v16 = load i64, ptr %v15
  %v17 = getelementptr i64, ptr %given, i64 7
  %v18 = load ptr, ptr %v17
  %v19 = load i64, ptr %v2
  %v20 = sub i64 %v19, 3
  store i64 %v20, ptr %v2
  %v21 = load i64, ptr %v2
  %v22 = icmp slt i64 %v21, 0
  br i1 %v22, label %next24, label %end23, !prof !1
next24:
  store i64 4194304, ptr %v2
  %v25 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v25, label %next26, label %unwind, !prof !0
next26:
  br label %end23
end23:
  %v27 = call i64 @llvm.smin.i64(i64 %v16, i64 3)
  %v28 = add i64 %v27, 4095
  %v29 = ashr i64 %v28, 12
  store i64 %part, ptr %v30
  %v32 = icmp slt i64 %part, %v29
  br i1 %v32, label %next33, label %done31
next33:
  br label %for34
for34:
  %v36 = load i64, ptr %v30
  %v37 = getelementptr i64, ptr %v18, i64 %v36
  %v38 = load i64, ptr %v37, align 8, !tbaa !58
  %v39 = mul i64 %v36, 4096
  store i64 %v39, ptr %v40
  %v42 = icmp slt i64 %v39, %v27
  br i1 %v42, label %next43, label %done41
next43:
  %v44 = load i64, ptr %v2
  %v45 = sub i64 %v44, 96
  store i64 %v45, ptr %v2
  br label %for46
for46:
  %v48 = load i64, ptr %v40
  %v49 = getelementptr i8, ptr %v6, i64 %v14
  %v50 = getelementptr i8, ptr %v49, i64 16
  %v51 = load i64, ptr %v50, align 1, !tbaa !46
  %v52 = mul i64 %v48, 24
  %v53 = add i64 %v52, %v51
  %v54 = getelementptr i8, ptr %v8, i64 %v53
  %v55 = load i64, ptr %v54, align 1, !tbaa !48
  %v56 = getelementptr i8, ptr %v54, i64 8
  %v57 = load i64, ptr %v56, align 1, !tbaa !48
  %v58 = getelementptr i8, ptr %v54, i64 16
  %v59 = load i64, ptr %v58, align 1, !tbaa !48
  %v60 = getelementptr i8, ptr %v10, i64 %v38
  %v61 = load i64, ptr %v60, align 1, !tbaa !56
  %v62 = getelementptr i8, ptr %v60, i64 8
  %v63 = load i64, ptr %v62, align 1, !tbaa !56
  %v67 = icmp ne i64 %v63, %v61
  %v68 = xor i1 %v67, true
  br i1 %v68, label %then64, label %else65, !prof !1
then64:
  %v69 = inttoptr i64 %v4 to ptr
  %v70 = inttoptr i64 %v38 to ptr
  %v71 = call ptr @heap.grow(ptr %v69, ptr %v70, i64 0, i64 0, i64 24, i64 1)
  %v72 = icmp eq ptr %v71, null
  br i1 %v72, label %next74, label %end73, !prof !1
next74:
  store i64 57, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end73:
  br label %end66
else65:
  br label %end66
end66:
  %v75 = add i64 %v61, 1
  store i64 %v75, ptr %v60, align 1, !tbaa !56
  %v76 = getelementptr i8, ptr %v60, i64 16
  %v77 = load i64, ptr %v76, align 1, !tbaa !56
  %v78 = mul i64 %v61, 24
  %v79 = add i64 %v78, %v77
  %v80 = getelementptr i8, ptr %v12, i64 %v79
  store i64 %v55, ptr %v80, align 1, !tbaa !60
  %v81 = call i64 @llvm.smax.i64(i64 %v57, i64 0)
  %v82 = call i64 @llvm.smin.i64(i64 %v81, i64 281474976710656)
  %v83 = getelementptr i8, ptr %v80, i64 8
  store i64 %v82, ptr %v83, align 1, !tbaa !60
  %v84 = getelementptr i8, ptr %v80, i64 16
  store i64 %v59, ptr %v84, align 1, !tbaa !60
  %v85 = add nsw i64 %v48, 1
  %v86 = icmp slt i64 %v85, %v27
  store i64 %v85, ptr %v40
  br i1 %v86, label %for46, label %next47
next47:
  br label %done41
done41:
  %v87 = load i64, ptr %v2
  %v88 = sub i64 %v87, 3
  store i64 %v88, ptr %v2
  %v89 = load i64, ptr %v2
  %v90 = icmp slt i64 %v89, 0
  br i1 %v90, label %next92, label %end91, !prof !1
next92:
  store i64 4194304, ptr %v2
  %v93 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v93, label %next94, label %unwind, !prof !0
next94:
  br label %end91
end91:
  %v95 = add nsw i64 %v36, 1
  %v96 = icmp slt i64 %v95, %v29
  store i64 %v95, ptr %v30
  br i1 %v96, label %for34, label %next35
next35:
  br label %done31
done31:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v97 = load i64, ptr %v2
  store i64 %v97, ptr %thread
  %v98 = load i1, ptr %v3
  ret i1 %v98
}

define internal i1 @main(ptr noalias %thread, ptr %given) nounwind  {
  %v2 = alloca i64
  %v3 = alloca i1
  store i1 zeroinitializer, ptr %v3
  %v24 = alloca %Arena
  store %Arena zeroinitializer, ptr %v24
  %v96 = alloca i64
  %v103 = alloca %Arena
  %v106 = alloca i64
  %v118 = alloca i64
  %v120 = alloca i64
  %v124 = alloca i1
  %v131 = alloca i1
  %v139 = alloca i64
  %v141 = alloca i64
  %v145 = alloca i64
  %v207 = alloca i64
  %v209 = alloca i64
  %v213 = alloca i1
  %v220 = alloca i1
  %v228 = alloca i64
  %v230 = alloca i64
  %v234 = alloca i64
  %v323 = alloca <32 x i1>
  %v324 = alloca i64
  %v343 = alloca <16 x i1>
  %v344 = alloca i64
  %v371 = alloca i64
  %v450 = alloca %Arena
  %v453 = alloca i64
  %v488 = alloca ptr
  %v515 = alloca [8 x { ptr, i64 }]
  store [8 x { ptr, i64 }] zeroinitializer, ptr %v515
  %v527 = alloca i64
  %v539 = alloca <32 x i1>
  %v542 = alloca <32 x i64>
  %v543 = alloca i64
  %v579 = alloca <8 x i1>
  %v580 = alloca <8 x i64>
  %v581 = alloca i64
  %v630 = alloca i64
  %v668 = alloca ptr
  %v718 = alloca i64
  %v719 = alloca i64
  %v738 = alloca i64
  %v739 = alloca ptr
  %v767 = alloca i64
  %v769 = alloca i64
  %v770 = alloca i64
  %v806 = alloca i64
  %v820 = alloca i1
  %v841 = alloca i1
  %v848 = alloca i1
  %v850 = alloca i64
  %v901 = alloca i64
  %v921 = alloca i64
  %v922 = alloca i64
  %v923 = alloca i64
  %v925 = alloca i64
  %v926 = alloca i64
  %v952 = alloca i64
  %v963 = alloca i64
  %v977 = alloca i1
  %v998 = alloca i1
  %v1005 = alloca i1
  %v1007 = alloca i64
  %v1104 = alloca <32 x i1>
  %v1105 = alloca i64
  %v1123 = alloca <16 x i1>
  %v1124 = alloca i64
  %v1150 = alloca i64
  %v1296 = alloca i64
  %v1297 = alloca i64
  %v1355 = alloca <8 x i1>
  %v1362 = alloca i64
  %v1363 = alloca i64
  %v1368 = alloca i64
  %v1390 = alloca i1
  %v1391 = alloca i64
  %v1409 = alloca i64
  %v1453 = alloca i64
  %v1454 = alloca i64
  %v1466 = alloca i64
  %v1495 = alloca i64
  %v1499 = alloca i64
  %v1563 = alloca i64
  %v1580 = alloca i64
  %v1598 = alloca i64
  %v1699 = alloca ptr
  %v1732 = alloca i64
  %v1859 = alloca ptr
  %v1890 = alloca i64
  %v1977 = alloca i64
  %v1978 = alloca i64
  %v1988 = alloca i64
  %v2005 = alloca i64
  %v2007 = alloca i64
  %v2011 = alloca i1
  %v2073 = alloca i64
  %v2075 = alloca i64
  %v2076 = alloca i64
  %v2077 = alloca i64
  %v2101 = alloca i64
  %v2118 = alloca i64
  %v2135 = alloca i64
  %v2226 = alloca i64
  %v2233 = alloca i64
  %v2234 = alloca i64
  %v2235 = alloca i64
  %v2253 = alloca i64
  %v2256 = alloca i64
  %v2259 = alloca i64
  %v2282 = alloca i1
  %v2287 = alloca i1
  %v2372 = alloca i64
  %v2373 = alloca i64
  %v2426 = alloca [8 x i8], align 16
  call void @llvm.memset.p0.i64(ptr %v2426, i8 0, i64 8, i1 false)
  %blocks = alloca [8 x i64]
  store [8 x i64] zeroinitializer, ptr %blocks
  %words = alloca [15 x i64]
  %v1 = load i64, ptr %thread
  store i64 %v1, ptr %v2
  %v4 = load ptr, ptr %given
  %v5 = getelementptr i64, ptr %given, i64 1
  %v6 = load ptr, ptr %v5
  %v7 = getelementptr i8, ptr %v4, i64 16
  %v8 = load ptr, ptr %v7
  %v9 = getelementptr i8, ptr %v6, i64 16
  %v10 = load ptr, ptr %v9
  %v11 = getelementptr i8, ptr %v4, i64 32
  %v12 = load ptr, ptr %v11
  %v13 = getelementptr i8, ptr %v4, i64 40
  %v14 = load ptr, ptr %v13
  %v15 = load i64, ptr %v12
  %v16 = load i64, ptr %v14
  %v17 = getelementptr i8, ptr %v6, i64 32
  %v18 = load ptr, ptr %v17
  %v19 = getelementptr i8, ptr %v6, i64 40
  %v20 = load ptr, ptr %v19
  %v21 = load i64, ptr %v18
  %v22 = load i64, ptr %v20
  %v23 = inttoptr i64 0 to ptr
  call void @heap.open(ptr %v24, ptr %v23)
  %v25 = load volatile ptr, ptr @heap.origin
  %v26 = ptrtoint ptr %v24 to i64
  %v27 = inttoptr i64 %v26 to ptr
  %v28 = call ptr @heap.new(ptr %v27)
  %v29 = icmp eq ptr %v28, null
  br i1 %v29, label %next31, label %end30, !prof !1
next31:
  store i64 1, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end30:
  %v32 = ptrtoint ptr %v28 to i64
  %v33 = call ptr @heap.new(ptr %v27)
  %v34 = icmp eq ptr %v33, null
  br i1 %v34, label %next36, label %end35, !prof !1
next36:
  store i64 2, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end35:
  %v37 = ptrtoint ptr %v33 to i64
  %v38 = call ptr @heap.new(ptr %v27)
  %v39 = icmp eq ptr %v38, null
  br i1 %v39, label %next41, label %end40, !prof !1
next41:
  store i64 3, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end40:
  %v42 = ptrtoint ptr %v38 to i64
  %v43 = call ptr @heap.new(ptr %v27)
  %v44 = icmp eq ptr %v43, null
  br i1 %v44, label %next46, label %end45, !prof !1
next46:
  store i64 4, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end45:
  %v47 = ptrtoint ptr %v43 to i64
  %v48 = call ptr @heap.new(ptr %v27)
  %v49 = icmp eq ptr %v48, null
  br i1 %v49, label %next51, label %end50, !prof !1
next51:
  store i64 5, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end50:
  %v52 = ptrtoint ptr %v48 to i64
  %v53 = getelementptr i8, ptr %v25, i64 %v32
  %v54 = load i64, ptr %v53, align 1, !tbaa !4
  %v55 = getelementptr i8, ptr %v53, i64 8
  %v56 = load i64, ptr %v55, align 1, !tbaa !4
  %v60 = icmp ne i64 %v56, %v54
  %v61 = xor i1 %v60, true
  br i1 %v61, label %then57, label %else58, !prof !1
then57:
  %v62 = inttoptr i64 %v32 to ptr
  %v63 = call ptr @heap.grow(ptr %v27, ptr %v62, i64 0, i64 0, i64 32, i64 4)
  %v64 = icmp eq ptr %v63, null
  br i1 %v64, label %next66, label %end65, !prof !1
next66:
  store i64 6, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end65:
  br label %end59
else58:
  br label %end59
end59:
  %v67 = add i64 %v54, 1
  store i64 %v67, ptr %v53, align 1, !tbaa !4
  %v68 = getelementptr i8, ptr %v53, i64 16
  %v69 = load i64, ptr %v68, align 1, !tbaa !4
  %v70 = mul i64 %v54, 32
  %v71 = add i64 %v70, %v69
  %v72 = getelementptr i8, ptr %v25, i64 %v71
  store i64 %v42, ptr %v72, align 1, !tbaa !6
  %v73 = getelementptr i8, ptr %v72, i64 8
  store i64 %v47, ptr %v73, align 1, !tbaa !6
  %v74 = getelementptr i8, ptr %v72, i64 16
  store i64 %v52, ptr %v74, align 1, !tbaa !6
  %v75 = getelementptr i8, ptr %v72, i64 24
  store i64 %v37, ptr %v75, align 1, !tbaa !6
  %v76 = getelementptr i8, ptr %v25, i64 %v37
  %v77 = load i64, ptr %v76, align 1, !tbaa !8
  %v78 = getelementptr i8, ptr %v76, i64 8
  %v79 = load i64, ptr %v78, align 1, !tbaa !8
  %v83 = icmp ne i64 %v79, %v77
  %v84 = xor i1 %v83, true
  br i1 %v84, label %then80, label %else81, !prof !1
then80:
  %v85 = inttoptr i64 %v37 to ptr
  %v86 = call ptr @heap.grow(ptr %v27, ptr %v85, i64 0, i64 0, i64 8, i64 0)
  %v87 = icmp eq ptr %v86, null
  br i1 %v87, label %next89, label %end88, !prof !1
next89:
  store i64 7, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end88:
  br label %end82
else81:
  br label %end82
end82:
  %v90 = add i64 %v77, 1
  store i64 %v90, ptr %v76, align 1, !tbaa !8
  %v91 = getelementptr i8, ptr %v76, i64 16
  %v92 = load i64, ptr %v91, align 1, !tbaa !8
  %v93 = mul i64 %v77, 8
  %v94 = add i64 %v93, %v92
  %v95 = getelementptr i8, ptr %v25, i64 %v94
  store i64 0, ptr %v95, align 1, !tbaa !10
  store i64 0, ptr %v96
  %v98 = call ptr @heap.new(ptr %v27)
  %v99 = icmp eq ptr %v98, null
  br i1 %v99, label %next101, label %end100, !prof !1
next101:
  store i64 8, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end100:
  %v102 = ptrtoint ptr %v98 to i64
  %v104 = load ptr, ptr %v27
  call void @heap.mark(ptr %v27, ptr %v103, ptr %v104)
  %v105 = ptrtoint ptr %v103 to i64
  store i64 0, ptr %v106
  br label %loop107
loop107:
  %v109 = load i64, ptr %v106
  %v110 = inttoptr i64 %v105 to ptr
  %v111 = getelementptr i64, ptr %v27, i64 1
  %v112 = load i64, ptr %v111
  %v113 = getelementptr i64, ptr %v110, i64 1
  %v114 = load i64, ptr %v113
  %v115 = icmp ugt i64 %v112, %v114
  br i1 %v115, label %next117, label %end116, !prof !1
next117:
  call void @heap.collect(ptr %v27, ptr %v110, ptr %words, i64 0)
  br label %end116
end116:
  store i64 0, ptr %v118
  store i64 %v109, ptr %v120
  br label %loop121
loop121:
  %v123 = load i64, ptr %v120
  store i1 false, ptr %v124
  %v128 = icmp slt i64 %v123, %v15
  br i1 %v128, label %then125, label %else126
then125:
  %v129 = getelementptr i32, ptr %v8, i64 %v123
  %v130 = load i32, ptr %v129, align 4, !tbaa !12
  store i1 false, ptr %v131
  %v135 = icmp ult i32 32, %v130
  %v136 = icmp ult i32 %v130, 128
  %v137 = and i1 %v135, %v136
  %v138 = xor i1 %v137, true
  br i1 %v138, label %then132, label %else133
then132:
  store i64 0, ptr %v139
  store i64 0, ptr %v141
  %v142 = add i64 %v21, -1
  %v143 = call i64 @llvm.smin.i64(i64 %v142, i64 8)
  %v144 = select i1 %v136, i64 %v143, i64 %v142
  store i64 %v144, ptr %v145
  br label %loop146
loop146:
  %v148 = load i64, ptr %v141
  %v149 = load i64, ptr %v145
  %v153 = icmp sle i64 %v149, %v148
  br i1 %v153, label %then150, label %else151
then150:
  store i64 %v148, ptr %v139
  br label %after140
else151:
  br label %end152
end152:
  %v154 = add i64 %v148, %v149
  %v155 = and i64 1, 63
  %v156 = ashr i64 %v154, %v155
  %v157 = icmp sle i64 0, %v156
  %v158 = add i64 %v21, %v156
  %v159 = select i1 %v157, i64 %v156, i64 %v158
  %v160 = icmp ult i64 %v159, %v21
  %v161 = xor i1 %v160, true
  br i1 %v161, label %next163, label %end162, !prof !1
next163:
  store i64 9, ptr %words
  %v164 = getelementptr i64, ptr %words, i64 1
  store i64 %v156, ptr %v164
  %v165 = getelementptr i64, ptr %words, i64 2
  store i64 %v21, ptr %v165
  call void @offload.finish(ptr %thread, ptr %words, i64 3)
  br label %unwind
end162:
  %v166 = getelementptr i64, ptr %v10, i64 %v159
  %v167 = load i64, ptr %v166, align 8, !tbaa !14
  %v168 = zext i32 %v130 to i64
  %v169 = icmp sle i64 %v167, %v168
  %v170 = add i64 %v156, 1
  %v171 = select i1 %v169, i64 %v170, i64 %v148
  store i64 %v171, ptr %v141
  %v172 = select i1 %v169, i64 %v149, i64 %v156
  store i64 %v172, ptr %v145
  %v173 = load i64, ptr %v2
  %v174 = sub i64 %v173, 9
  store i64 %v174, ptr %v2
  %v175 = load i64, ptr %v2
  %v176 = icmp slt i64 %v175, 0
  br i1 %v176, label %next178, label %end177, !prof !1
next178:
  store i64 4194304, ptr %v2
  %v179 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v179, label %next180, label %unwind, !prof !0
next180:
  br label %end177
end177:
  br label %loop146
done147:
  %v181 = load i64, ptr %v141
  %v182 = load i64, ptr %v145
  br label %after140
after140:
  %v183 = load i64, ptr %v139
  %v184 = and i64 %v183, 1
  %v185 = icmp eq i64 %v184, 1
  store i1 %v185, ptr %v131
  br label %end134
else133:
  store i1 false, ptr %v131
  br label %end134
end134:
  %v186 = load i1, ptr %v131
  store i1 %v186, ptr %v124
  br label %end127
else126:
  store i1 false, ptr %v124
  br label %end127
end127:
  %v187 = load i1, ptr %v124
  %v191 = xor i1 %v187, true
  br i1 %v191, label %then188, label %else189
then188:
  store i64 %v123, ptr %v118
  br label %after119
else189:
  br label %end190
end190:
  %v192 = add i64 %v123, 1
  store i64 %v192, ptr %v120
  %v193 = load i64, ptr %v2
  %v194 = sub i64 %v193, 9
  store i64 %v194, ptr %v2
  %v195 = load i64, ptr %v2
  %v196 = icmp slt i64 %v195, 0
  br i1 %v196, label %next198, label %end197, !prof !1
next198:
  store i64 4194304, ptr %v2
  %v199 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v199, label %next200, label %unwind, !prof !0
next200:
  br label %end197
end197:
  br label %loop121
done122:
  %v201 = load i64, ptr %v120
  br label %after119
after119:
  %v202 = load i64, ptr %v118
  %v206 = icmp eq i64 %v202, %v15
  br i1 %v206, label %then203, label %else204
then203:
  store i64 %v102, ptr %v96
  br label %after97
else204:
  br label %end205
end205:
  store i64 0, ptr %v207
  store i64 %v202, ptr %v209
  br label %loop210
loop210:
  %v212 = load i64, ptr %v209
  store i1 false, ptr %v213
  %v217 = icmp slt i64 %v212, %v15
  br i1 %v217, label %then214, label %else215
then214:
  %v218 = getelementptr i32, ptr %v8, i64 %v212
  %v219 = load i32, ptr %v218, align 4, !tbaa !12
  store i1 false, ptr %v220
  %v224 = icmp ult i32 32, %v219
  %v225 = icmp ult i32 %v219, 128
  %v226 = and i1 %v224, %v225
  %v227 = xor i1 %v226, true
  br i1 %v227, label %then221, label %else222
then221:
  store i64 0, ptr %v228
  store i64 0, ptr %v230
  %v231 = add i64 %v21, -1
  %v232 = call i64 @llvm.smin.i64(i64 %v231, i64 8)
  %v233 = select i1 %v225, i64 %v232, i64 %v231
  store i64 %v233, ptr %v234
  br label %loop235
loop235:
  %v237 = load i64, ptr %v230
  %v238 = load i64, ptr %v234
  %v242 = icmp sle i64 %v238, %v237
  br i1 %v242, label %then239, label %else240
then239:
  store i64 %v237, ptr %v228
  br label %after229
else240:
  br label %end241
end241:
  %v243 = add i64 %v237, %v238
  %v244 = and i64 1, 63
  %v245 = ashr i64 %v243, %v244
  %v246 = icmp sle i64 0, %v245
  %v247 = add i64 %v21, %v245
  %v248 = select i1 %v246, i64 %v245, i64 %v247
  %v249 = icmp ult i64 %v248, %v21
  %v250 = xor i1 %v249, true
  br i1 %v250, label %next252, label %end251, !prof !1
next252:
  store i64 10, ptr %words
  %v253 = getelementptr i64, ptr %words, i64 1
  store i64 %v245, ptr %v253
  %v254 = getelementptr i64, ptr %words, i64 2
  store i64 %v21, ptr %v254
  call void @offload.finish(ptr %thread, ptr %words, i64 3)
  br label %unwind
end251:
  %v255 = getelementptr i64, ptr %v10, i64 %v248
  %v256 = load i64, ptr %v255, align 8, !tbaa !14
  %v257 = zext i32 %v219 to i64
  %v258 = icmp sle i64 %v256, %v257
  %v259 = add i64 %v245, 1
  %v260 = select i1 %v258, i64 %v259, i64 %v237
  store i64 %v260, ptr %v230
  %v261 = select i1 %v258, i64 %v238, i64 %v245
  store i64 %v261, ptr %v234
  %v262 = load i64, ptr %v2
  %v263 = sub i64 %v262, 9
  store i64 %v263, ptr %v2
  %v264 = load i64, ptr %v2
  %v265 = icmp slt i64 %v264, 0
  br i1 %v265, label %next267, label %end266, !prof !1
next267:
  store i64 4194304, ptr %v2
  %v268 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v268, label %next269, label %unwind, !prof !0
next269:
  br label %end266
end266:
  br label %loop235
done236:
  %v270 = load i64, ptr %v230
  %v271 = load i64, ptr %v234
  br label %after229
after229:
  %v272 = load i64, ptr %v228
  %v273 = and i64 %v272, 1
  %v274 = icmp eq i64 %v273, 1
  store i1 %v274, ptr %v220
  br label %end223
else222:
  store i1 false, ptr %v220
  br label %end223
end223:
  %v275 = load i1, ptr %v220
  %v276 = xor i1 %v275, true
  store i1 %v276, ptr %v213
  br label %end216
else215:
  store i1 false, ptr %v213
  br label %end216
end216:
  %v277 = load i1, ptr %v213
  %v281 = xor i1 %v277, true
  br i1 %v281, label %then278, label %else279
then278:
  store i64 %v212, ptr %v207
  br label %after208
else279:
  br label %end280
end280:
  %v282 = add i64 %v212, 1
  store i64 %v282, ptr %v209
  %v283 = load i64, ptr %v2
  %v284 = sub i64 %v283, 10
  store i64 %v284, ptr %v2
  %v285 = load i64, ptr %v2
  %v286 = icmp slt i64 %v285, 0
  br i1 %v286, label %next288, label %end287, !prof !1
next288:
  store i64 4194304, ptr %v2
  %v289 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v289, label %next290, label %unwind, !prof !0
next290:
  br label %end287
end287:
  br label %loop210
done211:
  %v291 = load i64, ptr %v209
  br label %after208
after208:
  %v292 = load i64, ptr %v207
  %v293 = call ptr @heap.new(ptr %v27)
  %v294 = icmp eq ptr %v293, null
  br i1 %v294, label %next296, label %end295, !prof !1
next296:
  store i64 11, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end295:
  %v297 = ptrtoint ptr %v293 to i64
  %v298 = call i64 @llvm.smin.i64(i64 %v202, i64 4503599627370496)
  %v299 = mul i64 %v298, -1
  %v300 = call i64 @llvm.smin.i64(i64 %v292, i64 4503599627370496)
  %v301 = call i64 @llvm.smin.i64(i64 %v300, i64 %v15)
  %v302 = add i64 %v299, %v301
  %v303 = call i64 @llvm.smax.i64(i64 %v302, i64 0)
  %v304 = inttoptr i64 %v297 to ptr
  %v305 = call ptr @heap.grow(ptr %v27, ptr %v304, i64 %v303, i64 0, i64 4, i64 0)
  %v306 = icmp eq ptr %v305, null
  br i1 %v306, label %next308, label %end307, !prof !1
next308:
  store i64 12, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end307:
  %v309 = getelementptr i8, ptr %v25, i64 %v297
  store i64 %v303, ptr %v309, align 1, !tbaa !16
  %v310 = getelementptr i8, ptr %v309, i64 16
  %v311 = load i64, ptr %v310, align 1, !tbaa !16
  %v315 = sitofp i64 %v303 to double
  %v316 = fmul double %v315, 0x3FD0000000000000
  %v317 = fadd double %v316, 0x0000000000000000
  %v318 = fcmp olt double %v317, 0x40C7700000000000
  br i1 %v318, label %then312, label %else313
then312:
  %v319 = call i64 @llvm.smax.i64(i64 0, i64 %v303)
  %v320 = sub i64 %v319, 0
  %v321 = and i64 %v320, 31
  %v322 = sub i64 %v319, %v321
  store i64 0, ptr %v324
  %v326 = icmp slt i64 0, %v322
  br i1 %v326, label %next327, label %done325
next327:
  %v328 = sub i64 %v322, 0
  %v329 = mul i64 %v328, 2
  %v330 = load i64, ptr %v2
  %v331 = sub i64 %v330, %v329
  store i64 %v331, ptr %v2
  br label %for332
for332:
  %v334 = load i64, ptr %v324
  %v335 = add i64 %v202, %v334
  %v336 = getelementptr i32, ptr %v8, i64 %v335
  %v337 = load <32 x i32>, ptr %v336, align 4, !tbaa !12
  %v338 = ashr i64 %v311, 2
  %v339 = add i64 %v338, %v334
  %v340 = getelementptr i32, ptr %v25, i64 %v339
  store <32 x i32> %v337, ptr %v340, align 4, !tbaa !18
  %v341 = add nsw i64 %v334, 32
  %v342 = icmp slt i64 %v341, %v322
  store i64 %v341, ptr %v324
  br i1 %v342, label %for332, label %next333
next333:
  br label %done325
done325:
  store i64 %v322, ptr %v344
  %v346 = icmp slt i64 %v322, %v319
  br i1 %v346, label %next347, label %done345
next347:
  %v348 = sub i64 %v319, %v322
  %v349 = mul i64 %v348, 2
  %v350 = load i64, ptr %v2
  %v351 = sub i64 %v350, %v349
  store i64 %v351, ptr %v2
  br label %for352
for352:
  %v354 = load i64, ptr %v344
  %v355 = sub i64 %v319, %v354
  %v356 = call i64 @llvm.umin.i64(i64 %v355, i64 16)
  %v357 = trunc i64 %v356 to i32
  %v358 = insertelement <16 x i32> poison, i32 %v357, i64 0
  %v359 = shufflevector <16 x i32> %v358, <16 x i32> poison, <16 x i32> zeroinitializer
  %v360 = icmp slt <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>, %v359
  %v361 = add i64 %v202, %v354
  %v362 = getelementptr i32, ptr %v8, i64 %v361
  %v363 = call <16 x i32> @llvm.masked.load.v16i32.p0(ptr %v362, i32 4, <16 x i1> %v360, <16 x i32> zeroinitializer), !tbaa !12
  %v364 = ashr i64 %v311, 2
  %v365 = add i64 %v364, %v354
  %v366 = getelementptr i32, ptr %v25, i64 %v365
  call void @llvm.masked.store.v16i32.p0(<16 x i32> %v363, ptr %v366, i32 4, <16 x i1> %v360), !tbaa !18
  %v367 = add nsw i64 %v354, 16
  %v368 = icmp slt i64 %v367, %v319
  store i64 %v367, ptr %v344
  br i1 %v368, label %for352, label %next353
next353:
  br label %done345
done345:
  br label %end314
else313:
  %v369 = call i64 @offload.threads()
  %v370 = call i64 @llvm.smin.i64(i64 %v303, i64 %v369)
  store i64 0, ptr %v371
  %v375 = fcmp ole double 0x40C7700000000000, %v317
  %v376 = icmp slt i64 1, %v370
  %v377 = and i1 %v375, %v376
  br i1 %v377, label %then372, label %else373
then372:
  %v378 = call i64 @offload.pace(ptr %thread, ptr @pace0, double %v317, i64 %v370)
  store i64 %v378, ptr %v371
  br label %end374
else373:
  store i64 1, ptr %v371
  br label %end374
end374:
  %v379 = load i64, ptr %v371
  %v380 = sitofp i64 %v379 to double
  %v381 = fmul double %v380, 0x40E86A0000000000
  %v382 = fcmp olt double %v317, %v381
  %v383 = icmp slt i64 1, %v379
  %v384 = fmul double %v317, 0x3F30624DD2F1A9FC
  %v385 = mul i64 %v379, 32
  %v386 = sitofp i64 %v385 to double
  %v387 = fcmp olt double %v384, %v386
  %v388 = fptosi double %v384 to i64
  %v389 = freeze i64 %v388
  %v390 = select i1 %v387, i64 %v389, i64 %v385
  %v391 = select i1 %v382, i64 %v379, i64 %v390
  %v392 = select i1 %v383, i64 %v391, i64 1
  %v393 = add i64 %v303, -1
  %v394 = and i64 5, 63
  %v395 = ashr i64 %v393, %v394
  %v396 = add i64 %v395, 1
  %v397 = add i64 %v396, -1
  %v398 = call i64 @llvm.smax.i64(i64 %v397, i64 0)
  %v399 = udiv i64 %v398, %v392
  %v400 = add i64 %v399, 1
  %v401 = add i64 %v396, %v400
  %v402 = add i64 %v401, -1
  %v403 = udiv i64 %v402, %v400
  %v404 = shl i64 %v400, %v394
  %v405 = call i64 @llvm.smin.i64(i64 %v403, i64 %v379)
  %v406 = call i64 @llvm.smax.i64(i64 %v405, i64 1)
  store i64 %v15, ptr %words
  %v407 = getelementptr i64, ptr %words, i64 1
  store ptr %v8, ptr %v407
  %v408 = getelementptr i64, ptr %words, i64 2
  store ptr %v25, ptr %v408
  %v409 = getelementptr i64, ptr %words, i64 3
  store i64 %v311, ptr %v409
  %v410 = getelementptr i64, ptr %words, i64 4
  store i64 %v202, ptr %v410
  %v411 = getelementptr i64, ptr %words, i64 5
  store i64 %v292, ptr %v411
  %v412 = getelementptr i64, ptr %words, i64 6
  store i64 %v404, ptr %v412
  %v413 = load i64, ptr %v2
  store i64 %v413, ptr %thread
  %v414 = call i1 @offload.fork(ptr %thread, ptr @part1, ptr %words, i64 %v403, i64 %v406, i1 %v382)
  %v415 = load i64, ptr %thread
  store i64 %v415, ptr %v2
  br i1 %v414, label %next416, label %unwind, !prof !0
next416:
  br label %end314
end314:
  %v417 = getelementptr i8, ptr %v25, i64 %v102
  %v418 = load i64, ptr %v417, align 1, !tbaa !20
  %v419 = getelementptr i8, ptr %v417, i64 8
  %v420 = load i64, ptr %v419, align 1, !tbaa !20
  %v424 = icmp ne i64 %v420, %v418
  %v425 = xor i1 %v424, true
  br i1 %v425, label %then421, label %else422, !prof !1
then421:
  %v426 = inttoptr i64 %v102 to ptr
  %v427 = call ptr @heap.grow(ptr %v27, ptr %v426, i64 0, i64 0, i64 16, i64 1)
  %v428 = icmp eq ptr %v427, null
  br i1 %v428, label %next430, label %end429, !prof !1
next430:
  store i64 13, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end429:
  br label %end423
else422:
  br label %end423
end423:
  %v431 = add i64 %v418, 1
  store i64 %v431, ptr %v417, align 1, !tbaa !20
  %v432 = getelementptr i8, ptr %v417, i64 16
  %v433 = load i64, ptr %v432, align 1, !tbaa !20
  %v434 = mul i64 %v418, 16
  %v435 = add i64 %v434, %v433
  %v436 = getelementptr i8, ptr %v25, i64 %v435
  store i64 %v297, ptr %v436, align 1, !tbaa !22
  %v437 = getelementptr i8, ptr %v436, i64 8
  store i64 %v303, ptr %v437, align 1, !tbaa !22
  store i64 %v292, ptr %v106
  %v438 = load i64, ptr %v2
  %v439 = sub i64 %v438, 132
  store i64 %v439, ptr %v2
  %v440 = load i64, ptr %v2
  %v441 = icmp slt i64 %v440, 0
  br i1 %v441, label %next443, label %end442, !prof !1
next443:
  store i64 4194304, ptr %v2
  %v444 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v444, label %next445, label %unwind, !prof !0
next445:
  br label %end442
end442:
  br label %loop107
done108:
  %v446 = load i64, ptr %v106
  br label %after97
after97:
  %v447 = load i64, ptr %v96
  %v448 = getelementptr i8, ptr %v25, i64 %v447
  %v449 = load i64, ptr %v448, align 1, !tbaa !20
  %v451 = load ptr, ptr %v27
  call void @heap.mark(ptr %v27, ptr %v450, ptr %v451)
  %v452 = ptrtoint ptr %v450 to i64
  store i64 0, ptr %v453
  %v455 = icmp slt i64 0, %v449
  br i1 %v455, label %next456, label %done454
next456:
  br label %for457
for457:
  %v459 = load i64, ptr %v453
  %v460 = inttoptr i64 %v452 to ptr
  %v461 = getelementptr i64, ptr %v27, i64 1
  %v462 = load i64, ptr %v461
  %v463 = getelementptr i64, ptr %v460, i64 1
  %v464 = load i64, ptr %v463
  %v465 = icmp ugt i64 %v462, %v464
  br i1 %v465, label %next467, label %end466, !prof !1
next467:
  call void @heap.collect(ptr %v27, ptr %v460, ptr %words, i64 0)
  br label %end466
end466:
  %v468 = load i64, ptr %v448, align 1, !tbaa !20
  %v469 = icmp slt i64 %v459, %v468
  %v470 = xor i1 %v469, true
  br i1 %v470, label %next472, label %end471, !prof !1
next472:
  store i64 14, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end471:
  %v473 = getelementptr i8, ptr %v448, i64 16
  %v474 = load i64, ptr %v473, align 1, !tbaa !20
  %v475 = mul i64 %v459, 16
  %v476 = add i64 %v475, %v474
  %v477 = getelementptr i8, ptr %v25, i64 %v476
  %v478 = load i64, ptr %v477, align 1, !tbaa !22
  %v479 = getelementptr i8, ptr %v477, i64 8
  %v480 = load i64, ptr %v479, align 1, !tbaa !22
  %v481 = getelementptr i8, ptr %v25, i64 %v478
  %v482 = getelementptr i8, ptr %v481, i64 16
  %v483 = load i64, ptr %v482, align 1, !tbaa !16
  %v484 = call i64 @llvm.smax.i64(i64 %v480, i64 0)
  %v485 = call i64 @llvm.smin.i64(i64 %v484, i64 281474976710656)
  %v486 = mul i64 %v485, 4
  %v487 = call i64 @llvm.umax.i64(i64 %v486, i64 1)
  %v489 = icmp ule i64 %v487, 131072
  br i1 %v489, label %next491, label %end490
next491:
  %v492 = getelementptr i64, ptr %blocks, i64 1
  %v493 = call i64 @llvm.uadd.sat.i64(i64 %v487, i64 64)
  %v494 = load i64, ptr %v492
  %v495 = icmp ugt i64 %v493, %v494
  br i1 %v495, label %next497, label %end496, !prof !1
next497:
  %v498 = shl i64 %v494, 1
  %v499 = call i64 @llvm.umax.i64(i64 %v493, i64 %v498)
  %v500 = select i1 %v495, i64 %v499, i64 %v493
  %v501 = load ptr, ptr %blocks
  %v502 = call ptr @offload.replace(ptr %v501, i64 %v500)
  store ptr %v502, ptr %blocks
  %v503 = icmp eq ptr %v502, null
  br i1 %v503, label %next505, label %end504, !prof !1
next505:
  store i64 15, ptr %words
  %v506 = getelementptr i64, ptr %words, i64 1
  store i64 %v500, ptr %v506
  call void @offload.finish(ptr %thread, ptr %words, i64 2)
  br label %unwind
end504:
  store i64 %v500, ptr %v492
  br label %end496
end496:
  %v507 = load ptr, ptr %blocks
  %v508 = ptrtoint ptr %v507 to i64
  %v509 = sub i64 0, %v508
  %v510 = and i64 %v509, 63
  %v511 = getelementptr i8, ptr %v507, i64 %v510
  store ptr %v511, ptr %v488
  br label %end490
end490:
  %v512 = xor i1 %v489, true
  br i1 %v512, label %next514, label %end513
next514:
  %v516 = call ptr @offload.recycle(ptr %v515, i64 %v487, ptr %words, i64 0)
  %v517 = load ptr, ptr %v516
  %v518 = icmp eq ptr %v517, null
  br i1 %v518, label %next520, label %end519
next520:
  store i64 0, ptr %words
  %v521 = getelementptr i64, ptr %words, i64 1
  store i64 %v485, ptr %v521
  %v522 = call i1 @offload.callback(ptr %thread, ptr %words, i64 2)
  br i1 %v522, label %next523, label %unwind, !prof !0
next523:
  %v524 = load ptr, ptr %words
  store ptr %v524, ptr %v516
  br label %end519
end519:
  %v525 = load ptr, ptr %v516
  store ptr %v525, ptr %v488
  br label %end513
end513:
  %v526 = load ptr, ptr %v488
  store i64 0, ptr %v527
  %v531 = sitofp i64 %v485 to double
  %v532 = fmul double %v531, 0x3FE8000000000000
  %v533 = fadd double %v532, 0x0000000000000000
  %v534 = fcmp olt double %v533, 0x40C7700000000000
  br i1 %v534, label %then528, label %else529
then528:
  %v535 = call i64 @llvm.smax.i64(i64 0, i64 %v485)
  %v536 = sub i64 %v535, 0
  %v537 = and i64 %v536, 31
  %v538 = sub i64 %v535, %v537
  %v540 = insertelement <32 x i64> poison, i64 0, i64 0
  %v541 = shufflevector <32 x i64> %v540, <32 x i64> poison, <32 x i32> zeroinitializer
  store <32 x i64> %v541, ptr %v542
  store i64 0, ptr %v543
  %v545 = icmp slt i64 0, %v538
  br i1 %v545, label %next546, label %done544
next546:
  %v547 = sub i64 %v538, 0
  %v548 = mul i64 %v547, 6
  %v549 = load i64, ptr %v2
  %v550 = sub i64 %v549, %v548
  store i64 %v550, ptr %v2
  br label %for551
for551:
  %v553 = load i64, ptr %v543
  %v554 = load <32 x i64>, ptr %v542
  %v555 = ashr i64 %v483, 2
  %v556 = add i64 %v555, %v553
  %v557 = getelementptr i32, ptr %v25, i64 %v556
  %v558 = load <32 x i32>, ptr %v557, align 4, !tbaa !18
  %v559 = zext <32 x i32> %v558 to <32 x i64>
  %v560 = icmp sle <32 x i64> <i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65>, %v559
  %v561 = icmp slt <32 x i64> %v559, <i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91>
  %v562 = and <32 x i1> %v560, %v561
  %v563 = insertelement <32 x i64> poison, i64 32, i64 0
  %v564 = shufflevector <32 x i64> %v563, <32 x i64> poison, <32 x i32> zeroinitializer
  %v565 = add <32 x i64> %v564, %v559
  %v566 = select <32 x i1> %v562, <32 x i64> %v565, <32 x i64> %v559
  %v567 = trunc <32 x i64> %v566 to <32 x i32>
  %v568 = getelementptr i32, ptr %v526, i64 %v553
  store <32 x i32> %v567, ptr %v568, align 4, !tbaa !24
  %v569 = or <32 x i64> %v554, %v559
  store <32 x i64> %v569, ptr %v542
  %v570 = add nsw i64 %v553, 32
  %v571 = icmp slt i64 %v570, %v538
  store i64 %v570, ptr %v543
  br i1 %v571, label %for551, label %next552
next552:
  br label %done544
done544:
  %v572 = load <32 x i64>, ptr %v542
  %v573 = shufflevector <32 x i64> %v572, <32 x i64> poison, <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %v574 = shufflevector <32 x i64> %v572, <32 x i64> poison, <16 x i32> <i32 16, i32 17, i32 18, i32 19, i32 20, i32 21, i32 22, i32 23, i32 24, i32 25, i32 26, i32 27, i32 28, i32 29, i32 30, i32 31>
  %v575 = or <16 x i64> %v573, %v574
  %v576 = shufflevector <16 x i64> %v575, <16 x i64> poison, <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>
  %v577 = shufflevector <16 x i64> %v575, <16 x i64> poison, <8 x i32> <i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>
  %v578 = or <8 x i64> %v576, %v577
  store <8 x i64> %v578, ptr %v580
  store i64 %v538, ptr %v581
  %v583 = icmp slt i64 %v538, %v535
  br i1 %v583, label %next584, label %done582
next584:
  %v585 = sub i64 %v535, %v538
  %v586 = mul i64 %v585, 6
  %v587 = load i64, ptr %v2
  %v588 = sub i64 %v587, %v586
  store i64 %v588, ptr %v2
  br label %for589
for589:
  %v591 = load i64, ptr %v581
  %v592 = sub i64 %v535, %v591
  %v593 = call i64 @llvm.umin.i64(i64 %v592, i64 8)
  %v594 = trunc i64 %v593 to i32
  %v595 = insertelement <8 x i32> poison, i32 %v594, i64 0
  %v596 = shufflevector <8 x i32> %v595, <8 x i32> poison, <8 x i32> zeroinitializer
  %v597 = icmp slt <8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, %v596
  %v598 = load <8 x i64>, ptr %v580
  %v599 = ashr i64 %v483, 2
  %v600 = add i64 %v599, %v591
  %v601 = getelementptr i32, ptr %v25, i64 %v600
  %v602 = call <8 x i32> @llvm.masked.load.v8i32.p0(ptr %v601, i32 4, <8 x i1> %v597, <8 x i32> zeroinitializer), !tbaa !18
  %v603 = zext <8 x i32> %v602 to <8 x i64>
  %v604 = icmp sle <8 x i64> <i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65, i64 65>, %v603
  %v605 = icmp slt <8 x i64> %v603, <i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91, i64 91>
  %v606 = and <8 x i1> %v604, %v605
  %v607 = insertelement <8 x i64> poison, i64 32, i64 0
  %v608 = shufflevector <8 x i64> %v607, <8 x i64> poison, <8 x i32> zeroinitializer
  %v609 = add <8 x i64> %v608, %v603
  %v610 = select <8 x i1> %v606, <8 x i64> %v609, <8 x i64> %v603
  %v611 = trunc <8 x i64> %v610 to <8 x i32>
  %v612 = getelementptr i32, ptr %v526, i64 %v591
  call void @llvm.masked.store.v8i32.p0(<8 x i32> %v611, ptr %v612, i32 4, <8 x i1> %v597), !tbaa !24
  %v613 = or <8 x i64> %v598, %v603
  %v614 = load <8 x i64>, ptr %v580
  %v615 = select <8 x i1> %v597, <8 x i64> %v613, <8 x i64> %v614
  store <8 x i64> %v615, ptr %v580
  %v616 = add nsw i64 %v591, 8
  %v617 = icmp slt i64 %v616, %v535
  store i64 %v616, ptr %v581
  br i1 %v617, label %for589, label %next590
next590:
  br label %done582
done582:
  %v618 = load <8 x i64>, ptr %v580
  %v619 = shufflevector <8 x i64> %v618, <8 x i64> poison, <4 x i32> <i32 0, i32 1, i32 2, i32 3>
  %v620 = shufflevector <8 x i64> %v618, <8 x i64> poison, <4 x i32> <i32 4, i32 5, i32 6, i32 7>
  %v621 = or <4 x i64> %v619, %v620
  %v622 = shufflevector <4 x i64> %v621, <4 x i64> poison, <2 x i32> <i32 0, i32 1>
  %v623 = shufflevector <4 x i64> %v621, <4 x i64> poison, <2 x i32> <i32 2, i32 3>
  %v624 = or <2 x i64> %v622, %v623
  %v625 = extractelement <2 x i64> %v624, i64 0
  %v626 = extractelement <2 x i64> %v624, i64 1
  %v627 = or i64 %v625, %v626
  store i64 %v627, ptr %v527
  br label %end530
else529:
  %v628 = call i64 @offload.threads()
  %v629 = call i64 @llvm.smin.i64(i64 %v485, i64 %v628)
  store i64 0, ptr %v630
  %v634 = fcmp ole double 0x40C7700000000000, %v533
  %v635 = icmp slt i64 1, %v629
  %v636 = and i1 %v634, %v635
  br i1 %v636, label %then631, label %else632
then631:
  %v637 = call i64 @offload.pace(ptr %thread, ptr @pace1, double %v533, i64 %v629)
  store i64 %v637, ptr %v630
  br label %end633
else632:
  store i64 1, ptr %v630
  br label %end633
end633:
  %v638 = load i64, ptr %v630
  %v639 = sitofp i64 %v638 to double
  %v640 = fmul double %v639, 0x40E86A0000000000
  %v641 = fcmp olt double %v533, %v640
  %v642 = icmp slt i64 1, %v638
  %v643 = fmul double %v533, 0x3F30624DD2F1A9FC
  %v644 = mul i64 %v638, 32
  %v645 = sitofp i64 %v644 to double
  %v646 = fcmp olt double %v643, %v645
  %v647 = fptosi double %v643 to i64
  %v648 = freeze i64 %v647
  %v649 = select i1 %v646, i64 %v648, i64 %v644
  %v650 = select i1 %v641, i64 %v638, i64 %v649
  %v651 = select i1 %v642, i64 %v650, i64 1
  %v652 = add i64 %v485, -1
  %v653 = and i64 5, 63
  %v654 = ashr i64 %v652, %v653
  %v655 = add i64 %v654, 1
  %v656 = add i64 %v655, -1
  %v657 = call i64 @llvm.smax.i64(i64 %v656, i64 0)
  %v658 = udiv i64 %v657, %v651
  %v659 = add i64 %v658, 1
  %v660 = add i64 %v655, %v659
  %v661 = add i64 %v660, -1
  %v662 = udiv i64 %v661, %v659
  %v663 = shl i64 %v659, %v653
  %v664 = call i64 @llvm.smin.i64(i64 %v662, i64 %v638)
  %v665 = call i64 @llvm.smax.i64(i64 %v664, i64 1)
  %v666 = mul i64 %v662, 8
  %v667 = call i64 @llvm.umax.i64(i64 %v666, i64 1)
  %v669 = icmp ule i64 %v667, 131072
  br i1 %v669, label %next671, label %end670
next671:
  %v672 = getelementptr i64, ptr %blocks, i64 2
  %v673 = getelementptr i64, ptr %blocks, i64 3
  %v674 = call i64 @llvm.uadd.sat.i64(i64 %v667, i64 64)
  %v675 = load i64, ptr %v673
  %v676 = icmp ugt i64 %v674, %v675
  br i1 %v676, label %next678, label %end677, !prof !1
next678:
  %v679 = shl i64 %v675, 1
  %v680 = call i64 @llvm.umax.i64(i64 %v674, i64 %v679)
  %v681 = select i1 %v676, i64 %v680, i64 %v674
  %v682 = load ptr, ptr %v672
  %v683 = call ptr @offload.replace(ptr %v682, i64 %v681)
  store ptr %v683, ptr %v672
  %v684 = icmp eq ptr %v683, null
  br i1 %v684, label %next686, label %end685, !prof !1
next686:
  store i64 16, ptr %words
  %v687 = getelementptr i64, ptr %words, i64 1
  store i64 %v681, ptr %v687
  call void @offload.finish(ptr %thread, ptr %words, i64 2)
  br label %unwind
end685:
  store i64 %v681, ptr %v673
  br label %end677
end677:
  %v688 = load ptr, ptr %v672
  %v689 = ptrtoint ptr %v688 to i64
  %v690 = sub i64 0, %v689
  %v691 = and i64 %v690, 63
  %v692 = getelementptr i8, ptr %v688, i64 %v691
  store ptr %v692, ptr %v668
  br label %end670
end670:
  %v693 = xor i1 %v669, true
  br i1 %v693, label %next695, label %end694
next695:
  store ptr %v526, ptr %words
  %v696 = call ptr @offload.recycle(ptr %v515, i64 %v667, ptr %words, i64 1)
  %v697 = load ptr, ptr %v696
  %v698 = icmp eq ptr %v697, null
  br i1 %v698, label %next700, label %end699
next700:
  store i64 1, ptr %words
  %v701 = getelementptr i64, ptr %words, i64 1
  store i64 %v662, ptr %v701
  %v702 = getelementptr i64, ptr %words, i64 2
  store ptr %v526, ptr %v702
  %v703 = call i1 @offload.callback(ptr %thread, ptr %words, i64 3)
  br i1 %v703, label %next704, label %unwind, !prof !0
next704:
  %v705 = load ptr, ptr %words
  store ptr %v705, ptr %v696
  br label %end699
end699:
  %v706 = load ptr, ptr %v696
  store ptr %v706, ptr %v668
  br label %end694
end694:
  %v707 = load ptr, ptr %v668
  store ptr %v25, ptr %words
  %v708 = getelementptr i64, ptr %words, i64 1
  store i64 %v480, ptr %v708
  %v709 = getelementptr i64, ptr %words, i64 2
  store i64 %v483, ptr %v709
  %v710 = getelementptr i64, ptr %words, i64 3
  store ptr %v526, ptr %v710
  %v711 = getelementptr i64, ptr %words, i64 4
  store i64 %v662, ptr %v711
  %v712 = getelementptr i64, ptr %words, i64 5
  store i64 %v663, ptr %v712
  %v713 = getelementptr i64, ptr %words, i64 6
  store ptr %v707, ptr %v713
  %v714 = load i64, ptr %v2
  store i64 %v714, ptr %thread
  %v715 = call i1 @offload.fork(ptr %thread, ptr @part2, ptr %words, i64 %v662, i64 %v665, i1 %v641)
  %v716 = load i64, ptr %thread
  store i64 %v716, ptr %v2
  br i1 %v715, label %next717, label %unwind, !prof !0
next717:
  store i64 0, ptr %v718
  store i64 0, ptr %v719
  %v721 = icmp slt i64 0, %v662
  br i1 %v721, label %next722, label %done720
next722:
  %v723 = sub i64 %v662, 0
  %v724 = mul i64 %v723, 2
  %v725 = load i64, ptr %v2
  %v726 = sub i64 %v725, %v724
  store i64 %v726, ptr %v2
  br label %for727
for727:
  %v729 = load i64, ptr %v719
  %v730 = load i64, ptr %v718
  %v731 = getelementptr i64, ptr %v707, i64 %v729
  %v732 = load i64, ptr %v731, align 8, !tbaa !26
  %v733 = or i64 %v730, %v732
  store i64 %v733, ptr %v718
  %v734 = add nsw i64 %v729, 1
  %v735 = icmp slt i64 %v734, %v662
  store i64 %v734, ptr %v719
  br i1 %v735, label %for727, label %next728
next728:
  br label %done720
done720:
  %v736 = load i64, ptr %v718
  store i64 %v736, ptr %v527
  br label %end530
end530:
  %v737 = load i64, ptr %v527
  store i64 0, ptr %v738
  store ptr null, ptr %v739
  %v743 = icmp slt i64 %v737, 128
  br i1 %v743, label %then740, label %else741
then740:
  store i64 %v485, ptr %v738
  store ptr %v526, ptr %v739
  br label %end742
else741:
  store [8 x { ptr, i64 }] zeroinitializer, ptr %v515
  %v744 = ashr i64 %v483, 2
  store i64 2, ptr %words
  %v745 = getelementptr i64, ptr %words, i64 1
  store ptr %v25, ptr %v745
  %v746 = getelementptr i64, ptr %words, i64 2
  store i64 %v744, ptr %v746
  %v747 = getelementptr i64, ptr %words, i64 3
  store i64 %v485, ptr %v747
  %v748 = getelementptr i64, ptr %words, i64 4
  store i64 1, ptr %v748
  %v749 = call i1 @offload.callback(ptr %thread, ptr %words, i64 5)
  br i1 %v749, label %next750, label %unwind, !prof !0
next750:
  %v751 = load ptr, ptr %words
  %v752 = load i64, ptr %v745
  store i64 %v752, ptr %v738
  store ptr %v751, ptr %v739
  br label %end742
end742:
  %v753 = load i64, ptr %v738
  %v754 = load ptr, ptr %v739
  %v755 = load i64, ptr %v68, align 1, !tbaa !4
  %v756 = load i64, ptr %v53, align 1, !tbaa !4
  %v757 = getelementptr i8, ptr %v25, i64 %v755
  %v758 = load i64, ptr %v757, align 1, !tbaa !6
  %v759 = getelementptr i8, ptr %v757, i64 8
  %v760 = load i64, ptr %v759, align 1, !tbaa !6
  %v761 = getelementptr i8, ptr %v757, i64 16
  %v762 = load i64, ptr %v761, align 1, !tbaa !6
  %v763 = getelementptr i8, ptr %v757, i64 24
  %v764 = load i64, ptr %v763, align 1, !tbaa !6
  %v765 = getelementptr i8, ptr %v25, i64 %v764
  %v766 = load i64, ptr %v765, align 1, !tbaa !8
  store i64 0, ptr %v767
  store i64 0, ptr %v769
  store i64 0, ptr %v770
  %v772 = icmp slt i64 0, %v753
  br i1 %v772, label %next773, label %done771
next773:
  %v774 = sub i64 %v753, 0
  %v775 = mul i64 %v774, 6
  %v776 = load i64, ptr %v2
  %v777 = sub i64 %v776, %v775
  store i64 %v777, ptr %v2
  br label %for778
for778:
  %v780 = load i64, ptr %v770
  %v781 = load i64, ptr %v769
  %v782 = getelementptr i32, ptr %v754, i64 %v780
  %v783 = load i32, ptr %v782, align 4, !tbaa !24
  %v784 = and i64 32, 63
  %v785 = shl i64 %v781, %v784
  %v786 = zext i32 %v783 to i64
  %v787 = or i64 %v785, %v786
  %v788 = urem i64 %v787, 1500450271
  store i64 %v788, ptr %v769
  %v789 = add nsw i64 %v780, 1
  %v790 = icmp slt i64 %v789, %v753
  store i64 %v789, ptr %v770
  br i1 %v790, label %for778, label %next779
next779:
  br label %done771
done771:
  %v791 = load i64, ptr %v769
  %v792 = icmp ule i64 %v791, 9223372036854775807
  %v793 = xor i1 %v792, true
  br i1 %v793, label %next795, label %end794, !prof !1
next795:
  store i64 17, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end794:
  %v797 = mul i64 %v791, -7046029254386353131
  %v798 = and i64 32, 63
  %v799 = lshr i64 %v797, %v798
  %v800 = xor i64 %v797, %v799
  %v801 = mul i64 %v800, -7046029254386353131
  %v802 = and i64 33, 63
  %v803 = lshr i64 %v801, %v802
  %v804 = add i64 %v766, -1
  %v805 = and i64 %v803, %v804
  store i64 %v805, ptr %v806
  br label %loop807
loop807:
  %v809 = load i64, ptr %v806
  %v810 = getelementptr i8, ptr %v765, i64 16
  %v811 = load i64, ptr %v810, align 1, !tbaa !8
  %v812 = mul i64 %v809, 8
  %v813 = add i64 %v812, %v811
  %v814 = getelementptr i8, ptr %v25, i64 %v813
  %v815 = load i64, ptr %v814, align 1, !tbaa !10
  %v819 = icmp eq i64 %v815, 0
  br i1 %v819, label %then816, label %else817
then816:
  br label %after796
else817:
  br label %end818
end818:
  store i1 false, ptr %v820
  %v824 = ashr i64 %v815, %v798
  %v825 = icmp eq i64 %v824, %v803
  br i1 %v825, label %then821, label %else822
then821:
  %v826 = getelementptr i8, ptr %v25, i64 %v758
  %v827 = getelementptr i8, ptr %v826, i64 16
  %v828 = load i64, ptr %v827, align 1, !tbaa !28
  %v829 = load i64, ptr %v826, align 1, !tbaa !28
  %v830 = and i64 %v815, 4294967295
  %v831 = mul i64 %v830, 16
  %v832 = add i64 %v831, %v828
  %v833 = getelementptr i8, ptr %v25, i64 %v832
  %v834 = getelementptr i8, ptr %v833, i64 -16
  %v835 = load i64, ptr %v834, align 1, !tbaa !30
  %v836 = getelementptr i8, ptr %v833, i64 -8
  %v837 = load i64, ptr %v836, align 1, !tbaa !30
  %v838 = getelementptr i8, ptr %v25, i64 %v835
  %v839 = getelementptr i8, ptr %v838, i64 16
  %v840 = load i64, ptr %v839, align 1, !tbaa !32
  store i1 false, ptr %v841
  %v845 = call i64 @llvm.smax.i64(i64 %v837, i64 0)
  %v846 = call i64 @llvm.smin.i64(i64 %v845, i64 281474976710656)
  %v847 = icmp eq i64 %v846, %v753
  br i1 %v847, label %then842, label %else843
then842:
  store i1 false, ptr %v848
  store i64 0, ptr %v850
  %v852 = icmp slt i64 0, %v753
  br i1 %v852, label %next853, label %done851
next853:
  %v854 = sub i64 %v753, 0
  %v855 = mul i64 %v854, 3
  %v856 = load i64, ptr %v2
  %v857 = sub i64 %v856, %v855
  store i64 %v857, ptr %v2
  br label %for858
for858:
  %v860 = load i64, ptr %v850
  %v861 = ashr i64 %v840, 2
  %v862 = add i64 %v861, %v860
  %v863 = getelementptr i32, ptr %v25, i64 %v862
  %v864 = load i32, ptr %v863, align 4, !tbaa !34
  %v865 = getelementptr i32, ptr %v754, i64 %v860
  %v866 = load i32, ptr %v865, align 4, !tbaa !24
  %v870 = icmp ne i32 %v866, %v864
  br i1 %v870, label %then867, label %else868
then867:
  store i1 false, ptr %v848
  br label %after849
else868:
  br label %end869
end869:
  %v871 = add nsw i64 %v860, 1
  %v872 = icmp slt i64 %v871, %v753
  store i64 %v871, ptr %v850
  br i1 %v872, label %for858, label %next859
next859:
  br label %done851
done851:
  store i1 true, ptr %v848
  br label %after849
after849:
  %v873 = load i1, ptr %v848
  store i1 %v873, ptr %v841
  br label %end844
else843:
  store i1 false, ptr %v841
  br label %end844
end844:
  %v874 = load i1, ptr %v841
  %v875 = zext i1 %v874 to i64
  %v876 = icmp eq i64 %v875, 1
  store i1 %v876, ptr %v820
  br label %end823
else822:
  store i1 false, ptr %v820
  br label %end823
end823:
  %v877 = load i1, ptr %v820
  br i1 %v877, label %then878, label %else879
then878:
  %v881 = and i64 %v815, 4294967295
  %v882 = add i64 %v881, -1
  store i64 %v882, ptr %v767
  br label %after768
else879:
  br label %end880
end880:
  %v883 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v809, i64 1)
  %v884 = extractvalue { i64, i1 } %v883, 1
  %v885 = xor i1 %v884, true
  %v886 = xor i1 %v885, true
  br i1 %v886, label %next888, label %end887, !prof !1
next888:
  store i64 18, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end887:
  %v889 = add i64 %v809, 1
  %v890 = and i64 %v889, %v804
  store i64 %v890, ptr %v806
  %v891 = load i64, ptr %v2
  %v892 = sub i64 %v891, 20
  store i64 %v892, ptr %v2
  %v893 = load i64, ptr %v2
  %v894 = icmp slt i64 %v893, 0
  br i1 %v894, label %next896, label %end895, !prof !1
next896:
  store i64 4194304, ptr %v2
  %v897 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v897, label %next898, label %unwind, !prof !0
next898:
  br label %end895
end895:
  br label %loop807
done808:
  %v899 = load i64, ptr %v806
  br label %after796
after796:
  store i64 -1, ptr %v767
  br label %after768
after768:
  %v900 = load i64, ptr %v767
  store i64 0, ptr %v901
  %v905 = icmp sle i64 0, %v900
  br i1 %v905, label %then902, label %else903
then902:
  %v906 = getelementptr i8, ptr %v25, i64 %v760
  %v907 = getelementptr i8, ptr %v906, i64 16
  %v908 = load i64, ptr %v907, align 1, !tbaa !36
  %v909 = load i64, ptr %v906, align 1, !tbaa !36
  %v910 = mul i64 %v900, 8
  %v911 = add i64 %v910, %v908
  %v912 = getelementptr i8, ptr %v25, i64 %v911
  %v913 = load i64, ptr %v912, align 1, !tbaa !38
  store i64 %v913, ptr %v901
  br label %end904
else903:
  store i64 0, ptr %v901
  br label %end904
end904:
  %v914 = load i64, ptr %v901
  %v915 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v914, i64 1)
  %v916 = extractvalue { i64, i1 } %v915, 1
  %v917 = xor i1 %v916, true
  %v918 = xor i1 %v917, true
  br i1 %v918, label %next920, label %end919, !prof !1
next920:
  store i64 19, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end919:
  store i64 0, ptr %v921
  store i64 0, ptr %v922
  store i64 0, ptr %v923
  store i64 0, ptr %v925
  store i64 0, ptr %v926
  %v928 = icmp slt i64 0, %v753
  br i1 %v928, label %next929, label %done927
next929:
  %v930 = sub i64 %v753, 0
  %v931 = mul i64 %v930, 6
  %v932 = load i64, ptr %v2
  %v933 = sub i64 %v932, %v931
  store i64 %v933, ptr %v2
  br label %for934
for934:
  %v936 = load i64, ptr %v926
  %v937 = load i64, ptr %v925
  %v938 = getelementptr i32, ptr %v754, i64 %v936
  %v939 = load i32, ptr %v938, align 4, !tbaa !24
  %v940 = and i64 32, 63
  %v941 = shl i64 %v937, %v940
  %v942 = zext i32 %v939 to i64
  %v943 = or i64 %v941, %v942
  %v944 = urem i64 %v943, 1500450271
  store i64 %v944, ptr %v925
  %v945 = add nsw i64 %v936, 1
  %v946 = icmp slt i64 %v945, %v753
  store i64 %v945, ptr %v926
  br i1 %v946, label %for934, label %next935
next935:
  br label %done927
done927:
  %v947 = load i64, ptr %v925
  %v948 = icmp ule i64 %v947, 9223372036854775807
  %v949 = xor i1 %v948, true
  br i1 %v949, label %next951, label %end950, !prof !1
next951:
  store i64 20, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end950:
  store i64 0, ptr %v952
  %v954 = mul i64 %v947, -7046029254386353131
  %v955 = and i64 32, 63
  %v956 = lshr i64 %v954, %v955
  %v957 = xor i64 %v954, %v956
  %v958 = mul i64 %v957, -7046029254386353131
  %v959 = and i64 33, 63
  %v960 = lshr i64 %v958, %v959
  %v961 = add i64 %v766, -1
  %v962 = and i64 %v960, %v961
  store i64 %v962, ptr %v963
  br label %loop964
loop964:
  %v966 = load i64, ptr %v963
  %v967 = getelementptr i8, ptr %v765, i64 16
  %v968 = load i64, ptr %v967, align 1, !tbaa !8
  %v969 = mul i64 %v966, 8
  %v970 = add i64 %v969, %v968
  %v971 = getelementptr i8, ptr %v25, i64 %v970
  %v972 = load i64, ptr %v971, align 1, !tbaa !10
  %v976 = icmp eq i64 %v972, 0
  br i1 %v976, label %then973, label %else974
then973:
  store i64 %v966, ptr %v952
  br label %after953
else974:
  br label %end975
end975:
  store i1 false, ptr %v977
  %v981 = ashr i64 %v972, %v955
  %v982 = icmp eq i64 %v981, %v960
  br i1 %v982, label %then978, label %else979
then978:
  %v983 = getelementptr i8, ptr %v25, i64 %v758
  %v984 = getelementptr i8, ptr %v983, i64 16
  %v985 = load i64, ptr %v984, align 1, !tbaa !28
  %v986 = load i64, ptr %v983, align 1, !tbaa !28
  %v987 = and i64 %v972, 4294967295
  %v988 = mul i64 %v987, 16
  %v989 = add i64 %v988, %v985
  %v990 = getelementptr i8, ptr %v25, i64 %v989
  %v991 = getelementptr i8, ptr %v990, i64 -16
  %v992 = load i64, ptr %v991, align 1, !tbaa !30
  %v993 = getelementptr i8, ptr %v990, i64 -8
  %v994 = load i64, ptr %v993, align 1, !tbaa !30
  %v995 = getelementptr i8, ptr %v25, i64 %v992
  %v996 = getelementptr i8, ptr %v995, i64 16
  %v997 = load i64, ptr %v996, align 1, !tbaa !32
  store i1 false, ptr %v998
  %v1002 = call i64 @llvm.smax.i64(i64 %v994, i64 0)
  %v1003 = call i64 @llvm.smin.i64(i64 %v1002, i64 281474976710656)
  %v1004 = icmp eq i64 %v1003, %v753
  br i1 %v1004, label %then999, label %else1000
then999:
  store i1 false, ptr %v1005
  store i64 0, ptr %v1007
  %v1009 = icmp slt i64 0, %v753
  br i1 %v1009, label %next1010, label %done1008
next1010:
  %v1011 = sub i64 %v753, 0
  %v1012 = mul i64 %v1011, 3
  %v1013 = load i64, ptr %v2
  %v1014 = sub i64 %v1013, %v1012
  store i64 %v1014, ptr %v2
  br label %for1015
for1015:
  %v1017 = load i64, ptr %v1007
  %v1018 = ashr i64 %v997, 2
  %v1019 = add i64 %v1018, %v1017
  %v1020 = getelementptr i32, ptr %v25, i64 %v1019
  %v1021 = load i32, ptr %v1020, align 4, !tbaa !34
  %v1022 = getelementptr i32, ptr %v754, i64 %v1017
  %v1023 = load i32, ptr %v1022, align 4, !tbaa !24
  %v1027 = icmp ne i32 %v1023, %v1021
  br i1 %v1027, label %then1024, label %else1025
then1024:
  store i1 false, ptr %v1005
  br label %after1006
else1025:
  br label %end1026
end1026:
  %v1028 = add nsw i64 %v1017, 1
  %v1029 = icmp slt i64 %v1028, %v753
  store i64 %v1028, ptr %v1007
  br i1 %v1029, label %for1015, label %next1016
next1016:
  br label %done1008
done1008:
  store i1 true, ptr %v1005
  br label %after1006
after1006:
  %v1030 = load i1, ptr %v1005
  store i1 %v1030, ptr %v998
  br label %end1001
else1000:
  store i1 false, ptr %v998
  br label %end1001
end1001:
  %v1031 = load i1, ptr %v998
  %v1032 = zext i1 %v1031 to i64
  %v1033 = icmp eq i64 %v1032, 1
  store i1 %v1033, ptr %v977
  br label %end980
else979:
  store i1 false, ptr %v977
  br label %end980
end980:
  %v1034 = load i1, ptr %v977
  br i1 %v1034, label %then1035, label %else1036
then1035:
  %v1038 = and i64 %v972, 4294967295
  %v1039 = add i64 %v1038, -1
  store i64 %v1039, ptr %v921
  store i64 %v966, ptr %v922
  store i64 %v960, ptr %v923
  br label %after924
else1036:
  br label %end1037
end1037:
  %v1040 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v966, i64 1)
  %v1041 = extractvalue { i64, i1 } %v1040, 1
  %v1042 = xor i1 %v1041, true
  %v1043 = xor i1 %v1042, true
  br i1 %v1043, label %next1045, label %end1044, !prof !1
next1045:
  store i64 21, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1044:
  %v1046 = add i64 %v966, 1
  %v1047 = and i64 %v1046, %v961
  store i64 %v1047, ptr %v963
  %v1048 = load i64, ptr %v2
  %v1049 = sub i64 %v1048, 20
  store i64 %v1049, ptr %v2
  %v1050 = load i64, ptr %v2
  %v1051 = icmp slt i64 %v1050, 0
  br i1 %v1051, label %next1053, label %end1052, !prof !1
next1053:
  store i64 4194304, ptr %v2
  %v1054 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v1054, label %next1055, label %unwind, !prof !0
next1055:
  br label %end1052
end1052:
  br label %loop964
done965:
  %v1056 = load i64, ptr %v963
  br label %after953
after953:
  %v1057 = load i64, ptr %v952
  store i64 -1, ptr %v921
  store i64 %v1057, ptr %v922
  %v1058 = mul i64 %v947, -7046029254386353131
  %v1059 = and i64 32, 63
  %v1060 = lshr i64 %v1058, %v1059
  %v1061 = xor i64 %v1058, %v1060
  %v1062 = mul i64 %v1061, -7046029254386353131
  %v1063 = and i64 33, 63
  %v1064 = lshr i64 %v1062, %v1063
  store i64 %v1064, ptr %v923
  br label %after924
after924:
  %v1065 = load i64, ptr %v921
  %v1066 = load i64, ptr %v922
  %v1067 = load i64, ptr %v923
  %v1071 = icmp sle i64 0, %v1065
  br i1 %v1071, label %then1068, label %else1069
then1068:
  %v1072 = getelementptr i8, ptr %v25, i64 %v760
  %v1073 = getelementptr i8, ptr %v1072, i64 16
  %v1074 = load i64, ptr %v1073, align 1, !tbaa !36
  %v1075 = load i64, ptr %v1072, align 1, !tbaa !36
  %v1076 = add i64 %v914, 1
  %v1077 = mul i64 %v1065, 8
  %v1078 = add i64 %v1077, %v1074
  %v1079 = getelementptr i8, ptr %v25, i64 %v1078
  store i64 %v1076, ptr %v1079, align 1, !tbaa !38
  br label %end1070
else1069:
  %v1080 = call ptr @heap.new(ptr %v27)
  %v1081 = icmp eq ptr %v1080, null
  br i1 %v1081, label %next1083, label %end1082, !prof !1
next1083:
  store i64 22, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1082:
  %v1084 = ptrtoint ptr %v1080 to i64
  %v1085 = inttoptr i64 %v1084 to ptr
  %v1086 = call ptr @heap.grow(ptr %v27, ptr %v1085, i64 %v753, i64 0, i64 4, i64 0)
  %v1087 = icmp eq ptr %v1086, null
  br i1 %v1087, label %next1089, label %end1088, !prof !1
next1089:
  store i64 23, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1088:
  %v1090 = getelementptr i8, ptr %v25, i64 %v1084
  store i64 %v753, ptr %v1090, align 1, !tbaa !32
  %v1091 = getelementptr i8, ptr %v1090, i64 16
  %v1092 = load i64, ptr %v1091, align 1, !tbaa !32
  %v1096 = sitofp i64 %v753 to double
  %v1097 = fmul double %v1096, 0x3FD0000000000000
  %v1098 = fadd double %v1097, 0x0000000000000000
  %v1099 = fcmp olt double %v1098, 0x40C7700000000000
  br i1 %v1099, label %then1093, label %else1094
then1093:
  %v1100 = call i64 @llvm.smax.i64(i64 0, i64 %v753)
  %v1101 = sub i64 %v1100, 0
  %v1102 = and i64 %v1101, 31
  %v1103 = sub i64 %v1100, %v1102
  store i64 0, ptr %v1105
  %v1107 = icmp slt i64 0, %v1103
  br i1 %v1107, label %next1108, label %done1106
next1108:
  %v1109 = sub i64 %v1103, 0
  %v1110 = mul i64 %v1109, 2
  %v1111 = load i64, ptr %v2
  %v1112 = sub i64 %v1111, %v1110
  store i64 %v1112, ptr %v2
  br label %for1113
for1113:
  %v1115 = load i64, ptr %v1105
  %v1116 = getelementptr i32, ptr %v754, i64 %v1115
  %v1117 = load <32 x i32>, ptr %v1116, align 4, !tbaa !24
  %v1118 = ashr i64 %v1092, 2
  %v1119 = add i64 %v1118, %v1115
  %v1120 = getelementptr i32, ptr %v25, i64 %v1119
  store <32 x i32> %v1117, ptr %v1120, align 4, !tbaa !34
  %v1121 = add nsw i64 %v1115, 32
  %v1122 = icmp slt i64 %v1121, %v1103
  store i64 %v1121, ptr %v1105
  br i1 %v1122, label %for1113, label %next1114
next1114:
  br label %done1106
done1106:
  store i64 %v1103, ptr %v1124
  %v1126 = icmp slt i64 %v1103, %v1100
  br i1 %v1126, label %next1127, label %done1125
next1127:
  %v1128 = sub i64 %v1100, %v1103
  %v1129 = mul i64 %v1128, 2
  %v1130 = load i64, ptr %v2
  %v1131 = sub i64 %v1130, %v1129
  store i64 %v1131, ptr %v2
  br label %for1132
for1132:
  %v1134 = load i64, ptr %v1124
  %v1135 = sub i64 %v1100, %v1134
  %v1136 = call i64 @llvm.umin.i64(i64 %v1135, i64 16)
  %v1137 = trunc i64 %v1136 to i32
  %v1138 = insertelement <16 x i32> poison, i32 %v1137, i64 0
  %v1139 = shufflevector <16 x i32> %v1138, <16 x i32> poison, <16 x i32> zeroinitializer
  %v1140 = icmp slt <16 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8, i32 9, i32 10, i32 11, i32 12, i32 13, i32 14, i32 15>, %v1139
  %v1141 = getelementptr i32, ptr %v754, i64 %v1134
  %v1142 = call <16 x i32> @llvm.masked.load.v16i32.p0(ptr %v1141, i32 4, <16 x i1> %v1140, <16 x i32> zeroinitializer), !tbaa !24
  %v1143 = ashr i64 %v1092, 2
  %v1144 = add i64 %v1143, %v1134
  %v1145 = getelementptr i32, ptr %v25, i64 %v1144
  call void @llvm.masked.store.v16i32.p0(<16 x i32> %v1142, ptr %v1145, i32 4, <16 x i1> %v1140), !tbaa !34
  %v1146 = add nsw i64 %v1134, 16
  %v1147 = icmp slt i64 %v1146, %v1100
  store i64 %v1146, ptr %v1124
  br i1 %v1147, label %for1132, label %next1133
next1133:
  br label %done1125
done1125:
  br label %end1095
else1094:
  %v1148 = call i64 @offload.threads()
  %v1149 = call i64 @llvm.smin.i64(i64 %v1148, i64 %v753)
  store i64 0, ptr %v1150
  %v1154 = fcmp ole double 0x40C7700000000000, %v1098
  %v1155 = icmp slt i64 1, %v1149
  %v1156 = and i1 %v1154, %v1155
  br i1 %v1156, label %then1151, label %else1152
then1151:
  %v1157 = call i64 @offload.pace(ptr %thread, ptr @pace1, double %v1098, i64 %v1149)
  store i64 %v1157, ptr %v1150
  br label %end1153
else1152:
  store i64 1, ptr %v1150
  br label %end1153
end1153:
  %v1158 = load i64, ptr %v1150
  %v1159 = sitofp i64 %v1158 to double
  %v1160 = fmul double %v1159, 0x40E86A0000000000
  %v1161 = fcmp olt double %v1098, %v1160
  %v1162 = icmp slt i64 1, %v1158
  %v1163 = fmul double %v1098, 0x3F30624DD2F1A9FC
  %v1164 = mul i64 %v1158, 32
  %v1165 = sitofp i64 %v1164 to double
  %v1166 = fcmp olt double %v1163, %v1165
  %v1167 = fptosi double %v1163 to i64
  %v1168 = freeze i64 %v1167
  %v1169 = select i1 %v1166, i64 %v1168, i64 %v1164
  %v1170 = select i1 %v1161, i64 %v1158, i64 %v1169
  %v1171 = select i1 %v1162, i64 %v1170, i64 1
  %v1172 = add i64 %v753, -1
  %v1173 = and i64 5, 63
  %v1174 = ashr i64 %v1172, %v1173
  %v1175 = add i64 %v1174, 1
  %v1176 = add i64 %v1175, -1
  %v1177 = call i64 @llvm.smax.i64(i64 %v1176, i64 0)
  %v1178 = udiv i64 %v1177, %v1171
  %v1179 = add i64 %v1178, 1
  %v1180 = add i64 %v1175, %v1179
  %v1181 = add i64 %v1180, -1
  %v1182 = udiv i64 %v1181, %v1179
  %v1183 = shl i64 %v1179, %v1173
  %v1184 = call i64 @llvm.smin.i64(i64 %v1182, i64 %v1158)
  %v1185 = call i64 @llvm.smax.i64(i64 %v1184, i64 1)
  store ptr %v25, ptr %words
  %v1186 = getelementptr i64, ptr %words, i64 1
  store i64 %v753, ptr %v1186
  %v1187 = getelementptr i64, ptr %words, i64 2
  store ptr %v754, ptr %v1187
  %v1188 = getelementptr i64, ptr %words, i64 3
  store i64 %v1092, ptr %v1188
  %v1189 = getelementptr i64, ptr %words, i64 4
  store i64 %v1183, ptr %v1189
  %v1190 = load i64, ptr %v2
  store i64 %v1190, ptr %thread
  %v1191 = call i1 @offload.fork(ptr %thread, ptr @part3, ptr %words, i64 %v1182, i64 %v1185, i1 %v1161)
  %v1192 = load i64, ptr %thread
  store i64 %v1192, ptr %v2
  br i1 %v1191, label %next1193, label %unwind, !prof !0
next1193:
  br label %end1095
end1095:
  %v1194 = getelementptr i8, ptr %v25, i64 %v758
  %v1195 = load i64, ptr %v1194, align 1, !tbaa !28
  %v1196 = getelementptr i8, ptr %v1194, i64 8
  %v1197 = load i64, ptr %v1196, align 1, !tbaa !28
  %v1201 = icmp ne i64 %v1197, %v1195
  %v1202 = xor i1 %v1201, true
  br i1 %v1202, label %then1198, label %else1199, !prof !1
then1198:
  %v1203 = inttoptr i64 %v758 to ptr
  %v1204 = call ptr @heap.grow(ptr %v27, ptr %v1203, i64 0, i64 0, i64 16, i64 1)
  %v1205 = icmp eq ptr %v1204, null
  br i1 %v1205, label %next1207, label %end1206, !prof !1
next1207:
  store i64 24, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1206:
  br label %end1200
else1199:
  br label %end1200
end1200:
  %v1208 = add i64 %v1195, 1
  store i64 %v1208, ptr %v1194, align 1, !tbaa !28
  %v1209 = getelementptr i8, ptr %v1194, i64 16
  %v1210 = load i64, ptr %v1209, align 1, !tbaa !28
  %v1211 = mul i64 %v1195, 16
  %v1212 = add i64 %v1211, %v1210
  %v1213 = getelementptr i8, ptr %v25, i64 %v1212
  store i64 %v1084, ptr %v1213, align 1, !tbaa !30
  %v1214 = getelementptr i8, ptr %v1213, i64 8
  store i64 %v753, ptr %v1214, align 1, !tbaa !30
  %v1215 = getelementptr i8, ptr %v25, i64 %v760
  %v1216 = load i64, ptr %v1215, align 1, !tbaa !36
  %v1217 = getelementptr i8, ptr %v1215, i64 8
  %v1218 = load i64, ptr %v1217, align 1, !tbaa !36
  %v1222 = icmp ne i64 %v1218, %v1216
  %v1223 = xor i1 %v1222, true
  br i1 %v1223, label %then1219, label %else1220, !prof !1
then1219:
  %v1224 = inttoptr i64 %v760 to ptr
  %v1225 = call ptr @heap.grow(ptr %v27, ptr %v1224, i64 0, i64 0, i64 8, i64 0)
  %v1226 = icmp eq ptr %v1225, null
  br i1 %v1226, label %next1228, label %end1227, !prof !1
next1228:
  store i64 25, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1227:
  br label %end1221
else1220:
  br label %end1221
end1221:
  %v1229 = add i64 %v1216, 1
  store i64 %v1229, ptr %v1215, align 1, !tbaa !36
  %v1230 = getelementptr i8, ptr %v1215, i64 16
  %v1231 = load i64, ptr %v1230, align 1, !tbaa !36
  %v1232 = add i64 %v914, 1
  %v1233 = mul i64 %v1216, 8
  %v1234 = add i64 %v1233, %v1231
  %v1235 = getelementptr i8, ptr %v25, i64 %v1234
  store i64 %v1232, ptr %v1235, align 1, !tbaa !38
  %v1236 = getelementptr i8, ptr %v25, i64 %v762
  %v1237 = load i64, ptr %v1236, align 1, !tbaa !40
  %v1238 = getelementptr i8, ptr %v1236, i64 8
  %v1239 = load i64, ptr %v1238, align 1, !tbaa !40
  %v1243 = icmp ne i64 %v1239, %v1237
  %v1244 = xor i1 %v1243, true
  br i1 %v1244, label %then1240, label %else1241, !prof !1
then1240:
  %v1245 = inttoptr i64 %v762 to ptr
  %v1246 = call ptr @heap.grow(ptr %v27, ptr %v1245, i64 0, i64 0, i64 8, i64 0)
  %v1247 = icmp eq ptr %v1246, null
  br i1 %v1247, label %next1249, label %end1248, !prof !1
next1249:
  store i64 26, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1248:
  br label %end1242
else1241:
  br label %end1242
end1242:
  %v1250 = add i64 %v1237, 1
  store i64 %v1250, ptr %v1236, align 1, !tbaa !40
  %v1251 = getelementptr i8, ptr %v1236, i64 16
  %v1252 = load i64, ptr %v1251, align 1, !tbaa !40
  %v1253 = mul i64 %v1237, 8
  %v1254 = add i64 %v1253, %v1252
  %v1255 = getelementptr i8, ptr %v25, i64 %v1254
  store i64 %v1067, ptr %v1255, align 1, !tbaa !42
  %v1256 = getelementptr i8, ptr %v765, i64 16
  %v1257 = load i64, ptr %v1256, align 1, !tbaa !8
  %v1258 = mul i64 %v1067, 4294967296
  %v1259 = or i64 %v1258, %v1250
  %v1260 = mul i64 %v1066, 8
  %v1261 = add i64 %v1260, %v1257
  %v1262 = getelementptr i8, ptr %v25, i64 %v1261
  store i64 %v1259, ptr %v1262, align 1, !tbaa !10
  %v1263 = getelementptr i8, ptr %v765, i64 56
  %v1264 = load i64, ptr %v1263, align 1, !tbaa !8
  %v1265 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v1264, i64 1)
  %v1266 = extractvalue { i64, i1 } %v1265, 1
  %v1267 = xor i1 %v1266, true
  %v1268 = xor i1 %v1267, true
  br i1 %v1268, label %next1270, label %end1269, !prof !1
next1270:
  store i64 27, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1269:
  %v1271 = add i64 %v1264, 1
  store i64 %v1271, ptr %v1263, align 1, !tbaa !8
  %v1272 = getelementptr i8, ptr %v53, i64 56
  %v1273 = load i64, ptr %v1272, align 1, !tbaa !4
  %v1274 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v1273, i64 1)
  %v1275 = extractvalue { i64, i1 } %v1274, 1
  %v1276 = xor i1 %v1275, true
  %v1277 = xor i1 %v1276, true
  br i1 %v1277, label %next1279, label %end1278, !prof !1
next1279:
  store i64 28, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1278:
  %v1280 = add i64 %v1273, 1
  store i64 %v1280, ptr %v1272, align 1, !tbaa !4
  %v1281 = getelementptr i8, ptr %v1236, i64 56
  %v1282 = load i64, ptr %v1281, align 1, !tbaa !40
  %v1283 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v1282, i64 1)
  %v1284 = extractvalue { i64, i1 } %v1283, 1
  %v1285 = xor i1 %v1284, true
  %v1286 = xor i1 %v1285, true
  br i1 %v1286, label %next1288, label %end1287, !prof !1
next1288:
  store i64 29, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1287:
  %v1289 = add i64 %v1282, 1
  store i64 %v1289, ptr %v1281, align 1, !tbaa !40
  %v1290 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 2, i64 %v1271)
  %v1291 = extractvalue { i64, i1 } %v1290, 1
  %v1292 = xor i1 %v1291, true
  %v1293 = xor i1 %v1292, true
  br i1 %v1293, label %next1295, label %end1294, !prof !1
next1295:
  store i64 30, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1294:
  store i64 0, ptr %v1296
  store i64 0, ptr %v1297
  %v1301 = mul i64 %v1264, 2
  %v1302 = add i64 %v1301, 2
  %v1303 = icmp slt i64 %v766, %v1302
  br i1 %v1303, label %then1298, label %else1299
then1298:
  %v1304 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 3, i64 %v1280)
  %v1305 = extractvalue { i64, i1 } %v1304, 1
  %v1306 = xor i1 %v1305, true
  %v1307 = mul i64 %v1273, 3
  %v1308 = add i64 %v1307, 3
  %v1309 = call i64 @llvm.abs.i64(i64 %v1308, i1 false)
  %v1310 = call i64 @llvm.ctlz.i64(i64 %v1309, i1 false)
  %v1311 = mul i64 %v1310, -1
  %v1312 = add i64 %v1311, 64
  %v1313 = icmp sle i64 %v1312, 63
  %v1314 = call i64 @llvm.smin.i64(i64 %v1312, i64 63)
  %v1315 = and i64 %v1314, 63
  %v1316 = shl i64 1, %v1315
  %v1317 = ashr i64 %v1316, %v1315
  %v1318 = icmp eq i64 %v1317, 1
  %v1319 = and i1 %v1313, %v1318
  %v1320 = and i1 %v1306, %v1319
  %v1321 = xor i1 %v1320, true
  br i1 %v1321, label %next1323, label %end1322, !prof !1
next1323:
  store i64 31, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1322:
  %v1324 = and i64 %v1312, 63
  %v1325 = shl i64 1, %v1324
  %v1326 = call i64 @llvm.smax.i64(i64 %v1325, i64 1)
  %v1327 = call i64 @llvm.smax.i64(i64 %v1326, i64 8)
  %v1328 = icmp sle i64 %v1327, 2147483648
  %v1329 = xor i1 %v1328, true
  br i1 %v1329, label %next1331, label %end1330, !prof !1
next1331:
  store i64 32, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1330:
  %v1332 = getelementptr i8, ptr %v765, i64 8
  %v1333 = load i64, ptr %v1332, align 1, !tbaa !8
  %v1337 = icmp sle i64 %v1327, %v1333
  %v1338 = xor i1 %v1337, true
  br i1 %v1338, label %then1334, label %else1335, !prof !1
then1334:
  %v1339 = call i64 @llvm.smax.i64(i64 %v1316, i64 1)
  %v1340 = call i64 @llvm.smax.i64(i64 %v1339, i64 8)
  %v1341 = inttoptr i64 %v764 to ptr
  %v1342 = call ptr @heap.grow(ptr %v27, ptr %v1341, i64 %v1340, i64 0, i64 8, i64 0)
  %v1343 = icmp eq ptr %v1342, null
  br i1 %v1343, label %next1345, label %end1344, !prof !1
next1345:
  store i64 33, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1344:
  br label %end1336
else1335:
  br label %end1336
end1336:
  store i64 %v1327, ptr %v765, align 1, !tbaa !8
  %v1346 = load i64, ptr %v1256, align 1, !tbaa !8
  %v1350 = sitofp i64 %v1327 to double
  %v1351 = fmul double %v1350, 0x3FD0000000000000
  %v1352 = fadd double %v1351, 0x0000000000000000
  %v1353 = fcmp olt double %v1352, 0x40C7700000000000
  br i1 %v1353, label %then1347, label %else1348
then1347:
  %v1354 = call i64 @llvm.smax.i64(i64 0, i64 %v1327)
  %v1356 = sub i64 %v1354, 0
  %v1357 = and i64 %v1356, 7
  %v1358 = sub i64 %v1354, %v1357
  %v1359 = icmp ne i64 0, %v1358
  br i1 %v1359, label %next1361, label %end1360
next1361:
  store i64 0, ptr %v1362
  store i64 %v1358, ptr %v1363
  br label %again1364
again1364:
  %v1366 = load i64, ptr %v1363
  %v1367 = load i64, ptr %v1362
  store i64 %v1367, ptr %v1368
  %v1370 = icmp slt i64 %v1367, %v1366
  br i1 %v1370, label %next1371, label %done1369
next1371:
  %v1372 = sub i64 %v1366, %v1367
  %v1373 = mul i64 %v1372, 1
  %v1374 = load i64, ptr %v2
  %v1375 = sub i64 %v1374, %v1373
  store i64 %v1375, ptr %v2
  br label %for1376
for1376:
  %v1378 = load i64, ptr %v1368
  %v1379 = insertelement <8 x i64> poison, i64 0, i64 0
  %v1380 = shufflevector <8 x i64> %v1379, <8 x i64> poison, <8 x i32> zeroinitializer
  %v1381 = mul i64 %v1378, 8
  %v1382 = add i64 %v1346, %v1381
  %v1383 = getelementptr i8, ptr %v25, i64 %v1382
  store <8 x i64> %v1380, ptr %v1383, align 1, !tbaa !10
  %v1384 = add i64 %v1378, 8
  %v1385 = sub i64 %v1366, %v1378
  %v1386 = icmp ugt i64 %v1385, 8
  store i64 %v1384, ptr %v1368
  br i1 %v1386, label %for1376, label %next1377
next1377:
  br label %done1369
done1369:
  %v1387 = sub i64 %v1354, 8
  store i64 %v1387, ptr %v1362
  store i64 %v1354, ptr %v1363
  %v1388 = icmp eq i64 %v1366, %v1354
  br i1 %v1388, label %done1365, label %again1364
done1365:
  br label %end1360
end1360:
  %v1389 = select i1 %v1359, i64 %v1354, i64 0
  store i64 %v1389, ptr %v1391
  %v1393 = icmp slt i64 %v1389, %v1354
  br i1 %v1393, label %next1394, label %done1392
next1394:
  %v1395 = sub i64 %v1354, %v1389
  %v1396 = mul i64 %v1395, 1
  %v1397 = load i64, ptr %v2
  %v1398 = sub i64 %v1397, %v1396
  store i64 %v1398, ptr %v2
  br label %for1399
for1399:
  %v1401 = load i64, ptr %v1391
  %v1402 = mul i64 %v1401, 8
  %v1403 = add i64 %v1346, %v1402
  %v1404 = getelementptr i8, ptr %v25, i64 %v1403
  store i64 0, ptr %v1404, align 1, !tbaa !10
  %v1405 = add nsw i64 %v1401, 1
  %v1406 = icmp slt i64 %v1405, %v1354
  store i64 %v1405, ptr %v1391
  br i1 %v1406, label %for1399, label %next1400
next1400:
  br label %done1392
done1392:
  br label %end1349
else1348:
  %v1407 = call i64 @offload.threads()
  %v1408 = call i64 @llvm.smin.i64(i64 %v1327, i64 %v1407)
  store i64 0, ptr %v1409
  %v1413 = fcmp ole double 0x40C7700000000000, %v1352
  %v1414 = icmp slt i64 1, %v1408
  %v1415 = and i1 %v1413, %v1414
  br i1 %v1415, label %then1410, label %else1411
then1410:
  %v1416 = call i64 @offload.pace(ptr %thread, ptr @pace1, double %v1352, i64 %v1408)
  store i64 %v1416, ptr %v1409
  br label %end1412
else1411:
  store i64 1, ptr %v1409
  br label %end1412
end1412:
  %v1417 = load i64, ptr %v1409
  %v1418 = sitofp i64 %v1417 to double
  %v1419 = fmul double %v1418, 0x40E86A0000000000
  %v1420 = fcmp olt double %v1352, %v1419
  %v1421 = icmp slt i64 1, %v1417
  %v1422 = fmul double %v1352, 0x3F30624DD2F1A9FC
  %v1423 = mul i64 %v1417, 32
  %v1424 = sitofp i64 %v1423 to double
  %v1425 = fcmp olt double %v1422, %v1424
  %v1426 = fptosi double %v1422 to i64
  %v1427 = freeze i64 %v1426
  %v1428 = select i1 %v1425, i64 %v1427, i64 %v1423
  %v1429 = select i1 %v1420, i64 %v1417, i64 %v1428
  %v1430 = select i1 %v1421, i64 %v1429, i64 1
  %v1431 = add i64 %v1327, -1
  %v1432 = and i64 3, 63
  %v1433 = ashr i64 %v1431, %v1432
  %v1434 = add i64 %v1433, 1
  %v1435 = add i64 %v1434, -1
  %v1436 = call i64 @llvm.smax.i64(i64 %v1435, i64 0)
  %v1437 = udiv i64 %v1436, %v1430
  %v1438 = call i64 @llvm.smin.i64(i64 %v1437, i64 576460752303423487)
  %v1439 = add i64 %v1438, 1
  %v1440 = add i64 %v1434, %v1439
  %v1441 = add i64 %v1440, -1
  %v1442 = udiv i64 %v1441, %v1439
  %v1443 = shl i64 %v1439, %v1432
  %v1444 = call i64 @llvm.smin.i64(i64 %v1442, i64 %v1417)
  %v1445 = call i64 @llvm.smax.i64(i64 %v1444, i64 1)
  store ptr %v25, ptr %words
  %v1446 = getelementptr i64, ptr %words, i64 1
  store i64 %v1273, ptr %v1446
  %v1447 = getelementptr i64, ptr %words, i64 2
  store i64 %v1346, ptr %v1447
  %v1448 = getelementptr i64, ptr %words, i64 3
  store i64 %v1443, ptr %v1448
  %v1449 = load i64, ptr %v2
  store i64 %v1449, ptr %thread
  %v1450 = call i1 @offload.fork(ptr %thread, ptr @part4, ptr %words, i64 %v1442, i64 %v1445, i1 %v1420)
  %v1451 = load i64, ptr %thread
  store i64 %v1451, ptr %v2
  br i1 %v1450, label %next1452, label %unwind, !prof !0
next1452:
  br label %end1349
end1349:
  store i64 0, ptr %v1453
  store i64 0, ptr %v1454
  %v1456 = icmp slt i64 0, %v1250
  br i1 %v1456, label %next1457, label %done1455
next1457:
  br label %for1458
for1458:
  %v1460 = load i64, ptr %v1454
  %v1461 = load i64, ptr %v1453
  %v1462 = mul i64 %v1460, 8
  %v1463 = add i64 %v1462, %v1252
  %v1464 = getelementptr i8, ptr %v25, i64 %v1463
  %v1465 = load i64, ptr %v1464, align 1, !tbaa !42
  store i64 0, ptr %v1466
  %v1470 = icmp sle i64 0, %v1465
  br i1 %v1470, label %then1467, label %else1468
then1467:
  %v1474 = icmp slt i64 %v1461, %v1460
  br i1 %v1474, label %then1471, label %else1472
then1471:
  %v1475 = mul i64 %v1460, 16
  %v1476 = add i64 %v1475, %v1210
  %v1477 = getelementptr i8, ptr %v25, i64 %v1476
  %v1478 = load i64, ptr %v1477, align 1, !tbaa !30
  %v1479 = getelementptr i8, ptr %v1477, i64 8
  %v1480 = load i64, ptr %v1479, align 1, !tbaa !30
  %v1481 = mul i64 %v1461, 16
  %v1482 = add i64 %v1481, %v1210
  %v1483 = getelementptr i8, ptr %v25, i64 %v1482
  store i64 %v1478, ptr %v1483, align 1, !tbaa !30
  %v1484 = call i64 @llvm.smax.i64(i64 %v1480, i64 0)
  %v1485 = call i64 @llvm.smin.i64(i64 %v1484, i64 281474976710656)
  %v1486 = getelementptr i8, ptr %v1483, i64 8
  store i64 %v1485, ptr %v1486, align 1, !tbaa !30
  %v1487 = add i64 %v1462, %v1231
  %v1488 = getelementptr i8, ptr %v25, i64 %v1487
  %v1489 = load i64, ptr %v1488, align 1, !tbaa !38
  %v1490 = mul i64 %v1461, 8
  %v1491 = add i64 %v1490, %v1231
  %v1492 = getelementptr i8, ptr %v25, i64 %v1491
  store i64 %v1489, ptr %v1492, align 1, !tbaa !38
  %v1493 = add i64 %v1490, %v1252
  %v1494 = getelementptr i8, ptr %v25, i64 %v1493
  store i64 %v1465, ptr %v1494, align 1, !tbaa !42
  br label %end1473
else1472:
  br label %end1473
end1473:
  store i64 0, ptr %v1495
  %v1497 = add i64 %v1327, -1
  %v1498 = and i64 %v1465, %v1497
  store i64 %v1498, ptr %v1499
  br label %loop1500
loop1500:
  %v1502 = load i64, ptr %v1499
  %v1503 = mul i64 %v1502, 8
  %v1504 = add i64 %v1503, %v1346
  %v1505 = getelementptr i8, ptr %v25, i64 %v1504
  %v1506 = load i64, ptr %v1505, align 1, !tbaa !10
  %v1510 = icmp eq i64 %v1506, 0
  br i1 %v1510, label %then1507, label %else1508
then1507:
  store i64 %v1502, ptr %v1495
  br label %after1496
else1508:
  br label %end1509
end1509:
  %v1511 = add i64 %v1502, 1
  %v1512 = and i64 %v1511, %v1497
  store i64 %v1512, ptr %v1499
  %v1513 = load i64, ptr %v2
  %v1514 = sub i64 %v1513, 7
  store i64 %v1514, ptr %v2
  %v1515 = load i64, ptr %v2
  %v1516 = icmp slt i64 %v1515, 0
  br i1 %v1516, label %next1518, label %end1517, !prof !1
next1518:
  store i64 4194304, ptr %v2
  %v1519 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v1519, label %next1520, label %unwind, !prof !0
next1520:
  br label %end1517
end1517:
  br label %loop1500
done1501:
  %v1521 = load i64, ptr %v1499
  br label %after1496
after1496:
  %v1522 = load i64, ptr %v1495
  %v1523 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 %v1465, i64 4294967296)
  %v1524 = extractvalue { i64, i1 } %v1523, 1
  %v1525 = xor i1 %v1524, true
  %v1526 = xor i1 %v1525, true
  br i1 %v1526, label %next1528, label %end1527, !prof !1
next1528:
  store i64 34, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1527:
  %v1529 = mul i64 %v1465, 4294967296
  %v1530 = add i64 %v1461, 1
  %v1531 = or i64 %v1529, %v1530
  %v1532 = mul i64 %v1522, 8
  %v1533 = add i64 %v1532, %v1346
  %v1534 = getelementptr i8, ptr %v25, i64 %v1533
  store i64 %v1531, ptr %v1534, align 1, !tbaa !10
  store i64 %v1530, ptr %v1466
  br label %end1469
else1468:
  store i64 %v1461, ptr %v1466
  br label %end1469
end1469:
  %v1535 = load i64, ptr %v1466
  store i64 %v1535, ptr %v1453
  %v1536 = load i64, ptr %v2
  %v1537 = sub i64 %v1536, 18
  store i64 %v1537, ptr %v2
  %v1538 = load i64, ptr %v2
  %v1539 = icmp slt i64 %v1538, 0
  br i1 %v1539, label %next1541, label %end1540, !prof !1
next1541:
  store i64 4194304, ptr %v2
  %v1542 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v1542, label %next1543, label %unwind, !prof !0
next1543:
  br label %end1540
end1540:
  %v1544 = add nsw i64 %v1460, 1
  %v1545 = icmp slt i64 %v1544, %v1250
  store i64 %v1544, ptr %v1454
  br i1 %v1545, label %for1458, label %next1459
next1459:
  br label %done1455
done1455:
  %v1546 = load i64, ptr %v1453
  %v1547 = icmp sle i64 %v1546, 281474976710656
  %v1548 = xor i1 %v1547, true
  br i1 %v1548, label %next1550, label %end1549, !prof !1
next1550:
  store i64 35, ptr %words
  %v1551 = getelementptr i64, ptr %words, i64 1
  store i64 %v1546, ptr %v1551
  call void @offload.finish(ptr %thread, ptr %words, i64 2)
  br label %unwind
end1549:
  %v1552 = load i64, ptr %v1196, align 1, !tbaa !28
  %v1556 = icmp sle i64 %v1546, %v1552
  %v1557 = xor i1 %v1556, true
  br i1 %v1557, label %then1553, label %else1554, !prof !1
then1553:
  %v1558 = inttoptr i64 %v758 to ptr
  %v1559 = call ptr @heap.grow(ptr %v27, ptr %v1558, i64 %v1546, i64 0, i64 16, i64 1)
  %v1560 = icmp eq ptr %v1559, null
  br i1 %v1560, label %next1562, label %end1561, !prof !1
next1562:
  store i64 36, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1561:
  br label %end1555
else1554:
  br label %end1555
end1555:
  store i64 %v1546, ptr %v1194, align 1, !tbaa !28
  store i64 0, ptr %v1563
  %v1567 = icmp slt i64 %v1208, %v1546
  br i1 %v1567, label %then1564, label %else1565
then1564:
  %v1568 = load i64, ptr %v1209, align 1, !tbaa !28
  store i64 %v1568, ptr %v1563
  br label %end1566
else1565:
  store i64 0, ptr %v1563
  br label %end1566
end1566:
  %v1569 = load i64, ptr %v1563
  %v1573 = mul i64 %v1195, -1
  %v1574 = add i64 %v1546, %v1573
  %v1575 = add i64 %v1574, -1
  %v1576 = call i64 @llvm.smax.i64(i64 %v1575, i64 0)
  %v1577 = sitofp i64 %v1576 to double
  %v1578 = fadd double %v1577, 0x0000000000000000
  %v1579 = fcmp olt double %v1578, 0x40C7700000000000
  br i1 %v1579, label %then1570, label %else1571
then1570:
  store i64 %v1208, ptr %v1580
  %v1582 = icmp slt i64 %v1208, %v1546
  br i1 %v1582, label %next1583, label %done1581
next1583:
  %v1584 = sub i64 %v1546, %v1208
  %v1585 = mul i64 %v1584, 1
  %v1586 = load i64, ptr %v2
  %v1587 = sub i64 %v1586, %v1585
  store i64 %v1587, ptr %v2
  br label %for1588
for1588:
  %v1590 = load i64, ptr %v1580
  %v1591 = mul i64 %v1590, 16
  %v1592 = add i64 %v1569, %v1591
  %v1593 = getelementptr i8, ptr %v25, i64 %v1592
  store i64 0, ptr %v1593, align 1, !tbaa !30
  %v1594 = add nsw i64 %v1590, 1
  %v1595 = icmp slt i64 %v1594, %v1546
  store i64 %v1594, ptr %v1580
  br i1 %v1595, label %for1588, label %next1589
next1589:
  br label %done1581
done1581:
  br label %end1572
else1571:
  %v1596 = call i64 @offload.threads()
  %v1597 = call i64 @llvm.smin.i64(i64 %v1576, i64 %v1596)
  store i64 0, ptr %v1598
  %v1602 = fcmp ole double 0x40C7700000000000, %v1578
  %v1603 = icmp slt i64 1, %v1597
  %v1604 = and i1 %v1602, %v1603
  br i1 %v1604, label %then1599, label %else1600
then1599:
  %v1605 = call i64 @offload.pace(ptr %thread, ptr @pace1, double %v1578, i64 %v1597)
  store i64 %v1605, ptr %v1598
  br label %end1601
else1600:
  store i64 1, ptr %v1598
  br label %end1601
end1601:
  %v1606 = load i64, ptr %v1598
  %v1607 = sitofp i64 %v1606 to double
  %v1608 = fmul double %v1607, 0x40E86A0000000000
  %v1609 = fcmp olt double %v1578, %v1608
  %v1610 = icmp slt i64 1, %v1606
  %v1611 = fmul double %v1578, 0x3F30624DD2F1A9FC
  %v1612 = mul i64 %v1606, 32
  %v1613 = sitofp i64 %v1612 to double
  %v1614 = fcmp olt double %v1611, %v1613
  %v1615 = fptosi double %v1611 to i64
  %v1616 = freeze i64 %v1615
  %v1617 = select i1 %v1614, i64 %v1616, i64 %v1612
  %v1618 = select i1 %v1609, i64 %v1606, i64 %v1617
  %v1619 = select i1 %v1610, i64 %v1618, i64 1
  %v1620 = add i64 %v1576, -1
  %v1621 = call i64 @llvm.smax.i64(i64 %v1620, i64 0)
  %v1622 = udiv i64 %v1621, %v1619
  %v1623 = add i64 %v1622, 1
  %v1624 = add i64 %v1576, %v1623
  %v1625 = add i64 %v1624, -1
  %v1626 = udiv i64 %v1625, %v1623
  %v1627 = call i64 @llvm.smin.i64(i64 %v1626, i64 %v1606)
  %v1628 = call i64 @llvm.smax.i64(i64 %v1627, i64 1)
  store ptr %v25, ptr %words
  %v1629 = getelementptr i64, ptr %words, i64 1
  store i64 %v1546, ptr %v1629
  %v1630 = getelementptr i64, ptr %words, i64 2
  store i64 %v1195, ptr %v1630
  %v1631 = getelementptr i64, ptr %words, i64 3
  store i64 %v1569, ptr %v1631
  %v1632 = getelementptr i64, ptr %words, i64 4
  store i64 %v1623, ptr %v1632
  %v1633 = load i64, ptr %v2
  store i64 %v1633, ptr %thread
  %v1634 = call i1 @offload.fork(ptr %thread, ptr @part5, ptr %words, i64 %v1626, i64 %v1628, i1 %v1609)
  %v1635 = load i64, ptr %thread
  store i64 %v1635, ptr %v2
  br i1 %v1634, label %next1636, label %unwind, !prof !0
next1636:
  br label %end1572
end1572:
  %v1637 = load i64, ptr %v1217, align 1, !tbaa !36
  %v1641 = icmp sle i64 %v1546, %v1637
  %v1642 = xor i1 %v1641, true
  br i1 %v1642, label %then1638, label %else1639, !prof !1
then1638:
  %v1643 = inttoptr i64 %v760 to ptr
  %v1644 = call ptr @heap.grow(ptr %v27, ptr %v1643, i64 %v1546, i64 0, i64 8, i64 0)
  %v1645 = icmp eq ptr %v1644, null
  br i1 %v1645, label %next1647, label %end1646, !prof !1
next1647:
  store i64 37, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1646:
  br label %end1640
else1639:
  br label %end1640
end1640:
  store i64 %v1546, ptr %v1215, align 1, !tbaa !36
  %v1648 = load i64, ptr %v1238, align 1, !tbaa !40
  %v1652 = icmp sle i64 %v1546, %v1648
  %v1653 = xor i1 %v1652, true
  br i1 %v1653, label %then1649, label %else1650, !prof !1
then1649:
  %v1654 = inttoptr i64 %v762 to ptr
  %v1655 = call ptr @heap.grow(ptr %v27, ptr %v1654, i64 %v1546, i64 0, i64 8, i64 0)
  %v1656 = icmp eq ptr %v1655, null
  br i1 %v1656, label %next1658, label %end1657, !prof !1
next1658:
  store i64 38, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1657:
  br label %end1651
else1650:
  br label %end1651
end1651:
  store i64 %v1546, ptr %v1296
  store i64 %v1546, ptr %v1297
  br label %end1300
else1299:
  store i64 %v1271, ptr %v1296
  store i64 %v1250, ptr %v1297
  br label %end1300
end1300:
  %v1659 = load i64, ptr %v1296
  %v1660 = load i64, ptr %v1297
  store i64 %v1660, ptr %v1236, align 1, !tbaa !40
  store i64 %v1659, ptr %v1263, align 1, !tbaa !8
  br label %end1070
end1070:
  %v1661 = load i64, ptr %v2
  %v1662 = sub i64 %v1661, 510
  store i64 %v1662, ptr %v2
  %v1663 = load i64, ptr %v2
  %v1664 = icmp slt i64 %v1663, 0
  br i1 %v1664, label %next1666, label %end1665, !prof !1
next1666:
  store i64 4194304, ptr %v2
  %v1667 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v1667, label %next1668, label %unwind, !prof !0
next1668:
  br label %end1665
end1665:
  %v1669 = add nsw i64 %v459, 1
  %v1670 = icmp slt i64 %v1669, %v449
  store i64 %v1669, ptr %v453
  br i1 %v1670, label %for457, label %next458
next458:
  br label %done454
done454:
  %v1671 = call ptr @heap.new(ptr %v27)
  %v1672 = icmp eq ptr %v1671, null
  br i1 %v1672, label %next1674, label %end1673, !prof !1
next1674:
  store i64 39, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1673:
  %v1675 = ptrtoint ptr %v1671 to i64
  %v1676 = load i64, ptr %v68, align 1, !tbaa !4
  %v1677 = load i64, ptr %v53, align 1, !tbaa !4
  %v1678 = getelementptr i8, ptr %v25, i64 %v1676
  %v1679 = load i64, ptr %v1678, align 1, !tbaa !6
  %v1680 = getelementptr i8, ptr %v1678, i64 8
  %v1681 = load i64, ptr %v1680, align 1, !tbaa !6
  %v1682 = getelementptr i8, ptr %v1678, i64 16
  %v1683 = load i64, ptr %v1682, align 1, !tbaa !6
  %v1684 = getelementptr i8, ptr %v25, i64 %v1683
  %v1685 = load i64, ptr %v1684, align 1, !tbaa !40
  %v1686 = add i64 %v1685, 256
  %v1687 = ashr i64 %v1686, 8
  %v1688 = call i64 @llvm.smax.i64(i64 %v1687, i64 4096)
  %v1689 = add i64 %v1685, %v1688
  %v1690 = icmp eq i64 %v1688, 0
  %v1691 = or i1 %v1690, false
  %v1692 = select i1 %v1691, i64 1, i64 %v1688
  %v1693 = udiv i64 %v1689, %v1692
  %v1694 = sub i64 0, %v1689
  %v1695 = select i1 false, i64 %v1694, i64 %v1693
  %v1696 = select i1 %v1690, i64 0, i64 %v1695
  %v1697 = mul i64 %v1696, 8
  %v1698 = call i64 @llvm.umax.i64(i64 %v1697, i64 1)
  %v1700 = icmp ule i64 %v1698, 131072
  br i1 %v1700, label %next1702, label %end1701
next1702:
  %v1703 = getelementptr i64, ptr %blocks, i64 4
  %v1704 = getelementptr i64, ptr %blocks, i64 5
  %v1705 = call i64 @llvm.uadd.sat.i64(i64 %v1698, i64 64)
  %v1706 = load i64, ptr %v1704
  %v1707 = icmp ugt i64 %v1705, %v1706
  br i1 %v1707, label %next1709, label %end1708, !prof !1
next1709:
  %v1710 = shl i64 %v1706, 1
  %v1711 = call i64 @llvm.umax.i64(i64 %v1705, i64 %v1710)
  %v1712 = select i1 %v1707, i64 %v1711, i64 %v1705
  %v1713 = load ptr, ptr %v1703
  %v1714 = call ptr @offload.replace(ptr %v1713, i64 %v1712)
  store ptr %v1714, ptr %v1703
  %v1715 = icmp eq ptr %v1714, null
  br i1 %v1715, label %next1717, label %end1716, !prof !1
next1717:
  store i64 40, ptr %words
  %v1718 = getelementptr i64, ptr %words, i64 1
  store i64 %v1712, ptr %v1718
  call void @offload.finish(ptr %thread, ptr %words, i64 2)
  br label %unwind
end1716:
  store i64 %v1712, ptr %v1704
  br label %end1708
end1708:
  %v1719 = load ptr, ptr %v1703
  %v1720 = ptrtoint ptr %v1719 to i64
  %v1721 = sub i64 0, %v1720
  %v1722 = and i64 %v1721, 63
  %v1723 = getelementptr i8, ptr %v1719, i64 %v1722
  store ptr %v1723, ptr %v1699
  br label %end1701
end1701:
  %v1724 = xor i1 %v1700, true
  br i1 %v1724, label %next1726, label %end1725
next1726:
  store [8 x { ptr, i64 }] zeroinitializer, ptr %v515
  store i64 3, ptr %words
  %v1727 = getelementptr i64, ptr %words, i64 1
  store i64 %v1696, ptr %v1727
  %v1728 = call i1 @offload.callback(ptr %thread, ptr %words, i64 2)
  br i1 %v1728, label %next1729, label %unwind, !prof !0
next1729:
  %v1730 = load ptr, ptr %words
  store ptr %v1730, ptr %v1699
  br label %end1725
end1725:
  %v1731 = load ptr, ptr %v1699
  store i64 %v1675, ptr %v1731, align 8, !tbaa !44
  store i64 1, ptr %v1732
  %v1734 = icmp slt i64 1, %v1696
  br i1 %v1734, label %next1735, label %done1733
next1735:
  br label %stretch1736
stretch1736:
  %v1737 = load i64, ptr %v1732
  %v1738 = sub i64 %v1696, %v1737
  %v1739 = call i64 @llvm.umin.i64(i64 %v1738, i64 2114)
  %v1740 = mul i64 %v1739, 31
  %v1741 = load i64, ptr %v2
  %v1742 = sub i64 %v1741, %v1740
  store i64 %v1742, ptr %v2
  %v1743 = load i64, ptr %v2
  %v1744 = icmp slt i64 %v1743, 0
  br i1 %v1744, label %next1746, label %end1745, !prof !1
next1746:
  store i64 4194304, ptr %v2
  %v1747 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v1747, label %next1748, label %unwind, !prof !0
next1748:
  br label %end1745
end1745:
  %v1749 = add i64 %v1737, %v1739
  br label %for1750
for1750:
  %v1752 = load i64, ptr %v1732
  %v1753 = call ptr @heap.new(ptr %v27)
  %v1754 = icmp eq ptr %v1753, null
  br i1 %v1754, label %next1756, label %end1755, !prof !1
next1756:
  store i64 41, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1755:
  %v1757 = ptrtoint ptr %v1753 to i64
  %v1758 = mul i64 %v1752, -1
  %v1759 = add i64 %v1696, %v1758
  %v1760 = getelementptr i64, ptr %v1731, i64 %v1759
  store i64 %v1757, ptr %v1760, align 8, !tbaa !44
  %v1761 = add nsw i64 %v1752, 1
  %v1762 = icmp slt i64 %v1761, %v1749
  store i64 %v1761, ptr %v1732
  br i1 %v1762, label %for1750, label %next1751
next1751:
  %v1763 = icmp slt i64 %v1749, %v1696
  br i1 %v1763, label %stretch1736, label %done1733
done1733:
  %v1764 = sitofp i64 %v1696 to double
  %v1765 = and i64 1, 63
  %v1766 = ashr i64 %v1696, %v1765
  %v1767 = mul i64 %v1766, %v1688
  %v1768 = mul i64 %v1767, -1
  %v1769 = add i64 %v1685, %v1768
  %v1770 = add i64 %v1769, 1
  %v1771 = call i64 @llvm.smin.i64(i64 %v1770, i64 %v1688)
  %v1772 = add i64 %v1771, %v1767
  %v1773 = call i64 @llvm.smax.i64(i64 %v1767, i64 %v1685)
  %v1774 = call i64 @llvm.smax.i64(i64 %v1772, i64 %v1773)
  %v1775 = mul i64 %v1774, -1
  %v1776 = call i64 @llvm.smax.i64(i64 %v1772, i64 %v1774)
  %v1777 = add i64 %v1775, %v1776
  %v1778 = call i64 @llvm.smax.i64(i64 %v1777, i64 0)
  %v1779 = sitofp i64 %v1778 to double
  %v1780 = fmul double %v1779, 0x40D3918000000000
  %v1781 = fadd double 0x4020000000000000, %v1780
  %v1782 = fmul double 0x4000000000000000, %v1781
  %v1783 = fadd double 0x4000000000000000, %v1782
  %v1784 = fmul double %v1764, %v1783
  %v1785 = call i64 @offload.threads()
  %v1786 = fmul double %v1784, 0x3F15D867C3ECE2A5
  %v1787 = sitofp i64 %v1785 to double
  %v1788 = fcmp olt double %v1786, %v1787
  %v1789 = fptosi double %v1786 to i64
  %v1790 = freeze i64 %v1789
  %v1791 = select i1 %v1788, i64 %v1790, i64 %v1785
  %v1792 = sitofp i64 %v1791 to double
  %v1793 = fmul double %v1792, 0x40E86A0000000000
  %v1794 = fcmp olt double %v1784, %v1793
  %v1795 = icmp slt i64 1, %v1791
  %v1796 = fmul double %v1784, 0x3F30624DD2F1A9FC
  %v1797 = mul i64 %v1791, 32
  %v1798 = sitofp i64 %v1797 to double
  %v1799 = fcmp olt double %v1796, %v1798
  %v1800 = fptosi double %v1796 to i64
  %v1801 = freeze i64 %v1800
  %v1802 = select i1 %v1799, i64 %v1801, i64 %v1797
  %v1803 = select i1 %v1794, i64 %v1791, i64 %v1802
  %v1804 = select i1 %v1795, i64 %v1803, i64 1
  %v1805 = add i64 %v1696, -1
  %v1806 = call i64 @llvm.smax.i64(i64 %v1805, i64 0)
  %v1807 = udiv i64 %v1806, %v1804
  %v1808 = add i64 %v1807, 1
  %v1809 = add i64 %v1696, %v1808
  %v1810 = add i64 %v1809, -1
  %v1811 = udiv i64 %v1810, %v1808
  %v1812 = call i64 @llvm.smin.i64(i64 %v1811, i64 %v1791)
  %v1813 = call i64 @llvm.smax.i64(i64 %v1812, i64 1)
  store i64 %v26, ptr %words
  %v1814 = getelementptr i64, ptr %words, i64 1
  store ptr %v25, ptr %v1814
  %v1815 = getelementptr i64, ptr %words, i64 2
  store ptr %v25, ptr %v1815
  %v1816 = getelementptr i64, ptr %words, i64 3
  store ptr %v25, ptr %v1816
  %v1817 = getelementptr i64, ptr %words, i64 4
  store ptr %v25, ptr %v1817
  %v1818 = getelementptr i64, ptr %words, i64 5
  store ptr %v25, ptr %v1818
  %v1819 = getelementptr i64, ptr %words, i64 6
  store ptr %v25, ptr %v1819
  %v1820 = getelementptr i64, ptr %words, i64 7
  store ptr %v25, ptr %v1820
  %v1821 = getelementptr i64, ptr %words, i64 8
  store ptr %v25, ptr %v1821
  %v1822 = getelementptr i64, ptr %words, i64 9
  store i64 %v1679, ptr %v1822
  %v1823 = getelementptr i64, ptr %words, i64 10
  store i64 %v1681, ptr %v1823
  %v1824 = getelementptr i64, ptr %words, i64 11
  store i64 %v1683, ptr %v1824
  %v1825 = getelementptr i64, ptr %words, i64 12
  store i64 %v1685, ptr %v1825
  %v1826 = getelementptr i64, ptr %words, i64 13
  store ptr %v1731, ptr %v1826
  %v1827 = getelementptr i64, ptr %words, i64 14
  store i64 %v1808, ptr %v1827
  %v1828 = load i64, ptr %v2
  store i64 %v1828, ptr %thread
  %v1829 = call i1 @offload.fork(ptr %thread, ptr @part6, ptr %words, i64 %v1811, i64 %v1813, i1 %v1794)
  %v1830 = load i64, ptr %thread
  store i64 %v1830, ptr %v2
  br i1 %v1829, label %next1831, label %unwind, !prof !0
next1831:
  %v1832 = inttoptr i64 %v1675 to ptr
  %v1833 = call ptr @heap.join(ptr %v27, ptr %v1832, i64 %v1805)
  %v1834 = icmp eq ptr %v1833, null
  br i1 %v1834, label %next1836, label %end1835, !prof !1
next1836:
  store i64 43, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1835:
  %v1837 = call ptr @heap.new(ptr %v27)
  %v1838 = icmp eq ptr %v1837, null
  br i1 %v1838, label %next1840, label %end1839, !prof !1
next1840:
  store i64 44, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1839:
  %v1841 = ptrtoint ptr %v1837 to i64
  %v1842 = getelementptr i8, ptr %v25, i64 %v1675
  %v1843 = load i64, ptr %v1842, align 1, !tbaa !46
  %v1844 = add i64 %v1843, 255
  %v1845 = ashr i64 %v1844, 8
  %v1846 = call i64 @llvm.smax.i64(i64 %v1845, i64 4096)
  %v1847 = add i64 %v1843, %v1846
  %v1848 = add i64 %v1847, -1
  %v1849 = icmp eq i64 %v1846, 0
  %v1850 = or i1 %v1849, false
  %v1851 = select i1 %v1850, i64 1, i64 %v1846
  %v1852 = udiv i64 %v1848, %v1851
  %v1853 = sub i64 0, %v1848
  %v1854 = select i1 false, i64 %v1853, i64 %v1852
  %v1855 = select i1 %v1849, i64 0, i64 %v1854
  %v1856 = call i64 @llvm.smax.i64(i64 %v1855, i64 1)
  %v1857 = mul i64 %v1856, 8
  %v1858 = call i64 @llvm.umax.i64(i64 %v1857, i64 1)
  %v1860 = icmp ule i64 %v1858, 131072
  br i1 %v1860, label %next1862, label %end1861
next1862:
  %v1863 = getelementptr i64, ptr %blocks, i64 6
  %v1864 = getelementptr i64, ptr %blocks, i64 7
  %v1865 = call i64 @llvm.uadd.sat.i64(i64 %v1858, i64 64)
  %v1866 = load i64, ptr %v1864
  %v1867 = icmp ugt i64 %v1865, %v1866
  br i1 %v1867, label %next1869, label %end1868, !prof !1
next1869:
  %v1870 = shl i64 %v1866, 1
  %v1871 = call i64 @llvm.umax.i64(i64 %v1865, i64 %v1870)
  %v1872 = select i1 %v1867, i64 %v1871, i64 %v1865
  %v1873 = load ptr, ptr %v1863
  %v1874 = call ptr @offload.replace(ptr %v1873, i64 %v1872)
  store ptr %v1874, ptr %v1863
  %v1875 = icmp eq ptr %v1874, null
  br i1 %v1875, label %next1877, label %end1876, !prof !1
next1877:
  store i64 45, ptr %words
  store i64 %v1872, ptr %v1814
  call void @offload.finish(ptr %thread, ptr %words, i64 2)
  br label %unwind
end1876:
  store i64 %v1872, ptr %v1864
  br label %end1868
end1868:
  %v1878 = load ptr, ptr %v1863
  %v1879 = ptrtoint ptr %v1878 to i64
  %v1880 = sub i64 0, %v1879
  %v1881 = and i64 %v1880, 63
  %v1882 = getelementptr i8, ptr %v1878, i64 %v1881
  store ptr %v1882, ptr %v1859
  br label %end1861
end1861:
  %v1883 = xor i1 %v1860, true
  br i1 %v1883, label %next1885, label %end1884
next1885:
  store [8 x { ptr, i64 }] zeroinitializer, ptr %v515
  store i64 4, ptr %words
  store i64 %v1856, ptr %v1814
  %v1886 = call i1 @offload.callback(ptr %thread, ptr %words, i64 2)
  br i1 %v1886, label %next1887, label %unwind, !prof !0
next1887:
  %v1888 = load ptr, ptr %words
  store ptr %v1888, ptr %v1859
  br label %end1884
end1884:
  %v1889 = load ptr, ptr %v1859
  store i64 %v1841, ptr %v1889, align 8, !tbaa !50
  store i64 1, ptr %v1890
  %v1892 = icmp slt i64 1, %v1856
  br i1 %v1892, label %next1893, label %done1891
next1893:
  br label %stretch1894
stretch1894:
  %v1895 = load i64, ptr %v1890
  %v1896 = sub i64 %v1856, %v1895
  %v1897 = call i64 @llvm.umin.i64(i64 %v1896, i64 2114)
  %v1898 = mul i64 %v1897, 31
  %v1899 = load i64, ptr %v2
  %v1900 = sub i64 %v1899, %v1898
  store i64 %v1900, ptr %v2
  %v1901 = load i64, ptr %v2
  %v1902 = icmp slt i64 %v1901, 0
  br i1 %v1902, label %next1904, label %end1903, !prof !1
next1904:
  store i64 4194304, ptr %v2
  %v1905 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v1905, label %next1906, label %unwind, !prof !0
next1906:
  br label %end1903
end1903:
  %v1907 = add i64 %v1895, %v1897
  br label %for1908
for1908:
  %v1910 = load i64, ptr %v1890
  %v1911 = call ptr @heap.new(ptr %v27)
  %v1912 = icmp eq ptr %v1911, null
  br i1 %v1912, label %next1914, label %end1913, !prof !1
next1914:
  store i64 46, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1913:
  %v1915 = ptrtoint ptr %v1911 to i64
  %v1916 = mul i64 %v1910, -1
  %v1917 = add i64 %v1855, %v1916
  %v1918 = getelementptr i64, ptr %v1889, i64 %v1917
  store i64 %v1915, ptr %v1918, align 8, !tbaa !50
  %v1919 = add nsw i64 %v1910, 1
  %v1920 = icmp slt i64 %v1919, %v1907
  store i64 %v1919, ptr %v1890
  br i1 %v1920, label %for1908, label %next1909
next1909:
  %v1921 = icmp slt i64 %v1907, %v1856
  br i1 %v1921, label %stretch1894, label %done1891
done1891:
  %v1922 = sitofp i64 %v1855 to double
  %v1923 = ashr i64 %v1855, %v1765
  %v1924 = mul i64 %v1923, %v1846
  %v1925 = mul i64 %v1924, -1
  %v1926 = add i64 %v1843, %v1925
  %v1927 = call i64 @llvm.smin.i64(i64 %v1926, i64 %v1846)
  %v1928 = call i64 @llvm.smax.i64(i64 %v1927, i64 0)
  %v1929 = sitofp i64 %v1928 to double
  %v1930 = fmul double %v1929, 0x40D3904000000000
  %v1931 = fadd double 0x4014000000000000, %v1930
  %v1932 = fmul double %v1922, %v1931
  %v1933 = fmul double %v1932, 0x3F15D867C3ECE2A5
  %v1934 = fcmp olt double %v1933, %v1787
  %v1935 = fptosi double %v1933 to i64
  %v1936 = freeze i64 %v1935
  %v1937 = select i1 %v1934, i64 %v1936, i64 %v1785
  %v1938 = sitofp i64 %v1937 to double
  %v1939 = fmul double %v1938, 0x40E86A0000000000
  %v1940 = fcmp olt double %v1932, %v1939
  %v1941 = icmp slt i64 1, %v1937
  %v1942 = fmul double %v1932, 0x3F30624DD2F1A9FC
  %v1943 = mul i64 %v1937, 32
  %v1944 = sitofp i64 %v1943 to double
  %v1945 = fcmp olt double %v1942, %v1944
  %v1946 = fptosi double %v1942 to i64
  %v1947 = freeze i64 %v1946
  %v1948 = select i1 %v1945, i64 %v1947, i64 %v1943
  %v1949 = select i1 %v1940, i64 %v1937, i64 %v1948
  %v1950 = select i1 %v1941, i64 %v1949, i64 1
  %v1951 = add i64 %v1855, -1
  %v1952 = call i64 @llvm.smax.i64(i64 %v1951, i64 0)
  %v1953 = udiv i64 %v1952, %v1950
  %v1954 = add i64 %v1953, 1
  %v1955 = add i64 %v1855, %v1954
  %v1956 = add i64 %v1955, -1
  %v1957 = udiv i64 %v1956, %v1954
  %v1958 = call i64 @llvm.smin.i64(i64 %v1957, i64 %v1937)
  %v1959 = call i64 @llvm.smax.i64(i64 %v1958, i64 1)
  store i64 %v26, ptr %words
  store ptr %v25, ptr %v1814
  store ptr %v25, ptr %v1815
  store ptr %v25, ptr %v1816
  store ptr %v25, ptr %v1817
  store i64 %v1675, ptr %v1818
  store i64 %v1843, ptr %v1819
  store ptr %v1889, ptr %v1820
  store i64 %v1954, ptr %v1821
  %v1960 = load i64, ptr %v2
  store i64 %v1960, ptr %thread
  %v1961 = call i1 @offload.fork(ptr %thread, ptr @part7, ptr %words, i64 %v1957, i64 %v1959, i1 %v1940)
  %v1962 = load i64, ptr %thread
  store i64 %v1962, ptr %v2
  br i1 %v1961, label %next1963, label %unwind, !prof !0
next1963:
  %v1964 = add i64 %v1856, -1
  %v1965 = inttoptr i64 %v1841 to ptr
  %v1966 = call ptr @heap.join(ptr %v27, ptr %v1965, i64 %v1964)
  %v1967 = icmp eq ptr %v1966, null
  br i1 %v1967, label %next1969, label %end1968, !prof !1
next1969:
  store i64 48, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1968:
  %v1970 = getelementptr i8, ptr %v25, i64 %v1841
  %v1971 = load i64, ptr %v1970, align 1, !tbaa !52
  %v1972 = call ptr @heap.new(ptr %v27)
  %v1973 = icmp eq ptr %v1972, null
  br i1 %v1973, label %next1975, label %end1974, !prof !1
next1975:
  store i64 49, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end1974:
  %v1976 = ptrtoint ptr %v1972 to i64
  store i64 0, ptr %v1977
  store i64 0, ptr %v1978
  %v1982 = icmp slt i64 0, %v1971
  br i1 %v1982, label %then1979, label %else1980
then1979:
  %v1983 = getelementptr i8, ptr %v1970, i64 16
  %v1984 = load i64, ptr %v1983, align 1, !tbaa !52
  %v1985 = load i64, ptr %v1970, align 1, !tbaa !52
  store i64 %v1984, ptr %v1977
  store i64 %v1985, ptr %v1978
  br label %end1981
else1980:
  store i64 0, ptr %v1977
  store i64 0, ptr %v1978
  br label %end1981
end1981:
  %v1986 = load i64, ptr %v1977
  %v1987 = load i64, ptr %v1978
  store i64 0, ptr %v1988
  %v1990 = icmp slt i64 0, %v1971
  br i1 %v1990, label %next1991, label %done1989
next1991:
  br label %for1992
for1992:
  %v1994 = load i64, ptr %v1988
  %v1995 = mul i64 %v1994, 32
  %v1996 = add i64 %v1995, %v1986
  %v1997 = getelementptr i8, ptr %v25, i64 %v1996
  %v1998 = getelementptr i8, ptr %v1997, i64 8
  %v1999 = load i64, ptr %v1998, align 1, !tbaa !54
  %v2000 = load i64, ptr %v1997, align 1, !tbaa !54
  %v2001 = getelementptr i8, ptr %v1997, i64 16
  %v2002 = load i64, ptr %v2001, align 1, !tbaa !54
  %v2003 = getelementptr i8, ptr %v1997, i64 24
  %v2004 = load i64, ptr %v2003, align 1, !tbaa !54
  store i64 0, ptr %v2005
  store i64 %v1994, ptr %v2007
  br label %loop2008
loop2008:
  %v2010 = load i64, ptr %v2007
  store i1 false, ptr %v2011
  %v2015 = and i64 %v2010, 7
  %v2016 = icmp ne i64 %v2015, 0
  br i1 %v2016, label %then2012, label %else2013
then2012:
  %v2017 = mul i64 %v2010, 32
  %v2018 = add i64 %v2017, %v1986
  %v2019 = getelementptr i8, ptr %v25, i64 %v2018
  %v2020 = getelementptr i8, ptr %v2019, i64 -24
  %v2021 = load i64, ptr %v2020, align 1, !tbaa !54
  %v2022 = icmp slt i64 %v2021, %v1999
  store i1 %v2022, ptr %v2011
  br label %end2014
else2013:
  store i1 false, ptr %v2011
  br label %end2014
end2014:
  %v2023 = load i1, ptr %v2011
  %v2027 = xor i1 %v2023, true
  br i1 %v2027, label %then2024, label %else2025
then2024:
  store i64 %v2010, ptr %v2005
  br label %after2006
else2025:
  br label %end2026
end2026:
  %v2028 = mul i64 %v2010, 32
  %v2029 = add i64 %v2028, %v1986
  %v2030 = getelementptr i8, ptr %v25, i64 %v2029
  %v2031 = getelementptr i8, ptr %v2030, i64 -24
  %v2032 = load i64, ptr %v2031, align 1, !tbaa !54
  %v2033 = getelementptr i8, ptr %v2030, i64 -32
  %v2034 = load i64, ptr %v2033, align 1, !tbaa !54
  %v2035 = getelementptr i8, ptr %v2030, i64 -16
  %v2036 = load i64, ptr %v2035, align 1, !tbaa !54
  %v2037 = getelementptr i8, ptr %v2030, i64 -8
  %v2038 = load i64, ptr %v2037, align 1, !tbaa !54
  store i64 %v2034, ptr %v2030, align 1, !tbaa !54
  %v2039 = getelementptr i8, ptr %v2030, i64 8
  store i64 %v2032, ptr %v2039, align 1, !tbaa !54
  %v2040 = call i64 @llvm.smax.i64(i64 %v2036, i64 0)
  %v2041 = call i64 @llvm.smin.i64(i64 %v2040, i64 281474976710656)
  %v2042 = getelementptr i8, ptr %v2030, i64 16
  store i64 %v2041, ptr %v2042, align 1, !tbaa !54
  %v2043 = getelementptr i8, ptr %v2030, i64 24
  store i64 %v2038, ptr %v2043, align 1, !tbaa !54
  %v2044 = add i64 %v2010, -1
  store i64 %v2044, ptr %v2007
  %v2045 = load i64, ptr %v2
  %v2046 = sub i64 %v2045, 12
  store i64 %v2046, ptr %v2
  %v2047 = load i64, ptr %v2
  %v2048 = icmp slt i64 %v2047, 0
  br i1 %v2048, label %next2050, label %end2049, !prof !1
next2050:
  store i64 4194304, ptr %v2
  %v2051 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v2051, label %next2052, label %unwind, !prof !0
next2052:
  br label %end2049
end2049:
  br label %loop2008
done2009:
  %v2053 = load i64, ptr %v2007
  br label %after2006
after2006:
  %v2054 = load i64, ptr %v2005
  %v2055 = mul i64 %v2054, 32
  %v2056 = add i64 %v2055, %v1986
  %v2057 = getelementptr i8, ptr %v25, i64 %v2056
  store i64 %v2000, ptr %v2057, align 1, !tbaa !54
  %v2058 = getelementptr i8, ptr %v2057, i64 8
  store i64 %v1999, ptr %v2058, align 1, !tbaa !54
  %v2059 = call i64 @llvm.smax.i64(i64 %v2002, i64 0)
  %v2060 = call i64 @llvm.smin.i64(i64 %v2059, i64 281474976710656)
  %v2061 = getelementptr i8, ptr %v2057, i64 16
  store i64 %v2060, ptr %v2061, align 1, !tbaa !54
  %v2062 = getelementptr i8, ptr %v2057, i64 24
  store i64 %v2004, ptr %v2062, align 1, !tbaa !54
  %v2063 = load i64, ptr %v2
  %v2064 = sub i64 %v2063, 8
  store i64 %v2064, ptr %v2
  %v2065 = load i64, ptr %v2
  %v2066 = icmp slt i64 %v2065, 0
  br i1 %v2066, label %next2068, label %end2067, !prof !1
next2068:
  store i64 4194304, ptr %v2
  %v2069 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v2069, label %next2070, label %unwind, !prof !0
next2070:
  br label %end2067
end2067:
  %v2071 = add nsw i64 %v1994, 1
  %v2072 = icmp slt i64 %v2071, %v1971
  store i64 %v2071, ptr %v1988
  br i1 %v2072, label %for1992, label %next1993
next1993:
  br label %done1989
done1989:
  store i64 0, ptr %v2073
  store i64 %v1841, ptr %v2075
  store i64 %v1976, ptr %v2076
  store i64 8, ptr %v2077
  br label %loop2078
loop2078:
  %v2080 = load i64, ptr %v2075
  %v2081 = load i64, ptr %v2076
  %v2082 = load i64, ptr %v2077
  %v2086 = icmp sle i64 %v1971, %v2082
  br i1 %v2086, label %then2083, label %else2084
then2083:
  store i64 %v2080, ptr %v2073
  br label %after2074
else2084:
  br label %end2085
end2085:
  %v2087 = getelementptr i8, ptr %v25, i64 %v2081
  %v2088 = load i64, ptr %v2087, align 1, !tbaa !52
  %v2089 = getelementptr i8, ptr %v2087, i64 8
  %v2090 = load i64, ptr %v2089, align 1, !tbaa !52
  %v2094 = icmp sle i64 %v1971, %v2090
  %v2095 = xor i1 %v2094, true
  br i1 %v2095, label %then2091, label %else2092, !prof !1
then2091:
  %v2096 = inttoptr i64 %v2081 to ptr
  %v2097 = call ptr @heap.grow(ptr %v27, ptr %v2096, i64 %v1971, i64 0, i64 32, i64 1)
  %v2098 = icmp eq ptr %v2097, null
  br i1 %v2098, label %next2100, label %end2099, !prof !1
next2100:
  store i64 50, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2099:
  br label %end2093
else2092:
  br label %end2093
end2093:
  store i64 %v1971, ptr %v2087, align 1, !tbaa !52
  store i64 0, ptr %v2101
  %v2105 = icmp slt i64 %v2088, %v1971
  br i1 %v2105, label %then2102, label %else2103
then2102:
  %v2106 = getelementptr i8, ptr %v2087, i64 16
  %v2107 = load i64, ptr %v2106, align 1, !tbaa !52
  store i64 %v2107, ptr %v2101
  br label %end2104
else2103:
  store i64 0, ptr %v2101
  br label %end2104
end2104:
  %v2108 = load i64, ptr %v2101
  %v2112 = mul i64 %v2088, -1
  %v2113 = add i64 %v1971, %v2112
  %v2114 = call i64 @llvm.smax.i64(i64 %v2113, i64 0)
  %v2115 = sitofp i64 %v2114 to double
  %v2116 = fadd double %v2115, 0x0000000000000000
  %v2117 = fcmp olt double %v2116, 0x40C7700000000000
  br i1 %v2117, label %then2109, label %else2110
then2109:
  store i64 %v2088, ptr %v2118
  %v2120 = icmp slt i64 %v2088, %v1971
  br i1 %v2120, label %next2121, label %done2119
next2121:
  %v2122 = sub i64 %v1971, %v2088
  %v2123 = mul i64 %v2122, 1
  %v2124 = load i64, ptr %v2
  %v2125 = sub i64 %v2124, %v2123
  store i64 %v2125, ptr %v2
  br label %for2126
for2126:
  %v2128 = load i64, ptr %v2118
  %v2129 = mul i64 %v2128, 32
  %v2130 = add i64 %v2108, %v2129
  %v2131 = getelementptr i8, ptr %v25, i64 %v2130
  store i64 0, ptr %v2131, align 1, !tbaa !54
  %v2132 = add nsw i64 %v2128, 1
  %v2133 = icmp slt i64 %v2132, %v1971
  store i64 %v2132, ptr %v2118
  br i1 %v2133, label %for2126, label %next2127
next2127:
  br label %done2119
done2119:
  br label %end2111
else2110:
  %v2134 = call i64 @llvm.smin.i64(i64 %v2114, i64 %v1785)
  store i64 0, ptr %v2135
  %v2139 = fcmp ole double 0x40C7700000000000, %v2116
  %v2140 = icmp slt i64 1, %v2134
  %v2141 = and i1 %v2139, %v2140
  br i1 %v2141, label %then2136, label %else2137
then2136:
  %v2142 = call i64 @offload.pace(ptr %thread, ptr @pace5, double %v2116, i64 %v2134)
  store i64 %v2142, ptr %v2135
  br label %end2138
else2137:
  store i64 1, ptr %v2135
  br label %end2138
end2138:
  %v2143 = load i64, ptr %v2135
  %v2144 = sitofp i64 %v2143 to double
  %v2145 = fmul double %v2144, 0x40E86A0000000000
  %v2146 = fcmp olt double %v2116, %v2145
  %v2147 = icmp slt i64 1, %v2143
  %v2148 = fmul double %v2116, 0x3F30624DD2F1A9FC
  %v2149 = mul i64 %v2143, 32
  %v2150 = sitofp i64 %v2149 to double
  %v2151 = fcmp olt double %v2148, %v2150
  %v2152 = fptosi double %v2148 to i64
  %v2153 = freeze i64 %v2152
  %v2154 = select i1 %v2151, i64 %v2153, i64 %v2149
  %v2155 = select i1 %v2146, i64 %v2143, i64 %v2154
  %v2156 = select i1 %v2147, i64 %v2155, i64 1
  %v2157 = add i64 %v2114, -1
  %v2158 = call i64 @llvm.smax.i64(i64 %v2157, i64 0)
  %v2159 = udiv i64 %v2158, %v2156
  %v2160 = add i64 %v2159, 1
  %v2161 = add i64 %v2114, %v2160
  %v2162 = add i64 %v2161, -1
  %v2163 = udiv i64 %v2162, %v2160
  %v2164 = call i64 @llvm.smin.i64(i64 %v2163, i64 %v2143)
  %v2165 = call i64 @llvm.smax.i64(i64 %v2164, i64 1)
  store ptr %v25, ptr %words
  store i64 %v1971, ptr %v1814
  store i64 %v2088, ptr %v1815
  store i64 %v2108, ptr %v1816
  store i64 %v2160, ptr %v1817
  %v2166 = load i64, ptr %v2
  store i64 %v2166, ptr %thread
  %v2167 = call i1 @offload.fork(ptr %thread, ptr @part8, ptr %words, i64 %v2163, i64 %v2165, i1 %v2146)
  %v2168 = load i64, ptr %thread
  store i64 %v2168, ptr %v2
  br i1 %v2167, label %next2169, label %unwind, !prof !0
next2169:
  br label %end2111
end2111:
  %v2170 = call { i64, i1 } @llvm.smul.with.overflow.i64(i64 2, i64 %v2082)
  %v2171 = extractvalue { i64, i1 } %v2170, 1
  %v2172 = xor i1 %v2171, true
  %v2173 = xor i1 %v2172, true
  br i1 %v2173, label %next2175, label %end2174, !prof !1
next2175:
  store i64 51, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2174:
  %v2176 = mul i64 %v2082, 2
  %v2177 = icmp ne i64 %v2176, 0
  %v2178 = xor i1 %v2177, true
  br i1 %v2178, label %next2180, label %end2179, !prof !1
next2180:
  store i64 52, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2179:
  %v2181 = icmp slt i64 0, %v2176
  %v2182 = mul i64 %v1971, -1
  %v2183 = select i1 %v2181, i64 %v1971, i64 %v2182
  %v2184 = add i64 %v2183, -1
  %v2185 = call i64 @llvm.abs.i64(i64 %v2176, i1 false)
  %v2186 = icmp eq i64 %v2185, 0
  %v2187 = icmp eq i64 %v2185, -1
  %v2188 = or i1 %v2186, %v2187
  %v2189 = select i1 %v2188, i64 1, i64 %v2185
  %v2190 = sdiv i64 %v2184, %v2189
  %v2191 = mul i64 %v2190, %v2189
  %v2192 = sub i64 %v2184, %v2191
  %v2193 = xor i64 %v2192, %v2189
  %v2194 = icmp slt i64 %v2193, 0
  %v2195 = icmp ne i64 %v2192, 0
  %v2196 = and i1 %v2195, %v2194
  %v2197 = sext i1 %v2196 to i64
  %v2198 = add i64 %v2190, %v2197
  %v2199 = sub i64 0, %v2184
  %v2200 = select i1 %v2187, i64 %v2199, i64 %v2198
  %v2201 = select i1 %v2186, i64 0, i64 %v2200
  %v2202 = add i64 %v2201, 1
  %v2203 = call i64 @llvm.smax.i64(i64 %v2202, i64 0)
  %v2204 = call i64 @llvm.smin.i64(i64 %v2203, i64 281474976710656)
  %v2205 = icmp sle i64 %v2204, 0
  %v2206 = mul i64 %v2082, -2
  %v2207 = mul i64 %v2204, %v2176
  %v2208 = add i64 %v2206, %v2207
  %v2209 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v2208, i64 %v2082)
  %v2210 = extractvalue { i64, i1 } %v2209, 1
  %v2211 = xor i1 %v2210, true
  %v2212 = or i1 %v2205, %v2211
  %v2213 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 0, i64 %v2176)
  %v2214 = extractvalue { i64, i1 } %v2213, 1
  %v2215 = xor i1 %v2214, true
  %v2216 = or i1 %v2205, %v2215
  %v2217 = and i1 %v2212, %v2216
  %v2218 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v2208, i64 %v2176)
  %v2219 = extractvalue { i64, i1 } %v2218, 1
  %v2220 = xor i1 %v2219, true
  %v2221 = or i1 %v2205, %v2220
  %v2222 = and i1 %v2217, %v2221
  %v2223 = xor i1 %v2222, true
  br i1 %v2223, label %next2225, label %end2224, !prof !1
next2225:
  store i64 53, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2224:
  store i64 0, ptr %v2226
  %v2228 = icmp slt i64 0, %v2204
  br i1 %v2228, label %next2229, label %done2227
next2229:
  br label %for2230
for2230:
  %v2232 = load i64, ptr %v2226
  store i64 0, ptr %v2233
  store i64 0, ptr %v2234
  store i64 0, ptr %v2235
  %v2239 = mul i64 %v2232, %v2176
  %v2240 = add i64 %v2176, %v2239
  %v2241 = call i64 @llvm.smin.i64(i64 %v2240, i64 %v1971)
  %v2242 = icmp slt i64 %v2239, %v2241
  br i1 %v2242, label %then2236, label %else2237
then2236:
  %v2243 = getelementptr i8, ptr %v25, i64 %v2080
  %v2244 = getelementptr i8, ptr %v2243, i64 16
  %v2245 = load i64, ptr %v2244, align 1, !tbaa !52
  %v2246 = load i64, ptr %v2243, align 1, !tbaa !52
  %v2247 = getelementptr i8, ptr %v2087, i64 16
  %v2248 = load i64, ptr %v2247, align 1, !tbaa !52
  store i64 %v2245, ptr %v2233
  store i64 %v2246, ptr %v2234
  store i64 %v2248, ptr %v2235
  br label %end2238
else2237:
  store i64 0, ptr %v2233
  store i64 0, ptr %v2234
  store i64 0, ptr %v2235
  br label %end2238
end2238:
  %v2249 = load i64, ptr %v2233
  %v2250 = load i64, ptr %v2234
  %v2251 = load i64, ptr %v2235
  %v2252 = mul i64 %v2232, %v2176
  store i64 %v2252, ptr %v2253
  %v2254 = add i64 %v2082, %v2252
  %v2255 = call i64 @llvm.smin.i64(i64 %v2254, i64 %v1971)
  store i64 %v2255, ptr %v2256
  %v2257 = add i64 %v2176, %v2252
  %v2258 = call i64 @llvm.smin.i64(i64 %v2257, i64 %v1971)
  store i64 %v2252, ptr %v2259
  %v2261 = icmp slt i64 %v2252, %v2258
  br i1 %v2261, label %next2262, label %done2260
next2262:
  br label %stretch2263
stretch2263:
  %v2264 = load i64, ptr %v2259
  %v2265 = sub i64 %v2258, %v2264
  %v2266 = call i64 @llvm.umin.i64(i64 %v2265, i64 3640)
  %v2267 = mul i64 %v2266, 18
  %v2268 = load i64, ptr %v2
  %v2269 = sub i64 %v2268, %v2267
  store i64 %v2269, ptr %v2
  %v2270 = load i64, ptr %v2
  %v2271 = icmp slt i64 %v2270, 0
  br i1 %v2271, label %next2273, label %end2272, !prof !1
next2273:
  store i64 4194304, ptr %v2
  %v2274 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v2274, label %next2275, label %unwind, !prof !0
next2275:
  br label %end2272
end2272:
  %v2276 = add i64 %v2264, %v2266
  br label %for2277
for2277:
  %v2279 = load i64, ptr %v2259
  %v2280 = load i64, ptr %v2253
  %v2281 = load i64, ptr %v2256
  store i1 false, ptr %v2282
  %v2286 = icmp eq i64 %v2255, %v2280
  br i1 %v2286, label %then2283, label %else2284
then2283:
  store i1 true, ptr %v2282
  br label %end2285
else2284:
  store i1 false, ptr %v2287
  %v2291 = icmp slt i64 %v2281, %v2258
  br i1 %v2291, label %then2288, label %else2289
then2288:
  %v2292 = mul i64 %v2281, 32
  %v2293 = add i64 %v2292, %v2249
  %v2294 = getelementptr i8, ptr %v25, i64 %v2293
  %v2295 = getelementptr i8, ptr %v2294, i64 8
  %v2296 = load i64, ptr %v2295, align 1, !tbaa !54
  %v2297 = mul i64 %v2280, 32
  %v2298 = add i64 %v2297, %v2249
  %v2299 = getelementptr i8, ptr %v25, i64 %v2298
  %v2300 = getelementptr i8, ptr %v2299, i64 8
  %v2301 = load i64, ptr %v2300, align 1, !tbaa !54
  %v2302 = icmp slt i64 %v2301, %v2296
  store i1 %v2302, ptr %v2287
  br label %end2290
else2289:
  store i1 false, ptr %v2287
  br label %end2290
end2290:
  %v2303 = load i1, ptr %v2287
  store i1 %v2303, ptr %v2282
  br label %end2285
end2285:
  %v2304 = load i1, ptr %v2282
  %v2305 = select i1 %v2304, i64 %v2281, i64 %v2280
  %v2306 = mul i64 %v2305, 32
  %v2307 = add i64 %v2306, %v2249
  %v2308 = getelementptr i8, ptr %v25, i64 %v2307
  %v2309 = getelementptr i8, ptr %v2308, i64 8
  %v2310 = load i64, ptr %v2309, align 1, !tbaa !54
  %v2311 = load i64, ptr %v2308, align 1, !tbaa !54
  %v2312 = getelementptr i8, ptr %v2308, i64 16
  %v2313 = load i64, ptr %v2312, align 1, !tbaa !54
  %v2314 = getelementptr i8, ptr %v2308, i64 24
  %v2315 = load i64, ptr %v2314, align 1, !tbaa !54
  %v2316 = mul i64 %v2279, 32
  %v2317 = add i64 %v2316, %v2251
  %v2318 = getelementptr i8, ptr %v25, i64 %v2317
  store i64 %v2311, ptr %v2318, align 1, !tbaa !54
  %v2319 = getelementptr i8, ptr %v2318, i64 8
  store i64 %v2310, ptr %v2319, align 1, !tbaa !54
  %v2320 = call i64 @llvm.smax.i64(i64 %v2313, i64 0)
  %v2321 = call i64 @llvm.smin.i64(i64 %v2320, i64 281474976710656)
  %v2322 = getelementptr i8, ptr %v2318, i64 16
  store i64 %v2321, ptr %v2322, align 1, !tbaa !54
  %v2323 = getelementptr i8, ptr %v2318, i64 24
  store i64 %v2315, ptr %v2323, align 1, !tbaa !54
  %v2324 = xor i1 %v2304, true
  %v2325 = zext i1 %v2324 to i64
  %v2326 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v2280, i64 %v2325)
  %v2327 = extractvalue { i64, i1 } %v2326, 1
  %v2328 = xor i1 %v2327, true
  %v2329 = zext i1 %v2304 to i64
  %v2330 = call { i64, i1 } @llvm.sadd.with.overflow.i64(i64 %v2281, i64 %v2329)
  %v2331 = extractvalue { i64, i1 } %v2330, 1
  %v2332 = xor i1 %v2331, true
  %v2333 = and i1 %v2328, %v2332
  %v2334 = xor i1 %v2333, true
  br i1 %v2334, label %next2336, label %end2335, !prof !1
next2336:
  store i64 54, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2335:
  %v2337 = add i64 %v2280, %v2325
  store i64 %v2337, ptr %v2253
  %v2338 = add i64 %v2281, %v2329
  store i64 %v2338, ptr %v2256
  %v2339 = add nsw i64 %v2279, 1
  %v2340 = icmp slt i64 %v2339, %v2276
  store i64 %v2339, ptr %v2259
  br i1 %v2340, label %for2277, label %next2278
next2278:
  %v2341 = icmp slt i64 %v2276, %v2258
  br i1 %v2341, label %stretch2263, label %done2260
done2260:
  %v2342 = load i64, ptr %v2253
  %v2343 = load i64, ptr %v2256
  %v2344 = load i64, ptr %v2
  %v2345 = sub i64 %v2344, 7
  store i64 %v2345, ptr %v2
  %v2346 = load i64, ptr %v2
  %v2347 = icmp slt i64 %v2346, 0
  br i1 %v2347, label %next2349, label %end2348, !prof !1
next2349:
  store i64 4194304, ptr %v2
  %v2350 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v2350, label %next2351, label %unwind, !prof !0
next2351:
  br label %end2348
end2348:
  %v2352 = add nsw i64 %v2232, 1
  %v2353 = icmp slt i64 %v2352, %v2204
  store i64 %v2352, ptr %v2226
  br i1 %v2353, label %for2230, label %next2231
next2231:
  br label %done2227
done2227:
  store i64 %v2081, ptr %v2075
  store i64 %v2080, ptr %v2076
  store i64 %v2176, ptr %v2077
  %v2354 = load i64, ptr %v2
  %v2355 = sub i64 %v2354, 85
  store i64 %v2355, ptr %v2
  %v2356 = load i64, ptr %v2
  %v2357 = icmp slt i64 %v2356, 0
  br i1 %v2357, label %next2359, label %end2358, !prof !1
next2359:
  store i64 4194304, ptr %v2
  %v2360 = call preserve_mostcc i1 @offload.poll(ptr %thread)
  br i1 %v2360, label %next2361, label %unwind, !prof !0
next2361:
  br label %end2358
end2358:
  br label %loop2078
done2079:
  %v2362 = load i64, ptr %v2075
  %v2363 = load i64, ptr %v2076
  %v2364 = load i64, ptr %v2077
  br label %after2074
after2074:
  %v2365 = load i64, ptr %v2073
  %v2366 = getelementptr i8, ptr %v25, i64 %v2365
  %v2367 = load i64, ptr %v2366, align 1, !tbaa !52
  %v2368 = icmp eq i64 %v2367, %v1843
  %v2369 = xor i1 %v2368, true
  br i1 %v2369, label %next2371, label %end2370, !prof !1
next2371:
  store i64 55, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2370:
  store i64 0, ptr %v2372
  store i64 0, ptr %v2373
  %v2377 = icmp slt i64 0, %v1843
  br i1 %v2377, label %then2374, label %else2375
then2374:
  %v2378 = getelementptr i8, ptr %v2366, i64 16
  %v2379 = load i64, ptr %v2378, align 1, !tbaa !52
  %v2380 = getelementptr i8, ptr %v1842, i64 16
  %v2381 = load i64, ptr %v2380, align 1, !tbaa !46
  store i64 %v2379, ptr %v2372
  store i64 %v2381, ptr %v2373
  br label %end2376
else2375:
  store i64 0, ptr %v2372
  store i64 0, ptr %v2373
  br label %end2376
end2376:
  %v2382 = load i64, ptr %v2372
  %v2383 = load i64, ptr %v2373
  %v2384 = sitofp i64 %v1843 to double
  %v2385 = fmul double %v2384, 0x4018000000000000
  %v2386 = fmul double %v2385, 0x3F15D867C3ECE2A5
  %v2387 = fcmp olt double %v2386, %v1787
  %v2388 = fptosi double %v2386 to i64
  %v2389 = freeze i64 %v2388
  %v2390 = select i1 %v2387, i64 %v2389, i64 %v1785
  %v2391 = sitofp i64 %v2390 to double
  %v2392 = fmul double %v2391, 0x40E86A0000000000
  %v2393 = fcmp olt double %v2385, %v2392
  %v2394 = icmp slt i64 1, %v2390
  %v2395 = fmul double %v2385, 0x3F30624DD2F1A9FC
  %v2396 = mul i64 %v2390, 32
  %v2397 = sitofp i64 %v2396 to double
  %v2398 = fcmp olt double %v2395, %v2397
  %v2399 = fptosi double %v2395 to i64
  %v2400 = freeze i64 %v2399
  %v2401 = select i1 %v2398, i64 %v2400, i64 %v2396
  %v2402 = select i1 %v2393, i64 %v2390, i64 %v2401
  %v2403 = select i1 %v2394, i64 %v2402, i64 1
  %v2404 = add i64 %v1843, -1
  %v2405 = call i64 @llvm.smax.i64(i64 %v2404, i64 0)
  %v2406 = udiv i64 %v2405, %v2403
  %v2407 = add i64 %v2406, 1
  %v2408 = add i64 %v1843, %v2407
  %v2409 = add i64 %v2408, -1
  %v2410 = udiv i64 %v2409, %v2407
  %v2411 = call i64 @llvm.smin.i64(i64 %v2410, i64 %v2390)
  %v2412 = call i64 @llvm.smax.i64(i64 %v2411, i64 1)
  store ptr %v25, ptr %words
  store ptr %v25, ptr %v1814
  store i64 %v1843, ptr %v1815
  store i64 %v2367, ptr %v1816
  store i64 %v2382, ptr %v1817
  store i64 %v2383, ptr %v1818
  store i64 %v2407, ptr %v1819
  %v2413 = load i64, ptr %v2
  store i64 %v2413, ptr %thread
  %v2414 = call i1 @offload.fork(ptr %thread, ptr @part9, ptr %words, i64 %v2410, i64 %v2412, i1 %v2393)
  %v2415 = load i64, ptr %thread
  store i64 %v2415, ptr %v2
  br i1 %v2414, label %next2416, label %unwind, !prof !0
next2416:
  %v2417 = call ptr @heap.new(ptr %v27)
  %v2418 = icmp eq ptr %v2417, null
  br i1 %v2418, label %next2420, label %end2419, !prof !1
next2420:
  store i64 56, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2419:
  %v2421 = ptrtoint ptr %v2417 to i64
  %v2422 = getelementptr i8, ptr %v1842, i64 56
  %v2423 = load i64, ptr %v2422, align 1, !tbaa !46
  %v2424 = getelementptr i8, ptr %v25, i64 %v2421
  %v2425 = getelementptr i8, ptr %v2424, i64 56
  store i64 %v2423, ptr %v2425, align 1, !tbaa !56
  store i64 %v2421, ptr %v2426, align 8, !tbaa !58
  %v2427 = call i64 @llvm.smin.i64(i64 %v1843, i64 3)
  %v2428 = add i64 %v2427, 4095
  %v2429 = ashr i64 %v2428, 12
  %v2430 = sitofp i64 %v2429 to double
  %v2431 = sitofp i64 %v2427 to double
  %v2432 = fmul double %v2431, 0x40D3900000000000
  %v2433 = fadd double 0x4008000000000000, %v2432
  %v2434 = fmul double %v2430, %v2433
  %v2435 = fmul double %v2434, 0x3F15D867C3ECE2A5
  %v2436 = fcmp olt double %v2435, %v1787
  %v2437 = fptosi double %v2435 to i64
  %v2438 = freeze i64 %v2437
  %v2439 = select i1 %v2436, i64 %v2438, i64 %v1785
  %v2440 = sitofp i64 %v2439 to double
  %v2441 = fmul double %v2440, 0x40E86A0000000000
  %v2442 = fcmp olt double %v2434, %v2441
  %v2443 = icmp slt i64 1, %v2439
  %v2444 = fmul double %v2434, 0x3F30624DD2F1A9FC
  %v2445 = mul i64 %v2439, 32
  %v2446 = sitofp i64 %v2445 to double
  %v2447 = fcmp olt double %v2444, %v2446
  %v2448 = fptosi double %v2444 to i64
  %v2449 = freeze i64 %v2448
  %v2450 = select i1 %v2447, i64 %v2449, i64 %v2445
  %v2451 = select i1 %v2442, i64 %v2439, i64 %v2450
  %v2452 = select i1 %v2443, i64 %v2451, i64 1
  store i64 %v26, ptr %words
  store ptr %v25, ptr %v1814
  store ptr %v25, ptr %v1815
  store ptr %v25, ptr %v1816
  store ptr %v25, ptr %v1817
  store i64 %v1675, ptr %v1818
  store i64 %v1843, ptr %v1819
  store ptr %v2426, ptr %v1820
  %v2453 = load i64, ptr %v2
  store i64 %v2453, ptr %thread
  %v2454 = call i1 @offload.fork(ptr %thread, ptr @part10, ptr %words, i64 %v2429, i64 1, i1 %v2442)
  %v2455 = load i64, ptr %thread
  store i64 %v2455, ptr %v2
  br i1 %v2454, label %next2456, label %unwind, !prof !0
next2456:
  %v2457 = inttoptr i64 %v2421 to ptr
  %v2458 = call ptr @heap.join(ptr %v27, ptr %v2457, i64 0)
  %v2459 = icmp eq ptr %v2458, null
  br i1 %v2459, label %next2461, label %end2460, !prof !1
next2461:
  store i64 58, ptr %words
  call void @offload.finish(ptr %thread, ptr %words, i64 1)
  br label %unwind
end2460:
  store i64 5, ptr %words
  store i64 %v2421, ptr %v1814
  %v2462 = call i1 @offload.callback(ptr %thread, ptr %words, i64 2)
  br i1 %v2462, label %next2463, label %unwind, !prof !0
next2463:
  store i64 59, ptr %words
  store i64 %v2421, ptr %v1814
  call void @offload.finish(ptr %thread, ptr %words, i64 2)
  br label %unwind
dead2464:
  store i1 true, ptr %v3
  br label %unwind
unwind:
  %v2465 = load i64, ptr %v2
  store i64 %v2465, ptr %thread
  call void @heap.open(ptr %v24, ptr null)
  call void @offload.release(ptr %blocks, i64 4)
  %v2466 = load i1, ptr %v3
  ret i1 %v2466
}

define ptr @offload.f12bd9e428b0b9a3f18142599a82ac38(ptr %given, ptr %serve) {
  %v1 = alloca [3 x i64]
  %v2 = call ptr @offload.run(ptr @main, ptr %given, ptr %serve, ptr %v1, i64 16)
  ret ptr %v2
}

declare void @offload.finish(ptr, ptr, i64) nounwind 
declare i64 @llvm.smin.i64(i64, i64) nounwind 
declare preserve_mostcc i1 @offload.poll(ptr) nounwind cold memory(argmem: readwrite, inaccessiblemem: readwrite)
declare i64 @llvm.smax.i64(i64, i64) nounwind 
declare i64 @llvm.umin.i64(i64, i64) nounwind 
declare <16 x i32> @llvm.masked.load.v16i32.p0(ptr, i32, <16 x i1>, <16 x i32>) nounwind 
declare void @llvm.masked.store.v16i32.p0(<16 x i32>, ptr, i32, <16 x i1>) nounwind 
declare i64 @offload.threads() nounwind willreturn memory(none)
@pace0 = internal global [16 x i64] zeroinitializer
declare i64 @offload.pace(ptr, ptr, double, i64) nounwind 
declare i1 @offload.fork(ptr, ptr, ptr, i64, i64, i1) nounwind 
declare i64 @llvm.umax.i64(i64, i64) nounwind 
declare i64 @llvm.uadd.sat.i64(i64, i64) nounwind 
declare ptr @offload.replace(ptr, i64) nounwind 
declare ptr @offload.recycle(ptr, i64, ptr, i64) nounwind 
declare i1 @offload.callback(ptr, ptr, i64) nounwind 
declare <8 x i32> @llvm.masked.load.v8i32.p0(ptr, i32, <8 x i1>, <8 x i32>) nounwind 
declare void @llvm.masked.store.v8i32.p0(<8 x i32>, ptr, i32, <8 x i1>) nounwind 
@pace1 = internal global [16 x i64] zeroinitializer
declare { i64, i1 } @llvm.sadd.with.overflow.i64(i64, i64) nounwind 
declare { i64, i1 } @llvm.smul.with.overflow.i64(i64, i64) nounwind 
declare i64 @llvm.abs.i64(i64, i1) nounwind 
declare i64 @llvm.ctlz.i64(i64, i1) nounwind 
@pace5 = internal global [16 x i64] zeroinitializer
declare void @llvm.memset.p0.i64(ptr, i8, i64, i1) nounwind 
declare void @offload.release(ptr, i64) nounwind 
declare ptr @offload.run(ptr, ptr, ptr, ptr, i64) nounwind 
!0 = !{!"branch_weights", i32 2000, i32 1}
!1 = !{!"branch_weights", i32 1, i32 2000}
!2 = !{!"arrays"}
!3 = !{!"3", !2, i64 0}
!4 = !{!3, !3, i64 0}
!5 = !{!"5", !2, i64 0}
!6 = !{!5, !5, i64 0}
!7 = !{!"7", !2, i64 0}
!8 = !{!7, !7, i64 0}
!9 = !{!"9", !2, i64 0}
!10 = !{!9, !9, i64 0}
!11 = !{!"11", !2, i64 0}
!12 = !{!11, !11, i64 0}
!13 = !{!"13", !2, i64 0}
!14 = !{!13, !13, i64 0}
!15 = !{!"15", !2, i64 0}
!16 = !{!15, !15, i64 0}
!17 = !{!"17", !2, i64 0}
!18 = !{!17, !17, i64 0}
!19 = !{!"19", !2, i64 0}
!20 = !{!19, !19, i64 0}
!21 = !{!"21", !2, i64 0}
!22 = !{!21, !21, i64 0}
!23 = !{!"23", !2, i64 0}
!24 = !{!23, !23, i64 0}
!25 = !{!"25", !2, i64 0}
!26 = !{!25, !25, i64 0}
!27 = !{!"27", !2, i64 0}
!28 = !{!27, !27, i64 0}
!29 = !{!"29", !2, i64 0}
!30 = !{!29, !29, i64 0}
!31 = !{!"31", !2, i64 0}
!32 = !{!31, !31, i64 0}
!33 = !{!"33", !2, i64 0}
!34 = !{!33, !33, i64 0}
!35 = !{!"35", !2, i64 0}
!36 = !{!35, !35, i64 0}
!37 = !{!"37", !2, i64 0}
!38 = !{!37, !37, i64 0}
!39 = !{!"39", !2, i64 0}
!40 = !{!39, !39, i64 0}
!41 = !{!"41", !2, i64 0}
!42 = !{!41, !41, i64 0}
!43 = !{!"43", !2, i64 0}
!44 = !{!43, !43, i64 0}
!45 = !{!"45", !2, i64 0}
!46 = !{!45, !45, i64 0}
!47 = !{!"47", !2, i64 0}
!48 = !{!47, !47, i64 0}
!49 = !{!"49", !2, i64 0}
!50 = !{!49, !49, i64 0}
!51 = !{!"51", !2, i64 0}
!52 = !{!51, !51, i64 0}
!53 = !{!"53", !2, i64 0}
!54 = !{!53, !53, i64 0}
!55 = !{!"55", !2, i64 0}
!56 = !{!55, !55, i64 0}
!57 = !{!"57", !2, i64 0}
!58 = !{!57, !57, i64 0}
!59 = !{!"59", !2, i64 0}
!60 = !{!59, !59, i64 0}
