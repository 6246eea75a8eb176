/* A change of the shard count: two old shards with one subject each, and their new shard.
 *
 * A shard is one linearizable object here; replication.pml checks that its replicas act as one. A
 * subject's value is the sequence number of its latest write. The driver may crash at any step; its
 * delayed messages, and seals that begin and end at any time, stand for a concurrent one. Every node
 * may act on any earlier configuration. check.sh gives the bounds: VERSIONS and WRITES. */

#define SHARDS 2
#define NEW_SEQUENCES 100

/* The configurations that etcd has held. A cancelled resize and an expired seal both return to
 * COPYING. */
mtype = { COPYING, SEALING, COMPLETE };
mtype phase_of[VERSIONS + 1];
byte version = 1;

byte seal[SHARDS]; /* The version for which an old shard is sealed, or 0. */
byte old_value[SHARDS], new_value[SHARDS], acknowledged[SHARDS];
byte write_count;
/* The imports on the network, as a set of values. Each may arrive at any time, repeatedly or never. */
byte imports[SHARDS];

#define IS_COMPLETE (phase_of[version] == COMPLETE)
#define SEAL_OF(v) (phase_of[v] == SEALING -> v : 0)
#ifdef NO_VERSION_CHECK
#define MAY_APPLY(v) true
#else
#define MAY_APPLY(v) (v >= seal[s])
#endif
#ifdef NO_SEQUENCE_CHECK
#define IS_NEWER(v) true
#else
#define IS_NEWER(v) (v > new_value[s])
#endif
#ifdef NO_READ_CHECK
#define CONFIRMS_READ true
#else
#define CONFIRMS_READ (seal[s] == 0 || !IS_COMPLETE)
#endif

/* Parameter v is both a configuration that the old shard's primary may see, and an imported value. */
proctype Deliver(byte s, v) {
  do
  :: d_step { v <= version && phase_of[v] != COMPLETE && MAY_APPLY(v) -> seal[s] = SEAL_OF(v) }
  :: d_step { (imports[s] & (1 << v)) && IS_NEWER(v) -> new_value[s] = v }
  od
}

proctype Client(byte s) {
  do
  :: d_step { write_count < WRITES && seal[s] == 0 ->
       write_count++; old_value[s] = write_count; acknowledged[s] = write_count }
  :: d_step { write_count < WRITES && IS_COMPLETE ->
       write_count++; new_value[s] = NEW_SEQUENCES + write_count; acknowledged[s] = new_value[s] }
  /* A read of the old shard, validated by its replicas or by etcd. */
  :: d_step { CONFIRMS_READ -> assert(old_value[s] >= acknowledged[s] && acknowledged[s] < NEW_SEQUENCES) }
  :: d_step { IS_COMPLETE -> assert(new_value[s] == acknowledged[s]) }
  od
}

proctype Driver() {
  byte s, barrier, barrier_seal, exported;
  bool is_in_round;
  byte copied_seal[SHARDS];
  do
  :: d_step { !is_in_round -> is_in_round = true; barrier = old_value[s]; barrier_seal = seal[s]; exported = 0 }
  /* A record that is newer than the barrier is left to the next round. */
  :: d_step { is_in_round && !exported ->
       exported = 1 + (old_value[s] <= barrier -> old_value[s] : 0);
       imports[s] = imports[s] | (1 << (exported - 1)) }
  :: d_step { is_in_round && exported && new_value[s] >= exported - 1 ->
       copied_seal[s] = barrier_seal; s = (s + 1) % SHARDS;
       is_in_round = false; barrier = 0; barrier_seal = 0; exported = 0 }
  :: d_step { version < VERSIONS && phase_of[version] == COPYING -> version++; phase_of[version] = SEALING }
  :: d_step { version < VERSIONS && phase_of[version] == SEALING -> version++; phase_of[version] = COPYING }
  :: d_step { version < VERSIONS && phase_of[version] == SEALING &&
              copied_seal[0] == version && copied_seal[1] == version ->
       version++; phase_of[version] = COMPLETE }
  :: d_step { /* A crash. */
       s = 0; is_in_round = false; barrier = 0; barrier_seal = 0; exported = 0;
       copied_seal[0] = 0; copied_seal[1] = 0 }
  od
}

init {
  byte s, v;
  atomic {
    phase_of[1] = COPYING;
    for (s : 0 .. SHARDS - 1) {
      run Client(s);
      for (v : 1 .. VERSIONS) { run Deliver(s, v) }
    }
    run Driver()
  }
}
