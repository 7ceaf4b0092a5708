package dev.tagma.replica;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.Service;
import dev.tagma.State;
import dev.tagma.Transaction;
import dev.tagma.client.NotExecutedException;
import dev.tagma.client.ServiceException;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.cluster.Limits;
import dev.tagma.internal.folder.Folders;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests of the public API for clients and embedded replicas, on every protocol. The replicas run in
 * this JVM, with real sockets and disks.
 */
@ParameterizedClass(name = "{0}")
@ValueSource(strings = {"pbft", "zyzzyva", "zyzzyva5", "minbft", "minzyzzyva"})
class LocalClusterTest {
  private static final Bytes COUNT = Bytes.utf8("count");

  /**
   * A service that counts its commands, and returns the new count. The command "throw" throws an
   * exception instead, and "+N" returns N zero bytes.
   */
  private static class CountingService implements Service {
    @Override
    public Bytes execute(Bytes command, Transaction tx) {
      tx.put(COUNT, Bytes.utf8(Long.toString(Long.parseLong(query(COUNT, tx).toUtf8()) + 1)));
      String text = command.slice(0, Math.min(command.size(), 20)).toUtf8();
      if (text.equals("throw")) {
        throw new IllegalStateException("as asked");
      }

      return text.startsWith("+") ? Bytes.of(new byte[Integer.parseInt(text)]) : query(COUNT, tx);
    }

    @Override
    public Bytes query(Bytes query, State state) {
      return state.get(query).orElse(Bytes.utf8("0"));
    }
  }

  @TempDir
  Path folder;

  private LocalCluster cluster;
  private TagmaClient client;

  private final String protocol;

  LocalClusterTest(String protocol) {
    this.protocol = protocol;
  }

  @BeforeEach
  void start() {
    cluster = LocalCluster.start(folder, protocol, 1, CountingService::new);
    client = cluster.connect();
  }

  @AfterEach
  void stop() {
    client.close();
    cluster.close();
  }

  @Test
  @Tag("long")
  void threadsShareAClientAndEachCommandRunsOnceInItsThreadsOrder() {
    ExecutorService threads = Executors.newFixedThreadPool(4);
    List<CompletableFuture<List<Long>>> counts = Stream.generate(() ->
            CompletableFuture.supplyAsync(
                () ->
                    Stream.generate(() -> client.submit(Bytes.EMPTY)).limit(5_000).toList().stream()
                        .map(LocalClusterTest::countOf)
                        .toList(),
                threads))
        .limit(4)
        .toList();
    threads.shutdown();

    assertThat(counts).allSatisfy(own -> assertThat(own.join()).isSorted());
    assertThat(counts.stream().flatMap(own -> own.join().stream()).sorted().toList())
        .isEqualTo(LongStream.rangeClosed(1, 20_000).boxed().toList());
  }

  @Test
  @Tag("long")
  void dataAndAnOpenClientOutliveARestartOfEveryReplica() {
    // Eleven commands of 4 MiB are enough for checkpoints, so the restart needs both the stored
    // state and the log.
    IntStream.range(0, 11)
        .forEach(i -> client.submit(Bytes.of(new byte[Limits.PAYLOAD_BYTES])).join());

    cluster.close();
    CompletableFuture<Bytes> meanwhile = client.submit(Bytes.EMPTY);
    cluster = LocalCluster.start(folder, protocol, 1, CountingService::new);

    assertThat(countOf(meanwhile)).isEqualTo(12);
  }

  @Test
  @Tag("long")
  void aBackupThatWasStoppedCatchesUpAndServesWhileAnotherIsStopped() {
    cluster.stopReplica(2);
    IntStream.range(0, 11)
        .forEach(i -> client.submit(Bytes.of(new byte[Limits.PAYLOAD_BYTES])).join());

    cluster.stopReplica(1);
    cluster.startReplica(2);

    assertThat(countOf(client.submit(Bytes.EMPTY))).isEqualTo(12);
  }

  @Test
  void aServiceThatThrowsFailsThatCallAlone() {
    CompletableFuture<Bytes> before = client.submit(Bytes.EMPTY);
    CompletableFuture<Bytes> throwing = client.submit(Bytes.utf8("throw"));
    CompletableFuture<Bytes> after = client.submit(Bytes.EMPTY);

    assertThatThrownBy(throwing::join)
        .cause()
        .isInstanceOf(ServiceException.class)
        .hasMessage("java.lang.IllegalStateException: as asked");
    assertThat(List.of(countOf(before), countOf(after))).containsExactly(1L, 2L);
  }

  @Test
  void aRequestOrAReplyOverTheLimitFailsAndChangesNothing() {
    int limit = Limits.PAYLOAD_BYTES;

    assertThatThrownBy(client.submit(Bytes.of(new byte[limit + 1]))::join)
        .cause()
        .isInstanceOf(NotExecutedException.class)
        .hasMessageContaining("a request of 4194305 bytes is over the limit of 4194304 bytes");
    assertThatThrownBy(client.submit(Bytes.utf8("+" + (limit + 1)))::join)
        .cause()
        .isInstanceOf(ServiceException.class)
        .hasMessageContaining("a result of 4194305 bytes is over the limit of 4194304 bytes");
    assertThat(countOf(client.query(COUNT))).isZero();
  }

  @Test
  @Tag("long")
  void aPipelineOfLargeRepliesRunsEachCommandOnce() {
    List<Integer> sizes = IntStream.range(0, 24)
        .mapToObj(i -> i % 3 == 0 ? Limits.PAYLOAD_BYTES : i * 100_000)
        .toList();

    List<CompletableFuture<Integer>> replies = sizes.stream()
        .map(size -> client.submit(Bytes.utf8("+" + size)).thenApply(Bytes::size))
        .toList();

    assertThat(replies.stream().map(CompletableFuture::join).toList()).isEqualTo(sizes);
    assertThat(countOf(client.query(COUNT))).isEqualTo(sizes.size());
  }

  @Test
  @Tag("long")
  void withoutAQuorumACallFailsAndNamesTheSilentReplicas() {
    cluster.stopReplica(1);
    cluster.stopReplica(2);

    try (TagmaClient shortTimeoutClient =
        TagmaClient.connect(cluster.clientFolder(), Duration.ofSeconds(2))) {
      assertThatThrownBy(shortTimeoutClient.submit(Bytes.EMPTY)::join)
          .cause()
          .hasMessageContainingAll(
              "replica 1 at 127.0.0.1:", "replica 2 at 127.0.0.1:", "nothing listens there")
          .isInstanceOfSatisfying(
              NotExecutedException.class,
              failure -> assertThat(failure.silentReplicas()).contains(1, 2));
    }
  }

  /**
   * With the cluster stopped, 16 calls of 4 MiB fill the client's limit of 64 MiB for outstanding
   * calls. The next call must block its thread until the client is closed.
   */
  @Test
  void atItsLimitSubmitBlocksAndClosingEndsEveryCall() {
    cluster.close();
    Bytes large = Bytes.of(new byte[Limits.PAYLOAD_BYTES]);
    List<CompletableFuture<Bytes>> calls =
        new ArrayList<>(Stream.generate(() -> client.submit(large)).limit(16).toList());
    CompletableFuture<CompletableFuture<Bytes>> oneMore = new CompletableFuture<>();
    Thread caller = new Thread(() -> oneMore.complete(client.submit(large)));
    caller.start();
    while (caller.getState() != Thread.State.WAITING) {
      assertThat(oneMore).isNotDone();
    }

    client.close();

    calls.add(oneMore.join());
    assertThat(calls)
        .allSatisfy(
            call -> assertThatThrownBy(call::join).hasCauseInstanceOf(NotExecutedException.class));
  }

  /**
   * The callback runs on the client's own thread, which would also have to complete the nested
   * call. The cluster is stopped at first, so that the callback is attached before the first call
   * completes.
   */
  @Test
  @Tag("long")
  void aCallbackThatWaitsForAnotherCallIsToldSoAndDoesNotHang() {
    cluster.close();
    CompletableFuture<Bytes> nested =
        client.submit(Bytes.EMPTY).thenApply(first -> client.submit(Bytes.EMPTY).join());

    IntStream.range(0, cluster.size() - 1).forEach(cluster::startReplica);

    assertThatThrownBy(nested::join).hasMessageContaining("a callback cannot wait");
  }

  @Test
  @Tag("long")
  void aSecondReplicaOnOneFolderIsRefusedAndTheFirstGoesOn() {
    assertThatThrownBy(() -> TagmaReplica.start(folder.resolve("replica-0"), new CountingService()))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("already running");

    assertThat(countOf(client.submit(Bytes.EMPTY))).isEqualTo(1);
  }

  /**
   * Replica 2's service overflows the stack once, in a command that the other replicas finish.
   * Replica 2 must retry the command and keep running, since the next command needs it while
   * replica 1 is stopped.
   */
  @Test
  void aReplicaWhoseJvmFailsInACallThatTheOthersFinishTriesAgain() {
    cluster.stopReplica(2);
    AtomicBoolean hasFailed = new AtomicBoolean();
    Service overflowingOnce = new CountingService() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        if (!hasFailed.getAndSet(true)) {
          throw new StackOverflowError();
        }
        return super.execute(command, tx);
      }
    };
    try (TagmaReplica replica = TagmaReplica.start(folder.resolve("replica-2"), overflowingOnce)) {
      assertThat(countOf(client.submit(Bytes.EMPTY))).isEqualTo(1);
      cluster.stopReplica(1);

      assertThat(countOf(client.submit(Bytes.EMPTY))).isEqualTo(2);
      assertThat(hasFailed).isTrue();
      assertThat(replica.stopped()).isNotDone();
    }
  }

  @Test
  void aReplicaRefusesAnEditedClusterFileOrAMissingLog() throws IOException {
    cluster.stopReplica(2);
    Path file = folder.resolve("replica-2/cluster.yaml");
    String original = Files.readString(file);

    Files.writeString(file, original.replace("checkpoint-slots: 512", "checkpoint-slots: 64"));
    assertThatThrownBy(() -> cluster.startReplica(2))
        .isInstanceOf(IllegalArgumentException.class)
        .hasMessageContaining("Only hosts and ports may change");

    Files.writeString(file, original);
    Folders.delete(folder.resolve("replica-2/data"));
    assertThatThrownBy(() -> cluster.startReplica(2))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("is missing");
  }

  private static long countOf(CompletableFuture<Bytes> result) {
    return Long.parseLong(result.join().toUtf8());
  }
}
