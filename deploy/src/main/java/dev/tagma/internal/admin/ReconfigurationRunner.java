package dev.tagma.internal.admin;

import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.Ed25519Signatures;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ChangeAuthors;
import dev.tagma.internal.epoch.ConfigBuilder;
import dev.tagma.internal.epoch.ConfigChange;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.epoch.Proposal;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.epoch.Readiness;
import dev.tagma.internal.epoch.ReadinessCheck;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.peer.AdminMessage;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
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
  private static final String ANOTHER_CAME_FIRST = "another change has come first";

  private final AdminClient admin;
  private final Consumer<String> warnings;

  /** The replicas' answers about a change that has no start values yet. */
  private record Answers(ConfigChange change, long lastSlot, ReadinessCheck check) {}

  public ReconfigurationRunner(AdminClient admin, Consumer<String> warnings) {
    this.admin = admin;
    this.warnings = warnings;
  }

  /**
   * Makes a change as an admin that needs no other approval, and returns the epochs up to and
   * including the new one.
   *
   * @param statuses the statuses that the replicas reported when the change was planned
   */
  public EpochChain decideAlone(
      ReplicaPoller.PollResult<ToClient.Status> statuses, ProposedAction.Change proposed)
      throws InterruptedException {
    Answers answers = ask(statuses, proposed);
    ConfigChange change = requireReady(answers);
    ChangeRefusedException.check(
        admin.order(new AdminCommand.Reconfigure(change, answers.lastSlot, proposed.time())));
    return awaitEpoch(
        change.epoch(), made -> Arrays.equals(made.withoutAuthors().encode(), change.encode()));
  }

  /**
   * Records a change as a proposal. A replica that could not follow yet causes only a warning,
   * since its operator has time until the last approval.
   */
  public Proposal propose(
      ReplicaPoller.PollResult<ToClient.Status> statuses, ProposedAction.Change proposed)
      throws InterruptedException {
    ask(statuses, proposed)
        .check
        .objections()
        .forEach(objection -> warnings.accept("as things are, " + objection));
    return new ProposalClient(admin).propose(proposed);
  }

  /** Gives a proposed change its last approval, and returns the epochs up to the new one. */
  public EpochChain approveLast(
      ReplicaPoller.PollResult<ToClient.Status> statuses, Digest id, ProposedAction.Change proposed)
      throws InterruptedException {
    Answers answers = ask(statuses, proposed);
    ConfigChange change = requireReady(answers);
    ChangeRefusedException.check(admin.order(new AdminCommand.Approve(
        id, change.firstPrimary(), List.copyOf(answers.check.answers().values()))));
    return awaitEpoch(
        change.epoch(),
        made -> made.authors().flatMap(ChangeAuthors::proposal).equals(Optional.of(id)));
  }

  /** Chooses the first primary, and asks the replicas whether they could run under the change. */
  private Answers ask(
      ReplicaPoller.PollResult<ToClient.Status> statuses, ProposedAction.Change proposed)
      throws InterruptedException {
    ClusterConfig old = statuses.cluster();
    // Wait only for the replicas that answered before. Slots pass during each wait, so waiting for
    // a replica that hangs could use up the slots within which the command must be ordered.
    Predicate<ReplicaId> awaited = statuses.reports().stream()
        .filter(report -> report.answer().isPresent())
        .map(ReplicaPoller.Report::replica)
        .collect(Collectors.toSet())::contains;
    // The current primary also leads the new epoch, unless it is being replaced or removed, or has
    // not answered.
    ConfigChange change = proposed.forEpoch(
        old,
        ConfigBuilder.chooseFirstPrimary(
                old,
                AdminClient.view(statuses),
                proposed.change().members().size() - proposed.change().witnesses(),
                awaited.and(replica -> !proposed.replaced().contains(replica)))
            .filter(unused -> proposed.change().rules().namesFirstPrimary())
            .orElse(new ReplicaId(0)));
    Duration timeout = proposed.force() ? FORCED_ANSWER_TIMEOUT : ANSWER_TIMEOUT;
    long lastSlot = AdminClient.reachedByCorrectReplica(
            admin.poller().status(awaited, timeout), status -> status.executed().slot())
        + (old.members().stream().anyMatch(member -> member.usig().backend().isTpm())
            ? MAX_DELAY_SLOTS_WITH_TPM
            : MAX_DELAY_SLOTS);
    Digest digest = Digest.of(change.encode());
    ReplicaPoller.PollResult<Readiness> poll = admin
        .poller()
        .ask(
            new AdminMessage.AskReady(change, lastSlot).encode(),
            in -> AdminMessage.readIf(in, AdminMessage.Ready.class)
                .filter(ready -> ready.lastSlot() == lastSlot)
                .map(AdminMessage.Ready::readiness),
            awaited,
            timeout);
    if (poll.cluster().epoch() != old.epoch()) {
      throw new ChangeRefusedException(ANOTHER_CAME_FIRST);
    }
    NavigableMap<ReplicaId, Readiness> answers = new TreeMap<>();
    Map<ReplicaId, String> reasons = new HashMap<>();
    for (ReplicaPoller.Report<Readiness> report : poll.reports()) {
      reasons.put(
          report.replica(),
          report.answer().isEmpty() ? report.failureReason() : "its answer is badly signed");
      report
          .answer()
          .filter(answer -> answer.replica().equals(report.replica())
              && answer.isAbout(digest, old, Ed25519Signatures.fastest()))
          .ifPresent(answer -> answers.put(report.replica(), answer));
    }
    return new Answers(
        change,
        lastSlot,
        new ReadinessCheck(
            old,
            proposed,
            answers,
            replica -> replica + " did not answer (" + reasons.get(replica) + ")"));
  }

  /**
   * Returns the change with its start values, or refuses it. Problems that do not refuse the change
   * become warnings.
   */
  private ConfigChange requireReady(Answers answers) {
    ConfigChange change;
    try {
      change = answers.check.complete(answers.change);
    } catch (ConfigException notReady) {
      throw new ChangeRefusedException(String.valueOf(notReady.getMessage()));
    }
    answers.check.objections().forEach(warnings);
    answers
        .check
        .silences()
        .forEach(silence -> warnings.accept(
            silence + ". It follows when it is back, or else says that it must be replaced"));
    return change;
  }

  /**
   * Waits for the certificate of an epoch, and checks that it is for this admin's change. The epoch
   * certificate decides the result even if the admin command's own outcome is unknown, as it is for
   * an admin that revokes itself.
   */
  private EpochChain awaitEpoch(long epoch, Predicate<ConfigChange> isOwn)
      throws InterruptedException {
    EpochChain epochs = admin.await(
        "the change may yet take effect, but epoch " + epoch + " has not begun",
        () -> Optional.of(admin.poller().epochs()).filter(known -> known.number() >= epoch));
    if (!isOwn.test(epochs.certificatesSince(epoch - 1).get(0).closing().change())) {
      throw new ChangeRefusedException(ANOTHER_CAME_FIRST);
    }
    return epochs;
  }
}
