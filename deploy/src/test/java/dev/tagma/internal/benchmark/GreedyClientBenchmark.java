package dev.tagma.internal.benchmark;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.client.ReplicaPoller;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.kv.redis.RedisCommand;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.RedisVerb;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
import dev.tagma.internal.system.fixture.HazardousService;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvBatch;
import dev.tagma.kv.KvClient;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntFunction;
import java.util.function.ObjIntConsumer;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.HdrHistogram.ConcurrentHistogram;
import org.HdrHistogram.Histogram;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * A benchmark of a writer's latency while a greedy read-only client floods the cluster with
 * expensive queries. It also measures how long an admin needs to revoke the greedy client.
 * {@code mvn verify -Pbenchmark} runs it, and prints the figures.
 */
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class GreedyClientBenchmark extends ShellTestBase {
  private static final Duration INTERVAL = Duration.ofSeconds(Long.getLong("tagma.seconds", 20));
  private static final int PACED_WRITE_INTERVAL_MILLIS = 20;

  /**
   * How many greedy clients have been added. Each measurement adds one under a new name, and
   * revokes it at the end.
   */
  private int greedyClientCount;

  @AfterEach
  void stop() {
    shell.killReplicas();
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT", "ZYZZYVA"})
  void measureBesideExpensiveKeyValueQueries(ProtocolKind protocol) throws Exception {
    shell.export("TAGMA_OPTS", "");
    shell.useProtocol(protocol);
    shell.init("c");
    shell.tagma("up", "c").ok();
    try (KvClient kv = connectKv("c/client")) {
      applyInBatches(kv, 20_000, (batch, i) -> batch.put(Bytes.utf8("k" + i), Bytes.EMPTY));
      applyInBatches(kv, 300_000, (batch, i) -> batch.put(deletedKey(i), Bytes.EMPTY));
      applyInBatches(kv, 300_000, (batch, i) -> batch.delete(deletedKey(i)));
      Supplier<CompletableFuture<?>> write = () -> kv.put(Bytes.utf8("w"), Bytes.EMPTY);

      measureWriteLatency(protocol + ", no attack", write, List.of());
      measureWriteLatency(
          protocol + ", 20 KEYS an envelope",
          write,
          Collections.nCopies(20, multiBlock(1, i -> command("KEYS", "*z"))));
      measureWriteLatency(
          protocol + ", blocks of 12 KEYS",
          write,
          Collections.nCopies(20, multiBlock(12, i -> command("KEYS", "*z"))));
      measureWriteLatency(
          protocol + ", 10,000 scans of deleted keys",
          write,
          Collections.nCopies(
              3,
              multiBlock(
                  10_000,
                  i -> i % 2 == 0
                      ? command("SCAN", "0", "MATCH", deletedKey(30 * i).toUtf8() + "*")
                      : command("SCAN", "0", "MATCH", "a*")
                          .resumedAt(deletedKey(300_000 - 30 * i)))));
    }
  }

  @Test
  void measureBesideQueriesThatLoopRecurseOrSleep() throws Exception {
    shell.export("TAGMA_OPTS", "");
    HazardousService.initCluster(shell, folder);
    shell.tagma("up", "c").ok();
    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2))) {
      Supplier<CompletableFuture<?>> write = () -> client.submit(Bytes.utf8("w"));
      for (String hazard :
          List.of("loop", "steps 99000000", "jdk-recursion", "sleep 400", "jdk-loop")) {
        measureWriteLatency(
            "MINBFT, 1,000 of '" + hazard + "' an envelope",
            write,
            Collections.nCopies(1_000, Bytes.utf8(hazard)));
      }
    }
  }

  /**
   * Measures the latency of writes while a new greedy client floods the cluster with
   * {@code queries}, and prints the figures. In the first phase each write waits for the previous
   * write. In the second phase writes are sent at a fixed rate, whether or not earlier writes have
   * completed.
   */
  private void measureWriteLatency(
      String name, Supplier<CompletableFuture<?>> write, List<Bytes> queries) throws Exception {
    String greedyClient = "greedy" + greedyClientCount++;
    shell.admin("add-client", greedyClient, "--role", "read-only").ok();
    ClientFolder greedyFolder = ClientFolder.read(folder.resolve("c/" + greedyClient));
    ScheduledExecutorService timer = Executors.newScheduledThreadPool(2);
    try (ReplicaPoller poller = new ReplicaPoller(greedyFolder)) {
      poller.status(Duration.ofSeconds(10));
      Future<?> flooding = timer.scheduleWithFixedDelay(
          flood(poller, greedyFolder, queries), 0, 40, TimeUnit.MILLISECONDS);
      Histogram closedLoopMicros = new Histogram(3);
      for (long end = System.nanoTime() + INTERVAL.toNanos(); System.nanoTime() < end; ) {
        timedWrite(write, closedLoopMicros).join();
      }
      Histogram pacedMicros = new ConcurrentHistogram(3);
      List<CompletableFuture<?>> calls = new ArrayList<>();
      for (long i = 0; i < INTERVAL.toMillis() / PACED_WRITE_INTERVAL_MILLIS; i++) {
        calls.add(timedWrite(write, pacedMicros));
        TimeUnit.MILLISECONDS.sleep(PACED_WRITE_INTERVAL_MILLIS);
      }
      calls.forEach(CompletableFuture::join);
      assertThat(flooding).isNotDone();
      assertThat(status()).allMatch(replica -> replica.get("view").asLong() == 0);

      long start = System.nanoTime();
      shell.admin("revoke-client", greedyClient).ok();
      System.out.printf(
          "%s: waiting %s; paced %s; revoked in %.1f s%n",
          name,
          describe(closedLoopMicros),
          describe(pacedMicros),
          (System.nanoTime() - start) / 1e9);
    } finally {
      timer.shutdownNow();
    }
  }

  /**
   * Returns a task that sends every replica one envelope of the queries, each time in a new
   * session. Every tenth run also sends the queries as a one-round read. The task does nothing if
   * there are no queries.
   */
  private static Runnable flood(
      ReplicaPoller poller, ClientFolder greedyFolder, List<Bytes> queries) {
    ClusterConfig cluster = poller.epochs().current();
    Keyring keyring = greedyFolder.keyring(cluster);
    List<Operation> operations = queries.stream()
        .map(query -> new Operation(Operation.Kind.QUERY, query))
        .toList();
    AtomicLong sent = new AtomicLong();
    return () -> {
      if (queries.isEmpty()) {
        return;
      }
      Envelope.Header header =
          new Envelope.Header(greedyFolder.id(), new SessionId(1, sent.incrementAndGet()), 0, 0);
      byte[] submit =
          new ToReplica.Submit(false, Envelope.sign(header, operations, keyring)).encode();
      for (ReplicaId replica : cluster.replicas()) {
        poller.send(replica, submit);
        if (sent.get() % 10 == 0) {
          poller.send(replica, new ToReplica.Read(sent.get(), queries).encode());
        }
      }
    };
  }

  private static CompletableFuture<?> timedWrite(
      Supplier<CompletableFuture<?>> write, Histogram micros) {
    long start = System.nanoTime();
    return write.get().thenRun(() -> micros.recordValue((System.nanoTime() - start) / 1000));
  }

  private static String describe(Histogram micros) {
    return "%,d writes, p50 %.0f ms, p99 %.0f ms, max %.0f ms"
        .formatted(
            micros.getTotalCount(),
            micros.getValueAtPercentile(50) / 1e3,
            micros.getValueAtPercentile(99) / 1e3,
            micros.getMaxValue() / 1e3);
  }

  private static void applyInBatches(KvClient kv, int count, ObjIntConsumer<KvBatch> step) {
    for (int first = 0; first < count; first += 10_000) {
      KvBatch batch = new KvBatch();
      IntStream.range(first, first + 10_000).forEach(i -> step.accept(batch, i));
      kv.apply(batch).join();
    }
  }

  private static Bytes deletedKey(int number) {
    return Bytes.utf8("a%06d".formatted(number));
  }

  /** Encodes Redis commands as one query, as the gateway does for a MULTI block. */
  private static Bytes multiBlock(int commands, IntFunction<RedisCommand> each) {
    return Bytes.of(
        new RedisRequest(IntStream.range(0, commands).mapToObj(each).toList()).encode());
  }

  private static RedisCommand command(String... words) {
    return new RedisCommand(
        RedisVerb.valueOf(words[0]), Stream.of(words).map(Bytes::utf8).toList(), Bytes.EMPTY);
  }
}
