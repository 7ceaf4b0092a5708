package dev.tagma.internal.nfs;

import dev.tagma.Bytes;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.IpNetwork;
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

/**
 * The base class of tests that run the gateway on real sockets. An in-memory service takes the
 * place of the cluster, and a test can hold its requests back, and then answer them or make them
 * time out.
 */
abstract class NfsTestBase {
  static final long MEMORY_BYTES = 64 << 20;
  static final Bytes MEBIBYTE = Bytes.of(new byte[1 << 20]);

  /**
   * A request that the gateway has sent to the cluster, and that the test has held back.
   *
   * @param call runs the request on the service, without answering the gateway
   * @param result the future that the gateway waits for
   */
  record HeldRequest(Supplier<Bytes> call, CompletableFuture<Bytes> result) {
    void answer() {
      result.complete(call.get());
    }

    void timeOut() {
      result.completeExceptionally(new IllegalStateException("outcome unknown"));
    }
  }

  final InMemoryNfsServer server = new InMemoryNfsServer();
  final BlockingQueue<HeldRequest> held = new LinkedBlockingQueue<>();
  final List<AutoCloseable> opened = new ArrayList<>();
  /** While this is true, the gateway's requests are added to {@code held} instead of being run. */
  volatile boolean holding;

  GatewayListener gateway;
  RpcSocket socket;
  NfsClient nfs;
  Bytes root;

  @BeforeEach
  void start() throws IOException {
    gateway = NfsGateway.start(
        request -> call(request, true),
        request -> call(request, false),
        AccessPolicy.network(
            new InetSocketAddress(InetAddress.getLoopbackAddress(), 0),
            IpNetwork.parse("127.0.0.1")),
        MEMORY_BYTES,
        1);
    opened.add(gateway);
    // The gateway sends its initial sweep before it serves this mount, so no test holds that sweep
    // back.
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

  private CompletableFuture<Bytes> call(Bytes request, boolean isCommand) {
    HeldRequest call =
        new HeldRequest(() -> server.run(request, isCommand), new CompletableFuture<>());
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

  /**
   * Returns the NFS status in an accepted RPC reply, which follows the 24 bytes of the RPC header.
   */
  static int status(byte[] reply) {
    return ByteBuffer.wrap(reply).getInt(24);
  }
}
