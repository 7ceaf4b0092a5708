package dev.tagma.internal.nbd;

import dev.tagma.internal.blocks.session.VolumeAccess;
import dev.tagma.internal.gateway.AccessPolicy;
import dev.tagma.internal.gateway.GatewayListener;
import dev.tagma.internal.gateway.memory.ConnectionMemoryBudget;
import dev.tagma.internal.text.RateLimitedLogger;
import dev.tagma.internal.time.Clock;
import java.io.IOException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/**
 * The gateway that serves a block store's volumes to NBD clients. The store sees all of them as one
 * client.
 */
public final class NbdGateway {
  private static final int MAX_CONNECTIONS = 1_024;
  private static final long NEGOTIATION_SECONDS = 60;

  private NbdGateway() {}

  /**
   * Starts listening for NBD clients, without waiting for the block servers.
   *
   * @throws IOException if the address cannot be used
   */
  public static GatewayListener start(VolumeAccess exports, AccessPolicy access)
      throws IOException {
    return start(exports, access, ConnectionMemoryBudget.limitOfThisJvm());
  }

  @SuppressWarnings(
      "FutureReturnValueIgnored") // Nothing waits for the listener that cancels the deadline.
  static GatewayListener start(VolumeAccess exports, AccessPolicy access, long memoryBytes)
      throws IOException {
    GatewayListener listener = new GatewayListener("tagma-nbd");
    RateLimitedLogger warnings = new RateLimitedLogger(NbdGateway.class, Clock.SYSTEM);
    ConnectionMemoryBudget memory = new ConnectionMemoryBudget(memoryBytes);
    NbdTransmission.Context context =
        new NbdTransmission.Context(exports, listener.loop(), warnings);
    listener.listen(
        access, NbdTlsNegotiation::greet, MAX_CONNECTIONS, memory, warnings, (channel, account) -> {
          NbdSocket socket = new NbdSocket(channel, account, warnings);
          channel.pipeline().addLast(socket);
          Future<?> deadline = listener
              .loop()
              .schedule(
                  () -> socket.reject("it chose no export within " + NEGOTIATION_SECONDS + " s"),
                  NEGOTIATION_SECONDS,
                  TimeUnit.SECONDS);
          channel.closeFuture().addListener(closed -> deadline.cancel(false));
          new NbdNegotiation(socket, exports, volume -> {
                deadline.cancel(false);
                new NbdTransmission(socket, volume, context).start();
              })
              .start(NbdTlsNegotiation.clientFlags(channel));
        });
    return listener;
  }
}
