package dev.tagma.internal.system.gateway;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.nfs.testing.Xdr;
import dev.tagma.internal.system.fixture.GatewayProcess;
import dev.tagma.internal.system.fixture.Shell;
import dev.tagma.internal.system.fixture.ShellTestBase;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.nio.file.Files;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Deque;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/**
 * Tests that gateways with small heaps keep serving when their clients stall, or together ask for
 * more data than the heap holds.
 */
@Tag("nightly")
class GatewayMemoryIT extends ShellTestBase {
  private static final String HEAP = System.getProperty("tagma.gatewayHeap", "96m");
  private static final int MIB = 1 << 20;
  private static final int LARGEST_NBD_COMMAND = 32 * MIB;
  private static final int NBD_READ = 0;
  private static final int NBD_WRITE = 1;

  private final Deque<AutoCloseable> opened = new ArrayDeque<>();

  @AfterEach
  void close() throws Exception {
    Thread.interrupted();
    while (!opened.isEmpty()) {
      opened.pop().close();
    }
  }

  @Test
  void theNfsGatewayServesManyClientsAndSurvivesStalledClients() throws Exception {
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    limitHeap();
    GatewayProcess gateway = closeAfterTest(GatewayProcess.nfs(shell, "c/client"));
    NfsClient nfs = new NfsClient(closeAfterTest(new RpcSocket(gateway.port())));
    Bytes file = nfs.create(nfs.mount("/"), "f", 0644);
    Bytes data = Bytes.of(random(MIB));
    Callable<Bytes> writeAndRead = () -> {
      try (RpcSocket socket = new RpcSocket(gateway.port())) {
        NfsClient client = new NfsClient(socket);
        client.write(file, 0, data);
        return client.read(file, 0, MIB);
      }
    };

    assertConcurrentClientsReturn(data, 40, writeAndRead);
    openStalledNfsConnections(gateway, nfs, file);
    assertConcurrentClientsReturn(data, 1, writeAndRead);
    assertThat(gateway.process().isAlive()).isTrue();
  }

  @Test
  void theArchiveGatewayServesManyClientsAndSurvivesStalledClients() throws Exception {
    String port = "" + Shell.freeBasePort();
    shell
        .tagma("archive", "init", "a", "--providers", "3", "--need", "2", "--base-port", port)
        .ok();
    opened.push(() -> shell.tagma("archive", "down", "a").ok());
    shell.tagma("archive", "up", "a").ok();
    byte[] data = random(48 * MIB);
    Files.write(Files.createDirectory(folder.resolve("tree")).resolve("f"), data);
    shell.tagma("archive", "snapshot", "-c", "a/owner", "tree").ok();
    limitHeap();
    GatewayProcess gateway = closeAfterTest(GatewayProcess.archive(shell, "a/owner"));
    NfsClient nfs = new NfsClient(closeAfterTest(new RpcSocket(gateway.port())));
    Bytes root = nfs.mount("/");
    String snapshot = Collections.min(nfs.names(root));
    Bytes file = nfs.lookup(nfs.lookup(root, snapshot), "f");
    Random offsets = new Random(1);
    Callable<Boolean> read = () -> {
      try (RpcSocket socket = new RpcSocket(gateway.port())) {
        int offset = offsets.nextInt(data.length - MIB);
        return new NfsClient(socket).read(file, offset, MIB).equals(Bytes.of(data, offset, MIB));
      }
    };

    assertConcurrentClientsReturn(true, 60, read);
    openStalledNfsConnections(gateway, nfs, file);
    assertConcurrentClientsReturn(true, 1, read);
    assertThat(gateway.process().isAlive()).isTrue();
  }

  @Test
  void theNbdGatewayServesItsLargestCommandsAndSurvivesStalledClients() throws Exception {
    String port = "" + Shell.freeBasePort();
    shell
        .tagma("blocks", "init", "b", "--f", "1", "--m", "2", "--size", "1G", "--base-port", port)
        .ok();
    opened.push(() -> shell.tagma("blocks", "down", "b").ok());
    shell.tagma("blocks", "up", "b").ok();
    limitHeap();
    GatewayProcess gateway =
        closeAfterTest(GatewayProcess.nbd(shell, "b/client", ProcessBuilder.Redirect.INHERIT));
    byte[] data = random(LARGEST_NBD_COMMAND);
    Callable<Boolean> writeAndRead = () -> {
      try (Socket socket = openNbd(gateway)) {
        DataInputStream in = new DataInputStream(socket.getInputStream());
        sendNbd(socket, NBD_WRITE, data.length);
        socket.getOutputStream().write(data);
        assertSucceeds(in);
        sendNbd(socket, NBD_READ, data.length);
        assertSucceeds(in);
        return Arrays.equals(in.readNBytes(data.length), data);
      }
    };

    assertConcurrentClientsReturn(true, 2, writeAndRead);
    for (int i = 0; i < 100; i++) {
      Socket stalled = closeAfterTest(openNbd(gateway));
      sendNbd(stalled, i % 4 == 3 ? NBD_WRITE : NBD_READ, i % 10 == 0 ? data.length : MIB);
    }
    assertConcurrentClientsReturn(true, 1, writeAndRead);
    assertThat(gateway.process().isAlive()).isTrue();
  }

  private void limitHeap() {
    shell.export("TAGMA_OPTS", "-XX:TieredStopAtLevel=1 -Xmx" + HEAP);
  }

  /**
   * Opens connections that stall. Ten of them each send 16 reads of 1 MiB and never take the
   * replies. Another 1,000 each begin a call of 1 MiB and never finish it.
   */
  private void openStalledNfsConnections(GatewayProcess gateway, NfsClient nfs, Bytes file)
      throws IOException {
    for (int i = 0; i < 10; i++) {
      RpcSocket reader = closeAfterTest(new RpcSocket(gateway.port()));
      for (int read = 0; read < 16; read++) {
        reader.send(nfs.encode(NfsClient.NFS, 6, new Xdr().data(file).hyper(0).ints(MIB)));
      }
    }
    ByteBuffer call = ByteBuffer.allocateDirect(Integer.BYTES + MIB - 1).putInt(1 << 31 | MIB);
    List<SocketChannel> stalled = new ArrayList<>();
    for (int i = 0; i < 1_000; i++) {
      stalled.add(closeAfterTest(SocketChannel.open(GatewayProcess.loopback(gateway.port()))));
      stalled.get(i).configureBlocking(false);
    }
    // The gateway is paused during these writes, so that it finds all the connections readable at
    // once when it resumes.
    signal(gateway, "STOP");
    for (SocketChannel each : stalled) {
      each.write(call.clear());
    }
    signal(gateway, "CONT");
  }

  private void signal(GatewayProcess gateway, String signal) {
    shell.run("sh", "-c", "kill -" + signal + " " + gateway.process().pid()).ok();
  }

  /**
   * Runs a client's task on {@code clients} threads at once, and asserts that each run returns the
   * expected result.
   */
  private <T> void assertConcurrentClientsReturn(T expected, int clients, Callable<T> client)
      throws Exception {
    ExecutorService threads = Executors.newCachedThreadPool();
    opened.push(threads::shutdownNow);
    for (Future<T> result : threads.invokeAll(Collections.nCopies(clients, client))) {
      assertThat(result.get()).isEqualTo(expected);
    }
  }

  /**
   * Opens an NBD connection and completes its handshake, choosing the default export with
   * NBD_OPT_EXPORT_NAME.
   */
  private static Socket openNbd(GatewayProcess gateway) throws IOException {
    Socket socket = new Socket(InetAddress.getLoopbackAddress(), gateway.port());
    socket.getInputStream().skipNBytes(18);
    socket
        .getOutputStream()
        .write(ByteBuffer.allocate(20)
            .putInt(3)
            .putLong(0x49484156454F5054L)
            .putInt(1)
            .array());
    socket.getInputStream().skipNBytes(10);
    return socket;
  }

  /** Sends the header of an NBD command for the first {@code length} bytes of the volume. */
  private static void sendNbd(Socket socket, int type, int length) throws IOException {
    socket
        .getOutputStream()
        .write(ByteBuffer.allocate(28)
            .putInt(0x25609513)
            .putInt(type)
            .putInt(24, length)
            .array());
  }

  private static void assertSucceeds(DataInputStream reply) throws IOException {
    reply.skipNBytes(Integer.BYTES);
    assertThat(reply.readInt()).isZero();
    reply.skipNBytes(Long.BYTES);
  }

  private static byte[] random(int length) {
    byte[] bytes = new byte[length];
    new Random(1).nextBytes(bytes);
    return bytes;
  }

  private <T extends AutoCloseable> T closeAfterTest(T resource) {
    opened.push(resource);
    return resource;
  }
}
