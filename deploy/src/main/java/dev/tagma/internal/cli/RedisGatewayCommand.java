package dev.tagma.internal.cli;

import dev.tagma.client.TagmaClient;
import dev.tagma.internal.client.ClientFolder;
import dev.tagma.internal.redis.RedisGateway;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.concurrent.Callable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "redis",
    description = "Serves the key-value store to Redis clients, in the foreground.")
final class RedisGatewayCommand implements Callable<Integer> {

  @Mixin
  private ClientOption client = new ClientOption();

  @Mixin
  private ListenOptions listen = new ListenOptions();

  @Override
  public Integer call() throws IOException, InterruptedException {
    InetSocketAddress address = listen.address();
    ClientFolder folder =
        client.readFor(ClientOption.KEY_VALUE_STORE, "the Redis gateway needs the key-value store");
    try (TagmaClient cluster = TagmaClient.connect(folder.path())) {
      listen.serve("Redis", RedisGateway.start(cluster, address));
    }
    return 0;
  }
}
