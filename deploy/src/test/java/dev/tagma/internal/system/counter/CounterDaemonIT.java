package dev.tagma.internal.system.counter;

import static dev.tagma.internal.system.counter.TrustedCounterFixture.REPLICA_0;
import static dev.tagma.internal.system.counter.TrustedCounterFixture.digestOf;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.UsigCertificate;
import dev.tagma.internal.usig.daemon.CounterAnswer;
import dev.tagma.internal.usig.daemon.CounterFile;
import dev.tagma.internal.usig.daemon.CounterRequest;
import dev.tagma.internal.usig.daemon.CounterToken;
import dev.tagma.internal.usig.daemon.DaemonKey;
import dev.tagma.internal.usig.daemon.UnixSockets;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.zip.CRC32C;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests the trusted counter's daemon with unauthenticated peers, damaged files and failing disks.
 */
@Tag("long")
class CounterDaemonIT extends ShellTestBase {
  private static final String JAR =
      Shell.TAGMA.resolveSibling("../lib/tagma-usig-daemon.jar").toString();

  private TrustedCounterFixture fixture;

  @BeforeEach
  void openFixture() throws IOException {
    fixture = new TrustedCounterFixture(shell, folder, TrustedCounterFixture.Variant.DAEMON_HMAC);
  }

  @AfterEach
  void closeFixture() throws IOException {
    fixture.close();
  }

  @Test
  void unauthenticatedPeersSpendNoCounterValueAndCannotLockTheReplicaOut() throws IOException {
    Usig usig = fixture.open(0);
    byte[] subject = new byte[CounterRequest.FIELD_BYTES];

    assertThat(askOnNewConnection(CounterRequest.create(1, subject)).status())
        .isEqualTo(CounterAnswer.Status.RETRY_LATER);
    assertThat(askOnNewConnection(CounterRequest.hello(
                subject, CounterToken.read(fixture.file(1, CounterToken.FILE))))
            .status())
        .isEqualTo(CounterAnswer.Status.REFUSED);
    Random random = new Random(1);
    List<SocketChannel> unauthenticated = new ArrayList<>();
    for (int i = 0; i < 200; i++) {
      unauthenticated.add(UnixSockets.connect(fixture.socket(0)));
      byte[] noise = new byte[random.nextInt(3) * 100];
      random.nextBytes(noise);
      unauthenticated.get(i).write(ByteBuffer.wrap(noise));
    }

    assertThat(fixture.open(0).counter()).isZero();
    assertThat(usig.verifyUi(REPLICA_0, usig.createUi(1, digestOf("a")), digestOf("a")))
        .isTrue();
    for (SocketChannel channel : unauthenticated) {
      channel.close();
    }
  }

  @Test
  void aReplicaRefusesAnotherReplicasCounterEvenIfItHasThatCountersToken() throws IOException {
    fixture.start(1);
    replaceInFile("c/replica-0/replica.yaml", "usig-0/socket", "usig-1/socket");
    assertThatThrownBy(() -> fixture.open(0)).hasMessageContaining("the token is not its own");

    replaceInFile("c/replica-0/replica.yaml", "usig-0/token", "usig-1/token");
    assertThatThrownBy(() -> fixture.open(0))
        .hasMessageContaining("is not the one that cluster.yaml");
  }

  @Test
  void aSecondDaemonRefusesACounterOrSocketInUseAndOverwritesNoFile() throws IOException {
    Usig usig = fixture.open(0);
    Files.writeString(folder.resolve("precious"), "kept");

    shell.run("java", "-jar", JAR, "c/usig-0", "other").assertFailed(1, "already runs the counter");
    shell
        .run("java", "-jar", JAR, "c/usig-1", fixture.socket(0).toString())
        .assertFailed(1, "is in use");
    shell.run("java", "-jar", JAR, "c/usig-1", "precious").assertFailed(1, "is in use");
    shell.run("java", "-jar", JAR, "c/usig-1", "absent/socket").assertFailed(1, "absent/socket");

    assertThat(folder.resolve("precious")).hasContent("kept");
    assertThat(fixture.open(0).createUi(1, digestOf("a")))
        .isEqualTo(usig.createUi(1, digestOf("a")));
  }

  @Test
  void aCounterFileWithOneCopyInANewerFormatIsRefusedAndLeftUnchanged() throws IOException {
    Path file = fixture.file(1, CounterFile.NAME);
    byte[] newerFormat = Files.readAllBytes(file);
    // The file holds two copies of 512 bytes, each ending in a checksum. This gives the first copy
    // format 2 and a valid checksum.
    newerFormat["tagma usig counter ".length()] = '2';
    CRC32C checksum = new CRC32C();
    checksum.update(newerFormat, 0, 508);
    Files.write(
        file,
        ByteBuffer.wrap(newerFormat).putInt(508, (int) checksum.getValue()).array());
    shell.run("java", "-jar", JAR, "c/usig-1").assertFailed(1, "use the release that wrote it");
    assertThat(file).hasBinaryContent(newerFormat);
  }

  @Test
  void damageToOneCopyOfTheCounterLosesNothingAndDamageToBothStopsTheDaemon() throws IOException {
    Usig usig = fixture.open(0);
    usig.createUi(1, digestOf("a"));
    UsigCertificate last = usig.createUi(2, digestOf("b"));

    // Byte 27 of each 512-byte copy is the lowest byte of the counter value.
    for (int offset : List.of(27, 512 + 27)) {
      TrustedCounterFixture.killAndWait(fixture.counterProcess());
      damageByte(CounterFile.NAME, offset);
      fixture.start(0);
      assertThat(fixture.open(0).counter()).isEqualTo(2);
      assertThat(usig.createUi(2, digestOf("b"))).isEqualTo(last);
    }

    TrustedCounterFixture.killAndWait(fixture.counterProcess());
    damageByte(CounterFile.NAME, 27);
    damageByte(CounterFile.NAME, 512 + 27);
    shell.run("java", "-jar", JAR, "c/usig-0").assertFailed(1, "counter is damaged", "enrol a new");
    Files.delete(fixture.file(0, CounterFile.NAME));
    shell.run("java", "-jar", JAR, "c/usig-0").assertFailed(1, "usig-0/counter");
    damageByte(DaemonKey.FILE, 60);
    shell.run("java", "-jar", JAR, "c/usig-0").assertFailed(1, "daemon.key is damaged");
  }

  @Test
  void theDaemonSendsNoUsigCertificateAfterAFailedSync() throws Exception {
    Usig usig = fixture.open(0);
    fixture.injectFault("fdatasync", "error=EIO:when=1");

    CompletableFuture<UsigCertificate> ui =
        CompletableFuture.supplyAsync(() -> usig.createUi(1, digestOf("a")));

    assertThat(fixture.counterProcess().waitFor()).isEqualTo(1);
    assertThat(ui).isNotDone();
    assertThat(fixture.file(0, "usig.log")).content().contains("cannot be written");
    fixture.start(0);
    assertThat(usig.verifyUi(REPLICA_0, ui.join(), digestOf("a"))).isTrue();
  }

  @Test
  void verificationWaitsForAStoppedDaemonInsteadOfRejectingAValidCertificate() throws IOException {
    Usig usig = fixture.open(0);
    UsigCertificate ui = usig.createUi(1, digestOf("a"));
    TrustedCounterFixture.killAndWait(fixture.counterProcess());

    CompletableFuture<Boolean> valid =
        CompletableFuture.supplyAsync(() -> usig.verifyUi(REPLICA_0, ui, digestOf("a")));
    fixture.start(0);

    assertThat(valid.join()).isTrue();
  }

  @Test
  void aTokenIsReadWhateverItsEncodingCaseAndWhitespace() throws IOException {
    Path file = fixture.file(0, CounterToken.FILE);
    byte[] token = CounterToken.read(file);
    String text = Files.readString(file).strip();

    for (byte[] saved : List.of(
        ("\ufeff" + text + "\r\n\r\n").getBytes(UTF_8),
        (" " + text.toUpperCase(Locale.ROOT)).getBytes(UTF_8),
        text.getBytes(UTF_16))) {
      assertThat(CounterToken.read(Files.write(file, saved))).isEqualTo(token);
    }
    Files.writeString(file, text.substring(0, text.length() - 1));
    assertThatThrownBy(() -> fixture.open(0))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("is not a counter's token");
  }

  /**
   * Sends one request to the daemon of replica 0 on a new connection, which has not authenticated,
   * and returns the answer.
   */
  private CounterAnswer askOnNewConnection(CounterRequest request) throws IOException {
    try (SocketChannel channel = UnixSockets.connect(fixture.socket(0))) {
      channel.write(ByteBuffer.wrap(request.encode()));
      DataInputStream in = new DataInputStream(Channels.newInputStream(channel));
      CounterRequest.readField(in);
      return CounterAnswer.read(in);
    }
  }

  /** Damages one byte of a file in the folder of replica 0's counter. */
  private void damageByte(String file, int offset) throws IOException {
    byte[] bytes = Files.readAllBytes(fixture.file(0, file));
    bytes[offset] ^= 3;
    Files.write(fixture.file(0, file), bytes);
  }
}
