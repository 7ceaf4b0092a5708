package dev.tagma.internal.epoch;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.text.Text;
import java.util.List;
import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;
import java.util.function.Function;
import java.util.stream.Stream;

/**
 * The rules that decide from the replicas' answers whether a configuration change may go ahead.
 * Execution applies them at a proposal's last approval, so the messages of their exceptions are
 * part of the execution version. An admin that decides alone applies them in its own process.
 *
 * @param old the current configuration
 * @param answers the answers of the replicas that gave one
 * @param describeSilence says of a replica without an answer that it did not answer
 */
public record ReadinessCheck(
    ClusterConfig old,
    ProposedAction.Change proposed,
    NavigableMap<ReplicaId, Readiness> answers,
    Function<ReplicaId, String> describeSilence) {
  /**
   * Returns the change with its start values. It throws {@link ConfigException} unless a quorum has
   * answered. Unless the change is forced, it also throws if a replica that stays objects, if more
   * than the new f of those replicas are silent, or if a silent replica's start value is disputed.
   * Only an admin that decides alone can force a disputed value, or give new keys or a new counter
   * to a silent replica without force.
   */
  public ConfigChange complete(ConfigChange change) {
    ConfigException.require(
        answers.size() >= old.quorum(),
        "only %s replicas have said whether they could follow".formatted(answers.size()));
    requireUnlessForced(objections().isEmpty(), String.join("; ", objections()));
    requireUnlessForced(
        silences().size() <= change.f(),
        "the new epoch would have no quorum, since " + String.join(" and ", silences()));
    // The last approver chooses whose answers are missing. It could otherwise hide the objection of
    // a replica that has lost the new keys or the new counter, and so put that replica out for
    // good.
    if (old.approvalsNeeded() > 1) {
      ClusterConfig next = change.applyTo(old);
      staying()
          .filter(replica ->
              !proposed.keepKeys().contains(replica) || !next.hasSameCounter(replica, old))
          .forEach(replica -> requireUnlessForced(
              answers.containsKey(replica),
              describeSilence.apply(replica)
                  + ", and must confirm that it has its new keys or counter"));
    }
    Map<ReplicaId, List<Long>> counters = new TreeMap<>();
    answers.forEach((replica, answer) -> counters.put(replica, answer.counters()));
    ConfigChange complete = CounterStartValues.assign(change, old, counters);
    for (ReplicaId replica : CounterStartValues.disputed(complete, old, counters)) {
      String problem = "the replicas disagree on the counter of " + replica
          + ", which did not answer and might stop for good. Start it or replace it";
      // The last approver chooses whose answers are missing. If force overrode a dispute, a faulty
      // approver and a faulty replica could stop any correct replica.
      ConfigException.require(old.approvalsNeeded() == 1, problem);
      requireUnlessForced(false, problem);
    }
    return complete;
  }

  /** Returns a sentence for each replica that stays and objects. */
  public List<String> objections() {
    return staying()
        .map(answers::get)
        .filter(answer -> answer != null && !answer.objection().isEmpty())
        .map(
            answer -> answer.replica() + " could not follow: " + Text.printable(answer.objection()))
        .toList();
  }

  /** Returns a sentence for each replica that stays and has not answered. */
  public List<String> silences() {
    return staying()
        .filter(replica -> !answers.containsKey(replica))
        .map(describeSilence)
        .toList();
  }

  /** Returns the replicas whose present processes take part in the next epoch. */
  private Stream<ReplicaId> staying() {
    return old.replicas().stream()
        .filter(replica -> replica.index() < proposed.change().members().size()
            && !proposed.replaced().contains(replica));
  }

  private void requireUnlessForced(boolean condition, String problem) {
    ConfigException.require(
        condition || proposed.force(),
        problem
            + (old.approvalsNeeded() == 1
                ? ". --force goes on regardless"
                : ". A proposal that is made with --force goes on regardless"));
  }
}
