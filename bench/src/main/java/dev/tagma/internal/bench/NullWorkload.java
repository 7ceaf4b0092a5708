package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.error.FatalException;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/**
 * A workload of calls to {@link NullService}, which do nothing and have requests and replies of
 * fixed sizes. These are the "a/b" operations of section 8.1.3 of the PBFT paper (Castro and
 * Liskov, 2002), where a and b are the two sizes in KB.
 */
public final class NullWorkload implements Workload {
  /** The 0/0 workload: empty commands with empty replies. */
  public static final NullWorkload EMPTY = new NullWorkload(0, 0, false);

  private final Bytes request;
  private final boolean readOnly;
  private final Consumer<Bytes> checkReplySize;

  public NullWorkload(int requestBytes, int replyBytes, boolean readOnly) {
    this.readOnly = readOnly;
    request = NullService.request(requestBytes, replyBytes);
    checkReplySize = reply -> {
      if (reply.size() != replyBytes) {
        throw new FatalException("a reply has " + reply.size() + " bytes, and not " + replyBytes);
      }
    };
  }

  @Override
  public CompletableFuture<?> call(TagmaClient client) {
    return (readOnly ? client.query(request) : client.submit(request)).thenAccept(checkReplySize);
  }
}
