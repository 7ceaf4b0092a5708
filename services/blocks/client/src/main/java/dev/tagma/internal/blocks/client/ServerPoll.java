package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import java.util.Map;
import java.util.TreeMap;

/**
 * An operation that sends one request each to some servers, and returns the replies that arrive in
 * time, by server. It needs no quorum.
 */
final class ServerPoll<R extends BlockReply> extends QuorumOperation<Map<Integer, R>> {
  private final Map<Integer, BlockRequest> requests;
  private final Class<R> type;
  private final Map<Integer, R> answers = new TreeMap<>();

  ServerPoll(BlockClientCore core, Map<Integer, BlockRequest> requests, Class<R> type) {
    super(core, true);
    this.requests = requests;
    this.type = type;
  }

  @Override
  int serversNeeded() {
    return 0;
  }

  @Override
  void begin() {
    requests.forEach((server, request) -> ask(
        server,
        request,
        type,
        answer -> {
          answers.put(server, answer);
          finishIfComplete();
        },
        refusal -> finishIfComplete()));
    finishIfComplete();
  }

  @Override
  void onSoftTimeout() {
    finish(answers);
  }

  private void finishIfComplete() {
    if (!awaitsAny()) {
      finish(answers);
    }
  }
}
