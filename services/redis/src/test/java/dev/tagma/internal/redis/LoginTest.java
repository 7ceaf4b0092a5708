package dev.tagma.internal.redis;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.Password;
import dev.tagma.internal.testing.ByteMutations;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Tests logging in to a gateway that requires a password. */
class LoginTest extends GatewayTestBase {
  private static final String SECRET = "0123456789abcdef";
  private static final String NOAUTH = "-NOAUTH Authentication required.";

  @TempDir
  Path folder;

  @Override
  AccessPolicy access(InetSocketAddress address) throws IOException {
    Path file = Files.writeString(Files.createTempFile(folder, "password", ""), SECRET);
    return new AccessPolicy(
        address, Set.of(), List.of(), Optional.of(Password.read(file)), Optional.empty());
  }

  @Test
  void nothingRunsAndNothingIsRevealedBeforeTheRightPassword() throws IOException {
    client
        .send("INCR n\r\nMULTI\r\n\r\n*0\r\nINFO\r\n" + RespSocket.array("GET", "n"))
        .expect(NOAUTH, NOAUTH, NOAUTH, NOAUTH);
    assertThat(client.ask("HELLO 3")).startsWith("-NOAUTH HELLO must be called");
    assertThat(client.ask("AUTH")).contains("wrong number of arguments");
    for (String wrong :
        List.of("AUTH x", "AUTH ''", "AUTH other " + SECRET, "HELLO 3 AUTH default x")) {
      assertThat(client.ask(wrong)).startsWith("-WRONGPASS ");
    }
    assertThat(client.ask("HELLO 4 AUTH default " + SECRET)).startsWith("-NOPROTO");
    client
        .send("INCR n\r\nAUTH " + SECRET + "\r\nINCR n\r\nAUTH x\r\n")
        .expect(NOAUTH, "+OK", ":1");
    assertThat(client.readLine()).startsWith("-WRONGPASS ");
    assertThat(client.ask("INCR n")).isEqualTo(":2");
  }

  @Test
  void helloLogsInAndAppliesItsOtherOptions() throws IOException {
    String replies = client
        .send(RespSocket.array("HELLO", "3", "AUTH", "default", SECRET, "SETNAME", "me")
            + "CLIENT GETNAME\r\nGET k\r\nQUIT\r\n")
        .readUntilClosed();
    assertThat(replies).startsWith("%7\r\n").endsWith("$2\r\nme\r\n_\r\n+OK\r\n");
  }

  @Test
  void thePasswordMayComeInPiecesOrTogetherWithALargeCommand() throws IOException {
    String auth = RespSocket.array("AUTH", "default", SECRET);
    for (int i = 0; i < auth.length(); i++) {
      client.send(auth.substring(i, i + 1));
    }
    client.expect("+OK");
    connect().send(auth + RespSocket.array("SET", "k", LARGEST_VALUE)).expect("+OK", "+OK");
  }

  @Test
  void aPasswordGuesserIsDisconnectedWithoutLockingOutItsAddress() throws IOException {
    client.send("AUTH " + SECRET + "\r\n").expect("+OK");
    String reply;
    do {
      try (RespSocket guesser = connect()) {
        reply = guesser.send("AUTH x\r\n".repeat(12) + "QUIT\r\n").readUntilClosed();
      }
    } while (reply.lines().count() > 1);

    assertThat(reply).startsWith("-WRONGPASS ").contains("too many wrong passwords");
    connect().send("AUTH " + SECRET + "\r\nINCR n\r\n").expect("+OK", ":1");
    client.send("AUTH " + SECRET + "\r\nINCR n\r\n").expect("+OK", ":2");
  }

  @ParameterizedTest
  @ValueSource(strings = {"AUTH x", "AUTH other x", "HELLO 2 AUTH default x"})
  void anAdmittedGuesserIsDisconnectedAtTheSameLimit(String guess) throws IOException {
    client.send("AUTH " + SECRET + "\r\n").expect("+OK");

    // The limit lets one more guess through each second, so 200 outlast the test's time.
    List<String> replies = client
        .send((guess + "\r\n").repeat(200) + "AUTH " + SECRET + "\r\nQUIT\r\n")
        .readUntilClosed()
        .lines()
        .toList();

    assertThat(replies).hasSizeBetween(11, 200).allMatch(line -> line.startsWith("-WRONGPASS "));
    assertThat(replies)
        .filteredOn(line -> line.contains("too many wrong passwords"))
        .containsExactly(replies.get(replies.size() - 1));
  }

  @Test
  void aBlockOfGuessesDoesNotTellTheRightOneBeyondTheLimit() throws IOException {
    client.send("AUTH " + SECRET + "\r\n").expect("+OK");

    String replies = client
        .send("MULTI\r\n" + "AUTH x\r\n".repeat(200) + "AUTH " + SECRET + "\r\nEXEC\r\nQUIT\r\n")
        .readUntilClosed();

    assertThat(replies.substring(replies.indexOf("*201")).lines().skip(1))
        .hasSize(201)
        .allMatch(line -> line.startsWith("-WRONGPASS "));
  }

  @Test
  void unauthenticatedConnectionsDoNotCountTowardsTheConnectionLimit() throws IOException {
    for (int i = 0; i < 3 * LIMITS.connections(); i++) {
      assertThat(connect().ask("PING")).isEqualTo(NOAUTH);
    }
    connect().send("AUTH " + SECRET + "\r\nINCR n\r\n").expect("+OK", ":1");
  }

  @Test
  void tooManyCommandsAnOversizedCommandOrHttpEndTheLogin() throws IOException {
    assertThat(client.send("PING\r\n".repeat(100)).readUntilClosed())
        .hasLineCount(LoginHandler.MAX_COMMANDS + 1);
    for (String bytes : List.of(
        "x".repeat(LoginHandler.MAX_COMMAND_BYTES),
        "*1\r\n$2000000\r\n",
        "*1000\r\n",
        "POST / HTTP/1.1\r\n\r\nAUTH " + SECRET + "\r\nINCR n\r\n")) {
      assertThat(connect().send(bytes).readUntilClosed()).isEqualTo(NOAUTH + "\r\n");
    }
    assertThat(cluster.commands).hasValue(0);
  }

  @Test
  void noGarbledLoginIsAdmitted() throws IOException {
    String real = RespSocket.array("HELLO", "3", "AUTH", "default", "x") + "AUTH 'x'\r\n"
        + RespSocket.array("INCR", "n");
    assertThat(ByteMutations.sendMutatedCopies(client.socket.getPort(), real.getBytes(UTF_8), 100))
        .isGreaterThan(1);
    assertThat(cluster.commands).hasValue(0);
  }
}
