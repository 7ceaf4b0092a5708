package dev.tagma.internal.pbft.sim;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.pbft.Message;
import dev.tagma.internal.pbft.Message.Commit;
import dev.tagma.internal.pbft.Message.Decided;
import dev.tagma.internal.pbft.Message.NewView;
import dev.tagma.internal.pbft.Message.Shown;
import dev.tagma.internal.pbft.Message.ViewChange;
import dev.tagma.internal.pbft.Message.Vote;
import dev.tagma.internal.pbft.Past;
import dev.tagma.internal.pbft.Past.Stamp;
import dev.tagma.internal.pbft.Run;
import dev.tagma.internal.sim.ProtocolKit;
import dev.tagma.internal.sim.RandomRun;
import dev.tagma.internal.sim.Violation;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.NavigableMap;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Supplier;

/**
 * Checks that correct replicas keep their own promises, also across restarts, and that they decide
 * one batch for a slot.
 */
final class PromiseWatcher implements ProtocolKit.Watcher {
  private record Content(long slot, Digest batch) {}

  /** What one correct replica has said and heard. */
  private static final class Dossier {
    long entered;
    final NavigableMap<Long, Map<Long, Digest>> votesBySlot = new TreeMap<>();

    /** The COMMITs that it can have sent only because the batch had prepared. */
    final NavigableMap<Long, Set<Stamp>> preparedBySlot = new TreeMap<>();

    final Map<Content, Map<Long, Integer>> commitsHeardByView = new HashMap<>();
    final Set<Content> decisionsHeard = new HashSet<>();
  }

  private final Cluster cluster;
  private final Map<ReplicaId, Dossier> dossiers = new HashMap<>();
  private final Map<Long, Digest> decided = new HashMap<>();

  PromiseWatcher(Cluster cluster) {
    this.cluster = cluster;
  }

  @Override
  public void sent(ReplicaId sender, Decoder in) {
    Message message = Message.read(in);
    if (message instanceof Vote vote) {
      onVotes(sender, vote.view(), vote.batches());
      onCommits(sender, vote.view(), vote.commits());
    } else if (message instanceof Commit commit) {
      onCommits(sender, commit.view(), commit.batches());
    } else if (message instanceof Decided statement) {
      statement
          .batches()
          .forEach((batch, slot) -> Violation.checkAgreed(decided, slot, batch, "decisions"));
    } else if (message instanceof ViewChange change) {
      onShown(sender, change.shown());
    } else if (message instanceof NewView newView) {
      newView.viewChanges().stream()
          .filter(each -> each.signature().signer().equals(sender))
          .forEach(own -> onShown(sender, own.shown()));
    }
  }

  @Override
  public void delivered(ReplicaId receiver, Decoder in) {
    Message message = Message.read(in);
    Dossier dossier = dossier(receiver);
    if (message instanceof Vote vote) {
      hear(dossier, vote.view(), vote.commits());
    } else if (message instanceof Commit commit) {
      hear(dossier, commit.view(), commit.batches());
    } else if (message instanceof Decided statement) {
      statement
          .batches()
          .forEach((batch, slot) -> dossier.decisionsHeard.add(new Content(slot, batch)));
    }
  }

  @Override
  public Set<RandomRun.Event> events() {
    return Set.of();
  }

  private void onVotes(ReplicaId sender, long view, Run run) {
    Dossier dossier = speakIn(view, sender);
    run.forEach((batch, slot) -> check(
        dossier
            .votesBySlot
            .computeIfAbsent(slot, unused -> new TreeMap<>())
            .computeIfAbsent(view, unused -> batch)
            .equals(batch),
        () -> sender + " voted twice for slot " + slot + " in view " + view));
  }

  private void onCommits(ReplicaId sender, long view, Run run) {
    Dossier dossier = speakIn(view, sender);
    run.forEach((batch, slot) -> {
      if (!mayKnowCommitted(dossier, view, new Content(slot, batch))) {
        dossier
            .preparedBySlot
            .computeIfAbsent(slot, unused -> new LinkedHashSet<>())
            .add(new Stamp(view, batch));
      }
    });
  }

  /** Its own COMMIT is among those that count in an earlier view, and is in question in this. */
  private boolean mayKnowCommitted(Dossier dossier, long view, Content content) {
    return dossier.decisionsHeard.contains(content)
        || dossier.commitsHeardByView.getOrDefault(content, Map.of()).entrySet().stream()
            .anyMatch(
                heard -> heard.getValue() + (heard.getKey() < view ? 1 : 0) >= cluster.quorum());
  }

  private void onShown(ReplicaId sender, Shown shown) {
    Dossier dossier = dossier(sender);
    dossier.entered = Math.max(dossier.entered, shown.view());
    Map<Long, Past> pasts = new HashMap<>();
    shown.slots().forEach(past -> pasts.put(past.slot(), past));
    long low = shown.low(cluster);
    dossier
        .votesBySlot
        .tailMap(low, false)
        .forEach((slot, votes) -> votes.forEach((view, batch) -> check(
            view >= shown.view()
                || (pasts.containsKey(slot) && pasts.get(slot).supports(new Stamp(view, batch))),
            () -> sender + "'s VIEW-CHANGE hides its vote for slot " + slot + " in view " + view)));
    dossier
        .preparedBySlot
        .tailMap(low, false)
        .forEach((slot, stamps) -> stamps.forEach(sent -> check(
            sent.view() >= shown.view()
                || Optional.ofNullable(pasts.get(slot))
                    .flatMap(Past::prepared)
                    .filter(last -> last.view() > sent.view() || last.equals(sent))
                    .isPresent(),
            () -> sender + "'s VIEW-CHANGE hides that slot " + slot + " prepared in view "
                + sent.view())));
  }

  private Dossier speakIn(long view, ReplicaId sender) {
    Dossier dossier = dossier(sender);
    check(view >= dossier.entered, () -> sender + " voted in view " + view + ", which it had left");
    dossier.entered = view;
    return dossier;
  }

  private static void hear(Dossier dossier, long view, Run commits) {
    commits.forEach((batch, slot) -> dossier
        .commitsHeardByView
        .computeIfAbsent(new Content(slot, batch), unused -> new TreeMap<>())
        .merge(view, 1, Integer::sum));
  }

  private Dossier dossier(ReplicaId replica) {
    return dossiers.computeIfAbsent(replica, unused -> new Dossier());
  }

  private static void check(boolean holds, Supplier<String> otherwise) {
    Violation.check(holds, Violation.Property.AGREE, otherwise);
  }
}
