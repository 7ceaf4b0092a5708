package dev.tagma.internal.admin;

import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Change;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.epoch.Draft;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.epoch.StartValues;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.util.Text;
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
 * Takes a change through the replicas: it asks whether they could follow, has it ordered, and
 * awaits the proof.
 */
public final class Enactment {
  /**
   * How many slots may pass between the question and the decree. Replicas keep their streams whole
   * that long, and a TPM makes few slots a second.
   */
  private static final int SLOTS = 16_384;

  private static final int SLOTS_WITH_A_TPM = 2_048;
  private static final Duration PATIENCE = Duration.ofSeconds(10);
  private static final Duration FORCED_PATIENCE = Duration.ofSeconds(1);

  /** Says that a change has not taken effect, and never will. */
  public static final class Refused extends Halt {
    Refused(String reason) {
      super("nothing has changed: " + reason);
    }
  }

  private final Admin admin;
  private final Consumer<String> warnings;
  private final boolean force;

  /** With {@code force} it goes on though replicas object, as a faulty one could for ever. */
  public Enactment(Admin admin, Consumer<String> warnings, boolean force) {
    this.admin = admin;
    this.warnings = warnings;
    this.force = force;
  }

  /**
   * Returns the epochs up to the new one.
   *
   * @param survey what the replicas said when the proposal was begun
   */
  public Epochs run(Canvass.Poll<ToClient.Status> survey, Proposal proposal)
      throws InterruptedException {
    Draft draft = proposal.draft();
    Set<ReplicaId> replaced = proposal.replaced();
    Cluster old = draft.old();
    // Slots pass while it waits, so a replica that hangs must not be waited for.
    Predicate<ReplicaId> awaited = survey.reports().stream()
        .filter(report -> report.answer().isPresent())
        .map(Canvass.Report::replica)
        .collect(Collectors.toSet())::contains;
    // The primary stays, unless it is leaving or silent.
    draft.setFirstPrimary(Admin.view(survey), awaited.and(replica -> !replaced.contains(replica)));
    Change bare = draft.change();
    Duration patience = force ? FORCED_PATIENCE : PATIENCE;
    long lastSlot = Admin.reached(
            admin.canvass().status(awaited, patience),
            status -> status.executed().slot())
        + (old.members().stream().anyMatch(member -> member.usig().backend().isTpm())
            ? SLOTS_WITH_A_TPM
            : SLOTS);
    Canvass.Poll<AdminMessage.Ready> poll = admin
        .canvass()
        .ask(
            new AdminMessage.AskReady(bare, lastSlot).encode(),
            in -> AdminMessage.readIf(in, AdminMessage.Ready.class)
                .filter(ready -> ready.lastSlot() == lastSlot),
            awaited,
            patience);
    if (poll.cluster().epoch() != old.epoch()) {
      throw new Refused("another change has come first");
    }
    judge(poll, draft.next(), replaced);

    Map<ReplicaId, List<Long>> counters = new TreeMap<>();
    poll.reports()
        .forEach(report ->
            report.answer().ifPresent(ready -> counters.put(report.replica(), ready.counters())));
    Change change = StartValues.add(bare, old, counters);
    List<ReplicaId> disputed = StartValues.disputed(change, old, counters);
    if (!force && !disputed.isEmpty()) {
      throw new Refused("the replicas disagree on the counter of " + disputed.get(0)
          + ", which did not answer and might stop for good. Start it or replace it;"
          + " --force goes on regardless");
    }
    Outcome outcome = admin.order(new Decree.Reconfigure(
        change,
        lastSlot,
        proposal.setsTime() ? OptionalLong.of(Clock.SYSTEM.wallMillis()) : OptionalLong.empty()));
    if (outcome instanceof Outcome.Threw threw) {
      throw new Refused(Text.printable(threw.message()));
    }
    if (outcome instanceof Outcome.NotExecuted not) {
      throw new Refused(not.reason());
    }
    return awaitProof(change);
  }

  private void judge(Canvass.Poll<AdminMessage.Ready> poll, Cluster next, Set<ReplicaId> replaced) {
    if (poll.answers().size() < poll.cluster().quorum()) {
      throw new Refused("only %s replicas have said whether they could follow"
          .formatted(poll.answers().size()));
    }
    List<String> objections = new ArrayList<>();
    List<String> silences = new ArrayList<>();
    for (Canvass.Report<AdminMessage.Ready> report : poll.reports()) {
      ReplicaId replica = report.replica();
      if (replica.index() >= next.size() || replaced.contains(replica)) {
        continue;
      }
      if (report.answer().isEmpty()) {
        silences.add(replica + " did not answer (" + report.trouble() + ")");
      }
      report
          .answer()
          .filter(ready -> !ready.objection().isEmpty())
          .ifPresent(ready ->
              objections.add(replica + " could not follow: " + Text.printable(ready.objection())));
    }
    if (!force && !objections.isEmpty()) {
      throw new Refused(String.join("; ", objections) + ". --force goes on regardless");
    }
    if (!force && silences.size() > next.f()) {
      throw new Refused("the new epoch would have no quorum, since "
          + String.join(" and ", silences) + ". --force goes on regardless");
    }
    objections.forEach(warnings);
    silences.forEach(silence -> warnings.accept(
        silence + ". It follows when it is back, or else says that it must be replaced"));
  }

  /**
   * The proof decides, also if the decree's own outcome is unknown, as for an admin that revokes
   * itself.
   */
  private Epochs awaitProof(Change change) throws InterruptedException {
    Epochs epochs = admin.await(
        "the change may yet take effect, but epoch " + change.epoch() + " has not begun",
        () -> Optional.of(admin.canvass().epochs())
            .filter(known -> known.number() >= change.epoch()));
    if (!Arrays.equals(
        epochs.since(change.epoch() - 1).get(0).closing().change().encode(), change.encode())) {
      throw new Refused("another change has come first");
    }
    return epochs;
  }
}
