package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Network;
import dev.tagma.internal.nfs.testing.NfsClient;
import dev.tagma.internal.nfs.testing.RpcSocket;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.function.Supplier;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** The gateway on real sockets, in front of a cluster whose pace and failures the test sets. */
abstract class NfsTestBase {
  static final long MEMORY_BYTES = 64 << 20;
  static final Bytes MEBIBYTE = Bytes.of(new byte[1 << 20]);

  /** A call that has not run. */
  record Held(Supplier<Bytes> call, CompletableFuture<Bytes> result) {
    void answer() {
      result.complete(call.get());
    }

    void timeOut() {
      result.completeExceptionally(new IllegalStateException("outcome unknown"));
    }
  }

  final MemoryServer server = new MemoryServer();
  final BlockingQueue<Held> held = new LinkedBlockingQueue<>();
  final List<AutoCloseable> opened = new ArrayList<>();
  volatile boolean holding;
  Listener gateway;
  RpcSocket socket;
  NfsClient nfs;
  Bytes root;

  @BeforeEach
  void start() throws IOException {
    gateway = NfsGateway.start(
        request -> call(request, true),
        request -> call(request, false),
        Access.network(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), Network.parse("127.0.0.1")),
        MEMORY_BYTES,
        1);
    opened.add(gateway);
    // Its first sweep comes before this call.
    socket = connect();
    nfs = new NfsClient(socket);
    root = nfs.mount("/");
  }

  @AfterEach
  void stop() throws Exception {
    for (AutoCloseable each : opened) {
      each.close();
    }
  }

  private CompletableFuture<Bytes> call(Bytes request, boolean changes) {
    Held call = new Held(() -> server.run(request, changes), new CompletableFuture<>());
    if (holding) {
      held.add(call);
    } else {
      call.answer();
    }
    return call.result();
  }

  RpcSocket connect() throws IOException {
    RpcSocket connection = new RpcSocket(gateway.port());
    opened.add(connection);
    return connection;
  }

  static int status(byte[] reply) {
    return ByteBuffer.wrap(reply).getInt(24);
  }
}
