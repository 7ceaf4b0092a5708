package dev.tagma.internal.client;

import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Decoder;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.message.ToClient;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.net.Transport;
import dev.tagma.internal.util.Clock;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Asks each replica how it is doing, and keeps its connections between questions. */
public final class StatusProbe implements AutoCloseable {
  /** What a replica said, or else why it said nothing. */
  public record Report(ReplicaId replica, Optional<ToClient.Status> status, String trouble) {}

  private static final byte[] QUESTION = new ToReplica.AskStatus().encode();

  private final Cluster cluster;
  private final Transport transport;
  private final Map<ReplicaId, Link> links = new HashMap<>();
  private final Map<ReplicaId, Report> reports = new HashMap<>();

  public StatusProbe(ClientFolder folder) {
    cluster = folder.cluster();
    transport = folder.transport();
    transport.dial(new Listener());
  }

  public Cluster cluster() {
    return cluster;
  }

  /** Returns a report for each replica, once all are in or the time is up. */
  public synchronized List<Report> ask(Duration patience) throws InterruptedException {
    reports.clear();
    links.values().forEach(link -> link.send(QUESTION));
    long deadline = Clock.SYSTEM.elapsedMillis() + patience.toMillis();
    for (long left;
        reports.size() < cluster.size() && (left = deadline - Clock.SYSTEM.elapsedMillis()) > 0; ) {
      wait(left);
    }
    return cluster.replicas().stream()
        .map(replica ->
            reports.getOrDefault(replica, new Report(replica, Optional.empty(), "no answer")))
        .toList();
  }

  @Override
  public void close() {
    transport.close();
  }

  private synchronized void report(Report report) {
    reports.put(report.replica(), report);
    notifyAll();
  }

  private final class Listener implements Receiver {
    @Override
    public void opened(Link link) {
      synchronized (StatusProbe.this) {
        links.put((ReplicaId) link.peer(), link);
      }
      link.send(QUESTION);
    }

    @Override
    public void received(Link link, byte[] message, Runnable done) {
      done.run();
      if (Decoder.decode(message, ToClient::read) instanceof ToClient.Status status) {
        report(new Report((ReplicaId) link.peer(), Optional.of(status), ""));
      }
    }

    @Override
    public void closed(Link link) {
      synchronized (StatusProbe.this) {
        links.remove(link.peer(), link);
      }
    }

    @Override
    public void unreachable(ReplicaId replica, String reason) {
      report(new Report(replica, Optional.empty(), reason));
    }
  }
}
