package dev.tagma.internal.cli;

import static dev.tagma.internal.cli.CounterRig.OWNER;
import static dev.tagma.internal.cli.CounterRig.message;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.Bytes;
import dev.tagma.internal.cluster.Cluster;
import dev.tagma.internal.cluster.ExecutionRules;
import dev.tagma.internal.cluster.ReplicaId;
import dev.tagma.internal.codec.Digest;
import dev.tagma.internal.crypto.KeyFolder;
import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.daemon.Answer;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.yaml.ConfigException;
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
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** What MinBFT takes for granted of a trusted counter, asked of every back end. */
class CounterContractAcceptance extends ShellTestBase {
  private static final Digest A = message("a");
  private static final Digest B = message("b");

  /** Where a call is when its replica is killed. */
  private enum Step {
    ASKED,
    CERTIFIED,
    ANSWERED
  }

  private CounterRig rig;

  /** Each certificate that left the counter of replica 0, whether or not anyone got it. */
  private final Map<Long, Set<Bytes>> issued = new ConcurrentHashMap<>();

  @AfterEach
  void closeRig() throws IOException {
    if (rig != null) {
      rig.close();
    }
  }

  @ParameterizedTest
  @EnumSource
  void aUiBindsOneMessageToTheNextValueOfOneReplicaOfOneCluster(CounterRig.Kind kind)
      throws IOException {
    rig = new CounterRig(shell, folder, kind);
    Usig usig = rig.open(0);
    Usig judge = rig.open(1);
    assertThat(usig.counter()).isZero();

    Ui ui = usig.createUi(1, A);
    assertThat(usig.createUi(1, A)).as("a repeat").isEqualTo(ui);
    assertRefused(usig, 1, B);
    assertRefused(usig, 3, B);
    assertThat(judge.verifyUi(OWNER, usig.createUi(2, B), B)).isTrue();
    for (long earlier : List.of(1L, 0L, -1L, Long.MAX_VALUE)) {
      assertRefused(usig, earlier, A);
    }
    assertThat(usig.counter()).isEqualTo(2);

    assertThat(judge.verifyUi(OWNER, ui, A)).isTrue();
    assertThat(judge.verifyUi(OWNER, ui, B)).isFalse();
    assertThat(List.of(0L, 2L, 1 + (1L << 32), Long.MAX_VALUE))
        .noneMatch(value -> judge.verifyUi(OWNER, new Ui(value, ui.certificate()), A));
    assertThat(List.of(1, 2, 9)).noneMatch(other -> judge.verifyUi(new ReplicaId(other), ui, A));
    assertThat(rig.open(1, withAnotherId(rig.cluster)).verifyUi(OWNER, ui, A)).isFalse();
    assertThat(alterations(ui.certificate()))
        .noneMatch(altered -> judge.verifyUi(OWNER, new Ui(1, altered), A));
  }

  /** A nonsecure counter has no life of its own; the simulator restarts it from the log. */
  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.MATCH_NONE, names = "NONSECURE.*")
  void aKillAtAnyStepLeavesNoValueWithTwoMessagesAndNoSilentGap(CounterRig.Kind kind)
      throws Exception {
    rig = new CounterRig(shell, folder, kind);
    Usig usig = rig.open(0);
    long value = 0;

    for (Step step : Step.values()) {
      killReplicaAt(step, ++value);
      usig = rig.open(0);
      assertThat(usig.counter()).as("%s", step).isEqualTo(step == Step.ASKED ? value - 1 : value);
      assertBound(usig, usig.createUi(value, A));
    }

    for (Step step : List.of(Step.ASKED, Step.CERTIFIED)) {
      Process counter = rig.process();
      interrupt(step, () -> CounterRig.kill(counter));
      assertBound(usig, createAcrossRestart(usig, ++value).join());
    }
    rig.inject("fdatasync", "signal=KILL");
    assertBound(usig, createAcrossRestart(usig, ++value).join());

    rig.inject("pwrite64", "signal=KILL");
    CompletableFuture<Ui> unstored = createAcrossRestart(usig, ++value);
    if (kind.backend.isTpm()) {
      assertThatThrownBy(unstored::join).hasMessageContaining("UI " + value + " is lost");
      assertRefused(usig, value, B);
      assertRefused(usig, ++value, B);
    } else {
      assertBound(usig, unstored.join());
    }

    assertThat(issued).hasSize(kind.backend.isTpm() ? 6 : 7);
    assertThat(issued.values()).allMatch(certificates -> certificates.size() == 1);
  }

  @ParameterizedTest
  @EnumSource(mode = EnumSource.Mode.MATCH_ALL, names = "NONSECURE.*")
  void aKeyOfAnotherClusterIsRefused(CounterRig.Kind kind) throws IOException {
    rig = new CounterRig(shell, folder, kind);

    try (CounterRig theirs = new CounterRig(shell, folder.resolve("theirs"), kind)) {
      assertThatThrownBy(() -> theirs.open(1, rig.cluster))
          .isInstanceOf(ConfigException.class)
          .hasMessageContainingAll("usig.key", "replica 1");
    }
  }

  private void killReplicaAt(Step step, long value) throws IOException {
    CompletableFuture<Process> replica = new CompletableFuture<>();
    interrupt(step, () -> CounterRig.kill(replica.join()));
    replica.complete(shell
        .builder(Shell.java(CounterCaller.class, "c/replica-0", "" + value, "a"))
        .start());
    if (step == Step.ANSWERED) {
      assertThat(replica.join().inputReader(UTF_8).readLine()).isEqualTo("" + value);
      CounterRig.kill(replica.join());
    }
    assertThat(replica.join().onExit().join().exitValue()).isEqualTo(137);
  }

  /** Has the next call that reaches a step end there, and records all that is certified. */
  private void interrupt(Step step, Runnable kill) {
    AtomicBoolean due = new AtomicBoolean(step != Step.ANSWERED);
    rig.relay.tap((bytes, counter) -> {
      Request request = Request.read(new DataInputStream(new ByteArrayInputStream(bytes)));
      if (request.kind() != Request.Kind.CREATE) {
        return counter.answer();
      }
      boolean ends = due.getAndSet(false);
      byte[] answer = ends && step == Step.ASKED ? new byte[0] : record(counter.answer());
      if (ends) {
        kill.run();
        throw new IOException("killed");
      }
      return answer;
    });
  }

  private byte[] record(byte[] bytes) throws IOException {
    DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
    Request.field(in);
    Answer answer = Answer.read(in);
    if (answer.status() == Answer.Status.DONE) {
      issued
          .computeIfAbsent(answer.value(), unused -> ConcurrentHashMap.newKeySet())
          .add(Bytes.of(answer.body()));
    }
    return bytes;
  }

  /** Makes one call, during which the counter is killed and started again. */
  private CompletableFuture<Ui> createAcrossRestart(Usig usig, long value) throws Exception {
    CompletableFuture<Ui> ui = CompletableFuture.supplyAsync(() -> usig.createUi(value, A));
    assertThat(rig.process().waitFor()).isEqualTo(137);
    assertThat(ui).isNotDone();
    rig.start(0);
    return ui;
  }

  private static void assertBound(Usig usig, Ui ui) {
    assertThat(usig.verifyUi(OWNER, ui, A)).isTrue();
    assertRefused(usig, ui.counter(), B);
    assertThat(usig.createUi(ui.counter(), A)).isEqualTo(ui);
  }

  private static void assertRefused(Usig usig, long value, Digest message) {
    assertThatThrownBy(() -> usig.createUi(value, message))
        .as("a UI for %s", value)
        .isInstanceOf(IllegalStateException.class)
        .hasMessageMatching(".*(cannot certify this|is lost).*");
  }

  /** Returns it empty, cut, padded, and with a bit of each byte flipped. */
  private static List<Bytes> alterations(Bytes certificate) {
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

  private static Cluster withAnotherId(Cluster cluster) {
    return new Cluster(
        KeyFolder.random(Cluster.ID_BYTES),
        cluster.epoch(),
        cluster.protocol(),
        cluster.f(),
        cluster.witnesses(),
        cluster.service(),
        cluster.usigForm(),
        cluster.cadence(),
        cluster.members(),
        cluster.clients(),
        ExecutionRules.LATEST,
        new ReplicaId(0),
        cluster.origin());
  }
}
