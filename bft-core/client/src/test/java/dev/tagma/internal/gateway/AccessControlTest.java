package dev.tagma.internal.gateway;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import dev.tagma.internal.yaml.ConfigException;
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

/** A listener whose protocol is one letter: A to who is admitted, and P to who is pending. */
class AccessControlTest {
  private static final InetSocketAddress LOOPBACK =
      new InetSocketAddress(InetAddress.getLoopbackAddress(), 0);
  private static final Access NOBODY_KNOWN =
      new Access(LOOPBACK, Set.of(4_000_000_000L), List.of(), Optional.empty(), Optional.empty());
  private static final int MAX_PENDING = 4;
  private static final long NO_TIMEOUT = 600_000;
  private static final long SHORT_TIMEOUT = 2_000;

  private final Listener listener = new Listener("test");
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
  void everyConnectionOfABurstFromTheOwnUserIsAdmitted() throws IOException {
    listen(Access.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    for (int i = 0; i < 300; i++) {
      connect(0);
    }
    for (Socket socket : sockets) {
      assertThat(socket.getInputStream().read()).isEqualTo('A');
    }
  }

  @Test
  void anotherUserIsRefusedAndCannotBeAdmittedByMistake() throws Exception {
    listen(NOBODY_KNOWN, NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    assertThat(connect(0).getInputStream().read()).isEqualTo('P');
    PendingConnection connection = pending.take();
    assertThat(connection.refusal().orElseThrow())
        .contains("does not admit user " + Files.getAttribute(folder, "unix:uid"));
    assertThatThrownBy(connection::admit).isInstanceOf(IllegalStateException.class);
  }

  @Test
  void aClientThatHasClosedIsNotTakenForRoot() throws Exception {
    listen(Access.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    CompletableFuture<Boolean> resume = pauseListener();
    connect(0).close();
    resume.complete(true);
    assertThat(pending.take().refusal().orElseThrow()).contains("it had closed its socket");
  }

  @Test
  void aClientThatHasResetIsNotTakenForTheNextOwnerOfItsPort() throws Exception {
    listen(Access.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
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
        .matches(connection -> connection.refusal().isPresent());
  }

  @Test
  void aSystemThatDoesNotTellUsersIsAnErrorAtTheStart() {
    assertThatThrownBy(() -> listen(Access.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, folder))
        .isInstanceOf(ConfigException.class)
        .hasMessageContaining("does not tell which user");
  }

  @Test
  void aSocketThatIsNotListedIsRefused() throws Exception {
    Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(Access.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, folder);
    connect(0);
    assertThat(pending.take().refusal().orElseThrow()).contains("does not list its socket");
  }

  @Test
  void aPendingConnectionIsClosedWhenItsTimeIsUp() throws IOException {
    listen(NOBODY_KNOWN, SHORT_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    assertThat(connect(0).getInputStream()).hasContent("P");
  }

  @Test
  void aPendingConnectionIsClosedWhenItHasSentTooMuch() throws IOException {
    listen(NOBODY_KNOWN, NO_TIMEOUT, SocketRow.OF_THIS_PROCESS);
    Socket socket = connect(0);
    socket.getOutputStream().write(new byte[PendingConnection.MAX_BYTES + 1]);
    assertThat(socket.getInputStream()).hasContent("P");
  }

  @Test
  void aFloodPushesOutOnlyItsOwnOldestConnections() throws Exception {
    Path table = Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(NOBODY_KNOWN, NO_TIMEOUT, folder);
    // This one's user is not known, so it counts for another source than the rest.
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
  void aStalledLookupHoldsFewConnectionsForAShortTimeAndTheRestAreServedAfterIt() throws Exception {
    Path table = Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(Access.ownUserAndRoot(LOOPBACK), SHORT_TIMEOUT, folder);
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
  void aClientThatHasResetCostsNoReading() throws Exception {
    Path table = Files.writeString(folder.resolve("tcp"), "columns\n");
    listen(Access.ownUserAndRoot(LOOPBACK), NO_TIMEOUT, folder);
    try (Closeable unused = stall(table)) {
      CompletableFuture<Boolean> resume = pauseListener();
      Socket socket = connect(0);
      socket.setSoLinger(true, 0);
      socket.close();
      resume.complete(true);

      assertThat(pending.take().refusal().orElseThrow()).contains("it had closed its socket");
    }
  }

  @Test
  void readsFitASmallMemoryFromBeforeAdmission() throws Exception {
    BlockingQueue<Integer> reads = new LinkedBlockingQueue<>();
    listener.listen(
        NOBODY_KNOWN,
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
        new Memory(8 << 20),
        new Warnings(AccessControlTest.class, Clock.SYSTEM),
        (channel, account) -> {});
    connect(0).getOutputStream().write(new byte[PendingConnection.MAX_BYTES]);

    for (int left = PendingConnection.MAX_BYTES; left > 0; ) {
      int read = reads.take();
      assertThat(read).isLessThanOrEqualTo(2 << 10);
      left -= read;
    }
  }

  /** Makes a named pipe of a file, so that a reading of it lasts until the result is closed. */
  private static Closeable stall(Path table) throws Exception {
    Files.delete(table);
    assertThat(new ProcessBuilder("mkfifo", table.toString()).start().waitFor()).isZero();
    return new RandomAccessFile(table.toFile(), "rw");
  }

  private void listen(Access access, long pendingMillis, Path socketTable) throws IOException {
    listener.listen(
        access,
        new AccessControl.Limits(MAX_PENDING, pendingMillis),
        socketTable,
        connection -> {
          pending.add(connection);
          say(connection.channel(), 'P');
        },
        channel -> say(channel, 'A'));
  }

  private static void say(Channel channel, char letter) {
    channel
        .writeAndFlush(Unpooled.buffer().writeByte(letter))
        .addListener(ChannelFutureListener.CLOSE_ON_FAILURE);
  }

  /** Leaves new connections in the kernel's backlog until the result is completed. */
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
