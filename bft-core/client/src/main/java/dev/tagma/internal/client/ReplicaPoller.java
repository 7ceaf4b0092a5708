package dev.tagma.internal.client;

import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.EpochChain;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.time.Clock;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.function.Function;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * Sends a question, such as a status request, to each replica and collects the answers, without
 * ordering anything. It keeps its connections open between questions, and follows the cluster into
 * new epochs.
 */
public final class ReplicaPoller implements AutoCloseable {
  /**
   * One replica's answer to a question.
   *
   * @param failureReason why there is no answer, or the empty string if there is one
   */
  public record Report<T>(ReplicaId replica, Optional<T> answer, String failureReason) {}

  /**
   * The outcome of one question: a report for each replica of the epoch that was current when the
   * poll ended.
   */
  public record PollResult<T>(ClusterConfig cluster, List<Report<T>> reports) {
    public List<T> answers() {
      return reports.stream().flatMap(report -> report.answer().stream()).toList();
    }
  }

  private static final byte[] ASK_STATUS = new ToReplica.AskStatus().encode();

  private final EpochTrackingTransport transport;
  private final Map<ReplicaId, Link> links = new HashMap<>();

  private ClusterConfig cluster;
  /**
   * The question that is being asked, which is also sent on each connection that opens meanwhile.
   * Between questions it is a dummy: it sends a status request on each connection that opens, and
   * ignores the answers.
   */
  private Round<?> round = new Round<>(ASK_STATUS, message -> Optional.empty(), replica -> true);

  private BiConsumer<ReplicaId, byte[]> listener = (replica, message) -> {};
  /** Why this client is not a member of the current epoch, or null while it is a member. */
  private @Nullable String exclusionReason;

  /** One question, and the reports that have been collected for it so far. */
  private static final class Round<T> {
    final byte[] question;
    final Predicate<ReplicaId> addressed;
    final Function<Decoder, Optional<T>> reader;
    final Map<ReplicaId, Report<T>> reports = new HashMap<>();

    Round(byte[] question, Function<Decoder, Optional<T>> reader, Predicate<ReplicaId> addressed) {
      this.addressed = addressed;
      this.question = question;
      this.reader = reader;
    }

    void sendTo(Link link) {
      if (addressed.test((ReplicaId) link.peer())) {
        link.send(question);
      }
    }

    void onMessage(ReplicaId replica, byte[] message) {
      reader
          .apply(new Decoder(message))
          .ifPresent(
              answer -> reports.put(replica, new Report<>(replica, Optional.of(answer), "")));
    }

    void recordFailure(ReplicaId replica, String reason) {
      reports.putIfAbsent(replica, new Report<>(replica, Optional.empty(), reason));
    }
  }

  public ReplicaPoller(ClientFolder folder) {
    cluster = folder.cluster();
    transport = new EpochTrackingTransport(folder);
    transport.dial(new ConnectionEvents());
  }

  public EpochChain epochs() {
    return transport.epochs();
  }

  public PollResult<ToClient.Status> status(Duration timeout) throws InterruptedException {
    return status(replica -> true, timeout);
  }

  public PollResult<ToClient.Status> status(Predicate<ReplicaId> awaited, Duration timeout)
      throws InterruptedException {
    return ask(
        ASK_STATUS,
        in -> in.peek() == ToClient.STATUS
            ? Optional.of((ToClient.Status) ToClient.read(in))
            : Optional.empty(),
        awaited,
        timeout);
  }

  /**
   * Asks every replica a question. It returns once each replica that {@code awaited} selects has
   * answered or is unreachable, or when the timeout has passed.
   *
   * @param reader decodes an answer, and returns an empty result for a message that is not an
   *     answer
   * @throws ConfigException if a later epoch has revoked this client, or given it keys that its
   *     folder lacks
   */
  public synchronized <T> PollResult<T> ask(
      byte[] question,
      Function<Decoder, Optional<T>> reader,
      Predicate<ReplicaId> awaited,
      Duration timeout)
      throws InterruptedException {
    return run(new Round<>(question, reader, replica -> true), awaited, timeout);
  }

  /** Asks only one replica a question, and returns its answer if that arrives in time. */
  public synchronized <T> Optional<T> ask(
      ReplicaId replica, byte[] question, Function<Decoder, Optional<T>> reader, Duration timeout)
      throws InterruptedException {
    return run(new Round<>(question, reader, replica::equals), replica::equals, timeout)
        .reports()
        .stream()
        .filter(report -> report.replica().equals(replica))
        .findFirst()
        .flatMap(Report::answer);
  }

  private synchronized <T> PollResult<T> run(
      Round<T> asked, Predicate<ReplicaId> awaited, Duration timeout) throws InterruptedException {
    round = asked;
    links.values().forEach(asked::sendTo);
    long deadline = Clock.SYSTEM.elapsedMillis() + timeout.toMillis();
    for (long left;
        exclusionReason == null
            && !cluster.replicas().stream().filter(awaited).allMatch(asked.reports::containsKey)
            && (left = deadline - Clock.SYSTEM.elapsedMillis()) > 0; ) {
      wait(left);
    }
    if (exclusionReason != null) {
      throw new ConfigException(exclusionReason);
    }
    round = new Round<>(ASK_STATUS, message -> Optional.empty(), replica -> true);
    cluster.replicas().forEach(replica -> asked.recordFailure(replica, "no answer"));
    return new PollResult<>(
        cluster, cluster.replicas().stream().map(asked.reports::get).toList());
  }

  /** Sends a message to a replica, or drops the message if the replica is not connected. */
  public synchronized void send(ReplicaId replica, byte[] message) {
    Link link = links.get(replica);
    if (link != null) {
      link.send(message);
    }
  }

  /**
   * Sets a listener that receives every message from the replicas, whether or not the message
   * answers a question. The listener must not block.
   */
  public synchronized void listen(BiConsumer<ReplicaId, byte[]> newListener) {
    listener = newListener;
  }

  @Override
  public void close() {
    transport.close();
  }

  /** Applies a change under this object's lock, and wakes the thread that waits for answers. */
  private synchronized void update(Runnable change) {
    change.run();
    notifyAll();
  }

  private final class ConnectionEvents implements EpochReceiver {
    @Override
    public void opened(Link link) {
      update(() -> {
        links.put((ReplicaId) link.peer(), link);
        round.reports.remove(link.peer());
        round.sendTo(link);
      });
    }

    @Override
    public void received(Link link, byte[] message, MemoryPermit permit) {
      permit.release();
      update(() -> {
        round.onMessage((ReplicaId) link.peer(), message);
        listener.accept((ReplicaId) link.peer(), message);
      });
    }

    @Override
    public void closed(Link link) {
      update(() -> links.remove(link.peer(), link));
    }

    @Override
    public void unreachable(ReplicaId replica, String reason) {
      update(() -> round.recordFailure(replica, reason));
    }

    @Override
    public void epochEntered(Keyring keyring) {
      update(() -> {
        cluster = keyring.cluster();
        links.clear();
        round.reports.clear();
      });
    }

    @Override
    public void excluded(String reason) {
      update(() -> exclusionReason = reason);
    }
  }
}
