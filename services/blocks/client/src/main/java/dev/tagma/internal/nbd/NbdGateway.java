package dev.tagma.internal.nbd;

import dev.tagma.internal.gateway.Access;
import dev.tagma.internal.gateway.Listener;
import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Clock;
import dev.tagma.internal.util.Warnings;
import java.io.IOException;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;

/** Serves a block store's volumes to NBD clients, all of which act as one Tagma client. */
public final class NbdGateway {
  private static final int CONNECTIONS = 1_024;
  private static final long NEGOTIATION_SECONDS = 60;

  private NbdGateway() {}

  /**
   * Listens, without waiting for the servers.
   *
   * @throws IOException if the address cannot be used
   */
  public static Listener start(Exports exports, Access access) throws IOException {
    return start(exports, access, Memory.limitOfThisJvm());
  }

  @SuppressWarnings("FutureReturnValueIgnored") // Nothing follows from how a closing ends.
  static Listener start(Exports exports, Access access, long memoryBytes) throws IOException {
    Listener listener = new Listener("tagma-nbd");
    Warnings warnings = new Warnings(NbdGateway.class, Clock.SYSTEM);
    Memory memory = new Memory(memoryBytes);
    Transmission.Context context = new Transmission.Context(exports, listener.loop(), warnings);
    listener.listen(
        access, TlsNegotiation::greet, CONNECTIONS, memory, warnings, (channel, account) -> {
          Wire wire = new Wire(channel, account, warnings);
          channel.pipeline().addLast(wire);
          Future<?> deadline = listener
              .loop()
              .schedule(
                  () -> wire.reject("it chose no export within " + NEGOTIATION_SECONDS + " s"),
                  NEGOTIATION_SECONDS,
                  TimeUnit.SECONDS);
          channel.closeFuture().addListener(closed -> deadline.cancel(false));
          new Negotiation(wire, exports, volume -> {
                deadline.cancel(false);
                new Transmission(wire, volume, context).start();
              })
              .start(TlsNegotiation.clientFlags(channel));
        });
    return listener;
  }
}
