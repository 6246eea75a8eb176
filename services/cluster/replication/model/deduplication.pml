/* Three enrollments of one person race. At most one may become active.
 *
 * Each record is in another shard, so a search reads them one at a time. replication.pml shows that
 * it sees whatever was committed before it began. */

#define CONTENDERS 3

mtype = { ABSENT, PENDING, ACTIVE };
mtype state[CONTENDERS] = ABSENT;
byte token[CONTENDERS];
byte accepted;

inline withdraw(x) { state[x] = ABSENT; token[x] = 0 }

active [CONTENDERS] proctype Enrollment() {
  byte own, other;
  bool duplicate, outranked, outranks;
begin:
  atomic { select (own : 1 .. CONTENDERS); token[_pid] = own; state[_pid] = PENDING }
search:
  atomic { duplicate = false; outranked = false; outranks = false; other = 0 }
  do
  :: d_step { other < CONTENDERS ->
       if
       :: other != _pid && state[other] == ACTIVE -> duplicate = true
       :: other != _pid && state[other] == PENDING && token[other] <= own -> outranked = true
#ifndef NO_WAIT
       :: other != _pid && state[other] == PENDING && token[other] > own -> outranks = true
#endif
       :: else
       fi;
       other++ }
  :: other == CONTENDERS -> break
  od;
  if
  :: d_step { duplicate -> withdraw(_pid) }
  :: d_step { !duplicate && outranked -> withdraw(_pid) }; goto begin
  :: !duplicate && !outranked && outranks -> goto search
  :: else ->
     if
     :: d_step { state[_pid] == PENDING -> state[_pid] = ACTIVE; accepted++; assert(accepted == 1) }
     :: state[_pid] == ABSENT -> goto begin
     fi
  fi
}

/* The garbage collector, or a conflicting enrollment after its timeout, aborts any pending one at any time. */
active [CONTENDERS] proctype Sweeper() {
  do :: d_step { state[_pid - CONTENDERS] == PENDING -> withdraw(_pid - CONTENDERS) } od
}
