package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.epoch.Epochs;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.yaml.ConfigException;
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
 * Puts a question to each replica, and keeps its connections between questions. It follows the
 * cluster's epochs.
 */
public final class Canvass implements AutoCloseable {
  /** What a replica said, or else why it said nothing. */
  public record Report<T>(ReplicaId replica, Optional<T> answer, String trouble) {}

  /** A report for each replica of an epoch. */
  public record Poll<T>(Cluster cluster, List<Report<T>> reports) {
    public List<T> answers() {
      return reports.stream().flatMap(report -> report.answer().stream()).toList();
    }
  }

  private static final byte[] ASK_STATUS = new ToReplica.AskStatus().encode();

  private final Follower follower;
  private final Map<ReplicaId, Link> links = new HashMap<>();

  private Cluster cluster;
  private Round<?> round = new Round<>(ASK_STATUS, message -> Optional.empty(), replica -> true);
  private BiConsumer<ReplicaId, byte[]> listener = (replica, message) -> {};
  private @Nullable String exclusion;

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

    void put(Link link) {
      if (addressed.test((ReplicaId) link.peer())) {
        link.send(question);
      }
    }

    void hear(ReplicaId replica, byte[] message) {
      reader
          .apply(new Decoder(message))
          .ifPresent(
              answer -> reports.put(replica, new Report<>(replica, Optional.of(answer), "")));
    }

    void miss(ReplicaId replica, String reason) {
      reports.putIfAbsent(replica, new Report<>(replica, Optional.empty(), reason));
    }
  }

  public Canvass(ClientFolder folder) {
    cluster = folder.cluster();
    follower = new Follower(folder);
    follower.dial(new Listener());
  }

  public Epochs epochs() {
    return follower.epochs();
  }

  public Poll<ToClient.Status> status(Duration patience) throws InterruptedException {
    return status(replica -> true, patience);
  }

  public Poll<ToClient.Status> status(Predicate<ReplicaId> awaited, Duration patience)
      throws InterruptedException {
    return ask(
        ASK_STATUS,
        in -> in.peek() == ToClient.STATUS
            ? Optional.of((ToClient.Status) ToClient.read(in))
            : Optional.empty(),
        awaited,
        patience);
  }

  /**
   * Returns once all that are awaited have answered or cannot be reached, or the time is up.
   *
   * @param reader gives nothing for a message that is not an answer
   * @throws ConfigException if this client has been revoked
   */
  public synchronized <T> Poll<T> ask(
      byte[] question,
      Function<Decoder, Optional<T>> reader,
      Predicate<ReplicaId> awaited,
      Duration patience)
      throws InterruptedException {
    return run(new Round<>(question, reader, replica -> true), awaited, patience);
  }

  /** Asks one replica alone. */
  public synchronized <T> Optional<T> ask(
      ReplicaId replica, byte[] question, Function<Decoder, Optional<T>> reader, Duration patience)
      throws InterruptedException {
    return run(new Round<>(question, reader, replica::equals), replica::equals, patience)
        .reports()
        .stream()
        .filter(report -> report.replica().equals(replica))
        .findFirst()
        .flatMap(Report::answer);
  }

  private synchronized <T> Poll<T> run(
      Round<T> asked, Predicate<ReplicaId> awaited, Duration patience) throws InterruptedException {
    round = asked;
    links.values().forEach(asked::put);
    long deadline = Clock.SYSTEM.elapsedMillis() + patience.toMillis();
    for (long left;
        exclusion == null
            && !cluster.replicas().stream().filter(awaited).allMatch(asked.reports::containsKey)
            && (left = deadline - Clock.SYSTEM.elapsedMillis()) > 0; ) {
      wait(left);
    }
    if (exclusion != null) {
      throw new ConfigException(exclusion);
    }
    round = new Round<>(ASK_STATUS, message -> Optional.empty(), replica -> true);
    cluster.replicas().forEach(replica -> asked.miss(replica, "no answer"));
    return new Poll<>(
        cluster, cluster.replicas().stream().map(asked.reports::get).toList());
  }

  /** Sends a message, if the replica is connected. */
  public synchronized void send(ReplicaId replica, byte[] message) {
    Link link = links.get(replica);
    if (link != null) {
      link.send(message);
    }
  }

  /** Has every message also passed to a listener, which must not block. */
  public synchronized void listen(BiConsumer<ReplicaId, byte[]> to) {
    listener = to;
  }

  @Override
  public void close() {
    follower.close();
  }

  private synchronized void update(Runnable change) {
    change.run();
    notifyAll();
  }

  private final class Listener implements EpochReceiver {
    @Override
    public void opened(Link link) {
      update(() -> {
        links.put((ReplicaId) link.peer(), link);
        round.reports.remove(link.peer());
        round.put(link);
      });
    }

    @Override
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
      update(() -> {
        round.hear((ReplicaId) link.peer(), message);
        listener.accept((ReplicaId) link.peer(), message);
      });
    }

    @Override
    public void closed(Link link) {
      update(() -> links.remove(link.peer(), link));
    }

    @Override
    public void unreachable(ReplicaId replica, String reason) {
      update(() -> round.miss(replica, reason));
    }

    @Override
    public void entered(Keyring keyring) {
      update(() -> {
        cluster = keyring.cluster();
        links.clear();
        round.reports.clear();
      });
    }

    @Override
    public void excluded(String reason) {
      update(() -> exclusion = reason);
    }
  }
}
