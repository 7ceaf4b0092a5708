package dev.tagma.internal.replica.reply;

import dev.tagma.internal.cluster.ClientId;
import dev.tagma.internal.link.Link;
import dev.tagma.internal.message.ToClient;

/**
 * A reply that is ready to be sent, and goes to its client by way of the primary.
 *
 * @param reply has large results as their hash
 */
public record CollectableReply(Link link, ToClient.Reply reply) {
  public ClientId client() {
    return (ClientId) link.peer();
  }
}
