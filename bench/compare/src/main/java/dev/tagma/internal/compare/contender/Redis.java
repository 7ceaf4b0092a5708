package dev.tagma.internal.compare.contender;

import java.io.IOException;
import java.util.List;

/** One Redis server, which syncs each write to disk before it answers. */
public final class Redis {
  private Redis() {}

  /** Starts the server, and writes all the keys. */
  public static Contender start(Workspace workspace, RedisLoad.Commands commands, int keys)
      throws IOException, InterruptedException {
    String version = Programs.version(workspace, "redis-server");
    int port = Workspace.freePorts(1);
    Child server = workspace.start(
        "redis",
        List.of(
            "redis-server",
            "--bind",
            "127.0.0.1",
            "--port",
            Integer.toString(port),
            "--save",
            "",
            "--appendonly",
            "yes",
            "--appendfsync",
            "always"));
    server.awaitPort(port);
    return new Contender(
        new ChildServers("Redis " + version, List.of(server)),
        new RedisLoad(workspace, port, commands, keys).withAllKeysWritten());
  }
}
