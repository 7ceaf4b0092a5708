package dev.tagma.internal.admin;

import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.CounterStartValues;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.text.Text;
import dev.tagma.internal.time.Clock;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Carries out a configuration change. It asks the replicas whether they could run in the new
 * configuration, has the admin command ordered, and waits for the epoch certificate.
 */
public final class ReconfigurationRunner {
  /**
   * How many slots may pass between asking the replicas whether they are ready and ordering the
   * admin command. Replicas must keep their streams untruncated for that many slots.
   */
  private static final int MAX_DELAY_SLOTS = 16_384;

  /**
   * The limit that replaces {@link #MAX_DELAY_SLOTS} if any replica's counter is a TPM. A TPM
   * allows only a few slots a second, so far fewer slots pass in the same time.
   */
  private static final int MAX_DELAY_SLOTS_WITH_TPM = 2_048;

  private static final Duration ANSWER_TIMEOUT = Duration.ofSeconds(10);
  private static final Duration FORCED_ANSWER_TIMEOUT = Duration.ofSeconds(1);

  /** Thrown when a configuration change has not taken effect, and never will. */
  public static final class ChangeRefusedException extends FatalException {
    ChangeRefusedException(String reason) {
      super("nothing has changed: " + reason);
    }
  }

  private final AdminClient admin;
  private final Consumer<String> warnings;
  private final boolean force;

  /**
   * Creates a runner.
   *
   * @param force whether to go on even if replicas object or are silent, since a faulty replica
   *     could otherwise block the change for ever
   */
  public ReconfigurationRunner(AdminClient admin, Consumer<String> warnings, boolean force) {
    this.admin = admin;
    this.warnings = warnings;
    this.force = force;
  }

  /**
   * Carries out a plan, and returns the epochs up to and including the new one.
   *
   * @param statuses the statuses that the replicas reported when the plan was begun
   */
  public EpochChain run(
      ReplicaPoller.PollResult<ToClient.Status> statuses, ReconfigurationPlan plan)
      throws InterruptedException {
    ConfigBuilder builder = plan.configBuilder();
    Set<ReplicaId> replaced = plan.replaced();
    ClusterConfig old = builder.old();
    // Wait only for the replicas that answered before. Slots pass during each wait, so waiting for
    // a replica that hangs could use up the slots within which the command must be ordered.
    Predicate<ReplicaId> awaited = statuses.reports().stream()
        .filter(report -> report.answer().isPresent())
        .map(ReplicaPoller.Report::replica)
        .collect(Collectors.toSet())::contains;
    // The current primary also leads the new epoch, unless it is being replaced or removed, or has
    // not answered.
    builder.setFirstPrimary(
        AdminClient.view(statuses), awaited.and(replica -> !replaced.contains(replica)));
    ConfigChange withoutStartValues = builder.buildChange();
    Duration timeout = force ? FORCED_ANSWER_TIMEOUT : ANSWER_TIMEOUT;
    long lastSlot = AdminClient.reachedByCorrectReplica(
            admin.poller().status(awaited, timeout), status -> status.executed().slot())
        + (old.members().stream().anyMatch(member -> member.usig().backend().isTpm())
            ? MAX_DELAY_SLOTS_WITH_TPM
            : MAX_DELAY_SLOTS);
    ReplicaPoller.PollResult<AdminMessage.Ready> poll = admin
        .poller()
        .ask(
            new AdminMessage.AskReady(withoutStartValues, lastSlot).encode(),
            in -> AdminMessage.readIf(in, AdminMessage.Ready.class)
                .filter(ready -> ready.lastSlot() == lastSlot),
            awaited,
            timeout);
    if (poll.cluster().epoch() != old.epoch()) {
      throw new ChangeRefusedException("another change has come first");
    }
    checkReadiness(poll, builder.build(), replaced);

    Map<ReplicaId, List<Long>> counters = new TreeMap<>();
    poll.reports()
        .forEach(report ->
            report.answer().ifPresent(ready -> counters.put(report.replica(), ready.counters())));
    ConfigChange change = CounterStartValues.assign(withoutStartValues, old, counters);
    List<ReplicaId> disputed = CounterStartValues.disputed(change, old, counters);
    if (!force && !disputed.isEmpty()) {
      throw new ChangeRefusedException("the replicas disagree on the counter of " + disputed.get(0)
          + ", which did not answer and might stop for good. Start it or replace it;"
          + " --force goes on regardless");
    }
    CallOutcome outcome = admin.order(new AdminCommand.Reconfigure(
        change,
        lastSlot,
        plan.setsTime() ? OptionalLong.of(Clock.SYSTEM.wallMillis()) : OptionalLong.empty()));
    if (outcome instanceof CallOutcome.Threw threw) {
      throw new ChangeRefusedException(Text.printable(threw.message()));
    }
    if (outcome instanceof CallOutcome.NotExecuted not) {
      throw new ChangeRefusedException(not.reason());
    }
    return awaitEpochCertificate(change);
  }

  /**
   * Refuses the change unless a quorum has answered. Without {@code force}, it also refuses if a
   * replica that stays objects, or if more than the new f of those replicas are silent. Problems
   * that do not refuse the change become warnings.
   */
  private void checkReadiness(
      ReplicaPoller.PollResult<AdminMessage.Ready> poll,
      ClusterConfig next,
      Set<ReplicaId> replaced) {
    if (poll.answers().size() < poll.cluster().quorum()) {
      throw new ChangeRefusedException("only %s replicas have said whether they could follow"
          .formatted(poll.answers().size()));
    }
    List<String> objections = new ArrayList<>();
    List<String> silences = new ArrayList<>();
    for (ReplicaPoller.Report<AdminMessage.Ready> report : poll.reports()) {
      ReplicaId replica = report.replica();
      if (replica.index() >= next.size() || replaced.contains(replica)) {
        continue;
      }
      if (report.answer().isEmpty()) {
        silences.add(replica + " did not answer (" + report.failureReason() + ")");
      }
      report
          .answer()
          .filter(ready -> !ready.objection().isEmpty())
          .ifPresent(ready ->
              objections.add(replica + " could not follow: " + Text.printable(ready.objection())));
    }
    if (!force && !objections.isEmpty()) {
      throw new ChangeRefusedException(
          String.join("; ", objections) + ". --force goes on regardless");
    }
    if (!force && silences.size() > next.f()) {
      throw new ChangeRefusedException("the new epoch would have no quorum, since "
          + String.join(" and ", silences) + ". --force goes on regardless");
    }
    objections.forEach(warnings);
    silences.forEach(silence -> warnings.accept(
        silence + ". It follows when it is back, or else says that it must be replaced"));
  }

  /**
   * Waits for the certificate of the change's epoch, and checks that it is for this change. The
   * epoch certificate decides the result even if the admin command's own outcome is unknown, as it
   * is for an admin that revokes itself.
   */
  private EpochChain awaitEpochCertificate(ConfigChange change) throws InterruptedException {
    EpochChain epochs = admin.await(
        "the change may yet take effect, but epoch " + change.epoch() + " has not begun",
        () ->
            Optional.of(admin.poller().epochs()).filter(known -> known.number() >= change.epoch()));
    if (!Arrays.equals(
        epochs.certificatesSince(change.epoch() - 1).get(0).closing().change().encode(),
        change.encode())) {
      throw new ChangeRefusedException("another change has come first");
    }
    return epochs;
  }
}
