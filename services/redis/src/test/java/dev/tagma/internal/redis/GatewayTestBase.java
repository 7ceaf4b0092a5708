package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.IpNetwork;
import dev.tagma.internal.kv.KvStep;
import dev.tagma.internal.redis.command.RedisGatewayLimits;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;

/**
 * The base of the Redis gateway's tests. It gives each test a gateway in front of a
 * {@link InMemoryCluster}, and a client that is connected to it.
 */
public abstract class GatewayTestBase {
  static final RedisGatewayLimits LIMITS = new RedisGatewayLimits(8, 32 << 20, 600_000);
  static final String LARGEST_VALUE = "v".repeat(KvStep.MAX_VALUE_BYTES);

  public final InMemoryCluster cluster = new InMemoryCluster();
  public RespSocket client;

  private final List<RespSocket> clients = new ArrayList<>();
  private GatewayListener gateway;

  @BeforeEach
  void start() throws IOException {
    gateway = RedisGateway.start(
        listener -> cluster.newClient(listener.loop()),
        access(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0)),
        LIMITS);
    client = connect();
  }

  AccessPolicy access(InetSocketAddress address) throws IOException {
    return AccessPolicy.network(address, IpNetwork.parse("127.0.0.1"));
  }

  @AfterEach
  void stop() throws IOException {
    for (RespSocket each : clients) {
      each.close();
    }
    gateway.close();
  }

  /**
   * Returns a new gateway context, for tests that drive connections directly and without a socket.
   */
  RedisGatewayContext newGatewayContext() {
    return ManualTimeGateway.newContext(cluster, Runnable::run, Clock.SYSTEM, LIMITS);
  }

  RespSocket connect() throws IOException {
    RespSocket opened = new RespSocket(gateway.port());
    clients.add(opened);
    return opened;
  }

  public void set(String key, String value) throws IOException {
    client.send(RespSocket.array("SET", key, value)).expect("+OK");
  }
}
