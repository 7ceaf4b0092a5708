package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.ProtocolKind;
import dev.tagma.internal.cluster.UsigBackend;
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

/** Real processes, killed under load. */
@Tag("long")
class CrashIT extends ShellTestBase {
  private static final int WRITERS = 3;
  private static final int KILLS = 2;
  private static final int WRITES_PER_ROUND = 4_000;

  /** Large enough that the kills fall among checkpoints. */
  private static final Bytes PADDING = Bytes.of(new byte[2_000]);

  /** Counts up in a pipeline, so that a lost or repeated write shows in every result after it. */
  private static final class Writer implements AutoCloseable {
    final KvClient kv;
    final Bytes counter;
    final AtomicLong acknowledged = new AtomicLong();
    final CompletableFuture<Long> done = new CompletableFuture<>();
    private final Semaphore window = new Semaphore(200);
    private volatile boolean running = true;

    Writer(Path folder, int id) {
      kv = new KvClient(TagmaClient.connect(folder, Duration.ofMinutes(2)));
      counter = Bytes.utf8("counter " + id);
      new Thread(this::write).start();
    }

    @SuppressWarnings("FutureReturnValueIgnored") // A failure ends up in done.
    private void write() {
      long sent = 0;
      while (running) {
        window.acquireUninterruptibly();
        long expected = ++sent;
        kv.put(item(expected), PADDING)
            .thenCombine(kv.increment(counter, 1), (put, sum) -> sum)
            .whenComplete((sum, error) -> {
              if (error != null || sum != expected) {
                done.completeExceptionally(
                    new AssertionError("write " + expected + " gave " + sum, error));
              }
              acknowledged.set(expected);
              window.release();
            });
      }
      window.acquireUninterruptibly(200);
      done.complete(sent);
    }

    Bytes item(long number) {
      return counter.concat(Bytes.utf8("/" + number));
    }

    /** Returns a test of whether this many more writes than now have been acknowledged. */
    BooleanSupplier hasWritten(int more) {
      long target = acknowledged.get() + more;
      return () -> acknowledged.get() >= target || done.isDone();
    }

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

  private final List<Writer> writers = new ArrayList<>();

  @AfterEach
  void closeWriters() {
    writers.forEach(Writer::close);
  }

  /** The first have the default durability and form, and the others their alternatives. */
  static Stream<Arguments> setups() {
    return Stream.concat(
        allSetupsOr(Arguments.of(ProtocolKind.PBFT, UsigBackend.NONSECURE)).stream()
            .map(setup -> Arguments.of(setup.get()[0], setup.get()[1], List.of())),
        allOr(ProtocolKind.MINBFT).stream()
            .map(protocol -> Arguments.of(
                protocol,
                UsigBackend.DAEMON,
                List.of("--durability", "os", "--usig-form", "signature"))));
  }

  @ParameterizedTest
  @MethodSource("setups")
  void killingEveryReplicaUnderLoadLosesNoAcknowledgedWriteAndRepeatsNone(
      ProtocolKind protocol, UsigBackend backend, List<String> options) throws Exception {
    shell.use(protocol, backend);
    shell.init("c", options.toArray(String[]::new));
    shell.tagma("up", "c").ok();
    IntStream.range(0, WRITERS)
        .forEach(id -> writers.add(new Writer(folder.resolve("c/client"), id)));

    for (int round = 0; round < KILLS; round++) {
      awaitMoreWrites();
      shell.ids().stream().map(shell::replica).toList().forEach(ProcessHandle::destroyForcibly);
      assertThat(shell.tagma("up", "c").ok().lines().filter(line -> line.contains("replica-")))
          .hasSameSizeAs(shell.ids())
          .allMatch(line -> line.contains("started"));
    }
    awaitMoreWrites();

    List<Long> totals = writers.stream().map(Writer::finish).toList();
    for (int id = 0; id < WRITERS; id++) {
      Writer writer = writers.get(id);
      assertThat(writer.kv.get(writer.counter).join())
          .contains(Bytes.utf8(totals.get(id).toString()));
      assertThat(count(writer.kv, writer.counter.concat(Bytes.utf8("/"))))
          .isEqualTo(totals.get(id));
    }
    assertThat(awaitAgreement().get("checkpoint").asLong()).isPositive();
  }

  private void awaitMoreWrites() throws InterruptedException {
    List<BooleanSupplier> progress = writers.stream()
        .map(writer -> writer.hasWritten(WRITES_PER_ROUND / WRITERS))
        .toList();
    Shell.await(() -> progress.stream().allMatch(BooleanSupplier::getAsBoolean));
  }

  private static long count(KvClient kv, Bytes prefix) {
    long count = 0;
    for (Optional<Bytes> from = Optional.of(prefix); from.isPresent(); ) {
      KvPage page = kv.scan(prefix, from.get(), 10_000).join();
      count += page.entries().size();
      from = page.next();
    }
    return count;
  }
}
