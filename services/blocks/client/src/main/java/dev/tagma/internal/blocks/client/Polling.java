package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import java.util.Map;
import java.util.TreeMap;

/** Asks some servers one thing each, and returns what those say that answer in time. */
final class Polling<R extends Reply> extends Errand<Map<Integer, R>> {
  private final Map<Integer, Request> requests;
  private final Class<R> type;
  private final Map<Integer, R> answers = new TreeMap<>();

  Polling(Exchange exchange, Map<Integer, Request> requests, Class<R> type) {
    super(exchange, true);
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
  void onImpatience() {
    finish(answers);
  }

  private void finishIfComplete() {
    if (!awaitsAny()) {
      finish(answers);
    }
  }
}
