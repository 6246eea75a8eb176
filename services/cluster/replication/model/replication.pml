/* One shard: batches, swaps, failover, a joining replica, crashes, the loss of etcd, and one search.
 *
 * A member is one incarnation of a copy, so it joins at most once. A paused or lost member is one
 * that takes no more steps. Nothing has a clock: any member may suspect any other at any time.
 * check.sh gives the bounds: MEMBERS, FIRST_SET, EPOCHS and WRITES. */

#define BIT(m) (1 << (m))
#define IN(set, m) (((set) & BIT(m)) != 0)
#define SEVERAL(set) (((set) & ((set) - 1)) != 0)
#define ENROLL 1
#define ERASE 2

/* etcd. A compare-and-swap gives each epoch one placement. */
byte newest = 1;
byte primary_of[EPOCHS + 1], set_of[EPOCHS + 1];
byte ever_listed = FIRST_SET;

typedef Member {
  /* On disk. */
  bool loaded;
  byte epoch, sequence;
  byte applied; /* The writes that searches see. */
  byte tail;    /* The latest batch: one write, or none. */
  byte proposed_set;
  /* In RAM, while it leads. */
  bool leads;
  byte caught_up;   /* The members that have answered for the latest batch. */
  byte waiting; /* The write to acknowledge. */
  byte joined;  /* The member that has had the last chunk. */
  /* Its latest batch on the network, which may arrive at any time, more than once, or never. */
  byte sent_epoch, sent_sequence, sent_tail;
}
Member member[MEMBERS];
byte unsent = WRITES, acknowledged;

/* The search. */
bool searching, epoch_validated;
byte owed, search_epoch, confirmed, answered_by, answer;

#define ME member[m]
#define PEER member[p]
#define MY_SET set_of[ME.epoch]
#define ALL_LEVEL (ME.leads && (ME.caught_up | BIT(m)) == MY_SET)
#define IN_SYNC(x) (member[x].loaded && IN(set_of[member[x].epoch], x))
#ifdef NO_EPOCH_CHECK
#define SAME_EPOCH(a, b) ((a) >= (b))
#else
#define SAME_EPOCH(a, b) ((a) == (b))
#endif

/* A removal applies only when the next batch shows that it was committed. */
inline apply(x, batch) {
  member[x].applied = member[x].applied | (member[x].tail & ERASE) | (batch & ENROLL);
  member[x].tail = batch;
  member[x].sequence++
}

inline step_down() { ME.leads = false; ME.caught_up = 0; ME.waiting = 0; ME.joined = 0 }

inline send() {
  ME.caught_up = 0;
  ME.sent_epoch = ME.epoch; ME.sent_sequence = ME.sequence; ME.sent_tail = ME.tail
}

inline lead() {
  ME.leads = IN_SYNC(m) && primary_of[ME.epoch] == m && ME.proposed_set == 0;
  if :: ME.leads -> send() :: else fi
}

inline follow_epoch() {
  step_down();
  ME.proposed_set = 0;
  if
  :: IN(MY_SET, m) -> lead()
  :: else -> ME.loaded = false; ME.sequence = 0; ME.applied = 0; ME.tail = 0
  fi
}

inline propose(set) { ME.proposed_set = set; step_down() }

inline write(what) { unsent = unsent & ~what; ME.waiting = what; apply(m, what); send() }

#define MAY_WRITE(what) (ALL_LEVEL && !ME.joined && !ME.waiting && ME.tail != ERASE && unsent & what)

proctype Copy(byte m) {
  do
  :: d_step { MAY_WRITE(ENROLL) -> write(ENROLL) }
  :: d_step { MAY_WRITE(ERASE) -> write(ERASE) }
  :: d_step { ALL_LEVEL && !ME.joined && ME.tail == ERASE -> apply(m, 0); send() }
  :: d_step { ALL_LEVEL && ME.waiting && ME.tail != ERASE ->
       acknowledged = acknowledged | ME.waiting; ME.waiting = 0 }
  /* Takes over as primary. A handover is the same swap. */
  :: d_step { IN_SYNC(m) && primary_of[ME.epoch] != m && !ME.proposed_set && ME.epoch < EPOCHS ->
       propose(MY_SET) }
  :: d_step { ME.leads && ME.joined && ME.epoch < EPOCHS -> propose(MY_SET | ME.joined) }
  :: d_step { ME.proposed_set && ME.epoch == newest ->
       newest++; primary_of[newest] = m; set_of[newest] = ME.proposed_set;
       ever_listed = ever_listed | ME.proposed_set }
  :: d_step { ME.loaded && ME.epoch < newest -> ME.epoch = newest; follow_epoch() }
  :: d_step { ME.loaded && ME.epoch + 1 < newest -> ME.epoch++; follow_epoch() }
  :: d_step { ME.leads -> step_down(); lead() } /* A restart. */
#ifdef NO_FSYNC
  :: d_step { ME.tail == ENROLL -> /* A power cut. */
       ME.applied = ME.applied & ~ENROLL; ME.tail = 0; ME.sequence--; step_down(); lead() }
#endif
  od
}

/* What passes between member m, as primary, and member p. */
#define REACHES (ME.sent_epoch && IN(set_of[ME.sent_epoch], p) && IN_SYNC(p) && \
                 SAME_EPOCH(PEER.epoch, ME.sent_epoch))
proctype Link(byte m, p) {
  do
  :: d_step { REACHES && ME.sent_sequence == PEER.sequence + 1 -> apply(p, ME.sent_tail) }
  :: d_step { REACHES && ME.leads && PEER.sequence == ME.sequence -> ME.caught_up = ME.caught_up | BIT(p) }
  :: d_step { REACHES && ME.leads && !ME.joined && PEER.sequence == ME.sequence + 1 ->
       apply(m, PEER.tail); send() }
  :: d_step { ME.leads && IN(MY_SET, p) && SEVERAL((MY_SET | ME.joined) & ~BIT(p)) &&
              ME.epoch < EPOCHS -> propose((MY_SET | ME.joined) & ~BIT(p)) }
  /* The last chunk of a transfer. Writes wait from here until the swap. */
  :: d_step { ME.leads && !ME.joined && !IN(ever_listed, p) && PEER.epoch < ME.epoch ->
       PEER.loaded = true; PEER.epoch = ME.epoch; PEER.sequence = ME.sequence;
       PEER.applied = ME.applied; PEER.tail = ME.tail; ME.joined = BIT(p) }
  od
}

#ifdef RECOVERY
/* etcd loses its data, and `cluster recover` follows the newest placement on any disk with one that
 * has the same replicas. No reply of the old etcd arrives after that. */
active proctype Recovery() {
  byte m, known;
  d_step {
    set_of[1] && newest < EPOCHS;
    for (m : 0 .. MEMBERS - 1) { known = (ME.epoch > known -> ME.epoch : known) }
    newest = known + 1; primary_of[newest] = primary_of[known]; set_of[newest] = set_of[known];
    known = 0
  }
}
#endif

#ifdef SEARCH
proctype Asked(byte m) {
  do
  :: d_step { searching && !epoch_validated && IN(set_of[search_epoch], m) && ME.loaded &&
              SAME_EPOCH(ME.epoch, search_epoch) && !ME.proposed_set ->
       confirmed = confirmed | BIT(m); epoch_validated = confirmed == set_of[search_epoch] }
  :: d_step { searching && !answered_by && IN(set_of[search_epoch], m) && ME.loaded ->
       answered_by = BIT(m); answer = ME.applied & owed }
  od
}

active proctype Coordinator() {
  atomic {
    acknowledged;
    owed = acknowledged; searching = true;
    select (search_epoch : 1 .. newest) /* However stale. */
  }
  do
  :: d_step { !epoch_validated -> /* etcd validates the placement. */
       search_epoch = newest; epoch_validated = true; confirmed = 0;
       answered_by = answered_by & set_of[newest] }
  :: d_step { epoch_validated && answered_by -> assert(answer == owed) }
  od
}
#endif

/* Every listed replica has every acknowledged write, and has the erasure if any replica has applied it.
 * At least two are listed, so the loss of one disk loses nothing. */
#define HOLDS(x) (!IN(set_of[newest], x) || (member[x].loaded && \
                  (member[x].applied & acknowledged) == acknowledged && \
                  ((member[x].applied | member[x].tail) & ERASED) == ERASED))
#define ERASED ((member[0].applied | member[1].applied | member[MEMBERS - 1].applied | \
                 member[2].applied) & ERASE)
#define SAFE (HOLDS(0) && HOLDS(1) && HOLDS(2) && HOLDS(MEMBERS - 1) && SEVERAL(set_of[newest]))

init {
  byte m, p;
  atomic {
    set_of[1] = FIRST_SET;
    for (m : 0 .. MEMBERS - 1) {
      ME.loaded = IN(FIRST_SET, m); ME.epoch = ME.loaded;
      lead();
      run Copy(m);
#ifdef SEARCH
      run Asked(m);
#endif
      for (p : 0 .. MEMBERS - 1) { if :: p != m -> run Link(m, p) :: else fi }
    }
  }
  d_step { !SAFE -> assert(SAFE) }
}
