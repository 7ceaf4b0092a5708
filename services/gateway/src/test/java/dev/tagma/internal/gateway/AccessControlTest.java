package dev.tagma.internal.gateway;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.gateway.host.SocketRow;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.Unpooled;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * Tests access control through a real listener with a one-letter protocol. The listener sends A to
 * an admitted connection, and P to a pending one.
 */
class AccessControlTest {
  private static final InetSocketAddress LOOPBACK =
      new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
  private static final AccessPolicy ONLY_ANOTHER_USER = new AccessPolicy(
      LOOPBACK, Set.of(4_000_000_000L), List.of(), Optional.empty(), Optional.empty());
  private static final int MAX_PENDING = 4;
  private static final long NO_TIMEOUT = 600_000;
  private static final long SHORT_TIMEOUT = 2_000;

  private final GatewayListener listener = new GatewayListener("test");
  private final BlockingQueue<PendingConnection> pending = new LinkedBlockingQueue<>();
  private final List<Socket> sockets = new ArrayList<>();

  @TempDir
  Path folder;

  @AfterEach
  void close() throws IOException {
    listener.close();
    for (Socket socket : sockets) {
      socket.close();
    }
  }

  @Test
  void everyConnectionOfABurstFromTheGatewaysOwnUserIsAdmitted() throws IOException {
    listen(AccessPolicy.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    for (int i = 0; i < 300; i++) {
      connect(0);
    }
    for (Socket socket : sockets) {
      assertThat(socket.getInputStream().read()).isEqualTo('A');
    }
  }

  @Test
  void anotherUserIsRefusedAndCannotBeAdmittedByMistake() throws Exception {
    listen(ONLY_ANOTHER_USER, NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    assertThat(connect(0).getInputStream().read()).isEqualTo('P');
    PendingConnection connection = pending.take();
    assertThat(connection.refusalReason().orElseThrow())
        .contains("does not admit user " + Files.getAttribute(folder, "unix:uid"));
    assertThatThrownBy(connection::admit).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void aPeerThatHasClosedItsSocketIsNotMistakenForRoot() throws Exception {
    listen(AccessPolicy.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    CompletableFuture<Boolean> resume = pauseListener();
    connect(0).close();
    resume.complete(true);
    assertThat(pending.take().refusalReason().orElseThrow()).contains("it had closed its socket");
  }

  @Test
  void aPeerThatHasResetIsNotMistakenForTheNextOwnerOfItsPort() throws Exception {
    listen(AccessPolicy.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    CompletableFuture<Boolean> resume = pauseListener();
    Socket first = connect(0);
    int port = first.getLocalPort();
    first.getOutputStream().write('x');
    first.setSoLinger(true, 0);
    first.close();
    Socket second = connect(port);
    resume.complete(true);
    assertThat(second.getInputStream().read()).isEqualTo('A');
    assertThat(pending)
        .singleElement()
        .matches(connection -> connection.refusalReason().isPresent());
  }

  @Test
  void listeningFailsOnASystemWithoutASocketTable() {
    assertThatThrownBy(() -> listen(AccessPolicy.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, folder))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("does not tell which user");
  }

  @Test
  void aSocketThatIsNotListedIsRefused() throws Exception {
    Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(AccessPolicy.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, folder);
    connect(0);
    assertThat(pending.take().refusalReason().orElseThrow()).contains("does not list its socket");
  }

  @Test
  void aPendingConnectionIsClosedWhenItsTimeIsUp() throws IOException {
    listen(ONLY_ANOTHER_USER, SHORT_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    assertThat(connect(0).getInputStream()).hasContent("P");
  }

  @Test
  void aPendingConnectionIsClosedWhenItHasSentTooMuch() throws IOException {
    listen(ONLY_ANOTHER_USER, NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    Socket socket = connect(0);
    socket.getOutputStream().write(new byte[PendingConnection.MAX_BYTES + 1]);
    assertThat(socket.getInputStream()).hasContent("P");
  }

  @Test
  void aFloodEvictsOnlyItsOwnOldestPendingConnections() throws Exception {
    Path table = Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(ONLY_ANOTHER_USER, NO_TIMEOUT, folder);
    // The table is still empty, so the first connection's user is unknown. It therefore has a
    // different source from the later connections.
    assertThat(connect(0).getInputStream().read()).isEqualTo('P');
    Files.delete(table);
    Files.createSymbolicLink(table, SocketRow.OF_THIS_PROCESS.resolve("tcp6"));
    for (int i = 0; i < 3 * MAX_PENDING; i++) {
      assertThat(connect(0).getInputStream().read()).isEqualTo('P');
    }
    for (Socket old : sockets.subList(1, sockets.size() - MAX_PENDING + 1)) {
      assertThat(old.getInputStream()).isEmpty();
    }
    assertThat(pending.element().channel().isOpen()).isTrue();
    assertThat(pending)
        .filteredOn(connection -> connection.channel().isOpen())
        .hasSize(MAX_PENDING);
  }

  @Test
  void aStalledLookupTimesOutAFewConnectionsAndTheRestAreAdmittedAfterIt() throws Exception {
    Path table = Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(AccessPolicy.ownUserAndRoot(LOOPBACK), SHORT_TIMEOUT, folder);
    try (Closeable unused = stall(table)) {
      CompletableFuture<Boolean> resume = pauseListener();
      for (int i = 0; i < 3 * MAX_PENDING; i++) {
        connect(0);
      }
      resume.complete(true);
      for (Socket accepted : sockets.subList(0, MAX_PENDING)) {
        assertThat(accepted.getInputStream()).isEmpty();
      }
      Files.delete(table);
      Files.createSymbolicLink(table, SocketRow.OF_THIS_PROCESS.resolve("tcp6"));
    }

    for (Socket inBacklog : sockets.subList(MAX_PENDING, sockets.size())) {
      assertThat(inBacklog.getInputStream().read()).isEqualTo('A');
    }
  }

  @Test
  void aPeerThatHasResetCausesNoReadOfTheSocketTable() throws Exception {
    Path table = Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(AccessPolicy.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, folder);
    try (Closeable unused = stall(table)) {
      CompletableFuture<Boolean> resume = pauseListener();
      Socket socket = connect(0);
      socket.setSoLinger(true, 0);
      socket.close();
      resume.complete(true);

      assertThat(pending.take().refusalReason().orElseThrow()).contains("it had closed its socket");
    }
  }

  @Test
  void aSmallMemoryBudgetLimitsReadSizesEvenBeforeAdmission() throws Exception {
    BlockingQueue<Integer> reads = new LinkedBlockingQueue<>();
    listener.listen(
        ONLY_ANOTHER_USER,
        connection -> connection
            .channel()
            .pipeline()
            .addLast(new SimpleChannelInboundHandler<ByteBuf>() {
              @Override
              protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
                reads.add(bytes.readableBytes());
              }
            }),
        1,
        new ConnectionMemoryBudget(8 << 20),
        new RateLimitedLogger(AccessControlTest.class, Clock.SYSTEM),
        (channel, account) -> {});
    connect(0).getOutputStream().write(new byte[PendingConnection.MAX_BYTES]);

    for (int left = PendingConnection.MAX_BYTES; left > 0; ) {
      int read = reads.take();
      assertThat(read).isLessThanOrEqualTo(2 << 10);
      left -= read;
    }
  }

  /**
   * Replaces a file with a named pipe, so that a read of the file blocks until the returned object
   * is closed.
   */
  private static Closeable stall(Path table) throws Exception {
    Files.delete(table);
    assertThat(new ProcessBuilder("mkfifo", table.toString()).start().waitFor()).isZero();
    return new RandomAccessFile(table.toFile(), "rw");
  }

  private void listen(AccessPolicy access, long pendingMillis, Path socketTable)
      throws IOException {
    listener.listen(
        access,
        new AccessControl.PendingLimits(MAX_PENDING, pendingMillis),
        socketTable,
        connection -> {
          pending.add(connection);
          sendLetter(connection.channel(), 'P');
        },
        channel -> sendLetter(channel, 'A'));
  }

  private static void sendLetter(Channel channel, char letter) {
    channel
        .writeAndFlush(Unpooled.buffer().writeByte(letter))
        .addListener(ChannelFutureListener.CLOSE_ON_FAILURE);
  }

  /**
   * Blocks the listener's thread until the returned future is completed. New connections wait in
   * the kernel's backlog meanwhile.
   */
  private CompletableFuture<Boolean> pauseListener() {
    CompletableFuture<Boolean> paused = new CompletableFuture<>();
    CompletableFuture<Boolean> resume = new CompletableFuture<>();
    listener.loop().execute(() -> {
      paused.complete(true);
      resume.join();
    });
    paused.join();
    return resume;
  }

  private Socket connect(int fromPort) throws IOException {
    Socket socket =
        new Socket(LOOPBACK.getAddress(), listener.port(), LOOPBACK.getAddress(), fromPort);
    sockets.add(socket);
    return socket;
  }
}
