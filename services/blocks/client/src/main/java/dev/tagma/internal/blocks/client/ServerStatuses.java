package dev.tagma.internal.blocks.client;

import dev.tagma.internal.blocks.BlockReply;
import dev.tagma.internal.blocks.BlockRequest;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;

/**
 * The status that each server reports of itself. Nothing verifies these reports, so a Byzantine
 * server's may be false.
 *
 * @param statuses the status of each server that has answered
 * @param silent for each server that has not answered, the reason
 */
public record ServerStatuses(
    Map<Integer, BlockReply.ServerStatus> statuses, Map<Integer, String> silent) {
  /** Asks every server for its status, and passes on the answers that come in time. */
  public static void poll(
      BlockClientCore core, Consumer<ServerStatuses> then, Consumer<BlockFailure> otherwise) {
    Map<Integer, BlockRequest> requests = new TreeMap<>();
    core.codeParams
        .everyServer()
        .forEach(server -> requests.put(server, new BlockRequest.Status()));
    new ServerPoll<>(core, requests, BlockReply.ServerStatus.class)
        .run(
            statuses -> {
              Map<Integer, String> silent = new TreeMap<>();
              requests.keySet().stream()
                  .filter(server -> !statuses.containsKey(server))
                  .forEach(server -> silent.put(server, core.whySilent(server)));
              then.accept(new ServerStatuses(statuses, silent));
            },
            otherwise);
  }

  /**
   * Returns how many servers have answered and are not rebuilding, and so can count towards a
   * quorum.
   */
  public long serving() {
    return statuses.values().stream().filter(status -> !status.rebuilding()).count();
  }
}
