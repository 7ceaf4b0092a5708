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
import dev.tagma.internal.util.Folders;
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

/** The public API, on real sockets and disks in this JVM. */
@ParameterizedClass(name = "{0}")
@ValueSource(strings = {"pbft", "zyzzyva", "zyzzyva5", "minbft", "minzyzzyva"})
class LocalClusterTest {
  private static final Bytes COUNT = Bytes.utf8("count");

  /** Counts its commands. "throw" throws, and "+N" gets N bytes back. */
  private static class Counting implements Service {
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
    cluster = LocalCluster.start(folder, protocol, 1, Counting::new);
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
                        .map(LocalClusterTest::number)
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
    // Enough bytes for checkpoints, so that both the store and the log are needed.
    IntStream.range(0, 11)
        .forEach(i -> client.submit(Bytes.of(new byte[Limits.PAYLOAD_BYTES])).join());

    cluster.close();
    CompletableFuture<Bytes> meanwhile = client.submit(Bytes.EMPTY);
    cluster = LocalCluster.start(folder, protocol, 1, Counting::new);

    assertThat(number(meanwhile)).isEqualTo(12);
  }

  @Test
  @Tag("long")
  void aBackupThatWasStoppedCatchesUpAndStandsInForTheOther() {
    cluster.stopReplica(2);
    IntStream.range(0, 11)
        .forEach(i -> client.submit(Bytes.of(new byte[Limits.PAYLOAD_BYTES])).join());

    cluster.stopReplica(1);
    cluster.startReplica(2);

    assertThat(number(client.submit(Bytes.EMPTY))).isEqualTo(12);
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
    assertThat(List.of(number(before), number(after))).containsExactly(1L, 2L);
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
    assertThat(number(client.query(COUNT))).isZero();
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
    assertThat(number(client.query(COUNT))).isEqualTo(sizes.size());
  }

  @Test
  @Tag("long")
  void withoutAQuorumACallFailsAndNamesTheSilentReplicas() {
    cluster.stopReplica(1);
    cluster.stopReplica(2);

    try (TagmaClient hasty = TagmaClient.connect(cluster.clientFolder(), Duration.ofSeconds(2))) {
      assertThatThrownBy(hasty.submit(Bytes.EMPTY)::join)
          .cause()
          .hasMessageContainingAll(
              "replica 1 at 127.0.0.1:", "replica 2 at 127.0.0.1:", "nothing listens there")
          .isInstanceOfSatisfying(
              NotExecutedException.class,
              failure -> assertThat(failure.silentReplicas()).contains(1, 2));
    }
  }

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

  @Test
  void aCallbackThatWaitsForAnotherCallIsToldSoAndDoesNotHang() {
    cluster.close();
    CompletableFuture<Bytes> nested =
        client.submit(Bytes.EMPTY).thenApply(first -> client.submit(Bytes.EMPTY).join());

    IntStream.range(0, cluster.size() - 1).forEach(cluster::startReplica);

    assertThatThrownBy(nested::join).hasMessageContaining("a callback cannot wait");
  }

  @Test
  void aSecondReplicaOnOneFolderIsRefusedAndTheFirstGoesOn() {
    assertThatThrownBy(() -> TagmaReplica.start(folder.resolve("replica-0"), new Counting()))
        .isInstanceOf(IllegalStateException.class)
        .hasMessageContaining("already running");

    assertThat(number(client.submit(Bytes.EMPTY))).isEqualTo(1);
  }

  @Test
  void aReplicaWhoseJvmFailsInACallThatTheOthersFinishTriesAgain() {
    cluster.stopReplica(2);
    AtomicBoolean hasFailed = new AtomicBoolean();
    Service overflowingOnce = new Counting() {
      @Override
      public Bytes execute(Bytes command, Transaction tx) {
        if (!hasFailed.getAndSet(true)) {
          throw new StackOverflowError();
        }
        return super.execute(command, tx);
      }
    };
    try (TagmaReplica replica = TagmaReplica.start(folder.resolve("replica-2"), overflowingOnce)) {
      assertThat(number(client.submit(Bytes.EMPTY))).isEqualTo(1);
      cluster.stopReplica(1);

      assertThat(number(client.submit(Bytes.EMPTY))).isEqualTo(2);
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

  private static long number(CompletableFuture<Bytes> result) {
    return Long.parseLong(result.join().toUtf8());
  }
}
