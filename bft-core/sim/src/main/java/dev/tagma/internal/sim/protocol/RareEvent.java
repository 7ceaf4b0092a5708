package dev.tagma.internal.sim.protocol;

/**
 * The rare events that may occur in a run. Counting them shows whether the runs reach the code that
 * they are meant to test.
 *
 * <p>{@code tagma sim} prints the constants' names. Their order matters too: {@link #canOccurIn}
 * groups them by it, and a sustained run picks its fault by it.
 */
public enum RareEvent {
  VIEW_CHANGE,
  STATE_TRANSFER,
  /** A replica skipped a part of a peer's stream, and resumed reading at a truncation point. */
  RESUMPTION,
  ROLLBACK,
  /** A proof of a Zyzzyva primary's misbehaviour was sent. */
  MISBEHAVIOUR,
  /** The cluster had witnesses. */
  WITNESSES,
  CHECKPOINT,
  BYZANTINE_REPLICA,
  BYZANTINE_CLIENT,
  /** All correct replicas lost power at once. */
  BLACKOUT,
  /** A power cut hit a log segment that had unsynced writes. */
  TORN_LOG,
  FULL_DISK,
  DAMAGED_STATE,
  DAMAGED_LOG,
  /** A correct replica sent a batch with a vouch certificate. */
  VOUCHED_BATCH,
  /** Such a certificate left out an envelope of its list, because a backup had not vouched. */
  REFUSED_VOUCH,
  /** Such a batch held an envelope with good MACs and a bad signature. */
  VOUCHED_BAD_SIGNATURE,
  /** A Byzantine replica sent a batch whose vouch certificate proves nothing. */
  FORGED_VOUCHES,
  /** A correct primary sent a collected reply with backups' MACs. */
  COLLECTED_REPLY,
  /** A correct primary passed on a Byzantine backup's bad MAC. */
  BAD_MAC_COLLECTED,
  /** A Byzantine replica sent a collected reply that a correct backup's MAC does not fit. */
  FORGED_COLLECTED_REPLY,
  NEW_EPOCH,
  NEW_PROTOCOL,
  NEW_F,
  NEW_KEYS,
  NEW_MACHINE,
  /** A replica kept its trusted counter across epochs, with a start value above 0. */
  KEPT_COUNTER,
  /**
   * A replica that was silent at a reconfiguration stopped, because its stream could not go on from
   * the start value that it was given.
   */
  LOST_COUNTER,
  REVOKED_CLIENT,
  /** An admin's reconfiguration command was refused. */
  REFUSED_CHANGE,
  /** A whole epoch began and ended without some replica learning of it. */
  MISSED_EPOCH,
  /** A retiring replica served a part of a state transfer. */
  STATE_FROM_A_RETIRING_REPLICA,
  /** Two changes of correct admins waited for approval at once. */
  COMPETING_PROPOSALS,
  /** An approval came too late, because its proposal's lifetime was over. */
  LAPSED_BY_TIME,
  /** An approval came too late, because another proposal had ended the epoch. */
  LAPSED_BY_EPOCH,
  /** The Byzantine admin gave the last approval of a change, and so chose the replicas' answers. */
  BYZANTINE_LAST_APPROVER,
  /** A correct executor rolled back a slot that held an approval. */
  ROLLED_BACK_APPROVAL,
  /** One of three admins fetched state, after another had approved its backup. */
  APPROVED_BACKUP,
  /** A proactive recovery ended. */
  RECOVERY,
  /** A recovering replica had lost its log or its keys, and asked to rejoin with an empty log. */
  REJOIN,
  /** Another replica became faulty after a faulty one had recovered. */
  MORE_THAN_F_FAULTS,
  /** A proposal was carried out after a recovery had ended the epoch in which it was made. */
  PROPOSAL_ACROSS_A_RECOVERY,
  /** A client sends bursts of queries with much counted work. */
  HEAVY_QUERIES,
  /** A client sends envelopes that would take minutes to execute. */
  SLOW_ENVELOPES,
  /** A client sends queries that overflow the stack, on all replicas or on some. */
  UNFINISHABLE_QUERIES,
  /** A client sends one-round reads that take seconds each. */
  SLOW_READS,
  /** A correct client asks for more work than the replicas can do. */
  HONEST_OVERLOAD,
  /** The primary delays every request, and forces new epochs by recovering. */
  SLOW_PRIMARY,
  /** The primary holds back the requests of one client or one session. */
  STARVING_PRIMARY,
  /** The primary gives batches times that are far in the past. */
  STALE_TIMES,
  /** A backup reports false counter values for a replica that is down. */
  FALSE_COUNTERS,
  /** A backup keeps sending a progress report which says that it has nothing. */
  REPEATED_REPORTS;

  /** Returns whether this event can occur in a run of the given mode. */
  public boolean canOccurIn(RunMode mode) {
    if (mode == RunMode.SUSTAINED || compareTo(HEAVY_QUERIES) >= 0) {
      return mode == RunMode.SUSTAINED && compareTo(HEAVY_QUERIES) >= 0;
    }
    return compareTo(NEW_EPOCH) < 0
        || mode == (compareTo(RECOVERY) < 0 ? RunMode.EPOCHS : RunMode.RECOVERIES);
  }
}
