package dev.tagma.internal.backup;

import dev.tagma.Bytes;
import dev.tagma.internal.admin.AdminClient;
import dev.tagma.internal.admin.ApprovalPendingException;
import dev.tagma.internal.admin.ProposalClient;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.CheckpointId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.crypto.Signature;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.epoch.ProposedAction;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.execution.reconfig.Grants;
import dev.tagma.internal.protocol.Protocol;
import dev.tagma.internal.replica.checkpoint.StateFetcher;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.replica.peer.PeerMessage;
import dev.tagma.internal.state.StateDiff;
import dev.tagma.internal.state.StoredState;
import dev.tagma.internal.time.Clock;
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
 * Makes a backup of a running cluster by fetching a stable checkpoint, as a lagging replica does in
 * a state transfer. Each piece is checked against a state root that f+1 replicas have signed, so it
 * does not matter which replica supplies it.
 */
public final class OnlineBackup {
  private static final long FLUSH_BYTES = 16 << 20;

  /**
   * How long the first poll for signed checkpoints waits for answers. Each further poll waits twice
   * as long, up to {@link #MAX_WAIT_MILLIS}. The wait starts short because the checkpoints in the
   * answers go out of date while a replica that hangs is waited for.
   */
  private static final long FIRST_WAIT_MILLIS = 100;

  private static final long MAX_WAIT_MILLIS = 3_200;

  /**
   * How long the first fetch runs at least, before a stall makes it start over with a newer
   * checkpoint. The time doubles with each attempt.
   */
  private static final long FIRST_ATTEMPT_MILLIS = 2_000;

  private static final int ATTEMPTS = 7;

  private record ReceivedMessage(ReplicaId from, Bytes message) {}

  private final AdminClient admin;
  private final IntConsumer progress;
  private final StoredState state;

  /**
   * The answers that wait to be processed. The queue holds at most one for each replica, since each
   * replica has one request outstanding. A further answer is dropped, and its part of the state is
   * requested again.
   */
  private final BlockingQueue<ReceivedMessage> inbox = new ArrayBlockingQueue<>(Limits.REPLICAS);

  private final AtomicLong requestIds = new AtomicLong();

  private OnlineBackup(AdminClient admin, BackupWorkspace workspace, IntConsumer progress) {
    this.admin = admin;
    this.progress = progress;
    state = StoredState.empty(workspace.store(), 0, admin.folder().cluster().digest());
  }

  /**
   * Fetches the cluster's state into a workspace, and returns the header for its backup file. The
   * state holds every write that was acknowledged before this call.
   *
   * @throws ApprovalPendingException if other admins must first approve the backup
   */
  public static BackupFile.Header take(
      AdminClient admin, BackupWorkspace workspace, IntConsumer progress)
      throws InterruptedException {
    ClusterConfig cluster = admin.pollStatusesForBackup().cluster();
    OnlineBackup backup = new OnlineBackup(admin, workspace, progress);
    long slot = backup.orderCheckpoint(cluster);
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
      AtomicLong wait = new AtomicLong(FIRST_WAIT_MILLIS);
      BackupFile.Header header = admin.await(
          "no checkpoint has become stable",
          () -> backup.findSignedCheckpoint(
              slot,
              Duration.ofMillis(wait.getAndUpdate(last -> Math.min(2 * last, MAX_WAIT_MILLIS)))));
      // An epoch's closing checkpoint holds the next epoch's configuration, which does not match
      // this header. In that case try again, since the new members will sign that checkpoint too.
      if (backup.fetch(header, FIRST_ATTEMPT_MILLIS << attempt)
          && BackupFile.holdsConfiguration(workspace.store(), header)) {
        progress.accept(100);
        return header;
      }
    }
    throw new FatalException("the replicas have stopped serving their state, " + ATTEMPTS
        + " times; 'tagma status' shows where they stand");
  }

  /**
   * Gives up the grant that the admins have approved for one backup, if this backup needed one.
   * Call this once the file is written, so that a backup which fails can be tried again.
   */
  public static void end(AdminClient admin) {
    ClusterConfig cluster = admin.poller().epochs().current();
    if (cluster.isAdmin(admin.folder().id())
        && !cluster.decidesAlone(admin.folder().id())) {
      admin.order(new AdminCommand.EndBackup());
    }
  }

  /**
   * Has the cluster take a checkpoint, and returns its slot. If that is denied, it proposes the
   * backup.
   */
  private long orderCheckpoint(ClusterConfig cluster) throws InterruptedException {
    CallOutcome outcome = admin.order(new AdminCommand.Checkpoint());
    if (outcome instanceof CallOutcome.NotExecuted not
        && !not.isDenied()
        && not.silent().isEmpty()) {
      // This client has only just caused a checkpoint.
      Thread.sleep(2 * Grants.CHECKPOINT_GAP_MILLIS);
      outcome = admin.order(new AdminCommand.Checkpoint());
    }
    if (outcome instanceof CallOutcome.NotExecuted not && not.isDenied()) {
      throw new ApprovalPendingException(
          new ProposalClient(admin).propose(new ProposedAction.Backup()),
          cluster,
          "Once it is approved, run this command again.");
    }
    if (outcome instanceof CallOutcome.Done done) {
      return Decoder.decode(done.result(), Decoder::number);
    }
    throw new FatalException(
        "the cluster has not taken a checkpoint; 'tagma status' shows where the replicas stand");
  }

  /**
   * Returns a header for the newest checkpoint at or after a slot that f+1 replicas have signed as
   * stored, if there is one.
   */
  private Optional<BackupFile.Header> findSignedCheckpoint(long fromSlot, Duration timeout)
      throws InterruptedException {
    ReplicaPoller.PollResult<AdminMessage.StoredCheckpoints> poll = admin
        .poller()
        .ask(
            new AdminMessage.AskCheckpoints().encode(),
            in -> AdminMessage.readIf(in, AdminMessage.StoredCheckpoints.class),
            replica -> true,
            timeout);
    Map<CheckpointId, List<Signature>> signed = new HashMap<>();
    for (ReplicaPoller.Report<AdminMessage.StoredCheckpoints> report : poll.reports()) {
      report.answer().stream()
          .flatMap(stored -> stored.checkpoints().stream())
          .filter(each -> each.checkpoint().slot() >= fromSlot
              && each.signature().signer().equals(report.replica()))
          .collect(Collectors.toMap(
              AdminMessage.StoredCheckpoints.SignedCheckpoint::checkpoint,
              AdminMessage.StoredCheckpoints.SignedCheckpoint::signature,
              (first, again) -> first))
          .forEach((checkpoint, signature) ->
              signed.computeIfAbsent(checkpoint, unused -> new ArrayList<>()).add(signature));
    }
    return signed.entrySet().stream()
        .map(entry -> new BackupFile.Header(poll.cluster(), entry.getKey(), entry.getValue()))
        .filter(BackupFile.Header::hasValidCertificate)
        .max(Comparator.comparingLong(header -> header.checkpoint().slot()));
  }

  /**
   * Fetches the state of a header's checkpoint. Returns false if the transfer stalls after
   * {@code minMillis} have passed. What has been fetched by then is kept for the next attempt.
   */
  private boolean fetch(BackupFile.Header header, long minMillis) throws InterruptedException {
    admin.poller().listen((from, message) -> {
      if (message.length > 0
          && message[0] == AdminMessage.ADMIN
          && inbox.stream().noneMatch(each -> each.from().equals(from))) {
        inbox.add(new ReceivedMessage(from, Bytes.of(message)));
      }
    });
    StateDiff diff = new StateDiff(state, header.checkpoint(), FLUSH_BYTES);
    StateFetcher fetcher = new StateFetcher(
        diff,
        header.cluster().executors(),
        (peer, want) ->
            admin.poller().send((ReplicaId) peer, new AdminMessage.AskState(want).encode()),
        requestIds::incrementAndGet);
    long begun = Clock.SYSTEM.elapsedMillis();
    long tickedAt = begun;
    while (!diff.isComplete()) {

      ReceivedMessage received = inbox.poll(Protocol.TICK_MILLIS, TimeUnit.MILLISECONDS);
      if (received != null) {
        decodePart(received).ifPresent(part -> fetcher.receive(received.from(), part));
      }
      long now = Clock.SYSTEM.elapsedMillis();
      if (now - tickedAt >= Protocol.TICK_MILLIS) {
        tickedAt = now;
        fetcher.tick();
      }

      if (now - begun > minMillis && !diff.isComplete() && fetcher.isStalled()) {
        diff.flush();
        return false;
      }
      progress.accept(Math.min(99, diff.percent()));
    }
    diff.finish();
    return true;
  }

  private static Optional<PeerMessage.StatePart> decodePart(ReceivedMessage received) {
    try {
      return AdminMessage.readIf(
              new Decoder(received.message().toByteArray()), AdminMessage.StatePieces.class)
          .map(AdminMessage.StatePieces::part);
    } catch (MalformedException fromAFaultyReplica) {
      return Optional.empty();
    }
  }
}
