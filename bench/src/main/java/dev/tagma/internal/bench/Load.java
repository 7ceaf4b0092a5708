package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.HdrHistogram.Histogram;
import org.HdrHistogram.Recorder;

/**
 * A closed loop: each client keeps a window of commands outstanding, and sends one as one
 * completes.
 */
public final class Load implements AutoCloseable {
  /** What was completed in an interval. */
  public record Interval(long operations, double opsPerSecond, long p50Micros, long p99Micros) {}

  private final Bytes command;
  private final int replyBytes;
  private final List<TagmaClient> clients = new ArrayList<>();
  private final List<Recorder> recorders = new ArrayList<>();
  private final CompletableFuture<Boolean> failure = new CompletableFuture<>();
  private volatile boolean closed;

  public Load(int requestBytes, int replyBytes) {
    this.command = NullService.request(requestBytes, replyBytes);
    this.replyBytes = replyBytes;
  }

  /** Adds a client, with a session and connections of its own. */
  public void addClient(Path folder, int window) {
    TagmaClient client = TagmaClient.connect(folder);
    Recorder recorder = new Recorder(3);
    clients.add(client);
    recorders.add(recorder);
    for (int i = 0; i < window; i++) {
      send(client, recorder);
    }
  }

  /**
   * Lets the load run, and returns what completed meanwhile.
   *
   * @throws ExecutionException as soon as any command has failed
   */
  public Interval run(Duration duration) throws InterruptedException, ExecutionException {
    recorders.forEach(Recorder::reset);
    long start = System.nanoTime();
    try {
      failure.get(duration.toNanos(), TimeUnit.NANOSECONDS);
    } catch (TimeoutException expected) {
      // The time is up, and nothing has failed.
    }
    Histogram all = new Histogram(3);
    recorders.forEach(recorder -> all.add(recorder.getIntervalHistogram()));
    double seconds = (System.nanoTime() - start) / 1e9;
    return new Interval(
        all.getTotalCount(),
        all.getTotalCount() / seconds,
        all.getValueAtPercentile(50),
        all.getValueAtPercentile(99));
  }

  @Override
  public void close() {
    closed = true;
    clients.forEach(TagmaClient::close);
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The callback sees every outcome.
  private void send(TagmaClient client, Recorder recorder) {
    long start = System.nanoTime();
    client.submit(command).whenComplete((reply, error) -> {
      if (error != null) {
        failure.completeExceptionally(error);
      } else if (reply.size() != replyBytes) {
        failure.completeExceptionally(
            new IllegalStateException("a reply has " + reply.size() + " bytes"));
      } else if (!closed) {
        recorder.recordValue((System.nanoTime() - start) / 1000);
        send(client, recorder);
      }
    });
  }
}
