package dev.tagma.internal.nfs;

import static dev.tagma.internal.nfs.testing.NfsClient.NFS;
import static dev.tagma.internal.nfs.testing.NfsClient.at;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.nfs.testing.Sattr;
import dev.tagma.internal.nfs.testing.Xdr;
import dev.tagma.internal.testing.Prerequisite;
import java.io.IOException;
import java.net.BindException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests calls that look the same as an earlier call, including the xid. A new call must run, and a
 * retransmission must get the earlier result without running.
 */
@Tag("long")
class RepeatedXidTest extends NfsTestBase {
  private static final int EEXIST = 17;

  /**
   * How a client that reuses its xids connects: with one connection for all calls, or with a new
   * connection for each call. It closes that connection after the reply, half-closes it before the
   * reply, or leaves it open.
   */
  enum ConnectionStyle {
    ONE,
    SHORT,
    HALF_CLOSED,
    LEFT_OPEN
  }

  /** How a client fails to read a reply. */
  enum ReplyLoss {
    CLOSES_BEFORE_IT,
    CLOSES_WITH_IT_UNREAD,
    RESETS,
    LEAVES_IT_UNREAD
  }

  private Bytes file;

  @BeforeEach
  void createFile() {
    Prerequisite.assume(Files.exists(Path.of("/proc/net/tcp")), "this test needs Linux");
    file = nfs.create(root, "f", 0644);
  }

  @ParameterizedTest
  @EnumSource
  void everyWriteRunsWhenAllWritesShareOneXid(ConnectionStyle style) throws IOException {
    for (String text : List.of("on ", "off", "on ", "off", "off", "on ")) {
      assertThat(status(call(style, write(7, text)))).isZero();
      assertThat(content()).isEqualTo(text);
    }
  }

  @ParameterizedTest
  @EnumSource
  void aCallRepeatedAfterOtherXidsRunsAgain(ConnectionStyle style) throws IOException {
    for (byte[] write : List.of(write(1, "on "), write(2, "off"), write(1, "on "))) {
      assertThat(status(call(style, write))).isZero();
    }
    assertThat(content()).isEqualTo("on ");
  }

  @ParameterizedTest
  @EnumSource
  void aRepeatedGuardedCreateFailsWhileTheFileExists(ConnectionStyle style) throws IOException {
    call(style, encode(7, 1, new Xdr().data(root)));
    assertThat(status(call(style, createLockFile()))).isZero();
    assertThat(status(call(style, createLockFile()))).isEqualTo(EEXIST);
    nfs.remove(root, "lock");
    assertThat(status(call(style, createLockFile()))).isZero();
  }

  @Test
  void onlyOneOfTwoIdenticalConcurrentCreatesSucceeds() throws Exception {
    RpcSocket other = connect();
    holding = true;
    socket.send(createLockFile());
    HeldRequest first = held.take();
    holding = false;
    other.send(createLockFile());
    other.apply(nfs.encode(NFS, 0, new Xdr()));
    first.answer();

    assertThat(status(socket.receive())).isZero();
    assertThat(status(other.receive())).isEqualTo(EEXIST);
  }

  @ParameterizedTest
  @EnumSource
  void aRetransmissionFromAnotherPortDoesNotRunAgain(ReplyLoss loss) throws Exception {
    sendAndMissReply(write(7, "old"), loss);
    nfs.write(file, 0, Bytes.utf8("new"));

    assertThat(status(connect().apply(write(7, "old")))).isZero();
    assertThat(content()).isEqualTo("new");
  }

  @ParameterizedTest
  @EnumSource(names = "LEAVES_IT_UNREAD", mode = EnumSource.Mode.EXCLUDE)
  void aRetransmissionFromTheSamePortDoesNotRunAgain(ReplyLoss loss) throws Exception {
    RpcSocket again = reconnectFrom(sendAndMissReply(write(7, "old"), loss));
    nfs.write(file, 0, Bytes.utf8("new"));

    assertThat(status(again.apply(write(7, "old")))).isZero();
    assertThat(content()).isEqualTo("new");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void theRetransmissionOfARepeatGetsTheRepeatsResult(boolean restarts) throws Exception {
    assertThat(status(call(ConnectionStyle.SHORT, createLockFile()))).isZero();
    RpcSocket second = connect();
    second.send(createLockFile());
    second.awaitUnreadReply();
    second.close();
    nfs.remove(root, "lock");
    if (restarts) {
      restart();
    }

    assertThat(status(connect().apply(createLockFile()))).isEqualTo(EEXIST);
    assertThat(nfs.names(root)).containsExactly("f");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void aRetransmissionRunsOnceHoweverLongItsClientWasCutOff(boolean restarts) throws Exception {
    sendAndMissReply(write(7, "old"), ReplyLoss.RESETS);
    nfs.write(file, 0, Bytes.utf8("new"));
    server.tx.now.addAndGet(Duration.ofDays(1).toMillis());
    if (restarts) {
      restart();
    }

    assertThat(status(connect().apply(write(7, "old")))).isZero();
    assertThat(content()).isEqualTo("new");
  }

  @ParameterizedTest
  @ValueSource(booleans = {false, true})
  void retransmissionsOfAMountWhoseTunnelLostTheRepliesDoNotRunAgain(boolean tunnelCloses)
      throws IOException {
    RpcSocket tunnel = connect();
    for (int xid = 1; xid <= 20; xid++) {
      tunnel.apply(write(xid, "old"));
    }
    if (tunnelCloses) {
      tunnel.close();
    }
    nfs.write(file, 0, Bytes.utf8("new"));

    RpcSocket again = connect();
    again.apply(write(19, "old"));
    again.apply(write(20, "old"));
    assertThat(content()).isEqualTo("new");
  }

  @Test
  void aLongScriptThatIsRunAgainMakesEveryChangeAgain() throws IOException {
    for (int run = 0; run < 2; run++) {
      try (RpcSocket script = connect()) {
        for (int xid = 1; xid <= 20; xid++) {
          nfs.write(file, 0, Bytes.utf8("off"));
          script.apply(write(xid, "on "));
          assertThat(content()).isEqualTo("on ");
        }
      }
    }
  }

  @Test
  void anIdenticalCallAfterAnUnreadReplyIsARetransmission() throws Exception {
    RpcSocket client = connect();
    client.send(createLockFile());
    client.awaitUnreadReply();
    holding = true;
    client.send(createLockFile());
    HeldRequest classified = held.take();
    holding = false;
    classified.answer();

    assertThat(client.receive()).isEqualTo(client.receive());
  }

  @Test
  void anIdenticalCallQueuedBehindOtherCallsIsARetransmission() throws Exception {
    holding = true;
    socket.send(createLockFile());
    HeldRequest first = held.take();
    // Pause the gateway's thread, so that it sends the first reply while all the following calls
    // are still unread in its socket.
    CompletableFuture<Boolean> paused = new CompletableFuture<>();
    CompletableFuture<Boolean> resume = new CompletableFuture<>();
    gateway.loop().execute(() -> {
      paused.complete(true);
      resume.join();
    });
    paused.join();
    for (int i = 0; i < 2 * NfsConnection.MAX_PENDING_CALLS; i++) {
      socket.send(nfs.encode(NFS, 1, new Xdr().data(root)));
    }
    socket.send(createLockFile());
    first.answer();
    resume.complete(true);
    assertThat(status(socket.receive())).isZero();

    for (int i = 0; i <= 2 * NfsConnection.MAX_PENDING_CALLS; i++) {
      held.take().answer();
      assertThat(status(socket.receive())).isZero();
    }
  }

  @Test
  void aRestartedGatewayRunsARepeatOnceTheClientHasReusedItsXid() throws IOException {
    socket.apply(write(7, "on "));
    restart();
    socket.apply(write(7, "off"));
    socket.apply(write(7, "on "));
    assertThat(content()).isEqualTo("on ");
  }

  @Test
  void clientsThatShareAnXidCannotEvictAResultThatIsStillNeeded() throws Exception {
    holding = true;
    socket.send(createLockFile());
    HeldRequest first = held.take();
    Bytes unused = first.call().get();
    holding = false;
    List<RpcSocket> others = new ArrayList<>();
    for (int i = 0; i < 5; i++) {
      RpcSocket other = connect();
      other.send(write(7, "no" + i));
      other.send(nfs.encode(NFS, 0, new Xdr()));
      other.awaitUnreadReply();
      others.add(other);
    }
    first.timeOut();

    assertThat(status(socket.receive())).isZero();
    for (RpcSocket other : others) {
      assertThat(List.of(other.receive(), other.receive())).anyMatch(reply -> reply.length > 24);
    }
  }

  private void restart() throws IOException {
    gateway.close();
    start();
  }

  /**
   * Connects again from the given client port. It retries, because the port becomes free only once
   * the old connection has been reset.
   */
  private RpcSocket reconnectFrom(int port) throws IOException {
    while (!Thread.interrupted()) {
      try {
        RpcSocket again = new RpcSocket(gateway.port(), port);
        opened.add(again);
        return again;
      } catch (BindException inUse) {
        Thread.onSpinWait();
      }
    }
    throw new IOException("port " + port + " stayed in use");
  }

  /**
   * Sends a call on a new connection, and fails to read its reply in the given way. Returns that
   * connection's client port.
   */
  private int sendAndMissReply(byte[] call, ReplyLoss loss) throws Exception {
    RpcSocket first = connect();
    int port = first.localPort();
    holding = true;
    first.send(call);
    HeldRequest running = held.take();
    holding = false;
    if (loss == ReplyLoss.CLOSES_BEFORE_IT) {
      first.close();
      running.answer();
      return port;
    }
    running.answer();
    first.awaitUnreadReply();
    if (loss == ReplyLoss.RESETS) {
      first.reset();
    } else if (loss == ReplyLoss.CLOSES_WITH_IT_UNREAD) {
      first.close();
    }
    return port;
  }

  private byte[] call(ConnectionStyle style, byte[] record) throws IOException {
    RpcSocket client = style == ConnectionStyle.ONE ? socket : connect();
    client.send(record);
    if (style == ConnectionStyle.HALF_CLOSED) {
      client.endOutput();
    }
    byte[] reply = client.receive();
    if (style == ConnectionStyle.SHORT || style == ConnectionStyle.HALF_CLOSED) {
      client.close();
    }
    return reply;
  }

  /**
   * Returns the record of a WRITE call that puts three characters at the start of the test's file.
   */
  private byte[] write(int xid, String text) {
    return encode(xid, 7, new Xdr().data(file).hyper(0).ints(3, 2).text(text));
  }

  /** Returns the record of a GUARDED CREATE call for the file "lock", always with the xid 7. */
  private byte[] createLockFile() {
    return encode(7, 8, at(root, "lock").ints(1).then(Sattr.mode(0644)));
  }

  private byte[] encode(int xid, int procedure, Xdr arguments) {
    return new NfsClient(socket, xid - 1).encode(NFS, procedure, arguments);
  }

  private String content() {
    return new NfsClient(server).read(file, 0, 3).toUtf8();
  }
}
