package dev.tagma.internal.cluster;

import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Encodable;
import dev.tagma.internal.codec.Encoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.error.ConfigException;
import java.util.OptionalInt;

/**
 * An epoch's execution version, call budget and approval rules. The version fixes the rules by
 * which replicas execute batches and hash their state, including how the built-in services lay out
 * their data.
 *
 * <p>A log must be replayed under the version that first executed it. So the version never changes
 * within an epoch, and only {@code admin upgrade} raises it.
 *
 * <p>Every difference between the versions is a method of this record.
 */
public record ExecutionRules(int version, CallBudget budget, ApprovalRules approvals)
    implements Encodable {
  public static final int LATEST_VERSION = 2;

  public static final String CANNOT_BE_LOWERED = "the execution version cannot be lowered";

  /** The default rules of execution version 2. */
  public static final ExecutionRules VERSION_2 =
      new ExecutionRules(2, CallBudget.DEFAULT, ApprovalRules.DEFAULT);

  /** The rules of a new cluster. */
  public static final ExecutionRules LATEST = VERSION_2;

  /**
   * The rules of execution version 1. It meters nothing, so of this budget only the default time
   * limit applies. It has no proposals, so any one admin decides.
   */
  public static final ExecutionRules VERSION_1 = new ExecutionRules(
      1,
      new CallBudget(
          CallBudget.MAX.steps(),
          CallBudget.DEFAULT.depth(),
          CallBudget.MAX.allocatedBytes(),
          CallBudget.MAX.readBytes(),
          CallBudget.DEFAULT.millis()),
      new ApprovalRules(OptionalInt.of(1), ApprovalRules.DEFAULT.proposalSeconds()));

  /**
   * Reads the rules, which are the first field of an encoded {@code ClusterConfig} or
   * {@code ConfigChange}.
   */
  public static ExecutionRules read(Decoder in) {
    return read(in, LATEST_VERSION, "1 to " + LATEST_VERSION);
  }

  /**
   * Reads the rules that an admin command asks for, whose version must be that of these rules. The
   * error for another version becomes the command's result, so it names this version, which is the
   * same in every release that replays the command.
   */
  public ExecutionRules readRequested(Decoder in) {
    ExecutionRules requested = read(in, version, Integer.toString(version));
    MalformedException.require(requested.version == version, CANNOT_BE_LOWERED);
    return requested;
  }

  private static ExecutionRules read(Decoder in, int maxVersion, String versionsInError) {
    long version = in.number();
    MalformedException.require(
        1 <= version && version <= maxVersion,
        "it has execution version %s, and this release runs %s; use the release that wrote it"
            .formatted(version, versionsInError));
    return version == 1
        ? VERSION_1
        : new ExecutionRules((int) version, CallBudget.read(in), ApprovalRules.read(in));
  }

  public ExecutionRules withBudget(CallBudget newBudget) {
    return new ExecutionRules(version, newBudget, approvals);
  }

  public ExecutionRules withApprovals(ApprovalRules newApprovals) {
    requireVersion2("approvals");
    return new ExecutionRules(version, budget, newApprovals);
  }

  /**
   * Throws {@link ConfigException} under execution version 1.
   *
   * @param feature what needs version 2, as a noun in the plural
   */
  public void requireVersion2(String feature) {
    ConfigException.require(
        version >= 2, feature + " need execution version 2; run 'tagma admin upgrade' first");
  }

  /** Returns whether {@code admin upgrade} would raise the version. */
  public boolean isUpgradeDue() {
    return version < LATEST_VERSION;
  }

  /**
   * Returns whether a service's jar is metered, and sees only the JDK and Tagma's public API. In
   * version 1 the jar is not metered, and Tagma's own libraries take precedence over the libraries
   * in the jar.
   */
  public boolean isolatesService() {
    return version >= 2;
  }

  /**
   * Returns whether a client's work includes its operations, failures and steps, and not only its
   * bytes. If so, work and deleted values also bring the next checkpoint nearer, and a client is
   * suspended after many aborts.
   */
  public boolean countsAllWork() {
    return version >= 2;
  }

  /**
   * Returns whether a read-only client has a lower limit on its cached replies than other clients
   * have, so that it cannot make the replicas store much data.
   */
  public boolean limitsReadOnlyClients() {
    return version >= 2;
  }

  /**
   * Returns whether a failed call's reply includes the service's own message even if the JDK
   * created the exception (as {@code Objects.requireNonNull(name, "NO_NAME")} does) or threw its
   * cause. Version 1 leaves the message out in both cases.
   */
  public boolean keepsServiceMessages() {
    return version >= 2;
  }

  /**
   * Returns whether Tagma's own processes give the service a fixed default locale, time zone and
   * charset. In version 1 the service sees the JVM's own defaults, as it always does in a replica
   * that an application embeds.
   */
  public boolean fixesJvmDefaults() {
    return version >= 2;
  }

  /**
   * Returns whether a configuration names its first primary. In version 1 the first primary is
   * always replica 0.
   */
  public boolean namesFirstPrimary() {
    return version >= 2;
  }

  /**
   * Returns whether a replica that has not voted on a key renewal gets a start value that is no
   * higher than a correct replica has seen of its counter. In version 1 a Byzantine replica can
   * raise that start value by a window at each key renewal.
   */
  public boolean usesSeenStartValues() {
    return version >= 2;
  }

  /**
   * Returns whether a witness can be the primary. From version 2 on it cannot: a witness does not
   * know what a client's operations cost, and so cannot give clients fair turns.
   */
  public boolean allowsWitnessAsPrimary() {
    return version == 1;
  }

  /**
   * Returns whether the state holds proposals, and each configuration change records who proposed
   * and approved it.
   */
  public boolean hasProposals() {
    return version >= 2;
  }

  /**
   * Returns whether a service's name is checked against fixed ranges of characters. Version 1 asks
   * the JDK what a letter is, which depends on the JDK's version.
   */
  public boolean checksNamesByFixedRanges() {
    return version >= 2;
  }

  /** Returns whether a client can have the role {@code backup}, or be limited to key prefixes. */
  public boolean hasLimitedClients() {
    return version >= 2;
  }

  /**
   * Returns whether the key-value store records when its next key expires. Its commands then look
   * for expired keys only when there are some, and overwrite a value without reading it.
   */
  public boolean tracksNextExpiry() {
    return version >= 2;
  }

  /**
   * Reads the first primary of an encoded {@code ConfigChange}. Version 1 has no such field, so
   * there this reads nothing and returns replica 0.
   */
  public ReplicaId readFirstPrimary(Decoder in) {
    return namesFirstPrimary() ? ReplicaId.read(in) : new ReplicaId(0);
  }

  /** Writes the first primary, if this version has that field. See {@link #readFirstPrimary}. */
  public void writeFirstPrimary(Encoder out, ReplicaId primary) {
    if (namesFirstPrimary()) {
      out.value(primary);
    }
  }

  @Override
  public void writeTo(Encoder out) {
    out.number(version);
    if (version > 1) {
      out.value(budget).value(approvals);
    }
  }
}
