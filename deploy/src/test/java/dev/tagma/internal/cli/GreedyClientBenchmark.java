package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.Canvass;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.crypto.Keyring;
import dev.tagma.internal.kv.redis.Command;
import dev.tagma.internal.kv.redis.RedisRequest;
import dev.tagma.internal.kv.redis.Verb;
import dev.tagma.internal.message.Envelope;
import dev.tagma.internal.message.Operation;
import dev.tagma.internal.message.SessionId;
import dev.tagma.internal.message.ToReplica;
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
 * Measures a writer's latency beside a read-only client that asks for all the work it can get, and
 * how long that client takes to revoke. {@code mvn verify -Precovery} runs it, and prints the
 * figures.
 */
@Timeout(value = 20, unit = TimeUnit.MINUTES)
class GreedyClientBenchmark extends ShellTestBase {
  private static final Duration INTERVAL = Duration.ofSeconds(Long.getLong("tagma.seconds", 20));
  private static final int PACED_MILLIS = 20;

  private int attackers;

  @AfterEach
  void stop() {
    shell.killReplicas();
  }

  @ParameterizedTest
  @EnumSource(names = {"MINBFT", "PBFT", "ZYZZYVA"})
  void onTheKeyValueStore(ProtocolKind protocol) throws Exception {
    shell.export("TAGMA_OPTS", "");
    shell.use(protocol);
    shell.init("c");
    shell.tagma("up", "c").ok();
    try (KvClient kv = patient("c/client")) {
      inBatches(kv, 20_000, (batch, i) -> batch.put(Bytes.utf8("k" + i), Bytes.EMPTY));
      inBatches(kv, 300_000, (batch, i) -> batch.put(deleted(i), Bytes.EMPTY));
      inBatches(kv, 300_000, (batch, i) -> batch.delete(deleted(i)));
      Supplier<CompletableFuture<?>> write = () -> kv.put(Bytes.utf8("w"), Bytes.EMPTY);

      measure(protocol + ", no attack", write, List.of());
      measure(
          protocol + ", 20 KEYS an envelope",
          write,
          Collections.nCopies(20, block(1, i -> command("KEYS", "*z"))));
      measure(
          protocol + ", blocks of 12 KEYS",
          write,
          Collections.nCopies(20, block(12, i -> command("KEYS", "*z"))));
      measure(
          protocol + ", 10,000 scans of deleted keys",
          write,
          Collections.nCopies(
              3,
              block(
                  10_000,
                  i -> i % 2 == 0
                      ? command("SCAN", "0", "MATCH", deleted(30 * i).toUtf8() + "*")
                      : command("SCAN", "0", "MATCH", "a*").resumedAt(deleted(300_000 - 30 * i)))));
    }
  }

  @Test
  void onAServiceThatItCanMakeLoop() throws Exception {
    shell.export("TAGMA_OPTS", "");
    HazardousService.init(shell, folder);
    shell.tagma("up", "c").ok();
    try (TagmaClient client =
        TagmaClient.connect(folder.resolve("c/client"), Duration.ofMinutes(2))) {
      Supplier<CompletableFuture<?>> write = () -> client.submit(Bytes.utf8("w"));
      for (String hazard :
          List.of("loop", "steps 99000000", "jdk-recursion", "sleep 400", "jdk-loop")) {
        measure(
            "MINBFT, 1,000 of '" + hazard + "' an envelope",
            write,
            Collections.nCopies(1_000, Bytes.utf8(hazard)));
      }
    }
  }

  /** One writer waits for each result. Then one writes at a fixed rate, whatever has completed. */
  private void measure(String name, Supplier<CompletableFuture<?>> write, List<Bytes> queries)
      throws Exception {
    String attacker = "greedy" + attackers++;
    shell.admin("add-client", attacker, "--role", "read-only").ok();
    ClientFolder stolen = ClientFolder.read(folder.resolve("c/" + attacker));
    ScheduledExecutorService timer = Executors.newScheduledThreadPool(2);
    try (Canvass canvass = new Canvass(stolen)) {
      canvass.status(Duration.ofSeconds(10));
      Future<?> attack = timer.scheduleWithFixedDelay(
          flood(canvass, stolen, queries), 0, 40, TimeUnit.MILLISECONDS);
      Histogram waiting = new Histogram(3);
      for (long end = System.nanoTime() + INTERVAL.toNanos(); System.nanoTime() < end; ) {
        timed(write, waiting).join();
      }
      Histogram paced = new ConcurrentHistogram(3);
      List<CompletableFuture<?>> calls = new ArrayList<>();
      for (long i = 0; i < INTERVAL.toMillis() / PACED_MILLIS; i++) {
        calls.add(timed(write, paced));
        TimeUnit.MILLISECONDS.sleep(PACED_MILLIS);
      }
      calls.forEach(CompletableFuture::join);
      assertThat(attack).isNotDone();
      assertThat(status()).allMatch(replica -> replica.get("view").asLong() == 0);

      long start = System.nanoTime();
      shell.admin("revoke-client", attacker).ok();
      System.out.printf(
          "%s: waiting %s; paced %s; revoked in %.1f s%n",
          name, describe(waiting), describe(paced), (System.nanoTime() - start) / 1e9);
    } finally {
      timer.shutdownNow();
    }
  }

  /**
   * Each envelope opens a session and goes to all replicas. Every tenth is also a one-round read.
   */
  private static Runnable flood(Canvass canvass, ClientFolder stolen, List<Bytes> queries) {
    Cluster cluster = canvass.epochs().current();
    Keyring keyring = stolen.keyring(cluster);
    List<Operation> operations = queries.stream()
        .map(query -> new Operation(Operation.Kind.QUERY, query))
        .toList();
    AtomicLong sent = new AtomicLong();
    return () -> {
      if (queries.isEmpty()) {
        return;
      }
      Envelope.Header header =
          new Envelope.Header(stolen.id(), new SessionId(1, sent.incrementAndGet()), 0, 0);
      byte[] submit =
          new ToReplica.Submit(false, Envelope.sign(header, operations, keyring)).encode();
      for (ReplicaId replica : cluster.replicas()) {
        canvass.send(replica, submit);
        if (sent.get() % 10 == 0) {
          canvass.send(replica, new ToReplica.Read(sent.get(), queries).encode());
        }
      }
    };
  }

  private static CompletableFuture<?> timed(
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

  private static void inBatches(KvClient kv, int count, ObjIntConsumer<KvBatch> step) {
    for (int first = 0; first < count; first += 10_000) {
      KvBatch batch = new KvBatch();
      IntStream.range(first, first + 10_000).forEach(i -> step.accept(batch, i));
      kv.apply(batch).join();
    }
  }

  private static Bytes deleted(int number) {
    return Bytes.utf8("a%06d".formatted(number));
  }

  private static Bytes block(int commands, IntFunction<Command> each) {
    return Bytes.of(
        new RedisRequest(IntStream.range(0, commands).mapToObj(each).toList()).encode());
  }

  private static Command command(String... words) {
    return new Command(
        Verb.valueOf(words[0]), Stream.of(words).map(Bytes::utf8).toList(), Bytes.EMPTY);
  }
}
