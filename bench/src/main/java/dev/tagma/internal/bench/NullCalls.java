package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.client.TagmaClient;
import dev.tagma.internal.util.Halt;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;

/** The papers' a/b operations: requests and replies of fixed sizes, which do nothing. */
public final class NullCalls implements Workload {
  public static final NullCalls EMPTY = new NullCalls(0, 0, false);

  private final Bytes request;
  private final boolean readOnly;
  private final Consumer<Bytes> check;

  public NullCalls(int requestBytes, int replyBytes, boolean readOnly) {
    this.readOnly = readOnly;
    request = NullService.request(requestBytes, replyBytes);
    check = reply -> {
      if (reply.size() != replyBytes) {
        throw new Halt("a reply has " + reply.size() + " bytes, and not " + replyBytes);
      }
    };
  }

  @Override
  public String service() {
    return "null";
  }

  @Override
  public CompletableFuture<?> call(TagmaClient client) {
    return (readOnly ? client.query(request) : client.submit(request)).thenAccept(check);
  }
}
