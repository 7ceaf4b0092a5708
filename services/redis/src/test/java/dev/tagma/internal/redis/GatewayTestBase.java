package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.gateway.Network;
import dev.tagma.internal.kv.Step;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/** A gateway in front of a {@link MemoryCluster}, and a connection to it. */
abstract class GatewayTestBase {
  static final Bounds BOUNDS = new Bounds(8, 32 << 20, 600_000);
  static final String LARGEST = "v".repeat(Step.VALUE_BYTES);

  final MemoryCluster cluster = new MemoryCluster();
  Wire wire;

  private final List<Wire> wires = new ArrayList<>();
  private Listener gateway;

  @BeforeEach
  void start() throws IOException {
    gateway = RedisGateway.start(
        cluster, access(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)), bounds());
    wire = connect();
  }

  Access access(InetSocketAddress address) throws IOException {
    return Access.network(address, Network.parse("127.0.0.1"));
  }

  Bounds bounds() {
    return BOUNDS;
  }

  @AfterEach
  void stop() throws IOException {
    for (Wire each : wires) {
      each.close();
    }
    gateway.close();
  }

  /** Returns what connections need that a test drives itself, without a socket. */
  Shared shared() {
    return new Shared(
        BOUNDS,
        new Memory(BOUNDS.memoryBytes()),
        new Store(cluster, Runnable::run, BOUNDS),
        new Cursors(),
        new Warnings(GatewayTestBase.class, Clock.SYSTEM));
  }

  Wire connect() throws IOException {
    Wire opened = new Wire(gateway.port());
    wires.add(opened);
    return opened;
  }

  void set(String key, String value) throws IOException {
    wire.send(Wire.array("SET", key, value)).expect("+OK");
  }
}
