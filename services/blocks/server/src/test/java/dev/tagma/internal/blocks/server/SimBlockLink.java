package dev.tagma.internal.blocks.server;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;

/**
 * A simulated connection between a block client and a server. Messages arrive in order in each
 * direction, after random delays. Messages in flight are lost when the connection breaks.
 */
final class SimBlockLink {
  /** A message that the link drops, which a server sends in place of no reply. */
  static final byte[] LOST = {};

  final ClientId client;
  final int server;

  private final SimBlockStore sim;
  private final End clientEnd;
  private final End serverEnd;
  private boolean open = true;

  /** An extra delay for every message on this link. */
  long lagMicros;

  SimBlockLink(SimBlockStore sim, ClientId client, Receiver caller, int server, Receiver handler) {
    this.sim = sim;
    this.client = client;
    this.server = server;
    clientEnd = new End(new ServerId(server), caller);
    serverEnd = new End(client, handler);
  }

  void open() {
    serverEnd.owner.opened(serverEnd);
    clientEnd.owner.opened(clientEnd);
  }

  boolean isOpen() {
    return open;
  }

  void close() {
    if (open) {
      open = false;
      sim.scheduler.after(0, () -> clientEnd.owner.closed(clientEnd));
    }
  }

  private final class End implements Link {
    private final Principal peer;
    private final Receiver owner;
    private long lastArrival;

    End(Principal peer, Receiver owner) {
      this.peer = peer;
      this.owner = owner;
    }

    @Override
    public Principal peer() {
      return peer;
    }

    @Override
    public void send(byte[] message) {
      End other = equals(clientEnd) ? serverEnd : clientEnd;
      long now = sim.scheduler.micros();
      lastArrival = Math.max(lastArrival, now + lagMicros + sim.delayMicros.getAsLong());
      sim.scheduler.after(lastArrival - now, () -> {
        if (open && message.length > 0) {
          other.owner.received(other, message, MemoryPermit.NONE);
        }
      });
    }

    @Override
    public void reject(String reason) {
      close();
    }
  }
}
