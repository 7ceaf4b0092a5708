package dev.tagma.internal.system.fault;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.kv.KvClient;
import dev.tagma.kv.KvPage;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Kills all replicas of a real cluster at once, under load, and checks that no acknowledged write
 * is lost or repeated.
 */
@Tag("long")
class CrashIT extends ShellTestBase {
  private static final int WRITERS = 3;
  private static final int KILLS = 2;
  private static final int WRITES_PER_ROUND = 4_000;

  /**
   * The value of each put. It is large enough that the replicas take checkpoints between the kills.
   */
  private static final Bytes PADDING = Bytes.of(new byte[2_000]);

  /**
   * A client that keeps up to 200 writes in flight. Each write puts a numbered key and increments a
   * counter, so a lost or repeated write makes every later sum wrong.
   */
  private static final class PipelinedWriter implements AutoCloseable {
    final KvClient kv;
    final Bytes counterKey;
    final AtomicLong acknowledged = new AtomicLong();
    /**
     * Completes with the number of writes once the writer has finished, or fails at the first error
     * or wrong sum.
     */
    final CompletableFuture<Long> done = new CompletableFuture<>();

    private final Semaphore inFlightPermits = new Semaphore(200);
    private volatile boolean running = true;

    PipelinedWriter(Path folder, int id) {
      kv = new KvClient(TagmaClient.connect(folder, Duration.ofMinutes(2)));
      counterKey = Bytes.utf8("counter " + id);
      new Thread(this::write).start();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // The field done reports failures.
    private void write() {
      long sent = 0;
      while (running) {
        inFlightPermits.acquireUninterruptibly();
        long expected = ++sent;
        kv.put(itemKey(expected), PADDING)
            .thenCombine(kv.increment(counterKey, 1), (put, sum) -> sum)
            .whenComplete((sum, error) -> {
              if (error != null || sum != expected) {
                done.completeExceptionally(
                    new AssertionError("write " + expected + " gave " + sum, error));
              }
              acknowledged.set(expected);
              inFlightPermits.release();
            });
      }
      inFlightPermits.acquireUninterruptibly(200);
      done.complete(sent);
    }

    Bytes itemKey(long number) {
      return counterKey.concat(Bytes.utf8("/" + number));
    }

    /**
     * Returns a condition that holds once {@code more} further writes have been acknowledged, or
     * the writer has ended.
     */
    BooleanSupplier hasWrittenMore(int more) {
      long target = acknowledged.get() + more;
      return () -> acknowledged.get() >= target || done.isDone();
    }

    /** Stops writing, waits for the writes in flight, and returns the total number of writes. */
    long finish() {
      running = false;
      return done.join();
    }

    @Override
    public void close() {
      running = false;
      kv.close();
    }
  }

  private final List<PipelinedWriter> writers = new ArrayList<>();

  @AfterEach
  void closeWriters() {
    writers.forEach(PipelinedWriter::close);
  }

  /**
   * Returns each run's protocol, counter back end and further options of {@code tagma init}. The
   * first runs use the default durability and certificate form. The later runs use the durability
   * {@code os} and the signature form.
   */
  static Stream<Arguments> setups() {
    return Stream.concat(
        allSetupsOr(Arguments.of(ProtocolKind.PBFT, UsigBackend.NONSECURE)).stream()
            .map(setup -> Arguments.of(setup.get()[0], setup.get()[1], List.of())),
        allProtocolsOr(ProtocolKind.MINBFT).stream()
            .map(protocol -> Arguments.of(
                protocol,
                UsigBackend.DAEMON,
                List.of("--durability", "os", "--usig-form", "signature"))));
  }

  @ParameterizedTest
  @MethodSource("setups")
  void killingEveryReplicaUnderLoadLosesNoAcknowledgedWriteAndRepeatsNone(
      ProtocolKind protocol, UsigBackend backend, List<String> options) throws Exception {
    shell.useProtocol(protocol, backend);
    shell.init("c", options.toArray(String[]::new));
    shell.tagma("up", "c").ok();
    IntStream.range(0, WRITERS)
        .forEach(id -> writers.add(new PipelinedWriter(folder.resolve("c/client"), id)));

    for (int round = 0; round < KILLS; round++) {
      awaitMoreWrites();
      shell.replicaIds().stream()
          .map(shell::replicaProcess)
          .toList()
          .forEach(ProcessHandle::destroyForcibly);
      assertThat(shell.tagma("up", "c").ok().lines().filter(line -> line.contains("replica-")))
          .hasSameSizeAs(shell.replicaIds())
          .allMatch(line -> line.contains("started"));
    }
    awaitMoreWrites();

    List<Long> totals = writers.stream().map(PipelinedWriter::finish).toList();
    for (int id = 0; id < WRITERS; id++) {
      PipelinedWriter writer = writers.get(id);
      assertThat(writer.kv.get(writer.counterKey).join())
          .contains(Bytes.utf8(totals.get(id).toString()));
      assertThat(countKeys(writer.kv, writer.counterKey.concat(Bytes.utf8("/"))))
          .isEqualTo(totals.get(id));
    }
    assertThat(awaitAgreement().get("checkpoint").asLong()).isPositive();
  }

  private void awaitMoreWrites() throws InterruptedException {
    List<BooleanSupplier> progress = writers.stream()
        .map(writer -> writer.hasWrittenMore(WRITES_PER_ROUND / WRITERS))
        .toList();
    Shell.await(() -> progress.stream().allMatch(BooleanSupplier::getAsBoolean));
  }

  private static long countKeys(KvClient kv, Bytes prefix) {
    long count = 0;
    for (Optional<Bytes> from = Optional.of(prefix); from.isPresent(); ) {
      KvPage page = kv.scan(prefix, from.get(), 10_000).join();
      count += page.entries().size();
      from = page.next();
    }
    return count;
  }
}
