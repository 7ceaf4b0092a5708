package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Password;
import dev.tagma.internal.testing.Damage;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** A gateway that has a password. */
class LoginTest extends GatewayTestBase {
  private static final String SECRET = "0123456789abcdef";
  private static final String NOAUTH = "-NOAUTH Authentication required.";

  @TempDir
  Path folder;

  @Override
  Access access(InetSocketAddress address) throws IOException {
    Path file = Files.writeString(Files.createTempFile(folder, "password", ""), SECRET);
    return new Access(
        address, Set.of(), List.of(), Optional.of(Password.read(file)), Optional.empty());
  }

  @Test
  void nothingRunsOrIsToldBeforeTheRightPassword() throws IOException {
    wire.send("INCR n\r\nMULTI\r\n\r\n*0\r\nINFO\r\n" + Wire.array("GET", "n"))
        .expect(NOAUTH, NOAUTH, NOAUTH, NOAUTH);
    assertThat(wire.ask("HELLO 3")).startsWith("-NOAUTH HELLO must be called");
    assertThat(wire.ask("AUTH")).contains("wrong number of arguments");
    for (String wrong :
        List.of("AUTH x", "AUTH ''", "AUTH other " + SECRET, "HELLO 3 AUTH default x")) {
      assertThat(wire.ask(wrong)).startsWith("-WRONGPASS ");
    }
    assertThat(wire.ask("HELLO 4 AUTH default " + SECRET)).startsWith("-NOPROTO");
    wire.send("INCR n\r\nAUTH " + SECRET + "\r\nINCR n\r\nAUTH x\r\n").expect(NOAUTH, "+OK", ":1");
    assertThat(wire.line()).startsWith("-WRONGPASS ");
    assertThat(wire.ask("INCR n")).isEqualTo(":2");
  }

  @Test
  void helloLogsInAndTakesItsOtherOptions() throws IOException {
    String replies = wire.send(Wire.array("HELLO", "3", "AUTH", "default", SECRET, "SETNAME", "me")
            + "CLIENT GETNAME\r\nGET k\r\nQUIT\r\n")
        .rest();
    assertThat(replies).startsWith("%7\r\n").endsWith("$2\r\nme\r\n_\r\n+OK\r\n");
  }

  @Test
  void thePasswordMayComeInPiecesOrTogetherWithALargeCommand() throws IOException {
    String auth = Wire.array("AUTH", "default", SECRET);
    for (int i = 0; i < auth.length(); i++) {
      wire.send(auth.substring(i, i + 1));
    }
    wire.expect("+OK");
    connect().send(auth + Wire.array("SET", "k", LARGEST)).expect("+OK", "+OK");
  }

  @Test
  void aGuesserIsCutOffAndLocksNobodyOutWhoSharesItsAddress() throws IOException {
    wire.send("AUTH " + SECRET + "\r\n").expect("+OK");
    String reply;
    do {
      try (Wire guesser = connect()) {
        reply = guesser.send("AUTH x\r\n".repeat(12) + "QUIT\r\n").rest();
      }
    } while (reply.lines().count() > 1);

    assertThat(reply).startsWith("-WRONGPASS ").contains("too many wrong passwords");
    connect().send("AUTH " + SECRET + "\r\nINCR n\r\n").expect("+OK", ":1");
    assertThat(wire.ask("AUTH x")).startsWith("-WRONGPASS ");
    assertThat(wire.ask("INCR n")).isEqualTo(":2");
  }

  @Test
  void connectionsWithoutThePasswordTakeNobodysPlace() throws IOException {
    for (int i = 0; i < 3 * BOUNDS.connections(); i++) {
      assertThat(connect().ask("PING")).isEqualTo(NOAUTH);
    }
    connect().send("AUTH " + SECRET + "\r\nINCR n\r\n").expect("+OK", ":1");
  }

  @Test
  void tooManyCommandsTooLargeAOneAndHttpEndTheConnection() throws IOException {
    assertThat(wire.send("PING\r\n".repeat(100)).rest()).hasLineCount(Login.MAX_COMMANDS + 1);
    for (String bytes : List.of(
        "x".repeat(Login.MAX_COMMAND_BYTES),
        "*1\r\n$2000000\r\n",
        "*1000\r\n",
        "POST / HTTP/1.1\r\n\r\nAUTH " + SECRET + "\r\nINCR n\r\n")) {
      assertThat(connect().send(bytes).rest()).isEqualTo(NOAUTH + "\r\n");
    }
    assertThat(cluster.commands).hasValue(0);
  }

  @Test
  void noGarbledLoginIsAdmitted() throws IOException {
    String real =
        Wire.array("HELLO", "3", "AUTH", "default", "x") + "AUTH 'x'\r\n" + Wire.array("INCR", "n");
    assertThat(Damage.converse(wire.socket.getPort(), real.getBytes(UTF_8), 100))
        .isGreaterThan(1);
    assertThat(cluster.commands).hasValue(0);
  }
}
