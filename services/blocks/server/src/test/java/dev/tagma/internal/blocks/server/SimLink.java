package dev.tagma.internal.blocks.server;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.cluster.Principal;
import dev.tagma.internal.cluster.ServerId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;

/**
 * A connection: each way in order, with random delays, and losing what is under way when it breaks.
 */
final class SimLink {
  /** A message that never arrives. */
  static final byte[] LOST = {};

  final ClientId client;
  final int server;

  private final World world;
  private final End clientEnd;
  private final End serverEnd;
  private boolean open = true;

  /** What it adds to each delay. */
  long lagMicros;

  SimLink(World world, ClientId client, Receiver caller, int server, Receiver desk) {
    this.world = world;
    this.client = client;
    this.server = server;
    clientEnd = new End(new ServerId(server), caller);
    serverEnd = new End(client, desk);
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
      world.scheduler.after(0, () -> clientEnd.owner.closed(clientEnd));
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
      long now = world.scheduler.micros();
      lastArrival = Math.max(lastArrival, now + lagMicros + world.delayMicros.getAsLong());
      world.scheduler.after(lastArrival - now, () -> {
        if (open && message.length > 0) {
          other.owner.received(other, message, () -> {});
        }
      });
    }

    @Override
    public void reject(String reason) {
      close();
    }
  }
}
