package dev.tagma.internal.blocks.server;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.codec.MalformedException;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.link.MemoryPermit;
import dev.tagma.internal.link.Receiver;
import dev.tagma.internal.stage.Stage;
import java.util.ArrayList;
import java.util.List;

/**
 * The receiver of a block server's requests, which batches their disk syncs. It serves clients in
 * turn, and holds each reply until all changes made so far are on disk. Replies to reads are held
 * too, because they must not reveal what a crash could undo. The requests that queue up during one
 * sync share the next, up to about 256 of them, or until their replies reach
 * {@link #MAX_HELD_BYTES}.
 */
public final class GroupCommitHandler implements Receiver {
  /**
   * The size of the held replies at which the handler syncs at once, without waiting for its queue
   * to drain.
   */
  private static final int MAX_HELD_BYTES = 8 << 20;

  /** The server logic that answers requests, and whose changes the handler syncs. */
  public interface Responder {
    /**
     * Handles a request, and returns the encoded reply. The request's changes need not be on disk
     * yet.
     *
     * @throws MalformedException if no correct client would send this message
     */
    byte[] answer(ClientId client, byte[] message);

    /** Returns whether there are changes that are not on disk yet. */
    boolean isDirty();

    /** Writes all changes to disk, and waits until they are durable. */
    void sync();
  }

  private final Stage stage;
  private final Responder responder;
  private final List<Runnable> heldReplies = new ArrayList<>();
  private long heldBytes;

  public GroupCommitHandler(Stage stage, Responder responder) {
    this.stage = stage;
    this.responder = responder;
  }

  @Override
  public void opened(Link link) {
    if (!(link.peer() instanceof ClientId)) {
      link.reject("servers do not talk to each other");
    }
  }

  @Override
  public void received(Link link, byte[] message, MemoryPermit permit) {
    if (link.peer() instanceof ClientId client) {
      stage.post(client, () -> {
        serve(link, client, message);
        permit.release();
      });
    } else {
      permit.release();
    }
  }

  @Override
  public void closed(Link link) {}

  private void serve(Link link, ClientId client, byte[] message) {
    byte[] reply;
    try {
      reply = responder.answer(client, message);
    } catch (MalformedException e) {
      link.reject(String.valueOf(e.getMessage()));
      return;
    }
    heldReplies.add(() -> link.send(reply));
    heldBytes += reply.length;
    if (responder.isDirty() && heldBytes < MAX_HELD_BYTES) {
      stage.whenDrained(this::syncAndSendReplies);
    } else {
      syncAndSendReplies();
    }
  }

  private void syncAndSendReplies() {
    responder.sync();
    heldReplies.forEach(Runnable::run);
    heldReplies.clear();
    heldBytes = 0;
  }
}
