package dev.tagma.internal.blocks.server;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.stage.Stage;
import java.util.ArrayList;
import java.util.List;

/**
 * Takes clients' requests in turn, and holds every reply until all that came before it is on disk.
 * That goes for reads too, which must not show what a crash could undo. One sync serves all that
 * came during the last.
 */
public final class Desk implements Receiver {
  private static final int MAX_HELD_BYTES = 8 << 20;

  /** What answers requests. */
  public interface Clerk {
    /**
     * Returns the reply.
     *
     * @throws MalformedException if no correct client sends this
     */
    byte[] answer(ClientId client, byte[] message);

    boolean isDirty();

    void sync();
  }

  private final Stage stage;
  private final Clerk clerk;
  private final List<Runnable> held = new ArrayList<>();
  private long heldBytes;

  public Desk(Stage stage, Clerk clerk) {
    this.stage = stage;
    this.clerk = clerk;
  }

  @Override
  public void opened(Link link) {
    if (!(link.peer() instanceof ClientId)) {
      link.reject("servers do not talk to each other");
    }
  }

  @Override
  public void received(Link link, byte[] message, Runnable done) {
    if (link.peer() instanceof ClientId client) {
      stage.post(client, () -> {
        serve(link, client, message);
        done.run();
      });
    } else {
      done.run();
    }
  }

  @Override
  public void closed(Link link) {}

  private void serve(Link link, ClientId client, byte[] message) {
    byte[] reply;
    try {
      reply = clerk.answer(client, message);
    } catch (MalformedException e) {
      link.reject(String.valueOf(e.getMessage()));
      return;
    }
    held.add(() -> link.send(reply));
    heldBytes += reply.length;
    if (clerk.isDirty() && heldBytes < MAX_HELD_BYTES) {
      stage.whenDrained(this::release);
    } else {
      release();
    }
  }

  private void release() {
    clerk.sync();
    held.forEach(Runnable::run);
    held.clear();
    heldBytes = 0;
  }
}
