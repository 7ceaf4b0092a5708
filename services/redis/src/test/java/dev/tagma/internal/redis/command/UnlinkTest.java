package dev.tagma.internal.redis.command;

import dev.tagma.internal.redis.GatewayTestBase;
import dev.tagma.internal.redis.InMemoryCluster;
import java.io.IOException;
import java.util.List;
import org.junit.jupiter.api.Test;

/** Tests {@code UNLINK}, which the gateway translates to {@code DEL}. */
class UnlinkTest extends GatewayTestBase {
  @Test
  void unlinkRemovesKeysAloneOrInABlockAndCommandInfoListsIt() throws IOException {
    client
        .send(
            "MSET a 1 b 2 c 3\r\nUNLINK a b x\r\nMULTI\r\nunlink c\r\nEXEC\r\nDBSIZE\r\nUNLINK\r\n")
        .expect(
            "+OK",
            ":2",
            "+OK",
            "+QUEUED",
            "*1",
            ":1",
            ":0",
            "-ERR wrong number of arguments for 'unlink' command");
    client
        .send("COMMAND INFO unlink\r\n")
        .expect("*1", "*10", "$6", "unlink", ":-2", "*1", "+write");
  }

  /**
   * Spring clears a cache with {@code KEYS}, followed by a pipeline of {@code UNLINK} commands of
   * 64 keys each.
   */
  @Test
  void pipelinedUnlinksReachTheClusterTogetherAndClearACache() throws Exception {
    for (int i = 0; i < 130; i++) {
      set("cache::" + i, "v");
    }
    List<String> keys = client.send("KEYS cache::*\r\n").readBulks();
    cluster.holding = true;
    for (int at = 0; at < keys.size(); at += 64) {
      client.send("UNLINK " + String.join(" ", keys.subList(at, Math.min(at + 64, keys.size())))
          + "\r\n");
    }
    List.of(cluster.held.take(), cluster.held.take(), cluster.held.take())
        .forEach(InMemoryCluster.HeldCall::run);
    cluster.holding = false;
    client.send("DBSIZE\r\n").expect(":64", ":64", ":2", ":0");
  }
}
