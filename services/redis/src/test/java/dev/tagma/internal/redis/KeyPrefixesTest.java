package dev.tagma.internal.redis;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;

/** Tests the replies of a gateway whose Tagma client is limited to key prefixes. */
class KeyPrefixesTest extends GatewayTestBase {
  @BeforeEach
  void fill() throws IOException {
    client.send("MSET al 1 ann:1 1 ann:2 1 bo:1 1\r\n").expect("+OK");
    cluster.tx.keyPrefixes = List.of(Bytes.utf8("ann:"));
  }

  @Test
  void aCommandOnAnotherKeyGetsNopermAndThePipelineGoesOn() throws IOException {
    client.send("GET bo:1\r\nUNLINK ann:1 bo:1\r\nINCR ann:1\r\n");

    assertThat(List.of(client.readLine(), client.readLine()))
        .allMatch(line -> line.startsWith("-NOPERM ") && line.endsWith("'bo:1'"));
    client.expect(":2");
  }

  @Test
  void aBlockWithAnotherKeyGetsNopermAndNoPartOfItRuns() throws IOException {
    for (String first : List.of("INCR ann:1", "CLIENT SETNAME changed")) {
      client
          .send("MULTI\r\n" + first + "\r\nDEL bo:1\r\nEXEC\r\n")
          .expect("+OK", "+QUEUED", "+QUEUED");
      assertThat(client.readLine()).startsWith("-NOPERM ");
    }

    client.send("GET ann:1\r\nCLIENT GETNAME\r\n").expect("$1", "1", "$-1");
  }

  @Test
  void listingsAndCountsHaveOnlyTheOwnKeysAlsoInsideABlock() throws IOException {
    assertThat(client.send("KEYS *\r\n").readBulks()).containsExactly("ann:1", "ann:2");
    client.send("KEYS bo:*\r\nDBSIZE\r\n").expect("*0", ":2");

    // The cursor is 0 at once, although another client's key follows.
    client.send("SCAN 0 COUNT 2\r\n").expect("*2", "$1", "0");
    assertThat(client.readBulks()).containsExactly("ann:1", "ann:2");

    client
        .send("MULTI\r\nDBSIZE\r\nKEYS ?l\r\nEXEC\r\n")
        .expect("+OK", "+QUEUED", "+QUEUED", "*2", ":2", "*0");
  }

  @Test
  void aGatewayThatReachesNoKeysRefusesListingsAndCounts() throws IOException {
    cluster.tx.keyPrefixes = List.of();

    for (String command : List.of("KEYS *", "SCAN 0", "DBSIZE")) {
      assertThat(client.ask(command)).startsWith("-NOPERM ").contains("may reach no keys");
    }
  }
}
