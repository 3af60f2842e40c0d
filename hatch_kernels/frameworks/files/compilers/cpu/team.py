"""How a launch is shared with the pool's threads, in LLVM IR. In Python, handing over costs as much as a short launch.

Each helper watches a seat. The leader posts a job there, and takes it back if it is through before the helper has come.
"""

from hatch_kernels.frameworks.files.launch.abi import SEAT_SEMAPHORE, SEAT_SIZE

_IDLE, _POSTED, _TAKEN, _ASLEEP = range(4)
#: A helper looks so many times for the next job before it sleeps, which is a tenth of a millisecond or two.
_SPINS = 4000
_OFFSETS = {"status": 4, "entry": 8, "arguments": 16, "launch": 24, "semaphore": SEAT_SEMAPHORE}
_FIELDS = "\n".join(f"%{name}.at = getelementptr i8, ptr %seat, i32 {offset}" for name, offset in _OFFSETS.items())

LIBRARY = f"""
declare i32 @sem_wait(ptr)
declare i32 @sem_post(ptr)
declare i32 @sched_yield()
declare void @llvm.x86.sse2.pause()

define ptr @hk.help(ptr %seat) nounwind {{
start:
  {_FIELDS}
  br label %look
look:
  %spins = phi i32 [0, %start], [%more, %rest], [0, %work], [0, %tire], [0, %sleep]
  %state = load atomic i32, ptr %seat monotonic, align 4
  %is.posted = icmp eq i32 %state, {_POSTED}
  br i1 %is.posted, label %take, label %rest
take:
  %took = cmpxchg ptr %seat, i32 {_POSTED}, i32 {_TAKEN} seq_cst seq_cst
  %is.ours = extractvalue {{i32, i1}} %took, 1
  br i1 %is.ours, label %work, label %rest
work:
  %entry = load ptr, ptr %entry.at
  %arguments = load ptr, ptr %arguments.at
  %launch = load ptr, ptr %launch.at
  %status = call i32 %entry(ptr %arguments, ptr %launch)
  store i32 %status, ptr %status.at
  store atomic i32 {_IDLE}, ptr %seat seq_cst, align 4
  br label %look
rest:
  call void @llvm.x86.sse2.pause()
  %more = add i32 %spins, 1
  %is.fresh = icmp ult i32 %more, {_SPINS}
  br i1 %is.fresh, label %look, label %tire
tire:
  %dozed = cmpxchg ptr %seat, i32 {_IDLE}, i32 {_ASLEEP} seq_cst seq_cst
  %was = extractvalue {{i32, i1}} %dozed, 0
  %is.wanted = icmp eq i32 %was, {_POSTED}
  br i1 %is.wanted, label %look, label %sleep
sleep:
  call i32 @sem_wait(ptr %semaphore.at)
  br label %look
}}

define internal void @hk.post(ptr %seat, ptr %entry, ptr %arguments, ptr %launch) nounwind {{
  {_FIELDS}
  store i32 0, ptr %status.at
  store ptr %entry, ptr %entry.at
  store ptr %arguments, ptr %arguments.at
  store ptr %launch, ptr %launch.at
  %was = atomicrmw xchg ptr %seat, i32 {_POSTED} seq_cst
  %sleeps = icmp eq i32 %was, {_ASLEEP}
  br i1 %sleeps, label %wake, label %end
wake:
  call i32 @sem_post(ptr %semaphore.at)
  br label %end
end:
  ret void
}}

define internal i32 @hk.collect(ptr %seat) nounwind {{
  {_FIELDS}
  br label %look
look:
  %withdrawn = cmpxchg ptr %seat, i32 {_POSTED}, i32 {_IDLE} seq_cst seq_cst
  %was = extractvalue {{i32, i1}} %withdrawn, 0
  %is.busy = icmp eq i32 %was, {_TAKEN}
  br i1 %is.busy, label %wait, label %end
wait:
  call i32 @sched_yield()
  br label %look
end:
  %status = load i32, ptr %status.at
  ret i32 %status
}}

; The last of the entries is the leader's own.
define i32 @hk.lead(i32 %helpers, ptr %seats, ptr %entries, ptr %arguments, ptr %launch) nounwind {{
start:
  br label %next
next:
  %n = phi i32 [0, %start], [%posted, %post]
  %entry.at = getelementptr ptr, ptr %entries, i32 %n
  %entry = load ptr, ptr %entry.at
  %is.own = icmp eq i32 %n, %helpers
  br i1 %is.own, label %work, label %post
post:
  %seat = getelementptr [{SEAT_SIZE} x i8], ptr %seats, i32 %n
  call void @hk.post(ptr %seat, ptr %entry, ptr %arguments, ptr %launch)
  %posted = add i32 %n, 1
  br label %next
work:
  %own = call i32 %entry(ptr %arguments, ptr %launch)
  br label %gather
gather:
  %m = phi i32 [0, %work], [%collected, %collect]
  %status = phi i32 [%own, %work], [%worst, %collect]
  %is.over = icmp eq i32 %m, %helpers
  br i1 %is.over, label %end, label %collect
collect:
  %taken = getelementptr [{SEAT_SIZE} x i8], ptr %seats, i32 %m
  %theirs = call i32 @hk.collect(ptr %taken)
  %failed = icmp ne i32 %theirs, 0
  %worst = select i1 %failed, i32 %theirs, i32 %status
  %collected = add i32 %m, 1
  br label %gather
end:
  ret i32 %status
}}
"""
