package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;

/**
 * The rules by which replicas execute batches and hash their state, the layouts of the built-in
 * services included. A log must be replayed under the version that first ran it, so an epoch keeps
 * its version, and only {@code admin upgrade} raises it.
 *
 * <p>Every difference between the versions is a method of this record.
 */
public record ExecutionRules(int version, Budget budget) implements Encodable {
  public static final int LATEST_VERSION = 2;

  /** The rules of a new cluster. */
  public static final ExecutionRules LATEST = new ExecutionRules(LATEST_VERSION, Budget.DEFAULT);

  /** Version 1 counts nothing against a budget. Only the default time limit applies to it. */
  public static final ExecutionRules VERSION_1 = new ExecutionRules(
      1,
      new Budget(
          Budget.MAX.steps(),
          Budget.DEFAULT.depth(),
          Budget.MAX.allocatedBytes(),
          Budget.MAX.readBytes(),
          Budget.DEFAULT.millis()));

  /** Reads the first field of an encoded configuration or change. */
  public static ExecutionRules read(Decoder in) {
    long version = in.number();
    MalformedException.require(
        1 <= version && version <= LATEST_VERSION,
        "it has execution version %s, and this release runs 1 to %s; use the release that wrote it"
            .formatted(version, LATEST_VERSION));
    return version == 1 ? VERSION_1 : new ExecutionRules((int) version, Budget.read(in));
  }

  /** Returns whether {@code admin upgrade} would raise the version. */
  public boolean isUpgradeDue() {
    return version < LATEST_VERSION;
  }

  /**
   * Returns whether a service's jar is metered, and sees only the JDK and the API. In version 1 it
   * is not metered, and Tagma's own libraries take precedence over those in the jar.
   */
  public boolean isolatesService() {
    return version >= 2;
  }

  /**
   * Returns whether operations, failures and steps count as work beside bytes, work brings the next
   * checkpoint nearer, and a client is held back after many aborts.
   */
  public boolean countsAllWork() {
    return version >= 2;
  }

  /** Returns whether a read-only client has a lower limit on its cached replies than others. */
  public boolean limitsReadOnlyClients() {
    return version >= 2;
  }

  /**
   * Returns whether a reply has a service's own message also if the JDK made the exception for it,
   * or threw the exception's cause. Version 1 leaves those messages out.
   */
  public boolean keepsOwnMessages() {
    return version >= 2;
  }

  /**
   * Returns whether a replica's process gives its service a fixed default locale, time zone and
   * charset. In version 1 they are the host's.
   */
  public boolean fixesJvmDefaults() {
    return version >= 2;
  }

  /** Returns whether an epoch names its first primary. In version 1 that is always replica 0. */
  public boolean namesFirstPrimary() {
    return version >= 2;
  }

  /**
   * Returns whether a renewal begins a silent replica's stream at a counter value that a correct
   * replica has seen. In version 1 a liar can raise that value by a window at each renewal.
   */
  public boolean startsAtSeenValues() {
    return version >= 2;
  }

  /**
   * Returns whether a witness takes its turn as the primary. From version 2 on it does not, since
   * it cannot know what a client's operations cost, and so cannot share out turns fairly.
   */
  public boolean letsWitnessesLead() {
    return version == 1;
  }

  /** Returns whether a change of epoch may set the agreed time back. */
  public boolean letsAdminsSetTime() {
    return version >= 2;
  }

  /** Reads the first primary of an encoded change, in which version 1 has none. */
  public ReplicaId readFirstPrimary(Decoder in) {
    return namesFirstPrimary() ? ReplicaId.read(in) : new ReplicaId(0);
  }

  /** Writes what {@link #readFirstPrimary} reads. */
  public void writeFirstPrimary(Encoder out, ReplicaId primary) {
    if (namesFirstPrimary()) {
      out.value(primary);
    }
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(version);
    if (version > 1) {
      out.value(budget);
    }
  }
}
