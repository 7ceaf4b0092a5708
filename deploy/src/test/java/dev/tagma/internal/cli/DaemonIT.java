package dev.tagma.internal.cli;

import static dev.tagma.internal.cli.CounterRig.OWNER;
import static dev.tagma.internal.cli.CounterRig.message;
import static java.nio.charset.StandardCharsets.UTF_16;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.usig.Ui;
import dev.tagma.internal.usig.Usig;
import dev.tagma.internal.usig.daemon.Answer;
import dev.tagma.internal.usig.daemon.CounterFile;
import dev.tagma.internal.usig.daemon.DaemonKey;
import dev.tagma.internal.usig.daemon.Request;
import dev.tagma.internal.usig.daemon.Sockets;
import dev.tagma.internal.usig.daemon.Token;
import dev.tagma.internal.yaml.ConfigException;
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
import org.junit.jupiter.api.Test;

/** The daemon among strangers, damaged files and failing disks. */
class DaemonIT extends ShellTestBase {
  private static final String JAR =
      Shell.TAGMA.resolveSibling("../lib/tagma-usig-daemon.jar").toString();

  private CounterRig rig;

  @BeforeEach
  void openRig() throws IOException {
    rig = new CounterRig(shell, folder, CounterRig.Kind.DAEMON_HMAC);
  }

  @AfterEach
  void closeRig() throws IOException {
    rig.close();
  }

  @Test
  void strangersSpendNoValueAndCannotCrowdTheReplicaOut() throws IOException {
    Usig usig = rig.open(0);
    byte[] subject = new byte[Request.FIELD_BYTES];

    assertThat(ask(Request.create(1, subject)).status()).isEqualTo(Answer.Status.LATER);
    assertThat(ask(Request.hello(subject, Token.read(rig.file(1, Token.FILE)))).status())
        .isEqualTo(Answer.Status.REFUSED);
    Random random = new Random(1);
    List<SocketChannel> crowd = new ArrayList<>();
    for (int i = 0; i < 200; i++) {
      crowd.add(Sockets.connect(rig.socket(0)));
      byte[] noise = new byte[random.nextInt(3) * 100];
      random.nextBytes(noise);
      crowd.get(i).write(ByteBuffer.wrap(noise));
    }

    assertThat(rig.open(0).counter()).isZero();
    assertThat(usig.verifyUi(OWNER, usig.createUi(1, message("a")), message("a")))
        .isTrue();
    for (SocketChannel stranger : crowd) {
      stranger.close();
    }
  }

  @Test
  void aReplicaAtAnothersCounterIsToldSoEvenWithItsToken() throws IOException {
    rig.start(1);
    edit("c/replica-0/replica.yaml", "usig-0/socket", "usig-1/socket");
    assertThatThrownBy(() -> rig.open(0)).hasMessageContaining("the token is not its own");

    edit("c/replica-0/replica.yaml", "usig-0/token", "usig-1/token");
    assertThatThrownBy(() -> rig.open(0)).hasMessageContaining("is not the one that cluster.yaml");
  }

  @Test
  void aSecondDaemonTakesNeitherTheCounterNorTheSocketNorAFile() throws IOException {
    Usig usig = rig.open(0);
    Files.writeString(folder.resolve("precious"), "kept");

    shell.run("java", "-jar", JAR, "c/usig-0", "other").failed(1, "already runs the counter");
    shell.run("java", "-jar", JAR, "c/usig-1", rig.socket(0).toString()).failed(1, "is in use");
    shell.run("java", "-jar", JAR, "c/usig-1", "precious").failed(1, "is in use");
    shell.run("java", "-jar", JAR, "c/usig-1", "absent/socket").failed(1, "absent/socket");

    assertThat(folder.resolve("precious")).hasContent("kept");
    assertThat(rig.open(0).createUi(1, message("a"))).isEqualTo(usig.createUi(1, message("a")));
  }

  @Test
  void aCopyOfAnotherFormatIsNotReplacedByTheOlderOne() throws IOException {
    Path file = rig.file(1, CounterFile.NAME);
    byte[] later = Files.readAllBytes(file);
    later["tagma usig counter ".length()] = '2';
    CRC32C checksum = new CRC32C();
    checksum.update(later, 0, 508);
    Files.write(
        file, ByteBuffer.wrap(later).putInt(508, (int) checksum.getValue()).array());
    shell.run("java", "-jar", JAR, "c/usig-1").failed(1, "use the release that wrote it");
    assertThat(file).hasBinaryContent(later);
  }

  @Test
  void damageToOneCopyOfTheCounterTurnsNothingBackAndToBothStopsIt() throws IOException {
    Usig usig = rig.open(0);
    usig.createUi(1, message("a"));
    Ui last = usig.createUi(2, message("b"));

    for (int offset : List.of(27, 512 + 27)) {
      CounterRig.kill(rig.process());
      flip(CounterFile.NAME, offset);
      rig.start(0);
      assertThat(rig.open(0).counter()).isEqualTo(2);
      assertThat(usig.createUi(2, message("b"))).isEqualTo(last);
    }

    CounterRig.kill(rig.process());
    flip(CounterFile.NAME, 27);
    flip(CounterFile.NAME, 512 + 27);
    shell.run("java", "-jar", JAR, "c/usig-0").failed(1, "counter is damaged", "enrol a new");
    Files.delete(rig.file(0, CounterFile.NAME));
    shell.run("java", "-jar", JAR, "c/usig-0").failed(1, "usig-0/counter");
    flip(DaemonKey.FILE, 60);
    shell.run("java", "-jar", JAR, "c/usig-0").failed(1, "daemon.key is damaged");
  }

  @Test
  void noUiLeavesAfterASyncThatFailed() throws Exception {
    Usig usig = rig.open(0);
    rig.inject("fdatasync", "error=EIO:when=1");

    CompletableFuture<Ui> ui = CompletableFuture.supplyAsync(() -> usig.createUi(1, message("a")));

    assertThat(rig.process().waitFor()).isEqualTo(1);
    assertThat(ui).isNotDone();
    assertThat(rig.file(0, "usig.log")).content().contains("cannot be written");
    rig.start(0);
    assertThat(usig.verifyUi(OWNER, ui.join(), message("a"))).isTrue();
  }

  @Test
  void aCheckWaitsForTheDaemonAndDoesNotCallAGoodUiInvalid() throws IOException {
    Usig usig = rig.open(0);
    Ui ui = usig.createUi(1, message("a"));
    CounterRig.kill(rig.process());

    CompletableFuture<Boolean> valid =
        CompletableFuture.supplyAsync(() -> usig.verifyUi(OWNER, ui, message("a")));
    rig.start(0);

    assertThat(valid.join()).isTrue();
  }

  @Test
  void aTokenReadsTheSameHoweverItWasSaved() throws IOException {
    Path file = rig.file(0, Token.FILE);
    byte[] token = Token.read(file);
    String text = Files.readString(file).strip();

    for (byte[] saved : List.of(
        ("\ufeff" + text + "\r\n\r\n").getBytes(UTF_8),
        (" " + text.toUpperCase(Locale.ROOT)).getBytes(UTF_8),
        text.getBytes(UTF_16))) {
      assertThat(Token.read(Files.write(file, saved))).isEqualTo(token);
    }
    Files.writeString(file, text.substring(0, text.length() - 1));
    assertThatThrownBy(() -> rig.open(0))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("is not a counter's token");
  }

  private Answer ask(Request request) throws IOException {
    try (SocketChannel channel = Sockets.connect(rig.socket(0))) {
      channel.write(ByteBuffer.wrap(request.encode()));
      DataInputStream in = new DataInputStream(Channels.newInputStream(channel));
      Request.field(in);
      return Answer.read(in);
    }
  }

  private void flip(String file, int offset) throws IOException {
    byte[] bytes = Files.readAllBytes(rig.file(0, file));
    bytes[offset] ^= 3;
    Files.write(rig.file(0, file), bytes);
  }
}
