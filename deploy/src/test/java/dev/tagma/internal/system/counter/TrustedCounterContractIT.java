package dev.tagma.internal.system.counter;

import static dev.tagma.internal.system.counter.TrustedCounterFixture.REPLICA_0;
import static dev.tagma.internal.system.counter.TrustedCounterFixture.digestOf;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.ClusterConfig;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.cluster.UsigBackend;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import dev.tagma.internal.usig.daemon.CounterAnswer;
import dev.tagma.internal.usig.daemon.CounterRequest;
import java.io.ByteArrayInputStream;
import java.io.DataInputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Stream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Tests that every back end of the trusted counter gives the guarantees that MinBFT relies on. */
@Tag("long")
class TrustedCounterContractIT extends ShellTestBase {
  private static final Digest A = digestOf("a");
  private static final Digest B = digestOf("b");

  /** How far a call to the counter has got when a process is killed. */
  private enum KillPoint {
    /** The caller has sent the request, and the counter has not received it. */
    ASKED,
    /** The counter has made the USIG certificate, and the caller has not received it. */
    CERTIFIED,
    /** The caller has received the USIG certificate. */
    ANSWERED
  }

  private TrustedCounterFixture fixture;

  /**
   * Every USIG certificate that the counter of replica 0 has sent, by counter value, whether or not
   * the caller received it.
   */
  private final Map<Long, Set<Bytes>> issued = new ConcurrentHashMap<>();

  @AfterEach
  void closeFixture() throws IOException {
    if (fixture != null) {
      fixture.close();
    }
  }

  @ParameterizedTest
  @EnumSource
  void aUsigCertificateBindsOneMessageToTheNextValueOfOneReplicaOfOneCluster(
      TrustedCounterFixture.Variant variant) throws IOException {
    fixture = new TrustedCounterFixture(shell, folder, variant);
    Usig usig = fixture.open(0);
    Usig verifier = fixture.open(1);
    assertThat(usig.counter()).isZero();

    UsigCertificate ui = usig.createUi(1, A);
    assertThat(usig.createUi(1, A)).as("a repeat").isEqualTo(ui);
    assertRefused(usig, 1, B);
    assertRefused(usig, 3, B);
    assertThat(verifier.verifyUi(REPLICA_0, usig.createUi(2, B), B)).isTrue();
    for (long wrongValue : List.of(1L, 0L, -1L, Long.MAX_VALUE)) {
      assertRefused(usig, wrongValue, A);
    }
    assertThat(usig.counter()).isEqualTo(2);

    assertThat(verifier.verifyUi(REPLICA_0, ui, A)).isTrue();
    assertThat(verifier.verifyUi(REPLICA_0, ui, B)).isFalse();
    assertThat(List.of(0L, 2L, 1 + (1L << 32), Long.MAX_VALUE))
        .noneMatch(
            value -> verifier.verifyUi(REPLICA_0, new UsigCertificate(value, ui.proof()), A));
    assertThat(List.of(1, 2, 9)).noneMatch(other -> verifier.verifyUi(new ReplicaId(other), ui, A));
    assertThat(fixture.open(1, withAnotherId(fixture.cluster)).verifyUi(REPLICA_0, ui, A))
        .isFalse();
    assertThat(damagedCopies(ui.proof()))
        .noneMatch(altered -> verifier.verifyUi(REPLICA_0, new UsigCertificate(1, altered), A));
  }

  static List<TrustedCounterFixture.Variant> variantsWithAProcess() {
    return nightlyOr(
        Stream.of(TrustedCounterFixture.Variant.values())
            .filter(variant -> variant.backend != UsigBackend.NONSECURE)
            .toList(),
        List.of(
            TrustedCounterFixture.Variant.DAEMON_SIGNATURE, TrustedCounterFixture.Variant.TPM2));
  }

  /**
   * The nonsecure counter is left out, because it runs inside the replica and has no process to
   * kill. The simulator tests how it restarts from the replica's log.
   */
  @ParameterizedTest
  @MethodSource("variantsWithAProcess")
  void aKillAtAnyStepLeavesNoValueWithTwoMessagesAndNoSilentGap(
      TrustedCounterFixture.Variant variant) throws Exception {
    fixture = new TrustedCounterFixture(shell, folder, variant);
    Usig usig = fixture.open(0);
    long value = 0;

    for (KillPoint point : KillPoint.values()) {
      killReplicaAt(point, ++value);
      usig = fixture.open(0);
      assertThat(usig.counter())
          .as("%s", point)
          .isEqualTo(point == KillPoint.ASKED ? value - 1 : value);
      assertBoundToA(usig, usig.createUi(value, A));
    }

    for (KillPoint point : List.of(KillPoint.ASKED, KillPoint.CERTIFIED)) {
      Process counter = fixture.counterProcess();
      interruptNextCall(point, () -> TrustedCounterFixture.killAndWait(counter));
      assertBoundToA(usig, createAcrossRestart(usig, ++value).join());
    }
    // Kills the counter after it has written the certificate, and before it has synced it.
    fixture.injectFault("fdatasync", "signal=KILL");
    assertBoundToA(usig, createAcrossRestart(usig, ++value).join());

    // Kills the counter before it has written the certificate. A TPM has incremented by then, so
    // that counter value is lost for good.
    fixture.injectFault("pwrite64", "signal=KILL");
    CompletableFuture<UsigCertificate> unstored = createAcrossRestart(usig, ++value);
    if (variant.backend.isTpm()) {
      assertThatThrownBy(unstored::join)
          .hasMessageContaining("USIG certificate " + value + " is lost");
      assertRefused(usig, value, B);
      assertRefused(usig, ++value, B);
    } else {
      assertBoundToA(usig, unstored.join());
    }

    assertThat(issued).hasSize(variant.backend.isTpm() ? 6 : 7);
    assertThat(issued.values()).allMatch(certificates -> certificates.size() == 1);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.MATCH_ALL, names = "NONSECURE.*")
  void aKeyOfAnotherClusterIsRefused(TrustedCounterFixture.Variant variant) throws IOException {
    fixture = new TrustedCounterFixture(shell, folder, variant);

    try (TrustedCounterFixture otherCluster =
        new TrustedCounterFixture(shell, folder.resolve("theirs"), variant)) {
      assertThatThrownBy(() -> otherCluster.open(1, fixture.cluster))
          .isInstanceOf(ConfigException.class)
          .hasMessageContainingAll("usig.key", "replica 1");
    }
  }

  /**
   * Requests a USIG certificate from a new process that acts as replica 0, and kills that process
   * at a point of the call.
   */
  private void killReplicaAt(KillPoint point, long value) throws IOException {
    CompletableFuture<Process> replica = new CompletableFuture<>();
    interruptNextCall(point, () -> TrustedCounterFixture.killAndWait(replica.join()));
    replica.complete(shell
        .processBuilder(Shell.javaCommand(UsigCallerProcess.class, "c/replica-0", "" + value, "a"))
        .start());
    if (point == KillPoint.ANSWERED) {
      assertThat(replica.join().inputReader(UTF_8).readLine()).isEqualTo("" + value);
      TrustedCounterFixture.killAndWait(replica.join());
    }
    assertThat(replica.join().onExit().join().exitValue()).isEqualTo(137);
  }

  /**
   * Makes the relay run {@code kill} and drop the connection when the next request to certify
   * reaches the given point. The relay also records every certificate in {@link #issued}. For
   * {@code ANSWERED} it only records.
   */
  private void interruptNextCall(KillPoint point, Runnable kill) {
    AtomicBoolean killPending = new AtomicBoolean(point != KillPoint.ANSWERED);
    fixture.relay.setHook((bytes, counter) -> {
      CounterRequest request =
          CounterRequest.read(new DataInputStream(new ByteArrayInputStream(bytes)));
      if (request.kind() != CounterRequest.Kind.CREATE) {
        return counter.forward();
      }
      boolean killsNow = killPending.getAndSet(false);
      byte[] answer =
          killsNow && point == KillPoint.ASKED ? new byte[0] : recordIssued(counter.forward());
      if (killsNow) {
        kill.run();
        throw new IOException("killed");
      }
      return answer;
    });
  }

  /**
   * Adds the certificate in a counter's answer, if there is one, to {@link #issued}. Returns the
   * answer unchanged.
   */
  private byte[] recordIssued(byte[] bytes) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    CounterRequest.readField(in);
    CounterAnswer answer = CounterAnswer.read(in);
    if (answer.status() == CounterAnswer.Status.DONE) {
      issued
          .computeIfAbsent(answer.value(), unused -> ConcurrentHashMap.newKeySet())
          .add(Bytes.of(answer.body()));
    }
    return bytes;
  }

  /**
   * Starts a call for a USIG certificate, waits until the counter is killed, and starts the counter
   * again. The test must have arranged the kill beforehand.
   */
  private CompletableFuture<UsigCertificate> createAcrossRestart(Usig usig, long value)
      throws Exception {
    CompletableFuture<UsigCertificate> ui =
        CompletableFuture.supplyAsync(() -> usig.createUi(value, A));
    assertThat(fixture.counterProcess().waitFor()).isEqualTo(137);
    assertThat(ui).isNotDone();
    fixture.start(0);
    return ui;
  }

  /**
   * Asserts that the certificate's counter value is bound to message A: the certificate verifies,
   * the counter refuses message B for that value, and it repeats the certificate for message A.
   */
  private static void assertBoundToA(Usig usig, UsigCertificate ui) {
    assertThat(usig.verifyUi(REPLICA_0, ui, A)).isTrue();
    assertRefused(usig, ui.counter(), B);
    assertThat(usig.createUi(ui.counter(), A)).isEqualTo(ui);
  }

  private static void assertRefused(Usig usig, long value, Digest message) {
    assertThatThrownBy(() -> usig.createUi(value, message))
        .as("a USIG certificate for %s", value)
        .isInstanceOf(IllegalStateException.class)
        .hasMessageMatching(".*(cannot certify this|is lost).*");
  }

  /**
   * Returns damaged copies of a certificate: an empty one, one that is a byte too short, one that
   * is a byte too long, and for each byte a copy with one bit flipped.
   */
  private static List<Bytes> damagedCopies(Bytes certificate) {
    List<Bytes> all = new ArrayList<>(List.of(
        Bytes.EMPTY,
        certificate.slice(0, certificate.size() - 1),
        certificate.concat(Bytes.of(new byte[1]))));
    for (int i = 0; i < certificate.size(); i++) {
      byte[] flipped = certificate.toByteArray();
      flipped[i] ^= (byte) (1 << (i % 8));
      all.add(Bytes.of(flipped));
    }
    return all;
  }

  private static ClusterConfig withAnotherId(ClusterConfig cluster) {
    return new ClusterConfig(
        KeyFolder.random(ClusterConfig.ID_BYTES),
        cluster.epoch(),
        cluster.protocol(),
        cluster.f(),
        cluster.witnesses(),
        cluster.service(),
        cluster.usigForm(),
        cluster.checkpointInterval(),
        cluster.members(),
        cluster.clients(),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        cluster.initialCheckpoint());
  }
}
