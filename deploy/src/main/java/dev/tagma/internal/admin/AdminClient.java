package dev.tagma.internal.admin;

import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.CallOutcome;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.EpochTrackingTransport;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.AdminCommand;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.peer.AdminMessage;
import dev.tagma.internal.time.Clock;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;

/**
 * An admin's client of a running cluster. It polls the replicas, has admin commands ordered, and
 * waits for their effects.
 */
public final class AdminClient implements AutoCloseable {
  private static final Duration STATUS_TIMEOUT = Duration.ofSeconds(3);
  private static final long POLL_MILLIS = 50;

  /**
   * How much longer than the client's timeout {@link #await} waits, for example for a stable
   * checkpoint or a new view.
   */
  private static final Duration EXTRA_WAIT = Duration.ofMinutes(1);

  private final ClientFolder folder;
  private final ReplicaPoller poller;

  /** A condition that the replicas are expected to reach. */
  public interface AwaitedCondition<T> {
    /** Returns the result if the condition holds now, and otherwise empty. */
    Optional<T> check() throws InterruptedException;
  }

  public AdminClient(ClientFolder folder) {
    this.folder = folder;
    poller = new ReplicaPoller(folder);
  }

  public ClientFolder folder() {
    return folder;
  }

  public ReplicaPoller poller() {
    return poller;
  }

  /**
   * Returns the statuses that the replicas of the current epoch report.
   *
   * @throws FatalException if fewer than a quorum answer, so that nothing could be ordered
   * @throws ConfigException if this client is not an admin
   */
  public ReplicaPoller.PollResult<ToClient.Status> pollStatuses() throws InterruptedException {
    return pollStatuses(cluster -> cluster.isAdmin(folder.id()));
  }

  /**
   * Does what {@link #pollStatuses()} does, and also accepts a client with the role {@code backup}.
   */
  public ReplicaPoller.PollResult<ToClient.Status> pollStatusesForBackup()
      throws InterruptedException {
    return pollStatuses(cluster -> cluster.isAdminOrBackup(folder.id()));
  }

  private ReplicaPoller.PollResult<ToClient.Status> pollStatuses(
      Predicate<ClusterConfig> isPermitted) throws InterruptedException {
    ReplicaPoller.PollResult<ToClient.Status> poll = poller.status(STATUS_TIMEOUT);
    // Retry for a while, since right after a configuration change the members are still opening the
    // new epoch.
    for (long until = Clock.SYSTEM.elapsedMillis() + 2 * STATUS_TIMEOUT.toMillis();
        poll.answers().size() < poll.cluster().quorum() && Clock.SYSTEM.elapsedMillis() < until; ) {
      Thread.sleep(POLL_MILLIS);
      poll = poller.status(STATUS_TIMEOUT);
    }
    ConfigException.require(isPermitted.test(poll.cluster()), notAnAdmin(folder.id()));
    if (poll.answers().size() < poll.cluster().quorum()) {
      throw new FatalException(
          "this needs %s running replicas, and %s answered. Start them; if they cannot run any more, see 'tagma backup --offline'"
              .formatted(poll.cluster().quorum(), poll.answers().size()));
    }
    return poll;
  }

  /** Returns the error message for a client that has run a command for admins. */
  public static String notAnAdmin(ClientId client) {
    return client + " is not an admin; use an admin's folder, such as DIR/admin";
  }

  /**
   * Returns the (f+1)th highest value that the replicas report, or 0 if at most f have answered.
   * Some correct replica has reached that value, whatever f Byzantine replicas claim. For example,
   * with f=1 the reports 900, 12 and 10 give 12.
   */
  public static long reachedByCorrectReplica(
      ReplicaPoller.PollResult<ToClient.Status> poll, ToLongFunction<ToClient.Status> value) {
    return poll.answers().stream()
        .map(value::applyAsLong)
        .sorted(Comparator.reverseOrder())
        .skip(poll.cluster().f())
        .findFirst()
        .orElse(0L);
  }

  /** Returns the highest view that f+1 replicas have reached. */
  static long view(ReplicaPoller.PollResult<ToClient.Status> poll) {
    return reachedByCorrectReplica(poll, status -> status.executed().view());
  }

  /** Submits an admin command for ordering, and waits for its outcome. */
  public CallOutcome order(AdminCommand command) {
    try (EpochTrackingTransport epochTransport = new EpochTrackingTransport(folder)) {
      ClientCore core = epochTransport.start();
      CompletableFuture<CallOutcome> outcome = new CompletableFuture<>();
      Call call = new Call(command.toOperation()) {
        @Override
        protected void onOutcome(CallOutcome result) {
          outcome.complete(result);
        }
      };
      epochTransport
          .transport()
          .post(() -> core.submit(List.of(call), folder.timeout().toMillis()));
      return outcome.join();
    }
  }

  /**
   * Asks the replicas to replace the primary, and returns the primary once a later view or epoch
   * has begun.
   */
  public ReplicaId stepDown() throws InterruptedException {
    ReplicaPoller.PollResult<ToClient.Status> before = pollStatuses();
    ClusterConfig cluster = before.cluster();
    long view = view(before);
    byte[] request = new AdminMessage.StepDown(cluster.epoch(), view).encode();
    return await("no new view has begun", () -> {
      cluster.replicas().forEach(replica -> poller.send(replica, request));
      ReplicaPoller.PollResult<ToClient.Status> now = poller.status(STATUS_TIMEOUT);
      long active = reachedByCorrectReplica(
          now, status -> status.active() ? status.executed().view() : 0);
      return Optional.of(now.cluster().primary(active))
          .filter(unused -> active > view || now.cluster().epoch() > cluster.epoch());
    });
  }

  /**
   * Polls a condition until it holds, and returns its result.
   *
   * @param failure says what has not happened, for the error message if the time runs out
   */
  public <T> T await(String failure, AwaitedCondition<T> condition) throws InterruptedException {
    Duration limit = folder.timeout().plus(EXTRA_WAIT);
    long until = Clock.SYSTEM.elapsedMillis() + limit.toMillis();
    while (true) {
      Optional<T> result = condition.check();
      if (result.isPresent()) {
        return result.get();
      }
      if (Clock.SYSTEM.elapsedMillis() > until) {
        throw new FatalException(failure + " within " + limit.toSeconds()
            + " s; 'tagma status' shows where the replicas stand");
      }
      Thread.sleep(POLL_MILLIS);
    }
  }

  @Override
  public void close() {
    poller.close();
  }
}
