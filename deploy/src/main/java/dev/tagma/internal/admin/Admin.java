package dev.tagma.internal.admin;

import dev.tagma.internal.client.Call;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.ClientCore;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.Follower;
import dev.tagma.internal.client.Outcome;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.epoch.Decree;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.replica.AdminMessage;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Halt;
import dev.tagma.internal.yaml.ConfigException;
import java.time.Duration;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.function.ToLongFunction;

/** An admin's connections to a running cluster. */
public final class Admin implements AutoCloseable {
  private static final Duration PATIENCE = Duration.ofSeconds(3);
  private static final long POLL_MILLIS = 50;

  /** What a wait for a checkpoint or a view is given beyond the client's timeout. */
  private static final Duration GRACE = Duration.ofMinutes(1);

  private final ClientFolder folder;
  private final Canvass canvass;

  /** Something that the replicas will come to. */
  public interface Goal<T> {
    Optional<T> check() throws InterruptedException;
  }

  public Admin(ClientFolder folder) {
    this.folder = folder;
    canvass = new Canvass(folder);
  }

  public ClientFolder folder() {
    return folder;
  }

  public Canvass canvass() {
    return canvass;
  }

  /**
   * Returns what the replicas of the current epoch say of themselves.
   *
   * @throws Halt if too few answer for anything to be ordered
   * @throws ConfigException if this client is no admin
   */
  public Canvass.Poll<ToClient.Status> survey() throws InterruptedException {
    Canvass.Poll<ToClient.Status> poll = canvass.status(PATIENCE);
    // Right after a change, the members are still opening the new epoch.
    for (long until = Clock.SYSTEM.elapsedMillis() + 2 * PATIENCE.toMillis();
        poll.answers().size() < poll.cluster().quorum() && Clock.SYSTEM.elapsedMillis() < until; ) {
      Thread.sleep(POLL_MILLIS);
      poll = canvass.status(PATIENCE);
    }
    ConfigException.require(
        poll.cluster().isAdmin(folder.id()),
        folder.id() + " is not an admin; use an admin's folder, such as DIR/admin");
    if (poll.answers().size() < poll.cluster().quorum()) {
      throw new Halt(
          "this needs %s running replicas, and %s answered. Start them; if they cannot run any more, see 'tagma backup --offline'"
              .formatted(poll.cluster().quorum(), poll.answers().size()));
    }
    return poll;
  }

  /** Returns the highest figure that a correct replica has reached, whatever f liars say. */
  public static long reached(
      Canvass.Poll<ToClient.Status> poll, ToLongFunction<ToClient.Status> figure) {
    return poll.answers().stream()
        .map(figure::applyAsLong)
        .sorted(Comparator.reverseOrder())
        .skip(poll.cluster().f())
        .findFirst()
        .orElse(0L);
  }

  /** Returns the highest view that f+1 replicas have reached. */
  static long view(Canvass.Poll<ToClient.Status> poll) {
    return reached(poll, status -> status.executed().view());
  }

  /** Has a decree ordered. */
  public Outcome order(Decree decree) {
    try (Follower follower = new Follower(folder)) {
      ClientCore core = follower.start();
      CompletableFuture<Outcome> outcome = new CompletableFuture<>();
      Call call = new Call(decree.toOperation()) {
        @Override
        protected void onOutcome(Outcome result) {
          outcome.complete(result);
        }
      };
      follower
          .transport()
          .post(() -> core.submit(List.of(call), folder.timeout().toMillis()));
      return outcome.join();
    }
  }

  /** Has the primary replaced, and returns the new one. */
  public ReplicaId stepDown() throws InterruptedException {
    Canvass.Poll<ToClient.Status> before = survey();
    Cluster cluster = before.cluster();
    long view = view(before);
    byte[] request = new AdminMessage.StepDown(cluster.epoch(), view).encode();
    return await("no new view has begun", () -> {
      cluster.replicas().forEach(replica -> canvass.send(replica, request));
      Canvass.Poll<ToClient.Status> now = canvass.status(PATIENCE);
      long active = reached(now, status -> status.active() ? status.executed().view() : 0);
      return Optional.of(now.cluster().primary(active))
          .filter(unused -> active > view || now.cluster().epoch() > cluster.epoch());
    });
  }

  /** Checks a goal again and again, and says what has not happened if the time runs out. */
  public <T> T await(String failure, Goal<T> goal) throws InterruptedException {
    Duration limit = folder.timeout().plus(GRACE);
    long until = Clock.SYSTEM.elapsedMillis() + limit.toMillis();
    while (true) {
      Optional<T> result = goal.check();
      if (result.isPresent()) {
        return result.get();
      }
      if (Clock.SYSTEM.elapsedMillis() > until) {
        throw new Halt(failure + " within " + limit.toSeconds()
            + " s; 'tagma status' shows where the replicas stand");
      }
      Thread.sleep(POLL_MILLIS);
    }
  }

  @Override
  public void close() {
    canvass.close();
  }
}
