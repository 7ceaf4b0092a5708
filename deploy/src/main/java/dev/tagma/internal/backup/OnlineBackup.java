package dev.tagma.internal.backup;

import dev.tagma.Bytes;
import dev.tagma.internal.admin.Admin;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.Snapshot;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.replica.PeerMessage;
import dev.tagma.internal.replica.StateFetcher;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntConsumer;
import java.util.stream.Collectors;

/**
 * Fetches a stable checkpoint from a running cluster, as a replica that lags would. Each piece is
 * checked against the certified root, so it does not matter who supplies it.
 */
public final class OnlineBackup {
  private static final long FLUSH_BYTES = 16 << 20;

  /**
   * Checkpoints pass while it waits for a replica that hangs, so it waits longer only if it must.
   */
  private static final long FIRST_WAIT_MILLIS = 100;

  private static final long LAST_WAIT_MILLIS = 3_200;

  /** A fetch that stalls turns to a newer checkpoint, but not before this time, which doubles. */
  private static final long FIRST_ATTEMPT_MILLIS = 2_000;

  private static final int ATTEMPTS = 7;

  private record Arrival(ReplicaId from, Bytes message) {}

  private final Admin admin;
  private final IntConsumer progress;
  private final StoredState state;

  /**
   * It holds one of each replica, since each has one question at a time. What is dropped is asked
   * again.
   */
  private final BlockingQueue<Arrival> arrivals = new ArrayBlockingQueue<>(Limits.REPLICAS);

  private final AtomicLong questions = new AtomicLong();

  private OnlineBackup(Admin admin, Workspace space, IntConsumer progress) {
    this.admin = admin;
    this.progress = progress;
    state = StoredState.empty(space.store(), 0, admin.folder().cluster().digest());
  }

  /** Fills a workspace with a state that holds every write acknowledged before this call. */
  public static BackupFile.Header take(Admin admin, Workspace space, IntConsumer progress)
      throws InterruptedException {
    admin.survey();
    OnlineBackup backup = new OnlineBackup(admin, space, progress);
    long slot = backup.orderCheckpoint();
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
      AtomicLong wait = new AtomicLong(FIRST_WAIT_MILLIS);
      BackupFile.Header header = admin.await(
          "no checkpoint has become stable",
          () -> backup.certified(
              slot,
              Duration.ofMillis(wait.getAndUpdate(last -> Math.min(2 * last, LAST_WAIT_MILLIS)))));
      // An epoch's last checkpoint holds the next configuration, whose replicas will certify it
      // again.
      if (backup.fetch(header, FIRST_ATTEMPT_MILLIS << attempt)
          && BackupFile.holdsConfiguration(space.store(), header)) {
        progress.accept(100);
        return header;
      }
    }
    throw new Halt("the replicas have stopped serving their state, " + ATTEMPTS
        + " times; 'tagma status' shows where they stand");
  }

  private long orderCheckpoint() {
    Outcome outcome = admin.order(new Decree.Checkpoint());
    if (outcome instanceof Outcome.Done done) {
      return Decoder.decode(done.result(), Decoder::number);
    }
    throw new Halt(
        "the cluster has not taken a checkpoint; 'tagma status' shows where the replicas stand");
  }

  private Optional<BackupFile.Header> certified(long fromSlot, Duration patience)
      throws InterruptedException {
    Canvass.Poll<AdminMessage.Stored> poll = admin
        .canvass()
        .ask(
            new AdminMessage.AskStored().encode(),
            in -> AdminMessage.readIf(in, AdminMessage.Stored.class),
            replica -> true,
            patience);
    Map<Snapshot, List<Signature>> signed = new HashMap<>();
    for (Canvass.Report<AdminMessage.Stored> report : poll.reports()) {
      report.answer().stream()
          .flatMap(stored -> stored.checkpoints().stream())
          .filter(each -> each.checkpoint().slot() >= fromSlot
              && each.signature().signer().equals(report.replica()))
          .collect(Collectors.toMap(
              AdminMessage.Stored.Signed::checkpoint,
              AdminMessage.Stored.Signed::signature,
              (first, again) -> first))
          .forEach((checkpoint, signature) ->
              signed.computeIfAbsent(checkpoint, unused -> new ArrayList<>()).add(signature));
    }
    return signed.entrySet().stream()
        .map(entry -> new BackupFile.Header(poll.cluster(), entry.getKey(), entry.getValue()))
        .filter(BackupFile.Header::isCertified)
        .max(Comparator.comparingLong(header -> header.checkpoint().slot()));
  }

  /** Returns false if it stalls. What it has fetched by then is kept. */
  private boolean fetch(BackupFile.Header header, long leastMillis) throws InterruptedException {
    admin.canvass().listen((from, message) -> {
      if (message.length > 0
          && message[0] == AdminMessage.ADMIN
          && arrivals.stream().noneMatch(each -> each.from().equals(from))) {
        arrivals.add(new Arrival(from, Bytes.of(message)));
      }
    });
    StateDiff diff = new StateDiff(state, header.checkpoint(), FLUSH_BYTES);
    StateFetcher fetcher = new StateFetcher(
        diff,
        header.cluster().executors(),
        (peer, want) ->
            admin.canvass().send((ReplicaId) peer, new AdminMessage.Want(want).encode()),
        questions::incrementAndGet);
    long begun = Clock.SYSTEM.elapsedMillis();
    long tickedAt = begun;
    while (!diff.isComplete()) {

      Arrival arrival = arrivals.poll(Protocol.TICK_MILLIS, TimeUnit.MILLISECONDS);
      if (arrival != null) {
        part(arrival).ifPresent(part -> fetcher.receive(arrival.from(), part));
      }
      long now = Clock.SYSTEM.elapsedMillis();
      if (now - tickedAt >= Protocol.TICK_MILLIS) {
        tickedAt = now;
        fetcher.tick();
      }

      if (now - begun > leastMillis && !diff.isComplete() && fetcher.isStalled()) {
        diff.flush();
        return false;
      }
      progress.accept(Math.min(99, diff.percent()));
    }
    diff.finish();
    return true;
  }

  private static Optional<PeerMessage.StatePart> part(Arrival arrival) {
    try {
      return AdminMessage.readIf(
              new Decoder(arrival.message().toByteArray()), AdminMessage.Part.class)
          .map(AdminMessage.Part::part);
    } catch (MalformedException fromAFaultyReplica) {
      return Optional.empty();
    }
  }
}
