package dev.tagma.internal.minbft;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.minbft.Header.Vote;
import dev.tagma.internal.minbft.Message.Certified;
import dev.tagma.internal.minbft.Message.Confirmed;
import dev.tagma.internal.minbft.Message.Proof;
import dev.tagma.internal.protocol.Host;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** All that a replica carries from one view into the next. */
record Memory(Streams streams, OwnStream own, Checkpoints checkpoints, Certificates certificates) {
  static Memory empty(Host host) {
    Streams streams = new Streams(host.cluster());
    return new Memory(
        streams,
        new OwnStream(host, streams.of(host.self())),
        new Checkpoints(host, streams),
        new Certificates(host.cluster()));
  }

  /** Takes a record of the log, other than {@link Entry.Entered}. */
  void recover(Host host, Entry entry) {
    if (entry instanceof Entry.Sealed sealed) {
      own.recover(sealed.bundle(), false);
    } else if (entry instanceof Entry.Queued queued) {
      own.recoverQueued(queued.bundle());
    } else if (entry instanceof Entry.Held held) {
      own.bequest().promise(held);
    } else if (entry instanceof Entry.Spent spent && spent.standIn() instanceof Certified standIn) {
      own.bequest().add(standIn);
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof Proof proof) {
      checkpoints.apply(proof);
      streams.all().forEach(ReplicaStream::resume);
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof Confirmed confirmed) {
      certificates.add(confirmed);
    } else if (entry instanceof Entry.Kept kept && kept.message() instanceof Certified certified) {
      streams.of(certified.bundle().sender()).restore(certified);
      if (certified.bundle().sender().equals(host.self())) {
        own.recover(certified.bundle(), true);
        own.bequest().add(certified);
      }
    }
  }

  /**
   * Logs all of it that a VIEW-CHANGE could show, whether or not this replica first votes in a
   * view.
   */
  void logAgain(Host host, long view) {
    Set<Message> needed = new LinkedHashSet<>();
    checkpoints.stableProof().ifPresent(needed::add);
    needed.addAll(certificates.prune(own.lastVote(), checkpoints.stableSlot()));
    streams.all().forEach(ReplicaStream::forgetLogged);
    Cluster cluster = host.cluster();
    for (ReplicaId owner : List.of(
        host.self(),
        cluster.primary(view),
        cluster.primary(own.lastVote().map(Vote::view).orElse(view)))) {
      needed.addAll(streams.of(owner).takeUnlogged());
    }
    needed.forEach(message -> host.logLazily(new Entry.Kept(message)));
    own.bequest().logAgain(host);
    own.logUncertified();
  }

  /** Returns what this replica shows for a view, once its stream ends with the VIEW-CHANGE. */
  Evidence evidence(Host host, long view) {
    long stable = checkpoints.stableSlot();
    Evidence.Excerpt shown =
        streams.of(host.self()).excerpt(bundle -> bundle.counter() <= own.lastAt());
    Optional<Vote> vote = shown.highestVote(stable);
    Optional<Confirmed> voted =
        vote.map(highest -> certificates.of(highest.view()).orElseThrow().above(stable));
    Evidence.Excerpt primary = voted
        .filter(confirmed ->
            vote.orElseThrow().slot() > Math.max(stable, confirmed.base().end()))
        .map(confirmed -> streams
            .of(host.cluster().primary(confirmed.view()))
            .excerpt(bundle -> bundle.view() <= confirmed.view()))
        .orElse(Evidence.Excerpt.NONE);
    return new Evidence(host.self(), view, checkpoints.stableProof(), shown, voted, primary);
  }
}
