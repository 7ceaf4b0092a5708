package dev.tagma.internal.cli;

import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import dev.tagma.internal.nfs.testing.Xdr;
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
import org.junit.jupiter.api.Test;

/** Gateways with small heaps, whose clients stall or ask for more than fits at a time. */
class GatewayMemoryAcceptance extends ShellTestBase {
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
  void theNfsGatewayServesManyClientsAndOutlastsUnfinishedCalls() throws Exception {
    shell.init("c", "--service", "fs");
    shell.tagma("up", "c").ok();
    limitHeap();
    GatewayProcess gateway = own(GatewayProcess.nfs(shell, "c/client"));
    NfsClient nfs = new NfsClient(own(new RpcSocket(gateway.port())));
    Bytes file = nfs.create(nfs.mount("/"), "f", 0644);
    Bytes data = Bytes.of(random(MIB));
    Callable<Bytes> writeAndRead = () -> {
      try (RpcSocket socket = new RpcSocket(gateway.port())) {
        NfsClient client = new NfsClient(socket);
        client.write(file, 0, data);
        return client.read(file, 0, MIB);
      }
    };

    assertAllGive(data, 40, writeAndRead);
    stallNfs(gateway, nfs, file);
    assertAllGive(data, 1, writeAndRead);
    assertThat(gateway.process().isAlive()).isTrue();
  }

  @Test
  void theArchivesGatewayDoesTheSame() throws Exception {
    String port = "" + Shell.freePorts();
    shell
        .tagma("archive", "init", "a", "--providers", "3", "--need", "2", "--base-port", port)
        .ok();
    opened.push(() -> shell.tagma("archive", "down", "a").ok());
    shell.tagma("archive", "up", "a").ok();
    byte[] data = random(48 * MIB);
    Files.write(Files.createDirectory(folder.resolve("tree")).resolve("f"), data);
    shell.tagma("archive", "snapshot", "-c", "a/owner", "tree").ok();
    limitHeap();
    GatewayProcess gateway = own(GatewayProcess.archive(shell, "a/owner"));
    NfsClient nfs = new NfsClient(own(new RpcSocket(gateway.port())));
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

    assertAllGive(true, 60, read);
    stallNfs(gateway, nfs, file);
    assertAllGive(true, 1, read);
    assertThat(gateway.process().isAlive()).isTrue();
  }

  @Test
  void theNbdGatewayServesItsLargestCommandsAndOutlastsUnreadOnes() throws Exception {
    String port = "" + Shell.freePorts();
    shell
        .tagma("blocks", "init", "b", "--f", "1", "--m", "2", "--size", "1G", "--base-port", port)
        .ok();
    opened.push(() -> shell.tagma("blocks", "down", "b").ok());
    shell.tagma("blocks", "up", "b").ok();
    limitHeap();
    GatewayProcess gateway =
        own(GatewayProcess.nbd(shell, "b/client", ProcessBuilder.Redirect.INHERIT));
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

    assertAllGive(true, 2, writeAndRead);
    for (int i = 0; i < 100; i++) {
      Socket stalled = own(openNbd(gateway));
      sendNbd(stalled, i % 4 == 3 ? NBD_WRITE : NBD_READ, i % 10 == 0 ? data.length : MIB);
    }
    assertAllGive(true, 1, writeAndRead);
    assertThat(gateway.process().isAlive()).isTrue();
  }

  private void limitHeap() {
    shell.export("TAGMA_OPTS", "-XX:TieredStopAtLevel=1 -Xmx" + HEAP);
  }

  /** Opens 1,000 connections with a call that lacks its last byte, and some that read nothing. */
  private void stallNfs(GatewayProcess gateway, NfsClient nfs, Bytes file) throws IOException {
    for (int i = 0; i < 10; i++) {
      RpcSocket reader = own(new RpcSocket(gateway.port()));
      for (int read = 0; read < 16; read++) {
        reader.send(nfs.encode(NfsClient.NFS, 6, new Xdr().data(file).hyper(0).ints(MIB)));
      }
    }
    ByteBuffer call = ByteBuffer.allocateDirect(Integer.BYTES + MIB - 1).putInt(1 << 31 | MIB);
    List<SocketChannel> stalled = new ArrayList<>();
    for (int i = 0; i < 1_000; i++) {
      stalled.add(own(SocketChannel.open(GatewayProcess.loopback(gateway.port()))));
      stalled.get(i).configureBlocking(false);
    }
    // The gateway then finds them all readable at once, as after a pause.
    signal(gateway, "STOP");
    for (SocketChannel each : stalled) {
      each.write(call.clear());
    }
    signal(gateway, "CONT");
  }

  private void signal(GatewayProcess gateway, String signal) {
    shell.run("sh", "-c", "kill -" + signal + " " + gateway.process().pid()).ok();
  }

  private <T> void assertAllGive(T expected, int clients, Callable<T> client) throws Exception {
    ExecutorService threads = Executors.newCachedThreadPool();
    opened.push(threads::shutdownNow);
    for (Future<T> result : threads.invokeAll(Collections.nCopies(clients, client))) {
      assertThat(result.get()).isEqualTo(expected);
    }
  }

  /** Chooses the default export, by NBD_OPT_EXPORT_NAME. */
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

  private <T extends AutoCloseable> T own(T resource) {
    opened.push(resource);
    return resource;
  }
}
