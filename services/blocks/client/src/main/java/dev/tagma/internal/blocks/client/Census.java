package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.Reply;
import dev.tagma.internal.blocks.Request;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * How the servers say they are. Nothing confirms what one says.
 *
 * @param silent why each of the others has not answered
 */
public record Census(Map<Integer, Reply.Condition> conditions, Map<Integer, String> silent) {
  public static void take(Exchange exchange, Consumer<Census> then, Consumer<Failure> otherwise) {
    Map<Integer, Request> requests = new TreeMap<>();
    exchange.shape.everyServer().forEach(server -> requests.put(server, new Request.Status()));
    new Polling<>(exchange, requests, Reply.Condition.class)
        .run(
            conditions -> {
              Map<Integer, String> silent = new TreeMap<>();
              requests.keySet().stream()
                  .filter(server -> !conditions.containsKey(server))
                  .forEach(server -> silent.put(server, exchange.whySilent(server)));
              then.accept(new Census(conditions, silent));
            },
            otherwise);
  }

  /** Returns how many servers take part in reads and writes. */
  public long serving() {
    return conditions.values().stream()
        .filter(condition -> !condition.rebuilding())
        .count();
  }
}
